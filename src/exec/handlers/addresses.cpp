// The addresses of variables, and their conversion between state spaces and blocks.
#include "base/cpu_level.h"
#include "exec/cluster.h"
#include "exec/generic_address.h"
#include "exec/handlers/handlers.h"
#include "isa/memory.h"

namespace margay::exec {
namespace {

using isa::AddressOp;
using program::Instruction;
using ptx::Space;

After local_address(Warp& warp, const Instruction& instruction, LaneMask active) {
  broadcast(instruction.operands[0], warp.registers(), active, warp.frame().local_base + instruction.displacement);
  return After::kContinue;
}

After shared_address(Warp& warp, const Instruction& instruction, LaneMask active) {
  const program::SharedVariable& variable = *warp.frame().code->shared_variables[instruction.target];
  const std::uint64_t offset = warp.block().shared_origin() + warp.launch().kernel().shared.offset_of(variable);
  broadcast(instruction.operands[0], warp.registers(), active, offset + instruction.displacement);
  return After::kContinue;
}

bool is_in_space(const Warp& warp, std::uint64_t address, Space space) {
  if (space_of(address) != Space::kGlobal) {
    const unsigned own_rank = warp.block().rank_in_cluster();
    return space_of(address) == space && (space != Space::kShared || rank_named_by(address, own_rank) == own_rank);
  }
  const auto* entry = warp.environment().translations.find(0, address, 1);
  const bool constant = entry != nullptr && entry->allocation->kind == memory::Kind::kConstantVariable;
  // Once the host has its address, a constant variable is in global memory as well, and can be written.
  if (space == Space::kGlobal) return !constant || !entry->allocation->read_only;
  return space == Space::kConst && constant;
}

std::uint64_t convert(const Warp& warp, const Instruction& instruction, unsigned lane) {
  const Block& block = warp.block();
  const Space space = instruction.memory.space;
  const std::uint64_t address = instruction.source(0).get(warp.registers(), lane);
  switch (static_cast<AddressOp>(instruction.modes)) {
    case AddressOp::kToGeneric: {
      const std::uint64_t local_tag = warp.local_tag() == 0 ? 0 : warp.local_tag() + lane;
      // Sign-extended, so that a pointer just below an array comes back into the window with its index.
      return window_of(space, space == Space::kLocal ? local_tag : block.tag()) + static_cast<std::int32_t>(address);
    }
    case AddressOp::kFromGeneric:
      return static_cast<std::uint32_t>(address);
    case AddressOp::kIsSpace:
      return is_in_space(warp, address, space) ? isa::kTrue : 0;
    case AddressOp::kIsClusterSpace:
      return space_of(address) == Space::kShared ? isa::kTrue : 0;
    case AddressOp::kMapToRank: {
      const std::uint64_t rank = instruction.source(1).get(warp.registers(), lane);
      // The block's own rank too, since the result may be handed to another block.
      return (address & ~std::uint64_t{UINT32_MAX}) | in_block(address, rank);
    }
    case AddressOp::kGetRank:
      break;
  }
  return rank_named_by(address, block.rank_in_cluster());
}

After address_space(Warp& warp, const Instruction& instruction, LaneMask active) {
  for (const unsigned lane : Lanes(active)) {
    instruction.operands[0].set(warp.registers(), lane, convert(warp, instruction, lane));
  }
  return After::kContinue;
}

}  // namespace

void add_address_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kLocalAddress, ForCpu<local_address>::best());
  registry.add(isa::Kind::kSharedAddress, ForCpu<shared_address>::best());
  registry.add(isa::Kind::kAddressSpace, address_space);
}

}  // namespace margay::exec
