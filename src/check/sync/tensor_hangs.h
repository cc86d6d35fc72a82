// Hangs at the tcgen05 instructions that wait: for the rest of a warp, for the other block of a pair, or for columns.
#pragma once

#include "exec/waits.h"

namespace margay::check {

// Whether it is the meeting that lowering puts before a tcgen05 instruction.
bool awaits_warp_for_tensor_memory(const program::Instruction& collective);

// Nothing unless such a wait is the likely cause.
std::optional<std::string> hint_for_tensor_memory(std::span<const exec::Standing> standings);

}  // namespace margay::check
