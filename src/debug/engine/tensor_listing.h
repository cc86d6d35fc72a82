// Shows a block's tensor memory.
#pragma once

#include "debug/engine/thread.h"

namespace margay::debug {

// The allocations of the block in focus, and some cells, chosen by words such as "lane 32 column 8 columns 4 hex".
// Throws Error.
std::string list_tensor_memory(const Thread& focus, std::string_view words);

}  // namespace margay::debug
