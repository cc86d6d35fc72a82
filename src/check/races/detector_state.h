// What the detector's two halves share: the one that follows warps, and the one that follows streams and the host.
#pragma once

#include <memory>

#include "check/races/critical_sections.h"
#include "check/races/global_history.h"
#include "check/races/host_watch.h"
#include "check/races/race.h"
#include "sched/work.h"

namespace margay::check::races {

struct Options {
  std::uint64_t budget_bytes = 0;
  bool watches_host = true;
};

struct DetectorState {
  DetectorState(const Options& options, std::unique_ptr<RaceSink> race_sink)
      : sink(std::move(race_sink)), budget(options.budget_bytes) {}

  // Null if the work has been forgotten.
  std::optional<RacingAccess> access_of(const Record& record, unsigned lane) const;
  // Gives the host all that `knowledge` has.
  void order_before_host(const VectorClock& knowledge);
  // Says so if history has been dropped.
  void account_for_losses();

  std::unique_ptr<RaceSink> sink;
  Budget budget;
  Timeline timeline{budget};
  AccessSites sites;
  LockHistory locks;
  std::unique_ptr<HostWatch> host_watch;  // null if the host is not watched
  std::atomic<std::uint64_t> losses_told = 0;
};

inline WorkState& state_of(const sched::Work& work) {
  return *work.attachments.find<WorkState>();
}

inline GlobalHistory& history_of(const memory::Allocation& allocation) {
  return *allocation.attachments.find<GlobalHistory>();
}

}  // namespace margay::check::races
