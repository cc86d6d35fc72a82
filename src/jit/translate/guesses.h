// Arguments that are compiled as the same in all lanes, on the evidence of jit/arguments.h.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// What a load from local memory gives, in the shape that the plan guesses for it, if any. The code leaves unless that
// holds.
Value as_guessed(Emitter& emitter, const Value& loaded);

}  // namespace margay::jit
