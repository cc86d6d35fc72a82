// What compiled code calls.
#pragma once

#include "jit/context.h"

namespace margay::jit {

void install_callbacks(Context& context);

// The warp as the interpreter's code needs it: started, and in the frame that compiled code is in.
exec::Warp& started_warp(Context& context, const WarpContext& warp);

}  // namespace margay::jit
