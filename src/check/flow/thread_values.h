// The values that follow from a thread's index alone, such as `threadIdx.x / 32 == 0`.
//
// They tell which way a thread goes at a branch that it has long passed, or has yet to reach. Each instruction is
// evaluated by its own function, so no meaning is written twice.
#pragma once

#include <map>

#include "base/dim3.h"
#include "check/flow/control_flow.h"

namespace margay::check::flow {

class ThreadValues {
 public:
  ThreadValues(Dim3 block_shape, unsigned warp) : block_shape_(block_shape), warp_(warp) {}

  // What the lane finds in a predicate that `reader` reads. Nothing if that depends on more than its index.
  std::optional<bool> predicate(const program::Instruction& reader, const isa::Operand& row, unsigned lane);

 private:
  using Row = PerLane<std::uint64_t>;
  using Results = std::vector<Row>;  // empty if they are unknown

  std::optional<Row> value(const program::Instruction& reader, const isa::Operand& row, unsigned depth);
  Results evaluate(const program::Instruction& instruction, unsigned depth);
  Results read_special(const program::Instruction& instruction) const;

  Dim3 block_shape_;
  unsigned warp_;
  std::map<const program::Instruction*, Results> known_;
};

}  // namespace margay::check::flow
