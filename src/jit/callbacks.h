// What compiled code calls.
#pragma once

#include "jit/context.h"

namespace margay::jit {

void install_callbacks(Context& context);

exec::Warp& started_warp(Context& context, const WarpContext& warp);

}  // namespace margay::jit
