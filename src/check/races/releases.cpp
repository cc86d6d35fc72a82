#include "check/races/releases.h"

namespace margay::check::races {
namespace {

constexpr std::uint64_t kWholeDevice = 0;

std::uint64_t audience(const BlockOrder& block, unsigned reach) {
  if (reach == kDeviceReach) return kWholeDevice;
  return ((reach == kBlockReach ? block.serial() : block.cluster()) * kReaches) + reach;
}

bool applies(const BlockOrder& block, unsigned reach) {
  return reach != kClusterReach || block.cluster() != 0;
}

// An atomic whose result is not used tells its thread nothing.
bool sees(const exec::Access& access, Mode mode) {
  return !mode.writes() || mode.has(Mode::kObserves) || isa::acquires(access.order);
}

}  // namespace

void Releases::acquire(BlockOrder& block, unsigned warp, const exec::Access& access, Mode mode) {
  if (!in_use_ || !sees(access, mode)) return;
  const Lock lock(mutex_);
  if (access.pattern == exec::Pattern::kUniform) {
    acquire_lanes(block, warp, access, access.lanes);
    return;
  }
  for (const unsigned lane : Lanes(access.lanes)) acquire_lanes(block, warp, access, lane_bit(lane));
}

// All of `lanes` have the same address.
void Releases::acquire_lanes(BlockOrder& block, unsigned warp, const exec::Access& access, LaneMask lanes) const {
  const std::uint64_t start = access.offsets[first_lane(lanes)];
  const Reach limit = block.reach_of(access.scope);
  ThreadClocks seen;
  bool any = false;
  for (std::uint64_t offset = start; offset < start + access.bytes; offset += kWordBytes) {
    const auto location = locations_.find(offset);
    if (location == locations_.end()) continue;
    for (unsigned reach = 0; reach <= limit; ++reach) {
      const auto released = location->second.by_audience.find(audience(block, reach));
      if (!applies(block, reach) || released == location->second.by_audience.end()) continue;
      (isa::acquires(access.order) ? seen.known : seen.observed[reach]).join(released->second);
      any = true;
    }
  }
  if (any) block.learn(warp, lanes, seen);
}

VectorClock Releases::release(BlockOrder& block, unsigned warp, const exec::Access& access, Mode mode) {
  if (access.kind == exec::AccessKind::kRead) return {};
  const bool gives = isa::releases(access.order) || block.has_fenced();
  if (!gives && (!in_use_ || access.kind == exec::AccessKind::kAtomic)) return {};
  const Lock lock(mutex_);
  VectorClock all;
  for (const unsigned lane : Lanes(access.lanes)) {
    // A lane of an atomic sees what the lanes before it have released.
    if (sees(access, mode) && lane != first_lane(access.lanes)) acquire_lanes(block, warp, access, lane_bit(lane));
    const VectorClock released = release_lane(block, warp, access, lane);
    if (access.scope == isa::Scope::kSys) all.join(released);
  }
  return all;
}

VectorClock Releases::release_lane(BlockOrder& block, unsigned warp, const exec::Access& access, unsigned lane) {
  const bool ordered = isa::releases(access.order);
  VectorClock everything = ordered ? block.snapshot(warp, lane_bit(lane)) : VectorClock();
  ByReach given;
  for (unsigned reach = 0; reach <= block.reach_of(access.scope); ++reach) {
    if (!applies(block, reach)) continue;
    given[reach] = ordered ? everything : block.fenced(warp, lane, static_cast<Reach>(reach));
    if (reach != kBlockReach && !given[reach].empty()) block.publish();
  }

  const VectorClock::Key thread = keys::threads(block.serial(), warp) + lane;
  const std::uint64_t start = access.offsets[lane];
  for (std::uint64_t offset = start; offset < start + access.bytes; offset += kWordBytes) {
    if (access.kind == exec::AccessKind::kWrite) {
      const auto old = locations_.find(offset);
      if (old != locations_.end() && old->second.releasing_thread != thread) locations_.erase(old);
    }
    if (given[kBlockReach].empty()) continue;
    in_use_ = true;
    Location& location = locations_[offset];
    if (ordered) location.releasing_thread = thread;
    for (unsigned reach = 0; reach < kReaches; ++reach) {
      if (!given[reach].empty()) location.by_audience[audience(block, reach)].join(given[reach]);
    }
  }
  if (ordered || access.scope != isa::Scope::kSys) return everything;
  VectorClock for_host = block.fenced(warp, lane, kHostReach);
  // The last block often raises the flag for others that have fenced for the system themselves.
  if (block.work().has_system_fence) for_host.join(block.acquired(warp, lane));
  return for_host;
}

void Releases::clear() {
  if (!in_use_) return;
  const Lock lock(mutex_);
  in_use_ = false;
  locations_.clear();
}

}  // namespace margay::check::races
