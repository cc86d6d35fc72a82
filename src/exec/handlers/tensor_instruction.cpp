#include "exec/handlers/tensor_instruction.h"

#include <fmt/core.h>

namespace margay::exec {

TensorInstruction::TensorInstruction(Warp& issuer, const program::Instruction& issued_instruction, unsigned lane)
    : warp(issuer),
      instruction(issued_instruction),
      issued{isa::tcgen05::Qualifiers::from(instruction.modes),
             {instruction.operands, instruction.result_count},
             {instruction.operands + instruction.result_count, instruction.source_count()},
             warp.registers(),
             lane} {}

std::vector<Block*> TensorInstruction::blocks() const {
  if (!issued.qualifiers.pair) return {&warp.block()};
  const Cluster& cluster = warp.block().cluster();
  const unsigned odd = warp.block().rank_in_cluster() | 1;
  if (odd < cluster.size()) return {&cluster.block(odd - 1), &cluster.block(odd)};
  is_illegal(fmt::format("{} with .cta_group::2 is run by a block that is not one of a pair", name()),
             "launch the kernel in clusters of an even number of blocks, as with __cluster_dims__(2)");
  return {};
}

bool TensorInstruction::raise(FaultKind kind, std::string message, std::string remedy) const {
  warp.raise({.kind = kind,
              .status = kind == FaultKind::kIllegalInstruction ? Status::kIllegalInstruction : Status::kIllegalAddress,
              .instruction = &instruction,
              .lane = issued.lane,
              .message = std::move(message),
              .remedy = std::move(remedy)});
  return false;
}

bool TensorInstruction::reaches(const Block& owner, Areas areas) const {
  if (owner.ended()) {
    return raise(FaultKind::kFreedTensorMemory,
                 fmt::format("{} uses the other block of the pair, which has exited", name()),
                 "put cluster.sync(), or barrier.cluster.arrive and .wait, before tcgen05.dealloc in both blocks");
  }
  for (const isa::tcgen05::Area& area : areas) {
    if (area.end_lane() > isa::tcgen05::kLanes) {
      return raise(FaultKind::kOutsideTensorMemory,
                   fmt::format("{} reaches lane {} of tensor memory, which has {}", name(), area.end_lane() - 1,
                               isa::tcgen05::kLanes),
                   "an address has the lane in its upper 16 bits, and the column in the lower");
    }
    for (unsigned column = area.first.column; column < area.end_column();) {
      const TensorMemory::Allocation* const allocation = owner.tensor_memory.allocation_at(column);
      if (allocation == nullptr) return raise_for_column(owner, area, column);
      column = allocation->end_column();
    }
  }
  return true;
}

bool TensorInstruction::raise_for_column(const Block& owner, const isa::tcgen05::Area& area, unsigned column) const {
  const auto line_of = [](const TensorMemory::Allocation& allocation) {
    return to_string(program::user_frame(allocation.place));
  };
  const TensorMemory& memory = owner.tensor_memory;
  const bool frees = issued.qualifiers.op == isa::tcgen05::Op::kFree;
  const std::string use =
      fmt::format("{} {} {} of {}tensor memory", name(), frees ? "frees" : "uses",
                  name_columns(area.first.column, area.columns), &owner == &warp.block() ? "" : "the other block's ");
  if (const TensorMemory::Allocation* freed = memory.freed_at(column)) {
    return raise(
        frees ? FaultKind::kBadTensorFree : FaultKind::kFreedTensorMemory,
        fmt::format("{}, which {} has freed", use, line_of(*freed)),
        frees ? "let exactly one warp of the block run tcgen05.dealloc, once for each allocation"
              : fmt::format("put a barrier after this line and before the tcgen05.dealloc at {}", line_of(*freed)));
  }
  const FaultKind kind = frees ? FaultKind::kBadTensorFree : FaultKind::kOutsideTensorMemory;
  if (memory.allocations().empty()) {
    return raise(kind, use + ", and none is allocated",
                 "let one warp run tcgen05.alloc, and put a barrier between that and the load of the address");
  }
  const TensorMemory::Allocation* held = memory.allocation_at(area.first.column);
  if (held == nullptr) held = &memory.allocations().back();
  std::string message =
      fmt::format("{}, and {} allocated {}", use, line_of(*held), name_columns(held->first_column, held->columns));
  if (frees)
    return raise(kind, std::move(message), "give tcgen05.dealloc the address and the count of its tcgen05.alloc");
  if (column < memory.allocations().front().first_column) {
    return raise(kind, std::move(message),
                 "add the address that tcgen05.alloc wrote, which need not be 0 when blocks share a multiprocessor");
  }
  return raise(kind, std::move(message),
               "allocate more columns, or check the offset: the lower 16 bits of an address count 32-bit columns, and "
               "the upper 16 the lanes");
}

void TensorInstruction::announce(Block& owner, Areas reads, Areas writes, const isa::tcgen05::Product* product) const {
  for (Observer* observer : warp.environment().observers)
    observer->on_tensor_memory(warp, {instruction, issued, owner, reads, writes, product});
}

}  // namespace margay::exec
