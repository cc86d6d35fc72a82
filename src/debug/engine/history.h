// Going back in time. The program itself never does: it waits in the present while a copy replays the past.
//
// What the device does between two acts of the host depends on the seed alone. Each such era begins with a
// checkpoint. To go back, one copy scans an era for the last place to stop, and a second runs to that place and
// answers questions there. Going forwards, copies run until they reach the present, and the program takes over.
//
// A checkpoint costs the pages that the program has changed or freed since. The oldest go when the budget is spent.
#pragma once

#include <deque>

#include "debug/engine/checkpoint.h"

namespace margay::debug {

// A moment, and a digest of the events that led to it, by which a replay that strays is noticed.
struct Moment {
  Tick tick;
  std::uint64_t trail = 0;
};

class History {
 public:
  explicit History(std::uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // Begins an era just after `now`. It `continues` the one before if the host has not acted; `freed_bytes` were
  // released during that one. Returns only in the program, with nothing, and in copies.
  std::optional<ReplayTask> begin_era(sched::Scheduler& scheduler, const Device& device, Moment now, bool continues,
                                      std::uint64_t freed_bytes);
  // The program stands still at this moment, for all that follows.
  void set_present(Moment present);
  // Whether all that the device has done since can be replayed.
  bool reaches(Tick tick) const { return (eras_.empty() ? present_ : eras_.front().after).event <= tick.event; }

  // Where a copy stands in the past, if one does.
  const std::optional<Stop>& visited() const { return visited_; }
  // Puts a question to that copy. This and the next four throw Error, and are then in the present.
  Reply ask(const Request& request);
  Reply visit(Stop stop);
  Reply go_back(Request request);
  // From the past. Without a stop, it has reached the present, and the step is as it stands there.
  Reply go_forward(Request request);
  // Gives the task to a copy of each era between the two moments, the latest first, and gives the first reply that
  // `suffices`. That may change the task for the next copy.
  std::optional<Reply> search(Request& task, Tick after, Tick before, const std::function<bool(Reply&)>& suffices);
  void return_to_present();

 private:
  struct Era {
    Channel channel;
    Tick after;
    Moment last;
    bool continues = false;
    std::uint64_t bytes = 0;  // that its checkpoint alone holds
  };

  void forget_some(std::uint64_t resident_bytes);
  Reply send(std::size_t era, const Request& request);

  const std::uint64_t budget_bytes_;
  std::deque<Era> eras_;
  std::uint64_t faults_ = 0;  // of the program, at the latest checkpoint
  Tick present_;
  std::optional<std::size_t> live_era_;  // of the copy that is alive
  std::optional<Stop> visited_;
};

}  // namespace margay::debug
