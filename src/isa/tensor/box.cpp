#include "isa/tensor/box.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/address.h"
#include "isa/floats.h"

namespace margay::isa::tensor {
namespace {

using Position = std::array<S64, kMostRank>;

S64 end_of_area(const Map& map, unsigned index) {
  return static_cast<S64>(map.sizes[map.pixel_dimension(index)]) + map.upper[index];
}

// Lays rows out one after another in shared memory.
class RunBuilder {
 public:
  RunBuilder(const Map& map, const Box& box)
      : map_(map), cell_(map.cell_bytes()), row_end_(static_cast<S64>(map.sizes[0] * cell_)), next_(box.shared) {
    // A store writes all of the chunk in which a row of the tensor ends.
    if (box.stores) row_end_ = static_cast<S64>(round_up(map.sizes[0] * cell_, kChunkBytes));
  }

  // `cells` adjacent ones from `start` on.
  void add_row(const Position& start, unsigned cells) {
    U64 row = map_.address;
    bool inside = true;
    for (unsigned i = 1; i < map_.rank; ++i) {
      inside = inside && static_cast<U64>(start[i]) < map_.sizes[i];
      row += static_cast<U64>(start[i]) * map_.strides[i - 1];
    }
    const unsigned bytes = cells * cell_;
    for (unsigned done = 0; done < bytes; done += kChunkBytes) {
      const S64 along = (start[0] * cell_) + done;
      const auto valid = static_cast<U32>(inside && along >= 0 ? std::clamp<S64>(row_end_ - along, 0, kChunkBytes) : 0);
      const U32 shared = swizzled(next_ + done, map_.swizzle);
      add({row + along, shared, valid, true});
      add({0, shared + valid, kChunkBytes - valid, false});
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
  unsigned cell_;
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

}  // namespace

std::optional<std::string> defect_of(const Map& map, const Box& box) {
  if (box.rank != map.rank) return fmt::format("it is {}-dimensional, and its map has rank {}", box.rank, map.rank);
  if (box.im2col != (map.im2col != 0)) {
    return box.im2col ? "its mode is im2col, and its map is tiled" : "its mode is tiled, and its map is for im2col";
  }
  if (box.stores && std::ranges::any_of(box.corner, [](S64 coordinate) { return coordinate < 0; })) {
    return "it stores at a negative coordinate";
  }
  for (unsigned index = 0; box.im2col && index < map.rank - 2U; ++index) {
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
  U64 bytes = map.element_bytes();
  if (map.im2col != 0) return bytes * map.box[0] * map.box[1] <= kSharedBytes;
  for (unsigned i = 0; i < map.rank; ++i) bytes *= (map.box[i] + map.steps[i] - 1) / map.steps[i];
  return bytes <= kSharedBytes;
}

std::vector<Run> runs_of(const Map& map, const Box& box) {
  RunBuilder runs(map, box);
  (box.im2col ? walk_pixels : walk_tile)(map, box, runs);
  return runs.finish();
}

U32 rounded_to_tf32(U32 bits) {
  constexpr unsigned kDropped = 13;
  constexpr U32 kKept = ~U32{0} << kDropped;
  if (std::isnan(std::bit_cast<float>(bits))) return kNan32 & kKept;
  return (bits + (~kKept / 2) + ((bits >> kDropped) & 1)) & kKept;
}

}  // namespace margay::isa::tensor
