// What a deadlock's report says of the mbarriers that threads wait for.
#pragma once

#include <span>

#include "check/finding.h"
#include "exec/waits.h"

namespace margay::check {

// Adds the lines that feed each mbarrier, and a hint. It does nothing if no thread waits for one.
void explain_mbarrier_hangs(std::span<const exec::Standing> standings, Finding& finding);

}  // namespace margay::check
