// Memory, streams and events of one device that are used on another.
//
// A kernel's access is reported and then let through, so that it causes no further findings. Copies reach every
// device's memory, as on a GPU.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_device_checker(const Context& context);

}  // namespace margay::check
