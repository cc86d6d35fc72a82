// Calls and returns, and the stack that they take.
#include <fmt/core.h>

#include "base/text.h"
#include "exec/builtin_call.h"
#include "exec/handlers/handlers.h"
#include "isa/memory.h"

namespace margay::exec {
namespace {

using program::Function;
using program::Instruction;

// ptxas keeps the return address and a few more registers in every frame, and aligns frames to 8 bytes.
constexpr std::uint32_t kFrameOverheadBytes = 16;
constexpr std::uint32_t kFrameAlignment = 8;

After overflow(Warp& warp, const Instruction& instruction, LaneMask lanes, std::string_view cause) {
  const std::string message = fmt::format("the stack overflows: {} needs more than the {} that a thread has", cause,
                                          counted(warp.launch().stack_limit, "byte"));
  warp.raise({FaultKind::kStackOverflow, Status::kIllegalAddress, &instruction, first_lane(lanes), message});
  return After::kFail;
}

// The driver sizes the stack for the frames that it can foresee; only recursion draws on cudaLimitStackSize. The
// estimate leaves out what ptxas spills, so it errs towards no overflow.
std::uint32_t recursion_bytes(const Frame& caller, const program::Call& call, const Function& callee) {
  for (const Frame* frame = &caller; frame != nullptr; frame = frame->caller) {
    if (frame->function == &callee) return caller.recursion_bytes + frame_bytes_on_gpu(call, callee.code());
  }
  return caller.recursion_bytes;
}

After call_builtin(Warp& warp, const Instruction& instruction, const Function& callee, LaneMask lanes) {
  const auto* builtin = static_cast<const Builtin*>(callee.builtin.load(std::memory_order_relaxed));
  if (builtin == nullptr) {
    const BuiltinFinder find = warp.environment().find_builtin;
    builtin = find != nullptr ? find(callee.name()) : nullptr;
    if (builtin == nullptr) {
      refuse_instruction(warp, instruction,
                         fmt::format("margay does not provide '{}', and no PTX defines it", demangle(callee.name())));
    }
    callee.builtin.store(builtin, std::memory_order_relaxed);
  }
  BuiltinCall call(warp, instruction, callee, lanes);
  builtin->run(call);
  if (warp.block().failure()) return After::kFail;
  if (call.retried() != lanes) ++warp.activity.effects;
  if (call.retried() == 0) return warp.environment().slice_is_over ? After::kSelect : After::kContinue;
  Group& group = warp.split(call.retried());
  group.wait = Wait::kChildren;
  group.next = &instruction;
  group.waits_at = &instruction;
  return After::kSelect;
}

After call(Warp& warp, const Instruction& instruction, LaneMask active) {
  const Function* const direct = warp.frame().code->calls[instruction.target].callee;
  if (direct != nullptr) return call_function(warp, instruction, *direct, active);

  const auto* addresses = instruction.source(0).row<const std::uint64_t>(warp.registers());
  while (active != 0) {
    const unsigned leader = first_lane(active);
    LaneMask lanes = 0;
    for (const unsigned lane : Lanes(active)) lanes |= addresses[lane] == addresses[leader] ? lane_bit(lane) : 0;
    const Function* const callee = Function::at(Address(addresses[leader]));
    if (callee == nullptr || callee->syntax().is_kernel) {
      warp.raise({.kind = FaultKind::kBadCall,
                  .status = Status::kIllegalInstruction,
                  .instruction = &instruction,
                  .lane = leader,
                  .message = fmt::format("a call goes to {:#x}, which is not a device function", addresses[leader]),
                  .address = addresses[leader]});
      return After::kFail;
    }
    if (call_function(warp, instruction, *callee, lanes) == After::kFail) return After::kFail;
    active &= ~lanes;
  }
  return After::kSelect;
}

After return_to_caller(Warp& warp, const Instruction& /*instruction*/, LaneMask active) {
  Frame& frame = warp.frame();
  for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kReturn))
    observer->on_return(warp, frame, active);
  Group& group = active == warp.running().lanes ? warp.running() : warp.split(active);
  group.frame = frame.caller;
  group.next = frame.call + 1;
  warp.leave(frame, active);
  return After::kSelect;
}

After stack(Warp& warp, const Instruction& instruction, LaneMask active) {
  DynamicStack& dynamic = warp.dynamic_stack();
  std::byte* const registers = warp.registers();
  const auto op = static_cast<isa::StackOp>(instruction.modes);
  for (const unsigned lane : Lanes(active)) {
    std::uint32_t& top = dynamic.tops[lane];
    if (op == isa::StackOp::kRestore) {
      top = static_cast<std::uint32_t>(std::min<std::uint64_t>(top, instruction.source(0).get(registers, lane)));
      continue;
    }
    if (op == isa::StackOp::kSave) {
      instruction.operands[0].set(registers, lane, top);
      continue;
    }
    const std::uint64_t size = instruction.source(0).get(registers, lane);
    const std::uint64_t alignment = instruction.source_count() > 1 ? instruction.source(1).get(registers, lane) : 0;
    const std::uint64_t start = round_up(std::uint64_t{top}, std::max<std::uint64_t>(alignment, 8));
    const std::uint64_t limit = warp.launch().stack_limit;
    if (size > limit || start + size > limit) return overflow(warp, instruction, lane_bit(lane), "alloca");
    dynamic.marks.push_back({&warp.frame(), lane, top});
    top = static_cast<std::uint32_t>(start + size);
    dynamic.bytes.reserve(round_up(std::size_t{top}, 4) * kWarpSize);
    instruction.operands[0].set(registers, lane, DynamicStack::kBase + start);
  }
  return After::kContinue;
}

}  // namespace

std::uint32_t frame_bytes_on_gpu(const program::Call& call, const program::Code& callee) {
  return round_up(callee.bytes_on_gpu() + call.saved_bytes + kFrameOverheadBytes, kFrameAlignment);
}

After call_function(Warp& warp, const Instruction& instruction, const Function& callee, LaneMask lanes) {
  if (!callee.is_defined()) return call_builtin(warp, instruction, callee, lanes);
  const std::uint32_t stack = recursion_bytes(warp.frame(), warp.frame().code->calls[instruction.target], callee);
  if (stack > warp.launch().stack_limit) {
    return overflow(warp, instruction, lanes,
                    fmt::format("recursion {} deep", counted(warp.frame().depth + 1, "call")));
  }
  Frame& frame = warp.enter(instruction, callee, lanes);
  frame.recursion_bytes = stack;
  Group& group = lanes == warp.running().lanes ? warp.running() : warp.split(lanes);
  group.frame = &frame;
  group.next = frame.code->instructions.data();
  for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kCall)) observer->on_call(warp, frame, lanes);
  return After::kSelect;
}

void add_call_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kCall, call);
  registry.add(isa::Kind::kReturn, return_to_caller);
  registry.add(isa::Kind::kStack, stack);
}

}  // namespace margay::exec
