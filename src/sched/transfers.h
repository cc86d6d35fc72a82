// Copies, memsets and frees, as actions. The caller has checked that each region lies inside its allocation.
#pragma once

#include "memory/address_space.h"
#include "sched/operation.h"

namespace margay::sched {

struct Fill {
  std::uint32_t value = 0;
  unsigned value_bytes = 1;  // 1, 2 or 4
};

// `staging` keeps a private copy of a pageable source alive.
Action copy_action(std::string_view call, Region to, Region from, const Extent& extent,
                   std::shared_ptr<void> staging = nullptr);
Action fill_action(std::string_view call, Region to, Fill fill, const Extent& extent);
// `release` is what freeing takes. It runs even after a fault.
Action free_action(std::string_view call, memory::AllocationPtr allocation, std::function<void()> release);

}  // namespace margay::sched
