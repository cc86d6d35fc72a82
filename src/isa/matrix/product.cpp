#include "isa/matrix/product.h"

#include <algorithm>
#include <array>

#include "base/cpu_level.h"
#include "isa/float_formats.h"
#include "isa/host_rounding.h"
#include "isa/interned.h"
#include "isa/lift.h"
#include "isa/matrix/tensor_core.h"

namespace margay::isa::matrix {
namespace {

// Matrices are held by rows.
[[gnu::always_inline]] inline unsigned offset_of(const Fragment& fragment, unsigned lane, unsigned index) {
  const Place place = fragment.place(lane, index);
  return (place.row * fragment.columns()) + place.column;
}

// Calls visit(index, offset_of_lane) for each of a lane's elements.
template <class Visit>
[[gnu::always_inline]] inline void for_elements(const Fragment& fragment, Visit visit) {
  const unsigned in_quad = offset_of(fragment, 1, 0);
  const unsigned between_quads = offset_of(fragment, 4, 0);
  for (unsigned index = 0; index < fragment.elements(); ++index) {
    const unsigned first = offset_of(fragment, 0, index);
    visit(index, [=](unsigned lane) { return first + (lane % 4 * in_quad) + (lane / 4 * between_quads); });
  }
}

// The bits above an element's own are left in.
template <class Bits>
[[gnu::always_inline]] inline void gather(const Fragment& fragment, std::byte* registers, const Operand* rows,
                                          Bits* matrix) {
  const unsigned per_register = fragment.elements_per_register();
  const unsigned width = width_of(fragment.element());
  for_elements(fragment, [&](unsigned index, auto offset) {
    const Bits* row = rows[index / per_register].row<Bits>(registers);
    const unsigned shift = index % per_register * width;
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < kWarpSize; ++lane) matrix[offset(lane)] = row[lane] >> shift;
  });
}

template <class Bits>
[[gnu::always_inline]] inline void scatter(const Fragment& fragment, const Bits* matrix, std::byte* registers,
                                           const Operand* rows, LaneMask active) {
  const unsigned per_register = fragment.elements_per_register();
  for_elements(fragment, [&](unsigned index, auto offset) {
    Bits* row = rows[index / per_register].row<Bits>(registers);
    const bool upper_half = index % per_register != 0;
    for (const unsigned lane : Lanes(active)) {
      row[lane] = upper_half ? row[lane] | (matrix[offset(lane)] << 16) : matrix[offset(lane)];
    }
  });
}

// Which row of B each stored element of a row of A multiplies.
void find_partners(const Product& product, std::byte* registers, const Operand* operands, unsigned row, U8* partners) {
  const unsigned stored = product.a.columns();
  if (!product.sparse) {
    for (unsigned j = 0; j < stored; ++j) partners[j] = j;
    return;
  }
  const Operand* metadata = operands + product.first_c + product.c.registers();
  find_sparse_partners(product.a.element(), stored, metadata[0].row<U32>(registers), metadata[1].get(registers, 0), row,
                       partners);
}

void multiply_integers(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const Product& product = Interned<Product>::at(modes);
  const auto read = [&](const Fragment& fragment, unsigned first, U32* matrix) {
    gather(fragment, registers, operands + first, matrix);
    const unsigned width = width_of(fragment.element());
    const U32 mask = low_bits(width);
    const U32 sign = fragment.element() == Element::kS8 || fragment.element() == Element::kS4 ? (mask / 2) + 1 : 0;
    const unsigned count = fragment.elements() * kWarpSize;
    for (unsigned i = 0; i < count; ++i) matrix[i] = ((matrix[i] & mask) ^ sign) - sign;
  };
  std::array<U32, kMostOperandElements> a;
  std::array<U32, kMostOperandElements> b;
  std::array<U32, kMostResultElements> sums;
  read(product.a, product.first_a, a.data());
  read(product.b, product.first_b, b.data());
  read(product.c, product.first_c, sums.data());

  const unsigned n = product.shape.n;
  const unsigned stored = product.a.columns();
  std::array<U8, 256> partners;
  for (unsigned row = 0; row < product.shape.m; ++row) {
    if (row == 0 || product.sparse) find_partners(product, registers, operands, row, partners.data());
    for (unsigned column = 0; column < n; column += kStrip) {
      Strip<S32> dot{};
      for (unsigned j = 0; j < stored; ++j) {
        const U32 x = a[(row * stored) + j];
        const U32* y = &b[(partners[j] * n) + column];
        MARGAY_INDEPENDENT_LANES
        for (unsigned i = 0; i < kStrip; ++i) dot[i] += static_cast<S32>(product.xor_bits ? x ^ y[i] : x * y[i]);
      }
      U32* sum = &sums[(row * n) + column];
      MARGAY_INDEPENDENT_LANES
      for (unsigned i = 0; i < kStrip; ++i) {
        const S64 exact = S64{static_cast<S32>(sum[i])} + dot[i];
        sum[i] = product.satfinite ? saturated<S32>(exact) : exact;
      }
    }
  }
  scatter(product.d, sums.data(), registers, operands, active);
}

// A chain of fused multiply-adds.
void multiply_doubles(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const Product& product = Interned<Product>::at(modes);
  std::array<U64, kMostRealOperandElements> a;
  std::array<U64, kMostRealOperandElements> b;
  std::array<U64, kMostResultElements> sums;
  gather(product.a, registers, operands + product.first_a, a.data());
  gather(product.b, registers, operands + product.first_b, b.data());
  gather(product.c, registers, operands + product.first_c, sums.data());
  const auto real = [](U64 bits) { return std::bit_cast<double>(bits); };
  for (unsigned row = 0; row < product.shape.m; ++row) {
    U64* sum = &sums[row * kStrip];
    for (unsigned j = 0; j < product.shape.k; ++j) {
      const double x = real(a[(row * product.shape.k) + j]);
      MARGAY_INDEPENDENT_LANES
      for (unsigned i = 0; i < kStrip; ++i) {
        sum[i] = std::bit_cast<U64>(std::fma(x, real(b[(j * kStrip) + i]), real(sum[i])));
      }
    }
  }
  scatter(product.d, sums.data(), registers, operands, active);
}

void multiply_doubles_directed(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  static const LaneFunction kFunction = ForCpu<multiply_doubles>::best();
  const HostRounding rounding(Interned<Product>::at(modes).rounding);
  kFunction(registers, operands, active, modes);
}

[[gnu::always_inline]] inline void read_reals(const Fragment& fragment, std::byte* registers, const Operand* rows,
                                              float* values) {
  std::array<U32, kMostRealOperandElements> bits;
  gather(fragment, registers, rows, bits.data());
  widen(fragment.element(), bits.data(), fragment.elements() * kWarpSize, values);
}

// mma widens 8-bit floats to halves first.
[[gnu::always_inline]] inline void read_factors(const Fragment& fragment, std::byte* registers, const Operand* rows,
                                                Factors<kMostRealOperandElements>& factors) {
  read_reals(fragment, registers, rows, factors.values.data());
  factors.measure(fragment.elements() * kWarpSize,
                  least_exponent(width_of(fragment.element()) == 8 ? Element::kF16 : fragment.element()));
}

void multiply_reals(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const Product& product = Interned<Product>::at(modes);
  Factors<kMostRealOperandElements> a;
  Factors<kMostRealOperandElements> b;
  read_factors(product.a, registers, operands + product.first_a, a);
  read_factors(product.b, registers, operands + product.first_b, b);
  std::array<float, kMostResultElements> results;
  read_reals(product.c, registers, operands + product.first_c, results.data());

  const unsigned n = product.shape.n;
  const unsigned stored = product.a.columns();
  const unsigned batch = product.terms_at_once;
  const bool in_half = product.c.element() == Element::kF16 && product.d.element() == Element::kF16;
  // 8-bit floats go through the 16-bit unit in two batches, the lower halves of the registers first, and C comes last.
  const bool in_two_steps = width_of(product.a.element()) == 8;
  std::array<U8, kWarpSize> partners;
  std::array<Term, kWarpSize> terms;
  for (unsigned row = 0; row < product.shape.m; ++row) {
    if (row == 0 || product.sparse) {
      find_partners(product, registers, operands, row, partners.data());
      for (unsigned j = 0; j < stored; ++j) {
        terms[in_two_steps ? (j / 2 % 2 * batch) + (j / 4 * 2) + (j % 2) : j] = {j, partners[j] * n};
      }
    }
    for (unsigned column = 0; column < n; column += kStrip) {
      float* result = &results[(row * n) + column];
      Strip<float> sums;
      MARGAY_INDEPENDENT_LANES
      for (unsigned i = 0; i < kStrip; ++i) sums[i] = in_two_steps ? 0 : result[i];
      for (unsigned j = 0; j < stored; j += batch)
        accumulate(a, b, {row * stored, column}, {&terms[j], batch}, kAlignedBits, in_half, sums);
      MARGAY_INDEPENDENT_LANES
      for (unsigned i = 0; i < kStrip; ++i) result[i] = in_two_steps ? result[i] + sums[i] : sums[i];
    }
  }

  std::array<U32, kMostResultElements> bits;
  const bool to_half = product.d.element() == Element::kF16;
  for (unsigned i = 0; i < product.shape.m * n; ++i) {
    bits[i] = to_half ? Half::narrow(results[i]) : std::bit_cast<U32>(canonical(results[i]));
  }
  scatter(product.d, bits.data(), registers, operands, active);
}

}  // namespace

LaneFunction product_function(const Product& product) {
  if (is_integer(product.a.element())) return ForCpu<multiply_integers>::best();
  return product.a.element() == Element::kF64 ? multiply_doubles_directed : ForCpu<multiply_reals>::best();
}

}  // namespace margay::isa::matrix
