// Instructions with a member mask. Lanes wait until all of their mask have come or exited, and may come by different
// instructions, as when both arms of a branch shuffle.
#include <cstring>

#include "base/cpu_level.h"
#include "exec/handlers/handlers.h"
#include "exec/watch.h"
#include "isa/lift.h"

namespace margay::exec {
namespace {

using program::Instruction;

void execute(Warp& warp, const Instruction& instruction, std::byte* registers, const isa::Operand* operands,
             LaneMask lanes) {
  for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kCollective))
    observer->on_collective(warp, instruction, lanes, registers, operands);
  if ((instruction.watches & warp.launch().watches) != 0 && operands == instruction.operands)
    return run_watched(warp, instruction, lanes);
  instruction.function(registers, operands, lanes, instruction.modes);
}

void copy_lanes(std::byte* to, const std::byte* from, std::size_t lane_bytes, LaneMask lanes) {
  for (const unsigned lane : Lanes(lanes))
    std::memcpy(to + (lane * lane_bytes), from + (lane * lane_bytes), lane_bytes);
}

// Gathers each group's sources into scratch rows, runs the instruction there, and deals the results out.
void execute_across(Warp& warp, const std::vector<Group*>& groups, LaneMask lanes) {
  const Instruction& model = *groups.front()->waits_at;
  std::vector<isa::Operand> rows;
  std::uint32_t bytes = 0;
  for (unsigned i = 0; i < model.operand_count; ++i) {
    rows.push_back(isa::Operand::in_register(bytes, model.operands[i].lane_bytes()));
    bytes += model.operands[i].lane_bytes() * kWarpSize;
  }
  Buffer scratch;
  scratch.reserve(bytes);
  const auto transfer = [&](unsigned from, unsigned to, bool gather) {
    for (const Group* group : groups) {
      for (unsigned i = from; i < to; ++i) {
        auto* const own = group->waits_at->operands[i].row<std::byte>(group->frame->registers.data());
        auto* const common = rows[i].row<std::byte>(scratch.data());
        copy_lanes(gather ? common : own, gather ? own : common, rows[i].lane_bytes(), group->lanes);
      }
    }
  };
  transfer(model.result_count, model.operand_count, true);
  execute(warp, model, scratch.data(), rows.data(), lanes);
  transfer(0, model.result_count, false);
}

bool are_alike(const Instruction& a, const Instruction& b) {
  return a.function == b.function && a.modes == b.modes && a.operand_count == b.operand_count;
}

void complete_if_met(Warp& warp, const Group& waiter) {
  std::vector<Group*> partners;
  LaneMask lanes = 0;
  warp.for_each_group([&](Group& group) {
    if (group.wait != Wait::kWarp || group.token != waiter.token || !are_alike(*group.waits_at, *waiter.waits_at))
      return;
    partners.push_back(&group);
    lanes |= group.lanes;
  });
  if ((waiter.token & warp.live() & ~lanes) != 0) return;
  execute_across(warp, partners, lanes);
  for (Group* group : partners) group->wait = Wait::kNone;
}

After collective(Warp& warp, const Instruction& instruction, LaneMask active) {
  std::byte* const registers = warp.registers();
  const isa::Operand& mask_operand = instruction.operands[instruction.operand_count - 1];
  const auto* masks = mask_operand.row<const LaneMask>(registers);
  LaneMask waiting = 0;
  for (LaneMask left = active; left != 0;) {
    const LaneMask members = masks[first_lane(left)];
    const LaneMask lanes = mask_operand.is_register() ? left & isa::lanes_equal_to(masks, members) : left;
    left &= ~lanes;
    for (Observer* observer : warp.block().subscriptions.to(FrequentEvent::kCollectiveArrive))
      observer->on_collective_arrive(warp, instruction, lanes, members);
    if ((members & warp.live() & ~active) == 0) {
      execute(warp, instruction, registers, instruction.operands, lanes);
    } else {
      warp.suspend(lanes, Wait::kWarp, instruction, members);
      waiting |= lanes;
    }
  }
  if (waiting == 0) return After::kContinue;
  complete_collectives(warp);
  return After::kSelect;
}

}  // namespace

[[gnu::noinline]] void complete_collectives(Warp& warp) {
  warp.for_each_group([&](const Group& group) {
    if (group.wait == Wait::kWarp) complete_if_met(warp, group);
  });
}

void add_collective_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kCollective, ForCpu<collective>::best());
}

}  // namespace margay::exec
