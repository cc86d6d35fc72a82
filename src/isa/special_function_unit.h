// The unit behind the .approx instructions, bit for bit as on an H100. It evaluates a parabola from a table, in fixed
// point (Oberman and Siu, "A high-performance area-efficient multifunction interpolator", 2005). The tables and the
// truncations here are fitted to the card's results for every significand. The reciprocal's table covers [1, 2), as
// does the logarithm's; the roots' cover [1, 2) and then [2, 4), the power's [0, 1) and the sine's a quarter turn.
//
// All these functions flush subnormals, and are free of branches.
#pragma once

#include <algorithm>

#include "isa/floats.h"
#include "isa/special_function_tables.h"

namespace margay::isa::sfu {

// Values count in units of 2^-40, and a segment's constant in units of 2^-27.
inline constexpr unsigned kConstantShift = 13;
inline constexpr unsigned kOffsetBits = 17;

// The top 15 bits of an offset's square, from a multiplier that lacks the partial products below them. Those of the
// upper seven bits with each other are whole.
[[gnu::always_inline]] constexpr S32 truncated_square(S32 x) {
  const S32 upper = x >> 10;
  const S32 lower = x & 1023;
  const auto row = [=](int bit) { return (x & (1 << bit)) != 0 ? lower >> (18 - bit) : 0; };
  return (2 * upper * upper) + row(10) + row(11) + row(12) + row(13) + row(14) + row(15) + row(16);
}

// In two parts, so that SIMD needs only 32-bit lanes.
struct Fixed {
  S32 high;  // in units of 2^-27
  S32 low;

  double units() const { return (static_cast<double>(high) * (1 << kConstantShift)) + low; }
};

// `argument` is a segment's index and then the offset in it.
[[gnu::always_inline]] inline Fixed interpolate(const auto& table, U32 argument) {
  const Segment segment = table.segments[argument >> kOffsetBits];
  const auto x = static_cast<S32>(argument & low_bits(kOffsetBits));
  const S32 rest = table.bias + (segment.slope() * static_cast<S32>(x & low_bits(kConstantShift))) +
                   (segment.curvature() * truncated_square(x));
  return {segment.constant() + (segment.slope() * (x >> kConstantShift)) + (rest >> kConstantShift),
          static_cast<S32>(rest & low_bits(kConstantShift))};
}

inline constexpr U32 kSign = 0x80000000;
inline constexpr U32 kInfinity = 0x7f800000;
inline constexpr U32 kFraction = 0x007fffff;
inline constexpr U32 kImplicitOne = 0x00800000;

// A number split for the tables, in a format with `FractionBits` in its upper word.
template <unsigned FractionBits>
struct Upper {
  static constexpr U32 kOne = U32{1} << FractionBits;
  static constexpr U32 kTop = kSign - kOne;
  static constexpr S32 kBias = kTop / kOne / 2;

  explicit Upper(U32 bits) : sign(bits & kSign), magnitude(bits & ~kSign) {}

  bool is_zero() const { return magnitude < kOne; }
  bool is_nan() const { return magnitude > kTop; }
  S32 exponent() const { return static_cast<S32>(magnitude >> FractionBits) - kBias; }
  U32 fraction() const { return (magnitude % kOne) << (23 - FractionBits); }
  // For a root: the fraction, after the exponent's last bit.
  U32 root_argument() const { return ((exponent() & 1) << 23) | fraction(); }

  // significand * 2^exponent, for one from 1/2 to 1, and zero if that is subnormal.
  static U32 from_half_to_one(S32 significand, S32 exponent) {
    const S32 bits = ((exponent + kBias - 2) * static_cast<S32>(kOne)) + (significand >> (26 - FractionBits));
    return bits < static_cast<S32>(kOne) ? 0 : bits;
  }

