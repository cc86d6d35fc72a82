#include "texture/filter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "base/cpu_level.h"
#include "isa/float_formats.h"
#include "isa/lift.h"

namespace margay::texture {
namespace {

struct Term {
  std::uint32_t weight;
  std::uint32_t value;
  bool used;
};
using Terms = std::span<const Term>;

// The bits that a significand gains before it is aligned with the largest of its square, and before squares are added.
constexpr int kSquareGuardBits = 4;
constexpr int kSumGuardBits = 3;
constexpr int kWeightBits = 8;
// sRGB values are blended as halves, of which only 8 bits count.
constexpr int kSrgbLostBits = 3 + kSquareGuardBits;

// A weighted sum of singles or halves. Singles are flushed to zero, on the way in and out.
class FloatSum {
 public:
  FloatSum(const isa::FloatFormat& format, int lost_bits) : format_(format), lost_bits_(lost_bits) {}

  [[gnu::always_inline]] void add_square(Terms square) {
    int top = 0;
#pragma GCC unroll 4
    for (const Term& term : square) top = std::max(top, term.weight != 0 ? exponent_of(term.value) : 0);
    std::int64_t sum = 0;
#pragma GCC unroll 4
    for (const Term& term : square) {
      if (term.used) sum += term.weight * aligned(term.value, top);
    }
    // The accumulator moves in steps of four bits, and rounds down what falls off its end.
    const int exponent = std::max(exponent_, top | 3);
    sum_ =
        (sum_ >> std::min(exponent - exponent_, 63)) + ((sum * (1 << kSumGuardBits)) >> std::min(exponent - top, 63));
    exponent_ = exponent;
  }

  // Rounded to the texels' own precision, with ties away from zero.
  [[gnu::always_inline]] std::uint32_t result() const {
    if (nan_ || (plus_infinity_ && minus_infinity_)) return static_cast<std::uint32_t>(format_.nan());
    if (plus_infinity_ || minus_infinity_) return with_sign(minus_infinity_, format_.infinity());
    if (sum_ == 0) return with_sign(all_negative_, 0);
    const auto magnitude = static_cast<std::uint64_t>(std::abs(sum_));
    const int fraction_bits = static_cast<int>(format_.mantissa_bits);
    const int point = fraction_bits + kSquareGuardBits + kSumGuardBits + kWeightBits;
    int exponent = exponent_ + static_cast<int>(std::bit_width(magnitude)) - 1 - point;
    if (exponent < 1 && flushes()) return with_sign(sum_ < 0, 0);
    exponent = std::max(exponent, 1);
    const int shift = exponent - exponent_ + point - fraction_bits;
    const std::uint64_t significand = shift > 0 ? ((magnitude >> (shift - 1)) + 1) / 2 : magnitude << -shift;
    return with_sign(sum_ < 0, (static_cast<std::uint64_t>(exponent - 1) << fraction_bits) + significand);
  }

 private:
  bool flushes() const { return format_.mantissa_bits == isa::kSingleFormat.mantissa_bits; }
  std::uint32_t with_sign(bool negative, std::uint64_t bits) const {
    return static_cast<std::uint32_t>(bits | (negative ? format_.sign_bit() : 0));
  }
  int exponent_of(std::uint32_t value) const {
    return std::max(1, static_cast<int>((value & format_.nan()) >> format_.mantissa_bits));
  }

  [[gnu::always_inline]] std::int64_t aligned(std::uint32_t value, int top) {
    const bool negative = (value & format_.sign_bit()) != 0;
    const std::uint64_t magnitude = value & format_.nan();
    const std::uint64_t one = std::uint64_t{1} << format_.mantissa_bits;
    all_negative_ = all_negative_ && negative;
    nan_ = nan_ || magnitude > format_.infinity();
    plus_infinity_ = plus_infinity_ || (magnitude == format_.infinity() && !negative);
    minus_infinity_ = minus_infinity_ || (magnitude == format_.infinity() && negative);
    if (magnitude < one && flushes()) return 0;
    const std::uint64_t significand = magnitude < one ? magnitude : one | (magnitude & (one - 1));
    const auto cut =
        static_cast<std::int64_t>((significand << kSquareGuardBits) >> std::clamp(top - exponent_of(value), 0, 63));
    const std::int64_t kept = cut >> lost_bits_ << lost_bits_;
    return negative ? -kept : kept;
  }

