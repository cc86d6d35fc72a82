#include "debug/values/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/diagnostics.h"
#include "base/text.h"
#include "isa/float_formats.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

// As gdb's max-value-size.
constexpr std::uint64_t kLargestValue = 65536;

std::uint64_t extend(std::uint64_t bits, std::uint64_t width, bool is_signed) {
  if (width == 0 || width >= 64) return bits;
  const std::uint64_t unused = 64 - width;
  return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << unused) >> unused)
                   : bits << unused >> unused;
}

std::uint64_t bits_of(const Value& value, Context& context) {
  const std::string bytes = bytes_of(value, context);
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
  return bits;
}

Value part_of(const Value& whole, const Type& type, std::uint64_t offset) {
  if (whole.address) return {.type = &type, .address = *whole.address + offset};
  if (!whole.missing.empty()) return {.type = &type, .missing = whole.missing};
  if (offset > whole.bytes.size() || type.size > whole.bytes.size() - offset) throw Error("There is no such element.");
  Value part{.type = &type, .bytes = whole.bytes.substr(offset, type.size)};
  if (whole.register_byte) part.register_byte = *whole.register_byte + offset;
  return part;
}

const isa::FloatFormat* small_format_of(const Type& type) {
  if (type.stands_for != nullptr) return small_format_of(*type.stands_for);
  if (type.kind != Kind::kStruct || type.size > 2) return nullptr;
  if (type.name == "__half") return &isa::kHalfFormat;
  if (type.name == "__nv_bfloat16") return &isa::kBfloat16Format;
  if (type.name == "__nv_fp8_e4m3") return &isa::kE4m3Format;
  return type.name == "__nv_fp8_e5m2" ? &isa::kE5m2Format : nullptr;
}

}  // namespace

std::string Context::explain_absence(std::string_view name) {
  return fmt::format("No symbol \"{}\" in current context.", name);
}

std::string Context::read(Address address, std::uint64_t /*size*/) {
  throw Error(fmt::format("Cannot access memory at address {:#x}", address.value()));
}

void Context::write(Address address, std::string_view /*bytes*/) {
  throw Error(fmt::format("Cannot access memory at address {:#x}", address.value()));
}

Value make_value(const Type& type, std::uint64_t bits) {
  std::string bytes(reinterpret_cast<const char*>(&bits), sizeof bits);
  bytes.resize(std::min(type.size, kLargestValue));
  return {.type = &type, .bytes = std::move(bytes)};
}

bool is_real(const Type& type) {
  return type.kind == Kind::kFloat || small_format_of(type) != nullptr;
}

Value make_real(const Type& type, double number) {
  // The constructors of the 8-bit types saturate.
  if (const isa::FloatFormat* small = small_format_of(type))
    return make_value(type, small->encode(number, {.finite = type.size == 1}));
  return make_value(type, type.size == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                                         : std::bit_cast<std::uint64_t>(number));
}

std::string bytes_of(const Value& value, Context& context) {
  if (!value.missing.empty()) throw Error(fmt::format("value is {}", value.missing));
  if (!value.address) return value.bytes;
  if (value.type->size > kLargestValue) {
    throw Error(fmt::format("The value has {}, and the most is {}.", counted(value.type->size, "byte"),
                            with_commas(kLargestValue)));
  }
  return context.read(*value.address, value.type->size);
}

std::uint64_t integer_of(const Value& value, Context& context) {
  const Type& type = *value.type;
  if (type.kind == Kind::kArray && value.address) return value.address->value();
  if (is_real(type)) {
    const double number = real_of(value, context);
    if (!(std::fabs(number) < 0x1p63)) throw Error("The number does not fit an integer.");
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(number));
  }
  if (type.kind == Kind::kArray || type.kind == Kind::kStruct || type.kind == Kind::kVoid) {
    throw Error(fmt::format("A value of type {} is not a number.", type.name));
  }
  if (type.size > sizeof(std::uint64_t))
    throw Error("That operation is not available on integers of more than 8 bytes.");
  return extend(bits_of(value, context), type.size * 8, type.is_signed);
}

double real_of(const Value& value, Context& context) {
  if (const isa::FloatFormat* small = small_format_of(*value.type)) return small->value_of(bits_of(value, context));
  if (value.type->kind != Kind::kFloat) {
    const std::uint64_t bits = integer_of(value, context);
    return value.type->is_signed ? static_cast<double>(static_cast<std::int64_t>(bits)) : static_cast<double>(bits);
  }
  const std::uint64_t bits = bits_of(value, context);
  return value.type->size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

bool is_true(const Value& value, Context& context) {
  return is_real(*value.type) ? real_of(value, context) != 0 : integer_of(value, context) != 0;
}

Value referent(Value value, Context& context) {
  if (value.type->kind != Kind::kReference) return value;
  if (!value.missing.empty()) return {.type = value.type->target, .missing = value.missing};
  return {.type = value.type->target, .address = Address(integer_of(value, context))};
}

Value as_plain_array(Value value, Context& context) {
  if (value.type->kind != Kind::kStruct || !value.type->name.starts_with("array(") || !value.missing.empty())
    return value;
  const std::vector<Member>& members = value.type->members();
  const auto data = std::ranges::find(members, "data", &Member::name);
  const auto shape = std::ranges::find(members, "shape", &Member::name);
  const auto strides = std::ranges::find(members, "strides", &Member::name);
  if (std::max({data, shape, strides}) == members.end() || data->type->kind != Kind::kPointer) return value;
  const auto along = [&](const Member& member, std::uint64_t axis) {
    return integer_of(element_of(member_of(value, member, context), axis), context);
  };
  const Type* type = data->type->target;
  for (std::uint64_t axis = std::min(shape->type->count, strides->type->count); axis-- > 0;) {
    if (along(*strides, axis) != type->size) return value;
    type = &array_of(*type, along(*shape, axis));
  }
  return {.type = type, .address = Address(integer_of(member_of(value, *data, context), context))};
}

Value member_of(const Value& whole, const Member& member, Context& context) {
  Value part = part_of(whole, *member.type, member.offset);
  if (member.bits == 0 || !part.missing.empty()) return part;
  return make_value(*member.type,
                    extend(bits_of(part, context) >> (member.first_bit % 64), member.bits, member.type->is_signed));
}

Value element_of(const Value& array, std::uint64_t index) {
  return part_of(array, *array.type->target, index * array.type->target->size);
}

std::string spelling_of(const Type& type) {
  if (type.stands_for != nullptr) return spelling_of(*type.stands_for);
  if (type.kind == Kind::kArray) return fmt::format("{}[{}]", spelling_of(*type.target), type.count);
  return type.target != nullptr ? spelling_of(*type.target) + "*" : "'" + type.name + "'";
}

std::string literal_for(std::string_view type_spelling, std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
  return fmt::format("$value({}, \"{}\")", type_spelling, digits);
}

}  // namespace margay::debug
