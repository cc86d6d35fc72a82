// Stepping follows one thread while the schedule goes on as it would have. A step ends where the thread begins a
// line; coming back from a call into the middle of a line begins nothing. CUDA's and the system's headers are
// stepped through.
#pragma once

#include "debug/engine/thread.h"

namespace margay::debug {

// From frame `level` of the thread. Throws Error if the motion makes no sense there.
Stepping begin_step(Motion motion, const Thread& thread, unsigned level);

// Before each instruction of the step's thread. If the step ends here, gives the frame to show.
std::optional<unsigned> advance(Stepping& step, const Thread& thread);

// Finds where a backward step ends, by watching its thread go forwards to where the step began.
class BackwardStep {
 public:
  explicit BackwardStep(const Stepping& step) : wanted_(step), followed_{.in_headers = step.in_headers} {}

  // The step's grid is being launched: that is what comes before its first line.
  void see_launch(const Thread& launcher, Tick tick);
  // `is_earlier` is false for the instruction at which the step began.
  void see(const Thread& thread, Tick tick, bool is_earlier);
  std::optional<Stop> result() const;

 private:
  struct Moment {
    Tick tick;
    ThreadId thread;
    unsigned frame;
  };

  Stepping wanted_;
  Stepping followed_;
  std::optional<Moment> launch_;
  std::optional<Moment> latest_;
  // For each frame that has not returned, outermost first, where its latest line began.
  std::vector<std::optional<Moment>> line_starts_;
};

}  // namespace margay::debug
