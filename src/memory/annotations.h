// What the program had said of its memory when a piece of work was submitted. It never changes.
#pragma once

#include "memory/permissions.h"
#include "memory/sub_allocations.h"

namespace margay::memory {

struct Annotations {
  PoolLayout pools;
  LaunchPermissions permissions;

  // Null outside the pools.
  const Span* span_at(Address address) const {
    const PoolLayout::Range* const range = pools.find(address);
    return range != nullptr ? range->value.get() : nullptr;
  }
  const SubAllocation* live_block_at(Address address) const {
    const Span* const span = span_at(address);
    return span != nullptr ? span->live_block() : nullptr;
  }
};

}  // namespace margay::memory
