// Finds a clusterlaunchcontrol.try_cancel that follows one which was seen to fail. PTX leaves that undefined.
//
// Requests may overlap, so a failure counts as seen only once the same thread has tested the response. A warp is traced
// only from its first failure on, which is near its end.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_cancellation_checker(const Context& context);

}  // namespace margay::check
