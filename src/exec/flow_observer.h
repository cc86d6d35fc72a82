// For a tool that counts instructions. Tracing would keep a warp in the interpreter; this tells only where control
// goes, which compiled code can do too, if its Tier has been asked to.
#pragma once

#include "exec/warp.h"

namespace margay::exec {

// An attachment of a Warp, set when it starts.
class FlowObserver {
 public:
  virtual ~FlowObserver() = default;

  // `lanes` are about to run `instruction`. It comes at least for the first instruction of each basic block: for the
  // target of a jump, and after an instruction that isa::jumps or isa::may_wait.
  virtual void on_reach(Warp& warp, const program::Instruction& instruction, LaneMask lanes) = 0;
  // The instruction that was reached last has not run after all, and will be announced once more.
  virtual void on_retry(Warp& warp) = 0;
  // Some of `lanes` take a branch or a latch. A branch that has no guard may be left out.
  virtual void on_jump(Warp& warp, const program::Instruction& branch, LaneMask lanes, LaneMask taken) = 0;
};

}  // namespace margay::exec
