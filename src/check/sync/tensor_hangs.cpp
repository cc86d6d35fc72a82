#include "check/sync/tensor_hangs.h"

#include <fmt/core.h>

#include "check/flow/control_flow.h"

namespace margay::check {

bool awaits_warp_for_tensor_memory(const program::Instruction& collective) {
  const program::Instruction* const end = std::to_address(flow::code_of(collective).instructions.end());
  for (const auto* part = &collective; part != end && part->site->written == collective.site->written; ++part) {
    if (part->kind == isa::Kind::kTensorAllocation || part->kind == isa::Kind::kTensorMemory) return true;
  }
  return false;
}

std::optional<std::string> hint_for_tensor_memory(std::span<const exec::Standing> standings) {
  for (const exec::Standing& standing : standings) {
    const program::Instruction& instruction = *standing.place.instruction;
    if (standing.wait == exec::Wait::kWarp && awaits_warp_for_tensor_memory(instruction))
      return "all 32 lanes of a warp must run this tcgen05 instruction: branch on threadIdx.x / 32";
    if (instruction.kind != isa::Kind::kTensorAllocation) continue;
    const auto& qualifiers = isa::tcgen05::Qualifiers::from(instruction.modes);
    // A block that waits to free may only be waiting for the other to get over a hang of its own.
    if (qualifiers.op == isa::tcgen05::Op::kFree && std::ranges::any_of(standings, &exec::Standing::mbarrier)) continue;
    if (!qualifiers.pair)
      return "a block has 512 columns in all: let just one warp run tcgen05.alloc, or free some first";
    return fmt::format(
        "with .cta_group::2, one warp of each block must run {}, with no barrier between the two: let neither block "
        "return before it",
        name_of(qualifiers.op));
  }
  return std::nullopt;
}

}  // namespace margay::check
