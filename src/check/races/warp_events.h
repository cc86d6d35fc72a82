// The half of the detector that follows warps: their accesses, barriers and fences.
#pragma once

#include <list>

#include "base/mutex.h"
#include "check/races/detector_state.h"
#include "check/races/stored_values.h"
#include "sched/tool.h"

namespace margay::check::races {

struct BlockState;
struct WorkerState;

class WarpEvents : public sched::Tool {
 public:
  WarpEvents(const Options& options, std::unique_ptr<RaceSink> sink);
  ~WarpEvents() override;

  void on_block_start(exec::Block& block) override;
  void on_block_end(exec::Block& block) override;
  void on_access(exec::Warp& warp, const exec::Access& access) override;
  void on_proxy_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) override;
  void on_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) override;
  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                     const isa::Operand* operands) override;
  void on_barrier_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask lanes,
                         unsigned number) override;
  void on_barrier_complete(exec::Block& block, unsigned number, std::uint32_t arrived, std::uint32_t released) override;
  void on_cluster_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask lanes,
                         std::uint64_t phase) override;
  void on_cluster_wait_end(exec::Warp& warp, LaneMask lanes, std::uint64_t phase) override;
  void on_grid_dependency(exec::Warp& warp, LaneMask lanes, bool waits) override;
  void on_exit(exec::Warp& warp, LaneMask lanes) override;
  void on_device_synchronize(exec::Warp& warp, LaneMask lanes, std::span<const sched::WorkPtr> children) override;

 protected:
  DetectorState& detector() { return detector_; }
  static BlockOrder& order_of(const exec::Warp& warp);
  // The calling device thread frees the allocation.
  void check_device_free(const memory::Allocation& allocation, GlobalHistory& history);

 private:
  WorkerState& worker_of(const exec::Environment& environment);
  // It is strong, or its block holds a lock, has copies in flight or has let dependent grids start.
  void access_with_care(exec::Warp& warp, const exec::Access& access, BlockState& block);
  void access_strongly(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp,
                       const AccessSite& site);
  void follow_locks(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp,
                    const AccessSite* taker);
  void access_memory(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp);
  void check_now(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp);
  void report_conflicts(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp);
  void check_copies_in_flight(exec::Warp& warp, const exec::Access& access, const Record& stamp);

  DetectorState detector_;
  StoredValues stored_values_;
  Mutex mutex_;
  std::list<WorkerState> workers_ MARGAY_GUARDED_BY(mutex_);
  std::atomic<bool> has_met_restricted_fence_ = false;
};

}  // namespace margay::check::races
