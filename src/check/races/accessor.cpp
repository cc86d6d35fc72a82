#include "check/races/accessor.h"

namespace margay::check::races {

bool Accessor::follows_other_block(const Record& earlier, unsigned warp) const {
  if (work_cache.precedes(earlier.block, work)) return true;
  if (block_ == nullptr) return false;
  if (block_->has_awaited_prerequisites(warp) && work_cache.is_prerequisite(earlier.block, work)) return true;
  return earlier.epoch < block_->clocks().known.at(keys::block(earlier.block));
}

LaneMask Accessor::lanes_known(const VectorClock& knowledge, const Record& earlier) const {
  if (knowledge.empty()) return 0;
  if (earlier.epoch < knowledge.at(keys::block(earlier.block))) return kAllLanes;
  if (earlier.epoch < knowledge.at(keys::warp(earlier.block, earlier.warp))) return kAllLanes;
  LaneMask known = 0;
  if (const PerLane<Epoch>* epochs = knowledge.row_at(keys::threads(earlier.block, earlier.warp))) {
    const LaneMask makers = earlier.mode.is_whole_warp() ? kAllLanes : earlier.lanes;
    for (const unsigned lane : Lanes(makers)) known |= earlier.epoch < (*epochs)[lane] ? lane_bit(lane) : 0;
    if (known != 0 && earlier.mode.is_whole_warp()) return kAllLanes;
  }
  if (known == earlier.lanes || work.owns(earlier.block)) return known;
  const WorkState* const other = work_cache.find(earlier.block);
  return other == nullptr || other->is_known_to(knowledge) ? kAllLanes : known;
}

bool Accessor::has_observed(const Record& earlier, unsigned earlier_lane, unsigned warp, unsigned lane) const {
  if (block_ == nullptr) return false;
  for (const ThreadClocks* clocks : {&block_->clocks(), block_->clocks_of(warp, lane)}) {
    for (unsigned reach = 0; clocks != nullptr && reach < kReaches; ++reach) {
      if (has_lane(lanes_known(clocks->observed[reach], earlier), earlier_lane)) return true;
    }
  }
  return false;
}

std::optional<Conflict> Accessor::find_conflict(const Record& earlier, const Record& now, WordMask words) const {
  LaneMask unknown = earlier.lanes & ~lanes_known(work.base, earlier);
  if (block_ != nullptr && unknown != 0) unknown &= ~lanes_known(block_->clocks().known, earlier);
  if (unknown == 0) return std::nullopt;

  const ThreadClocks* last_clocks = nullptr;
  LaneMask known_by_lane = 0;
  const auto unknown_to = [&](unsigned lane) {
    if (block_ == nullptr) return unknown;
    if (const ThreadClocks* clocks = block_->clocks_of(now.warp, lane); clocks != last_clocks) {
      last_clocks = clocks;
      known_by_lane = clocks != nullptr ? lanes_known(clocks->known, earlier) : 0;
    }
    const LaneMask synced = earlier.block == now.block ? block_->lanes_synced_before(earlier, now.warp, lane) : 0;
    return unknown & ~known_by_lane & ~synced;
  };

  std::optional<Conflict> conflict;
  LaneMask conflicting = 0;
  LaneMask earlier_conflicting = 0;
  const unsigned pattern = earlier.pattern & now.pattern;
  // Lanes of a word or more cover whole words, so one byte of each will do.
  const bool by_byte = earlier.stride % kWordBytes != 0 || now.stride % kWordBytes != 0;
  for (const unsigned word : Lanes(words & earlier.words & now.words)) {
    for (const unsigned position : Lanes(by_byte ? pattern : lane_bit(first_lane(pattern)))) {
      const unsigned byte = (word * kWordBytes) + position;
      const LaneMask theirs = earlier.lanes_at(byte) & unknown;
      for (const unsigned lane : Lanes(theirs != 0 ? now.lanes_at(byte) : 0)) {
        const LaneMask unordered = theirs & unknown_to(lane);
        if (unordered == 0) continue;
        conflicting |= lane_bit(lane);
        earlier_conflicting |= unordered;
        if (!conflict) conflict = Conflict{earlier, first_lane(unordered), lane, byte};
      }
    }
  }
  if (conflict) {
    conflict->lanes = conflicting;
    conflict->earlier_lanes = earlier_conflicting;
    conflict->lacks_only_acquire = has_observed(earlier, conflict->earlier_lane, now.warp, conflict->lane);
  }
  return conflict;
}

}  // namespace margay::check::races
