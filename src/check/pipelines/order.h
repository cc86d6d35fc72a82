// Happens-before among the warps of one cluster, with the two things that pipelines add to it: which accesses lie
// behind a proxy fence, and which asynchronous operations are known to be complete. All three travel together along
// every edge, so one vector clock holds them.
//
// It errs towards order. A warp counts as one thread, and any strong access both releases and acquires; the race
// detector judges lanes, scopes and fences exactly.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "exec/block.h"

namespace margay::check::pipelines {

using Time = std::uint32_t;
// A warp's number in its cluster.
enum class WarpId : std::uint16_t {};
// Operations that complete in order: a thread's bulk groups, a warpgroup's groups, or the copies on an mbarrier.
enum class Queue : std::uint32_t { kNone };

class Clock {
 public:
  Time at(std::size_t index) const { return index < times_.size() ? times_[index] : 0; }
  void raise(std::size_t index, Time time) {
    if (times_.size() <= index) times_.resize(index + 1);
    times_[index] = std::max(times_[index], time);
  }
  void join(const Clock& other) {
    if (times_.size() < other.times_.size()) times_.resize(other.times_.size());
    for (std::size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
  }
  bool has_seen(WarpId warp, Time time) const { return at(static_cast<std::size_t>(warp)) >= time; }

 private:
  std::vector<Time> times_;
};

class Order {
 public:
  Order(unsigned blocks, unsigned warps_in_block);

  WarpId id_of(const exec::Block& block, unsigned warp) const {
    return static_cast<WarpId>((block.rank_in_cluster() * warps_in_block_) + warp);
  }
  WarpId id_of(const exec::Warp& warp) const { return id_of(warp.block(), warp.index()); }
  unsigned block_of(WarpId warp) const { return static_cast<unsigned>(warp) / warps_in_block_; }
  unsigned index_of(WarpId warp) const { return static_cast<unsigned>(warp) % warps_in_block_; }
  const Clock& clock_of(WarpId warp) const { return state_of(warp).clock; }
  Time now(WarpId warp) const { return clock_of(warp).at(static_cast<std::size_t>(warp)); }

  void release(WarpId warp, Clock& into);
  void acquire(WarpId warp, const Clock& from);
  // Its lanes have met, so a fence by one of them covers what all did before.
  void meet(WarpId warp);

  void fence_proxy(WarpId warp, LaneMask lanes);
  // Whether a proxy fence lies between an access by one lane of `other` and what `warp` does next.
  bool is_fenced(WarpId warp, WarpId other, unsigned lane, Time time) const;

  Queue add_queue() { return static_cast<Queue>((2 * warps_.size()) + queues_++); }
  // The warp learns that the first `count` entries are complete.
  void complete(WarpId warp, Queue queue, Time count) {
    state_of(warp).clock.raise(static_cast<std::size_t>(queue), count);
  }
  bool is_complete(WarpId warp, Queue queue, Time count) const {
    return queue == Queue::kNone || clock_of(warp).at(static_cast<std::size_t>(queue)) >= count;
  }

  void arrive_at_barrier(const exec::Warp& warp, unsigned number);
  void complete_barrier(const exec::Block& block, unsigned number, std::uint32_t released);
  void arrive_at_cluster_barrier(WarpId warp, std::uint64_t phase);
  void leave_cluster_barrier(WarpId warp, std::uint64_t phase);
  void pass_flag(WarpId warp, ptx::Space space);

 private:
  struct WarpState {
    Clock clock;
    Time met = 0;
    // Its last proxy fences, which since `from` cover only their own lanes.
    struct {
      Time from = 0;
      Time to = 0;
      LaneMask lanes = 0;
    } fence;
  };

  WarpState& state_of(WarpId warp) { return warps_[static_cast<std::size_t>(warp)]; }
  const WarpState& state_of(WarpId warp) const { return warps_[static_cast<std::size_t>(warp)]; }
  void tick(WarpId warp) { state_of(warp).clock.raise(static_cast<std::size_t>(warp), now(warp) + 1); }
  void close_cluster_phases(std::uint64_t count);

  unsigned warps_in_block_;
  std::vector<WarpState> warps_;
  std::uint32_t queues_ = 0;
  std::vector<std::array<Clock, exec::kBarriers>> barriers_;
  Clock at_cluster_barrier_;
  Clock past_cluster_barrier_;
  std::uint64_t cluster_phases_ = 0;
  Clock shared_flags_;
  Clock global_flags_;
};

}  // namespace margay::check::pipelines
