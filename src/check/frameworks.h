// What changes in a finding when the program is Python: its remedy, and whether it is the user's concern at all.
#pragma once

#include "check/finding.h"

namespace margay::check {

// Puts the hint in the terms of the framework that made the call, and excuses what the framework holds at exit and a
// finding that lies wholly inside one launch of its own kernel.
void adapt_to_framework(Finding& finding);

}  // namespace margay::check
