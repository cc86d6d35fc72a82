// How Hopper's tensor cores add products of reals, for mma and wgmma alike.
//
// They align a batch of unnormalised products and the running sum to the largest exponent among them, cut each off a
// fixed number of bits below that, and add them exactly.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "isa/float_formats.h"
#include "isa/matrix/fragment.h"

namespace margay::isa::matrix {

// Every N is a multiple of this, so a row of sums is done a strip at a time.
inline constexpr unsigned kStrip = 8;

template <class T>
using Strip = std::array<T, kStrip>;

inline constexpr int kAlignedBits = 25;
// So low that zero never decides the alignment.
inline constexpr int kExponentOfZero = -1000;

// Of the type's least normal number, which its subnormals have too.
constexpr int least_exponent(Element element) {
  if (element == Element::kE4m3) return -6;
  return element == Element::kF16 || element == Element::kE5m2 ? -14 : -126;
}

[[gnu::always_inline]] inline int exponent_of(float value, int least) {
  const int exponent = static_cast<int>((std::bit_cast<U32>(value) >> 23) & 0xff) - 127;
  return value == 0 ? kExponentOfZero : std::max(exponent, least);
}

// Exact. The bits above an element's own are ignored.
[[gnu::always_inline]] inline void widen(Element element, const U32* bits, unsigned count, float* values) {
  const auto convert = [&](auto value_of) {
    for (unsigned i = 0; i < count; ++i) values[i] = value_of(bits[i]);
  };
  switch (element) {
    case Element::kF16:
      return convert([](U32 x) { return Half::widen(x); });
    case Element::kBf16:
      return convert([](U32 x) { return Bfloat16::widen(x); });
    case Element::kTf32:
      return convert([](U32 x) { return std::bit_cast<float>(x & 0xffffe000); });
    case Element::kE4m3:
      // It is the half with these bits, scaled; but for its one NaN.
      return convert([](U32 x) {
        const U32 magnitude = (x & 0x7f) == 0x7f ? kNan16 : (x & 0x7f) << 7;
        return Half::widen(((x & 0x80) << 8) | magnitude) * 0x1p8F;
      });
    case Element::kE5m2:
      return convert([](U32 x) { return Half::widen(x << 8); });
    default:
      return convert([](U32 x) { return std::bit_cast<float>(x); });
  }
}

// A or B, by rows.
template <unsigned Most>
struct Factors {
  // Sets the rest, once the first `count` values are set.
  [[gnu::always_inline]] void measure(unsigned count, int least) {
    // Two such numbers, and the scale that aligns their product, are far from the ends of single precision.
    constexpr int kModerate = 40;
    int extremes = 0;
    for (unsigned i = 0; i < count; ++i) {
      exponents[i] = exponent_of(values[i], least);
      extremes |=
          static_cast<int>(exponents[i] != kExponentOfZero) & static_cast<int>(std::abs(exponents[i]) > kModerate);
    }
    moderate = extremes == 0;
  }

  std::array<float, Most> values;
  std::array<int, Most> exponents;
  bool moderate;
};

// Indices into A and B.
struct Term {
  unsigned a;
  unsigned b;
};

namespace strips {

using Floats = float __attribute__((vector_size(4 * kStrip)));
using Ints = S32 __attribute__((vector_size(4 * kStrip)));

template <class Vector, class T>
[[gnu::always_inline]] inline Vector load(const T& first) {
  Vector vector;
  std::memcpy(&vector, &first, sizeof vector);
  return vector;
}

[[gnu::always_inline]] inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<U64>(exponent + 1023) << 52);
}

}  // namespace strips

// Adds a batch of terms, whose indices count from `origin`, to a strip of sums. A batch that keeps kAlignedBits has at
// most 16 terms.
template <class A, class B>
[[gnu::always_inline]] inline void accumulate(const A& a, const B& b, Term origin, std::span<const Term> terms,
                                              int aligned_bits, bool in_half, Strip<float>& sums) {
  using namespace strips;  // NOLINT(google-build-using-namespace): they are this function's own
  // It aligns to no lower exponent than this.
  constexpr int kLeastAlignment = -133;
  const int least = least_exponent(in_half ? Element::kF16 : Element::kF32);
  Strip<int> top;
  for (unsigned i = 0; i < kStrip; ++i) top[i] = std::max(exponent_of(sums[i], least), kLeastAlignment);
  auto highest = load<Ints>(top[0]);
  for (const Term term : terms) {
    const Ints exponents = a.exponents[origin.a + term.a] + load<Ints>(b.exponents[origin.b + term.b]);
    highest = exponents > highest ? exponents : highest;
  }
  top = std::bit_cast<Strip<int>>(highest);

  Strip<double> scale;
  Strip<double> total;
  for (unsigned i = 0; i < kStrip; ++i) scale[i] = power_of_two(aligned_bits - top[i]);
  for (unsigned i = 0; i < kStrip; ++i) total[i] = std::trunc(sums[i] * scale[i]);
  if (a.moderate && b.moderate) {
    // The products are exact in single precision, and their sum fits in 32 bits. A scale too great for single
    // precision meets only zeros.
    const Ints wanted = aligned_bits + 127 - highest;
    const auto narrow_scale = std::bit_cast<Floats>((wanted > 254 ? Ints{} + 254 : wanted) << 23);
    Ints added{};
    for (const Term term : terms) {
      const Floats products = a.values[origin.a + term.a] * load<Floats>(b.values[origin.b + term.b]);
      added += __builtin_convertvector(products * narrow_scale, Ints);
    }
    for (unsigned i = 0; i < kStrip; ++i) total[i] += added[i];
  } else {
    for (const Term term : terms) {
      const double x = a.values[origin.a + term.a];
      for (unsigned i = 0; i < kStrip; ++i) total[i] += std::trunc(x * b.values[origin.b + term.b + i] * scale[i]);
    }
  }
  for (unsigned i = 0; i < kStrip; ++i) total[i] *= power_of_two(top[i] - aligned_bits);
  // Adding zero drops the sign of a zero, as the hardware does.
  if (in_half) {
    for (unsigned i = 0; i < kStrip; ++i) sums[i] = Half::widen(Half::narrow(rounded_to_odd(total[i]))) + 0.0F;
  } else {
    for (unsigned i = 0; i < kStrip; ++i) sums[i] = truncated_to_single(total[i]) + 0.0F;
  }
}

// Which row of B each of the `stored` elements of a row of a sparse A multiplies. A keeps two units of every four, and
// a nibble of metadata names them. A unit is an element, but half of a tf32 and a pair of nibbles.
inline void find_sparse_partners(Element element, unsigned stored, const U32* metadata, unsigned selector, unsigned row,
                                 U8* partners) {
  const unsigned width = width_of(element);
  const unsigned unit_width = std::clamp(width, 8U, 16U);
  const unsigned lanes_in_use = stored * width / unit_width / 8;
  const unsigned first = (4 * (row % 8)) + (selector * lanes_in_use % 4);
  const unsigned lower = row / 8;
  for (unsigned j = 0; j < stored; ++j) {
    const unsigned unit = j * width / unit_width;
    const unsigned lane = unit_width == 16 ? first + (unit / 8) : first + lower + (2 * (unit / 16));
    const unsigned field = unit_width == 16 ? (8 * lower) + (unit % 8) : unit % 16;
    const unsigned named = (4 * (unit / 2)) + ((metadata[lane] >> (2 * field)) & 3);
    partners[j] = (named * unit_width / width) + (width == 4 ? j % 2 : 0);
  }
}

}  // namespace margay::isa::matrix
