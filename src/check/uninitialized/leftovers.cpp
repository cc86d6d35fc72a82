#include "check/uninitialized/leftovers.h"

#include <algorithm>

#include "check/uninitialized/shadows.h"
#include "memory/annotations.h"

namespace margay::check {
namespace {

void settle_block(const memory::SubAllocation& block, const memory::Allocation& allocation) {
  GlobalShadow* const shadow = allocation.attachments.find<GlobalShadow>();
  // The host's writes cannot be seen.
  if (!block.leftovers || shadow == nullptr || is_host_visible(allocation.kind)) return;
  std::call_once(block.leftovers->settled, [&] {
    for (const auto& [first, last] : block.leftovers->ranges) {
      const Address begin = std::max(first, allocation.address);
      const Address end = std::min(last, allocation.address + allocation.size);
      if (begin < end) shadow->memory.set(begin - allocation.address, end - begin, Taint::unset());
    }
  });
}

}  // namespace

void unset_leftovers(const memory::Annotations& annotations, const exec::Access& access) {
  const Address base = access.allocation->address;
  const memory::PoolLayout::Range* range = annotations.pools.first_from(base);
  if (range == nullptr || range->begin >= base + access.allocation->size) return;
  range = nullptr;
  for (const unsigned lane : Lanes(access.lanes)) {
    const Address address = base + access.offsets[lane];
    if (range != nullptr && range->begin <= address && address < range->end) continue;
    range = annotations.pools.find(address);
    const memory::SubAllocation* const block = range != nullptr ? range->value->live_block() : nullptr;
    if (block != nullptr) settle_block(*block, *access.allocation);
  }
}

void unset_leftovers(const memory::Annotations& annotations, const sched::Effect& effect) {
  if (!effect.fits() || effect.use == sched::Use::kFree) return;
  const Address begin = effect.region.address;
  annotations.pools.for_each(begin, begin + effect.span(), [&](const memory::PoolLayout::Range& range) {
    if (const memory::SubAllocation* block = range.value->live_block()) settle_block(*block, *effect.region.allocation);
  });
}

}  // namespace margay::check
