#include "exec/block.h"

#include <fmt/core.h>

#include <atomic>

#include "exec/cluster.h"
#include "exec/generic_address.h"
#include "exec/handlers/handlers.h"
#include "exec/interpreter.h"

namespace margay::exec {
namespace {

std::uint64_t next_tag() {
  static std::atomic<std::uint64_t> blocks = 0;
  constexpr std::uint64_t kTags = (kTagMask + 1) / kMostThreads;
  return 1 + (blocks.fetch_add(1, std::memory_order_relaxed) % (kTags - 1));
}

}  // namespace

void Block::start(Cluster& cluster, Launch& launch, Environment& environment, Dim3 index, unsigned rank_in_cluster) {
  cluster_ = &cluster;
  launch_ = &launch;
  environment_ = &environment;
  index_ = index;
  rank_in_cluster_ = rank_in_cluster;
  threads_ = static_cast<unsigned>(launch.shape().block.volume());
  tag_ = environment.space.exact() ? next_tag() : 0;
  fresh_ = true;
  live_warps_ = lowest_lanes(warp_count());
  runnable_warps_ = live_warps_;
  retried_warps_ = 0;
  last_warp_ = kWarpSize - 1;
  for (const unsigned number : Lanes(std::exchange(barriers_in_use_, 0))) barriers_[number] = {};
  shared_bytes_ = round_up(launch.kernel().shared.dynamic_offset + launch.shape().dynamic_shared, kSharedGranule);
  shared_.reserve(shared_bytes_);
  tensor_memory.start();
  failure_.reset();
  subscriptions.follow(launch, environment.observers);
  for (Observer* observer : environment.observers) observer->on_block_start(*this);
}

void Block::abandon() {
  for (const unsigned index : Lanes(live_warps_)) {
    if (!warps_[index]) continue;
    warps_[index]->abandon();
    environment_->pool->warps.put(std::move(warps_[index]));
  }
  if (std::exchange(live_warps_, 0) == 0) return;
  for (Observer* observer : environment_->observers) observer->on_block_end(*this);
  runtime_state.reset();
}

Stop Block::run(std::int32_t& budget) {
  Tier* const tier = environment_->tier.get();
  const bool may_run_in_step = tier != nullptr && tier->prepare(*this);
  std::uint64_t retried_at = progress_;
  runnable_warps_ |= std::exchange(retried_warps_, 0);
  while (live_warps_ != 0) {
    if (runnable_warps_ == 0) {
      if (retried_warps_ == 0 || retried_at == progress_) return why_waiting();
      retried_at = progress_;
      runnable_warps_ = std::exchange(retried_warps_, 0);
    }
    if (budget <= 0) return Stop::kOutOfBudget;
    if (may_run_in_step && runnable_warps_ == live_warps_ && barriers_in_use_ == 0) {
      const std::optional<unsigned> straggler = tier->run_in_step(*this, budget);
      if (straggler && !failure_) run_turn(last_warp_ = *straggler, budget);
    } else {
      WarpPolicy::Turn turn = next_turn(budget);
      budget -= turn.budget;
      run_turn(turn.warp, turn.budget);
      budget += turn.budget;
    }
    if (std::exchange(environment_->slice_is_over, false)) budget = 0;
    if (failure_) return Stop::kFailed;
  }
  return Stop::kEnded;
}

WarpPolicy::Turn Block::next_turn(std::int32_t budget) {
  if (environment_->warp_policy != nullptr) return environment_->warp_policy->choose(*this, runnable_warps_);
  const std::uint32_t later = runnable_warps_ & ~lowest_lanes(last_warp_ + 1);
  last_warp_ = first_lane(later != 0 ? later : runnable_warps_);
  return {last_warp_, budget};
}

Warp& Block::start_warp(unsigned index, std::unique_ptr<Warp> warp) {
  fresh_ = false;
  warps_[index] = std::move(warp);
  warps_[index]->start(*this, index, first_lanes(index));
  return *warps_[index];
}

void Block::run_turn(unsigned index, std::int32_t& budget) {
  Warp& warp = warps_[index] ? *warps_[index] : start_warp(index, environment_->pool->warps.take());
  const Activity before = warp.activity;
  warp.wake_retried();
  const bool runnable = interpret(warp, budget);
  progress_ += (warp.activity.signals - before.signals) + (warp.activity.effects - before.effects);
  polls_ += warp.activity.polls - before.polls;

  const std::uint32_t bit = lane_bit(index);
  retried_warps_ &= ~bit;
  if (runnable) return;
  runnable_warps_ &= ~bit;
  if (warp.live() == 0) {
    end_warp(index);
    return;
  }
  warp.for_each_group([&](const Group& group) { retried_warps_ |= is_retried(group.wait) ? bit : 0; });
}

void Block::end_warp(unsigned index) {
  environment_->pool->warps.put(std::move(warps_[index]));
  note_ended(lane_bit(index));
}

void Block::end_step(std::uint32_t exited) {
  ++progress_;
  if (exited == 0) return;
  fresh_ = false;
  unsigned unstarted_threads = 0;
  for (const unsigned index : Lanes(exited)) {
    if (!warps_[index]) {
      unstarted_threads += std::min(kWarpSize, threads_ - (index * kWarpSize));
      continue;
    }
    cluster_->retire(*warps_[index], warps_[index]->live());
    environment_->pool->warps.put(std::move(warps_[index]));
  }
  cluster_->retire(unstarted_threads);
  runnable_warps_ &= ~exited;
  note_ended(exited);
}

void Block::note_ended(std::uint32_t warps) {
  live_warps_ &= ~warps;
  for (const unsigned number : Lanes(barriers_in_use_)) complete_if_met(number);
  if (live_warps_ != 0) return;
  if (cluster_->async_copies) cluster_->async_copies->complete_all();
  if (!tensor_memory.allocations().empty()) [[unlikely]]
    fail_for_leak();
  for (Observer* observer : environment_->observers) observer->on_block_end(*this);
  runtime_state.reset();
}

void Block::fail_for_leak() {
  const TensorMemory::Allocation& leaked = tensor_memory.allocations().front();
  BlockFailure failure{
      .fault = {.kind = FaultKind::kTensorMemoryLeak,
                .status = Status::kTensorMemoryLeak,
                .instruction = leaked.place.instruction,
                .message = fmt::format("a block exits with {} columns of tensor memory allocated", leaked.columns)},
      .place = leaked.place,
      .thread = leaked.thread};
  for (Observer* observer : environment_->observers) {
    if (observer->on_fault_at_exit(*this, failure) != FaultResponse::kUnreported) failure.reported = true;
  }
  fail(std::move(failure));
}

Stop Block::why_waiting() const {
  Stop stop = Stop::kDeadlocked;
  for (const unsigned index : Lanes(retried_warps_)) {
    warps_[index]->for_each_group([&](const Group& group) {
      if (is_retried(group.wait)) stop = std::max(stop, group.wait == Wait::kYield ? Stop::kYielded : Stop::kStuck);
    });
  }
  return stop;
}

void Block::arrive(const Warp& warp, const Arrival& arrival) {
  Barrier& barrier = barriers_[arrival.number];
  barriers_in_use_ |= lane_bit(arrival.number);
  // A warp counts as 32 threads however many of them are left.
  barrier.arrivals += kWarpSize;
  barrier.expected = arrival.expected;
  barrier.arrived_warps |= lane_bit(warp.index());
  if (arrival.waits) barrier.waiting_warps |= lane_bit(warp.index());
  barrier.lanes += arrival.lanes;
  barrier.true_lanes += arrival.true_lanes;
  complete_if_met(arrival.number);
}

void Block::complete_if_met(unsigned number) {
  const Barrier barrier = barriers_[number];
  const std::uint32_t members =
      number < kNamedBarriers ? live_warps_ : live_warps_ & warps_of_group(number - kNamedBarriers);
  const bool all_here = (members & ~barrier.arrived_warps) == 0;
  const bool rest_exited = barrier.waiting_warps == live_warps_ && barrier.expected <= warp_count() * kWarpSize;
  const bool counts = barrier.expected != 0 && number < kNamedBarriers;
  if (!(counts ? barrier.arrivals >= barrier.expected || rest_exited : all_here)) return;

  barriers_[number] = {};
  barriers_in_use_ &= ~lane_bit(number);
  for (Observer* observer : subscriptions.to(FrequentEvent::kBarrierComplete)) {
    observer->on_barrier_complete(*this, number, barrier.arrived_warps, barrier.waiting_warps);
  }
  for (const unsigned index : Lanes(barrier.waiting_warps)) {
    release_from_barrier(*warps_[index], barrier.lanes, barrier.true_lanes);
  }
  runnable_warps_ |= barrier.waiting_warps;
}

}  // namespace margay::exec
