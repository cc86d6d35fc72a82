// Block and cluster barriers, and fences. A warp arrives at a block barrier once all its live lanes have reached it.
#include "isa/barriers.h"

#include <fmt/core.h>

#include <atomic>

#include "base/diagnostics.h"
#include "exec/cluster.h"
#include "exec/handlers/handlers.h"
#include "isa/matrix/warpgroup.h"

namespace margay::exec {
namespace {

using isa::BarrierModes;
using isa::BarrierOp;
using program::Instruction;

After barrier(Warp& warp, const Instruction& instruction, LaneMask active) {
  std::uint64_t number = instruction.source(0).get(warp.registers(), first_lane(active));
  if (BarrierModes::from(instruction.modes).op == BarrierOp::kWarpgroup) {
    number = kNamedBarriers + (warp.index() / isa::matrix::kWarpgroupWarps);
  } else if (number >= kNamedBarriers) {
    warp.raise({FaultKind::kIllegalInstruction, Status::kIllegalInstruction, &instruction, first_lane(active),
                fmt::format("barrier {} does not exist: a block has {}", number, kNamedBarriers)});
    return After::kFail;
  }
  for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kBarrierArrive))
    observer->on_barrier_arrive(warp, instruction, active, number);
  ++warp.activity.effects;
  warp.suspend(active, Wait::kBarrier, instruction, number);
  arrive_if_whole(warp);
  return After::kSelect;
}

After cluster_barrier(Warp& warp, const Instruction& instruction, LaneMask active) {
  // Cooperative groups leave these in code that never runs, so only one that is reached counts as a use of clusters.
  if (const card::Card& card = *warp.launch().card; !card.clusters) {
    remark_once(fmt::format("{} uses a cluster barrier, and the {} has no clusters",
                            to_string(program::user_frame(warp.place_of(instruction))), card.short_name));
  }
  Cluster& cluster = warp.block().cluster();
  const std::vector<Observer*>& observers = warp.environment().observers;
  if (BarrierModes::from(instruction.modes).op == BarrierOp::kArrive) {
    for (Observer* observer : observers) observer->on_cluster_arrive(warp, instruction, active, cluster.phase());
    ++warp.activity.effects;
    cluster.arrive(warp, active);
    return After::kSelect;
  }
  if (const LaneMask late = active & ~warp.at_cluster_barrier; late != 0 && cluster.phase() > 0) {
    for (Observer* observer : observers) observer->on_cluster_wait_end(warp, late, cluster.phase() - 1);
  }
  if (const LaneMask early = active & warp.at_cluster_barrier; early != 0) {
    warp.suspend(early, Wait::kClusterBarrier, instruction);
  }
  return After::kSelect;
}

After fence(Warp& warp, const Instruction& instruction, LaneMask active) {
  for (Observer* observer : warp.environment().observers) observer->on_fence(warp, instruction, active);
  // x86 keeps every other order by itself, and a cluster stays on one worker.
  if (instruction.memory.order == isa::Order::kSc && instruction.memory.scope >= isa::Scope::kGpu) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  return After::kContinue;
}

After proxy_fence(Warp& warp, const Instruction& instruction, LaneMask active) {
  for (Observer* observer : warp.environment().observers) observer->on_proxy_fence(warp, instruction, active);
  return After::kContinue;
}

}  // namespace

void arrive_if_whole(Warp& warp) {
  Block::Arrival arrival{};
  LaneMask here = 0;
  warp.for_each_group([&](const Group& group) {
    if (group.wait != Wait::kBarrier || (here != 0 && group.token != arrival.number)) return;
    const Instruction& instruction = *group.waits_at;
    const BarrierModes modes = BarrierModes::from(instruction.modes);
    std::byte* const registers = group.frame->registers.data();
    here |= group.lanes;
    arrival.number = group.token;
    arrival.waits = arrival.waits || modes.op != BarrierOp::kArrive;
    if (modes.counted) arrival.expected = instruction.source(1).get(registers, first_lane(group.lanes));
    if (!modes.reduces()) return;
    const isa::Operand& vote = instruction.operands[instruction.operand_count - 1];
    arrival.lanes += lane_count(group.lanes);
    arrival.true_lanes += lane_count(group.lanes & isa::true_lanes(vote.row<const std::uint32_t>(registers)));
  });
  if (here == 0 || here != warp.live()) return;
  if (!arrival.waits) release_from_barrier(warp, 0, 0);
  warp.block().arrive(warp, arrival);
}

void release_from_barrier(Warp& warp, unsigned lanes, unsigned true_lanes) {
  warp.for_each_group([&](Group& group) {
    group.wait = Wait::kNone;
    const BarrierModes modes = BarrierModes::from(group.waits_at->modes);
    if (!modes.reduces()) return;
    const bool verdict = modes.op == BarrierOp::kAnd ? true_lanes == lanes : true_lanes > 0;
    const std::uint32_t predicate = verdict ? isa::kTrue : 0;
    broadcast(group.waits_at->operands[0], group.frame->registers.data(), group.lanes,
              modes.op == BarrierOp::kPopc ? true_lanes : predicate);
  });
}

void add_barrier_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kBarrier, barrier);
  registry.add(isa::Kind::kClusterBarrier, cluster_barrier);
  registry.add(isa::Kind::kFence, fence);
  registry.add(isa::Kind::kProxyFence, proxy_fence);
}

}  // namespace margay::exec
