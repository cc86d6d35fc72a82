// What each thread of a block knows to have happened before it.
//
// The block has one epoch, which stamps its accesses and goes up whenever any of its threads synchronises. The common
// edges are plain numbers: the epoch of the last __syncthreads, and of each warp's last __syncwarp. Only fences, named
// barriers and the like give a lane vector clocks, and a block barrier joins those into the block's own.
#pragma once

#include "check/races/record.h"
#include "check/races/thread_clocks.h"
#include "check/races/work_state.h"

namespace margay::check::races {

class BlockOrder {
 public:
  // `cluster` is the serial of the cluster's first block, or 0 if the block is alone.
  void start(WorkState& work, Serial serial, Serial cluster, unsigned warps);
  void end();

  WorkState& work() const { return *work_; }
  Serial serial() const { return serial_; }
  Serial cluster() const { return cluster_; }
  // A block that has used up its epochs stamps its accesses as older than anything, so that none is blamed wrongly.
  Epoch epoch() const { return is_out_of_epochs() ? 0 : epoch_; }
  bool is_out_of_epochs() const { return epoch_ == UINT32_MAX; }
  // Begins a new epoch, and returns it.
  Epoch tick() { return epoch_ += is_out_of_epochs() ? 0 : 1; }
  bool has_met_since(Epoch epoch) const { return epoch < barrier_epoch_; }
  // The warp has left a record.
  void note_access(unsigned warp) { busy_warps_ |= lane_bit(warp); }
  Reach reach_of(isa::Scope scope) const;

  // Whether the barriers alone order `earlier`, one of this block's, before all of `now`.
  bool orders(const Record& earlier, const Record& now) const {
    if (earlier.epoch < barrier_epoch_) return true;
    if (earlier.warp != now.warp) return false;
    return earlier.epoch < warp_epochs_[now.warp] || earlier.has_lanes_of(now) || earlier.mode.is_whole_warp() ||
           now.mode.is_whole_warp();
  }
  // The lanes of `earlier`, one of this block's, that the lane follows by program order or __syncwarp.
  LaneMask lanes_synced_before(const Record& earlier, unsigned warp, unsigned lane) const;
  const ThreadClocks& clocks() const { return clocks_; }
  // Null if the lane knows no more than the block.
  const ThreadClocks* clocks_of(unsigned warp, unsigned lane) const {
    return has_lane(detailed_warps_, warp) ? details_[warp]->lane_clocks[lane].get() : nullptr;
  }

  void sync_block();
  void sync_warp(unsigned warp, LaneMask lanes);
  // The lanes pool what they have acquired, but not their own accesses.
  void share_clocks(unsigned warp, LaneMask lanes);
  // What the lanes bring to a barrier whose members are in other warps. With `beyond_block`, of other blocks too.
  ThreadClocks clocks_at_arrival(unsigned warp, LaneMask lanes, bool beyond_block);
  void learn(unsigned warp, LaneMask lanes, const ThreadClocks& clocks);

  // griddepcontrol.wait. `whole_warp` is whether those are all of its live lanes.
  void await_prerequisites(unsigned warp, LaneMask lanes, bool whole_warp);
  bool has_awaited_prerequisites(unsigned warp) const { return has_lane(awaiting_warps_, warp); }

  void fence(unsigned warp, LaneMask lanes, Reach reach, bool acquires, bool releases);
  bool has_fenced() const { return has_fenced_; }
  // What a strong write by the lane releases, if it has no order of its own.
  VectorClock fenced(unsigned warp, unsigned lane, Reach reach) const;
  // What the lane has acquired from other threads.
  VectorClock acquired(unsigned warp, unsigned lane) const;
  // All that precedes the lanes' next instruction.
  VectorClock snapshot(unsigned warp, LaneMask lanes);
  // Another block or grid may come to know of this one.
  void publish() { published_ = true; }

 private:
  using ClocksPtr = std::shared_ptr<const ThreadClocks>;
  // The epochs are of each lane's own accesses. They stay out of the vector clocks until they are shared, so that
  // lanes can point to the same ThreadClocks.
  struct WarpDetails {
    PerLane<ClocksPtr> lane_clocks;
    std::array<PerLane<Epoch>, kFenceReaches> fence_epochs{};
    std::unique_ptr<PerLane<PerLane<Epoch>>> lane_sync_epochs;  // after a __syncwarp of only some lanes
    bool has_clocks = false;                                    // or fence epochs

    void clear_clocks();
  };

  WarpDetails& details_of(unsigned warp);
  ThreadClocks gather(unsigned warp, LaneMask lanes) const;
  void assign(unsigned warp, LaneMask lanes, const ClocksPtr& clocks);
  void raise_lanes(VectorClock& knowledge, unsigned warp, const PerLane<Epoch>& epochs) const;
  VectorClock common_clock(unsigned warp) const;
  PerLane<Epoch> lane_epochs_known_to(unsigned warp, LaneMask lanes) const;
  template <class Change>
  void change_clocks(unsigned warp, LaneMask lanes, Change change);

  WorkState* work_ = nullptr;
  Serial serial_ = 0;
  Serial cluster_ = 0;
  Epoch epoch_ = 0;
  Epoch barrier_epoch_ = 0;
  std::uint32_t detailed_warps_ = 0;
  // Those with records since the last barrier. The others need no keys of their own, which keeps grid.sync() small.
  std::uint32_t busy_warps_ = 0;
  std::uint32_t awaiting_warps_ = 0;
  bool has_fenced_ = false;
  bool published_ = false;
  PerLane<Epoch> warp_epochs_{};
  ThreadClocks clocks_;
  PerLane<std::unique_ptr<WarpDetails>> details_;
};

}  // namespace margay::check::races
