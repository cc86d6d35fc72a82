// Untyped launches, such as cuLaunchKernel's, whose arguments are not what the kernel takes.
//
// The host's debug information gives the type of the variable that each pointer points to, and the PTX that of the
// parameter. Only what must go wrong counts: a variable that is too short, or bits that mean another number. A wider
// integer passes, since its low bytes come first. Each call is looked at once for each kernel.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_argument_checker(const Context& context);

}  // namespace margay::check