  const isa::FloatFormat format_;
  const int lost_bits_;  // of an aligned significand
  std::int64_t sum_ = 0;
  int exponent_ = 0;  // biased
  bool all_negative_ = true;
  bool nan_ = false;
  bool plus_infinity_ = false;
  bool minus_infinity_ = false;
};

[[gnu::always_inline]] inline std::uint32_t blend_floats(const isa::FloatFormat& format, Terms terms,
                                                         int lost_bits = 0) {
  FloatSum sum(format, lost_bits);
  for (std::size_t first = 0; first < terms.size(); first += Footprint::kSquare) {
    sum.add_square(terms.subspan(first, std::min<std::size_t>(Footprint::kSquare, terms.size())));
  }
  return sum.result();
}

// Normalized integers are blended into 16 bits.
[[gnu::always_inline]] inline std::uint32_t blend_unsigned(Terms terms, unsigned bits) {
  std::uint32_t sum = 0;
#pragma GCC unroll 4
  for (const Term& term : terms) {
    std::uint32_t wide = term.value << (16 - bits);
    for (unsigned filled = bits; filled < 16; filled *= 2) wide |= wide >> filled;
    sum += term.weight * wide;
  }
  const std::uint32_t rounded = (sum + (kOne / 2)) >> kWeightBits;
  return std::bit_cast<std::uint32_t>(static_cast<float>(rounded) / UINT16_MAX);
}

[[gnu::always_inline]] inline std::uint32_t blend_signed(Terms terms, unsigned bits) {
  std::int32_t sum = 0;
  for (const Term& term : terms) sum += static_cast<std::int32_t>(term.weight) * sign_extended(term.value, bits);
  // The first is the hardware's way to multiply by 32767 / (127 * 256).
  const std::int32_t rounded =
      bits == 8 ? sum + ((sum + 64 + (16 * (sum >> 12))) >> 7) : (sum + (kOne / 2)) >> kWeightBits;
  return std::bit_cast<std::uint32_t>(std::max(-1.0F, static_cast<float>(rounded) / INT16_MAX));
}

[[gnu::always_inline]] inline std::uint32_t blend_channel(const Format& format, unsigned channel,
                                                          std::span<Term> terms) {
  const unsigned bits = format.bits_of(channel);
  if (format.numeric == Numeric::kSnorm) return blend_signed(terms, bits);
  if (format.is_srgb(channel)) {
    for (Term& term : terms) term.value = srgb_to_half(term.value);
    return half_to_single(blend_floats(isa::kHalfFormat, terms, kSrgbLostBits));
  }
  if (format.numeric == Numeric::kUnorm) return blend_unsigned(terms, bits);
  return bits == 32 ? blend_floats(isa::kSingleFormat, terms) : half_to_single(blend_floats(isa::kHalfFormat, terms));
}

[[gnu::always_inline]] inline void blend_rows_of(Format format, const SquareRows& square,
                                                 std::span<const TexelRows> texels, TexelRows& registers) {
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    MARGAY_LANES_AT_ONCE(16)
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto term = [&](unsigned i) {
        const std::uint32_t used = square[i].used[lane];
        return Term{square[i].weights[lane], texels[i][channel][lane] & used, used != 0};
      };
      std::array terms = {term(0), term(1), term(2), term(3)};
      registers[channel][lane] = blend_channel(format, channel, terms);
    }
  }
}

// The commonest formats are constants in their loops, which are then SIMD.
void blend_rows(Format format, const SquareRows& square, std::span<const TexelRows> texels, TexelRows& registers) {
  const Format singles{Numeric::kFloat, 32, format.channels};
  const Format bytes{Numeric::kUnorm, 8, format.channels};
  if (format == singles) return blend_rows_of(singles, square, texels, registers);
  if (format == bytes) return blend_rows_of(bytes, square, texels, registers);
  blend_rows_of(format, square, texels, registers);
}

}  // namespace

void blend(const Format& format, const SquareRows& square, std::span<const TexelRows> texels, TexelRows& registers) {
  static const auto kBlend = ForCpu<blend_rows>::best();
  kBlend(format, square, texels, registers);
}

Texel pass_through_filter(const Format& format, const Texel& texel) {
  Texel registers{};
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    std::array terms = {Term{kOne, texel[channel], true}};
    const bool unchanged = format.bits == 32 && std::isnormal(std::bit_cast<float>(texel[channel]));
    registers[channel] = unchanged ? texel[channel] : blend_channel(format, channel, terms);
  }
  return registers;
}

Texel blend(const Format& format, const Footprint& footprint, const Texels& texels) {
  if (footprint.count == 1) return pass_through_filter(format, texels[0]);
  Texel registers{};
  std::array<Term, Footprint::kMostTaps> terms;
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    for (unsigned i = 0; i < footprint.count; ++i) {
      const Tap& tap = footprint.taps[i];
      terms[i] = {tap.weight, tap.used ? texels[i][channel] : 0, tap.used};
    }
    registers[channel] = blend_channel(format, channel, std::span(terms).first(footprint.count));
  }
  return registers;
}

}  // namespace margay::texture
