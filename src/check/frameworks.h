// What changes in a finding when the program is Python: its remedy, and whether it is the user's concern at all.
#pragma once

#include "check/finding.h"

namespace margay::check {

// Puts the hint in the terms of the framework that made the call, and excuses a finding that lies wholly inside one
// launch of a framework's own kernel. A finding of any other program is left as it is.
void adapt_to_framework(Finding& finding);

// Whether a framework made this call for itself, as its pools do, rather than the user's own native or ctypes code.
bool is_frameworks_call(hostcode::Stack stack);

}  // namespace margay::check
