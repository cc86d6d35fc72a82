// The part of WarpEvents that turns conflicts into races, by finding out their circumstances.
#include "check/races/block_state.h"
#include "check/races/warp_events.h"
#include "exec/cluster.h"
#include "isa/asynchronous.h"

namespace margay::check::races {
namespace {

bool is_store(const RacingAccess& access) {
  return access.site != nullptr && access.site->place.instruction->kind == isa::Kind::kStore;
}

bool drops_value(const RacingAccess& read, LaneMask lanes) {
  if (read.site == nullptr || read.mode.writes()) return false;
  return (read.site->lanes_using(read.work->origin->shape.block, read.thread / kWarpSize) & lanes) == 0;
}

// The store cannot be issued until the load has its value.
bool waits_for_load(const Race& race, const Conflict& conflict, const BlockState& block) {
  const Record& load = conflict.earlier;
  if (load.mode.writes() || load.block != race.later.block || load.warp != race.later.thread / kWarpSize) return false;
  const RecentCollectives* const collectives = block.collectives[load.warp].get();
  if (collectives == nullptr) return false;
  const LaneMask met = collectives->lanes_that_awaited(*race.earlier.site, load.block, load.epoch);
  return ((conflict.lanes | conflict.earlier_lanes) & ~met) == 0;
}

// CUTLASS lets a whole warp store a value, and one lane announce it. Only the block's own worker knows that the lanes
// have never stored different values there.
bool follows_twin_store(const Race& race, const Conflict& conflict, const BlockState& block) {
  const Record& store = conflict.earlier;
  if (!is_store(race.earlier) || race.later.mode.writes() || store.block != race.later.block) return false;
  return store.stride == 0 && conflict.earlier_lanes != store.lanes &&
         !block.worker->differing_stores.contains({+store.site, +store.site});
}

Race::Circumstance circumstance_of(const Race& race, const Conflict& conflict, const exec::Access& access,
                                   const BlockState& block) {
  using enum Race::Circumstance;
  if (drops_value(race.earlier, conflict.earlier_lanes) || drops_value(race.later, conflict.lanes)) return kUnusedValue;
  if (waits_for_load(race, conflict, block)) return kStoreWaitsForLoad;
  if (follows_twin_store(race, conflict, block)) return kFollowsTwinStore;
  if (conflict.lacks_only_acquire) return kLacksOnlyAcquire;
  return race.later.mode.strong() && block.polled_words.has(access.at(conflict.lane)) ? kPolledWord : kNone;
}

// The least of the earlier threads' arrivals at the last barrier of the cluster that `warp` has gone past.
RelaxedArrivals::Arrival awaited_arrival(const Conflict& conflict, const exec::Warp& warp) {
  const std::uint64_t phases = BlockState::of(warp.block()).phases_awaited[warp.index()];
  const exec::Cluster& cluster = warp.block().cluster();
  for (unsigned rank = 0; phases > 0 && rank < cluster.size(); ++rank) {
    const BlockState& theirs = BlockState::of(cluster.block(rank));
    if (theirs.order.serial() != conflict.earlier.block) continue;
    const auto of = [&](unsigned lane) {
      return theirs.relaxed_arrivals.in_phase(phases - 1, conflict.earlier.warp, lane);
    };
    RelaxedArrivals::Arrival least = of(conflict.earlier_lane);
    for (const unsigned lane : Lanes(conflict.earlier_lanes))
      least = {std::min(least.arrived, of(lane).arrived), std::min(least.fenced, of(lane).fenced)};
    return least;
  }
  return {};
}

// A proxy fence with .sync_restrict orders the shared accesses before it, but only with those of the async proxy.
bool follows_restricted_fence(const Conflict& conflict, const exec::Warp& warp, const exec::Access& access) {
  return access.proxy == isa::Proxy::kAsync && access.space == ptx::Space::kShared &&
         conflict.earlier.epoch < awaited_arrival(conflict, warp).fenced;
}

// CUTLASS sets mbarriers up between its last fence and a relaxed barrier of the cluster.
bool is_unfenced_set_up(const Race& race, const Conflict& conflict, const exec::Warp& warp) {
  if (race.earlier.site == nullptr || !race.later.mode.strong()) return false;
  const program::Instruction& earlier = *race.earlier.site->place.instruction;
  return earlier.kind == isa::Kind::kMbarrier && isa::MbarrierModes::from(earlier.modes).op == isa::MbarrierOp::kInit &&
         conflict.earlier.epoch < awaited_arrival(conflict, warp).arrived;
}

}  // namespace

[[gnu::noinline]] void WarpEvents::report_conflicts(exec::Warp& warp, const exec::Access& access, BlockState& block,
                                                    const Record& stamp) {
  WorkerState& worker = *block.worker;
  for (Conflict& conflict : worker.conflicts) {
    const std::pair<std::uint32_t, std::uint32_t> sites(+conflict.earlier.site, +stamp.site);
    if (conflict.is_ordered && worker.harmless_overwrites.contains(sites)) continue;
    if (!conflict.is_ordered && follows_restricted_fence(conflict, warp, access)) continue;
    std::optional<RacingAccess> earlier = detector_.access_of(conflict.earlier, conflict.earlier_lane);
    std::optional<RacingAccess> later = detector_.access_of(stamp, conflict.lane);
    if (!earlier || !later) continue;
    Race race{*earlier, *later};
    if (conflict.is_ordered) {
      race.circumstance = Race::Circumstance::kStaleValue;
      if (stamp.mode.writes() && !earlier->site->is_reused_after(*later->site)) {
        worker.harmless_overwrites.insert(sites);
        continue;
      }
    } else {
      race.circumstance = circumstance_of(race, conflict, access, block);
    }
    if (is_store(*earlier) && is_store(*later) && !worker.differing_stores.contains(sites)) {
      if (stored_values_.are_same(worker.storer, warp, access, stamp, conflict)) {
        race.circumstance = Race::Circumstance::kSameValue;
      } else {
        worker.differing_stores.insert(sites);
        race.earlier.thread = (conflict.earlier.warp * kWarpSize) + conflict.earlier_lane;
        race.later.thread = warp.thread_rank(conflict.lane);
      }
    }
    if (is_unfenced_set_up(race, conflict, warp)) race.circumstance = Race::Circumstance::kUnfencedSetUp;
    race.allocation = access.allocation;
    race.launch = &warp.launch();
    race.offset = conflict.offset;
    race.count = lane_count(conflict.lanes);
    race.last_barrier = block.last_barrier;
    race.later_has_read_flags = block.has_read_flags;
    detector_.sink->on_race(race, detector_.sites);
  }
  worker.conflicts.clear();
}

void WarpEvents::follow_locks(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp,
                              const AccessSite* taker) {
  WorkerState& worker = *block.worker;
  const Accessor accessor({block.order.work(), worker.work_cache, detector_.budget}, &block.order, worker.conflicts);
  for (const auto& [theirs, ours] :
       block.locks.on_strong_write(warp, access, stamp, taker, block.order, accessor, detector_.locks)) {
    const std::optional<RacingAccess> previous = detector_.access_of(theirs.stamp, first_lane(theirs.stamp.lanes));
    const std::optional<RacingAccess> present = detector_.access_of(ours.stamp, first_lane(ours.stamp.lanes));
    const memory::AllocationPtr allocation = ours.allocation ? warp.environment().space.find(ours.allocation) : nullptr;
    if (!previous || !present || (ours.allocation && !allocation)) continue;
    const bool lacks_acquire = !theirs.acquired || (ours.released && theirs.acquired < ours.released);
    // As they would have come.
    detector_.sink->on_race(
        {*present, *previous,
         lacks_acquire ? Race::Circumstance::kLockLacksAcquire : Race::Circumstance::kLockLacksRelease,
         allocation.get(), &warp.launch(), std::max(ours.offset, theirs.offset)},
        detector_.sites);
  }
}

}  // namespace margay::check::races
