// Which texels a fetch reads, and with what weights. Like everything in this folder it follows recordings of a Hopper
// GPU rather than the manual's formulas: positions and weights have 8 fractional bits, and are rounded as there.
#pragma once

#include <optional>
#include <span>

#include "base/lanes.h"
#include "texture/object.h"

namespace margay::texture {

// 1.0 as a position, a weight or a level of detail.
inline constexpr int kOne = 256;

using Vector = std::array<float, 3>;

struct Tap {
  Address address;  // null for the border
  std::uint16_t weight;
  bool used;  // even a weight that has rounded to nothing lets an infinity or a NaN through
};

struct Footprint {
  // The taps come in squares, in which x changes fastest: one for each slice of each level.
  static constexpr unsigned kSquare = 4;
  static constexpr unsigned kMostTaps = 4 * kSquare;

  unsigned count = 0;
  std::array<Tap, kMostTaps> taps;
};

struct Fetch {
  Vector position{};  // a direction, in a cube
  std::array<int, 3> offsets{};
  std::uint32_t layer = 0;
  int level = 0;  // see level_of_detail.h
};

void sample(const Object& texture, const PerLane<Fetch>& fetches, LaneMask lanes, PerLane<Footprint>& footprints);
// The square that linear filtering would blend, with every tap used.
void gather(const Object& texture, const PerLane<Fetch>& fetches, LaneMask lanes, PerLane<Footprint>& footprints);

// A row for each axis.
using Coordinates = std::span<const std::uint32_t* const>;

// What sample() or locate_texel() would give, as SIMD, for the commonest fetches, which are from an image of one level
// and one layer. The address of the border is 0. First, the nearest texel by coordinates that count texels.
bool has_nearest_texels(const Object& texture, bool integer_coordinates);
void locate_nearest(const Object& texture, Coordinates coordinates, bool integer_coordinates,
                    PerLane<std::uint64_t>& addresses);

// And the square that a linear filter blends, in one or two dimensions.
struct TapRow {
  PerLane<std::uint64_t> addresses;
  PerLane<std::uint32_t> weights;
  PerLane<std::uint32_t> used;  // all ones, or 0
};
using SquareRows = std::array<TapRow, Footprint::kSquare>;
bool has_squares(const Object& texture);
void locate_squares(const Object& texture, Coordinates coordinates, SquareRows& square);

// A fetch by integer coordinates, which ignores the sampler. Null outside the image, unless it clamps.
Address locate_texel(const Image& image, std::array<std::uint32_t, 3> position, std::uint32_t layer,
                     std::uint32_t level, bool clamps);

}  // namespace margay::texture
