// The arithmetic of tcgen05.mma. It is a model, since there was no card to measure: each 16 stored terms are added as
// Hopper adds 16-bit products, with their scale factors applied beforehand.
#include <memory>

#include "base/cpu_level.h"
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
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kMostWidth> unscaled_b;
  alignas(kRowAlignment) std::array<float, std::size_t{kMostDepth} * kMostWidth> scaled_b;
  std::array<std::optional<matrix::Factors<kMostInBatch * kStrip>>, kMostBatches> batches_of_a;
  std::array<std::optional<matrix::Factors<kMostInBatch * kMostWidth>>, kMostBatches> batches_of_b;
  matrix::Sparsity sparsity;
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

  // `cell_of` gives the scale factors of each of `count` outer indices.
  template <class CellOf>
  [[gnu::always_inline]] void scale(const float* from, unsigned stride, unsigned count, unsigned first_byte,
                                    CellOf cell_of, float* to) const {
    const unsigned block_depth = depth / product.qualifiers.scales;
    const matrix::ByteValues& table = values_of(product.scales_are_powers ? NarrowType::kUe8m0 : NarrowType::kUe4m3);
    std::array<float, kMostWidth> scales;
    for (unsigned block = 0; block < product.qualifiers.scales; ++block) {
      for (unsigned i = 0; i < count; ++i)
        scales[i] = static_cast<float>(table[(cells[cell_of(i).index()] >> (8 * (first_byte + block))) & UINT8_MAX]);
      for (unsigned k = block * block_depth; k < (block + 1) * block_depth; ++k) {
        for (unsigned i = 0; i < count; ++i) to[(k * stride) + i] = from[(k * stride) + i] * scales[i];
      }
    }
  }

  template <class Batches>
  [[gnu::always_inline]] void cut(const float* values, unsigned stride, Input type, Batches& into) const {
    const int least = matrix::least_exponent(type > Input::kTf32 ? Element::kF32 : like(type));
    for (std::size_t batch = 0; batch < batches; ++batch)
      into[batch].emplace(values + (batch * depth / batches * stride), depth / batches, stride, least);
  }

  [[gnu::always_inline]] void prepare_a(const Strip& strip) const {
    read_a(strip);
    widen(product.a.type, in.bits_of_a.data(), depth * kStrip, in.a.data());
    if (product.negates) strips::convert_all(in.a.data(), depth * kStrip, in.a.data(), std::negate());
    if (product.qualifiers.scales != 0) {
      const auto cell_of = [first = product.scales_of_a(strip).first](unsigned row) { return first.plus(row, 0); };
      scale(in.a.data(), kStrip, kStrip, product.a.first_scale, cell_of, in.a.data());
    }
    cut(in.a.data(), kStrip, product.a.type, in.batches_of_a);
  }

  [[gnu::always_inline]] void scale_b(const Strip& strip) const {
    const auto cell_of = [&](unsigned column) { return product.scales_of_b(strip, column); };
    std::fill_n(in.scaled_b.begin(), depth * product.n, 0.0F);
    scale(&in.unscaled_b[strip.first_column], product.n, product.columns_of_strip(), product.b.first_scale, cell_of,
          &in.scaled_b[strip.first_column]);
    cut(in.scaled_b.data(), product.n, product.b.type, in.batches_of_b);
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
  for (const Strip& strip : job.all_strips) {
    const unsigned quarter = strip.first_lane / kWarpSize;
    if (product.qualifiers.scales != 0 && std::exchange(scaled_for, quarter) != quarter) job.scale_b(strip);
    job.prepare_a(strip);
    job.update_sums(strip, [&](unsigned column, U32* sums)
                               __attribute__((always_inline)) { job.add_batches(column, carried_part, sums); });
  }
}

}  // namespace

void Product::multiply(unsigned member, const std::byte* chunks_a, const std::byte* chunks_b, U32* cells) const {
  static const auto kIntegers = ForCpu<add_integers>::best();
  static const auto kReals = ForCpu<add_reals>::best();
  static thread_local const auto kWorkspace = std::make_unique<Workspace>();
  (d == Element::kS32 ? kIntegers : kReals)({*this, strips(member), chunks_a, chunks_b, cells, *kWorkspace});
  if (!qualifiers.shifts_a) return;
  shift_down(shifted_area(a_cell.column), [&](Cell to, Cell from) { cells[to.index()] = cells[from.index()]; });
}

}  // namespace margay::isa::tcgen05
