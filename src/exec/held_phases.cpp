#include "exec/held_phases.h"

#include <algorithm>

namespace margay::exec {

void HeldPhases::note_failed_test(const MbarrierRecord& mbarrier) {
  if (std::ranges::count(awaited_, &mbarrier) == 0) awaited_.push_back(&mbarrier);
}

void HeldPhases::note_work(std::int32_t instructions) {
  if (!awaited_.empty()) work_ += instructions;
}

bool HeldPhases::is_overdue() const {
  // Far more than a card runs during a copy, and more than two slices, so that one busy warp's turn is not enough.
  constexpr std::int32_t kMostWork = 1 << 17;
  return work_ >= kMostWork;
}

bool HeldPhases::release(AsyncCopies* copies) {
  bool released = !commits_.empty();
  for (const MbarrierRecord* mbarrier : awaited_) {
    const std::uint64_t phase = mbarrier->phase;
    while (copies != nullptr && mbarrier->phase == phase && copies->advance(*mbarrier)) released = true;
  }
  commits_.clear();
  awaited_.clear();
  work_ = 0;
  return released;
}

}  // namespace margay::exec
