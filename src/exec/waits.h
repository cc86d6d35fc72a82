// Who stands where, and waits for what, in words: for deadlocks, Ctrl-C and the debugger.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "exec/cluster.h"

namespace margay::exec {

// The threads of one grid that stand at one place for one reason.
struct Standing {
  std::shared_ptr<const Origin> origin;
  program::CodePlace place;
  Wait wait = Wait::kNone;
  std::string reason;                        // "at a barrier, which 32 threads of the block have not reached"
  const MbarrierRecord* mbarrier = nullptr;  // that the first of them waits for
  std::uint64_t threads = 0;
  std::uint64_t blocks = 0;
  Dim3 first_block;
  Dim3 first_thread;
};

// For a loop, the instruction that polls.
program::CodePlace place_of(const Group& group);
// Null unless the group polls one.
const MbarrierRecord* awaited_mbarrier(const Warp& warp, const Group& group);
std::string describe_wait(Warp& warp, const Group& group);

// Those that spin or wait for children come first: the barriers are usually waiting for them.
std::vector<Standing> survey(std::span<Cluster* const> clusters);

// A line for each.
std::string describe(std::span<const Standing> standings);

}  // namespace margay::exec
