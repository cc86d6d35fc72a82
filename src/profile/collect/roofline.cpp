#include "profile/collect/roofline.h"

#include <algorithm>

#include "card/timing.h"
#include "profile/peaks.h"

namespace margay::profile {

LibraryCalls estimate_roofline(const sched::Action& action, const card::Card& card) {
  LibraryCalls call = {.count = 1, .flops = action.floating_point_operations};
  for (const sched::Effect& effect : action.effects) {
    if (effect.fits()) call.bytes += effect.extent.bytes() * (effect.use == sched::Use::kUpdate ? 2 : 1);
  }
  const double arithmetic_us = call.flops / peak_flops_per_us(action.arithmetic, card);
  const double memory_us = static_cast<double>(call.bytes) / dram_bytes_per_us(card);
  call.estimated_us = std::max(arithmetic_us, memory_us);
  call.memory_bound_us = memory_us >= arithmetic_us ? memory_us : 0;
  if (action.arithmetic == sched::Arithmetic::kSingle) {
    call.unit = Bound::kIssue;
  } else {
    call.unit = action.arithmetic == sched::Arithmetic::kDouble ? Bound::kFp64 : Bound::kTensor;
  }
  return call;
}

Copies estimate_copy(const sched::Action& action, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  double bytes_per_us = dram_bytes_per_us(card) / static_cast<double>(action.effects.size());
  for (const sched::Effect& effect : action.effects) {
    const memory::Allocation* const allocation = effect.region.allocation.get();
    if (allocation != nullptr && !memory::is_page_locked(allocation->kind)) continue;
    const double bytes_per_ns = allocation != nullptr ? timing.pinned_bytes_per_ns : timing.pageable_bytes_per_ns;
    bytes_per_us = std::min(bytes_per_us, bytes_per_ns * 1e3);
  }
  const std::uint64_t bytes = action.effects.front().extent.bytes();
  return {1, bytes, timing.copy_latency_us + (static_cast<double>(bytes) / bytes_per_us)};
}

}  // namespace margay::profile
