// The arithmetic of tcgen05.mma. It is a model, since there was no card to measure: each 16 stored terms are added as
// Hopper adds 16-bit products, with their scale factors applied beforehand. If those take an element out of the range
// of a single, the sum is made in double precision instead.
#include <fmt/core.h>

#include <cfloat>
#include <memory>

#include "base/cpu_level.h"
#include "isa/floats.h"
#include "isa/matrix/narrow_product.h"
#include "isa/matrix/tensor_core.h"
#include "isa/tcgen05/product.h"

namespace margay::isa::tcgen05 {
namespace {

using matrix::Element;
using matrix::kStrip;
using matrix::NarrowType;
namespace strips = matrix::strips;

static_assert(kStripLanes == kStrip && kStripLanes == matrix::Sparsity::kRows);

constexpr unsigned kMostDepth = 128;
constexpr unsigned kStoredInBatch = 16;
constexpr unsigned kMostBatches = 4;
constexpr unsigned kMostInBatch = 2 * kStoredInBatch;

// The element of mma that has the same meaning, or else the same width.
Element like(Input input) {
  using enum Element;
  // In the order of Input.
  constexpr auto kElements = std::to_array({kF16, kBf16, kTf32, kU8, kS8, kE4m3, kE5m2, kE4m3, kE4m3, kE4m3});
  return kElements[static_cast<unsigned>(input)];
}

// Laid out as in matrix/vectors.h. It is too large for the stack.
struct Workspace {
  alignas(kRowAlignment) std::array<U32, std::size_t{kMostDepth} * kMostWidth> tile;
  alignas(kRowAlignment) std::array<U32, std::size_t{kMostDepth} * kLanes> all_of_a;
  alignas(kRowAlignment) std::array<U32, std::size_t{kMostDepth} * kStrip> bits_of_a;
  alignas(kRowAlignment) std::array<U32, std::size_t{kMostDepth} * kMostWidth> bits_of_b;
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kStrip> a;
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kStrip> scaled_a;
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kMostWidth> unscaled_b;
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kMostWidth> scaled_b;
  std::array<std::optional<matrix::Factors<kMostInBatch * kStrip>>, kMostBatches> batches_of_a;
  std::array<std::optional<matrix::Factors<kMostInBatch * kMostWidth>>, kMostBatches> batches_of_b;
  matrix::Sparsity sparsity;
  std::optional<Defect> defect;
};

// One block's part of a product.
struct Job {
  const Product& product;
  std::span<const Strip> all_strips;
  const std::byte* chunks_a;
  const std::byte* chunks_b;
  U32* cells;
  Workspace& in;
  unsigned width = product.container_width();
  unsigned stored = 8 * matrix::kStoredRowBytes / width;
  unsigned depth = product.k();
  unsigned batches = std::max(1U, stored / kStoredInBatch);

  [[gnu::always_inline]] void unpack_tiles() const {
    const matrix::Tile& a = product.a.tile;
    if (!product.qualifiers.a_in_tensor_memory)
      matrix::unpack(chunks_a, width, stored, a.outer_count, a.transposed, in.all_of_a.data());
    const matrix::Tile& b = product.b.tile;
    for (std::size_t block = 0; block < product.blocks(); ++block) {
      const std::byte* const chunks = chunks_b + (block * b.chunks() * tensor::kChunkBytes);
      matrix::unpack(chunks, width, depth, b.outer_count, b.transposed, in.tile.data());
      for (std::size_t k = 0; k < depth; ++k)
        std::copy_n(&in.tile[k * b.outer_count], b.outer_count,
                    &in.bits_of_b[(k * product.n) + (block * b.outer_count)]);
    }
    for (unsigned column = 0; product.zero_columns.any() && column < product.n; ++column) {
      for (unsigned k = 0; product.zero_columns[column] && k < depth; ++k) in.bits_of_b[(k * product.n) + column] = 0;
    }
  }

