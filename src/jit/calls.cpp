// Calls from compiled code to compiled code. They nest on the host's stack for as long as all goes well, and the
// caller's rows stay packed. When a callee leaves its code for anything but its return, so do all its callers, and the
// warp's groups are then put as the interpreter would have them, from the outside in.
#include <tuple>

#include "base/cpu_level.h"
#include "isa/lift.h"
#include "jit/callbacks.h"
#include "jit/runner.h"
#include "jit/subnormal_mode.h"

namespace margay::jit {
namespace {

// Deeper recursion begins again from the interpreter. Each level takes some hundred bytes of the host's stack, and 16
// KB.
constexpr unsigned kMostNestedCalls = 64;

struct Callee {
  const program::Function* function;
  LaneMask lanes;
};

// The one that the interpreter would run first.
Callee first_callee(const exec::Warp& warp, const program::Instruction& call, LaneMask lanes) {
  if (const program::Function* const direct = warp.frame().code->calls[call.target].callee) return {direct, lanes};
  const auto* const addresses = call.source(0).row<const std::uint64_t>(warp.registers());
  static const auto kLanesEqualTo = ForCpu<isa::lanes_equal_to<std::uint64_t>>::best();
  std::uint64_t lowest = UINT64_MAX;
  LaneMask first = 0;
  while (lanes != 0) {
    const std::uint64_t address = addresses[first_lane(lanes)];
    const LaneMask alike = kLanesEqualTo(addresses, address) & lanes;
    lanes &= ~alike;
    if (address > lowest) continue;
    lowest = address;
    first = alike;
  }
  return {program::Function::at(Address(lowest)), first};
}

bool is_return(const program::Instruction& instruction) {
  return instruction.kind == isa::Kind::kReturn && !is_guarded(instruction);
}

}  // namespace

LaneMask* Runner::waiting_at_depth(unsigned depth) {
  if (depth == waiting_.size()) waiting_.emplace_back(kMostBlocks);
  return waiting_[depth].data();
}

bool Runner::call(const program::Instruction& instruction, LaneMask active) {
  exec::Warp& warp = started_warp(context_, *context_.warp);
  const exec::Group whole = warp.running();
  OpenCall open;
  while (open.returned != active) {
    const auto [callee, lanes] = first_callee(warp, instruction, active & ~open.returned);
    const bool returned = callee != nullptr && run_callee(warp, instruction, *callee, lanes, open);
    warp.running() = whole;
    if (!returned) {
      open_calls_.push_back(open);
      return false;
    }
    open.returned |= lanes;
  }
  context_.warp->local = warp.local_memory();
  return true;
}

// Meanwhile `lanes` pass for the warp's running group.
bool Runner::run_callee(exec::Warp& warp, const program::Instruction& instruction, const program::Function& callee,
                        LaneMask lanes, OpenCall& open) {
  Variant& variant = Variant::of(callee, target_);
  const MachineFunction run = variant.run.load(std::memory_order_acquire);
  if (run == nullptr || callee.syntax().is_kernel || !variant.plan->entries[0].rows.empty()) return false;
  if (depth_ == kMostNestedCalls || context_.budget <= 0) return false;
  --context_.budget;
  warp.running().lanes = lanes;
  warp.running().next = &instruction + 1;
  if (exec::call_function(warp, instruction, callee, lanes) == exec::After::kFail) return false;

  const exec::Frame& frame = warp.frame();
  const Exit* exit = nullptr;
  if (warp.tracers().empty()) {
    WarpContext inner{.registers = warp.registers(),
                      .local = warp.local_memory(),
                      .tid = context_.warp->tid,
                      .index = context_.warp->index,
                      .live = context_.warp->live,
                      .lanes = lanes};
    const SubnormalMode mode(context_.plan->flushes, variant.plan->flushes);
    const std::tuple outer(context_.warp, context_.local_base, context_.instructions, context_.plan, context_.waiting);
    context_.warp = &inner;
    context_.local_base = frame.local_base;
    context_.instructions = frame.code->instructions.data();
    context_.plan = variant.plan.get();
    context_.waiting = waiting_at_depth(++depth_);
    exit = &variant.plan->exits[run(&context_)];
    --depth_;
    std::tie(context_.warp, context_.local_base, context_.instructions, context_.plan, context_.waiting) = outer;
  }
  if (exit != nullptr && exit->reason == Exit::Reason::kHandOver && context_.lanes == lanes) {
    const program::Instruction& last = frame.code->instructions[exit->instruction];
    if (is_return(last)) {
      exec::handler_of(last)(warp, last, lanes);
      return true;
    }
  }
  open = {open.returned, lanes, warp.running(), &variant, exit, context_.lanes};
  return false;
}

// The lanes that have yet to be called stay at the call.
exec::After Runner::leave_call(exec::Warp& warp, const Exit& exit, std::int32_t& budget, unsigned depth) {
  const OpenCall open = open_calls_.back();
  open_calls_.pop_back();
  const program::Instruction* const instruction = context_.instructions + exit.instruction;
  warp.running().next = instruction;
  unpack(*variant_->plan, exit, warp.registers());
  split_groups(warp, exit);
  if (open.returned != 0) warp.split(open.returned).next = instruction + 1;
  if (open.entered == 0) {
    warp.select();
    if (warp.block().failure()) return exec::After::kFail;
    return budget > 0 ? step(warp, budget, 1) : exec::After::kSelect;
  }

  if (const LaneMask rest = warp.running().lanes & ~open.entered; rest != 0) warp.split(rest);
  warp.running() = open.group;
  if (open.exit == nullptr) return exec::After::kSelect;
  function_ = warp.frame().function;
  variant_ = open.variant;
  context_.instructions = warp.frame().code->instructions.data();
  context_.waiting = waiting_at_depth(depth + 1);
  context_.lanes = open.exit_lanes;
  return leave(warp, *open.exit, budget, depth + 1);
}

}  // namespace margay::jit
