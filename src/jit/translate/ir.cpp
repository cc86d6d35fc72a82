#include "jit/translate/ir.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <iterator>
#include <numeric>
#include <utility>

namespace margay::jit::ir {
namespace {

struct ScalarFacts {
  std::string_view spelling;
  std::string_view suffix;  // in the name of an intrinsic
  unsigned bits;
};

const ScalarFacts& facts_of(Scalar scalar) {
  static constexpr auto kFacts = std::to_array<ScalarFacts>({{"void", "", 0},
                                                             {"i1", "i1", 1},
                                                             {"i8", "i8", 8},
                                                             {"i16", "i16", 16},
                                                             {"i32", "i32", 32},
                                                             {"i64", "i64", 64},
                                                             {"half", "f16", 16},
                                                             {"float", "f32", 32},
                                                             {"double", "f64", 64},
                                                             {"ptr", "p0", 64}});
  return kFacts[static_cast<std::size_t>(scalar)];
}

std::string spell(Type type) {
  const std::string_view scalar = facts_of(type.scalar).spelling;
  return type.width == 1 ? std::string(scalar) : fmt::format("<{} x {}>", type.width, scalar);
}

std::string spell(const Value& value) {
  return spell(value.type) + " " + value.name;
}
std::string_view spell(std::string_view text) {
  return text;
}
unsigned spell(unsigned number) {
  return number;
}

std::string spell(std::span<const Value> values) {
  std::string text;
  for (const Value& value : values) text += (text.empty() ? "" : ", ") + spell(value);
  return text;
}

std::string suffix_of(Type type) {
  const std::string_view scalar = facts_of(type.scalar).suffix;
  return type.width == 1 ? std::string(scalar) : fmt::format("v{}{}", type.width, scalar);
}

Value in_every_element(Type type, std::string element) {
  if (type.width == 1) return {type, std::move(element)};
  return {type, fmt::format("splat ({} {})", facts_of(type.scalar).spelling, element)};
}

std::int64_t wrapped(std::uint64_t bits, Scalar scalar) {
  const unsigned spare = 64 - bits_of(scalar);
  return static_cast<std::int64_t>(bits << spare) >> spare;
}

}  // namespace

Scalar integer_of(unsigned bits) {
  return static_cast<Scalar>(static_cast<int>(Scalar::kI8) + std::countr_zero(bits / 8));
}
unsigned bits_of(Scalar scalar) {
  return facts_of(scalar).bits;
}

Value constant(Type type, std::uint64_t bits) {
  return in_every_element(type, std::to_string(wrapped(bits, type.scalar)));
}

Value real(Type type, double number) {
  return in_every_element(type, fmt::format("0x{:016X}", std::bit_cast<std::uint64_t>(number)));
}

Value vector(Scalar scalar, std::span<const std::int64_t> elements) {
  std::string text;
  for (const std::int64_t element : elements) {
    text += text.empty() ? "<" : ", ";
    text += facts_of(scalar).spelling;
    text += " " + std::to_string(wrapped(element, scalar));
  }
  return {{scalar, static_cast<unsigned>(elements.size())}, text + ">"};
}

template <class... Arguments>
Value Builder::define(Type type, std::string_view format, const Arguments&... arguments) {
  if (muted_) return {type};
  Value value{type};
  if (type.scalar != Scalar::kVoid) {
    value.name = "%v" + std::to_string(names_++);
    text_ += value.name + " = ";
  }
  line(fmt::format(fmt::runtime(format), spell(arguments)...));
  return value;
}

void Builder::line(std::string_view text) {
  if (!muted_) (text_ += text) += '\n';
}

Value Builder::binary(std::string_view operation, const Value& a, const Value& b) {
  return define(a.type, "{} {}, {}", operation, a, b.name);
}

Value Builder::compare(std::string_view relation, const Value& a, const Value& b) {
  return define(a.type.with(Scalar::kBool), "{} {}, {}", relation, a, b.name);
}

Value Builder::select(const Value& condition, const Value& a, const Value& b) {
  return define(a.type, "select {}, {}, {}", condition, a, b);
}

Value Builder::cast(std::string_view operation, const Value& value, Scalar to) {
  const Type type = value.type.with(to);
  return type == value.type ? value : define(type, "{} {} to {}", operation, value, type);
}

Value Builder::bitcast(const Value& value, Type to) {
  return to == value.type ? value : define(to, "bitcast {} to {}", value, to);
}

Value Builder::resize(const Value& value, Scalar to, bool is_signed) {
  if (bits_of(to) < bits_of(value.type.scalar)) return cast("trunc", value, to);
  return cast(is_signed ? "sext" : "zext", value, to);
}

Value Builder::freeze(const Value& value) {
  return define(value.type, "freeze {}", value);
}

Value Builder::splat(const Value& value, unsigned width) {
  if (width == 1) return value;
  const Type type{value.type.scalar, width};
  const Value first = insert({type, "poison"}, value, 0);
  return define(type, "shufflevector {}, {} poison, <{} x i32> zeroinitializer", first, type, width);
}

Value Builder::extract(const Value& vector, const Value& index) {
  return define({vector.type.scalar}, "extractelement {}, {}", vector, index);
}

Value Builder::insert(const Value& vector, const Value& element, unsigned index) {
  return define(vector.type, "insertelement {}, {}, i32 {}", vector, element, index);
}

Value Builder::shuffle(const Value& a, const Value& b, std::span<const std::int64_t> indices) {
  const Type type{a.type.scalar, static_cast<unsigned>(indices.size())};
  return muted_ ? Value{type} : define(type, "shufflevector {}, {}, {}", a, b, vector(Scalar::kI32, indices));
}

Value Builder::slice(const Value& vector, unsigned first, unsigned count) {
  std::vector<std::int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return shuffle(vector, vector, indices);
}

Value Builder::concatenate(std::vector<Value> vectors) {
  for (; vectors.size() > 1; vectors.resize(vectors.size() / 2)) {
    std::vector<std::int64_t> indices(std::size_t{2} * vectors[0].type.width);
    std::iota(indices.begin(), indices.end(), 0);
    for (std::size_t i = 0; 2 * i < vectors.size(); ++i)
      vectors[i] = shuffle(vectors[2 * i], vectors[(2 * i) + 1], indices);
  }
  return vectors[0];
}

Value Builder::at(const Value& pointer, const Value& bytes) {
  return define({Scalar::kPointer}, "getelementptr i8, {}, {}", pointer, bytes);
}

Value Builder::at(const Value& pointer, std::int64_t bytes) {
  return bytes == 0 ? pointer : at(pointer, i64(bytes));
}

Value Builder::load(Type type, const Value& pointer, unsigned alignment) {
  return define(type, "load {}, {}, align {}", type, pointer, alignment);
}

Value Builder::load_invariant(Type type, const Value& pointer) {
  return define(type, "load {}, {}, align 1, !invariant.load !1", type, pointer);
}

void Builder::store(const Value& value, const Value& pointer, unsigned alignment) {
  define({}, "store {}, {}, align {}", value, pointer, alignment);
}

void Builder::masked_store(const Value& value, const Value& pointer, const Value& condition) {
  call_named(fmt::format("@llvm.masked.store.{}.p0", suffix_of(value.type)), {}, {value, pointer, i32(1), condition});
}

Value Builder::gather(Type type, const Value& pointer, const Value& offsets, const Value& condition) {
  const Value pointers = define(offsets.type.with(Scalar::kPointer), "getelementptr i8, {}, {}", pointer, offsets);
  const std::string name = fmt::format("@llvm.masked.gather.{}.{}", suffix_of(type), suffix_of(pointers.type));
  return call_named(name, type, {pointers, i32(1), condition, constant(type, 0)});
}

void Builder::scatter(const Value& value, const Value& pointer, const Value& offsets, const Value& condition) {
  const Value pointers = define(offsets.type.with(Scalar::kPointer), "getelementptr i8, {}, {}", pointer, offsets);
  const std::string name = fmt::format("@llvm.masked.scatter.{}.{}", suffix_of(value.type), suffix_of(pointers.type));
  call_named(name, {}, {value, pointers, i32(1), condition});
}

Value Builder::atomic(std::string_view operation, const Value& pointer, const Value& operand) {
  return define(operand.type, "atomicrmw {} {}, {} seq_cst", operation, pointer, operand);
}

void Builder::prefetch(const Value& pointer) {
  call_named("@llvm.prefetch.p0", {}, {pointer, i32(0), i32(3), i32(1)});
}

Value Builder::intrinsic(std::string_view name, Type result, std::initializer_list<Value> arguments) {
  return call_named(fmt::format("@llvm.{}.{}", name, suffix_of(result)), result, arguments);
}

Value Builder::call_named(const std::string& name, Type result, std::initializer_list<Value> arguments) {
  if (muted_) return {result};
  std::string types;
  for (const Value& argument : arguments) types += (types.empty() ? "" : ", ") + spell(argument.type);
  declarations_.insert(fmt::format("declare {} {}({})\n", spell(result), name, types));
  return call(result, {{Scalar::kPointer}, name}, arguments);
}

Value Builder::call(Type result, const Value& function, std::initializer_list<Value> arguments) {
  return call(result, function, std::span(arguments));
}

Value Builder::call(Type result, const Value& function, std::span<const Value> arguments) {
  return define(result, "call {} {}({})", result, function.name, arguments);
}

std::string Builder::define_function(const std::string& key, Type result, const std::vector<Value>& parameters,
                                     const std::function<Value()>& body) {
  if (muted_) return "";
  const auto [named, is_new] = defined_.try_emplace(key, fmt::format("@f{}", defined_.size()));
  if (!is_new) return named->second;
  std::string outer = std::exchange(text_, "");
  define({}, "ret {}", body());
  definitions_ += fmt::format("define internal {} {}({}) alwaysinline {{\n{}}}\n", spell(result), named->second,
                              spell(parameters), std::exchange(text_, std::move(outer)));
  return named->second;
}

std::string Builder::define_constant(const std::string& key, std::span<const std::uint64_t> words) {
  const auto [named, is_new] = defined_.try_emplace(key, fmt::format("@c{}", defined_.size()));
  if (is_new) {
    definitions_ += fmt::format("{} = private constant [{} x i64] [i64 {}]\n", named->second, words.size(),
                                fmt::join(words, ", i64 "));
  }
  return named->second;
}

Label Builder::new_label() {
  return "l" + std::to_string(names_++);
}
void Builder::place(const Label& label) {
  define({}, "{}:", label);
}
void Builder::jump(const Label& label) {
  define({}, "br label %{}", label);
}

void Builder::branch(const Value& condition, const Label& yes, const Label& no) {
  define({}, "br {}, label %{}, label %{}", condition, yes, no);
}

void Builder::expect(const Value& condition, const Label& yes, const Label& no) {
  define({}, "br {}, label %{}, label %{}, !prof !0", condition, yes, no);
}

std::string Builder::finish(std::string_view signature) const {
  std::string module = fmt::format("define {} {{\n{}}}\n", signature, text_);
  for (const std::string& declaration : declarations_) module += declaration;
  return module + definitions_ + "!0 = !{!\"branch_weights\", i32 2000, i32 1}\n!1 = !{}\n";
}

}  // namespace margay::jit::ir