  // As the lanes of a warp would hold it for mma.sp.
  PerLane<U32> metadata_of(const Strip& strip) const {
    const Area area = product.metadata_of(strip);
    PerLane<U32> metadata{};
    for (unsigned column = 0; column < area.columns; ++column) {
      for (unsigned lane = 0; lane < kStrip; ++lane)
        metadata[(lane % 8 * 4) + (lane / 8) + (2 * column)] = cells[area.first.plus(lane, column).index()];
    }
    return metadata;
  }

  // Zeros may have any, as in the rows that a copy fills in past the end of a matrix.
  void check_metadata(const Strip& strip) const {
    const Cell first = product.metadata_of(strip).first;
    const unsigned groups = width > 8 ? 8 : 16;
    for (const unsigned row : Lanes(strip.enabled)) {
      for (unsigned group = 0; group < groups; ++group) {
        const Cell cell = width > 8 ? first.plus((row % 8) + (group / 4 * 8), 0) : first.plus(row, group / 8);
        const unsigned place = width > 8 ? (row / 8 * 4) + (group % 4) : group % 8;
        const unsigned code = (cells[cell.index()] >> (4 * place)) & 0xf;
        if (width == 32 ? code == 0b0100 || code == 0b1110 : code / 4 != code % 4) continue;
        for (unsigned k = group * stored / groups; k < (group + 1) * stored / groups; ++k) {
          if (in.defect || (in.bits_of_a[(k * kStrip) + row] & low_bits(width)) == 0) continue;
          in.defect = {fmt::format("the sparse metadata of tcgen05.mma has {:#06b} in lane {} of column {}", code,
                                   cell.lane, cell.column),
                       width == 32 ? "for tf32, each four bits must be 0b0100 or 0b1110"
                                   : "each four bits must hold two different indices, as in 0b0100"};
        }
      }
    }
  }

  [[gnu::always_inline]] void read_a(const Strip& strip) const {
    for (std::size_t k = 0; k < stored; ++k) {
      U32* const bits = &in.bits_of_a[k * kStrip];
      if (product.qualifiers.a_in_tensor_memory) {
        const U32* const column = cells + product.a_of(strip).first.plus(0, k * width / 32).index();
        strips::convert_all(column, kStrip, bits, [shift = k * width % 32](U32 cell) { return cell >> shift; });
      } else {
        std::copy_n(&in.all_of_a[(k * product.a.tile.outer_count) + strip.first_row], kStrip, bits);
      }
    }
    if (!product.qualifiers.sparse) return;
    check_metadata(strip);
    const Element element = width == 4 ? Element::kU4 : like(product.a.type);
    in.sparsity.expand(element, stored, metadata_of(strip).data(), 0, in.bits_of_a.data());
  }

  [[gnu::always_inline]] void widen(Input type, const U32* bits, unsigned count, float* values) const {
    if (type < Input::kE2m3) return matrix::widen(like(type), bits, count, values);
    NarrowType narrow = width == 4 ? NarrowType::kE2m1 : NarrowType::kE2m1InByte;
    if (type != Input::kE2m1) narrow = type == Input::kE2m3 ? NarrowType::kE2m3 : NarrowType::kE3m2;
    const matrix::ByteValues& table = values_of(narrow);
    for (unsigned i = 0; i < count; ++i) values[i] = static_cast<float>(table[bits[i] & UINT8_MAX]);
  }

  const matrix::ByteValues& scale_values() const {
    return values_of(product.scales_are_powers ? NarrowType::kUe8m0 : NarrowType::kUe4m3);
  }
  unsigned byte_of(Cell cell, unsigned byte) const { return (cells[cell.index()] >> (8 * byte)) & UINT8_MAX; }

