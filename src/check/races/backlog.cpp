#include "check/races/backlog.h"

#include <algorithm>

namespace margay::check::races {
namespace {

// So many entries take no more room than the offsets of a warp, and far less time to go through.
constexpr unsigned kMostRuns = 4;

bool has_few_runs(const Footprint& footprint) {
  LaneMask starts = exec::run_starts(footprint.lanes, footprint.adjoining);
  if (starts == footprint.lanes) return false;
  for (unsigned run = 0; run < kMostRuns; ++run) starts &= starts - 1;
  return starts == 0;
}

}  // namespace

[[gnu::noinline]] void Backlog::add_scattered(const Record& stamp, const Footprint& footprint) {
  if (has_few_runs(footprint)) {
    exec::for_each_run(footprint.lanes, footprint.adjoining, [&](unsigned lane, unsigned count) {
      entries_.emplace_back(stamp, Footprint{exec::Pattern::kContiguous, lowest_lanes(count) << lane, footprint.width,
                                             footprint.offsets[lane]});
    });
    return;
  }
  entries_.emplace_back(stamp, footprint);
  if (offsets_.size() < offsets_used_ + kWarpSize) offsets_.resize(offsets_used_ + kWarpSize);
  offsets_used_ = put_offsets(offsets_used_, footprint);
}

std::size_t Backlog::put_offsets(std::size_t at, const Footprint& footprint) {
  if (footprint.lanes == kAllLanes) {
    std::copy_n(footprint.offsets, kWarpSize, &offsets_[at]);
    return at + kWarpSize;
  }
  for (const unsigned lane : Lanes(footprint.lanes))
    offsets_[at++] = static_cast<std::uint32_t>(footprint.offsets[lane]);
  return at;
}

}  // namespace margay::check::races
