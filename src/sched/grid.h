// A kernel launch, as work.
#pragma once

#include <span>

#include "exec/launch.h"
#include "sched/work.h"

namespace margay::sched {

class Grid final : public Work, public exec::Launch {
 public:
  // The caller has asked card::refusal, and has given `shape` the kernel's required cluster if it names none.
  Grid(Gpu& gpu, const program::Kernel& kernel, const card::LaunchShape& shape, std::span<const std::byte> arguments,
       exec::GridId id = take_ids(1));

  // The first of `count` in a row.
  static exec::GridId take_ids(std::uint64_t count);

  using Work::attachments;

  static Grid& of(exec::Launch& launch) { return static_cast<Grid&>(launch); }

  std::uint64_t cluster_count() const { return cluster_count_; }
  // The clusters that the card holds at once.
  std::uint64_t most_resident() const { return most_resident_; }
  // Whether it is one cluster that launches nothing.
  bool is_small_leaf() const { return small_leaf_; }
  // Those that start: all but the ones that others have cancelled so far.
  std::uint64_t uncancelled_blocks() const {
    return shape().grid.volume() - (cancelled_clusters * shape().cluster.value_or(Dim3{}).volume());
  }

  // Of a programmatic dependent launch: the grids before it whose memory it sees only after griddepcontrol.wait. They
  // still run first, which is one of the orders that CUDA allows; the race detector checks the rest. Emptied once
  // submitted.
  std::vector<WorkPtr> may_overlap;
  // Where a device launch's parameters were written.
  Address parameter_buffer;
  // Holds `workspace`. The scheduler makes one for a cooperative launch that comes without.
  memory::AllocationPtr workspace_allocation;
  // The device runtime's named streams and events. Dropped when the grid's threads have ended.
  std::shared_ptr<void> runtime_state;
  // The first worker to find that its clusters wait for each other in turn.
  std::atomic<const void*> chain_leader = nullptr;
  std::atomic<std::uint64_t> cancelled_clusters = 0;
  // A tool may clear it before the grid starts, and every try_cancel then fails.
  bool may_cancel = true;

 private:
  friend class Dispatcher;

  std::uint64_t cluster_count_;
  bool small_leaf_;
  // Guarded by the dispatcher's lock.
  std::uint64_t clusters_taken_ = 0;
  std::uint64_t clusters_ended_ = 0;
  std::uint64_t most_resident_ = 0;
};

}  // namespace margay::sched
