// Checks asynchronous pipelines by the PTX memory model, whichever way the schedule ran. docs/pipelines.md has the
// rules.
//
// The race detector treats a bulk copy or a product as an access at the moment of its issue. This adds what that leaves
// out: completion, proxies, the phases of mbarriers, registers in flight, and the lifetime of a cluster's shared
// memory.
//
//   order, groups, mbarrier_rules    what each warp knows to be done or fenced
//   tile_history, hazard_report      shared memory
//   global_writes                    global memory and tensor maps
//   register_watch                   the registers of products
//   tensor_order, _history, _report  tensor memory
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_pipeline_checker(const Context& context);

}  // namespace margay::check
