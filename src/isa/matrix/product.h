// D = A * B + C, with the H100's order of operations and its rounding.
#pragma once

#include "isa/floats.h"
#include "isa/matrix/fragment.h"

namespace margay::isa::matrix {

struct Product {
  Shape shape;
  Fragment a;  // of a sparse A, the half that is stored
  Fragment b;
  Fragment c;
  Fragment d;
  // Where each begins among the instruction's operands. D is first, and a sparse A's metadata and selector follow C.
  unsigned first_a = 0;
  unsigned first_b = 0;
  unsigned first_c = 0;

  bool sparse = false;
  unsigned batches = 1;  // the tensor core rounds after each
  Rounding rounding = Rounding::kNearest;
  bool satfinite = false;
  bool xor_bits = false;  // .xor.popc

  bool operator==(const Product&) const = default;
};

// Its Modes are an Interned<Product>.
LaneFunction product_function(const Product& product);

// mma.m8n8k4 on halves is four small products, each by two quads of lanes.
struct QuadPairModes {
  bool a_by_rows;
  bool b_by_rows;
  bool c_is_half;
  bool d_is_half;
};

void quad_pair_products(std::byte* registers, const Operand* operands, LaneMask active, Modes modes);

}  // namespace margay::isa::matrix
