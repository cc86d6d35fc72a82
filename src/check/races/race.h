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
    kSameValue,         // two stores of the same bytes
    kLacksOnlyAcquire,  // see Conflict
    kCopyInFlight,      // the earlier is an asynchronous copy that has not been waited for
    kFree,              // the later frees the memory
  };

  RacingAccess earlier;
  RacingAccess later;
  Circumstance circumstance = Circumstance::kNone;
  const memory::Allocation* allocation = nullptr;  // null for shared memory
  const exec::Launch* launch = nullptr;            // of shared memory
  std::uint64_t offset = 0;
  unsigned count = 1;
};

class RaceSink {
 public:
  virtual ~RaceSink() = default;
  // On the thread of the later access.
  virtual void on_race(const Race& race, const AccessSites& sites) = 0;
  virtual void on_caveat(std::string_view topic, const std::string& text) = 0;
};

}  // namespace margay::check::races
