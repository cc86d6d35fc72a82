// The names of kernels. A template's can run to pages, and differ from the next one's only near the end.
#pragma once

#include <span>

#include "profile/run.h"

namespace margay::profile {

// Gives each a short name that no other has. A name that is short already stays. Of a long one only the function's own
// name is kept; and if several have that, each leads with what sets it apart: "[float] DeviceScanKernel".
void give_short_names(std::span<KernelProfile> kernels);

// Whether --kernel chooses it: its name holds one of the words, or there are none.
bool is_chosen(std::string_view name, std::span<const std::string> words);

}  // namespace margay::profile
