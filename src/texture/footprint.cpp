#include "texture/footprint.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/cpu_level.h"
#include "isa/floats.h"
#include "isa/lift.h"
#include "texture/cube.h"

namespace margay::texture {
namespace {

constexpr int kBorder = -1;
// Far outside any image, and small enough for exact arithmetic.
constexpr float kFarAway = 1 << 24;

// A pair of neighbours along one axis.
struct Span {
  std::array<int, 2> texels;
  std::uint32_t fraction;

  bool uses(unsigned index) const { return index == 0 || fraction != 0; }
};

[[gnu::always_inline]] inline std::int64_t scaled(float coordinate, int bits) {
  return static_cast<std::int64_t>(std::floor(double{coordinate} * (1 << bits)));
}

struct Axis {
  std::int64_t size;
  AddressMode mode;
  bool normalized;

  // Rounded down, with one bit more than a position has.
  [[gnu::always_inline]] std::int64_t half_steps(float coordinate) const {
    coordinate = std::isnan(coordinate) ? 0 : std::clamp(isa::flushed(coordinate), -kFarAway, kFarAway);
    if (!normalized) return scaled(coordinate, 9);
    // A normalized coordinate is cut before it is scaled, to 21 bits unless the side is too long for that.
    const int bits = std::max(21, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size - 1))) + 7);
    __extension__ using Wide = __int128;
    return static_cast<std::int64_t>((Wide{scaled(coordinate, bits)} * size) >> (bits - 9));
  }

  [[gnu::always_inline]] int texel(std::int64_t index) const {
    if (index >= 0 && index < size) return static_cast<int>(index);
    if (mode == AddressMode::kBorder) return kBorder;
    if (mode == AddressMode::kClamp) return index < 0 ? 0 : static_cast<int>(size - 1);
    const std::int64_t period = mode == AddressMode::kWrap ? size : 2 * size;
    const std::int64_t place = ((index % period) + period) % period;
    return static_cast<int>(place < size ? place : period - 1 - place);
  }

  // Of the neighbour below, counting from the centre of the first texel.
  [[gnu::always_inline]] std::int64_t position(float coordinate) const {
    return (half_steps(coordinate) + 1 - kOne) >> 1;
  }

  [[gnu::always_inline]] Span span(float coordinate, int offset, bool linear) const {
    if (!linear) {
      const int nearest = texel((half_steps(coordinate) >> 9) + offset);
      return {{nearest, nearest}, 0};
    }
    const std::int64_t steps = position(coordinate) + (std::int64_t{offset} * kOne);
    const std::array texels = {texel(steps >> 8), texel((steps >> 8) + 1)};
    const bool clamped = mode == AddressMode::kClamp && texels[0] == texels[1];
    return {texels, clamped ? 0 : static_cast<std::uint32_t>(steps & (kOne - 1))};
  }
};

[[gnu::always_inline]] inline Axis axis_of(const Object& texture, const Level& level, unsigned index) {
  const Sampler& sampler = texture.sampler;
  AddressMode mode = sampler.address[index];
  const bool repeats = mode == AddressMode::kWrap || mode == AddressMode::kMirror;
  if ((repeats && !sampler.normalized) || (texture.image.cube && sampler.seamless)) mode = AddressMode::kClamp;
  return {level.sides[index], mode, sampler.normalized};
}

// Shares a weight between two neighbours. Which of them gets a tie depends on the step.
[[gnu::always_inline]] inline std::array<std::uint32_t, 2> share(std::uint32_t weight, std::uint32_t fraction,
                                                                 bool tie_to_upper) {
  const std::uint32_t upper = ((weight * fraction) + (kOne / 2) - (tie_to_upper ? 0 : 1)) / kOne;
  return {weight - upper, upper};
}

[[gnu::always_inline]] inline std::array<std::uint32_t, Footprint::kSquare> square_weights(std::uint32_t weight,
                                                                                           std::uint32_t x,
                                                                                           std::uint32_t y) {
  const std::array columns = share(weight, x, true);
  const std::array left = share(columns[0], y, false);
  const std::array right = share(columns[1], y, true);
  return {left[0], right[0], left[1], right[1]};
}

