// Two unordered accesses to the same byte, with all that is needed to judge and explain them.
#pragma once

#include "check/races/record.h"
#include "check/races/sites.h"
#include "check/races/work_state.h"
#include "memory/allocation.h"

namespace margay::check::races {

// One of the two.
struct RacingAccess {
  std::shared_ptr<const WorkState> work;
  Mode mode;
  const AccessSite* site = nullptr;  // null unless a device thread made the access
  Serial block = 0;
  unsigned thread = 0;  // its rank in the block

  bool is_host() const { return work->kind == WorkState::Kind::kHostAccess; }
  Dim3 block_index() const { return work->origin->shape.grid.position_of(block - work->first); }
};

struct Race {
  enum class Circumstance : std::uint8_t {
    kNone,
    kSameValue,          // two stores of the same bytes
    kFollowsTwinStore,   // lanes stored the same bytes together, and the read is ordered after one of them
    kUnusedValue,        // the threads that read do nothing with the value
    kStoreWaitsForLoad,  // the loaded value goes through a collective of the warp, and the store follows that
    kLacksOnlyAcquire,   // see Conflict
    kPolledWord,         // the later is a strong access to a word that its block has polled
    kLockLacksAcquire,   // they held a lock in the other order, and the later has no fence after taking it
    kLockLacksRelease,   // likewise, but the earlier has none before freeing it
    kUnfencedSetUp,      // the earlier is mbarrier.init, and a relaxed barrier of the cluster lies between
    kCopyInFlight,       // the earlier is an asynchronous copy that has not been waited for
    kFree,               // the later frees the memory
    kStaleValue,         // they are ordered, but one is a read through the read-only path
  };

  RacingAccess earlier;
  RacingAccess later;
  Circumstance circumstance = Circumstance::kNone;
  const memory::Allocation* allocation = nullptr;  // null for shared memory
  const exec::Launch* launch = nullptr;            // of shared memory
  std::uint64_t offset = 0;
  unsigned count = 1;
  // Of the later's block.
  const program::Instruction* last_barrier = nullptr;
  bool later_has_read_flags = false;

  // Whether the earlier is a copy whose call had returned, with the bytes only staged, before the later was submitted.
  bool follows_staged_copy() const {
    const Serial returned = earlier.work->returned_before;
    return returned != 0 && later.work->root->first >= returned;
  }
  // Whether the earlier is in a grid that the later's was allowed to overlap.
  bool precedes_dependency_wait() const {
    return later.site != nullptr && earlier.work->is_known_to(later.work->prerequisites);
  }
};

class RaceSink {
 public:
  virtual ~RaceSink() = default;
  // On the thread of the later access.
  virtual void on_race(const Race& race, const AccessSites& sites) = 0;
  virtual void on_caveat(std::string_view topic, const std::string& text) = 0;
};

}  // namespace margay::check::races
