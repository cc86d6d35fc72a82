#include "memory/translation_cache.h"

namespace margay::memory {
namespace {

// A prime, since allocations are evenly spaced. With the limit on their size, at most 8 MB are kept alive.
constexpr std::size_t kSmallAllocations = 2039;
constexpr std::uint64_t kSmallBytes = 4096;

// A pointer to the same allocation with a count of its own, so that copying it touches nothing of other workers'.
AllocationPtr with_own_count(AllocationPtr allocation) {
  Allocation* const plain = allocation.get();
  return {std::make_shared<AllocationPtr>(std::move(allocation)), plain};
}

}  // namespace

AllocationPtr TranslationCache::look_up(Address address) {
  if (small_.empty()) small_.resize(kSmallAllocations);
  AllocationPtr& known = small_[address.value() / kSmallBytes % kSmallAllocations];
  if (known && address - known->address < known->reach && !known->released) return known;
  AllocationPtr found = space_.find(address);
  if (!found || found->reach > kSmallBytes || is_host_visible(found->kind)) return found;
  known = with_own_count(std::move(found));
  return known;
}

const TranslationCache::Entry* TranslationCache::refill(std::size_t index, std::uint64_t start, std::uint64_t length) {
  AllocationPtr allocation = look_up(Address(start));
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
