// Values that nobody wrote.
//
// Copying unset bytes is silent, to the host too: padding is copied all the time. Branching on them, addressing with
// them or printing them is reported, and so is a value computed from them that reaches the host, or
// is left in memory when that is freed or the program ends. A value that a shuffle
// takes from a lane outside its mask is followed in the same way, since correct code often discards it.
//
// Memory always has a shadow. Registers have one only while a warp holds an undefined value, and only then is the warp
// traced, so a correct program pays for little more than a look at each access.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_uninitialized_checker(const Context& context);

}  // namespace margay::check
