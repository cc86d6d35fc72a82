// Rare events in plain arithmetic, which a tool can hear of without tracing every instruction.
//
// In an exact address space, lowering marks the instructions in which an event could happen. A tool turns events on for
// a launch. Both tiers then test for them as they go, and exec calls Observer::on_watch when one is about to happen.
#pragma once

#include <cstdint>

#include "isa/operation.h"

namespace margay::program {

using Watches = std::uint8_t;

// A NaN made from numbers, or an infinity from finite numbers.
inline constexpr Watches kWatchNonFinite = 1;
// A 32-bit sum, product or left shift that wraps on its way to a global address.
inline constexpr Watches kWatchWrap = 2;
// Of those, a product of small factors on its way to a division, as in i * width / n. It needs no large buffer.
inline constexpr Watches kWatchWrapBeforeDivision = 4;
inline constexpr unsigned kWatchSets = 8;

// Enough for any mma.
inline constexpr unsigned kMostWatchedResults = 8;

// Sizes are mostly below this, and the multiplier or the state of a hash above.
inline constexpr std::uint32_t kSmallFactorLimit = 1 << 24;

// CUDA's math functions pick some results from constants, or reach them by arithmetic that would mean nothing to a
// user.
enum class MathCase : std::uint8_t { kNone, kLogOfZero, kLogOfNegative, kExpOverflow, kPowOverflow, kPowOfNegative };

struct WatchDetails {
  ptx::Type real = ptx::Type::kF32;  // of the results
  MathCase math = MathCase::kNone;
  bool index_is_signed = false;  // where it is widened or divided
};

// PTX adds and multiplies without regard to sign, so the use of an index decides what its 32 bits stand for: a number
// from minus this bias up to 2^32 minus the bias. Even an unsigned index has small negative terms, as in i - 1.
constexpr std::uint32_t index_bias(bool is_signed) {
  return is_signed ? 1U << 31 : 1U << 28;
}

constexpr std::int64_t index_value(std::uint32_t bits, std::uint32_t bias) {
  return std::int64_t{bits + bias} - bias;
}

// The type of a source of floating-point arithmetic, or of a conversion.
inline ptx::Type source_type(const isa::Operation& operation, unsigned source, unsigned sources) {
  const bool has_own_type = operation.op == isa::Op::kCvt || source + 1 < sources;
  return (has_own_type && operation.second_type ? operation.second_type : operation.type).value_or(ptx::Type::kB32);
}

}  // namespace margay::program
