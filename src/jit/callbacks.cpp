#include "jit/callbacks.h"

#include "exec/flow_observer.h"
#include "exec/handlers/handlers.h"
#include "exec/watch.h"
#include "jit/runner.h"
#include "jit/subnormal_mode.h"
#include "sched/threads.h"

namespace margay::jit {
namespace {

using program::Instruction;

// No exception can pass through compiled code.
bool handle(Context& context, std::uint32_t index, LaneMask active) try {
  if (active == 0) return true;
  exec::Warp& warp = started_warp(context, *context.warp);
  const Instruction& instruction = context.instructions[index];
  warp.running().next = &instruction + 1;
  const bool only_moves = instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore;
  const SubnormalMode usual(context.plan->flushes && !only_moves, false);
  if (instruction.kind == isa::Kind::kCompute) {
    exec::run_watched(warp, instruction, active);
    return warp.tracers().empty();
  }
  const exec::After after = exec::handler_of(instruction)(warp, instruction, active);
  return after == exec::After::kContinue && warp.tracers().empty();
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

bool call(Context& context, std::uint32_t index, LaneMask active, std::uint64_t uniform_target) try {
  return context.runner->call(context.instructions[index], active, Address(uniform_target));
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void compute_as_usual(Context& context, std::uint32_t index, LaneMask active) {
  const Instruction& instruction = context.instructions[index];
  const SubnormalMode usual(true, false);
  instruction.function(context.warp->registers, instruction.operands, active, instruction.modes);
}

bool point_slot(Context& context, std::uint32_t slot, std::uint64_t address) try {
  return context.block->environment().translations.point_slot(slot, address);
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void report_reach(Context& context, std::uint32_t index, LaneMask lanes) try {
  if (context.flow_observer == nullptr) return;
  context.flow_observer->on_reach(started_warp(context, *context.warp), context.instructions[index], lanes);
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void report_jump(Context& context, std::uint32_t index, LaneMask lanes, LaneMask taken) {
  if (context.flow_observer == nullptr || taken == 0) return;
  context.flow_observer->on_jump(started_warp(context, *context.warp), context.instructions[index], lanes, taken);
}

}  // namespace

exec::Warp& started_warp(Context& context, const WarpContext& warp) {
  exec::Warp* started = context.block->warp(warp.index);
  if (started == nullptr) {
    context.queued_for = nullptr;
    started = &context.block->start_warp(warp.index, std::move(*warp.spare));
  }
  if (context.runner->has_deferred_frames()) context.runner->make_deferred_frames(*started);
  return *started;
}

void install_callbacks(Context& context) {
  context.handle = handle;
  context.call = call;
  context.report_reach = report_reach;
  context.report_jump = report_jump;
  context.compute = compute_as_usual;
  context.point_slot = point_slot;
}

}  // namespace margay::jit