enum class Filter : std::uint8_t { kPoint, kLinear, kGather };

class LevelSampler {
 public:
  [[gnu::always_inline]] LevelSampler(const Object& texture, const Fetch& fetch, Footprint& footprint)
      : texture_(texture), fetch_(fetch), footprint_(footprint), position_(fetch.position) {
    const Image& image = texture.image;
    const unsigned faces = image.cube ? kCubeFaces : 1;
    if (image.layered) first_slice_ = std::min(fetch.layer, (image.levels[0].sides[2] / faces) - 1) * faces;
    if (!image.cube) return;
    const CubePlace place = project(fetch.position);
    face_ = place.face;
    position_ = {place.s, place.t, 0};
  }

  [[gnu::always_inline]] void add(const Level& level, std::uint32_t weight, Filter filter) {
    const bool linear = filter != Filter::kPoint;
    if (linear && texture_.image.cube && texture_.sampler.seamless) return add_across_seams(level, weight);
    const Span x = span_along(0, level, linear);
    // A 1D image is one row of a 2D image, unless it is layered.
    const Span y = texture_.image.layered && texture_.image.dimensions == 1 ? Span{} : span_along(1, level, linear);
    const bool deep = texture_.image.dimensions == 3;
    const int slice = static_cast<int>(first_slice_ + face_);
    const Span z = deep ? span_along(2, level, linear) : Span{{slice, slice}, 0};
    if (filter != Filter::kGather && weight == kOne && (x.fraction | y.fraction | z.fraction) == 0)
      return add_tap(level, x.texels[0], y.texels[0], z.texels[0], weight, true);
    const std::array slice_weights = share(weight, z.fraction, false);
    for (unsigned k = 0; k < (deep ? 2U : 1U); ++k) {
      const std::array weights = square_weights(slice_weights[k], x.fraction, y.fraction);
      for (unsigned i = 0; i < weights.size(); ++i) {
        const bool used = x.uses(i % 2) && y.uses(i / 2) && z.uses(k);
        add_tap(level, x.texels[i % 2], y.texels[i / 2], z.texels[k], weights[i], used);
      }
    }
  }

 private:
  [[gnu::always_inline]] Span span_along(unsigned axis, const Level& level, bool linear) const {
    return axis_of(texture_, level, axis).span(position_[axis], fetch_.offsets[axis], linear);
  }

  [[gnu::always_inline]] void add_tap(const Level& level, int x, int y, int z, std::uint32_t weight, bool used) {
    const bool border = x == kBorder || y == kBorder || z == kBorder;
    const std::uint64_t bytes = texture_.image.format.bytes();
    footprint_.taps[footprint_.count++] = {border ? Address() : level.row(y, z) + (x * bytes),
                                           static_cast<std::uint16_t>(weight), used};
  }

  void add_across_seams(const Level& level, std::uint32_t weight) {
    const Axis axis = axis_of(texture_, level, 0);
    const auto side = static_cast<int>(axis.size);
    const auto x = static_cast<int>(axis.position(position_[0]));
    const auto y = static_cast<int>(axis.position(position_[1]));
    std::array weights = square_weights(weight, x & (kOne - 1), y & (kOne - 1));
    const auto texel = [&](unsigned i) {
      return CubeTexel{face_, (x >> 8) + static_cast<int>(i % 2), (y >> 8) + static_cast<int>(i / 2)};
    };
    // At a corner of the cube only three faces meet, and they share the weight of the fourth texel.
    for (unsigned i = 0; i < weights.size(); ++i) {
      if (across_edge(texel(i), side)) continue;
      const std::uint32_t missing = std::exchange(weights[i], 0);
      const std::uint32_t third = (missing + 1) / 3;
      weights[i ^ 1] += third;
      weights[i ^ 2] += third;
      weights[i ^ 3] += missing - (2 * third);
    }
    for (unsigned i = 0; i < weights.size(); ++i) {
      const CubeTexel found =
          across_edge(texel(i), side).value_or(CubeTexel{face_, axis.texel(texel(i).x), axis.texel(texel(i).y)});
      add_tap(level, found.x, found.y, static_cast<int>(first_slice_ + found.face), weights[i], weights[i] != 0);
    }
  }

