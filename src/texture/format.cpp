#include "texture/format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/cpu_level.h"
#include "isa/float_formats.h"

namespace margay::texture {
namespace {

// Recorded: it is close to the sRGB curve, but no rounding of it.
constexpr std::array<std::uint16_t, 256> kSrgbHalves = {
    0x0000, 0x0d00, 0x1100, 0x1380, 0x1500, 0x1640, 0x1780, 0x1860, 0x1900, 0x19a0, 0x1a40, 0x1ae0, 0x1b80, 0x1c20,
    0x1c80, 0x1ce0, 0x1d50, 0x1dc0, 0x1e30, 0x1eb0, 0x1f30, 0x1fb0, 0x2018, 0x2060, 0x20b0, 0x20f8, 0x2148, 0x21a0,
    0x21f0, 0x2248, 0x22a8, 0x2300, 0x2360, 0x23d0, 0x2418, 0x2450, 0x2488, 0x24c0, 0x24f8, 0x2530, 0x2570, 0x25b0,
    0x25f0, 0x2630, 0x2670, 0x26b8, 0x2700, 0x2748, 0x2790, 0x27e0, 0x2818, 0x2840, 0x2868, 0x2890, 0x28b8, 0x28e0,
    0x2910, 0x2940, 0x2968, 0x2998, 0x29c8, 0x29f8, 0x2a28, 0x2a60, 0x2a90, 0x2ac0, 0x2b00, 0x2b30, 0x2b60, 0x2ba0,
    0x2bd0, 0x2c08, 0x2c28, 0x2c40, 0x2c60, 0x2c80, 0x2ca0, 0x2cc0, 0x2ce0, 0x2d00, 0x2d20, 0x2d48, 0x2d68, 0x2d88,
    0x2db0, 0x2dd0, 0x2df8, 0x2e18, 0x2e40, 0x2e68, 0x2e88, 0x2eb0, 0x2ed8, 0x2f00, 0x2f28, 0x2f50, 0x2f80, 0x2fa0,
    0x2fd0, 0x3000, 0x3010, 0x3028, 0x3040, 0x3058, 0x3070, 0x3088, 0x30a0, 0x30b8, 0x30d0, 0x30e8, 0x3100, 0x3118,
    0x3130, 0x3148, 0x3160, 0x3180, 0x3198, 0x31b0, 0x31d0, 0x31e8, 0x3200, 0x3220, 0x3238, 0x3258, 0x3270, 0x3290,
    0x32b0, 0x32c8, 0x32e8, 0x3308, 0x3328, 0x3340, 0x3360, 0x3380, 0x33a0, 0x33c0, 0x33e0, 0x3400, 0x3410, 0x3420,
    0x3430, 0x3440, 0x3450, 0x3468, 0x3478, 0x3488, 0x3498, 0x34a8, 0x34c0, 0x34d0, 0x34e0, 0x34f0, 0x3508, 0x3518,
    0x3528, 0x3540, 0x3550, 0x3568, 0x3578, 0x3590, 0x35a0, 0x35b0, 0x35c8, 0x35e0, 0x35f0, 0x3608, 0x3618, 0x3630,
    0x3640, 0x3658, 0x3670, 0x3688, 0x3698, 0x36b0, 0x36c8, 0x36d8, 0x36f0, 0x3708, 0x3720, 0x3738, 0x3750, 0x3768,
    0x3780, 0x3790, 0x37b0, 0x37c0, 0x37e0, 0x37f0, 0x3808, 0x3810, 0x3820, 0x3828, 0x3838, 0x3848, 0x3850, 0x3860,
    0x3868, 0x3878, 0x3888, 0x3890, 0x38a0, 0x38b0, 0x38b8, 0x38c8, 0x38d8, 0x38e0, 0x38f0, 0x3900, 0x3908, 0x3918,
    0x3928, 0x3938, 0x3948, 0x3950, 0x3960, 0x3970, 0x3980, 0x3990, 0x3998, 0x39a8, 0x39b8, 0x39c8, 0x39d8, 0x39e8,
    0x39f8, 0x3a08, 0x3a18, 0x3a28, 0x3a38, 0x3a48, 0x3a58, 0x3a68, 0x3a78, 0x3a88, 0x3a98, 0x3aa8, 0x3ab8, 0x3ac8,
    0x3ad8, 0x3ae8, 0x3af8, 0x3b08, 0x3b18, 0x3b28, 0x3b40, 0x3b50, 0x3b60, 0x3b70, 0x3b80, 0x3b90, 0x3ba0, 0x3bb0,
    0x3bd0, 0x3be0, 0x3bf0, 0x3c00};

constexpr std::uint32_t largest(unsigned bits) {
  return static_cast<std::uint32_t>((std::uint64_t{1} << bits) - 1);
}

std::uint32_t normalized(std::int32_t value, unsigned bits) {
  return std::bit_cast<std::uint32_t>(std::max(-1.0F, static_cast<float>(value) / static_cast<float>(largest(bits))));
}

// The value is cut to four more bits than the result has, and a tie rounds toward zero.
std::uint32_t quantized(float magnitude, unsigned bits) {
  if (!(magnitude > 0)) return 0;
  const unsigned precision = bits + 4;
  const auto fixed = static_cast<std::uint64_t>(std::ldexp(std::min(magnitude, 1.0F), static_cast<int>(precision)));
  return static_cast<std::uint32_t>(((fixed * largest(bits)) + largest(precision - 1)) >> precision);
}

std::uint32_t single_to_half(std::uint32_t single) {
  const auto value = std::bit_cast<float>(single);
  if (std::isnan(value)) return ((single >> 16) & 0x8000) | 0x7c00 | std::max(1U, (single >> 13) & 0x3ff);
  return static_cast<std::uint32_t>(isa::kHalfFormat.encode(value, {.rounding = isa::Rounding::kZero}));
}

std::uint32_t linear_to_srgb(float value) {
  if (!(value > 0)) return 0;
  const double encoded = value <= 0.0031308 ? 12.92 * value : (1.055 * std::pow(value, 1 / 2.4)) - 0.055;
  return static_cast<std::uint32_t>(std::lround(255 * std::min(encoded, 1.0)));
}

[[gnu::always_inline]] inline std::uint32_t channel_to_register(const Format& format, unsigned channel,
                                                                std::uint32_t value) {
  const unsigned bits = format.bits_of(channel);
  switch (format.numeric) {
    case Numeric::kUnsigned:
      return value;
    case Numeric::kSigned:
      return sign_extended(value, bits);
    case Numeric::kFloat:
      return bits == 16 ? half_to_single(value) : value;
    case Numeric::kUnorm:
      if (format.is_srgb(channel)) return half_to_single(srgb_to_half(value));
      return normalized(static_cast<std::int32_t>(value), bits);
    case Numeric::kSnorm:
      return normalized(sign_extended(value, bits), bits - 1);
  }
  return value;
}

template <Numeric Kind>
[[gnu::always_inline]] inline void widen_rows_of(Format format, TexelRows& texels) {
  format.numeric = Kind;  // a constant, so that the loop is SIMD
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    for (std::uint32_t& value : texels[channel]) value = channel_to_register(format, channel, value);
  }
}

void widen_rows(Format format, TexelRows& texels) {
  if (format.numeric == Numeric::kSigned) widen_rows_of<Numeric::kSigned>(format, texels);
  if (format.numeric == Numeric::kFloat) widen_rows_of<Numeric::kFloat>(format, texels);
  if (format.numeric == Numeric::kUnorm) widen_rows_of<Numeric::kUnorm>(format, texels);
  if (format.numeric == Numeric::kSnorm) widen_rows_of<Numeric::kSnorm>(format, texels);
}

std::uint32_t register_to_channel(const Format& format, unsigned channel, std::uint32_t value) {
  const unsigned bits = format.bits_of(channel);
  const auto real = std::bit_cast<float>(value);
  const auto most_positive = static_cast<std::int32_t>(largest(bits - 1));
  switch (format.numeric) {
    case Numeric::kUnsigned:
      return std::min(value, largest(bits));
    case Numeric::kSigned:
      return std::clamp(static_cast<std::int32_t>(value), -most_positive - 1, most_positive);
    case Numeric::kFloat:
      return bits == 16 ? single_to_half(value) : value;
    case Numeric::kUnorm:
      return format.is_srgb(channel) ? linear_to_srgb(real) : quantized(real, bits);
    case Numeric::kSnorm:
      return quantized(real, bits - 1) - quantized(-real, bits - 1);
  }
  return value;
}

}  // namespace

