// What the Python hooks say to the user, and what the pytest plugin asks of the checkers.
#pragma once

#include <string>

#include "check/reporter.h"

namespace margay::python {

// Called if the run checks.
void report_through(check::Reporter& reporter);

// Says what goes unchecked: in the result if the run checks, and else at once.
void add_caveat(const std::string& text);

}  // namespace margay::python
