// mma with .kind, of sm_120a: products of 4-bit, 6-bit and 8-bit floats, dense or sparse, perhaps scaled by blocks.
//
// The fragments are those of integers of the same width. The manual leaves the rounding open and we have no card to
// measure, so the sum is a model: exact products, added in double precision, and cut off once.
#pragma once

#include "isa/matrix/fragment.h"

namespace margay::isa::matrix {

enum class NarrowType : U8 {
  kE5m2,
  kE4m3,
  kE3m2,
  kE2m3,
  kE2m1InByte,  // in the middle four bits
  kE2m1,
  kUe8m0,
  kUe4m3,
};

// What each byte stands for.
using ByteValues = std::array<double, UINT8_MAX + 1>;
const ByteValues& values_of(NarrowType type);

// The operands are D, A, B and C; a sparse A's metadata and selector; and for A and then B, the scales with the numbers
// of the byte and the lane that hold them.
struct NarrowProduct {
  Shape shape;
  Fragment a;  // of a sparse A, the half that is stored
  Fragment b;
  Fragment sums;
  NarrowType a_type = NarrowType::kE4m3;
  NarrowType b_type = NarrowType::kE4m3;
  NarrowType scale_type = NarrowType::kUe8m0;
  unsigned scales = 0;  // for each row of A and each column of B
  bool sparse = false;

  // Null for any other instruction.
  static const NarrowProduct* of(LaneFunction function, Modes modes);
  bool operator==(const NarrowProduct&) const = default;
};

std::optional<Form> decode_narrow_product(Spelling& spelling);

}  // namespace margay::isa::matrix
