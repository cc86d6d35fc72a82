// The phases of mbarriers that a cluster's copies and commits could end, but which its warps do not see yet.
//
// In kernels that use tensor memory, all warps often watch the mbarriers that one of them drives, as in CuTe's
// tutorials. Nothing stops that one from getting two phases ahead, except that its copies and products take time. So
// there they take until every warp of the cluster waits. A test of such a phase stands still until then and never
// fails, so that a program cannot tell this from a warp that was not scheduled.
#pragma once

#include <set>

#include "exec/async_copies.h"

namespace margay::exec {

class HeldPhases {
 public:
  // The others see its arrival at once, and the warp that has committed sees it last.
  void note_commit(const Warp& warp, const MbarrierRecord& mbarrier) { commits_.emplace(&warp, &mbarrier); }
  bool hides(const Warp& warp, const MbarrierRecord& mbarrier) const { return commits_.contains({&warp, &mbarrier}); }
  void note_failed_test(const MbarrierRecord& mbarrier);
  // Counts instructions that the cluster has run, for one in which some warp never waits.
  void note_work(std::int32_t instructions);
  bool is_overdue() const;

  // Lets each awaited mbarrier go on by a phase. Returns whether a test may now pass. `copies` may be null.
  bool release(AsyncCopies* copies);

 private:
  std::set<std::pair<const Warp*, const MbarrierRecord*>> commits_;
  std::vector<const MbarrierRecord*> awaited_;
  std::int32_t work_ = 0;  // since a test failed
};

}  // namespace margay::exec