  const Object& texture_;
  const Fetch& fetch_;
  Footprint& footprint_;
  Vector position_;
  unsigned first_slice_ = 0;
  unsigned face_ = 0;
};

void sample_lanes(const Object& texture, const PerLane<Fetch>& fetches, LaneMask lanes,
                  PerLane<Footprint>& footprints) {
  const std::vector<Level>& levels = texture.image.levels;
  const Filter filter = texture.sampler.linear ? Filter::kLinear : Filter::kPoint;
  for (const unsigned lane : Lanes(lanes)) {
    const Fetch& fetch = fetches[lane];
    footprints[lane].count = 0;
    LevelSampler sampler(texture, fetch, footprints[lane]);
    const std::uint32_t fraction = fetch.level % kOne;
    sampler.add(levels[fetch.level / kOne], kOne - fraction, filter);
    if (fraction != 0) sampler.add(levels[(fetch.level / kOne) + 1], fraction, filter);
  }
}

void locate_nearest_lanes(const Object& texture, Coordinates coordinates, bool integer_coordinates,
                          PerLane<std::uint64_t>& addresses) {
  const Level level = texture.image.levels[0];
  std::array<PerLane<std::uint32_t>, 3> indices{};
  for (unsigned axis = 0; axis < coordinates.size(); ++axis) {
    if (axis == 2 && texture.image.dimensions != 3 && !integer_coordinates) break;
    std::copy_n(coordinates[axis], kWarpSize, indices[axis].begin());
    if (integer_coordinates) continue;
    const bool clamps = texture.sampler.address[axis] != AddressMode::kBorder;
    const int least = clamps ? 0 : -1;
    const int most = static_cast<int>(level.sides[axis] - (clamps ? 1 : 0));
    for (std::uint32_t& index : indices[axis]) {
      const float coordinate = isa::flushed(std::bit_cast<float>(index));
      const float near = std::isnan(coordinate) ? 0 : std::min(std::max(coordinate, -kFarAway), +kFarAway);
      index = std::min(std::max(static_cast<int>(std::floor(near)), least), most);
    }
  }
  // Every factor fits in 32 bits, by the limits on an image that has several rows. Wider products are slow.
  const std::uint64_t pitch = static_cast<std::uint32_t>(level.pitch);
  const std::uint64_t bytes = texture.image.format.bytes();
  const auto& [x, y, z] = indices;
  MARGAY_LANES_AT_ONCE(16)
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const bool outside = x[lane] >= level.sides[0] || y[lane] >= level.sides[1] || z[lane] >= level.sides[2];
    const std::uint32_t row = (z[lane] * level.sides[1]) + y[lane];
    addresses[lane] = outside ? 0 : level.address.value() + (row * pitch) + (x[lane] * bytes);
  }
}

struct SpanRows {
  std::array<PerLane<int>, 2> texels;
  PerLane<std::uint32_t> fractions;

  [[gnu::always_inline]] void locate(Axis axis, const std::uint32_t* coordinates) {
    MARGAY_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const Span span = axis.span(std::bit_cast<float>(coordinates[lane]), 0, true);
      texels[0][lane] = span.texels[0];
      texels[1][lane] = span.texels[1];
      fractions[lane] = span.fraction;
    }
  }
};

