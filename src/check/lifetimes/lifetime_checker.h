// Uses after free of memory that CUDA still has an address for, so that no access fails:
//
//   - pageable host memory that a graph's copy names, once it has been freed or its function has returned;
//   - a graph's own allocation, between its free and the next run of its allocation node;
//   - registered host memory whose pages have been unmapped. A GPU goes on using the old pages, whatever the program
//     has since put at their address.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_lifetime_checker(const Context& context);

}  // namespace margay::check
