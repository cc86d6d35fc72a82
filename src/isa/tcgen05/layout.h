// The shape of tensor memory, and where tcgen05.ld, .st, .cp and .shift put things in it.
//
// A block has 128 lanes by 512 columns of 32-bit cells. Margay keeps them column by column, so that a warp's part of a
// column is one register row.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "isa/matrix/tile.h"
#include "isa/tcgen05/instructions.h"

namespace margay::isa::tcgen05 {

inline constexpr unsigned kLanes = 128;
inline constexpr unsigned kColumns = 512;
inline constexpr unsigned kCells = kLanes * kColumns;
// Each warp of a warpgroup reaches one quarter of the lanes.
inline constexpr unsigned kQuarters = kLanes / kWarpSize;
inline constexpr unsigned kFewestColumns = 32;  // of an allocation

struct Cell {
  unsigned lane = 0;
  unsigned column = 0;

  static Cell at(U64 address) { return {static_cast<U16>(address >> 16), static_cast<U16>(address)}; }
  std::size_t index() const { return (std::size_t{column} * kLanes) + lane; }
  Cell plus(unsigned lanes, unsigned columns) const { return {lane + lanes, column + columns}; }
};

struct Area {
  Cell first;
  unsigned lanes = 0;
  unsigned columns = 0;

  unsigned end_lane() const { return first.lane + lanes; }
  unsigned end_column() const { return first.column + columns; }
};

// The operands of an instruction, as one thread gives them.
struct Issued {
  const Qualifiers& qualifiers;
  std::span<const Operand> results;
  std::span<const Operand> sources;
  std::byte* registers;
  unsigned lane;

  U64 source(unsigned index) const { return sources[index].get(registers, lane); }
};

// For .x1.
constexpr unsigned registers_of_one(TransferShape shape) {
  if (shape == TransferShape::k16x256) return 4;
  return shape == TransferShape::k16x128 ? 2 : 1;
}

// tcgen05.ld or tcgen05.st.
class Transfer {
 public:
  // The card is reported to ignore the quarter that the address names, and to take the warp's own.
  Transfer(const Issued& issued, unsigned warp);

  // The registers that are loaded or stored.
  std::span<const Operand> rows() const { return rows_; }
  bool packs() const { return packs_; }
  // As the program's address has them.
  Area named_lanes() const { return {{named_lane_, first_.column}, lanes(), 0}; }
  std::vector<Area> areas() const;
  // If it packs, the upper half of the register is in the next column.
  Cell cell_of(unsigned thread, unsigned row) const;

  void load(const U32* cells, std::byte* registers, LaneMask active) const;
  void store(U32* cells, std::byte* registers, LaneMask active) const;

 private:
  unsigned lanes() const { return shape_ == TransferShape::k32x32 ? kWarpSize : kWarpSize / 2; }
  bool moves_whole_rows(LaneMask active) const;
  PerLane<std::size_t> indices_of_first_row() const;

  TransferShape shape_;
  bool packs_;
  unsigned named_lane_;
  Cell first_;
  unsigned second_half_ = 0;  // of .16x32bx2, in columns
  std::span<const Operand> rows_;
};

// Gives a byte to each of the 16 elements that a chunk begins with. Those of 4 bits go in the middle of their bytes.
void expand_to_bytes(std::span<std::byte> chunks, unsigned width);

// tcgen05.cp.
class Copy {
 public:
  explicit Copy(const Issued& issued);

  const matrix::Tile& source() const { return source_; }
  std::vector<Area> areas() const;
  // The row of the source that a lane gets.
  std::optional<unsigned> row_for(unsigned lane) const;

  // `chunks` are those of the source, and are changed.
  void write(std::span<std::byte> chunks, U32* cells) const;

 private:
  CopyShape shape_;
  unsigned source_width_;
  Cell first_;
  matrix::Tile source_;
};

// What tcgen05.shift and .ashift move: 32 bytes of all lanes.
Area shifted_area(unsigned first_column);

// In each quarter, every lane but the last takes the cell of the next.
template <class Move>
void shift_down(const Area& area, Move move) {
  for (unsigned column = area.first.column; column < area.end_column(); ++column) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if ((lane + 1) % kWarpSize != 0) move(Cell{lane, column}, Cell{lane + 1, column});
    }
  }
}

}  // namespace margay::isa::tcgen05
