// wgmma: a product of 64 rows, of which each warp of a warpgroup has 16. B, and often A, is in shared memory.
#pragma once

#include <span>

#include "isa/matrix/fragment.h"
#include "isa/tensor/map.h"

namespace margay::isa::matrix {

inline constexpr unsigned kWarpgroupWarps = 4;
inline constexpr unsigned kRowsOfWarp = 16;
inline constexpr unsigned kMostColumns = 256;
// A row of A has this many bytes as it is stored, whatever the type, and a column of B twice as many if A is sparse.
inline constexpr unsigned kStoredRowBytes = 32;

// The Modes of Kind::kProductGroup. The source of kWait says how many groups may stay pending.
enum class GroupOp : U8 { kFence, kCommit, kWait };

// Where a matrix lies in shared memory.
struct Descriptor {
  U32 start;
  U32 leading_bytes;
  U32 stride_bytes;
  unsigned base_offset;
  tensor::Swizzle swizzle;

  static Descriptor from(U64 bits);
};

// The part of A or B that one warp reads, as chunks of 16 bytes. The outer index is the row of A or the column of B.
struct Tile {
  Descriptor descriptor;
  unsigned first_outer;
  unsigned outer_count;
  unsigned inner_bytes;
  bool transposed;  // a chunk then has one 16-bit element of each of eight outer indices

  unsigned chunks() const { return outer_count * inner_bytes / tensor::kChunkBytes; }
  // Their addresses: by outer index, or if it is transposed, by inner index.
  void find_chunks(U32* addresses) const;
  // The first outer index that a chunk has a part of, counted from `first_outer`.
  unsigned outer_of(unsigned chunk) const {
    return transposed ? chunk * 8 % outer_count : chunk * tensor::kChunkBytes / inner_bytes;
  }
};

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
