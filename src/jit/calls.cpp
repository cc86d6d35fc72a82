// Calls from compiled code to compiled code. They nest on the host's stack for as long as all goes well, and the
// caller's rows stay packed. Unless a tool watches, a callee gets its exec::Frame only when the interpreter's code is
// about to look at the warp, and most never do. When a callee leaves its code for anything but its return, so do all
// its callers, and the warp's groups are then put as the interpreter would have them, from the outside in.
#include "base/cpu_level.h"
#include "base/invariant.h"
#include "isa/lift.h"
#include "jit/callbacks.h"
#include "jit/runner.h"
#include "jit/subnormal_mode.h"

namespace margay::jit {
namespace {

struct Callee {
  const program::Function* function;
  LaneMask lanes;
};

// What a call changes in the Context.
struct Activation {
  WarpContext* warp;
  const Plan* plan;
  LaneMask* waiting;
  std::uint32_t local_base;
  std::uint32_t stack_bytes;

  static Activation of(const Context& context) {
    return {context.warp, context.plan, context.waiting, context.local_base, context.stack_bytes};
  }

  void resume(Context& context) const {
    context.warp = warp;
    context.plan = plan;
    context.instructions = plan->code.instructions.data();
    context.waiting = waiting;
    context.local_base = local_base;
    context.stack_bytes = stack_bytes;
  }
};

// Of an indirect call: the one that the interpreter would run first.
Callee first_callee(const std::uint64_t* addresses, LaneMask lanes) {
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

}  // namespace

LaneMask* Runner::waiting_at_depth(unsigned depth) {
  std::vector<LaneMask>& waiting = waiting_[depth];
  if (waiting.empty()) waiting.resize(kMostBlocks);
  return waiting.data();
}

bool Runner::call(const program::Instruction& instruction, LaneMask active, Address uniform_target) {
  const program::Function* const direct = context_.plan->code.calls[instruction.target].callee;
  for (LaneMask returned = 0; returned != active;) {
    Callee callee{direct, active};
    if (uniform_target) {
      callee.function = program::Function::at(uniform_target);
    } else if (direct == nullptr) {
      callee =
          first_callee(instruction.source(0).row<const std::uint64_t>(context_.warp->registers), active & ~returned);
    }
    const std::size_t open_before = open_calls_.size();
    if (callee.function == nullptr || !run_callee(instruction, *callee.function, callee.lanes)) {
      if (open_calls_.size() == open_before) open_calls_.emplace_back();
      open_calls_.back().returned = returned;
      return false;
    }
    returned |= callee.lanes;
  }
  return true;
}

// Meanwhile the call's lanes pass for the warp's running group.
bool Runner::make_frame(exec::Warp& warp) {
  NestedCall& call = nested_calls_[frames_];
  call.callers = warp.running();
  warp.running().lanes = call.lanes;
  warp.running().next = call.instruction + 1;
  if (exec::call_function(warp, *call.instruction, *call.callee, call.lanes) == exec::After::kFail) {
    warp.running() = call.callers;
    return false;
  }
  std::swap(warp.frame().registers, call.registers);
  ++frames_;
  return true;
}

void Runner::make_deferred_frames(exec::Warp& warp) {
  while (frames_ < depth_) {
    const bool made = make_frame(warp);
    invariant(made, "a frame is deferred only if the stack has room for it");
  }
}

// Whether making the frame could neither fail nor move local memory, and nobody waits to hear of it.
bool Runner::may_defer_frame(const program::Code& callee, std::uint32_t local_base, std::uint32_t stack_bytes) const {
  return !target_.observed && !target_.reports_flow && stack_bytes <= context_.block->launch().stack_limit &&
         local_base + callee.frame_bytes <= context_.warp->local_bytes;
}

// If it returns false after the callee was entered, it has added to `open_calls_`.
bool Runner::run_callee(const program::Instruction& instruction, const program::Function& callee, LaneMask lanes) {
  Variant& variant = Variant::of(callee, target_);
  const MachineFunction run = variant.run.load(std::memory_order_acquire);
  if (run == nullptr || !variant.plan->may_be_called || depth_ == kMostNestedCalls || context_.budget <= 0)
    return false;
  --context_.budget;

  const Plan& plan = *variant.plan;
  const Activation caller = Activation::of(context_);
  const program::Call& site = caller.plan->code.calls[instruction.target];
  const std::uint32_t local_base = caller.local_base + caller.plan->code.callee_offset;
  // As if every call that could recur did.
  std::uint32_t stack_bytes =
      caller.stack_bytes + (plan.code.calls.empty() ? 0 : exec::frame_bytes_on_gpu(site, plan.code));
  NestedCall& call = nested_calls_[depth_];
  call.instruction = &instruction;
  call.callee = &callee;
  call.lanes = lanes;
  call.registers.reserve(plan.code.register_bytes);
  WarpContext inner = *caller.warp;
  inner.registers = call.registers.data();
  inner.lanes = lanes;
  inner.block = 0;

  bool is_traced = false;
  if (!may_defer_frame(plan.code, local_base, stack_bytes)) {
    exec::Warp& warp = started_warp(context_, *caller.warp);
    if (!make_frame(warp)) return false;
    inner.find_local_memory(warp);
    stack_bytes = warp.frame().recursion_bytes;
    is_traced = !warp.tracers().empty();
  }
  ++depth_;
  const Exit* exit = nullptr;
  if (!is_traced) {
    const SubnormalMode mode(caller.plan->flushes, plan.flushes);
    Activation{&inner, &plan, waiting_at_depth(depth_), local_base, stack_bytes}.resume(context_);
    exit = &plan.exits[run(&context_)];
    caller.resume(context_);
  }
  const bool has_returned = exit != nullptr && exit->returns && context_.lanes == lanes;
  if (!has_returned || frames_ == depth_) {
    exec::Warp& warp = started_warp(context_, inner);
    if (has_returned) {
      const program::Instruction& last = plan.code.instructions[exit->instruction];
      exec::handler_of(last)(warp, last, lanes);
    } else {
      open_calls_.push_back({0, lanes, warp.running(), &variant, exit, context_.lanes});
    }
    warp.running() = call.callers;
    caller.warp->find_local_memory(warp);
    --frames_;
  }
  --depth_;
  return has_returned;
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
