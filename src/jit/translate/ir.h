// Writes LLVM IR as text, so that nothing of LLVM enters the user's process.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace margay::jit::ir {

enum class Scalar : std::uint8_t { kVoid, kBool, kI8, kI16, kI32, kI64, kF16, kF32, kF64, kPointer };

Scalar integer_of(unsigned bits);
unsigned bits_of(Scalar scalar);

struct Type {
  Scalar scalar = Scalar::kVoid;
  unsigned width = 1;  // more than 1: a vector

  Type with(Scalar other) const { return {other, width}; }
  bool operator==(const Type&) const = default;
};

struct Value {
  Type type;
  std::string name;
};

using Label = std::string;

// An integer, the same in every element.
Value constant(Type type, std::uint64_t bits);
// `bits` as an element of the type of `model`.
inline Value like(const Value& model, std::uint64_t bits) {
  return constant(model.type, bits);
}
inline Value i32(std::uint64_t bits) {
  return constant({Scalar::kI32}, bits);
}
inline Value i64(std::uint64_t bits) {
  return constant({Scalar::kI64}, bits);
}
Value real(Type type, double number);
Value vector(Scalar scalar, std::span<const std::int64_t> elements);

class Builder {
 public:
  // A muted builder gives values of the right types and writes nothing.
  explicit Builder(bool muted) : muted_(muted) {}

  Value binary(std::string_view operation, const Value& a, const Value& b);
  // `relation` is as in "icmp ult" or "fcmp oge".
  Value compare(std::string_view relation, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& a, const Value& b);
  Value cast(std::string_view operation, const Value& value, Scalar to);
  Value bitcast(const Value& value, Type to);
  // Between integers of any widths.
  Value resize(const Value& value, Scalar to, bool is_signed);

  Value freeze(const Value& value);
  Value splat(const Value& value, unsigned width);
  Value extract(const Value& vector, unsigned index) { return extract(vector, i32(index)); }
  Value extract(const Value& vector, const Value& index);
  Value insert(const Value& vector, const Value& element, unsigned index);
  Value shuffle(const Value& a, const Value& b, std::span<const std::int64_t> indices);
  Value slice(const Value& vector, unsigned first, unsigned count);
  // Of a power of two of vectors.
  Value concatenate(std::vector<Value> vectors);

  Value at(const Value& pointer, const Value& bytes);
  Value at(const Value& pointer, std::int64_t bytes);
  Value load(Type type, const Value& pointer, unsigned alignment);
  // Of bytes that do not change while the function runs.
  Value load_invariant(Type type, const Value& pointer);
  void store(const Value& value, const Value& pointer, unsigned alignment);
  void masked_store(const Value& value, const Value& pointer, const Value& condition);
  Value gather(Type type, const Value& pointer, const Value& offsets, const Value& condition);
  // Where lanes have one address, the last wins.
  void scatter(const Value& value, const Value& pointer, const Value& offsets, const Value& condition);
  // Gives the old value.
  Value atomic(std::string_view operation, const Value& pointer, const Value& operand);
  void prefetch(const Value& pointer);

  // llvm.NAME, overloaded on the type of its result.
  Value intrinsic(std::string_view name, Type result, std::initializer_list<Value> arguments);
  Value call(Type result, const Value& function, std::initializer_list<Value> arguments);
  Value call(Type result, const Value& function, std::span<const Value> arguments);

  // These give the name of what the module defines, once for each key. A function's calls are inlined; `body` writes
  // it with this builder, and gives its result.
  std::string define_function(const std::string& key, Type result, const std::vector<Value>& parameters,
                              const std::function<Value()>& body);
  std::string define_constant(const std::string& key, std::span<const std::uint64_t> words);

  Label new_label();
  void place(const Label& label);
  void jump(const Label& label);
  void branch(const Value& condition, const Label& yes, const Label& no);
  // `yes` is by far the more likely.
  void expect(const Value& condition, const Label& yes, const Label& no);
  void line(std::string_view text);

  // What has been written, as the body of a function, followed by what that refers to.
  std::string finish(std::string_view signature) const;

 private:
  template <class... Arguments>
  Value define(Type type, std::string_view format, const Arguments&... arguments);
  Value call_named(const std::string& name, Type result, std::initializer_list<Value> arguments);

  bool muted_;
  unsigned names_ = 0;
  std::string text_;
  std::set<std::string> declarations_;
  std::map<std::string, std::string> defined_;  // names, by key
  std::string definitions_;
};

}  // namespace margay::jit::ir
