// Advice about a kernel's own code and the shape of its launch. Each grid's time without one cost was worked out when
// it ended; here the run is replayed with those times, and the line that has the most of that cost is named.
#pragma once

#include "profile/model/advice.h"

namespace margay::profile {

// In no order.
std::vector<Advice> advise_on_kernels(const Run& run, const Timeline& timeline, std::span<const KernelTime> times,
                                      const card::Card& card);

}  // namespace margay::profile
