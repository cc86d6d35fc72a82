// tcgen05.alloc, .dealloc and .relinquish_alloc_permit.
//
// A warp waits for columns to come free. PTX says that with .cta_group::2 it may also wait for a warp of the other
// block, and here it always does, so that a program that would hang at times hangs every time. The warp that comes
// second acts for both blocks.
#include <fmt/core.h>

#include "exec/access.h"
#include "exec/handlers/handlers.h"
#include "exec/handlers/tensor_instruction.h"

namespace margay::exec {
namespace {

namespace tcgen05 = isa::tcgen05;
using program::Instruction;

tcgen05::Area area_of(const TensorMemory::Allocation& allocation) {
  return {{0, allocation.first_column}, tcgen05::kLanes, allocation.columns};
}

// Nothing after a fault.
std::optional<TensorMemory::Request> request_of(const TensorInstruction& each) {
  const Warp& warp = each.warp;
  const tcgen05::Op op = each.issued.qualifiers.op;
  const auto columns = static_cast<std::uint32_t>(each.issued.source(1));
  if (columns < tcgen05::kFewestColumns || columns > tcgen05::kColumns || !std::has_single_bit(columns)) {
    each.is_illegal(fmt::format("{} is given {} columns", each.name(), columns),
                    "the number of columns must be a power of two from 32 to 512");
    return std::nullopt;
  }
  TensorMemory::Allocation allocation{0, columns, warp.place_of(each.instruction), warp.thread_index(each.issued.lane)};
  if (op == tcgen05::Op::kFree) {
    const tcgen05::Area area{tcgen05::Cell::at(each.issued.source(0)), tcgen05::kLanes, columns};
    if (!each.reaches(warp.block(), {&area, 1})) return std::nullopt;
    const TensorMemory::Allocation& held = *warp.block().tensor_memory.allocation_at(area.first.column);
    if (held.first_column != area.first.column) {
      each.raise(
          FaultKind::kBadTensorFree,
          fmt::format("tcgen05.dealloc is given column {}, in the middle of {}, which {} allocated", area.first.column,
                      name_columns(held.first_column, held.columns), to_string(program::user_frame(held.place))),
          "give tcgen05.dealloc the address and the count of its tcgen05.alloc");
      return std::nullopt;
    }
    allocation.first_column = area.first.column;
  } else if (const auto& place = warp.block().tensor_memory.relinquished_at) {
    each.is_illegal("tcgen05.alloc is run after the block has given up its right to allocate",
                    fmt::format("move the tcgen05.relinquish_alloc_permit at {} after the last tcgen05.alloc",
                                to_string(program::user_frame(*place))));
    return std::nullopt;
  }
  return TensorMemory::Request{warp.index(), op, allocation};
}

// Column 0 is certain only for a block that has its multiprocessor to itself, so a check gives it to no other.
std::optional<unsigned> find_room(const Warp& warp, unsigned columns) {
  const Launch& launch = warp.launch();
  const unsigned multiprocessors = launch.card->multiprocessors;
  const bool from_top = warp.environment().space.exact() && launch.shape().grid.volume() > multiprocessors &&
                        card::resident_blocks(*launch.card, launch.kernel().needs, launch.shape()) > multiprocessors;
  return warp.block().tensor_memory.find_room(columns, from_top);
}

// For the blocks whose warps have all come. False after a fault.
bool grant(const TensorInstruction& each, std::span<Block* const> blocks) {
  const TensorMemory::Request& own = *each.warp.block().tensor_memory.request;
  for (Block* block : blocks) {
    TensorMemory& memory = block->tensor_memory;
    TensorMemory::Request& request = *memory.request;
    if (request.op != own.op || request.allocation.columns != own.allocation.columns) {
      return each.is_illegal(fmt::format("{} of {} columns meets {} of {} in the other block of the pair", each.name(),
                                         own.allocation.columns, name_of(request.op), request.allocation.columns),
                             "both blocks must allocate and free the same numbers of columns in the same order");
    }
    request.granted = true;
    if (own.op == tcgen05::Op::kFree) {
      memory.free(request.allocation);
      continue;
    }
    request.allocation.first_column = own.allocation.first_column;
    memory.allocate(request.allocation);
    const tcgen05::Area area = area_of(request.allocation);
    each.announce(*block, {}, {&area, 1});
  }
  return true;
}

After tensor_allocation(Warp& warp, const Instruction& instruction, LaneMask active) {
  const TensorInstruction each(warp, instruction, first_lane(active));
  const auto outcome = [&](After otherwise) { return warp.block().failure() ? After::kFail : otherwise; };
  TensorMemory& memory = warp.block().tensor_memory;
  const std::vector<Block*> blocks = each.blocks();
  if (blocks.empty()) return After::kFail;
  if (each.issued.qualifiers.op == tcgen05::Op::kRelinquish) {
    each.announce(warp.block(), {}, {});
    memory.relinquished_at = warp.place_of(instruction);
    return After::kContinue;
  }

  if (!memory.request) {
    std::optional<TensorMemory::Request> request = request_of(each);
    if (!request) return outcome(After::kContinue);
    if (request->op == tcgen05::Op::kAllocate) {
      // Until there is room it makes no request, which would keep out the warp that is to free some.
      const std::optional<unsigned> room = find_room(warp, request->allocation.columns);
      if (!room) return wait_and_retry(warp, instruction, active);
      request->allocation.first_column = *room;
    }
    memory.request = request;
    const tcgen05::Area area = area_of(memory.request->allocation);
    if (memory.request->op == tcgen05::Op::kFree) each.announce(warp.block(), {}, {&area, 1});
    ++warp.activity.effects;
  }
  if (memory.request->warp != warp.index()) return wait_and_retry(warp, instruction, active);
  const auto has_come = [](const Block* block) {
    return block->tensor_memory.request && !block->tensor_memory.request->granted;
  };
  if (!memory.request->granted && !(std::ranges::all_of(blocks, has_come) && grant(each, blocks)))
    return outcome(wait_and_retry(warp, instruction, active));

  const TensorMemory::Request request = *std::exchange(memory.request, std::nullopt);
  if (request.op == tcgen05::Op::kAllocate) {
    const std::uint32_t address = request.allocation.first_column;
    const AccessRequest write{&instruction, AccessKind::kWrite, ptx::Space::kShared, sizeof address, sizeof address};
    write_lane(warp, write, static_cast<std::uint32_t>(each.issued.source(0)), each.issued.lane, &address);
  }
  return outcome(signal(warp));
}

}  // namespace

void add_tensor_allocation_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kTensorAllocation, tensor_allocation);
}

}  // namespace margay::exec
