#include "exec/held_phases.h"

#include <algorithm>

namespace margay::exec {

void HeldPhases::note_failed_test(const MbarrierRecord& mbarrier) {
  ++failed_tests_;
  if (std::ranges::count(awaited_, &mbarrier) == 0) awaited_.push_back(&mbarrier);
}

bool HeldPhases::is_overdue() const {
  // Many times what the warps of the largest cluster need to find that they all wait.
  constexpr unsigned kMostFailedTests = 8192;
  return failed_tests_ >= kMostFailedTests;
}

bool HeldPhases::release(AsyncCopies* copies) {
  bool released = !commits_.empty();
  for (const MbarrierRecord* mbarrier : awaited_) {
    const std::uint64_t phase = mbarrier->phase;
    while (copies != nullptr && mbarrier->phase == phase && copies->advance(*mbarrier)) released = true;
  }
  commits_.clear();
  awaited_.clear();
  failed_tests_ = 0;
  return released;
}

}  // namespace margay::exec