  // `cell_of` gives the scale factors of each of `count` outer indices. Returns whether all the results are exact.
  template <class CellOf>
  [[gnu::always_inline]] bool scale(const float* from, unsigned stride, unsigned count, unsigned first_byte,
                                    CellOf cell_of, float* to) const {
    const unsigned block_depth = depth / product.qualifiers.scales;
    const matrix::ByteValues& table = scale_values();
    std::array<float, kMostWidth> scales;
    unsigned inexact = 0;
    for (unsigned block = 0; block < product.qualifiers.scales; ++block) {
      for (unsigned i = 0; i < count; ++i)
        scales[i] = static_cast<float>(table[byte_of(cell_of(i), first_byte + block)]);
      for (unsigned k = block * block_depth; k < (block + 1) * block_depth; ++k) {
        for (unsigned i = 0; i < count; ++i) {
          const float value = from[(k * stride) + i];
          const float scaled = value * scales[i];
          to[(k * stride) + i] = scaled;
          inexact += value != 0 && (std::fabs(scaled) < FLT_MIN || std::fabs(scaled) > FLT_MAX) ? 1 : 0;
        }
      }
    }
    // Only a power of two reaches that far. The others may be zero.
    return inexact == 0 || !product.scales_are_powers;
  }

  template <class Batches>
  [[gnu::always_inline]] void cut(const float* values, unsigned stride, Input type, Batches& into) const {
    const int least = matrix::least_exponent(type > Input::kTf32 ? Element::kF32 : like(type));
    for (std::size_t batch = 0; batch < batches; ++batch)
      into[batch].emplace(values + (batch * depth / batches * stride), depth / batches, stride, least);
  }

  // These two return what scale does.
  [[gnu::always_inline]] bool prepare_a(const Strip& strip) const {
    read_a(strip);
    widen(product.a.type, in.bits_of_a.data(), depth * kStrip, in.a.data());
    if (product.negates) strips::convert_all(in.a.data(), depth * kStrip, in.a.data(), std::negate());
    const bool scaled = product.qualifiers.scales != 0;
    const auto cell_of = [first = product.scales_of_a(strip).first](unsigned row) { return first.plus(row, 0); };
    const bool exact =
        !scaled || scale(in.a.data(), kStrip, kStrip, product.a.first_scale, cell_of, in.scaled_a.data());
    cut(scaled ? in.scaled_a.data() : in.a.data(), kStrip, product.a.type, in.batches_of_a);
    return exact;
  }

  [[gnu::always_inline]] bool scale_b(const Strip& strip) const {
    const auto cell_of = [&](unsigned column) { return product.scales_of_b(strip, column); };
    std::fill_n(in.scaled_b.begin(), depth * product.n, 0.0F);
    const bool exact = scale(&in.unscaled_b[strip.first_column], product.n, product.columns_of_strip(),
                             product.b.first_scale, cell_of, &in.scaled_b[strip.first_column]);
    cut(in.scaled_b.data(), product.n, product.b.type, in.batches_of_b);
    return exact;
  }

  // Calls `add(column of B, sums)` on a copy of each column of the strip's sums, and writes that back.
  template <class Add>
  [[gnu::always_inline]] void update_sums(const Strip& strip, Add add) const {
    const Area area = product.sums_of(strip);
    for (unsigned column = 0; column < area.columns; ++column) {
      U32* const held = cells + area.first.plus(0, column).index();
      std::array<U32, kStrip> sums{};
      if (product.accumulates) std::copy_n(held, kStrip, sums.begin());
      add(strip.first_column + column, sums.data());
      if (strip.enabled == lowest_lanes(kStrip)) {
        std::ranges::copy(sums, held);
      } else {
        for (const unsigned lane : Lanes(strip.enabled)) held[lane] = sums[lane];
      }
    }
  }

  [[gnu::always_inline]] void add_batches(unsigned column, float carried_part, U32* bits) const {
    std::array<float, kStrip> sums;
    matrix::widen(product.d, bits, kStrip, sums.data());
    strips::convert_all(sums.data(), kStrip, sums.data(), [=](float sum) { return sum * carried_part; });
    for (std::size_t batch = 0; batch < batches; ++batch) {
      const U32* const rows_with_term = &in.sparsity.rows_with_column[batch * depth / batches];
      const matrix::Adder adder{.in_half = product.d == Element::kF16,
                                .rows_with_term = product.qualifiers.sparse ? rows_with_term : nullptr};
      matrix::accumulate(*in.batches_of_a[batch], 0, *in.batches_of_b[batch], column, adder, sums.data());
    }
    matrix::narrow(product.d, sums.data(), kStrip, UINT32_MAX, bits);
  }

