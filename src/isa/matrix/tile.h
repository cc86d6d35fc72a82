// A matrix in shared memory, as wgmma and tcgen05 find it from a descriptor.
#pragma once

#include "isa/tensor/map.h"

namespace margay::isa::matrix {

// A row of A has this many bytes as it is stored, whatever the type, and a column of B twice as many if A is sparse.
inline constexpr unsigned kStoredRowBytes = 32;

// Where a matrix lies in shared memory.
struct Descriptor {
  U32 start;
  U32 leading_bytes;
  U32 stride_bytes;
  unsigned base_offset;
  tensor::Swizzle swizzle;
  tensor::Atomicity atomicity = tensor::Atomicity::k16Bytes;

  static Descriptor from(U64 bits);
  static Descriptor of_tcgen05(U64 bits);
};

// Some or all of A or B, as chunks of 16 bytes. The outer index is the row of A or the column of B.
struct Tile {
  Descriptor descriptor;
  unsigned first_outer;
  unsigned outer_count;
  unsigned inner_bytes;
  bool transposed;  // a chunk then has one element of each of several outer indices
  unsigned element_bytes = 2;

  unsigned chunks() const { return outer_count * inner_bytes / tensor::kChunkBytes; }
  // Their addresses: by outer index, or if it is transposed, by inner index.
  void find_chunks(U32* addresses) const;
  // The outer index that a byte of a chunk belongs to, counted from `first_outer`.
  unsigned outer_of(unsigned chunk, unsigned byte = 0) const {
    const unsigned offset = (chunk * tensor::kChunkBytes) + byte;
    return transposed ? offset / element_bytes % outer_count : offset / inner_bytes;
  }
};

}  // namespace margay::isa::matrix
