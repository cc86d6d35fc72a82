// The usual life of a block, without the bookkeeping of turns. In a round, compiled code takes each warp in order to
// __syncthreads or to its end. A warp is started only when the interpreter needs it, and a block in which none was
// simply becomes the next block.
#include "exec/cluster.h"
#include "jit/callbacks.h"
#include "jit/runner.h"

namespace margay::jit {
namespace {

using exec::Warp;

// Compiled code counts only its loops, so each stretch between barriers is charged this much.
constexpr std::int32_t kCostOfStretch = 4;

const Exit& barrier_before(const Plan& plan, BlockId block) {
  return plan.exits[plan.entries[block].barrier];
}

}  // namespace

std::optional<unsigned> Runner::queue_warps(exec::Block& block) {
  const Plan& plan = *context_.plan;
  if (block.is_fresh() && context_.queued_for == &plan) return std::nullopt;
  context_.queued_for = nullptr;
  for (const unsigned index : Lanes(block.live_warps())) {
    const Warp* const warp = block.warp(index);
    const bool can_enter = warp != nullptr ? warp->frame().packed != nullptr && warp->frame().caller == nullptr
                                           : plan.entries[0].rows.empty();
    if (!can_enter) return index;
  }

  context_.end_of_queue = queue_.data();
  for (const unsigned index : Lanes(block.live_warps())) {
    WarpContext& next = *context_.end_of_queue++;
    next = {.tid = first_threads_[index], .index = index};
    Warp* warp = block.warp(index);
    if (warp != nullptr) {
      next.registers = warp->registers();
      next.live = warp->live();
      next.block = static_cast<const Exit*>(std::exchange(warp->frame().packed, nullptr))->block + 1;
    } else {
      next.spare = &spare_warps_[plan.outlives_turn ? index : 0];
      if (!*next.spare) *next.spare = environment_.pool->warps.take();
      warp = next.spare->get();
      next.registers = warp->make_room(block.launch().kernel().function.code());
      next.live = block.first_lanes(index);
    }
    next.find_local_memory(*warp);
    next.lanes = next.in_step = next.live;
  }
  if (block.is_fresh()) context_.queued_for = &plan;
  return std::nullopt;
}

// Of the warps before `end`, which have had their turn in this round. Gives the new place of `end`.
WarpContext* Runner::drop_exited(exec::Block& block, WarpContext* end) {
  std::uint32_t exited = 0;
  for (const WarpContext& warp : std::span(queue_.data(), end)) exited |= warp.block == 0 ? lane_bit(warp.index) : 0;
  block.end_step(exited);
  if (exited == 0 || block.ended()) return end;
  WarpContext* const kept = std::remove_if(queue_.data(), end, [](const WarpContext& warp) { return warp.block == 0; });
  context_.end_of_queue = std::move(end, context_.end_of_queue, kept);
  context_.queued_for = nullptr;
  return kept;
}

// Hands a warp that has been to a barrier back to the block. Which warp did what is not known, so each did it all.
Warp& Runner::fall_out(const WarpContext& member) {
  Warp& warp = started_warp(context_, member);
  const Exit& barrier = barrier_before(*context_.plan, member.block);
  warp.frame().packed = &barrier;
  warp.running().next = context_.instructions + barrier.instruction + 1;
  count_activity(warp, context_.activity | kStored);  // as a barrier counts
  return warp;
}

// The warps before the straggler are at the barrier, and those after it have yet to have their turn.
unsigned Runner::break_step(exec::Block& block, const Exit& exit, std::int32_t& budget) {
  Warp& warp = started_warp(context_, *context_.warp);
  WarpContext* const straggler = drop_exited(block, context_.warp);
  for (const WarpContext& later : std::span(straggler + 1, context_.end_of_queue)) {
    if (later.block != 0) fall_out(later);
  }
  for (const WarpContext& earlier : std::span(queue_.data(), straggler))
    handle(fall_out(earlier), barrier_before(*context_.plan, earlier.block));
  context_.queued_for = nullptr;
  const unsigned index = warp.index();
  budget = context_.budget;
  leave(warp, exit, budget);
  context_.waiting = waiting_at_depth(0);
  return index;
}

std::optional<unsigned> Runner::run_in_step(exec::Block& block, std::int32_t& budget) {
  const program::Function& kernel = block.launch().kernel().function;
  const MachineFunction run = choose(kernel);
  context_.plan = variant_->plan.get();
  if (const std::optional<unsigned> straggler = queue_warps(block)) return straggler;
  context_.instructions = kernel.code().instructions.data();
  context_.local_base = 0;
  context_.stack_bytes = 0;
  context_.unjudged_passes = 0;
  context_.budget = budget;

  while (context_.budget > 0) {
    const auto warps = static_cast<std::uint32_t>(context_.end_of_queue - queue_.data());
    context_.budget -= kCostOfStretch * static_cast<std::int32_t>(warps);
    context_.warp = queue_.data();
    context_.at_barrier = 0;
    const std::uint32_t exit = run_code(run);
    if (exit != kEndOfRound) return break_step(block, context_.plan->exits[exit], budget);
    if (context_.at_barrier == warps) continue;
    if (context_.at_barrier != 0) {
      drop_exited(block, context_.end_of_queue);
      continue;
    }
    context_.activity = 0;
    // With less left, the next block would likely be stopped halfway.
    if (block.is_fresh() && context_.budget > budget / 2 && block.cluster().become_next()) {
      context_.ctaid = triple(block.index());
      continue;
    }
    block.end_step(block.live_warps());
    budget = context_.budget;
    return std::nullopt;
  }
  for (const WarpContext& member : std::span(queue_.data(), context_.end_of_queue)) fall_out(member);
  block.end_step(0);
  context_.queued_for = nullptr;
  context_.activity = 0;
  budget = context_.budget;
  return std::nullopt;
}

}  // namespace margay::jit
