// The form of the special function unit's tables: a parabola for each segment of a function's range.
#pragma once

#include <array>

#include "isa/scalars.h"

namespace margay::isa::sfu {

// Coefficients of 28, 20 and 16 bits in one word, since fetching them for each lane is most of the work. The last four
// bits of the curvature go with the constant, so that SIMD needs only 32-bit lanes.
class Segment {
 public:
  constexpr Segment(S32 constant, S32 slope, S32 curvature)
      : bits_((static_cast<U64>(constant) << 36) | ((curvature & low_bits(4)) << 32) | ((slope & low_bits(20)) << 12) |
              ((curvature >> 4) & low_bits(12))) {}

  S32 constant() const { return static_cast<S32>(upper() >> 4); }
  S32 slope() const { return lower() >> 12; }
  S32 curvature() const { return (lower() << 20 >> 20 << 4) | static_cast<S32>(upper() & 15); }

 private:
  U32 upper() const { return bits_ >> 32; }
  S32 lower() const { return static_cast<S32>(bits_); }

  U64 bits_;
};

template <std::size_t Count>
struct Table {
  constexpr Table(S32 its_bias, const std::array<Segment, Count>& all) : segments(all), bias(its_bias) {}

  std::array<Segment, Count> segments;  // first, as a formula's table must be
  S32 bias;                             // added to every value
};

}  // namespace margay::isa::sfu
