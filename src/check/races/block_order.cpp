#include "check/races/block_order.h"

#include <algorithm>
#include <utility>

namespace margay::check::races {
namespace {

PerLane<Epoch> only(const PerLane<Epoch>& epochs, LaneMask lanes) {
  PerLane<Epoch> kept{};
  for (const unsigned lane : Lanes(lanes)) kept[lane] = epochs[lane];
  return kept;
}

void set_lanes(PerLane<Epoch>& epochs, LaneMask lanes, Epoch epoch) {
  for (const unsigned lane : Lanes(lanes)) epochs[lane] = epoch;
}

}  // namespace

void BlockOrder::WarpDetails::clear_clocks() {
  if (!std::exchange(has_clocks, false)) return;
  lane_clocks = {};
  fence_epochs = {};
}

void BlockOrder::start(WorkState& work, Serial serial, Serial cluster, unsigned warps) {
  work_ = &work;
  serial_ = serial;
  cluster_ = cluster;
  epoch_ = 1;
  barrier_epoch_ = 1;
  busy_warps_ = 0;
  awaiting_warps_ = 0;
  has_fenced_ = false;
  published_ = false;
  std::fill_n(warp_epochs_.begin(), warps, 0);
}

// Whoever waits for the grid learns what its threads had acquired from other grids.
void BlockOrder::end() {
  if (!published_) work_->seal(serial_);
  VectorClock acquired;
  const auto keep = [&](VectorClock known) {
    keys::forget_blocks(known, work_->first, work_->first + work_->blocks);
    acquired.join(known);
  };
  if (!clocks_.known.empty()) keep(clocks_.known);
  clocks_ = {};
  for (const unsigned warp : Lanes(std::exchange(detailed_warps_, 0))) {
    WarpDetails& details = *details_[warp];
    const ThreadClocks* previous = nullptr;
    for (const ClocksPtr& clocks : details.lane_clocks) {
      if (clocks && clocks.get() != std::exchange(previous, clocks.get())) keep(clocks->known);
    }
    details.lane_sync_epochs.reset();
    details.clear_clocks();
  }
  if (acquired.empty()) return;
  const Lock lock(work_->acquired_lock);
  work_->acquired.join(acquired);
}

Reach BlockOrder::reach_of(isa::Scope scope) const {
  if (scope >= isa::Scope::kGpu) return kDeviceReach;
  return scope == isa::Scope::kCluster && cluster_ != 0 ? kClusterReach : kBlockReach;
}

BlockOrder::WarpDetails& BlockOrder::details_of(unsigned warp) {
  if (!details_[warp]) details_[warp] = std::make_unique<WarpDetails>();
  detailed_warps_ |= lane_bit(warp);
  return *details_[warp];
}

LaneMask BlockOrder::lanes_synced_before(const Record& earlier, unsigned warp, unsigned lane) const {
  const WarpDetails* const details = has_lane(detailed_warps_, warp) ? details_[warp].get() : nullptr;
  if (earlier.warp != warp) return 0;
  LaneMask synced = lane_bit(lane);
  if (details == nullptr || !details->lane_sync_epochs) return synced;
  for (const unsigned other_lane : Lanes(earlier.lanes)) {
    if (earlier.epoch < (*details->lane_sync_epochs)[lane][other_lane]) synced |= lane_bit(other_lane);
  }
  return synced;
}

void BlockOrder::raise_lanes(VectorClock& knowledge, unsigned warp, const PerLane<Epoch>& epochs) const {
  if (!has_lane(busy_warps_, warp)) return;
  if (std::ranges::count(epochs, epochs[0]) == kWarpSize) {
    knowledge.raise(keys::warp(serial_, warp), epochs[0]);
  } else {
    knowledge.raise_row(keys::threads(serial_, warp), epochs);
  }
}

ThreadClocks BlockOrder::gather(unsigned warp, LaneMask lanes) const {
  ThreadClocks all;
  if (!has_lane(detailed_warps_, warp) || !details_[warp]->has_clocks) return all;
  const WarpDetails& details = *details_[warp];
  const ThreadClocks* previous = nullptr;
  for (const unsigned lane : Lanes(lanes)) {
    const ThreadClocks* const clocks = details.lane_clocks[lane].get();
    if (clocks != nullptr && clocks != std::exchange(previous, clocks)) all.join(*clocks);
  }
  for (unsigned reach = 0; reach < kFenceReaches; ++reach) {
    raise_lanes(all.fenced[reach], warp, only(details.fence_epochs[reach], lanes));
  }
  return all;
}

void BlockOrder::assign(unsigned warp, LaneMask lanes, const ClocksPtr& clocks) {
  WarpDetails& details = details_of(warp);
  details.has_clocks = true;
  for (const unsigned lane : Lanes(lanes)) details.lane_clocks[lane] = clocks;
}

// Calls `change(clocks, lanes)` on a copy of each ThreadClocks that some of `lanes` have.
template <class Change>
void BlockOrder::change_clocks(unsigned warp, LaneMask lanes, Change change) {
  while (lanes != 0) {
    const ThreadClocks* const old = clocks_of(warp, first_lane(lanes));
    LaneMask alike = 0;
    for (const unsigned lane : Lanes(lanes)) alike |= clocks_of(warp, lane) == old ? lane_bit(lane) : 0;
    auto clocks = old != nullptr ? std::make_shared<ThreadClocks>(*old) : std::make_shared<ThreadClocks>();
    change(*clocks, alike);
    assign(warp, alike, clocks);
    lanes &= ~alike;
  }
}

void BlockOrder::sync_block() {
  barrier_epoch_ = tick();
  for (const unsigned warp : Lanes(detailed_warps_)) {
    WarpDetails& details = *details_[warp];
    details.lane_sync_epochs.reset();
    if (!details.has_clocks) continue;
    clocks_.join(gather(warp, kAllLanes));
    details.clear_clocks();
  }
  detailed_warps_ = 0;
  busy_warps_ = 0;
}

void BlockOrder::sync_warp(unsigned warp, LaneMask lanes) {
  tick();
  if (lanes == kAllLanes) {
    warp_epochs_[warp] = epoch_;
    if (has_lane(detailed_warps_, warp)) details_[warp]->lane_sync_epochs.reset();
  } else {
    PerLane<Epoch> epochs = lane_epochs_known_to(warp, lanes);
    set_lanes(epochs, lanes, epoch_);
    auto& lane_sync_epochs = details_of(warp).lane_sync_epochs;
    if (!lane_sync_epochs) lane_sync_epochs = std::make_unique<PerLane<PerLane<Epoch>>>();
    for (const unsigned lane : Lanes(lanes)) (*lane_sync_epochs)[lane] = epochs;
  }
  share_clocks(warp, lanes);
}

void BlockOrder::share_clocks(unsigned warp, LaneMask lanes) {
  if (!has_lane(detailed_warps_, warp) || !details_[warp]->has_clocks) return;
  WarpDetails& details = *details_[warp];
  bool alike = true;
  for (const unsigned lane : Lanes(lanes)) {
    alike = alike && details.lane_clocks[lane] == details.lane_clocks[first_lane(lanes)] &&
            details.fence_epochs[kBlockReach][lane] == 0;
  }
  if (alike) return;
  assign(warp, lanes, std::make_shared<ThreadClocks>(gather(warp, lanes)));
  for (PerLane<Epoch>& epochs : details.fence_epochs) set_lanes(epochs, lanes, 0);
}

PerLane<Epoch> BlockOrder::lane_epochs_known_to(unsigned warp, LaneMask lanes) const {
  PerLane<Epoch> epochs{};
  if (!has_lane(detailed_warps_, warp) || !details_[warp]->lane_sync_epochs) return epochs;
  for (const unsigned lane : Lanes(lanes)) {
    const PerLane<Epoch>& row = (*details_[warp]->lane_sync_epochs)[lane];
    for (unsigned other_lane = 0; other_lane < kWarpSize; ++other_lane)
      epochs[other_lane] = std::max(epochs[other_lane], row[other_lane]);
  }
  return epochs;
}

VectorClock BlockOrder::common_clock(unsigned warp) const {
  VectorClock knowledge = work_->base;
  knowledge.join(clocks_.known);
  // Never zero, so that what is released is never empty.
  knowledge.raise(keys::block(serial_), barrier_epoch_);
  if (has_lane(busy_warps_, warp) && warp_epochs_[warp] > barrier_epoch_)
    knowledge.raise(keys::warp(serial_, warp), warp_epochs_[warp]);
  return knowledge;
}

VectorClock BlockOrder::snapshot(unsigned warp, LaneMask lanes) {
  VectorClock knowledge = common_clock(warp);
  knowledge.join(gather(warp, lanes).known);
  PerLane<Epoch> epochs = lane_epochs_known_to(warp, lanes);
  set_lanes(epochs, lanes, tick());
  raise_lanes(knowledge, warp, epochs);
  return knowledge;
}

ThreadClocks BlockOrder::clocks_at_arrival(unsigned warp, LaneMask lanes, bool beyond_block) {
  ThreadClocks clocks = gather(warp, lanes);
  if (beyond_block) {
    clocks.join(clocks_);
    clocks.known = snapshot(warp, lanes);
    publish();
  } else {
    clocks.known.raise(keys::warp(serial_, warp), tick());
  }
  return clocks;
}

void BlockOrder::learn(unsigned warp, LaneMask lanes, const ThreadClocks& clocks) {
  has_fenced_ = has_fenced_ || !clocks.fenced[kBlockReach].empty();
  change_clocks(warp, lanes, [&](ThreadClocks& own, LaneMask /*alike*/) { own.join(clocks); });
}

void BlockOrder::await_prerequisites(unsigned warp, LaneMask lanes, bool whole_warp) {
  if (work_->prerequisites.empty()) return;
  learn(warp, lanes, {.known = work_->prerequisites});
  if (whole_warp) awaiting_warps_ |= lane_bit(warp);
}

VectorClock BlockOrder::acquired(unsigned warp, unsigned lane) const {
  VectorClock knowledge = clocks_.known;
  if (const ThreadClocks* const own = clocks_of(warp, lane)) knowledge.join(own->known);
  return knowledge;
}

void BlockOrder::fence(unsigned warp, LaneMask lanes, Reach reach, bool acquires, bool releases) {
  const VectorClock common = releases ? common_clock(warp) : VectorClock();
  WarpDetails& details = details_of(warp);
  const auto pass = [&](ThreadClocks& clocks, LaneMask alike) {
    for (unsigned within = 0; acquires && within <= std::min(reach, kDeviceReach); ++within) {
      clocks.known.join(clocks_.observed[within]);
      clocks.known.join(std::exchange(clocks.observed[within], {}));
    }
    if (!releases) return;
    VectorClock released = common;
    released.join(clocks.known);
    raise_lanes(released, warp, lane_epochs_known_to(warp, alike));
    std::fill_n(clocks.fenced.begin(), reach + 1, released);
  };
  if (details.lane_sync_epochs) {
    for (const unsigned lane : Lanes(lanes)) change_clocks(warp, lane_bit(lane), pass);
  } else {
    change_clocks(warp, lanes, pass);
  }
  if (!releases) return;
  has_fenced_ = true;
  tick();
  if (!has_lane(busy_warps_, warp)) return;
  for (unsigned within = 0; within <= reach; ++within) set_lanes(details.fence_epochs[within], lanes, epoch_);
}

VectorClock BlockOrder::fenced(unsigned warp, unsigned lane, Reach reach) const {
  VectorClock knowledge = clocks_.fenced[reach];
  if (!has_lane(detailed_warps_, warp)) return knowledge;
  const WarpDetails& details = *details_[warp];
  if (details.lane_clocks[lane]) knowledge.join(details.lane_clocks[lane]->fenced[reach]);
  knowledge.raise(keys::threads(serial_, warp) + lane, details.fence_epochs[reach][lane]);
  return knowledge;
}

}  // namespace margay::check::races
