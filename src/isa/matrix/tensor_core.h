// How Hopper's tensor cores add products, for mma and wgmma alike. It is the model for tcgen05 too.
//
// They align a batch of unnormalised products of reals and the running sum to the largest exponent among them, cut
// each off a fixed number of bits below that, and add them exactly.
#pragma once

#include <array>

#include "isa/float_formats.h"
#include "isa/matrix/vectors.h"

namespace margay::isa::matrix {

// Sums are made a strip at a time: 16 outer indices of one factor with one of the other.
inline constexpr unsigned kStrip = 16;

inline constexpr int kAlignedBits = 25;
// So low that zero never decides the alignment.
inline constexpr int kExponentOfZero = -1000;

// Of the type's least normal number, which its subnormals have too.
constexpr int least_exponent(Element element) {
  if (element == Element::kE4m3) return -6;
  return element == Element::kF16 || element == Element::kE5m2 ? -14 : -126;
}

namespace strips {

using Floats = float __attribute__((vector_size(4 * kStrip)));
using Ints = S32 __attribute__((vector_size(4 * kStrip)));
using Words = U32 __attribute__((vector_size(4 * kStrip)));
using Shorts = S16 __attribute__((vector_size(4 * kStrip)));

template <class Vector>
[[gnu::always_inline]] inline Vector greater(const Vector& a, const Vector& b) {
  return a > b ? a : b;
}

[[gnu::always_inline]] inline bool any(const Ints& conditions) {
  using Bytes = S8 __attribute__((vector_size(kStrip)));
  const auto halves = std::bit_cast<std::array<U64, 2>>(__builtin_convertvector(conditions, Bytes));
  return (halves[0] | halves[1]) != 0;
}

[[gnu::always_inline]] inline Ints exponents_of(const Floats& values, int least) {
  const Ints magnitudes = std::bit_cast<Ints>(values) & INT32_MAX;
  return magnitudes == 0 ? Ints{} + kExponentOfZero : greater((magnitudes >> 23) - 127, Ints{} + least);
}

[[gnu::always_inline]] inline Ints are_beyond(const Ints& exponents, int limit) {
  return (exponents > limit) | ((exponents < -limit) & (exponents != kExponentOfZero));
}

[[gnu::always_inline]] inline Floats powers_of_two(const Ints& exponents) {
  return std::bit_cast<Floats>((exponents + 127) << 23);
}

template <class From, class To, class Convert>
[[gnu::always_inline]] inline void convert_all(const From* from, unsigned count, To* to, Convert convert) {
  MARGAY_LANES_AT_ONCE(16)
  for (std::size_t i = 0; i < count; ++i) to[i] = convert(from[i]);
}

}  // namespace strips

// From the chunks of a Tile. One that is `transposed` already has its outer index changing fastest.
[[gnu::always_inline]] inline void unpack(const std::byte* chunks, unsigned width, unsigned depth, unsigned outer_count,
                                          bool transposed, U32* matrix) {
  if (transposed) {
    const auto extend_all = [&]<class Bits>(const Bits* first) __attribute__((always_inline)) {
      strips::convert_all(first, depth * outer_count, matrix, [](Bits bits) -> U32 { return bits; });
    };
    if (width == 8) return extend_all(reinterpret_cast<const U8*>(chunks));
    if (width == 16) return extend_all(reinterpret_cast<const U16*>(chunks));
    return extend_all(reinterpret_cast<const U32*>(chunks));
  }
  // Eight chunks, one below the other, are like a register of a fragment.
  const std::size_t per_word = 32 / width;
  const std::size_t words = depth / per_word;
  const auto* const first = reinterpret_cast<const U32*>(chunks);
  for (std::size_t outer = 0; outer < outer_count; outer += kTileSide) {
    for (std::size_t word = 0; word < words; word += kQuadLanes) {
      PerLane<U32> row;
      for (std::size_t i = 0; i < kTileSide; ++i)
        std::memcpy(&row[i * kQuadLanes], first + ((outer + i) * words) + word, kQuadLanes * sizeof(U32));
      for (unsigned part = 0; part < per_word; ++part) {
        unpack_tile(row.data(), part * width, matrix + (((word * per_word) + part) * outer_count) + outer,
                    per_word * outer_count);
      }
    }
  }
}

// Exact. The bits above an element's own are ignored.
[[gnu::always_inline]] inline void widen(Element element, const U32* bits, unsigned count, float* values) {
  switch (element) {
    case Element::kF16:
      return strips::convert_all(bits, count, values, [](U32 x) { return Half::widen(x); });
    case Element::kBf16:
      return strips::convert_all(bits, count, values, [](U32 x) { return Bfloat16::widen(x); });
    case Element::kTf32:
      return strips::convert_all(bits, count, values, [](U32 x) { return std::bit_cast<float>(x & 0xffffe000); });
    case Element::kE4m3:
      // It is the half with these bits, scaled; but for its one NaN.
      return strips::convert_all(bits, count, values, [](U32 x) {
        const U32 magnitude = (x & 0x7f) == 0x7f ? kNan16 : (x & 0x7f) << 7;
        return Half::widen(((x & 0x80) << 8) | magnitude) * 0x1p8F;
      });
    case Element::kE5m2:
      return strips::convert_all(bits, count, values, [](U32 x) { return Half::widen(x << 8); });
    default:
      return strips::convert_all(bits, count, values, [](U32 x) { return std::bit_cast<float>(x); });
  }
}

// As D holds them. `kept` has the bits of a single that the sum keeps. Adding zero drops the sign of a zero, as the
// hardware does.
[[gnu::always_inline]] inline void narrow(Element element, const float* sums, unsigned count, U32 kept, U32* bits) {
  if (element == Element::kF16)
    return strips::convert_all(sums, count, bits, [](float sum) -> U32 { return Half::narrow(sum + 0.0F); });
  strips::convert_all(sums, count, bits, [kept](float sum) {
    return std::bit_cast<U32>(canonical(std::bit_cast<float>(std::bit_cast<U32>(sum) & kept) + 0.0F));
  });
}

// Drops the bits above an integer's own, and extends its sign.
[[gnu::always_inline]] inline void extend(Element element, unsigned width, unsigned count, U32* bits) {
  const U32 mask = low_bits(width);
  const U32 sign = element == Element::kS8 || element == Element::kS4 ? (mask / 2) + 1 : 0;
  strips::convert_all(bits, count, bits, [=](U32 x) { return ((x & mask) ^ sign) - sign; });
}

// Adds term(a, b) for each inner index to a strip of integer sums.
template <class Term>
[[gnu::always_inline]] inline void accumulate_integers(const U32* a, unsigned stride_a, const U32* b, unsigned stride_b,
                                                       unsigned depth, bool satfinite, Term term, U32* sums) {
  std::array<U32, kStrip> dot{};
  for (unsigned k = 0; k < depth; ++k, a += stride_a, b += stride_b) {
    MARGAY_INDEPENDENT_LANES
    for (unsigned i = 0; i < kStrip; ++i) dot[i] += term(a[i], *b);
  }
  for (unsigned i = 0; i < kStrip; ++i) {
    const S64 exact = S64{static_cast<S32>(sums[i])} + static_cast<S32>(dot[i]);
    sums[i] = satfinite ? saturated<S32>(exact) : exact;
  }
}

// What A or B brings to one batch. At most 16 of its terms are not zero, if the batch keeps kAlignedBits.
template <unsigned Most>
struct Factors {
  [[gnu::always_inline]] Factors(const float* first, unsigned inner_count, unsigned outer_count, int least)
      : values(first), depth(inner_count), stride(outer_count) {
    // Two such numbers, and the scale that aligns their product, are far from the ends of single precision.
    constexpr int kModerate = 40;
    const unsigned half = depth / 2 * stride;
    strips::Ints extremes{};
    for (unsigned i = 0; i < half; i += kStrip) {
      const strips::Ints low = strips::exponents_of(load_vector<strips::Floats>(values + i), least);
      const strips::Ints high = strips::exponents_of(load_vector<strips::Floats>(values + half + i), least);
      extremes |= strips::are_beyond(low, kModerate) | strips::are_beyond(high, kModerate);
      store_vector(&exponents[i], (low & 0xffff) | (high << 16));
    }
    moderate = !strips::any(extremes);
  }

