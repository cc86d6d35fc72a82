// How undefined values pass through a warpgroup product: a row of A spoils its row of the sums, and a column of B its
// column. So a tile may be partly unset, as long as those sums are not used.
#pragma once

#include "check/uninitialized/shadow_registers.h"
#include "exec/warp.h"

namespace margay::check {

// Before the product runs: for what it takes from registers.
void propagate_product(ShadowRegisters& shadow, const exec::Warp& warp, const program::Instruction& product,
                       LaneMask active);

// One lane's chunk of `access`, by a product, holds `taints`.
void taint_product(ShadowRegisters& shadow, const exec::Warp& warp, const exec::Access& access, unsigned lane,
                   std::span<const Taint> taints);

}  // namespace margay::check