  void add_in_double(const Strip& strip, unsigned column, U32* bits) const {
    const matrix::ByteValues& table = scale_values();
    const Cell of_column = product.scales_of_b(strip, column - strip.first_column);
    const unsigned block_depth = depth / product.qualifiers.scales;
    for (unsigned row = 0; row < kStrip; ++row) {
      const Cell of_row = product.scales_of_a(strip).first.plus(row, 0);
      double sum = std::bit_cast<float>(bits[row]);
      for (unsigned block = 0; block < product.qualifiers.scales; ++block) {
        double part = 0;
        for (unsigned k = block * block_depth; k < (block + 1) * block_depth; ++k) {
          if (product.qualifiers.sparse && !has_lane(in.sparsity.rows_with_column[k], row)) continue;
          part += double{in.a[(k * kStrip) + row]} * in.unscaled_b[(k * product.n) + column];
        }
        sum += part * table[byte_of(of_row, product.a.first_scale + block)] *
               table[byte_of(of_column, product.b.first_scale + block)];
      }
      bits[row] = std::bit_cast<U32>(canonical(truncated_to_single(sum)));
    }
  }
};

void add_integers(const Job& job) {
  const Product& product = job.product;
  Workspace& in = job.in;
  job.unpack_tiles();
  matrix::extend(like(product.b.type), 8, job.depth * product.n, in.bits_of_b.data());
  for (const Strip& strip : job.all_strips) {
    job.read_a(strip);
    matrix::extend(like(product.a.type), 8, job.depth * kStrip, in.bits_of_a.data());
    job.update_sums(strip, [&](unsigned column, U32* sums) __attribute__((always_inline)) {
      matrix::accumulate_integers(in.bits_of_a.data(), kStrip, &in.bits_of_b[column], product.n, job.depth,
                                  product.satfinite, std::multiplies(), sums);
    });
  }
}

void add_reals(const Job& job) {
  const Product& product = job.product;
  Workspace& in = job.in;
  job.unpack_tiles();
  job.widen(product.b.type, in.bits_of_b.data(), job.depth * product.n, in.unscaled_b.data());
  if (product.qualifiers.scales == 0) job.cut(in.unscaled_b.data(), product.n, product.b.type, in.batches_of_b);
  const float carried_part = std::ldexp(1.0F, -static_cast<int>(product.halvings));
  std::optional<unsigned> scaled_for;
  bool b_is_exact = true;
  for (const Strip& strip : job.all_strips) {
    const unsigned quarter = strip.first_lane / kWarpSize;
    if (product.qualifiers.scales != 0 && std::exchange(scaled_for, quarter) != quarter)
      b_is_exact = job.scale_b(strip);
    if (!job.prepare_a(strip) || !b_is_exact) {
      job.update_sums(strip, [&](unsigned column, U32* sums) { job.add_in_double(strip, column, sums); });
      continue;
    }
    job.update_sums(strip, [&](unsigned column, U32* sums)
                               __attribute__((always_inline)) { job.add_batches(column, carried_part, sums); });
  }
}

}  // namespace

std::optional<Defect> Product::multiply(unsigned member, const std::byte* chunks_a, const std::byte* chunks_b,
                                        U32* cells) const {
  static const auto kIntegers = ForCpu<add_integers>::best();
  static const auto kReals = ForCpu<add_reals>::best();
  static thread_local const auto kWorkspace = std::make_unique<Workspace>();
  (d == Element::kS32 ? kIntegers : kReals)({*this, strips(member), chunks_a, chunks_b, cells, *kWorkspace});
  if (qualifiers.shifts_a)
    shift_down(shifted_area(a_cell.column), [&](Cell to, Cell from) { cells[to.index()] = cells[from.index()]; });
  return std::exchange(kWorkspace->defect, std::nullopt);
}

}  // namespace margay::isa::tcgen05
