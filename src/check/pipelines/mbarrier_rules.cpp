#include "check/pipelines/mbarrier_rules.h"

#include <fmt/core.h>

namespace margay::check::pipelines {

using exec::MbarrierEvent;
using exec::MbarrierRecord;

MbarrierRules::State& MbarrierRules::state_of(const MbarrierRecord& mbarrier) {
  State& state = states_[&mbarrier];
  if (state.queue == Queue::kNone) state.queue = log_.order.add_queue();
  return state;
}

const MbarrierRecord* MbarrierRules::mbarrier_of(Queue queue) const {
  const auto found = std::ranges::find(states_, queue, [](const auto& entry) { return entry.second.queue; });
  return found != states_.end() ? found->first : nullptr;
}

const MbarrierRules::Wait* MbarrierRules::last_wait(WarpId warp, const MbarrierRecord& mbarrier) const {
  const std::map<WarpId, Wait>& waits = states_.at(&mbarrier).waits;
  return waits.contains(warp) ? &waits.at(warp) : nullptr;
}

const MbarrierRules::Wait* MbarrierRules::last_wait(WarpId warp) const {
  return last_waits_.contains(warp) ? &last_waits_.at(warp) : nullptr;
}

void MbarrierRules::check_use(const exec::Access& access, Mark use) {
  if (access.kind == exec::AccessKind::kWrite) return;  // mbarrier.init
  for (const unsigned lane : Lanes(access.pattern == exec::Pattern::kUniform ? lane_bit(use.lane) : access.lanes)) {
    const MbarrierRecord& mbarrier =
        access.owner->cluster().mbarriers.at(*access.owner, static_cast<std::uint32_t>(access.offsets[lane]));
    use.lane = static_cast<std::uint8_t>(lane);
    check_set_up(mbarrier, state_of(mbarrier), use);
  }
}

void MbarrierRules::on_event(const exec::Warp& warp, const MbarrierEvent& event, const Mark& committed) {
  const MbarrierRecord& mbarrier = event.mbarrier;
  State& state = state_of(mbarrier);
  const Mark mark = log_.mark(warp, event.instruction, event.lane);
  if (event.what == MbarrierEvent::kSetUp) state = {.queue = state.queue, .set_up = mark};
  if (event.what == MbarrierEvent::kSetUp || event.what == MbarrierEvent::kInvalidated) return;

  const bool tests = event.what == MbarrierEvent::kPassed || event.what == MbarrierEvent::kFailed;
  if (!tests) {
    log_.order.release(mark.warp, state.arrived);
    if (committed) state.arrived.raise(static_cast<std::size_t>(committed.queue), committed.time);
    state.last_update = mark;
  }
  end_phases(mbarrier, state);
  if (tests && state.ran_ahead) report_lapping(mbarrier, mark, std::exchange(state.ran_ahead, {}));
  if (event.what != MbarrierEvent::kPassed) return;

  Wait& wait = state.waits[mark.warp];
  wait = {mark, &mbarrier, state.phase, wait.phases == state.phase, mbarrier.copies_issued};
  last_waits_[mark.warp] = wait;
  log_.order.acquire(mark.warp, state.completed);
  log_.order.complete(mark.warp, state.queue, mbarrier.copies_covered);
}

void MbarrierRules::check_set_up(const MbarrierRecord& mbarrier, const State& state, const Mark& use) const {
  const auto remedy = [&] {
    return log_.order.block_of(use.warp) == mbarrier.owner->rank_in_cluster()
               ? "__syncthreads()"
               : "fence.mbarrier_init.release.cluster and a barrier of the whole cluster";
  };
  if (!mbarrier.live) {
    log_.report(Kind::kUninitializedRead, use, {}, [&] {
      return Finding{
          .kind = Kind::kUninitializedRead,
          .message = fmt::format("{} is used {}", mbarrier.name(),
                                 state.set_up ? "after mbarrier.inval" : "before it is set up"),
          .locations = {{"origin", log_.place_of(use), "uses it here"}},
          .hint = fmt::format("let one thread call mbarrier.init, and put {} between that and this line", remedy())};
    });
  } else if (!log_.order.clock_of(use.warp).has_seen(state.set_up.warp, state.set_up.time)) {
    log_.report(Kind::kDataRace, state.set_up, use, [&] {
      return Finding{.kind = Kind::kDataRace,
                     .message = fmt::format("{} may be used before it is set up", mbarrier.name()),
                     .locations = {{"write", log_.place_of(state.set_up), "sets it up"},
                                   {"read", log_.place_of(use), "uses it, with nothing between"}},
                     .identifying = 2,
                     .hint = fmt::format("put {} after the mbarrier.init at {}", remedy(), log_.line_of(state.set_up)),
                     .precedence = kKnowsTheCause};
    });
  }
}

void MbarrierRules::end_phases(const MbarrierRecord& mbarrier, State& state) const {
  for (; state.phase < mbarrier.phase; ++state.phase) {
    state.completed = state.arrived;
    if (!mbarrier.live) continue;
    bool was_seen = state.phase == 0;
    for (const auto& [warp, wait] : state.waits) {
      if (wait.phases != state.phase) continue;
      was_seen = true;
      if (!state.arrived.has_seen(warp, wait.mark.time)) report_lapping(mbarrier, wait.mark, state.last_update);
    }
    if (!was_seen) state.ran_ahead = state.last_update;
  }
}

void MbarrierRules::report_lapping(const MbarrierRecord& mbarrier, const Mark& wait, const Mark& arrival) const {
  log_.report(Kind::kDataRace, wait, arrival, [&] {
    Finding finding{
        .kind = Kind::kDataRace,
        .message = fmt::format("{} can get two phases ahead of a wait, which then misses its phase", mbarrier.name()),
        .locations = {{"read", log_.place_of(wait), "waits for one phase"},
                      {"write", log_.place_of(arrival), "can end the next before that"}},
        .identifying = 2,
        .hint = fmt::format("before {} feeds the next phase, wait on an mbarrier at which every waiting warp arrives "
                            "after {}; if there is such a wait, check its parity and the barrier's count",
                            log_.line_of(arrival), log_.line_of(wait))};
    if (const Wait* idle = last_wait(arrival.warp); idle != nullptr && idle->learnt_nothing) {
      finding.locations.push_back({"wait", log_.place_of(idle->mark), "passes at once, with no new phase"});
      finding.hint = fmt::format(
          "the wait at {} has the wrong parity, so it does not hold {} back: flip it each time "
          "that {} is used again",
          log_.line_of(idle->mark), log_.line_of(arrival), idle->mbarrier->name());
    }
    return finding;
  });
}

}  // namespace margay::check::pipelines
