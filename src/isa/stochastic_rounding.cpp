#include "isa/stochastic_rounding.h"

#include <algorithm>
#include <cmath>

#include "isa/conversion.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

// `fraction` is the random bits, as a part of the result's last place.
U32 round_with(float value, double fraction, const FloatFormat& format, Conversion convert) {
  if (std::isfinite(value) && value != 0) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias());
    const double last_place = std::ldexp(1.0, exponent - static_cast<int>(format.mantissa_bits));
    const double size = std::floor((std::fabs(value) / last_place) + fraction) * last_place;
    value = std::copysign(static_cast<float>(size), value);
  }
  // What is left to do is exact, but for overflow.
  return convert(std::bit_cast<U32>(value));
}

double fraction_of(U32 bits, unsigned count) {
  return std::ldexp(static_cast<double>(bits & low_bits(count)), -static_cast<int>(count));
}

template <const FloatFormat& Format>
U32 round_two(float a, float b, U32 random, Conversion convert) {
  constexpr unsigned kDropped = kSingleFormat.mantissa_bits - Format.mantissa_bits;
  return halves(round_with(b, fraction_of(random, kDropped), Format, convert),
                round_with(a, fraction_of(random >> 16, kDropped), Format, convert));
}

U32 reversed_half(U32 bits) {
  U32 reversed = 0;
  for (unsigned bit = 0; bit < 16; ++bit) reversed = (reversed << 1) | ((bits >> bit) & 1);
  return reversed;
}

template <const FloatFormat& Format>
U32 round_four(float a, float b, float e, float f, U32 random, Conversion convert) {
  const unsigned width = width_of(convert.to);
  const auto pair = [&](float first, float second, U32 bits) {
    return (round_with(first, fraction_of(reversed_half(bits), 16), Format, convert) << width) |
           round_with(second, fraction_of(bits, 16), Format, convert);
  };
  // A pair of 4-bit results has a byte of each half.
  if (width == 4) random = (random & 0xff0000ff) | ((random & 0xff00) << 8) | ((random >> 8) & 0xff00);
  return (pair(a, b, random >> 16) << (2 * width)) | pair(e, f, random);
}

template <const FloatFormat& Format>
std::optional<Form> form_of_four(Conversion how) {
  if (!how.satfinite) return std::nullopt;
  const Type packed = width_of(how.to) == 4 ? Type::kB16 : Type::kB32;
  return with_group(1, 4, with_types({packed}, cold<round_four<Format>>(how)));
}

}  // namespace

std::optional<Form> decode_stochastic_cvt(Spelling& spelling) {
  using enum Number;
  if (!spelling.take("rs") || !spelling.take("f32")) return std::nullopt;
  const bool satfinite = spelling.take("satfinite");
  const bool relu = spelling.take("relu");
  const auto to = [&](Number number) {
    return Conversion{.to = number, .from = kF32, .satfinite = satfinite, .relu = relu};
  };
  if (spelling.take("f16x2")) return cold<round_two<kHalfFormat>>(to(kF16));
  if (spelling.take("bf16x2")) return cold<round_two<kBfloat16Format>>(to(kBf16));
  if (spelling.take("e5m2x4")) return form_of_four<kE5m2Format>(to(kE5m2));
  if (spelling.take("e4m3x4")) return form_of_four<kE4m3Format>(to(kE4m3));
  if (spelling.take("e3m2x4")) return form_of_four<kE3m2Format>(to(kE3m2));
  if (spelling.take("e2m3x4")) return form_of_four<kE2m3Format>(to(kE2m3));
  if (spelling.take("e2m1x4")) return form_of_four<kE2m1Format>(to(kE2m1));
  return std::nullopt;
}

}  // namespace margay::isa
