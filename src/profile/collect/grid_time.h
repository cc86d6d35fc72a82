// How long a grid takes: as long as its slowest block, or as its tightest bound on throughput. Each remedy's time is
// the same reckoning with that one cost removed.
#pragma once

#include "exec/launch.h"
#include "profile/collect/load.h"

namespace margay::profile {

// Also fills in the node's counts and estimates.
GridCosts estimate_grid(const GridLoad& load, const exec::Launch& launch, const Occupancy& occupancy, const L2Cache& l2,
                        Node& node);

}  // namespace margay::profile
