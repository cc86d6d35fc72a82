// The time of work that is not a kernel of the program's.
#pragma once

#include "card/card.h"
#include "profile/run.h"
#include "sched/operation.h"

namespace margay::profile {

// A library call, whose kernels margay does not see: its arithmetic at the card's peak rate, or its arguments crossing
// the memory bus once, whichever is longer. A real call takes longer, and a small one much longer.
LibraryCalls estimate_roofline(const sched::Action& action, const card::Card& card);

// A copy or a memset: its bytes, at the speed of the slowest link that they cross.
Copies estimate_copy(const sched::Action& action, const card::Card& card);

}  // namespace margay::profile
