// The edges that mbarriers make, and the rules for using one: it is set up first, and no phase ends before the waits
// for the one before it. A wait names only a parity, so a waiter that falls two phases behind waits for the wrong one.
#pragma once

#include "check/pipelines/cluster_log.h"

namespace margay::check::pipelines {

// The race detector may see the same two lines, and knows less of why they race.
inline constexpr unsigned kKnowsTheCause = UINT32_MAX;

class MbarrierRules {
 public:
  // The last test by one warp that passed.
  struct Wait {
    Mark mark;
    const exec::MbarrierRecord* mbarrier = nullptr;
    std::uint64_t phases = 0;         // that had ended
    bool learnt_nothing = false;      // no phase had ended since the warp's wait before
    std::uint32_t copies_issued = 0;  // by then
    Time worked = 0;                  // when the warp had last done something slow, or 0
  };

  explicit MbarrierRules(ClusterLog& log) : log_(log) {}

  // Before the operation, so that this explains a use that is too early before the race detector does.
  void check_use(const exec::Access& access, Mark use);
  // An arrival by tcgen05.commit also says that its queue is complete up to `committed`.
  void on_event(const exec::Warp& warp, const exec::MbarrierEvent& event, const Mark& committed);
  // The warp does something that may take as long as a copy or a product, so it does not only watch.
  void note_work(const exec::Warp& warp);
  // Sleeps have no event, so this comes before each thing that orders the warp.
  void note_sleeps(const exec::Warp& warp);

  // Of the copies that complete on it.
  Queue queue_of(const exec::MbarrierRecord& mbarrier) { return state_of(mbarrier).queue; }
  // Null for a queue of another kind.
  const exec::MbarrierRecord* mbarrier_of(Queue queue) const;
  // These are null if there is none.
  const Wait* last_wait(WarpId warp, const exec::MbarrierRecord& mbarrier) const;
  const Wait* last_wait(WarpId warp) const;

 private:
  struct State {
    Queue queue = Queue::kNone;
    Mark set_up;
    Mark last_update;
    std::uint64_t phase = 0;
    Clock arrived;
    Clock completed;  // what the phases that have ended brought
    std::map<WarpId, Wait> waits;
    Mark ran_ahead;  // what ended a phase though no wait had seen the one before
  };

  struct Work {
    Time last = 0;
    std::uint32_t sleeps = 0;
  };

  Work& work_of(const exec::Warp& warp);
  State& state_of(const exec::MbarrierRecord& mbarrier);
  void check_set_up(const exec::MbarrierRecord& mbarrier, const State& state, const Mark& use) const;
  void end_phases(const exec::MbarrierRecord& mbarrier, State& state) const;
  void report_lapping(const exec::MbarrierRecord& mbarrier, const Mark& wait, const Mark& arrival,
                      bool is_slow = false) const;

  ClusterLog& log_;
  std::map<const exec::MbarrierRecord*, State> states_;
  std::map<WarpId, Wait> last_waits_;
  std::vector<Work> work_;  // by warp
};

}  // namespace margay::check::pipelines
