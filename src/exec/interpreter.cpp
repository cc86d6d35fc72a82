#include "exec/interpreter.h"

#include "exec/flow_observer.h"
#include "exec/watch.h"

namespace margay::exec {
namespace {

using program::Instruction;

// The backstop against a loop that waits for later lanes of its warp in a way that no latch recognises. It is large
// because lanes that run ahead never rejoin.
constexpr std::uint64_t kInstructionsBeforeOthersRun = 50'000'000;

[[gnu::noinline]] void announce(Warp& warp, const Instruction& instruction, LaneMask active, FlowObserver* flow) {
  warp.running().next = &instruction;
  if (flow != nullptr) {
    flow->on_reach(warp, instruction, warp.running().lanes);
    const bool branches = instruction.kind == isa::Kind::kBranch || instruction.kind == isa::Kind::kLatch;
    if (branches && active != 0) flow->on_jump(warp, instruction, warp.running().lanes, active);
  }
  // Backwards and by index, since a tracer may drop out.
  for (std::size_t i = warp.tracers().size(); i-- > 0;) warp.tracers()[i]->on_instruction(warp, instruction, active);
}

}  // namespace

After interpret_group(Warp& warp, std::int32_t& budget) {
  Group& group = warp.running();
  std::byte* const registers = warp.registers();
  const LaneMask lanes = group.lanes;
  const Instruction* const rejoin_point = warp.rejoin_point();
  const program::Watches watches = warp.launch().watches;
  const Instruction* next = group.next;
  auto* const flow = warp.attachments.find<FlowObserver>();
  bool traced = flow != nullptr || !warp.tracers().empty();

  while (next < rejoin_point) {
    const Instruction& instruction = *next++;
    LaneMask active = lanes;
    if (instruction.guard != Instruction::kUnguarded) {
      const LaneMask guard = isa::true_lanes(reinterpret_cast<const std::uint32_t*>(registers + instruction.guard));
      active &= instruction.guard_inverted ? ~guard : guard;
    }
    if (traced) [[unlikely]] {
      announce(warp, instruction, active, flow);
    }
    if (active == 0) continue;
    if (instruction.kind == isa::Kind::kCompute) {
      if ((instruction.watches & watches) != 0) [[unlikely]] {
        run_watched(warp, instruction, active);
        traced = flow != nullptr || !warp.tracers().empty();
        continue;
      }
      instruction.function(registers, instruction.operands, active, instruction.modes);
      continue;
    }
    group.next = next;
    const After after = handler_of(instruction)(warp, instruction, active);
    if (--budget <= 0 || after != After::kContinue) return after;
    next = group.next;
    traced = flow != nullptr || !warp.tracers().empty();
  }
  group.next = next;
  return After::kSelect;
}

bool interpret(Warp& warp, std::int32_t& budget) {
  Tier* const tier = warp.environment().tier.get();
  const std::int32_t given = budget;
  while (warp.select()) {
    if (budget > 0) {
      const After after = tier != nullptr ? tier->run_group(warp, budget) : interpret_group(warp, budget);
      if (after == After::kFail) return false;
      if (after == After::kEndTurn || warp.environment().slice_is_over) return warp.select();
      continue;
    }
    warp.run_while_others_wait = warp.has_other_runnable() ? warp.run_while_others_wait + given : 0;
    if (warp.run_while_others_wait < kInstructionsBeforeOthersRun) return true;
    warp.run_while_others_wait = 0;
    warp.suspend(warp.running().lanes, Wait::kYield, *warp.running().next);
    budget = given;
  }
  return false;
}

}  // namespace margay::exec
