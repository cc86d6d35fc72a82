// A happens-before race detector for the PTX memory model. It finds two accesses that nothing orders, whichever way
// round they happened to run. docs/races.md has the rules, and docs/architecture.md works through an example.
//
//   detector, warp_events                          turn the core's events into edges and accesses
//   timeline, work_state                           the order between grids, operations and the host
//   block_order, releases                          the order between threads
//   global_history, shared_history, shadow_cell    the accesses that could still race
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
  void claim_host_memory(sched::Work& work, const WorkState& state);
  void check_effect(const WorkState& state, const sched::Effect& effect);
  void on_host_touch(const HostWatch::Touch& touch);
  // Runs `check(stamp, accessor)` for an access that no device thread makes, and reports the conflicts.
  template <class Check>
  void check_access(const WorkState& work, bool writes, const memory::Allocation& allocation,
                    Race::Circumstance circumstance, Check check);
  void forget_host_sites();

  std::mutex mutex_;
  unsigned running_host_functions_ = 0;
  // The host's accesses from one place are one piece of work, until it next submits or waits.
  std::map<std::uint64_t, WorkStatePtr> host_sites_;
};

}  // namespace margay::check::races
