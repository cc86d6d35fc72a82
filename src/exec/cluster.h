// The blocks that must be resident together: one, unless the launch says otherwise. One worker runs them all, so
// their barrier and distributed shared memory need no lock.
#pragma once

#include "exec/async_copies.h"
#include "exec/block.h"
#include "exec/held_phases.h"

namespace margay::exec {

class Cluster {
 public:
  // `rank` counts the grid's clusters, x fastest. A Cluster may be started again once it has ended or been abandoned.
  void start(Launch& launch, Environment& environment, std::uint64_t rank);
  // It may go on to be as many of the `followers`, the clusters of the next ranks, as it can finish cheaply.
  Stop run(std::int32_t budget, std::uint64_t followers = 0);
  // For a Tier that has run a fresh block to its end: starts it again as the first follower, if there is one.
  bool become_next();
  // Ends it where it stands, after a fault.
  void abandon();

  Launch& launch() const { return *launch_; }
  std::uint64_t rank() const { return rank_; }
  Dim3 index() const { return index_; }
  // Of another cluster of the grid.
  Dim3 first_block_of(std::uint64_t rank) const;
  Dim3 shape() const { return shape_; }
  unsigned size() const { return size_; }
  Block& block(unsigned rank) const { return *blocks_[rank]; }
  // Whether the last run did anything that another cluster could notice.
  bool progressed() const { return progressed_; }

  // The barrier. Threads that exit stop counting.
  std::uint64_t phase() const { return phase_; }
  void arrive(Warp& warp, LaneMask lanes);
  void retire(Warp& warp, LaneMask lanes);
  // For threads that have not arrived.
  void retire(unsigned threads);

  Mbarriers mbarriers;
  HeldPhases held_phases;
  // Null until a thread uses one.
  std::unique_ptr<AsyncCopies> async_copies;
  AsyncCopies& started_async_copies() {
    if (!async_copies) async_copies = std::make_unique<AsyncCopies>();
    return *async_copies;
  }

 private:
  void complete_if_met();

  Launch* launch_ = nullptr;
  std::uint64_t rank_ = 0;
  std::uint64_t followers_ = 0;
  Dim3 index_;
  Dim3 shape_;
  unsigned size_ = 0;
  unsigned first_block_ = 0;
  std::vector<std::unique_ptr<Block>> blocks_;
  bool progressed_ = false;

  std::uint64_t phase_ = 0;
  unsigned live_threads_ = 0;
  unsigned arrived_threads_ = 0;
};

}  // namespace margay::exec
