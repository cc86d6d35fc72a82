// Under --use_fast_math nearly all arithmetic is .ftz, which takes ten operations to emulate and none if the processor
// is set to flush. Changing that setting is slow, so it holds for a whole function. There, an instruction that needs
// its subnormals is never inline: it is called with the setting put back.
#pragma once

#include "jit/formulas.h"
#include "jit/plan.h"

namespace margay::jit {

bool is_worth_flushing(const program::Code& code, const Target& target);

// Whether the processor's flushing is all that there is to its .ftz.
bool is_basic_flushing_arithmetic(const isa::Operation& operation);
// Whether these give the same results when the processor flushes.
bool may_inline_when_flushing(const isa::Operation& operation, const Formula& formula);
bool may_call_when_flushing(const isa::Operation& operation);

}  // namespace margay::jit
