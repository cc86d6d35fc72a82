// The memory checker's findings for library calls, in the terms of the library's manual.
#pragma once

#include "check/objects.h"
#include "check/reporter.h"

namespace margay::check {

// Reports an argument that a kernel of the library could not have used.
void check_argument(Reporter& reporter, const Objects& objects, const sched::Operation& operation,
                    const sched::Effect& effect);

void report_pointer_mode(Reporter& reporter, const Objects& objects, const sched::FailedCall& call);

}  // namespace margay::check
