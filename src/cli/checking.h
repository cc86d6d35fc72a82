// The steps of `margay check`, for the commands and modes that repeat or embed them.
#pragma once

#include "cli/job.h"

namespace margay::cli {

// A command's own options, and then those that choose and tune the checkers.
std::vector<Option> with_checker_options(std::vector<Option> own);

// The "check" section of a Job's options. Throws Error.
session::Json checker_options(const Arguments& arguments);

// Has the job print a line for each finding as it is made, so that a run which is killed leaves them in its log.
void announce_findings(Job& job);

// {"findings", "notes", "caveats", "suppressed", "unused_suppressions"}, with those of any margay that the program
// started.
session::Json findings_of(const Outcome& outcome, const Arguments& arguments);

// Prints the report, and writes suppressions if they were asked for.
void present(const Arguments& arguments, const session::Json& result);

}  // namespace margay::cli
