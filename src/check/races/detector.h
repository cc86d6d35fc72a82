// A happens-before race detector for the PTX memory model. It finds two accesses that nothing orders, whichever way
// round they happened to run. docs/races.md has the rules, and docs/architecture.md works through an example.
//
//   detector, warp_events                          turn the core's events into edges and accesses
//   timeline, work_state                           the order between grids, operations and the host
//   block_order, releases                          the order between threads
//   global_history, shared_history, shadow_cell    the accesses that could still race
//   host_watch, critical_sections                  the host's accesses, and the orders that a lock did not take
//   value_uses, recent_events                      evidence that a race is harmless
//   judge, explain                                 what to make of two that do
//
// This class is the half that follows streams, operations and the host.
#pragma once

#include "check/races/warp_events.h"
#include "sched/operation.h"

namespace margay::check::races {

class Detector final : public WarpEvents {
 public:
  Detector(const Options& options, std::unique_ptr<RaceSink> sink);

  void on_allocate(const memory::AllocationPtr& allocation) override;
  void on_release(const memory::AllocationPtr& allocation) override;
  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) override;
  void on_start(sched::Work& work) override;
  void on_complete(sched::Work& work) override;
  void on_operation(sched::Operation& operation) override;
  void on_host_synchronize(sched::Work& work) override;
  void on_process_exit() override;

 private:
  // Returns whether any of it is registered memory.
  bool claim_host_memory(sched::Work& work, const WorkState& state);
  void check_effect(const WorkState& state, const sched::Effect& effect);
  void on_host_touch(const HostWatch::Touch& touch);
  // Runs `check(stamp, accessor)` for an access that no device thread makes, and reports the conflicts.
  template <class Check>
  void check_access(const WorkState& state, bool writes, const memory::Allocation& allocation,
                    Race::Circumstance circumstance, Check check);

  Mutex mutex_;
  unsigned running_host_functions_ MARGAY_GUARDED_BY(mutex_) = 0;
  // The host's accesses from one place are one piece of work, until it next submits work or learns anything.
  std::map<std::uint64_t, WorkStatePtr> host_sites_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t host_version_ MARGAY_GUARDED_BY(mutex_) = 0;
  std::weak_ptr<sched::Work> awaited_ MARGAY_GUARDED_BY(mutex_);  // the latest to be given a head start
};

}  // namespace margay::check::races
