// Whoever is making the access at hand: answers "did that happen before me", and collects the conflicts.
//
// The answer comes from the hierarchy, cheapest first: the block's barriers, the work that was complete when this grid
// started, and only then what each lane has acquired.
#pragma once

#include <optional>
#include <vector>

#include "check/races/block_order.h"
#include "check/races/timeline.h"

namespace margay::check::races {

// Two accesses to one byte that nothing orders.
struct Conflict {
  Record earlier;
  unsigned earlier_lane = 0;
  unsigned lane = 0;
  std::uint64_t offset = 0;  // in the allocation or in shared memory
  LaneMask lanes = 0;        // all those of the later access that conflict with `earlier`
  LaneMask earlier_lanes = lane_bit(earlier_lane);
  // No race, but one kernel both writes the bytes and reads them through the read-only path.
  bool is_ordered = false;
  // The later thread has read a flag that was raised after the earlier access, and lacks only the fence.
  bool lacks_only_acquire = false;
};

// What a shadow cell needs in order to tell which of its records can go.
struct HistoryContext {
  const WorkState& work;  // whose record is being added
  WorkCache& work_cache;
  Budget& budget;
  Serial floor = work_cache.floor();
};

class Accessor : public HistoryContext {
 public:
  // `block` is null for a transfer or the host.
  Accessor(const HistoryContext& context, const BlockOrder* block, std::vector<Conflict>& conflicts)
      : HistoryContext(context), block_(block), conflicts_(conflicts) {}

  // Whether all of `earlier` plainly precedes all of `now`. If not, it may still, lane by lane.
  bool follows(const Record& earlier, const Record& now) const {
    if (earlier.block == now.block) return block_ == nullptr || block_->orders(earlier, now);
    return earlier.block < floor || follows_other_block(earlier, now.warp);
  }

  // Compares them lane by lane on `words` of the cell.
  std::optional<Conflict> find_conflict(const Record& earlier, const Record& now, WordMask words) const;
  void add(const Conflict& conflict) const { conflicts_.push_back(conflict); }

 private:
  bool follows_other_block(const Record& earlier, unsigned warp) const;
  LaneMask lanes_known(const VectorClock& knowledge, const Record& earlier) const;
  bool has_observed(const Record& earlier, unsigned earlier_lane, unsigned warp, unsigned lane) const;

  const BlockOrder* block_;
  std::vector<Conflict>& conflicts_;
};

}  // namespace margay::check::races
