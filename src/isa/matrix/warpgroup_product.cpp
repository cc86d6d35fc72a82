// The arithmetic of wgmma, as measured on an H200.
#include <numeric>

#include "base/cpu_level.h"
#include "isa/matrix/tensor_core.h"
#include "isa/matrix/warpgroup.h"

namespace margay::isa::matrix {
namespace {

// Of 8-bit floats all 32 products are one batch, and the sum keeps only this many bits, even as a single.
constexpr int kAlignedBitsOfBytes = 13;
constexpr U32 kBitsKeptOfBytes = ~U32{0} << (23 - kAlignedBitsOfBytes);

constexpr unsigned kMostOfA = kRowsOfWarp * kStoredRowBytes;
constexpr unsigned kMostOfB = 2 * kStoredRowBytes * kMostColumns;

// One warp's operands as matrices by rows, with an element in each word. Single bits count eight to an element.
struct Unpacked {
  unsigned stored;  // the columns of A
  unsigned depth;   // the rows of B
  std::array<U32, kMostOfA> a;
  std::array<U32, kMostOfB> b;
  std::array<U32, kRowsOfWarp * kMostColumns> sums;
};

// Copies a matrix of `rows` by `columns`, or if it is `turned`, transposes one that is stored the other way.
[[gnu::always_inline]] inline void unpack(const std::byte* chunks, unsigned element_bytes, unsigned rows,
                                          unsigned columns, bool turned, U32* matrix) {
  const auto copy = [&]<class T>(const T* elements) {
    if (!turned) return static_cast<void>(std::copy_n(elements, rows * columns, matrix));
    for (unsigned row = 0; row < rows; ++row) {
      for (unsigned column = 0; column < columns; ++column) *matrix++ = elements[(column * rows) + row];
    }
  };
  if (element_bytes == 1) copy(reinterpret_cast<const U8*>(chunks));
  if (element_bytes == 2) copy(reinterpret_cast<const U16*>(chunks));
  if (element_bytes == 4) copy(reinterpret_cast<const U32*>(chunks));
}

// What one instruction of one warp works on.
struct Job {
  const WarpgroupProduct& product;
  std::byte* registers;
  const Operand* operands;
  LaneMask active;
  const std::byte* chunks_a;
  const std::byte* chunks_b;

  U32 uniform(unsigned operand) const { return static_cast<U32>(operands[operand].get(registers, first_lane(active))); }

  // Calls visit(register, sum) for each register of each lane.
  template <class Visit>
  [[gnu::always_inline]] void for_each_sum(unsigned first_operand, U32* sums, Visit visit) const {
    for (unsigned index = 0, count = product.registers(); index < count; ++index) {
      U32* const row = operands[first_operand + index].row<U32>(registers);
      const Place first = product.place_of_sum(0, index);
      U32* const origin = sums + (first.row * product.n) + first.column;
#pragma GCC unroll 32
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        visit(lane, row[lane], origin + (lane / 4 * product.n) + (lane % 4 * 2));
      }
    }
  }

  [[gnu::always_inline]] void read(Unpacked& into) const {
    const unsigned element_bytes = std::max(width_of(product.a) / 8, 1U);
    into.stored = kStoredRowBytes / element_bytes;
    into.depth = (product.sparse ? 2 : 1) * into.stored;
    if (product.a_in_registers) {
      std::array<std::array<U32, kStoredRowBytes / 4>, kRowsOfWarp> words;
      for (unsigned index = 0; index < 4; ++index) {
        const U32* const row = operands[product.first_a() + index].row<U32>(registers);
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
          words[(lane / 4) + (index % 2 * 8)][(lane % 4) + (index / 2 * 4)] = row[lane];
        }
      }
      unpack(reinterpret_cast<std::byte*>(&words), element_bytes, kRowsOfWarp, into.stored, false, into.a.data());
    } else {
      const bool transposed = product.can_transpose() && uniform(product.transpose_a()) != 0;
      unpack(chunks_a, element_bytes, kRowsOfWarp, into.stored, transposed, into.a.data());
    }
    const bool transposed = product.can_transpose() && uniform(product.transpose_b()) != 0;
    unpack(chunks_b, element_bytes, into.depth, product.n, !transposed, into.b.data());

    if (uniform(product.scale_d()) == 0) {
      std::fill_n(into.sums.begin(), kRowsOfWarp * product.n, 0);
    } else if (product.d == Element::kF16) {
      for_each_sum(product.first_c(), into.sums.data(), [](unsigned, U32 bits, U32* sum) {
        sum[0] = bits;
        sum[1] = bits >> 16;
      });
    } else {
      for_each_sum(product.first_c(), into.sums.data(), [](unsigned, U32 bits, U32* sum) { *sum = bits; });
    }
  }