void locate_squares_lanes(const Object& texture, Coordinates coordinates, SquareRows& square) {
  static constexpr PerLane<std::uint32_t> kZeros{};
  const Level level = texture.image.levels[0];
  std::array<SpanRows, 2> spans;
  for (unsigned index = 0; index < spans.size(); ++index) {
    const Axis axis = axis_of(texture, level, index);
    const std::uint32_t* const row = index < coordinates.size() ? coordinates[index] : kZeros.data();
    // With these constants the loop is SIMD.
    if (axis.mode == AddressMode::kClamp && !axis.normalized) {
      spans[index].locate({axis.size, AddressMode::kClamp, false}, row);
    } else {
      spans[index].locate(axis, row);
    }
  }
  const auto& [x, y] = spans;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const std::array weights = square_weights(kOne, x.fractions[lane], y.fractions[lane]);
    for (unsigned i = 0; i < weights.size(); ++i) square[i].weights[lane] = weights[i];
  }
  const std::uint64_t bytes = texture.image.format.bytes();
  for (unsigned i = 0; i < square.size(); ++i) {
    MARGAY_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const int column = x.texels[i % 2][lane];
      const int row = y.texels[i / 2][lane];
      const bool border = column == kBorder || row == kBorder;
      const bool used =
          Span{.fraction = x.fractions[lane]}.uses(i % 2) && Span{.fraction = y.fractions[lane]}.uses(i / 2);
      square[i].addresses[lane] = border ? 0 : (level.row(row, 0) + (column * bytes)).value();
      square[i].used[lane] = used ? UINT32_MAX : 0;
    }
  }
}

bool has_one_level_and_layer(const Image& image) {
  return image.levels.size() == 1 && !image.layered && !image.cube;
}

}  // namespace

bool has_squares(const Object& texture) {
  const Image& image = texture.image;
  return has_one_level_and_layer(image) && image.dimensions < 3 && texture.sampler.linear && !image.format.is_integer();
}

void locate_squares(const Object& texture, Coordinates coordinates, SquareRows& square) {
  static const auto kLocate = ForCpu<locate_squares_lanes>::best();
  kLocate(texture, coordinates, square);
}

bool has_nearest_texels(const Object& texture, bool integer_coordinates) {
  if (!has_one_level_and_layer(texture.image)) return false;
  return integer_coordinates || (!texture.sampler.linear && !texture.sampler.normalized);
}

void locate_nearest(const Object& texture, Coordinates coordinates, bool integer_coordinates,
                    PerLane<std::uint64_t>& addresses) {
  static const auto kLocate = ForCpu<locate_nearest_lanes>::best();
  kLocate(texture, coordinates, integer_coordinates, addresses);
}

void sample(const Object& texture, const PerLane<Fetch>& fetches, LaneMask lanes, PerLane<Footprint>& footprints) {
  static const auto kSample = ForCpu<sample_lanes>::best();
  kSample(texture, fetches, lanes, footprints);
}

void gather(const Object& texture, const PerLane<Fetch>& fetches, LaneMask lanes, PerLane<Footprint>& footprints) {
  for (const unsigned lane : Lanes(lanes)) {
    Footprint& footprint = footprints[lane];
    footprint.count = 0;
    LevelSampler(texture, fetches[lane], footprint).add(texture.image.levels[0], kOne, Filter::kGather);
    footprint.count = Footprint::kSquare;
    for (unsigned i = 0; i < footprint.count; ++i) footprint.taps[i].used = true;
  }
}

Address locate_texel(const Image& image, std::array<std::uint32_t, 3> position, std::uint32_t layer,
                     std::uint32_t level, bool clamps) {
  if (level >= image.levels.size()) return {};
  const Level& chosen = image.levels[level];
  if (image.layered) position[2] = layer;
  for (unsigned axis = 0; axis < position.size(); ++axis) {
    if (position[axis] < chosen.sides[axis]) continue;
    if (!clamps) return {};
    position[axis] = static_cast<std::int32_t>(position[axis]) < 0 ? 0 : chosen.sides[axis] - 1;
  }
  return chosen.row(position[1], position[2]) + (std::uint64_t{position[0]} * image.format.bytes());
}

}  // namespace margay::texture
