#include "check/uninitialized/product_taints.h"

#include "isa/matrix/warpgroup.h"

namespace margay::check {
namespace {

using isa::matrix::WarpgroupProduct;

// Taints the sums in one row, or one column.
void taint_sums(ShadowRegisters& shadow, const program::Instruction& instruction, bool is_row, unsigned outer,
                Taint taint) {
  const WarpgroupProduct& product = WarpgroupProduct::from(instruction.modes);
  const bool paired = product.d == isa::matrix::Element::kF16;
  for (unsigned index = 0; index < product.registers(); ++index) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const isa::matrix::Place place = product.place_of_sum(lane, index);
      std::uint32_t bits = (is_row ? place.row : place.column) == outer ? UINT32_MAX : 0;
      if (paired && !is_row) bits = place.column / 2 == outer / 2 ? 0xffffU << (outer % 2 * 16) : 0;
      if (bits != 0) shadow.add(instruction.operands[index], lane, bits, taint.computed());
    }
  }
}

}  // namespace

void propagate_product(ShadowRegisters& shadow, const exec::Warp& warp, const program::Instruction& product,
                       LaneMask active) {
  const WarpgroupProduct& form = WarpgroupProduct::from(product.modes);
  if (product.operands[form.scale_d()].get(warp.registers(), first_lane(active)) == 0)
    shadow.clear_results(product, active);
  for (unsigned index = 0; form.a_in_registers && index < 4; ++index) {
    const isa::Operand& row = product.operands[form.first_a() + index];
    for (const unsigned lane : Lanes(shadow.tainted_lanes(row))) {
      taint_sums(shadow, product, true, (lane / 4) + (index % 2 * 8), shadow.taint_of(row, lane));
    }
  }
}

void taint_product(ShadowRegisters& shadow, const exec::Warp& warp, const exec::Access& access, unsigned lane,
                   std::span<const Taint> taints) {
  constexpr unsigned kChunksOfA = isa::matrix::kRowsOfWarp * isa::matrix::kStoredRowBytes / isa::tensor::kChunkBytes;
  const program::Instruction& instruction = *access.instruction;
  const WarpgroupProduct& product = WarpgroupProduct::from(instruction.modes);
  const unsigned chunk = (access.first_byte / isa::tensor::kChunkBytes) + lane;
  const bool of_a = chunk < kChunksOfA;
  const unsigned leader = first_lane(warp.running().lanes);
  const isa::matrix::Tile tile = of_a ? product.tile_a(warp.registers(), instruction.operands, 0, leader)
                                      : product.tile_b(warp.registers(), instruction.operands, leader);
  std::optional<unsigned> done;
  for (unsigned byte = 0; byte < taints.size(); ++byte) {
    const unsigned outer = tile.outer_of(of_a ? chunk : chunk - kChunksOfA, byte);
    if (!taints[byte] || std::exchange(done, outer) == outer) continue;
    taint_sums(shadow, instruction, of_a, outer, taints[byte]);
  }
}

}  // namespace margay::check
