#include "check/races/critical_sections.h"

#include <algorithm>
#include <cstring>

namespace margay::check::races {
namespace {

using Touch = CriticalSection::Touch;

// A missing fence concerns every access of a section, so its first few will do.
constexpr std::size_t kMostTouches = 8;
// More than the threads of a block, so that no one block decides.
constexpr std::uint32_t kMostWordsKept = 4096;

unsigned thread_of(unsigned warp, unsigned lane) {
  return (warp * kWarpSize) + lane;
}

Record of_lane(Record stamp, unsigned lane) {
  stamp.lanes = lane_bit(lane);
  stamp.words = 1;
  stamp.pattern = kWholeWord;
  return stamp;
}

void widen(std::optional<Reach>& reach, Reach wider) {
  reach = std::max(reach.value_or(wider), wider);
}

// The value of the word before and after the lane's store or atomic.
std::pair<std::uint64_t, std::uint64_t> change_by(const exec::Warp& warp, const exec::Access& access, unsigned lane) {
  const program::Instruction& instruction = *access.instruction;
  const std::uint64_t mask = UINT64_MAX >> (64 - (8 * access.bytes));
  const auto source = [&](unsigned i) {
    return i < instruction.source_count() ? instruction.source(i).get(warp.registers(), lane) & mask : 0;
  };
  std::uint64_t before = 0;
  std::memcpy(&before, access.at(lane), access.bytes);
  if (instruction.kind == isa::Kind::kStore) return {before, source(1)};
  return {before, instruction.site->combine(before, source(1), source(2), access.space) & mask};
}

bool has_heard_of(const CriticalSection& previous, const Record& now, const Accessor& accessor) {
  const Record& last = previous.touches.back().stamp;
  if (accessor.follows(last, now)) return true;
  const std::optional<Conflict> conflict = accessor.find_conflict(last, now, now.words);
  return !conflict || conflict->lacks_only_acquire;
}

std::vector<HeldLocks::Clash> clashes_if_swapped(const CriticalSection& previous, const CriticalSection& present) {
  Reach needed = present.cluster != 0 && present.cluster == previous.cluster ? kClusterReach : kDeviceReach;
  if (present.stamp.block == previous.stamp.block) needed = kBlockReach;
  std::vector<HeldLocks::Clash> clashes;
  for (const Touch& theirs : previous.touches) {
    for (const Touch& ours : present.touches) {
      const bool overlap = theirs.bytes < ours.bytes + ours.width && ours.bytes < theirs.bytes + theirs.width;
      // The next block gets the same bytes for its shared memory.
      const bool same_memory = theirs.allocation ? theirs.allocation == ours.allocation : needed != kDeviceReach;
      const bool ordered = ours.released >= needed && theirs.acquired >= needed;
      if (overlap && same_memory && !ordered && (theirs.stamp.mode.writes() || ours.stamp.mode.writes()))
        clashes.emplace_back(theirs, ours);
    }
  }
  return clashes;
}

}  // namespace

std::optional<CriticalSection> LockHistory::latest(const std::byte* lock) const {
  const Lock guard(mutex_);
  const auto found = latest_.find(lock);
  return found != latest_.end() ? std::optional(found->second) : std::nullopt;
}

void LockHistory::keep(CriticalSection section, Serial floor) {
  const Lock guard(mutex_);
  if (newest_ < floor) latest_.clear();
  newest_ = std::max<Serial>(newest_, section.stamp.block);
  const std::byte* const lock = section.lock;
  latest_.insert_or_assign(lock, std::move(section));
}

bool HeldLocks::may_take_one(const AccessSite& atomic) {
  return atomic.traits().polls && (atomic.gets_words_back || atomic.words_kept < kMostWordsKept);
}

void HeldLocks::abandon() {
  for (const auto& [thread, section] : held_) ++section.site->words_kept;
  held_.clear();
}

// After a barrier the whole block acts for a thread that holds a lock alone.
template <class Visit>
void HeldLocks::for_each_section(const BlockOrder& order, unsigned warp, LaneMask lanes, Visit visit) {
  if (CriticalSection& first = held_.begin()->second; held_.size() == 1 && order.has_met_since(first.stamp.epoch)) {
    visit(first, lanes);
    return;
  }
  for (const unsigned lane : Lanes(lanes)) {
    if (const auto own = held_.find(thread_of(warp, lane)); own != held_.end()) visit(own->second, lane_bit(lane));
  }
}

void HeldLocks::on_plain_access(const BlockOrder& order, const exec::Access& access, const Record& stamp) {
  for_each_section(order, stamp.warp, access.lanes, [&](CriticalSection& section, LaneMask lanes) {
    if (section.touches.size() == kMostTouches) return;
    const unsigned lane = first_lane(lanes);
    const Address allocation = access.allocation != nullptr ? access.allocation->address : Address();
    section.touches.push_back(
        {of_lane(stamp, lane), access.at(lane), access.bytes, allocation, access.offsets[lane], section.acquired});
  });
}

void HeldLocks::on_fence(const BlockOrder& order, unsigned warp, LaneMask lanes, const isa::MemoryForm& fence) {
  const Reach reach = order.reach_of(fence.scope);
  for_each_section(order, warp, lanes, [&](CriticalSection& section, LaneMask /*lanes*/) {
    if (isa::acquires(fence.order)) widen(section.acquired, reach);
    if (!isa::releases(fence.order)) return;
    for (Touch& touch : section.touches) widen(touch.released, reach);
  });
}

std::vector<HeldLocks::Clash> HeldLocks::on_strong_write(const exec::Warp& warp, const exec::Access& access,
                                                         const Record& stamp, const AccessSite* taker,
                                                         const BlockOrder& order, const Accessor& accessor,
                                                         LockHistory& history) {
  std::vector<Clash> clashes;
  const isa::Kind kind = access.instruction->kind;
  const bool is_word = access.instruction->memory.elements == 1 && access.bytes <= sizeof(std::uint64_t);
  if (!is_word || (kind != isa::Kind::kStore && kind != isa::Kind::kAtomic)) return clashes;
  const Reach reach = order.reach_of(access.scope);
  std::vector<const std::byte*> taken;
  for (const unsigned lane : Lanes(access.lanes)) {
    const std::byte* const lock = access.at(lane);
    const auto [before, after] = change_by(warp, access, lane);
    const auto own = held_.find(warp.thread_rank(lane));
    if (own != held_.end() && own->second.lock == lock && own->second.free_value == after) {
      CriticalSection section = std::move(held_.extract(own).mapped());
      set_once(section.site->gets_words_back);
      for (Touch& touch : section.touches) {
        if (isa::releases(access.order)) widen(touch.released, reach);
      }
      const std::optional<CriticalSection> previous =
          section.could_have_come_first ? history.latest(lock) : std::nullopt;
      if (previous) std::ranges::move(clashes_if_swapped(*previous, section), std::back_inserter(clashes));
      if (!section.touches.empty()) history.keep(std::move(section), accessor.floor);
    } else if (taker != nullptr && before != after && std::ranges::find(taken, lock) == taken.end()) {
      taken.push_back(lock);
      CriticalSection section{lock, before, of_lane(stamp, lane), order.cluster(), taker};
      if (isa::acquires(access.order)) section.acquired = reach;
      const std::optional<CriticalSection> previous = history.latest(lock);
      section.could_have_come_first =
          previous && previous->free_value == before && !has_heard_of(*previous, section.stamp, accessor);
      held_.insert_or_assign(warp.thread_rank(lane), std::move(section));
    }
  }
  return clashes;
}

}  // namespace margay::check::races
