// Lanes whose bytes lie end to end. A block that is narrower than a warp, or a texture, makes a few long runs of an
// access that counts as scattered, and a checker then does for each run what it would do for each lane.
#pragma once

#include <bit>

#include "base/lanes.h"

namespace margay::exec {

// The lanes that begin where the lane before them ends, active or not.
template <class Offset>
[[gnu::always_inline]] inline LaneMask adjoining_lanes(const PerLane<Offset>& offsets, Offset bytes) {
  LaneMask adjoining = 0;
  // In two halves that overlap, which are whole vectors.
  for (unsigned step = 0; step < kWarpSize / 2; ++step) {
    const auto adjoins = [&](unsigned lane) { return offsets[lane] - offsets[lane - 1] == bytes ? lane_bit(lane) : 0; };
    adjoining |= adjoins(1 + step) | adjoins((kWarpSize / 2) + step);
  }
  return adjoining;
}

// The first lane of each run.
constexpr LaneMask run_starts(LaneMask lanes, LaneMask adjoining) {
  return lanes & ~(adjoining & (lanes << 1));
}

// Calls `visit(first lane, count)` for each run.
template <class Visit>
void for_each_run(LaneMask lanes, LaneMask adjoining, Visit visit) {
  const LaneMask starts = run_starts(lanes, adjoining);
  const std::uint64_t ends = ~std::uint64_t{lanes & ~starts} >> 1;
  for (const unsigned first : Lanes(starts)) visit(first, 1 + static_cast<unsigned>(std::countr_zero(ends >> first)));
}

}  // namespace margay::exec
