#include "isa/tensor/box.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/address.h"
#include "base/text.h"
#include "isa/floats.h"

namespace margay::isa::tensor {
namespace {

using Position = std::array<S64, kMostRank>;

constexpr unsigned kGatheredRows = 4;
// im2col::w::128 loads so many stretches of pixels, each with a halo of its own.
constexpr unsigned kStretches = 4;
constexpr unsigned kStretchPixels = 32;

S64 end_of_area(const Map& map, unsigned index) {
  return static_cast<S64>(map.sizes[map.pixel_dimension(index)]) + map.upper[index];
}

// Lays rows out one after another in shared memory.
class RunBuilder {
 public:
  RunBuilder(const Map& map, const Box& box)
      : map_(map),
        cell_bits_(map.cell_bits()),
        payload_(map.chunk_payload()),
        atomicity_(map.swizzle == Swizzle::kNone ? Atomicity::k16Bytes : map.atomicity),
        row_end_(static_cast<S64>(map.sizes[0] * cell_bits_ / 8)),
        next_(box.shared) {
    // A store writes all of the chunk in which a row of the tensor ends.
    if (box.stores && !map.is_padded()) row_end_ = static_cast<S64>(round_up(row_end_, kChunkBytes));
  }

  // `cells` adjacent ones from `start` on.
  void add_row(const Position& start, unsigned cells) {
    U64 row = map_.address;
    bool inside = true;
    for (unsigned i = 1; i < map_.rank; ++i) {
      inside = inside && static_cast<U64>(start[i]) < map_.sizes[i];
      row += static_cast<U64>(start[i]) * map_.strides[i - 1];
    }
    const unsigned bytes = cells * cell_bits_ / 8 / payload_ * kChunkBytes;
    // Flipping splits each chunk in two.
    const unsigned parts = atomicity_ == Atomicity::k32BytesFlipped ? 2 : 1;
    const unsigned step = payload_ / parts;
    S64 along = start[0] * cell_bits_ / 8;
    for (unsigned done = 0; done < bytes; done += kChunkBytes / parts, along += step) {
      const auto valid = static_cast<U32>(inside && along >= 0 ? std::clamp<S64>(row_end_ - along, 0, step) : 0);
      const U32 shared = swizzled(next_ + done, map_.swizzle, atomicity_);
      add({row + along, shared, valid, true});
      add({0, shared + valid, step - valid, false});
    }
    // A row that is narrower than the swizzle still takes its whole span.
    const bool padded = map_.swizzle != Swizzle::kNone && map_.interleave == Interleave::kNone;
    next_ += padded ? span_of(map_.swizzle) : bytes;
  }

  std::vector<Run> finish() { return std::move(runs_); }

 private:
  void add(const Run& run) {
    if (run.bytes == 0) return;
    if (!runs_.empty()) {
      Run& last = runs_.back();
      const bool follows = last.inside == run.inside && (!run.inside || last.global + last.bytes == run.global);
      if (follows && last.shared + last.bytes == run.shared) {
        last.bytes += run.bytes;
        return;
      }
    }
    runs_.push_back(run);
  }

