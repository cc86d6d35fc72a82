// The time of a library call, whose kernels margay does not see: its arithmetic at the card's peak rate, or its
// arguments crossing the memory bus once, whichever is longer. A real call takes longer, and a small one much longer.
#pragma once

#include "card/card.h"
#include "profile/run.h"
#include "sched/operation.h"

namespace margay::profile {

LibraryCalls estimate_roofline(const sched::Action& action, const card::Card& card);

}  // namespace margay::profile
