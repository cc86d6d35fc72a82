#include "check/pipelines/mbarrier_rules.h"

#include <fmt/core.h>

namespace margay::check::pipelines {

using exec::MbarrierEvent;
using exec::MbarrierRecord;

namespace {

// Whether the phase that has just ended is one that exec::HeldPhases would hold.
bool ended_asynchronously(const MbarrierRecord& mbarrier) {
  const auto is_asynchronous = [](const MbarrierRecord::Supply& supply) {
    return supply.amounts.copied_bytes != 0 || supply.is_commit();
  };
  return !mbarrier.owner->tensor_memory.allocations().empty() &&
         std::ranges::any_of(mbarrier.last_supplies, is_asynchronous);
}

}  // namespace

MbarrierRules::State& MbarrierRules::state_of(const MbarrierRecord& mbarrier) {
  State& state = states_[&mbarrier];
  if (state.queue == Queue::kNone) state.queue = log_.order.add_queue();
  return state;
}

MbarrierRules::Work& MbarrierRules::work_of(const exec::Warp& warp) {
  const auto index = static_cast<std::size_t>(log_.order.id_of(warp));
  if (index >= work_.size()) work_.resize(index + 1);
  return work_[index];
}

void MbarrierRules::note_work(const exec::Warp& warp) {
  work_of(warp).last = log_.order.now(log_.order.id_of(warp));
}

void MbarrierRules::note_sleeps(const exec::Warp& warp) {
  if (warp.activity.sleeps == 0) return;
  if (std::exchange(work_of(warp).sleeps, warp.activity.sleeps) != warp.activity.sleeps) note_work(warp);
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

  note_sleeps(warp);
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
  wait = {mark, &mbarrier, state.phase, wait.phases == state.phase, mbarrier.copies_issued, work_of(warp).last};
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
    bool was_awaited = false;
    std::vector<const Wait*> lapped;
    for (const auto& [warp, wait] : state.waits) {
      if (wait.phases != state.phase) continue;
      was_seen = true;
      if (state.arrived.has_seen(warp, wait.mark.time)) {
        was_awaited = true;
      } else {
        lapped.push_back(&wait);
      }
    }
    for (const Wait* wait : lapped) {
      // Work that the end of the phase had to wait for cannot make the warp late.
      const bool only_watches = state.arrived.has_seen(wait->mark.warp, wait->worked);
      report_lapping(mbarrier, wait->mark, state.last_update,
                     only_watches && was_awaited && ended_asynchronously(mbarrier));
    }
    if (!was_seen) state.ran_ahead = state.last_update;
  }
}

void MbarrierRules::report_lapping(const MbarrierRecord& mbarrier, const Mark& wait, const Mark& arrival,
                                   bool is_slow) const {
  const auto explain = [&] {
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
    if (is_slow)
      log_.soften(finding,
                  "the warp would have to stall for as long as a whole copy or product takes, and CuTe's tutorials do "
                  "this too");
    return finding;
  };
  log_.report(Kind::kDataRace, wait, arrival, explain, is_slow ? 1 : 0);
}

}  // namespace margay::check::pipelines
