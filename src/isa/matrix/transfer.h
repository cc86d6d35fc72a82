// ldmatrix, stmatrix, wmma.load and wmma.store, as a series of ordinary accesses by each lane.
//
// The sources are the address, the registers of a store, and the stride of a wmma if it has one.
#pragma once

#include <vector>

#include "isa/form.h"

namespace margay::isa::matrix {

// What Kind::kMatrixMemory does.
struct Transfer {
  // One access by every lane.
  struct Piece {
    unsigned first_byte;  // in the lane's registers, laid end to end
    // A lane's part is in a row of the matrix as memory has it, which is a column if that is column-major.
    PerLane<std::uint8_t> row;
    PerLane<std::uint8_t> byte_in_row;
    // Of packed elements: how far to the right the byte moves, to bring the element's bits into place.
    PerLane<std::int8_t> shift{};

    bool operator==(const Piece&) const = default;
  };

  bool is_store = false;
  unsigned piece_bytes = 0;
  std::vector<Piece> pieces;
  // The width of elements that are packed in memory, and get a byte each. One that lies in two bytes has two pieces.
  unsigned packed_bits = 0;
  // Results beyond these repeat them.
  unsigned registers = 0;

  // ldmatrix and stmatrix take each row's address from a lane, and it must be aligned to the whole row.
  static constexpr unsigned kAddressedRowBytes = 16;
  unsigned addressed_rows = 0;
  // wmma has one address, and rows that are a stride apart.
  bool has_stride = false;
  unsigned default_stride = 0;  // in elements
  unsigned element_bits = 0;

  static const Transfer& from(Modes modes);
  bool operator==(const Transfer&) const = default;
};

}  // namespace margay::isa::matrix