  const float* values;
  unsigned depth;
  unsigned stride;
  bool moderate;
  // Two to a word, which halves the work of finding the largest: of term k, and of term k + depth / 2.
  alignas(kRowAlignment) std::array<U32, Most / 2> exponents;
};

// How a batch is added.
struct Adder {
  int aligned_bits = kAlignedBits;
  bool in_half = false;
  const U32* rows_with_term = nullptr;  // of a sparse A
};

namespace strips {

// Within this exponent a sum, its scale and the inverse of that are normal singles.
inline constexpr int kModerateSum = 100;

template <class A, class B>
[[gnu::always_inline]] inline Ints highest_exponents(const A& a, unsigned first_a, const B& b, unsigned at_b) {
  Shorts highest = Shorts{} + S16{INT16_MIN};
  const U32* of_a = &a.exponents[first_a];
  const U32* of_b = &b.exponents[at_b];
  for (unsigned k = 0; k < a.depth; k += 2, of_a += a.stride, of_b += b.stride)
    highest = greater(highest, load_vector<Shorts>(of_a) + std::bit_cast<Shorts>(Words{} + *of_b));
  const auto pairs = std::bit_cast<Ints>(highest);
  return greater(pairs >> 16, pairs << 16 >> 16);
}

[[gnu::always_inline]] inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<U64>(exponent + 1023) << 52);
}

