// The barriers of a block and of a cluster.
#pragma once

#include <bit>

#include "isa/form.h"
#include "ptx/syntax.h"

namespace margay::isa {

// kWarpgroup has no spelling: it is Meeting::kWarpgroup, and its number is found from the warp's index.
enum class BarrierOp : std::uint8_t { kSync, kArrive, kWait, kWarpgroup, kPopc, kAnd, kOr };

// The Modes of Kind::kBarrier and Kind::kClusterBarrier.
// A block barrier's sources are its number, the thread count if `counted`, and a reduction's predicate.
struct alignas(Modes) BarrierModes {
  BarrierOp op = BarrierOp::kSync;
  bool counted = false;
  bool aligned = false;  // all threads must execute this very instruction, as for __syncthreads
  bool relaxed = false;

  static BarrierModes from(Modes modes) { return std::bit_cast<BarrierModes>(modes); }
  bool reduces() const { return op >= BarrierOp::kPopc; }
};

// How many of its barriers a block must be given: one more than the number, or all if a register holds that.
unsigned barriers_needed(const ptx::Instruction& instruction);

}  // namespace margay::isa
