// Tells which pass of its loops a thread is in, so that one __syncthreads reached in different passes is two barriers.
//
// Counting needs a look at every instruction, so it is done only for the rare loops in which a branch that may differ
// between threads can take a thread past a barrier and into the next pass.
#pragma once

#include <map>
#include <vector>

#include "base/mutex.h"
#include "exec/warp.h"

namespace margay::check {

class LoopPasses {
 public:
  // The passes that a thread has completed of each counted loop that it is in.
  using Counts = std::vector<std::uint32_t>;

  bool counts_in(const program::Function& function) { return !counted_loops(function).empty(); }

  static void on_warp_start(exec::Warp& warp);
  // `lanes` have entered a function for which counts_in() holds.
  void on_enter(exec::Warp& warp, const exec::Frame& frame, LaneMask lanes);
  static void on_latch(exec::Warp& warp, const program::Instruction& latch, LaneMask lanes);

  static Counts of(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);

 private:
  using Loops = std::vector<const program::Loop*>;

  const Loops& counted_loops(const program::Function& function);
  Loops find_counted_loops(const program::Code& code) MARGAY_REQUIRES(mutex_);
  bool may_wait(const program::Instruction& instruction) MARGAY_REQUIRES(mutex_);

  SharedMutex mutex_;
  std::map<const program::Function*, Loops> counted_ MARGAY_GUARDED_BY(mutex_);
  std::map<const program::Function*, bool> has_barrier_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::check
