// A formula's table, as a function from indices to its words.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// Gives the function's name. It takes and returns `width` words.
std::string define_lookup(Emitter& emitter, std::span<const std::uint64_t> table, unsigned width);

}  // namespace margay::jit
