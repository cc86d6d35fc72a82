// The values of expressions, and the context in which names and addresses have meaning.
// Memory is read only when the bytes are needed, so `&a[n]` and `sizeof *p` read nothing.
#pragma once

#include <optional>
#include <string>

#include "base/address.h"
#include "debug/symbols/type.h"
#include "debug/values/expression.h"

namespace margay::debug {

struct Value {
  const Type* type = nullptr;
  std::optional<Address> address;  // generic
  std::string bytes;               // if it has no address
  std::string_view missing;        // "optimized out", if it has neither
  // Changes a value that is in registers.
  std::function<void(std::string_view bytes)> store;
  std::optional<std::uint32_t> register_byte;  // where among its frame's it is
};

class Context {
 public:
  virtual ~Context() = default;

  // A variable, an enumerator, or a register as "$r1".
  virtual std::optional<Value> find(std::string_view /*name*/) { return std::nullopt; }
  virtual const Type* find_type(std::string_view /*name*/) { return nullptr; }
  // Why `find` found nothing.
  virtual std::string explain_absence(std::string_view name);
  // These throw Error.
  virtual std::string read(Address address, std::uint64_t size);
  virtual void write(Address address, std::string_view bytes);
};

// Also CUDA's half, bfloat16 and 8-bit floats, which are structs that hold their bits.
bool is_real(const Type& type);

Value make_value(const Type& type, std::uint64_t bits);
Value make_real(const Type& type, double number);

// These throw Error if the value is missing, unreadable, or of another kind.
std::string bytes_of(const Value& value, Context& context);
// Extended as its type says. An array gives its address.
std::uint64_t integer_of(const Value& value, Context& context);
double real_of(const Value& value, Context& context);
bool is_true(const Value& value, Context& context);

// What a reference refers to; any other value as it is.
Value referent(Value value, Context& context);
// One of Numba's arrays as C's, if its elements lie in C's order; any other value as it is.
Value as_plain_array(Value value, Context& context);
Value member_of(const Value& whole, const Member& member, Context& context);
Value element_of(const Value& array, std::uint64_t index);

Value evaluate(const Expression& expression, Context& context);
// Like evaluate, but it also takes the name of a type.
const Type& type_of(const Expression& expression, Context& context);
Value apply(Operator op, const Value& left, const Value& right, Context& context);

// An expression for a value with these bytes, which has the same meaning in every process of the run.
std::string spelling_of(const Type& type);
std::string literal_for(std::string_view type_spelling, std::string_view bytes);

}  // namespace margay::debug
