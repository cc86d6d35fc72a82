#include "memory/translation_cache.h"

namespace margay::memory {

const TranslationCache::Entry* TranslationCache::refill(std::size_t index, std::uint64_t start, std::uint64_t length) {
  AllocationPtr allocation = space_.find(Address(start));
  if (!allocation || !may_use(*allocation)) return nullptr;
  entries_[index] = {allocation->address.value(), allocation->reach, allocation->bytes, allocation.get(),
                     allocation->read_only ? 0 : allocation->reach};
  owners_[index] = std::move(allocation);
  return entries_[index].covers(start, length) ? &entries_[index] : nullptr;
}

bool TranslationCache::may_use(const Allocation& allocation) const {
  return space_.exact() || space_.is_reachable(allocation, device_);
}

void TranslationCache::forget_released() {
  generation_ = space_.generation();
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    if (!owners_[index] || (!owners_[index]->released && may_use(*owners_[index]))) continue;
    entries_[index] = {};
    owners_[index].reset();
  }
}

}  // namespace margay::memory
