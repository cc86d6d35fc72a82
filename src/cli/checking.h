// The steps of `margay check`, for the commands and modes that repeat or embed them.
#pragma once

#include "cli/job.h"

namespace margay::cli {

// A command's own options, and then those that choose and tune the checkers.
std::vector<Option> with_checker_options(std::vector<Option> own);

// The "check" section of a Job's options. Throws Error.
session::Json checker_options(const Arguments& arguments);

// {"findings", "notes", "caveats", "suppressed"}, with those of any margay that the program started.
session::Json findings_of(const Outcome& outcome, const Arguments& arguments);

// Prints the report, and writes suppressions if they were asked for.
void present(const Arguments& arguments, const session::Json& result);

}  // namespace margay::cli
