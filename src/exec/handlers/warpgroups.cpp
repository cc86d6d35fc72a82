// wgmma. Each warp computes its rows when it issues the product, and the warpgroup meets when it commits, so a warp
// that has waited for a group knows that all four are done with shared memory, as on a GPU.
//
// The results are not held back until the wait. nvcc copies accumulators that are in flight from register to register
// and leaves ptxas to undo that, so in PTX a value has no one place where it could arrive late.
#include <cstring>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "exec/handlers/handlers.h"
#include "isa/matrix/warpgroup.h"

namespace margay::exec {
namespace {

using isa::matrix::GroupOp;
using isa::matrix::WarpgroupProduct;
using isa::tensor::kChunkBytes;
using program::Instruction;

constexpr unsigned kChunksOfA = isa::matrix::kRowsOfWarp * isa::matrix::kStoredRowBytes / kChunkBytes;
constexpr unsigned kMostChunks =
    kChunksOfA + (isa::matrix::kMostColumns * 2 * isa::matrix::kStoredRowBytes / kChunkBytes);

// Each lane fetches a chunk at a time. Returns false if the block has failed.
[[gnu::always_inline]] inline bool fetch_chunks(Warp& warp, const Instruction& instruction, const std::uint32_t* places,
                                                unsigned first, unsigned end, std::byte* chunks) {
  AccessRequest request{.instruction = &instruction,
                        .space = ptx::Space::kShared,
                        .bytes = kChunkBytes,
                        .alignment = kChunkBytes,
                        .proxy = isa::Proxy::kAsync};
  PerLane<std::uint64_t> addresses{};
  for (; first < end; first += kWarpSize) {
    const unsigned count = std::min(end - first, kWarpSize);
    std::copy_n(places + first, count, addresses.begin());
    request.first_byte = first * kChunkBytes;
    const auto chunk = [&](unsigned lane) { return chunks + (std::size_t{first + lane} * kChunkBytes); };
    const auto move = [&](const Access& access) {
      const std::byte* const base = access.base;
      const std::uint64_t* const offsets = access.offsets;
      std::byte* const to = chunk(0);
      for (const std::size_t lane : Lanes(access.lanes))
        std::memcpy(to + (lane * kChunkBytes), base + offsets[lane], kChunkBytes);
    };
    const auto skip = [&](unsigned lane) { std::memset(chunk(lane), 0, kChunkBytes); };
    if (!access_lanes(warp, request, addresses, lowest_lanes(count), move, skip)) return false;
  }
  return true;
}

After warpgroup_product(Warp& warp, const Instruction& instruction, LaneMask active) {
  const WarpgroupProduct& product = WarpgroupProduct::from(instruction.modes);
  std::byte* const registers = warp.registers();
  const unsigned lane = first_lane(active);
  std::array<std::uint32_t, kMostChunks> places;
  alignas(isa::kRowAlignment) std::array<std::byte, std::size_t{kMostChunks} * kChunkBytes> chunks;
  if (!product.a_in_registers) {
    product.tile_a(registers, instruction.operands, warp.index(), lane).find_chunks(places.data());
  }
  const isa::matrix::Tile b = product.tile_b(registers, instruction.operands, lane);
  b.find_chunks(&places[kChunksOfA]);
  const unsigned first = product.a_in_registers ? kChunksOfA : 0;
  if (!fetch_chunks(warp, instruction, places.data(), first, kChunksOfA + b.chunks(), chunks.data()))
    return After::kFail;
  product.multiply(registers, instruction.operands, active, chunks.data(),
                   &chunks[std::size_t{kChunksOfA} * kChunkBytes]);
  warp.in_flight.products.push_back({warp.place_of(instruction), warp.in_flight.committed});
  return After::kContinue;
}

After product_group(Warp& warp, const Instruction& instruction, LaneMask active) {
  ProductsInFlight& in_flight = warp.in_flight;
  const auto op = static_cast<GroupOp>(instruction.modes);
  if (op == GroupOp::kCommit) ++in_flight.committed;
  if (op == GroupOp::kWait) {
    const std::uint64_t left_pending = instruction.source(0).get(warp.registers(), first_lane(active));
    std::erase_if(in_flight.products, [&](const ProductsInFlight::Product& product) {
      return in_flight.committed - product.group > left_pending;
    });
  }
  for (Observer* observer : warp.environment().observers) observer->on_async_group(warp, instruction, active);
  return After::kContinue;
}

}  // namespace

void add_warpgroup_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kWarpgroupProduct, ForCpu<warpgroup_product>::best());
  registry.add(isa::Kind::kProductGroup, product_group);
}

}  // namespace margay::exec
