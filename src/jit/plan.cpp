#include "jit/plan.h"

#include <algorithm>

#include "exec/runs.h"

namespace margay::jit {

RegularAccess::RegularAccess(std::uint32_t index, const program::Instruction& access, const Shape& address,
                             unsigned segments)
    : instruction(index), bases(address.per_segment ? segments : 1) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) offsets[lane] = address.offset(lane) + access.displacement;
  lowest = std::ranges::min(offsets);
  highest = std::ranges::max(offsets);
  const auto steps_by = [&](std::int64_t step) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (lane % (kWarpSize / bases) != 0 && offsets[lane] != offsets[lane - 1] + step) return false;
    }
    return true;
  };
  if (steps_by(0)) pattern = exec::Pattern::kUniform;
  if (steps_by(access.memory.bytes())) pattern = exec::Pattern::kContiguous;
  adjoining = exec::adjoining_lanes<std::int64_t>(offsets, access.memory.bytes());
  for (unsigned lane = 0; lane < kWarpSize; lane += kWarpSize / bases) adjoining &= ~lane_bit(lane);
}

}  // namespace margay::jit
