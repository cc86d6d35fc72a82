#include "memory/translation_cache.h"

namespace margay::memory {
namespace {

TranslationCache::Entry entry_for(Allocation& allocation) {
  return {allocation.address.value(), allocation.reach, allocation.bytes, &allocation,
          allocation.read_only ? 0 : allocation.reach};
}

}  // namespace

void TranslationCache::keep_small(AllocationPtr& place, AllocationPtr allocation) {
  for (std::size_t index = 0; place && index < entries_.size(); ++index) {
    if (entries_[index].allocation == place.get()) owners_[index] = place;
  }
  place = std::move(allocation);
}

// Going from one small object to the next touches no count of references, which other workers would share.
const TranslationCache::Entry* TranslationCache::refill(std::size_t index, std::uint64_t start, std::uint64_t length) {
  if (small_.empty()) small_.resize(kSmallAllocations);
  AllocationPtr& small = small_[place_of_small(start)];
  AllocationPtr large;
  if (!small || start - small->address.value() >= small->reach || small->released) {
    AllocationPtr found = space_.find(Address(start));
    if (!found) return nullptr;
    if (found->reach > kSmallBytes || is_host_visible(found->kind)) {
      large = std::move(found);
    } else {
      keep_small(small, std::move(found));
    }
  }
  Allocation& allocation = large ? *large : *small;
  if (!may_use(allocation)) return nullptr;
  entries_[index] = entry_for(allocation);
  owners_[index] = std::move(large);
  return entries_[index].covers(start, length) ? &entries_[index] : nullptr;
}

bool TranslationCache::may_use(const Allocation& allocation) const {
  return space_.exact() || space_.is_reachable(allocation, device_);
}

void TranslationCache::forget_released() {
  generation_ = space_.generation();
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Allocation* const allocation = entries_[index].allocation;
    if (allocation == nullptr || (!allocation->released && may_use(*allocation))) continue;
    entries_[index] = {};
    owners_[index].reset();
  }
}

}  // namespace margay::memory
