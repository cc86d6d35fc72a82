// What an atomic or a reduction does to one cell of memory.
#pragma once

#include "isa/decode.h"

namespace margay::isa {

std::optional<AtomicOp> take_atomic_op(Spelling& spelling);
// Null if there is no such atomic.
Combine combine_for(AtomicOp op, ptx::Type type);

// Takes the operation and the element type into `form.memory`, and sets `form.combine`. That stays null for .b128,
// whose exch and cas need no arithmetic.
bool take_atomic_operation(Spelling& spelling, Form& form);

}  // namespace margay::isa
