// The arithmetic of wgmma, as measured on an H200.
#include "base/cpu_level.h"
#include "isa/matrix/tensor_core.h"
#include "isa/matrix/warpgroup.h"

namespace margay::isa::matrix {
namespace {

static_assert(kRowsOfWarp == kStrip, "a column of a warp's sums is one strip");

// Of 8-bit floats all 32 products are one batch, and the sum keeps only this many bits, even as a single.
constexpr int kAlignedBitsOfBytes = 13;
constexpr U32 kBitsKeptOfBytes = ~U32{0} << (23 - kAlignedBitsOfBytes);

constexpr unsigned kMostDepth = 2 * kStoredRowBytes;
constexpr unsigned kMostOfA = kMostDepth * kRowsOfWarp;
constexpr unsigned kMostOfB = kMostDepth * kMostColumns;
constexpr unsigned kMostOfD = kMostColumns * kRowsOfWarp;

// One warp's operands, laid out as in vectors.h. Single bits count eight to an element.
struct Unpacked {
  unsigned depth;
  alignas(kRowAlignment) std::array<U32, kMostOfA> a;
  alignas(kRowAlignment) std::array<U32, kMostOfB> b;
  alignas(kRowAlignment) std::array<U32, kMostOfD> sums;
  Sparsity sparsity;
};

// What one instruction of one warp works on.
struct Job {
  const WarpgroupProduct& product;
  std::byte* registers;
  const Operand* operands;
  LaneMask active;
  const std::byte* chunks_a;
  const std::byte* chunks_b;

  // The lanes of a quad have every other column of the sums.
  static constexpr std::size_t kQuadStride = std::size_t{2} * kRowsOfWarp;

  U32 uniform(unsigned operand) const { return static_cast<U32>(operands[operand].get(registers, first_lane(active))); }
  unsigned sum_count() const { return kRowsOfWarp * product.n; }
  unsigned sums_per_register() const { return product.d == Element::kF16 ? 2 : 1; }
  unsigned offset_of_sum(unsigned index, unsigned part) const {
    const Place place = product.place_of_sum(0, index);
    return ((place.column + part) * kRowsOfWarp) + place.row;
  }

  [[gnu::always_inline]] void read(Unpacked& into) const {
    const Element stored_as = product.a == Element::kB1 ? Element::kU8 : product.a;
    const unsigned width = width_of(stored_as);
    const unsigned stored = 8 * kStoredRowBytes / width;
    into.depth = (product.sparse ? 2 : 1) * stored;
    if (product.a_in_registers) {
      const Fragment fragment(Use::kA, {kRowsOfWarp, kTileSide, stored}, stored_as);
      gather(fragment, registers, operands + product.first_a(), into.a.data(), kRowsOfWarp);
    } else {
      const bool transposed = product.can_transpose() && uniform(product.transpose_a()) != 0;
      unpack(chunks_a, width, stored, kRowsOfWarp, transposed, into.a.data());
    }
    if (product.sparse) {
      into.sparsity.expand(product.a, stored, operands[product.metadata()].row<U32>(registers),
                           uniform(product.metadata() + 1), into.a.data());
    }
    const bool transposed = product.can_transpose() && uniform(product.transpose_b()) != 0;
    unpack(chunks_b, width, into.depth, product.n, transposed, into.b.data());

    if (uniform(product.scale_d()) == 0) return static_cast<void>(std::fill_n(into.sums.begin(), sum_count(), 0));
    for (unsigned index = 0, count = product.registers(); index < count; ++index) {
      const U32* const row = operands[product.first_c() + index].row<U32>(registers);
      for (unsigned part = 0; part < sums_per_register(); ++part)
        unpack_tile(row, 16 * part, &into.sums[offset_of_sum(index, part)], kQuadStride);
    }
  }

  [[gnu::always_inline]] void write(const U32* sums) const {
    for (unsigned index = 0, count = product.registers(); index < count; ++index) {
      for (unsigned part = 0; part < sums_per_register(); ++part)
        pack_tile(sums + offset_of_sum(index, part), kQuadStride, part != 0, operands[index].row<U32>(registers),
                  active);
    }
  }
};

void add_integer_products(const Job& job) {
  const WarpgroupProduct& product = job.product;
  Unpacked in;
  job.read(in);
  extend(product.a, 8, in.depth * kRowsOfWarp, in.a.data());
  extend(product.b, 8, in.depth * product.n, in.b.data());
  for (std::size_t column = 0; column < product.n; ++column) {
    U32* const sums = &in.sums[column * kRowsOfWarp];
    if (product.a == Element::kB1) {
      const auto common_bits = [](U32 x, U32 y) { return std::popcount(x & y); };
      accumulate_integers(in.a.data(), kRowsOfWarp, &in.b[column], product.n, in.depth, false, common_bits, sums);
    } else {
      accumulate_integers(in.a.data(), kRowsOfWarp, &in.b[column], product.n, in.depth, product.satfinite,
                          std::multiplies(), sums);
    }
  }
  job.write(in.sums.data());
}

void add_real_products(const Job& job) {
  const WarpgroupProduct& product = job.product;
  Unpacked in;
  job.read(in);
  alignas(kRowAlignment) std::array<float, kMostOfA> of_a;
  alignas(kRowAlignment) std::array<float, kMostOfB> of_b;
  alignas(kRowAlignment) std::array<float, kMostOfD> sums;
  widen(product.a, in.a.data(), in.depth * kRowsOfWarp, of_a.data());
  widen(product.b, in.b.data(), in.depth * product.n, of_b.data());
  widen(product.d, in.sums.data(), job.sum_count(), sums.data());
  if (job.uniform(product.scale_a()) != job.uniform(product.scale_a() + 1))
    strips::convert_all(of_a.data(), in.depth * kRowsOfWarp, of_a.data(), std::negate());

  const Factors<kMostOfA> a(of_a.data(), in.depth, kRowsOfWarp, least_exponent(product.a));
  const Factors<kMostOfB> b(of_b.data(), in.depth, product.n, least_exponent(product.b));
  const bool of_bytes = width_of(product.a) == 8;
  const Adder adder{.aligned_bits = of_bytes ? kAlignedBitsOfBytes : kAlignedBits,
                    .in_half = product.d == Element::kF16,
                    .rows_with_term = product.sparse ? in.sparsity.rows_with_column.data() : nullptr};
  for (unsigned column = 0; column < product.n; ++column)
    accumulate(a, 0, b, column, adder, &sums[std::size_t{column} * kRowsOfWarp]);
  narrow(product.d, sums.data(), job.sum_count(), of_bytes ? kBitsKeptOfBytes : UINT32_MAX, in.sums.data());
  job.write(in.sums.data());
}

}  // namespace

void WarpgroupProduct::multiply(std::byte* rows, const Operand* operands, LaneMask active, const std::byte* chunks_a,
                                const std::byte* chunks_b) const {
  static const auto kIntegers = ForCpu<add_integer_products>::best();
  static const auto kReals = ForCpu<add_real_products>::best();
  (is_integer(a) ? kIntegers : kReals)({*this, rows, operands, active, chunks_a, chunks_b});
}

}  // namespace margay::isa::matrix
