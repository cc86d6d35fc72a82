// How texels lie in memory, and how their channels become register values and back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/lanes.h"

namespace margay::texture {

enum class Numeric : std::uint8_t { kUnsigned, kSigned, kFloat, kUnorm, kSnorm };

// The bits of each channel, or the four registers of a fetch.
using Texel = std::array<std::uint32_t, 4>;
// The same of a warp: a row for each channel.
using TexelRows = std::array<PerLane<std::uint32_t>, 4>;

inline constexpr unsigned kMostTexelBytes = 16;

struct Format {
  static constexpr std::uint8_t kPackedBits = 10;  // three channels of 10 bits and one of 2

  Numeric numeric = Numeric::kUnsigned;
  std::uint8_t bits = 32;
  std::uint8_t channels = 1;
  bool srgb = false;  // of all channels but the last of several

  bool operator==(const Format&) const = default;
  unsigned bytes() const { return bits == kPackedBits ? 4 : bits / 8U * channels; }
  unsigned bits_of(unsigned channel) const { return bits == kPackedBits && channel == 3 ? 2 : bits; }
  bool is_srgb(unsigned channel) const { return srgb && (channels == 1 || channel + 1 < channels); }
  bool is_integer() const { return numeric <= Numeric::kSigned; }

  Texel unpack(const std::byte* bytes) const {
    if (bits != 32 || channels != 1) return unpack_channels(bytes);
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return {word};
  }
  void pack(const Texel& texel, std::byte* bytes) const;

  // What a fetch gives without filtering. Channels that the format lacks are zero, the fourth too.
  Texel to_registers(const Texel& texel) const { return bits == 32 ? texel : widen_channels(texel); }
  // In place, and only of the channels that the format has.
  void to_registers(TexelRows& texels) const {
    if (bits != 32) widen_channels(texels);
  }
  // What sust.p stores. Integers saturate.
  Texel from_registers(const Texel& registers) const;
  // The texel that stands for a border colour. Integers wrap.
  Texel from_border(const Texel& colour) const;

 private:
  Texel unpack_channels(const std::byte* bytes) const;
  Texel widen_channels(const Texel& texel) const;
  void widen_channels(TexelRows& texels) const;
};

constexpr std::int32_t sign_extended(std::uint32_t value, unsigned bits) {
  return static_cast<std::int32_t>(value << (32 - bits)) >> (32 - bits);
}

// A NaN keeps its payload.
std::uint32_t half_to_single(std::uint32_t half);
// The half that the texture unit reads for an 8-bit sRGB value.
std::uint32_t srgb_to_half(std::uint32_t value);

}  // namespace margay::texture
