// Telling NaNs and infinities by their bits, in any of PTX's floating-point types.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ptx/types.h"

namespace margay::isa {

// From good to bad.
enum class Finiteness : std::uint8_t { kFinite, kInfinite, kNan };

// The type of each number in a pair, or else `type` itself.
constexpr ptx::Type element_of(ptx::Type type) {
  if (type == ptx::Type::kF16x2) return ptx::Type::kF16;
  return type == ptx::Type::kBf16x2 ? ptx::Type::kBf16 : type;
}

constexpr unsigned element_bits(ptx::Type type) {
  if (type == ptx::Type::kF64) return 64;
  return type == ptx::Type::kF32 ? 32 : 16;
}

// The bits of a positive infinity, which are also those of the exponent.
constexpr std::uint64_t infinity_bits(ptx::Type type) {
  if (type == ptx::Type::kF64) return 0x7ff0'0000'0000'0000;
  if (type == ptx::Type::kF32) return 0x7f80'0000;
  return element_of(type) == ptx::Type::kF16 ? 0x7c00 : 0x7f80;
}

// The worst of the numbers of this type that fill the low `bytes` of `bits`.
constexpr Finiteness finiteness(ptx::Type type, std::uint64_t bits, unsigned bytes) {
  const unsigned width = element_bits(type);
  const std::uint64_t without_sign = UINT64_MAX >> (65 - width);
  std::uint64_t greatest = 0;
  for (unsigned shift = 0; shift + width <= 8 * bytes; shift += width)
    greatest = std::max(greatest, (bits >> shift) & without_sign);
  if (greatest < infinity_bits(type)) return Finiteness::kFinite;
  return greatest == infinity_bits(type) ? Finiteness::kInfinite : Finiteness::kNan;
}

}  // namespace margay::isa