// For any numbers, in double precision.
template <class A, class B>
[[gnu::always_inline]] inline void add_in_double(const A& a, unsigned first_a, const B& b, unsigned at_b,
                                                 const Ints& highest, const Adder& adder, float* sums) {
  // It aligns to no lower exponent than this.
  constexpr int kLeastAlignment = -133;
  const auto tops = std::bit_cast<std::array<S32, kStrip>>(greater(highest, Ints{} + kLeastAlignment));
  std::array<double, kStrip> scales;
  std::array<double, kStrip> totals;
  for (unsigned i = 0; i < kStrip; ++i) scales[i] = power_of_two(adder.aligned_bits - tops[i]);
  for (unsigned i = 0; i < kStrip; ++i) totals[i] = std::trunc(sums[i] * scales[i]);
  for (std::size_t k = 0; k < a.depth; ++k) {
    const float* const of_a = a.values + (k * a.stride) + first_a;
    const double of_b = b.values[(k * b.stride) + at_b];
    const U32 rows = adder.rows_with_term != nullptr ? adder.rows_with_term[k] : UINT32_MAX;
    for (unsigned i = 0; i < kStrip; ++i) {
      const double term = std::trunc(of_a[i] * of_b * scales[i]);
      totals[i] += has_lane(rows, i) ? term : 0;
    }
  }
  for (unsigned i = 0; i < kStrip; ++i) totals[i] *= power_of_two(tops[i] - adder.aligned_bits);
  if (adder.in_half) {
    for (unsigned i = 0; i < kStrip; ++i) sums[i] = rounded_to_odd(totals[i]);
  } else {
    for (unsigned i = 0; i < kStrip; ++i) sums[i] = truncated_to_single(totals[i]);
  }
}

// a + b, which may need 33 bits, cut to single precision. With `to_odd` the last bit says whether that was inexact.
[[gnu::always_inline]] inline Floats truncated_sum(const Ints& a, const Ints& b, bool to_odd) {
  const Words sum = std::bit_cast<Words>(a) + std::bit_cast<Words>(b);
  const Ints signs = (a & b) | ((a | b) & std::bit_cast<Ints>(sum));
  const Words magnitude = signs < 0 ? -sum : sum;
  // With the bit after the 24th cleared, rounding to nearest goes down.
  const Floats cut = __builtin_convertvector(magnitude & ~(magnitude >> 24), Floats);
  Ints bits = std::bit_cast<Ints>(cut) | (signs & INT32_MIN);
  if (to_odd) bits |= (__builtin_convertvector(cut, Words) != magnitude) & 1;
  return std::bit_cast<Floats>(bits);
}

// The same for moderate numbers. Their products are exact in single precision, and the aligned sum fits in 32 bits.
template <class A, class B>
[[gnu::always_inline]] inline void add_in_single(const A& a, unsigned first_a, const B& b, unsigned at_b,
                                                 const Ints& highest, const Adder& adder, float* sums) {
  // Only zeros are lower.
  const Ints tops = greater(highest, Ints{} - kModerateSum);
  const Floats scales = powers_of_two(adder.aligned_bits - tops);
  const float* of_a = a.values + first_a;
  const float* of_b = b.values + at_b;
  Ints added{};
#pragma GCC unroll 4
  for (unsigned k = 0; k < a.depth; ++k, of_a += a.stride, of_b += b.stride)
    added += __builtin_convertvector(load_vector<Floats>(of_a) * *of_b * scales, Ints);
  const Ints before = __builtin_convertvector(load_vector<Floats>(sums) * scales, Ints);
  store_vector(sums, truncated_sum(added, before, adder.in_half) * powers_of_two(tops - adder.aligned_bits));
}

}  // namespace strips

// Adds a batch to the sums of A's strip that begins at outer index `first_a`, with outer index `at_b` of B.
template <class A, class B>
[[gnu::always_inline]] inline void accumulate(const A& a, unsigned first_a, const B& b, unsigned at_b,
                                              const Adder& adder, float* sums) {
  const int least = least_exponent(adder.in_half ? Element::kF16 : Element::kF32);
  const strips::Ints own = strips::exponents_of(load_vector<strips::Floats>(sums), least);
  const strips::Ints highest = strips::greater(own, strips::highest_exponents(a, first_a, b, at_b));
  if (a.moderate && b.moderate && !strips::any(strips::are_beyond(own, strips::kModerateSum))) [[likely]] {
    strips::add_in_single(a, first_a, b, at_b, highest, adder, sums);
  } else {
    strips::add_in_double(a, first_a, b, at_b, highest, adder, sums);
  }
  if (adder.in_half) strips::convert_all(sums, kStrip, sums, [](float sum) { return Half::widen(Half::narrow(sum)); });
}

}  // namespace margay::isa::matrix
