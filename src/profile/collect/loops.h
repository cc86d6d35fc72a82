// Whether a loop's passes could each have a thread, as far as its registers tell. Memory may still tie them.
#pragma once

#include <vector>

#include "program/code.h"

namespace margay::profile {

// False if threads meet, wait or launch inside it, or if a pass needs the last one's result for more than counting or
// accumulating, as in x = f(x) or p = p->next.
bool passes_can_part(const program::Code& code, const program::Loop& loop);

// For each loop, whether leaving it depends on the size of the grid, so that more blocks would each make fewer passes.
std::vector<bool> find_grid_stride_loops(const program::Code& code);

}  // namespace margay::profile
