// The events of WarpEvents that make edges.
#include "check/flow/control_flow.h"
#include "check/races/block_state.h"
#include "check/races/warp_events.h"
#include "exec/cluster.h"
#include "isa/barriers.h"

namespace margay::check::races {
namespace {

using isa::BarrierModes;

BlockState& cluster_state_of(const exec::Warp& warp) {
  BlockState& state = BlockState::of(warp.block().cluster().block(0));
  state.used_cluster_barrier = true;
  return state;
}

// Lowering makes the warp meet before it moves a matrix, with a bar.warp.sync that the program did not write.
bool is_written_syncwarp(const program::Instruction& collective) {
  if (collective.memory.order == isa::Order::kWeak) return false;
  const program::Instruction* const end = std::to_address(flow::code_of(collective).instructions.end());
  for (const auto* part = &collective; part != end && part->site->written == collective.site->written; ++part) {
    if (part->kind == isa::Kind::kMatrixMemory) return false;
  }
  return true;
}

// Before an arrival in a later phase is mixed in.
void close_phases(BlockState& cluster, std::uint64_t complete) {
  if (cluster.cluster_phases_known >= complete) return;
  cluster.cluster_phases_known = complete;
  cluster.cluster_knows = cluster.brought_to_cluster;
}

}  // namespace

WarpEvents::WarpEvents(const Options& options, std::unique_ptr<RaceSink> sink) : detector_(options, std::move(sink)) {}

WarpEvents::~WarpEvents() = default;

BlockOrder& WarpEvents::order_of(const exec::Warp& warp) {
  return BlockState::of(warp.block()).order;
}

WorkerState& WarpEvents::worker_of(const exec::Environment& environment) {
  const Lock lock(mutex_);
  const auto found = std::ranges::find(workers_, &environment, &WorkerState::environment);
  return found != workers_.end() ? *found : workers_.emplace_back(environment, detector_, stored_values_.add_storer());
}

void WarpEvents::on_block_start(exec::Block& block) {
  auto& state = block.attachments.find_or_attach<BlockState>();
  if (state.worker == nullptr) state.worker = &worker_of(block.environment());
  WorkState& work = state_of(sched::Grid::of(block.launch()));
  const exec::Cluster& cluster = block.cluster();
  const Serial cluster_serial = cluster.size() > 1 ? work.first + cluster.block(0).rank() : 0;
  state.order.start(work, work.first + block.rank(), cluster_serial, block.warp_count());
  state.shared.start(block.shared_bytes());
  state.polled_words.clear();
  state.updated_words.clear();
  state.last_barrier = nullptr;
  state.has_read_flags = false;
  state.has_triggered = false;
  state.brought_to_barriers.clear();
  state.children_awaited = 0;
  state.children_completion = {};
  if (cluster.size() > 1 || state.used_cluster_barrier) state.phases_awaited.fill(0);
  state.relaxed_arrivals.clear();
  if (!std::exchange(state.used_cluster_barrier, false)) return;
  state.brought_to_cluster = {};
  state.cluster_knows = {};
  state.cluster_phases_known = 0;
}

void WarpEvents::on_block_end(exec::Block& block) {
  BlockState& state = BlockState::of(block);
  state.worker->storer.end_store();
  state.order.end();
  if (!state.locks.empty()) state.locks.abandon();
  if (!state.order.is_out_of_epochs()) return;
  detector_.sink->on_caveat("epochs",
                            "a block synchronised more than four billion times, and its later accesses were not all "
                            "checked for races");
}

void WarpEvents::on_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) {
  BlockState& state = BlockState::of(warp.block());
  const isa::MemoryForm& form = fence.memory;
  if (form.space == ptx::Space::kShared && !has_met_restricted_fence_.exchange(true)) {
    detector_.sink->on_caveat("restricted fence",
                              "fence.mbarrier_init and fences with .sync_restrict were taken to order all accesses, so "
                              "a race on other data across one may have been missed");
  }
  const Reach reach = state.order.reach_of(form.scope);
  const bool reaches_host = form.scope == isa::Scope::kSys;
  state.order.fence(warp.index(), lanes, reaches_host ? kHostReach : reach, isa::acquires(form.order),
                    isa::releases(form.order));
  if (!state.locks.empty()) state.locks.on_fence(state.order, warp.index(), lanes, form);
  WorkState& work = state.order.work();
  if (reaches_host) set_once(work.has_system_fence);
  if (reach == kDeviceReach) {
    set_once(work.has_wide_fence);
  } else if (work.narrow_fence == 0) {
    work.narrow_fence = state.worker->sites.find(warp, fence).id;
  }
}

void WarpEvents::on_proxy_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) {
  if (static_cast<isa::Proxy>(fence.modes) != isa::Proxy::kAsync || !isa::releases(fence.memory.order)) return;
  BlockState& state = BlockState::of(warp.block());
  state.relaxed_arrivals.on_restricted_fence(warp.index(), lanes, state.order.tick());
}

