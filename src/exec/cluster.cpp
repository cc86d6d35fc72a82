#include "exec/cluster.h"

namespace margay::exec {

void Cluster::start(Launch& launch, Environment& environment, std::uint64_t rank) {
  const Dim3 grid = launch.shape().grid;
  launch_ = &launch;
  rank_ = rank;
  shape_ = launch.shape().cluster.value_or(Dim3{});
  size_ = static_cast<unsigned>(shape_.volume());
  index_ = (size_ == 1 ? grid : Dim3{grid.x / shape_.x, grid.y / shape_.y, grid.z / shape_.z}).position_of(rank);
  first_block_ = 0;
  phase_ = 0;
  async_copies.reset();
  held_phases.release(nullptr);
  mbarriers.clear();
  arrived_threads_ = 0;
  live_threads_ = size_ * static_cast<unsigned>(launch.shape().block.volume());
  while (blocks_.size() < size_) blocks_.push_back(std::make_unique<Block>());
  for (unsigned member = 0; member < size_; ++member) {
    const Dim3 inside = shape_.position_of(member);
    const Dim3 index{(index_.x * shape_.x) + inside.x, (index_.y * shape_.y) + inside.y,
                     (index_.z * shape_.z) + inside.z};
    blocks_[member]->start(*this, launch, environment, index, member);
  }
}

Dim3 Cluster::first_block_of(std::uint64_t rank) const {
  const Dim3 grid = launch_->shape().grid;
  const Dim3 index = Dim3{grid.x / shape_.x, grid.y / shape_.y, grid.z / shape_.z}.position_of(rank);
  return {index.x * shape_.x, index.y * shape_.y, index.z * shape_.z};
}

bool Cluster::become_next() {
  if (followers_ == 0 || size_ != 1) return false;
  --followers_;
  ++rank_;
  const Dim3 grid = launch_->shape().grid;
  const Dim3 index = index_.x + 1 < grid.x ? Dim3{index_.x + 1, index_.y, index_.z} : grid.position_of(rank_);
  index_ = index;
  blocks_[0]->renumber(index);
  return true;
}

Stop Cluster::run(std::int32_t budget, std::uint64_t followers) {
  followers_ = followers;
  progressed_ = false;
  while (true) {
    Stop stop = Stop::kEnded;
    bool moved = false;
    for (unsigned turn = 0; turn < size_; ++turn) {
      const unsigned member = (first_block_ + turn) % size_;
      Block& block = *blocks_[member];
      const std::uint64_t before = block.progress();
      const std::int32_t given = budget;
      stop = std::max(stop, block.run(budget));
      held_phases.note_work(given - budget);
      moved = moved || block.progress() != before;
      progressed_ = progressed_ || moved;
      if (stop >= Stop::kOutOfBudget) {
        first_block_ = member + 1;
        if (stop == Stop::kOutOfBudget && held_phases.is_overdue() && held_phases.release(async_copies.get()))
          progressed_ = true;
        return stop;
      }
    }
    if (stop == Stop::kEnded) return stop;
    if (size_ != 1 && moved) continue;
    if (!held_phases.release(async_copies.get())) return stop;
    progressed_ = true;
  }
}

void Cluster::abandon() {
  for (unsigned member = 0; member < size_; ++member) blocks_[member]->abandon();
}

void Cluster::arrive(Warp& warp, LaneMask lanes) {
  arrived_threads_ += lane_count(lanes & ~warp.at_cluster_barrier);
  warp.at_cluster_barrier |= lanes;
  complete_if_met();
}

void Cluster::retire(Warp& warp, LaneMask lanes) {
  live_threads_ -= lane_count(lanes);
  if (arrived_threads_ == 0) return;
  arrived_threads_ -= lane_count(lanes & warp.at_cluster_barrier);
  warp.at_cluster_barrier &= ~lanes;
  complete_if_met();
}

void Cluster::retire(unsigned threads) {
  live_threads_ -= threads;
  if (arrived_threads_ != 0) complete_if_met();
}

void Cluster::complete_if_met() {
  if (arrived_threads_ < live_threads_) return;
  arrived_threads_ = 0;
  for (unsigned member = 0; member < size_; ++member) {
    Block& block = *blocks_[member];
    for (const unsigned index : Lanes(block.live_warps())) {
      Warp* const warp = block.warp(index);
      if (warp == nullptr) continue;
      warp->at_cluster_barrier = 0;
      warp->for_each_group([&](Group& group) {
        if (group.wait != Wait::kClusterBarrier) return;
        group.wait = Wait::kNone;
        block.wake(*warp);
        for (Observer* observer : block.environment().observers)
          observer->on_cluster_wait_end(*warp, group.lanes, phase_);
      });
    }
  }
  ++phase_;
}

}  // namespace margay::exec
