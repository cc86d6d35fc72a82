// Calls that destructors and exit handlers make after CUDA has shut down.
//
// A call that only frees or destroys something loses nothing by failing, and many programs let it fail on purpose. It
// is a note, unless the program then asks for the error's name or text in order to complain.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_shutdown_checker(const Context& context);

}  // namespace margay::check
