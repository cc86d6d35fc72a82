#include "libraries/types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "base/diagnostics.h"
#include "isa/float_formats.h"

namespace margay::libraries {
namespace {

struct Traits {
  Type type;
  std::string_view name;
  std::size_t size;
  Type real = type;
};

constexpr Traits kTraits[] = {
    {Type::kFloat, "float", 4},
    {Type::kDouble, "double", 8},
    {Type::kComplexFloat, "cuComplex", 8, Type::kFloat},
    {Type::kComplexDouble, "cuDoubleComplex", 16, Type::kDouble},
    {Type::kHalf, "half", 2},
    {Type::kBfloat16, "bfloat16", 2},
    {Type::kComplexHalf, "complex half", 4, Type::kHalf},
    {Type::kComplexBfloat16, "complex bfloat16", 4, Type::kBfloat16},
    {Type::kE4m3, "e4m3", 1},
    {Type::kE5m2, "e5m2", 1},
    {Type::kInt8, "int8", 1},
    {Type::kComplexInt8, "complex int8", 2, Type::kInt8},
    {Type::kUint8, "byte", 1},
    {Type::kInt16, "int16", 2},
    {Type::kUint16, "uint16", 2},
    {Type::kInt32, "int", 4},
    {Type::kUint32, "unsigned int", 4},
    {Type::kInt64, "int64", 8},
    {Type::kUint64, "uint64", 8},
};

const Traits& traits_of(Type type) {
  const auto* found = std::ranges::find(kTraits, type, &Traits::type);
  if (found != std::end(kTraits)) return *found;
  throw Error(fmt::format("a library is called with data type {}, which margay does not support", int(type)));
}

// Null for the types that the host has.
const isa::FloatFormat* format_of(Type type) {
  switch (type) {
    case Type::kHalf:
      return &isa::kHalfFormat;
    case Type::kBfloat16:
      return &isa::kBfloat16Format;
    case Type::kE4m3:
      return &isa::kE4m3Format;
    case Type::kE5m2:
      return &isa::kE5m2Format;
    default:
      return nullptr;
  }
}

// Calls `use` with a value of the host's type that holds a real type, or its bits.
template <class Use>
auto with_host_type(Type real, Use use) {
  switch (real) {
    case Type::kFloat:
      return use(float{});
    case Type::kDouble:
      return use(double{});
    case Type::kInt8:
      return use(std::int8_t{});
    case Type::kInt16:
      return use(std::int16_t{});
    case Type::kInt32:
      return use(std::int32_t{});
    case Type::kInt64:
      return use(std::int64_t{});
    case Type::kUint32:
      return use(std::uint32_t{});
    case Type::kUint64:
      return use(std::uint64_t{});
    case Type::kUint16:
    case Type::kHalf:
    case Type::kBfloat16:
      return use(std::uint16_t{});
    default:
      return use(std::uint8_t{});
  }
}

double load_real(Type real, const void* array, Size index) {
  return with_host_type(real, [&]<class T>(T value) {
    std::memcpy(&value, static_cast<const T*>(array) + index, sizeof value);
    const isa::FloatFormat* format = format_of(real);
    return format != nullptr ? format->value_of(static_cast<std::uint64_t>(value)) : static_cast<double>(value);
  });
}

template <class T>
T saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return value >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(std::nearbyint(value));
}

void store_real(Type real, void* array, Size index, double value) {
  with_host_type(real, [&]<class T>(T stored) {
    if constexpr (std::is_floating_point_v<T>) {
      stored = static_cast<T>(value);
    } else if (const isa::FloatFormat* format = format_of(real)) {
      stored = static_cast<T>(format->encode(value, {.finite = sizeof(T) == 1}));
    } else {
      stored = saturated<T>(value);
    }
    std::memcpy(static_cast<T*>(array) + index, &stored, sizeof stored);
  });
}

// The value of every pattern of bits.
template <Type Narrow>
const float* widening_table() {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(std::size_t{1} << (8 * size_of(Narrow)));
    for (std::size_t bits = 0; bits < values.size(); ++bits) {
      values[bits] = static_cast<float>(format_of(Narrow)->value_of(bits));
    }
    return values;
  }();
  return kValues.data();
}

template <Type Narrow, class Bits>
void widen(void* to, const void* from, Size count) {
  const float* values = widening_table<Narrow>();
  for (Size i = 0; i < count; ++i) static_cast<float*>(to)[i] = values[static_cast<const Bits*>(from)[i]];
}

}  // namespace

bool is_known(Type type) {
  return std::ranges::find(kTraits, type, &Traits::type) != std::end(kTraits);
}

std::size_t size_of(Type type) {
  return traits_of(type).size;
}

std::string_view name_of(Type type) {
  return traits_of(type).name;
}

bool is_complex(Type type) {
  return real_of(type) != type;
}

bool is_integer(Type type) {
  const Type real = real_of(type);
  return real != Type::kFloat && real != Type::kDouble && format_of(real) == nullptr;
}

Type real_of(Type type) {
  return traits_of(type).real;
}

Type type_of_letter(char letter) {
  constexpr std::string_view kLetters = "SsDdCcZzHh";
  constexpr std::array kTypes = {Type::kFloat, Type::kDouble, Type::kComplexFloat, Type::kComplexDouble, Type::kHalf};
  return kTypes.at(kLetters.find(letter) / 2);
}

Number load(Type type, const void* array, Size index) {
  const Type real = real_of(type);
  if (real == type) return load_real(type, array, index);
  return {load_real(real, array, 2 * index), load_real(real, array, (2 * index) + 1)};
}

void store(Type type, void* array, Size index, Number value) {
  const Type real = real_of(type);
  if (real == type) {
    store_real(type, array, index, value.real());
  } else {
    store_real(real, array, 2 * index, value.real());
    store_real(real, array, (2 * index) + 1, value.imag());
  }
}

void convert(Type to_type, void* to, Type from_type, const void* from, Size count) {
  if (count <= 0) return;
  if (to_type == from_type) {
    std::memmove(to, from, count * size_of(to_type));
  } else if (to_type == Type::kFloat && from_type == Type::kHalf) {
    widen<Type::kHalf, std::uint16_t>(to, from, count);
  } else if (to_type == Type::kFloat && from_type == Type::kBfloat16) {
    widen<Type::kBfloat16, std::uint16_t>(to, from, count);
  } else if (to_type == Type::kFloat && from_type == Type::kE4m3) {
    widen<Type::kE4m3, std::uint8_t>(to, from, count);
  } else if (to_type == Type::kFloat && from_type == Type::kE5m2) {
    widen<Type::kE5m2, std::uint8_t>(to, from, count);
  } else if (!is_complex(to_type) && !is_complex(from_type)) {
    for (Size i = 0; i < count; ++i) store_real(to_type, to, i, load_real(from_type, from, i));
  } else {
    for (Size i = 0; i < count; ++i) store(to_type, to, i, load(from_type, from, i));
  }
}

}  // namespace margay::libraries
