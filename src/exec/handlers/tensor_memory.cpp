// The instructions that use tensor memory. Each takes effect when it is issued, and a commit arrives at once.
#include <fmt/core.h>

#include <cstring>

#include "base/text.h"
#include "exec/handlers/handlers.h"
#include "exec/handlers/mbarriers.h"
#include "exec/handlers/tensor_instruction.h"
#include "isa/tcgen05/product.h"

namespace margay::exec {
namespace {

namespace tcgen05 = isa::tcgen05;
using isa::tensor::kChunkBytes;
using program::Instruction;
using Chunks = std::vector<std::byte>;

// Adds a tile's chunks to `chunks`. Observers see one read for each run of them, all by the issuing thread.
bool fetch_tile(const TensorInstruction& each, const Block& owner, const isa::matrix::Tile& tile, Chunks& chunks) {
  Warp& warp = each.warp;
  std::vector<std::uint32_t> places(tile.chunks());
  tile.find_chunks(places.data());
  std::byte* to = std::to_address(chunks.insert(chunks.end(), places.size() * kChunkBytes, std::byte{}));
  AccessRequest request{.instruction = &each.instruction,
                        .space = ptx::Space::kShared,
                        .alignment = kChunkBytes,
                        .proxy = isa::Proxy::kAsync};
  PerLane<std::uint64_t> addresses{};
  for (auto first = places.begin(); first != places.end();) {
    std::uint32_t low = *first;
    std::uint32_t high = low + kChunkBytes;
    auto end = first + 1;
    for (; end != places.end() && (*end == high || *end + kChunkBytes == low); ++end) {
      low = std::min(low, *end);
      high = std::max(high, *end + kChunkBytes);
    }
    bool inside = high <= owner.shared_bytes();
    if (!inside || warp.environment().observed()) {
      request.bytes = high - low;
      addresses[each.issued.lane] = &owner == &warp.block() ? low : in_block(low, owner.rank_in_cluster());
      const auto skip = [&](unsigned /*lane*/) { inside = false; };
      if (!access_lanes(warp, request, addresses, lane_bit(each.issued.lane), [](const Access&) {}, skip)) return false;
    }
    for (; first != end; ++first, to += kChunkBytes) {
      if (inside) std::memcpy(to, owner.shared_memory() + *first, kChunkBytes);
    }
  }
  return true;
}

bool is_sound(const TensorInstruction& each, const std::optional<tcgen05::Defect>& defect) {
  if (defect && defect->remedy.empty()) refuse_instruction(each.warp, each.instruction, defect->message);
  return !defect || each.is_illegal(defect->message, defect->remedy);
}

void load_or_store(const TensorInstruction& each, LaneMask active) {
  Block& block = each.warp.block();
  const tcgen05::Transfer transfer(each.issued, each.warp.index());
  const std::vector<tcgen05::Area> areas = transfer.areas();
  if (!each.reaches(block, areas)) {
    for (const unsigned lane : Lanes(active)) clear_results(each.warp, each.instruction, lane);
  } else if (each.issued.qualifiers.op == tcgen05::Op::kLoad) {
    each.announce(block, areas, {});
    transfer.load(block.tensor_memory.cells(), each.warp.registers(), active);
  } else {
    each.announce(block, {}, areas);
    transfer.store(block.tensor_memory.cells(), each.warp.registers(), active);
  }
}

void issue_product(const TensorInstruction& each) {
  const tcgen05::Product product(each.issued);
  if (!is_sound(each, product.defect)) return;
  const std::vector<Block*> blocks = each.blocks();
  std::array<std::vector<tcgen05::Area>, 2> reads;
  std::array<std::vector<tcgen05::Area>, 2> writes;
  for (unsigned member = 0; member < blocks.size(); ++member) {
    reads[member] = product.areas_read(member);
    writes[member] = product.areas_written(member);
    if (!each.reaches(*blocks[member], writes[member]) || !each.reaches(*blocks[member], reads[member])) return;
  }
  Chunks b;
  for (const Block* block : blocks) {
    if (!fetch_tile(each, *block, product.b.tile, b)) return;
  }
  tcgen05::expand_to_bytes(b, product.width_to_expand(product.b));
  for (unsigned member = 0; member < blocks.size(); ++member) {
    Block& block = *blocks[member];
    Chunks a;
    if (!product.qualifiers.a_in_tensor_memory && !fetch_tile(each, block, product.a.tile, a)) return;
    tcgen05::expand_to_bytes(a, product.width_to_expand(product.a));
    each.announce(block, reads[member], writes[member], &product);
    if (!is_sound(each, product.multiply(member, a.data(), b.data(), block.tensor_memory.cells()))) return;
  }
}

// For a copy or a shift, which may work in every quarter, whichever one its address names.
bool names_a_lane(const TensorInstruction& each) {
  const tcgen05::Area named{tcgen05::Cell::at(each.issued.source(0)), 1, 0};
  return each.reaches(each.warp.block(), {&named, 1});
}

void issue_copy(const TensorInstruction& each) {
  if (!is_sound(each, tcgen05::defect_of_descriptor(each.issued.source(1))) || !names_a_lane(each)) return;
  const tcgen05::Copy copy(each.issued);
  const std::vector<tcgen05::Area> areas = copy.areas();
  for (Block* block : each.blocks()) {
    Chunks chunks;
    if (!each.reaches(*block, areas) || !fetch_tile(each, *block, copy.source(), chunks)) return;
    each.announce(*block, {}, areas);
    copy.write(chunks, block->tensor_memory.cells());
  }
}

void issue_shift(const TensorInstruction& each) {
  const tcgen05::Cell first = tcgen05::Cell::at(each.issued.source(0));
  if (!names_a_lane(each)) return;
  if (first.lane % kWarpSize != 0) {
    each.is_illegal(fmt::format("tcgen05.shift is given lane {} of tensor memory", first.lane),
                    "the lane, in the upper 16 bits of its address, must be a multiple of 32");
    return;
  }
  const tcgen05::Area area = tcgen05::shifted_area(first.column);
  for (Block* block : each.blocks()) {
    if (!each.reaches(*block, {&area, 1})) return;
    each.announce(*block, {}, {&area, 1});
    std::uint32_t* const cells = block->tensor_memory.cells();
    shift_down(area, [&](tcgen05::Cell to, tcgen05::Cell from) { cells[to.index()] = cells[from.index()]; });
  }
}

// Triton gives it a shared address where PTX asks for a generic one, so only the lower 32 bits count.
void commit_operations(const TensorInstruction& each) {
  each.announce(each.warp.block(), {}, {});
  each.warp.block().tensor_memory.uncommitted.reset();
  const auto mbarrier = static_cast<std::uint32_t>(each.issued.source(0));
  if (each.issued.sources.size() == 1)
    return commit_to_mbarrier(each.warp, each.instruction, mbarrier, each.issued.lane);
  const auto mask = static_cast<std::uint16_t>(each.issued.source(1));
  const unsigned blocks = each.warp.block().cluster().size();
  if (const LaneMask outside = mask & ~lowest_lanes(blocks); outside != 0) {
    each.is_illegal(fmt::format("the multicast mask {:#06x} of tcgen05.commit has bit {}, and the cluster has {}", mask,
                                first_lane(outside), counted(blocks, "block")),
                    "set bit n of the mask only for the block whose %cluster_ctarank is n");
    return;
  }
  for (const unsigned rank : Lanes(mask))
    commit_to_mbarrier(each.warp, each.instruction, in_block(mbarrier, rank), each.issued.lane);
}

After use_tensor_memory(Warp& warp, const Instruction& instruction, LaneMask active) {
  using enum tcgen05::Op;
  const tcgen05::Op op = tcgen05::Qualifiers::from(instruction.modes).op;
  const bool by_each_thread = is_committed(op) || op == kCommit;
  for (const unsigned lane : Lanes(by_each_thread ? active : lane_bit(first_lane(active)))) {
    const TensorInstruction each(warp, instruction, lane);
    switch (op) {
      case kLoad:
      case kStore:
        load_or_store(each, active);
        break;
      case kProduct:
        issue_product(each);
        break;
      case kCopy:
        issue_copy(each);
        break;
      case kShift:
        issue_shift(each);
        break;
      case kCommit:
        commit_operations(each);
        break;
      default:
        each.announce(warp.block(), {}, {});
    }
    if (warp.block().failure()) return After::kFail;
  }
  if (is_committed(op)) warp.block().tensor_memory.uncommitted = warp.place_of(instruction);
  if (is_committed(op) || op == kStore) ++warp.activity.effects;
  return op == kCommit ? signal(warp) : After::kContinue;
}

}  // namespace

void add_tensor_memory_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kTensorMemory, use_tensor_memory);
}

}  // namespace margay::exec