  U32 sign;
  U32 magnitude;
};

// With 20 fraction bits, these two are .approx.ftz.f64 on the upper word.
template <unsigned FractionBits = 23>
[[gnu::always_inline]] inline U32 reciprocal(U32 bits) {
  const Upper<FractionBits> a(bits);
  const U32 finite = a.from_half_to_one(interpolate(kReciprocal, a.fraction() << 1).high, -a.exponent());
  const U32 number = a.sign | (a.is_zero() ? a.kTop : finite);
  return a.is_nan() ? kNan32 : number;
}

template <unsigned FractionBits = 23>
[[gnu::always_inline]] inline U32 reciprocal_root(U32 bits) {
  const Upper<FractionBits> a(bits);
  const S32 interpolated = interpolate(kReciprocalRoot, a.root_argument()).high;
  const U32 finite = a.from_half_to_one(a.root_argument() == 0 ? 1 << 27 : interpolated, -(a.exponent() >> 1));
  const U32 positive = a.magnitude == a.kTop ? 0 : finite;
  const U32 not_zero = bits > a.kTop ? kNan32 : positive;
  return a.is_zero() ? a.sign | a.kTop : not_zero;
}

// significand * 2^exponent, for one from 1 to 2
inline S32 from_one_to_two(S32 significand, S32 exponent) {
  return ((exponent + 126) * static_cast<S32>(kImplicitOne)) + (significand >> 4);
}

[[gnu::always_inline]] inline U32 root(U32 bits) {
  const Upper<23> a(bits);
  const U32 finite = from_one_to_two(interpolate(kRoot, a.root_argument()).high, a.exponent() >> 1);
  const U32 positive = bits == kInfinity ? kInfinity : finite;
  const U32 not_zero = bits > kInfinity ? kNan32 : positive;
  return a.is_zero() ? a.sign : not_zero;
}

[[gnu::always_inline]] inline U32 power_of_two(U32 bits) {
  const Upper<23> a(bits);
  const auto size = static_cast<S32>(std::bit_cast<float>(std::min(a.magnitude, std::bit_cast<U32>(128.0F))) * 0x1p23F);
  // A negative fraction is complemented, not negated.
  const S32 fixed = a.sign != 0 ? -size - S32{(size & kFraction) != 0} : size;
  const S32 value = from_one_to_two(interpolate(kPower, fixed & kFraction).high, fixed >> 23);
  const U32 number = value < static_cast<S32>(kImplicitOne) ? 0 : value;
  return a.is_nan() ? kNan32 : number;
}

[[gnu::always_inline]] inline U32 truncated(double units) {
  return std::bit_cast<U32>(
      static_cast<float>(std::bit_cast<double>(std::bit_cast<U64>(units * 0x1p-40) & ~low_bits(29))));
}

[[gnu::always_inline]] inline U32 logarithm(U32 bits) {
  const Upper<23> a(bits);
  const Fixed fraction = interpolate(kLogarithm, a.fraction());
  // A negative sum is complemented, and any loses its last four bits.
  const S32 flip = a.exponent() >> 31;
  const Fixed size{fraction.high ^ (flip & static_cast<S32>(low_bits(27))),
                   (fraction.low ^ flip) & static_cast<S32>(low_bits(kConstantShift) - 15)};
  const U32 finite = (flip & kSign) | truncated(((a.exponent() ^ flip) * 0x1p40) + size.units());
  const U32 exact_at_one = bits == std::bit_cast<U32>(1.0F) ? 0 : finite;
  const U32 positive = bits == kInfinity ? kInfinity : exact_at_one;
  const U32 not_zero = bits > kInfinity ? kNan32 : positive;
  return a.is_zero() ? kSign | kInfinity : not_zero;
}

// The sine of an angle in whole turns, or with one more quarter its cosine.
template <bool Cosine>
[[gnu::always_inline]] inline U32 sine(U32 turns) {
  const Upper<23> a(turns);
  const U32 significand = a.fraction() | kImplicitOne;
  const S32 shift = a.exponent() + 2;
  const U32 raised = shift < 32 ? significand << (shift & 31) : 0;
  const U32 lowered = significand >> std::min(std::max(-shift, 0), 31);
  const U32 angle = (shift > 0 ? raised : lowered) + (Cosine ? kImplicitOne : 0);
  const U32 in_quarter = ((angle & kImplicitOne) != 0 ? ~angle : angle) & kFraction;
  const U32 sign = ((angle << 7) & kSign) ^ (Cosine ? 0 : a.sign);
  const U32 number = sign | truncated(interpolate(kSine, in_quarter).units());
  return a.magnitude >= kInfinity ? kNan32 : number;
}

}  // namespace margay::isa::sfu
