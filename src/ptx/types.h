// PTX's fundamental types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace margay::ptx {

enum class Type : std::uint8_t {
  kPred,
  kB8,
  kB16,
  kB32,
  kB64,
  kB128,
  kU8,
  kU16,
  kU32,
  kU64,
  kS8,
  kS16,
  kS32,
  kS64,
  kF16,
  kF16x2,
  kBf16,
  kBf16x2,
  kF32,
  kF64,
};

// `name` has no dot: "u32".
std::optional<Type> type_named(std::string_view name);
std::string_view to_string(Type type);
unsigned size_of(Type type);

constexpr bool is_signed(Type type) {
  return type >= Type::kS8 && type <= Type::kS64;
}
constexpr bool is_unsigned(Type type) {
  return type >= Type::kU8 && type <= Type::kU64;
}
constexpr bool is_float(Type type) {
  return type >= Type::kF16;
}

enum class Space : std::uint8_t { kGeneric, kGlobal, kShared, kLocal, kConst, kParam, kReg };

// "shared::cta" and "shared::cluster" are both kShared, since an address tells which block it means.
std::optional<Space> space_named(std::string_view name);
std::string_view to_string(Space space);

}  // namespace margay::ptx
