// Branches, and the ways in which a thread pauses or ends.
#include <algorithm>

#include "exec/cluster.h"
#include "exec/handlers/handlers.h"

namespace margay::exec {
namespace {

using program::Instruction;

const Instruction* instruction_at(const Warp& warp, std::uint32_t index) {
  return &warp.frame().code->instructions[index];
}

After branch(Warp& warp, const Instruction& instruction, LaneMask active) {
  const Instruction* const target = instruction_at(warp, instruction.target);
  if (active != warp.running().lanes) {
    warp.split(active).next = target;
    return After::kSelect;
  }
  warp.running().next = target;
  return warp.converged() ? After::kContinue : After::kSelect;
}

After branch_indexed(Warp& warp, const Instruction& instruction, LaneMask active) {
  const std::vector<std::uint32_t>& table = warp.frame().code->branch_tables[instruction.target];
  for (const unsigned lane : Lanes(active)) {
    const std::uint64_t index = instruction.source(0).get(warp.registers(), lane);
    if (index >= table.size()) {
      warp.raise({FaultKind::kBadCall, Status::kInvalidPc, &instruction, lane, "a branch index is past its table"});
      return After::kFail;
    }
    warp.split(lane_bit(lane)).next = instruction_at(warp, table[index]);
  }
  return After::kSelect;
}

After exit_threads(Warp& warp, const Instruction& /*instruction*/, LaneMask active) {
  for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kExit)) observer->on_exit(warp, active);
  ++warp.activity.effects;
  warp.retire(active);
  warp.block().cluster().retire(warp, active);
  if (!warp.converged()) {
    complete_collectives(warp);
    arrive_if_whole(warp);
  }
  return After::kSelect;
}

// grid.sync() is no instruction: it traps when %envreg1:%envreg2 holds no workspace.
bool is_grid_sync_trap(const Warp& warp, const Instruction& trap) {
  if (warp.launch().workspace) return false;
  const std::vector<program::SourceFrame> frames = program::source_frames(warp.place_of(trap));
  const auto in_grid_group = [](const program::SourceFrame& frame) {
    return frame.owner() == hostcode::Owner::kCooperativeGroups && frame.function.find("grid") != std::string::npos;
  };
  if (!frames.back().file.empty()) return std::ranges::any_of(frames, in_grid_group);
  return std::ranges::any_of(warp.frame().code->instructions, [](const Instruction& instruction) {
    const ptx::Instruction* written = instruction.site->written;
    return written != nullptr && written->text.find("%envreg") != std::string_view::npos;
  });
}

After trap(Warp& warp, const Instruction& instruction, LaneMask active) {
  Fault fault{FaultKind::kTrap, Status::kLaunchFailure, &instruction, first_lane(active), "the thread trapped"};
  if (is_grid_sync_trap(warp, instruction)) {
    fault.kind = FaultKind::kGridSyncWithoutWorkspace;
    fault.message = "grid.sync() was called in a grid that was not launched cooperatively";
  }
  warp.raise(fault);
  return After::kFail;
}

After sleep(Warp& warp, const Instruction& instruction, LaneMask active) {
  ++warp.activity.sleeps;
  warp.environment().pass_time(instruction.source(0).get(warp.registers(), first_lane(active)));
  return After::kContinue;
}

After grid_dependency(Warp& warp, const Instruction& instruction, LaneMask active) {
  for (Observer* observer : warp.environment().observers)
    observer->on_grid_dependency(warp, active, instruction.modes != 0);
  return After::kContinue;
}

After nothing(Warp& /*warp*/, const Instruction& /*instruction*/, LaneMask /*active*/) {
  return After::kContinue;
}

}  // namespace

void add_control_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kBranch, branch);
  registry.add(isa::Kind::kBranchIndexed, branch_indexed);
  registry.add(isa::Kind::kExit, exit_threads);
  registry.add(isa::Kind::kTrap, trap);
  registry.add(isa::Kind::kGridDependency, grid_dependency);
  registry.add(isa::Kind::kSleep, sleep);
  registry.add(isa::Kind::kNothing, nothing);
}

}  // namespace margay::exec
