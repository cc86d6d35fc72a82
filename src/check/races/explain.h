// Puts a race into words: both accesses, and which synchronisation is missing between them.
#pragma once

#include "check/races/race.h"

namespace margay::check::races {

Kind kind_of(const Race& race);

// 0 within a warp, 1 within a block, and otherwise 2. What orders a wider race orders the narrower ones too.
unsigned distance_of(const Race& race);

// A write comes before a read, so that the finding does not depend on which happened first.
Finding explain(const Race& race, const AccessSites& sites);

}  // namespace margay::check::races
