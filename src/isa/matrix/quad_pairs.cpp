// Volta's mma.m8n8k4 on halves. The H100 does it with ordinary single-precision arithmetic.
#include <array>

#include "isa/matrix/product.h"

namespace margay::isa::matrix {
namespace {

constexpr unsigned kSide = 8;
constexpr unsigned kDepth = 4;

using Matrix = std::array<std::array<float, kSide>, kSide>;

// Lanes 0 to 3 and 16 to 19 share the first product, and so on.
unsigned product_of(unsigned lane) {
  return lane / 4 % 4;
}

// Of A, or of B's transpose. A lane holds a row along K, or a piece across it.
Place operand_place(unsigned lane, unsigned index, bool along_k) {
  const unsigned lower = 4 * (lane / 16);
  return along_k ? Place{lower + (lane % 4), index} : Place{lower + index, lane % 4};
}

Place accumulator_place(unsigned lane, unsigned index, bool is_half) {
  const unsigned lower = 4 * (lane / 16);
  if (is_half) return {lower + (lane % 4), index};
  return {lower + (lane & 1) + (index & 2), (index & 4) + (lane & 2) + (index & 1)};
}

}  // namespace

void quad_pair_products(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const auto how = std::bit_cast<QuadPairModes>(modes);
  const Operand* sources = operands + (how.d_is_half ? kSide / 2 : kSide);
  const auto half_at = [&](const Operand* rows, unsigned lane, unsigned index) {
    return Half::widen(rows[index / 2].get(registers, lane) >> (16 * (index % 2)));
  };
  const auto at = [](std::array<Matrix, 4>& matrices, unsigned lane, Place place) -> float& {
    return matrices[product_of(lane)][place.row][place.column];
  };

  std::array<Matrix, 4> a{};
  std::array<Matrix, 4> b{};
  std::array<Matrix, 4> c{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned index = 0; index < kDepth; ++index) {
      at(a, lane, operand_place(lane, index, how.a_by_rows)) = half_at(sources, lane, index);
      at(b, lane, operand_place(lane, index, !how.b_by_rows)) = half_at(sources + 2, lane, index);
    }
    for (unsigned index = 0; index < kSide; ++index) {
      at(c, lane, accumulator_place(lane, index, how.c_is_half)) =
          how.c_is_half ? half_at(sources + 4, lane, index) : sources[4 + index].row<float>(registers)[lane];
    }
  }

  for (const unsigned lane : Lanes(active)) {
    std::array<float, kSide> d{};
    for (unsigned index = 0; index < kSide; ++index) {
      const Place place = accumulator_place(lane, index, how.d_is_half);
      const auto term = [&](unsigned k) { return at(a, lane, {place.row, k}) * at(b, lane, {place.column, k}); };
      const float addend = at(c, lane, place);
      d[index] = how.d_is_half ? (addend + (term(0) + term(1))) + (term(2) + term(3))
                               : addend + (0.0F + term(0) + term(1) + term(2) + term(3));
    }
    for (unsigned i = 0; i < (how.d_is_half ? kSide / 2 : kSide); ++i) {
      operands[i].set(registers, lane,
                      how.d_is_half ? halves(Half::narrow(d[2 * i]), Half::narrow(d[(2 * i) + 1]))
                                    : std::bit_cast<U32>(canonical(d[i])));
    }
  }
}

}  // namespace margay::isa::matrix
