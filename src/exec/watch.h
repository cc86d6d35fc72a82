// Runs an instruction that the launch watches (program/watch.h), and tells the observers if the event happens.
#pragma once

#include "exec/warp.h"

namespace margay::exec {

void run_watched(Warp& warp, const program::Instruction& instruction, LaneMask active);

}  // namespace margay::exec
