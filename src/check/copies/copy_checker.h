// Copies whose source and destination share bytes, which CUDA leaves undefined. Rows that only interleave share none.
// A copy of a region onto itself changes nothing in any order, and is a note.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_copy_checker(const Context& context);

}  // namespace margay::check
