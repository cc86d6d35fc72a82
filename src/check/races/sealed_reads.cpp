#include "check/races/sealed_reads.h"

namespace margay::check::races {

void SealedReads::follow(const WorkState& grid, std::uint64_t allocation_bytes) {
  if (std::exchange(grid_, grid.first) != grid.first) bits_.assign((allocation_bytes / kBytesPerElement) + 1, 0);
}

[[gnu::noinline]] bool SealedReads::has_scattered(const Footprint& footprint) const {
  bool all = true;
  exec::for_each_run(footprint.lanes, footprint.adjoining, [&](unsigned lane, unsigned count) {
    all = all && has(footprint.offsets[lane], count * footprint.width);
  });
  return all;
}

[[gnu::always_inline]] inline bool SealedReads::has_news(std::uint64_t start, std::uint64_t length, bool sealed) {
  if (has(start, length)) return false;
  if (!sealed) return true;
  return all_parts(start, length, [&](std::uint64_t element, std::uint64_t bits) {
    bits_[element] |= bits;
    return true;
  });
}

bool SealedReads::add_if_largely_new(const WorkState& grid, const Record& stamp, const Footprint& footprint) {
  if (!grid.owns(stamp.block) || has(footprint.start + (span_of(footprint) / 2), 1)) return false;
  return grid.is_sealed(stamp.block) && news_of(grid, stamp, footprint).lanes != 0;
}

Footprint SealedReads::news_of(const WorkState& grid, const Record& stamp, Footprint footprint) {
  if (!grid.owns(stamp.block)) return footprint;
  const bool sealed = grid.is_sealed(stamp.block);
  if (footprint.pattern == exec::Pattern::kScattered) {
    for (const unsigned lane : Lanes(footprint.lanes)) {
      if (!has_news(footprint.offsets[lane], footprint.width, sealed)) footprint.lanes &= ~lane_bit(lane);
    }
    if (footprint.lanes != 0) footprint.start = footprint.offsets[first_lane(footprint.lanes)];
    return footprint;
  }
  bool news = false;
  if (footprint.pattern == exec::Pattern::kUniform) {
    news = has_news(footprint.start, footprint.width, sealed);
  } else {
    exec::for_each_run(footprint.lanes, kAllLanes, [&](unsigned lane, unsigned count) {
      news = has_news(footprint.offset_of(lane), count * footprint.width, sealed) || news;
    });
  }
  if (!news) footprint.lanes = 0;
  return footprint;
}

}  // namespace margay::check::races
