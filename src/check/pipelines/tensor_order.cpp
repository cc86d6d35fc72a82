#include "check/pipelines/tensor_order.h"

namespace margay::check::pipelines {

TensorOrder::WarpState& TensorOrder::state_of(WarpId warp) {
  const auto [entry, added] = warps_.try_emplace(warp);
  WarpState& state = entry->second;
  if (!added) return state;
  for (Queue* queue : {&state.loads, &state.arrived_loads, &state.stores, &state.fenced})
    *queue = log_.order.add_queue();
  return state;
}

TensorOrder::ThreadState& TensorOrder::thread_of(const Mark& mark) {
  const auto [entry, added] = threads_.try_emplace({mark.warp, mark.lane});
  if (added) entry->second.operations = log_.order.add_queue();
  return entry->second;
}

void TensorOrder::enqueue(Mark& operation, isa::tcgen05::Op op) {
  const WarpState& state = state_of(operation.warp);
  operation.time = state.step;
  if (op == isa::tcgen05::Op::kLoad) operation.queue = state.loads;
  if (op == isa::tcgen05::Op::kStore) operation.queue = state.stores;
  if (is_committed(op) || op == isa::tcgen05::Op::kCommit) operation.queue = thread_of(operation).operations;
}

void TensorOrder::on_event(const exec::Warp& warp, const exec::TensorEvent& event) {
  using enum isa::tcgen05::Op;
  Order& order = log_.order;
  const WarpId id = order.id_of(warp);
  WarpState& state = state_of(id);
  switch (event.op()) {
    case kLoad:
      if (std::exchange(state.frame, &warp.frame()) != &warp.frame()) state.unused.clear();
      for (const isa::Operand& row : event.issued.results) state.unused[row.register_offset()] = state.step;
      break;
    case kWaitForLoads:
      order.complete(id, state.loads, state.step);
      state.unused.clear();
      break;
    case kWaitForStores:
      order.complete(id, state.stores, state.step);
      break;
    case kCommit: {
      Mark commit = log_.mark(warp, event.instruction, event.issued.lane);
      enqueue(commit, kCommit);
      thread_of(commit).commit = {commit};
      break;
    }
    case kFenceBeforeSync:
      order.complete(id, state.fenced, state.step);
      break;
    case kFenceAfterSync:
      state.known_at_fence = order.clock_of(id);
      break;
    default:
      return;
  }
  ++state.step;
}

Mark TensorOrder::on_commit_arrival(const exec::Warp& warp, const exec::MbarrierEvent& event) {
  Commit& commit = thread_of(log_.mark(warp, event.instruction, event.lane)).commit;
  commit.mbarrier = &event.mbarrier;
  return commit.mark;
}

// A move is no use: ptxas gives both names one register.
void TensorOrder::on_instruction(const exec::Warp& warp, const program::Instruction& instruction) {
  const WarpId id = log_.order.id_of(warp);
  WarpState& state = state_of(id);
  if (&warp.frame() != state.frame) return;
  Time needed = 0;
  for (unsigned index = 0; index < instruction.source_count(); ++index) {
    const isa::Operand& source = instruction.source(index);
    const auto load = source.is_register() ? state.unused.find(source.register_offset()) : state.unused.end();
    if (load != state.unused.end()) needed = std::max(needed, load->second);
  }
  const std::span results(instruction.operands, instruction.result_count);
  for (const isa::Operand& result : results) state.unused.erase(result.register_offset());
  if (needed == 0) return;
  if (instruction.site->operation.op == isa::Op::kMov) {
    for (const isa::Operand& result : results) state.unused[result.register_offset()] = needed;
    return;
  }
  log_.order.complete(id, state.arrived_loads, needed);
  std::erase_if(state.unused, [&](const auto& entry) { return entry.second <= needed; });
}

bool TensorOrder::has_arrived(WarpId warp, const TensorUse& load) const {
  return log_.order.is_complete(warp, warps_.at(load.mark.warp).arrived_loads, load.mark.time);
}

bool TensorOrder::is_fenced_before_sync(WarpId warp, const TensorUse& use) const {
  return log_.order.is_complete(warp, warps_.at(use.mark.warp).fenced, use.mark.time);
}

const TensorOrder::Commit* TensorOrder::commit_of(const Mark& operation) const {
  const auto thread =
      std::ranges::find(threads_, operation.queue, [](const auto& entry) { return entry.second.operations; });
  const Commit& commit = thread->second.commit;
  return commit.mbarrier != nullptr && commit.mark.time >= operation.time ? &commit : nullptr;
}

}  // namespace margay::check::pipelines