  const Map& map_;
  unsigned cell_bits_;
  unsigned payload_;
  Atomicity atomicity_;
  S64 row_end_;
  U32 next_;
  std::vector<Run> runs_;
};

// An interleaved box has one group of channels, whatever its size there, and only it has a step in the first dimension.
void walk_tile(const Map& map, const Box& box, RunBuilder& runs) {
  const bool interleaved = map.interleave != Interleave::kNone;
  Position at = box.corner;
  for (unsigned i = 0; i < map.rank;) {
    runs.add_row(at, interleaved ? 1 : map.box[0]);
    for (i = 0; i < map.rank; ++i) {
      if (i == map.channel_dimension()) continue;
      at[i] += map.steps[i];
      if (at[i] < box.corner[i] + map.box[i]) break;
      at[i] = box.corner[i];
    }
  }
}

// Pixels follow each other along W, H and D within the area, and then go on in the next image.
void walk_pixels(const Map& map, const Box& box, RunBuilder& runs) {
  const unsigned coordinates = map.rank - 2U;
  Position at = box.corner;
  for (unsigned pixel = 0; pixel < map.box[1]; ++pixel) {
    Position read = at;
    for (unsigned index = 0; index < coordinates; ++index) read[map.pixel_dimension(index)] += box.offsets[index];
    runs.add_row(read, map.interleave == Interleave::kNone ? map.box[0] : 1);
    unsigned index = 0;
    for (; index < coordinates; ++index) {
      const unsigned i = map.pixel_dimension(index);
      at[i] += map.steps[i];
      if (at[i] < end_of_area(map, index)) break;
      at[i] = map.lower[index];
    }
    if (index == coordinates) at[map.rank - 1] += map.steps[map.rank - 1];
  }
}

void walk_four_rows(const Map& map, const Box& box, RunBuilder& runs) {
  for (unsigned row = 1; row <= kGatheredRows; ++row) runs.add_row({box.corner[0], box.corner[row]}, map.box[0]);
}

// Pixels follow each other along W alone, and then go on in the next image. A halo is the pixels that come next after
// a stretch. All halos lie after the last stretch, with their pixels in turn.
void walk_wide(const Map& map, const Box& box, RunBuilder& runs) {
  const unsigned stretches = box.mode == TensorMode::kWide128 ? kStretches : 1;
  const unsigned length = box.mode == TensorMode::kWide128 ? kStretchPixels : map.box[1];
  std::vector<Position> pixels((stretches * length) + box.halo());
  Position at = box.corner;
  for (Position& pixel : pixels) {
    pixel = at;
    pixel[1] += box.shift();
    at[1] += map.steps[1];
    if (at[1] < end_of_area(map, 0)) continue;
    at[1] = map.lower[0];
    at[map.rank - 1] += map.steps[map.rank - 1];
  }
  for (unsigned pixel = 0; pixel < stretches * length; ++pixel) runs.add_row(pixels[pixel], map.box[0]);
  for (unsigned pixel = 0; pixel < box.halo(); ++pixel) {
    for (unsigned stretch = 1; stretch <= stretches; ++stretch)
      runs.add_row(pixels[(stretch * length) + pixel], map.box[0]);
  }
}

Layout layout_for(TensorMode mode) {
  if (mode >= TensorMode::kWide) return Layout::kWideIm2col;
  return mode == TensorMode::kIm2col ? Layout::kIm2col : Layout::kTiled;
}

std::optional<std::string> defect_of_wide(const Map& map, const Box& box) {
  constexpr unsigned kShiftLimit = 32;
  const unsigned halo_limit = box.mode == TensorMode::kWide128 ? kStretchPixels : 512;
  if (box.halo() >= halo_limit) return fmt::format("its halo is not below {}", halo_limit);
  if (box.shift() >= kShiftLimit) return fmt::format("its offset along W is not below {}", kShiftLimit);
  if (box.corner[1] >= end_of_area(map, 0)) return "its first pixel is past the upper corner that its map gives";
  return std::nullopt;
}

std::optional<std::string> defect_of_padded(const Map& map, const Box& box) {
  if (box.corner[0] % kPaddedRow != 0) return "its type is padded, and its first coordinate is not a multiple of 128";
  if (box.stores && map.element == Element::kB4Padded) return "it stores a padded 4-bit type, which can only be loaded";
  if (!box.stores && map.swizzle != Swizzle::kNone && map.atomicity == Atomicity::k64Bytes)
    return "it loads a padded type with a swizzle that moves 64 bytes at a time";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> defect_of(const Map& map, const Box& box) {
  if (box.rank != map.rank) return fmt::format("it is {}-dimensional, and its map has rank {}", box.rank, map.rank);
  if (const Layout layout = layout_for(box.mode); layout != map.layout) {
    constexpr std::array kNames = {"tiled", "im2col", "wide im2col"};
    if (map.layout > Layout::kWideIm2col) return "its map is of an unknown kind";
    return fmt::format("its mode is {}, and its map is {}{}", kNames[static_cast<unsigned>(layout)],
                       map.layout == Layout::kTiled ? "" : "for ", kNames[static_cast<unsigned>(map.layout)]);
  }
  if (box.stores && std::ranges::any_of(box.corner, [](S64 coordinate) { return coordinate < 0; })) {
    return "it stores at a negative coordinate";
  }
  if (box.mode == TensorMode::kFourRows && map.box[1] != 1) {
    return fmt::format("it moves four single rows, and its map's box has {}", counted(map.box[1], "row"));
  }
  if (map.is_padded()) {
    if (std::optional<std::string> found = defect_of_padded(map, box)) return found;
  }
  if (map.layout == Layout::kWideIm2col) return defect_of_wide(map, box);
  for (unsigned index = 0; box.mode == TensorMode::kIm2col && index < map.rank - 2U; ++index) {
    const S64 coordinate = box.corner[map.pixel_dimension(index)];
    if (coordinate < map.lower[index] || coordinate >= end_of_area(map, index)) {
      return "its first pixel is outside the corners that its map gives";
    }
    if (box.stores && (map.lower[index] < 0 || map.upper[index] > 0)) {
      return "it stores, and its map's corners are outside the image";
    }
  }
  return std::nullopt;
}

bool fits_a_block(const Map& map) {
  constexpr U64 kSharedBytes = 228 << 10;
  if (map.layout != Layout::kTiled) return map.shared_bytes(U64{map.box[0]} * map.box[1]) <= kSharedBytes;
  U64 elements = 1;
  for (unsigned i = 0; i < map.rank; ++i) elements *= (map.box[i] + map.steps[i] - 1) / map.steps[i];
  return map.shared_bytes(elements) <= kSharedBytes;
}

std::vector<Run> runs_of(const Map& map, const Box& box) {
  RunBuilder runs(map, box);
  // In the order of TensorMode.
  constexpr std::array kWalks = {walk_tile, walk_four_rows, walk_pixels, walk_wide, walk_wide};
  kWalks[static_cast<unsigned>(box.mode)](map, box, runs);
  return runs.finish();
}

void pack_six_bit_values(const std::byte* chunk, std::byte* packed) {
  constexpr unsigned kWidth = 6;
  Bits128 bits = 0;
  for (unsigned i = 0; i < kChunkBytes; ++i)
    bits |= Bits128{std::to_integer<U8>(chunk[i]) & low_bits(kWidth)} << (kWidth * i);
  std::memcpy(packed, &bits, kChunkBytes * kWidth / 8);
}

U32 rounded_to_tf32(U32 bits) {
  constexpr unsigned kDropped = 13;
  constexpr U32 kKept = ~U32{0} << kDropped;
  if (std::isnan(std::bit_cast<float>(bits))) return kNan32 & kKept;
  return (bits + (~kKept / 2) + ((bits >> kDropped) & 1)) & kKept;
}

}  // namespace margay::isa::tensor
