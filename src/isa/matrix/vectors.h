// Matrices as the arithmetic wants them. An element's outer index is its row of A or its column of B, and its inner
// index is its place along K. The outer index changes fastest, so that one vector holds a term of many sums.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "isa/lift.h"
#include "isa/matrix/fragment.h"

namespace margay::isa::matrix {

// The outer indices that one register of a warp covers.
inline constexpr unsigned kTileSide = 8;
inline constexpr unsigned kQuadLanes = kWarpSize / kTileSide;

template <class Vector, class T>
[[gnu::always_inline]] inline Vector load_vector(const T* first) {
  Vector vector;
  std::memcpy(&vector, first, sizeof vector);
  return vector;
}

template <class Vector, class T>
[[gnu::always_inline]] inline void store_vector(T* first, const Vector& vector) {
  std::memcpy(first, &vector, sizeof vector);
}

namespace tiles {

using Words = U32 __attribute__((vector_size(4 * kWarpSize)));
using Doublewords = U64 __attribute__((vector_size(8 * kWarpSize)));
template <class Bits>
using Row = std::conditional_t<sizeof(Bits) == 8, Doublewords, Words>;

// Of a row that is taken as a matrix with so many columns.
template <unsigned Columns, class Vector, std::size_t... Lane>
[[gnu::always_inline]] inline Vector transposed(const Vector& row, std::index_sequence<Lane...> /*lanes*/) {
  constexpr unsigned kRows = kWarpSize / Columns;
  return __builtin_shufflevector(row, row, ((Lane % kRows * Columns) + (Lane / kRows))...);
}

}  // namespace tiles

// Lane n has the element n / 4 places after `first`, and n % 4 strides further. The bits above it are left in.
template <class Bits>
[[gnu::always_inline]] inline void unpack_tile(const Bits* row, unsigned shift, Bits* first, std::size_t stride) {
  const auto lanes = load_vector<tiles::Row<Bits>>(row) >> shift;
  PerLane<Bits> tile;
  store_vector(tile.data(), tiles::transposed<kQuadLanes>(lanes, std::make_index_sequence<kWarpSize>()));
  for (std::size_t i = 0; i < kQuadLanes; ++i)
    std::memcpy(first + (i * stride), &tile[i * kTileSide], kTileSide * sizeof(Bits));
}

// The reverse. With `upper_half` the elements join those that the row has.
template <class Bits>
[[gnu::always_inline]] inline void pack_tile(const Bits* first, std::size_t stride, bool upper_half, Bits* row,
                                             LaneMask active) {
  PerLane<Bits> tile;
  for (std::size_t i = 0; i < kQuadLanes; ++i)
    std::memcpy(&tile[i * kTileSide], first + (i * stride), kTileSide * sizeof(Bits));
  auto lanes =
      tiles::transposed<kTileSide>(load_vector<tiles::Row<Bits>>(tile.data()), std::make_index_sequence<kWarpSize>());
  if (upper_half) lanes = (lanes << 16) | load_vector<tiles::Row<Bits>>(row);
  if (active == kAllLanes) return store_vector(row, lanes);
  store_vector(tile.data(), lanes);
  blend(row, tile.data(), active);
}

// A fragment's elements, with `stride` of them from one inner index to the next.
template <class Bits>
[[gnu::always_inline]] inline void gather(const Fragment& fragment, std::byte* registers, const Operand* rows,
                                          Bits* matrix, unsigned stride) {
  const unsigned per_register = fragment.elements_per_register();
  const unsigned width = 32 / per_register;
  for (unsigned index = 0; index < fragment.elements(); ++rows) {
    for (unsigned part = 0; part < per_register; ++part, ++index) {
      const auto [outer, inner] = fragment.indices(0, index);
      unpack_tile(rows->row<const Bits>(registers), part * width, matrix + (inner * stride) + outer,
                  fragment.run() * stride);
    }
  }
}

template <class Bits>
[[gnu::always_inline]] inline void scatter(const Fragment& fragment, const Bits* matrix, unsigned stride,
                                           std::byte* registers, const Operand* rows, LaneMask active) {
  const unsigned per_register = fragment.elements_per_register();
  for (unsigned index = 0; index < fragment.elements(); ++rows) {
    for (unsigned part = 0; part < per_register; ++part, ++index) {
      const auto [outer, inner] = fragment.indices(0, index);
      pack_tile(matrix + (inner * stride) + outer, fragment.run() * stride, part != 0, rows->row<Bits>(registers),
                active);
    }
  }
}

// A sparse A has 16 rows. It keeps two units of every four, and a nibble of metadata names them. A unit is an element,
// but half of a tf32 and a pair of nibbles.
struct Sparsity {
  static constexpr unsigned kRows = 16;
  static constexpr unsigned kMostStored = 64;

  // Gives each of the `stored` columns of `a` its place among twice as many, with zeros between.
  void expand(Element element, unsigned stored, const U32* metadata, unsigned selector, U32* a) {
    std::array<U32, std::size_t{kMostStored} * kRows> kept;
    std::copy_n(a, stored * kRows, kept.begin());
    std::fill_n(a, 2 * stored * kRows, 0);
    rows_with_column.fill(0);
    const unsigned width = width_of(element);
    const unsigned unit_width = std::clamp(width, 8U, 16U);
    const unsigned lanes_in_use = stored * width / unit_width / 8;
    for (unsigned j = 0; j < stored; ++j) {
      const unsigned unit = j * width / unit_width;
      for (unsigned row = 0; row < kRows; ++row) {
        const unsigned first = (4 * (row % 8)) + (selector * lanes_in_use % 4);
        const unsigned lower = row / 8;
        const unsigned lane = unit_width == 16 ? first + (unit / 8) : first + lower + (2 * (unit / 16));
        const unsigned field = unit_width == 16 ? (8 * lower) + (unit % 8) : unit % 16;
        const unsigned named = (4 * (unit / 2)) + ((metadata[lane] >> (2 * field)) & 3);
        const unsigned column = (named * unit_width / width) + (width == 4 ? j % 2 : 0);
        a[(column * kRows) + row] = kept[(j * kRows) + row];
        rows_with_column[column] |= lane_bit(row);
      }
    }
  }

  // The zeros between multiply nothing, not even an infinity.
  std::array<U32, std::size_t{2} * kMostStored> rows_with_column;
};

}  // namespace margay::isa::matrix
