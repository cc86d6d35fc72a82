// How a launch fills the device, and how it could fill it better.
#pragma once

#include "card/launch_rules.h"
#include "profile/costs.h"

namespace margay::profile {

Occupancy occupancy_of(const card::Card& card, const card::KernelNeeds& needs, const card::LaunchShape& shape);

// The same threads with what limits them out of the way: in larger blocks if theirs are small, or else with less shared
// memory or half the registers. It is `shape`'s own if there is no such limit.
Occupancy raised_occupancy(const card::Card& card, const card::KernelNeeds& needs, const card::LaunchShape& shape);

}  // namespace margay::profile
