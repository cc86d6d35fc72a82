// What mbarrier instructions and asynchronous copies share.
#pragma once

#include "exec/access.h"
#include "exec/async_copies.h"

namespace margay::exec {

// The addresses in source `index`, which lowering has widened to 64 bits.
PerLane<std::uint64_t> addresses_in(const Warp& warp, const program::Instruction& instruction, unsigned index,
                                    ptx::Space space);

// Announces that a copy of one lane will release its bytes through the mbarrier at `address`, and puts it in flight.
void complete_on_mbarrier(Warp& warp, ptx::Space space, std::uint64_t address, unsigned lane, AsyncCopy copy);

// The arrival of tcgen05.commit.
void commit_to_mbarrier(Warp& warp, const program::Instruction& instruction, std::uint32_t address, unsigned lane);

void issue_tensor_copies(Warp& warp, const program::Instruction& instruction, LaneMask active);
void issue_masked_copy(Warp& warp, const program::Instruction& instruction, unsigned lane);

}  // namespace margay::exec
