// Something that a copy looks for as it replays an era. The debugger passes its events on, and asks for the result
// when the time is up.
#pragma once

#include <memory>

#include "debug/engine/device.h"
#include "debug/engine/thread.h"

namespace margay::debug {

class Search : public exec::Observer {
 public:
  // `clock` is the debugger's, and moves on.
  explicit Search(const Tick& clock) : now_(clock) {}

  // Whether it needs on_instruction, and exact ticks, for this warp.
  virtual bool traces(const exec::Warp& warp) const = 0;
  virtual Reply result() = 0;

 protected:
  const Tick& now_;
};

// Gives a stop just before the culprit's instruction, at the pass in which it did harm if that can be told.
std::unique_ptr<Search> search_for_culprit(const Culprit& culprit, const Tick& clock);

// Whether the checkers know that the register holds something undefined.
bool holds_unset(const exec::Warp& warp, const isa::Operand& row, unsigned lane);

}  // namespace margay::debug
