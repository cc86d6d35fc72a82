// Puts a race into words: both accesses, and which synchronisation is missing between them.
#pragma once

#include "check/races/race.h"

namespace margay::check::races {

// A write comes before a read, so that the finding does not depend on which happened first.
Finding explain(const Race& race, const AccessSites& sites);

}  // namespace margay::check::races
