// A relaxed barrier of the cluster orders no memory, but it does tell what a block's threads had done by then. Two
// judgements rest on that: of an mbarrier that was set up with no fence, and of the proxy fence that is restricted to
// shared memory.
#pragma once

#include <array>
#include <vector>

#include "check/races/record.h"

namespace margay::check::races {

class RelaxedArrivals {
 public:
  // A thread's accesses with smaller epochs than these came before its arrival, and before its last restricted fence.
  struct Arrival {
    Epoch arrived = 0;
    Epoch fenced = 0;
  };

  void clear() { warps_.clear(); }

  void on_restricted_fence(unsigned warp, LaneMask lanes, Epoch epoch) {
    for (const unsigned lane : Lanes(lanes)) of(warp).fences[lane] = epoch;
  }

  void on_arrive(unsigned warp, LaneMask lanes, std::uint64_t phase, Epoch epoch) {
    OfWarp& own = of(warp);
    for (const unsigned lane : Lanes(lanes)) own.arrivals[phase % kPhases][lane] = {epoch, own.fences[lane]};
  }

  // `phase` is the last that some thread, which is still running, has waited for.
  Arrival in_phase(std::uint64_t phase, unsigned warp, unsigned lane) const {
    return warp < warps_.size() ? warps_[warp].arrivals[phase % kPhases][lane] : Arrival{};
  }

 private:
  // No thread can arrive more than two phases after one that another has yet to go past.
  static constexpr unsigned kPhases = 3;

  struct OfWarp {
    PerLane<Epoch> fences{};
    std::array<PerLane<Arrival>, kPhases> arrivals{};
  };

  OfWarp& of(unsigned warp) {
    if (warp >= warps_.size()) warps_.resize(warp + 1);
    return warps_[warp];
  }

  std::vector<OfWarp> warps_;
};

}  // namespace margay::check::races