// Of the collectives only __syncwarp orders memory. NVIDIA's libraries lean on shuffles and votes as well, so there,
// and where no line information can tell, those do too. A shuffle of the user's passes on only what a lane has
// acquired.
void WarpEvents::on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes,
                               std::byte* registers, const isa::Operand* operands) {
  BlockState& state = BlockState::of(warp.block());
  if (!is_written_syncwarp(collective)) {
    const AccessSite& site = *state.worker->sites.find(warp, collective).site;
    if (site.traits().has_lines && !site.traits().in_library) {
      state.order.share_clocks(warp.index(), lanes);
      std::unique_ptr<RecentCollectives>& recent = state.collectives[warp.index()];
      if (!recent) recent = std::make_unique<RecentCollectives>();
      recent->add({&site, state.order.serial(), state.order.tick(), lanes});
      return;
    }
  }
  const auto members = static_cast<LaneMask>(operands[collective.operand_count - 1].get(registers, first_lane(lanes)));
  state.order.sync_warp(warp.index(), lanes | (members & ~warp.live()));
}

void WarpEvents::on_barrier_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask lanes,
                                   unsigned number) {
  BlockState& state = BlockState::of(warp.block());
  state.worker->storer.end_store();
  state.last_barrier = &barrier;
  const BarrierModes modes = BarrierModes::from(barrier.modes);
  state.barrier_counts[number] = modes.counted ? barrier.source(1).get(warp.registers(), first_lane(lanes)) : 0;
  if (modes.op != isa::BarrierOp::kArrive) return;
  state.brought_to_barriers[number].join(state.order.clocks_at_arrival(warp.index(), kAllLanes, false));
}

// A barrier that waits for threads until they exit orders what they did. One that has its count without them does not.
void WarpEvents::on_barrier_complete(exec::Block& block, unsigned number, std::uint32_t arrived,
                                     std::uint32_t released) {
  BlockState& state = BlockState::of(block);
  const unsigned count = state.barrier_counts[number];
  const bool waited_for_all =
      count == 0 || count > lane_count(arrived) * kWarpSize || lane_count(arrived) == block.warp_count();
  if (waited_for_all && arrived == released) {
    state.order.sync_block();
    if (block.cluster().size() == 1) state.shared.forget();
    return;
  }
  ThreadClocks met = std::move(state.brought_to_barriers[number]);
  state.brought_to_barriers.erase(number);
  for (const unsigned warp : Lanes(released)) met.join(state.order.clocks_at_arrival(warp, kAllLanes, false));
  for (const unsigned warp : Lanes(released)) state.order.learn(warp, kAllLanes, met);
}

void WarpEvents::on_cluster_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask lanes,
                                   std::uint64_t phase) {
  BlockState& cluster = cluster_state_of(warp);
  close_phases(cluster, phase);
  BlockOrder& order = order_of(warp);
  ThreadClocks brought = order.clocks_at_arrival(warp.index(), lanes, true);
  if (BarrierModes::from(barrier.modes).relaxed) {
    brought = {.known = brought.fenced[order.reach_of(isa::Scope::kCluster)]};
    BlockState::of(warp.block()).relaxed_arrivals.on_arrive(warp.index(), lanes, phase, order.tick());
  }
  // What was fenced or seen for one block's sake is of no use to another.
  brought.fenced[kBlockReach] = brought.fenced[kClusterReach];
  brought.observed[kBlockReach] = {};
  cluster.brought_to_cluster.join(brought);
}

void WarpEvents::on_cluster_wait_end(exec::Warp& warp, LaneMask lanes, std::uint64_t phase) {
  BlockState& cluster = cluster_state_of(warp);
  close_phases(cluster, phase + 1);
  order_of(warp).learn(warp.index(), lanes, cluster.cluster_knows);
  BlockState::of(warp.block()).phases_awaited[warp.index()] = phase + 1;
}

void WarpEvents::on_grid_dependency(exec::Warp& warp, LaneMask lanes, bool waits) {
  BlockState& state = BlockState::of(warp.block());
  WorkState& grid = state.order.work();
  if (!waits) {
    state.has_triggered = true;
    set_once(grid.triggers);
    return;
  }
  state.order.await_prerequisites(warp.index(), lanes, lanes == warp.live());
  if (!state.has_triggered) set_once(grid.waits_before_trigger);
}

void WarpEvents::on_exit(exec::Warp& warp, LaneMask lanes) {
  const exec::Cluster& cluster = warp.block().cluster();
  if (cluster.size() == 1) return unsubscribe(warp, exec::FrequentEvent::kExit);
  BlockState& state = cluster_state_of(warp);
  close_phases(state, cluster.phase());
  state.brought_to_cluster.known.join(order_of(warp).clocks_at_arrival(warp.index(), lanes, true).known);
}

void WarpEvents::on_device_synchronize(exec::Warp& warp, LaneMask lanes, std::span<const sched::WorkPtr> children) {
  BlockState& state = BlockState::of(warp.block());
  for (; state.children_awaited < children.size(); ++state.children_awaited) {
    state.children_completion.join(state_of(*children[state.children_awaited]).completion());
  }
  state.order.learn(warp.index(), lanes, {.known = state.children_completion});
}

}  // namespace margay::check::races