Texel Format::unpack_channels(const std::byte* bytes) const {
  Texel words{};
  std::memcpy(words.data(), bytes, this->bytes());
  Texel texel{};
  for (unsigned channel = 0; channel < channels; ++channel) {
    const unsigned first_bit = channel * bits;
    texel[channel] = (words[first_bit / 32] >> (first_bit % 32)) & largest(bits_of(channel));
  }
  return texel;
}

void Format::pack(const Texel& texel, std::byte* bytes) const {
  Texel words{};
  for (unsigned channel = 0; channel < channels; ++channel)
    words[channel * bits / 32] |= texel[channel] << (channel * bits % 32);
  std::memcpy(bytes, words.data(), this->bytes());
}

Texel Format::widen_channels(const Texel& texel) const {
  Texel registers{};
  for (unsigned channel = 0; channel < channels; ++channel)
    registers[channel] = channel_to_register(*this, channel, texel[channel]);
  return registers;
}

void Format::widen_channels(TexelRows& texels) const {
  static const auto kWiden = ForCpu<widen_rows>::best();
  kWiden(*this, texels);
}

Texel Format::from_registers(const Texel& registers) const {
  Texel texel{};
  for (unsigned channel = 0; channel < channels; ++channel) {
    texel[channel] = register_to_channel(*this, channel, registers[channel]) & largest(bits_of(channel));
  }
  return texel;
}

Texel Format::from_border(const Texel& colour) const {
  if (!is_integer()) return from_registers(colour);
  Texel texel{};
  for (unsigned channel = 0; channel < channels; ++channel) texel[channel] = colour[channel] & largest(bits);
  return texel;
}

std::uint32_t half_to_single(std::uint32_t half) {
  if ((half & 0x7c00) == 0x7c00) return ((half & 0x8000) << 16) | 0x7f800000 | ((half & 0x3ff) << 13);
  return std::bit_cast<std::uint32_t>(isa::Half::widen(half));
}

std::uint32_t srgb_to_half(std::uint32_t value) {
  return kSrgbHalves[value];
}

}  // namespace margay::texture
