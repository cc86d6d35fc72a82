#include "isa/matrix/tile.h"

#include <bit>

namespace margay::isa::matrix {

Descriptor Descriptor::from(U64 bits) {
  using enum tensor::Swizzle;
  constexpr std::array kSwizzles = {kNone, k128Bytes, k64Bytes, k32Bytes};
  const auto bytes_at = [&](unsigned shift) {
    return static_cast<U32>((bits >> shift) & 0x3fff) * tensor::kChunkBytes;
  };
  return {bytes_at(0), bytes_at(16), bytes_at(32), static_cast<unsigned>(bits >> 49) & 7, kSwizzles[bits >> 62]};
}

// It has one more bit for the swizzle, below the others.
Descriptor Descriptor::of_tcgen05(U64 bits) {
  Descriptor descriptor = from(bits);
  if (bits >> 61 != 1) return descriptor;
  descriptor.swizzle = tensor::Swizzle::k128Bytes;
  descriptor.atomicity = tensor::Atomicity::k32Bytes;
  return descriptor;
}

// A matrix is made of bricks of eight rows, or of four if the swizzle moves 32 bytes at a time, each as wide as the
// swizzle.
void Tile::find_chunks(U32* addresses) const {
  const Descriptor where = descriptor;  // a copy, which the stores below cannot change
  const unsigned span = span_of(where.swizzle);
  const int span_bits = std::countr_zero(span);
  const unsigned brick_bits = where.atomicity == tensor::Atomicity::k32Bytes ? 2 : 3;
  const bool swapped = transposed && where.swizzle == tensor::Swizzle::kNone;
  const U32 to_brick_below = swapped ? where.leading_bytes : where.stride_bytes;
  const U32 to_brick_beside = swapped ? where.stride_bytes : where.leading_bytes;
  const auto add_rows = [&](unsigned first_row, unsigned rows, unsigned first_byte, unsigned bytes) {
    for (unsigned row = first_row; row < first_row + rows; ++row) {
      const U32 start = where.start + ((row >> brick_bits) * to_brick_below) + ((row & low_bits(brick_bits)) * span);
      for (unsigned byte = first_byte; byte < first_byte + bytes; byte += tensor::kChunkBytes) {
        const U32 address = start + ((byte >> span_bits) * to_brick_beside) + (byte & (span - 1));
        const U32 origin = where.base_offset * 128;
        *addresses++ = origin + swizzled(address - origin, where.swizzle, where.atomicity);
      }
    }
  };
  if (transposed) {
    add_rows(0, inner_bytes / element_bytes, element_bytes * first_outer, element_bytes * outer_count);
  } else {
    add_rows(first_outer, outer_count, 0, inner_bytes);
  }
}

}  // namespace margay::isa::matrix
