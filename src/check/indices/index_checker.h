// Indices that do not fit in 32 bits.
//
// A sum or product that wraps is not yet a bug: hashes wrap on purpose, and compilers rearrange arithmetic so that it
// wraps and wraps back. So from each wrap this checker carries on the arithmetic exactly, beside the program's. It
// reports only an access whose address differs from the exact one, where the exact one is in the allocation that was
// meant.
//
// A wrap moves an index by 2^32, so this can happen only with a very large allocation, or if the index is then divided.
// While there is no such allocation, only products that go on to a division are watched.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_index_checker(const Context& context);

// If the lane's access is out of bounds because its index overflowed, adds that to the finding.
void add_overflow_to(Finding& finding, const exec::Warp& warp, const program::Instruction& access, unsigned lane);

}  // namespace margay::check