  [[gnu::always_inline]] void write(U32* sums) const {
    if (product.d == Element::kF16 || active != kAllLanes) {
      const bool paired = product.d == Element::kF16;
      for_each_sum(0, sums, [&](unsigned lane, U32& bits, const U32* sum) {
        if (has_lane(active, lane)) bits = paired ? halves(sum[0], sum[1]) : sum[0];
      });
    } else {
      for_each_sum(0, sums, [](unsigned, U32& bits, const U32* sum) { bits = *sum; });
    }
  }

  // Which element of B, in its first column, each element of a row of A multiplies.
  void find_terms(unsigned stored, unsigned row, Term* terms) const {
    std::array<U8, kStoredRowBytes> partners;
    std::iota(partners.begin(), partners.end(), 0);
    if (product.sparse) {
      find_sparse_partners(product.a, stored, operands[product.metadata()].row<U32>(registers),
                           uniform(product.metadata() + 1), row, partners.data());
    }
    for (unsigned j = 0; j < stored; ++j) terms[j] = {j, partners[j] * product.n};
  }
};

void add_integer_products(const Job& job) {
  const WarpgroupProduct& product = job.product;
  Unpacked in;
  job.read(in);
  const auto extend_signs = [](std::span<U32> elements) {
    for (U32& element : elements) element = (element ^ 0x80) - 0x80;
  };
  if (product.a == Element::kS8) extend_signs(in.a);
  if (product.b == Element::kS8) extend_signs({in.b.data(), std::size_t{in.depth} * product.n});
  const bool counts_bits = product.a == Element::kB1;
  std::array<Term, kStoredRowBytes> terms;
  for (unsigned row = 0; row < kRowsOfWarp; ++row) {
    job.find_terms(in.stored, row, terms.data());
    for (unsigned column = 0; column < product.n; column += kStrip) {
      Strip<S32> dot{};
      for (const Term term : terms) {
        const U32 x = in.a[(row * in.stored) + term.a];
        const U32* const y = &in.b[term.b + column];
        if (counts_bits) {
          for (unsigned i = 0; i < kStrip; ++i) dot[i] += std::popcount(x & y[i]);
        } else {
          for (unsigned i = 0; i < kStrip; ++i) dot[i] += static_cast<S32>(x * y[i]);
        }
      }
      U32* const sum = &in.sums[(row * product.n) + column];
      for (unsigned i = 0; i < kStrip; ++i) {
        const S64 exact = S64{static_cast<S32>(sum[i])} + dot[i];
        sum[i] = product.satfinite ? saturated<S32>(exact) : exact;
      }
    }
  }
  job.write(in.sums.data());
}

void add_real_products(const Job& job) {
  const WarpgroupProduct& product = job.product;
  Unpacked in;
  job.read(in);
  Factors<kMostOfA> a;
  Factors<kMostOfB> b;
  widen(product.a, in.a.data(), kRowsOfWarp * in.stored, a.values.data());
  widen(product.b, in.b.data(), in.depth * product.n, b.values.data());
  if (job.uniform(product.scale_a()) != job.uniform(product.scale_a() + 1)) {
    for (float& value : std::span(a.values).first(std::size_t{kRowsOfWarp} * in.stored)) value = -value;
  }
  a.measure(kRowsOfWarp * in.stored, least_exponent(product.a));
  b.measure(in.depth * product.n, least_exponent(product.b));

  const bool in_half = product.d == Element::kF16;
  const bool of_bytes = width_of(product.a) == 8;
  const U32 kept = of_bytes ? kBitsKeptOfBytes : ~U32{0};
  std::array<Term, kStoredRowBytes> terms;
  std::array<float, kMostColumns> results;
  for (unsigned row = 0; row < kRowsOfWarp; ++row) {
    if (row == 0 || product.sparse) job.find_terms(in.stored, row, terms.data());
    U32* const bits = &in.sums[std::size_t{row} * product.n];
    widen(product.d, bits, product.n, results.data());
    for (unsigned column = 0; column < product.n; column += kStrip) {
      Strip<float> sums;
      std::copy_n(&results[column], kStrip, sums.begin());
      accumulate(a, b, {row * in.stored, column}, {terms.data(), in.stored},
                 of_bytes ? kAlignedBitsOfBytes : kAlignedBits, in_half, sums);
      std::ranges::copy(sums, &results[column]);
    }
    const auto encode = [&](auto bits_of) {
      std::transform(results.begin(), results.begin() + product.n, bits, bits_of);
    };
    if (in_half) {
      encode([](float sum) { return Half::narrow(sum); });
    } else {
      encode([&](float sum) {
        const float cut = std::bit_cast<float>(std::bit_cast<U32>(sum) & kept) + 0.0F;
        return std::bit_cast<U32>(canonical(cut));
      });
    }
  }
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
