#include "isa/matrix/product.h"

#include <array>

#include "base/cpu_level.h"
#include "isa/host_rounding.h"
#include "isa/interned.h"
#include "isa/matrix/tensor_core.h"

namespace margay::isa::matrix {
namespace {

// What the largest shapes need for a factor and for the sums.
constexpr unsigned kMostElements = kStrip * 256;
constexpr unsigned kMostReals = kStrip * 64;
constexpr unsigned kMostSums = kStrip * 16;

// One instruction's operands, as matrices. Strips run along the sums' outer index, and `near` is the factor that shares
// it: A, unless the sums' fragment is transposed.
template <class Bits, unsigned Most>
struct Operands {
  [[gnu::always_inline]] Operands(const Product& its_product, std::byte* registers, const Operand* operands)
      : product(its_product),
        swapped(!product.c.runs_along_rows()),
        near_stride(std::max(product.c.outer_size(), kStrip)),
        far_stride(product.c.inner_size()),
        depth(product.b.inner_size()) {
    if (product.c.outer_size() < kStrip) {
      std::fill_n(near.begin(), depth * kStrip, 0);
      std::fill_n(sums.begin(), sum_count(), 0);
    }
    gather(product.a, registers, operands + product.first_a, (swapped ? far : near).data(),
           swapped ? far_stride : near_stride);
    gather(product.b, registers, operands + product.first_b, (swapped ? near : far).data(),
           swapped ? near_stride : far_stride);
    gather(product.c, registers, operands + product.first_c, sums.data(), near_stride);
    if constexpr (std::is_same_v<Bits, U32>) {
      if (!product.sparse) return;
      const Operand* const metadata = operands + product.first_c + product.c.registers();
      sparsity.expand(product.a.element(), depth / 2, metadata[0].row<U32>(registers), metadata[1].get(registers, 0),
                      near.data());
    }
  }

  Element near_element() const { return (swapped ? product.b : product.a).element(); }
  Element far_element() const { return (swapped ? product.a : product.b).element(); }
  unsigned sum_count() const { return near_stride * far_stride; }

