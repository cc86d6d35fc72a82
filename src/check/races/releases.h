// What has been released through each location of one allocation, or of one block's shared memory.
//
// A store starts afresh and a read-modify-write carries on what was there. A plain store needs no work: whoever may
// read it without a race already follows the release that it replaced.
#pragma once

#include <map>
#include <unordered_map>

#include "base/mutex.h"
#include "check/races/block_order.h"
#include "exec/observer.h"

namespace margay::check::races {

class Releases {
 public:
  // A strong access does its acquiring before it is checked, and its releasing after.
  void acquire(BlockOrder& block, unsigned warp, const exec::Access& access, Mode mode);
  // Returns what it released to the host.
  VectorClock release(BlockOrder& block, unsigned warp, const exec::Access& access, Mode mode);
  void clear();

 private:
  struct Location {
    // By who may acquire it: one block, one cluster or the device.
    std::map<std::uint64_t, VectorClock> by_audience;
    // A thread's release lasts through its own later stores to the location.
    VectorClock::Key releasing_thread = 0;
  };

  void acquire_lanes(BlockOrder& block, unsigned warp, const exec::Access& access, LaneMask lanes) const
      MARGAY_REQUIRES(mutex_);
  VectorClock release_lane(BlockOrder& block, unsigned warp, const exec::Access& access, unsigned lane)
      MARGAY_REQUIRES(mutex_);

  Mutex mutex_;
  std::atomic<bool> in_use_ = false;
  std::unordered_map<std::uint64_t, Location> locations_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::check::races
