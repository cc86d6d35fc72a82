// How undefined values pass through tensor memory. A new allocation is unset. In a product, whatever a row of A needs
// spoils that row of the sums, and whatever a column of B needs that column.
#pragma once

#include "check/uninitialized/origins.h"
#include "check/uninitialized/shadows.h"

namespace margay::check {

// Before the instruction takes effect. `registers` gives the shadow of the running frame, for a load to taint.
void follow_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event, Origins& origins,
                          const std::function<ShadowRegisters&()>& registers);

}  // namespace margay::check