  const Product& product;
  const bool swapped;
  const unsigned near_stride;
  const unsigned far_stride;
  const unsigned depth;
  alignas(kRowAlignment) std::array<Bits, Most> near;
  alignas(kRowAlignment) std::array<Bits, Most> far;
  alignas(kRowAlignment) std::array<Bits, kMostSums> sums;
  Sparsity sparsity;
};

void multiply_integers(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const Product& product = Interned<Product>::at(modes);
  Operands<U32, kMostElements> in(product, registers, operands);
  const unsigned width = width_of(product.a.element());
  extend(in.near_element(), width, in.depth * in.near_stride, in.near.data());
  extend(in.far_element(), width, in.depth * in.far_stride, in.far.data());
  const auto term = [xor_bits = product.xor_bits](U32 x, U32 y) { return xor_bits ? x ^ y : x * y; };
  for (unsigned at = 0; at < in.far_stride; ++at) {
    for (unsigned first = 0; first < in.near_stride; first += kStrip) {
      accumulate_integers(&in.near[first], in.near_stride, &in.far[at], in.far_stride, in.depth, product.satfinite,
                          term, &in.sums[(at * in.near_stride) + first]);
    }
  }
  scatter(product.d, in.sums.data(), in.near_stride, registers, operands, active);
}

// A chain of fused multiply-adds.
void multiply_doubles(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const Product& product = Interned<Product>::at(modes);
  Operands<U64, kMostReals> in(product, registers, operands);
  const auto real = [](U64 bits) { return std::bit_cast<double>(bits); };
  for (std::size_t at = 0; at < in.far_stride; ++at) {
    U64* const sums = &in.sums[at * kStrip];
    for (std::size_t k = 0; k < in.depth; ++k) {
      const double b = real(in.far[(k * in.far_stride) + at]);
      MARGAY_INDEPENDENT_LANES
      for (unsigned i = 0; i < kStrip; ++i)
        sums[i] = std::bit_cast<U64>(std::fma(real(in.near[(k * kStrip) + i]), b, real(sums[i])));
    }
  }
  scatter(product.d, in.sums.data(), in.near_stride, registers, operands, active);
}

void multiply_doubles_directed(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  static const LaneFunction kFunction = ForCpu<multiply_doubles>::best();
  const HostRounding rounding(Interned<Product>::at(modes).rounding);
  kFunction(registers, operands, active, modes);
}

// 8-bit floats go through the 16-bit unit in two batches, the lower halves of A's registers first. This puts the terms
// of each batch together. Half a register stands for `run` of them.
void sort_into_batches(U32* terms, unsigned depth, unsigned run, unsigned stride) {
  std::array<U32, kMostReals> mixed;
  std::copy_n(terms, depth * stride, mixed.begin());
  for (std::size_t group = 0; group < depth / run; ++group) {
    const std::size_t place = (group % 2 * depth / 2) + (group / 2 * run);
    std::copy_n(&mixed[group * run * stride], run * stride, terms + (place * stride));
  }
}

[[gnu::always_inline]] inline void multiply_reals_of(const Product& product, std::byte* registers,
                                                     const Operand* operands, LaneMask active) {
  Operands<U32, kMostReals> in(product, registers, operands);
  const bool of_bytes = width_of(product.a.element()) == 8;
  if (of_bytes) {
    const unsigned run = product.sparse ? 4 : 2;
    sort_into_batches(in.near.data(), in.depth, run, in.near_stride);
    sort_into_batches(in.far.data(), in.depth, run, in.far_stride);
    if (product.sparse) sort_into_batches(in.sparsity.rows_with_column.data(), in.depth, run, 1);
  }
  alignas(kRowAlignment) std::array<float, kMostReals> near;
  alignas(kRowAlignment) std::array<float, kMostReals> far;
  alignas(kRowAlignment) std::array<float, kMostSums> sums;
  widen(in.near_element(), in.near.data(), in.depth * in.near_stride, near.data());
  widen(in.far_element(), in.far.data(), in.depth * in.far_stride, far.data());
  widen(product.c.element(), in.sums.data(), in.sum_count(), sums.data());

  // Bytes are widened to halves first, and their C comes last.
  alignas(kRowAlignment) std::array<float, kMostSums> from_zero;
  if (of_bytes) std::fill_n(from_zero.begin(), in.sum_count(), 0.0F);
  float* const running = (of_bytes ? from_zero : sums).data();
  const int least = least_exponent(of_bytes ? Element::kF16 : product.a.element());
  const unsigned batch = in.depth / product.batches;
  for (std::size_t k = 0; k < in.depth; k += batch) {
    const Factors<kMostReals> a(&near[k * in.near_stride], batch, in.near_stride, least);
    const Factors<kMostReals> b(&far[k * in.far_stride], batch, in.far_stride, least);
    const Adder adder{.in_half = product.c.element() == Element::kF16 && product.d.element() == Element::kF16,
                      .rows_with_term = product.sparse ? &in.sparsity.rows_with_column[k] : nullptr};
    for (unsigned at = 0; at < in.far_stride; ++at) {
      for (unsigned first = 0; first < in.near_stride; first += kStrip)
        accumulate(a, first, b, at, adder, running + (at * in.near_stride) + first);
    }
  }
  for (unsigned i = 0; of_bytes && i < in.sum_count(); ++i) sums[i] += from_zero[i];
  narrow(product.d.element(), sums.data(), in.sum_count(), UINT32_MAX, in.sums.data());
  scatter(product.d, in.sums.data(), in.near_stride, registers, operands, active);
}

void multiply_reals(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  multiply_reals_of(Interned<Product>::at(modes), registers, operands, active);
}

// The m16n8k16 product of 16-bit reals into singles.
constexpr Product commonest_product(Element factors) {
  constexpr Shape kShape{16, 8, 16};
  constexpr Fragment kSums(Use::kAccumulator, kShape, Element::kF32);
  return {kShape, {Use::kA, kShape, factors}, {Use::kB, kShape, factors}, kSums, kSums, 4, 8, 10};
}

// With all its sizes as constants it takes half the time.
template <Element Type>
void multiply_commonest(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  static constexpr Product kProduct = commonest_product(Type);
  multiply_reals_of(kProduct, registers, operands, active);
}

}  // namespace

LaneFunction product_function(const Product& product) {
  if (product == commonest_product(Element::kF16)) return ForCpu<multiply_commonest<Element::kF16>>::best();
  if (product == commonest_product(Element::kBf16)) return ForCpu<multiply_commonest<Element::kBf16>>::best();
  if (is_integer(product.a.element())) return ForCpu<multiply_integers>::best();
  return product.a.element() == Element::kF64 ? multiply_doubles_directed : ForCpu<multiply_reals>::best();
}

}  // namespace margay::isa::matrix
