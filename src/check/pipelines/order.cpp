// A clock has the time of each warp, then the time of each up to which a proxy fence has been seen, then the queues.
#include "check/pipelines/order.h"

namespace margay::check::pipelines {

Order::Order(unsigned blocks, unsigned warps_in_block)
    : warps_in_block_(warps_in_block), warps_(std::size_t{blocks} * warps_in_block), barriers_(blocks) {
  for (std::size_t warp = 0; warp < warps_.size(); ++warp) tick(static_cast<WarpId>(warp));
}

void Order::release(WarpId warp, Clock& into) {
  into.join(clock_of(warp));
  tick(warp);
}

void Order::acquire(WarpId warp, const Clock& from) {
  state_of(warp).clock.join(from);
  meet(warp);
}

void Order::meet(WarpId warp) {
  state_of(warp).met = now(warp);
  tick(warp);
}

void Order::fence_proxy(WarpId warp, LaneMask lanes) {
  WarpState& state = state_of(warp);
  for (std::size_t other = 0; other < warps_.size(); ++other) {
    state.clock.raise(warps_.size() + other, state.clock.at(other));
  }
  state.fence = {state.met, now(warp), lanes | (state.fence.from == state.met ? state.fence.lanes : 0)};
  tick(warp);
}

bool Order::is_fenced(WarpId warp, WarpId other, unsigned lane, Time time) const {
  const Time fenced = clock_of(warp).at(warps_.size() + static_cast<std::size_t>(other));
  const auto& fence = state_of(other).fence;
  return fenced >= time && (fenced != fence.to || time <= fence.from || has_lane(fence.lanes, lane));
}

void Order::arrive_at_barrier(const exec::Warp& warp, unsigned number) {
  release(id_of(warp), barriers_[warp.block().rank_in_cluster()][number]);
}

void Order::complete_barrier(const exec::Block& block, unsigned number, std::uint32_t released) {
  Clock met = std::exchange(barriers_[block.rank_in_cluster()][number], {});
  // Of a barrier that programs name, a warp that has exited may count as having arrived.
  const std::uint32_t exited = number < exec::kNamedBarriers ? lowest_lanes(warps_in_block_) & ~block.live_warps() : 0;
  for (const unsigned warp : Lanes(exited)) met.join(clock_of(id_of(block, warp)));
  for (const unsigned warp : Lanes(released)) acquire(id_of(block, warp), met);
}

void Order::close_cluster_phases(std::uint64_t count) {
  if (cluster_phases_ >= count) return;
  cluster_phases_ = count;
  past_cluster_barrier_ = at_cluster_barrier_;
}

void Order::arrive_at_cluster_barrier(WarpId warp, std::uint64_t phase) {
  close_cluster_phases(phase);
  release(warp, at_cluster_barrier_);
}

void Order::leave_cluster_barrier(WarpId warp, std::uint64_t phase) {
  close_cluster_phases(phase + 1);
  acquire(warp, past_cluster_barrier_);
}

void Order::pass_flag(WarpId warp, ptx::Space space) {
  Clock& flags = space == ptx::Space::kShared ? shared_flags_ : global_flags_;
  release(warp, flags);
  acquire(warp, flags);
}

}  // namespace margay::check::pipelines
