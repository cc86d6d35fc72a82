// Generic addresses of the threads' own stacks.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// Of lane 0.
ir::Value local_window(Emitter& emitter);
// What each lane adds to that.
std::int64_t tag_of_lane(const Emitter& emitter, std::uint64_t lane);

}  // namespace margay::jit
