// wgmma: a product of 64 rows, of which each warp of a warpgroup has 16. B, and often A, is in shared memory.
#pragma once

#include <span>

#include "isa/matrix/fragment.h"
#include "isa/matrix/tile.h"

namespace margay::isa::matrix {

inline constexpr unsigned kWarpgroupWarps = 4;
inline constexpr unsigned kRowsOfWarp = 16;
inline constexpr unsigned kMostColumns = 256;

// The Modes of Kind::kProductGroup. The source of kWait says how many groups may stay pending.
enum class GroupOp : U8 { kFence, kCommit, kWait };

// The Modes of Kind::kWarpgroupProduct are an Interned one. Its results are D. Its sources are as written, from A on,
// and then D again.
struct WarpgroupProduct {
  Element d = Element::kF32;
  Element a = Element::kF16;
  Element b = Element::kF16;
  unsigned n = 0;
  bool sparse = false;
  bool a_in_registers = false;
  bool satfinite = false;

  static const WarpgroupProduct& from(Modes modes);
  bool operator==(const WarpgroupProduct&) const = default;

  unsigned k() const { return (sparse ? 2 : 1) * kStoredRowBytes * 8 / width_of(a); }
  unsigned registers() const { return n * width_of(d) / 64; }
  // A warp's multiplications and additions, with those that a sparse A spares.
  unsigned operations() const { return 2 * kRowsOfWarp * n * k(); }

  // Where each is among the instruction's operands.
  unsigned first_a() const { return registers(); }
  unsigned descriptor_b() const { return first_a() + (a_in_registers ? 4 : 1); }
  unsigned metadata() const { return descriptor_b() + 1; }  // and then the selector
  unsigned scale_d() const { return metadata() + (sparse ? 2 : 0); }
  unsigned scale_a() const { return scale_d() + 1; }  // and then that of B
  unsigned transpose_a() const { return scale_a() + (is_integer(a) ? 0 : 2); }
  unsigned transpose_b() const { return transpose_a() + (can_transpose() && !a_in_registers ? 1 : 0); }
  unsigned first_c() const { return transpose_b() + (can_transpose() ? 1 : 0); }
  bool can_transpose() const { return width_of(a) == 16; }

  // Of the warp with this index in its block. All lanes give the same descriptors, so `lane`'s count.
  Tile tile_a(std::byte* rows, const Operand* operands, unsigned warp, unsigned lane) const;
  Tile tile_b(std::byte* rows, const Operand* operands, unsigned lane) const;
  // Which of the warp's sums a register of a lane holds. With halves it holds the next of the row too.
  Place place_of_sum(unsigned lane, unsigned index) const {
    const unsigned element = d == Element::kF16 ? 2 * index : index;
    return {(lane / 4) + (element / 2 % 2 * 8), (element / 4 * 8) + (lane % 4 * 2) + (element % 2)};
  }

  // `a` and `b` are the chunks of the tiles, end to end; `a` is not read if A is in registers.
  void multiply(std::byte* rows, const Operand* operands, LaneMask active, const std::byte* chunks_a,
                const std::byte* chunks_b) const;
};

}  // namespace margay::isa::matrix
