#include "check/races/detector_state.h"

#include <fmt/core.h>

#include "base/text.h"

namespace margay::check::races {

std::optional<RacingAccess> DetectorState::access_of(const Record& record, unsigned lane) const {
  WorkStatePtr work = timeline.find(record.block);
  if (!work) return std::nullopt;
  return RacingAccess{std::move(work), record.mode, record.site != 0 ? &sites.at(record.site) : nullptr, record.block,
                      (static_cast<unsigned>(record.warp) * kWarpSize) + lane};
}

void DetectorState::order_before_host(const VectorClock& knowledge) {
  timeline.order_before_host(knowledge);
  if (!host_watch || host_watch->is_idle()) return;
  // In this order, since the host forgets what falls below the floor.
  const VectorClock host = timeline.host_clock();
  host_watch->release_claims(host, timeline.floor());
}

void DetectorState::account_for_losses() {
  const std::uint64_t readers = budget.dropped_readers;
  const std::uint64_t grids = budget.dropped_grids;
  if (losses_told.exchange(readers + grids) == readers + grids) return;
  sink->on_caveat(
      "race history",
      fmt::format("the race detector dropped the history of {} and {} to stay within {} MiB, so it may have "
                  "missed races with those; --race-memory raises the limit",
                  counted(readers, "reader"), counted(grids, "old grid"), with_commas(budget.limit() >> 20)));
}

}  // namespace margay::check::races
