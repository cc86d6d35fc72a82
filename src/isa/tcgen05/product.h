// tcgen05.mma: a product whose sums are in tensor memory. Its types and its shape come in a register, so it is decoded
// each time that it is issued.
//
// Each block of a pair has half the rows of A and D, and half the columns of B, and uses all of B. A block's lanes work
// in strips of 16, each with its own copy of what it reads in tensor memory.
#pragma once

#include <bitset>
#include <string>

#include "isa/matrix/fragment.h"
#include "isa/tcgen05/layout.h"

namespace margay::isa::tcgen05 {

inline constexpr unsigned kStripLanes = 16;
inline constexpr unsigned kMostWidth = 256;  // N

enum class Input : U8 { kF16, kBf16, kTf32, kU8, kS8, kE4m3, kE5m2, kE2m3, kE3m2, kE2m1 };

unsigned width_of(Input input);

// Why an instruction cannot run.
struct Defect {
  std::string message;
  std::string remedy;  // empty if the instruction is valid, but not on sm_100
};

// Of a descriptor of shared memory.
std::optional<Defect> defect_of_descriptor(U64 bits);
// Whether one of an instruction's descriptors lacks the 1 that PTX fixes in bits 46 to 48. That is no Defect, since
// releases of Triton have run without it.
bool has_wgmma_descriptor(const Issued& issued);

struct Strip {
  unsigned first_lane;
  unsigned first_row;     // of the block's part of A
  unsigned first_column;  // of B
  LaneMask enabled;       // a bit for each lane whose sums are written
};

struct Product {
  // A or B.
  struct Factor {
    Input type = Input::kF16;
    matrix::Tile tile{};  // one block's part, if it is in shared memory
    Cell scales;
    unsigned first_scale = 0;  // the byte of each cell
  };

  explicit Product(const Issued& issued);

  unsigned blocks() const { return qualifiers.pair ? 2 : 1; }
  // The bits that an element takes in tensor memory, and in a tile after expand_to_bytes.
  unsigned container_width() const;
  // Those that it has in a tile before that.
  unsigned width_to_expand(const Factor& factor) const;
  unsigned k() const { return (qualifiers.sparse ? 2 : 1) * matrix::kStoredRowBytes * 8 / container_width(); }
  // Multiplications and additions in all, with those that a sparse A spares.
  U64 operations() const { return U64{2} * m * n * k(); }
  // With few rows, the quarters share the columns out.
  unsigned columns_of_strip() const { return uses_half_the_lanes() ? n : n * (m / blocks()) / kLanes; }

  // `member` is 1 for the odd block of a pair.
  std::vector<Strip> strips(unsigned member) const;
  Area sums_of(const Strip& strip) const {
    return {{strip.first_lane, d_cell.column}, kStripLanes, columns_of_strip()};
  }
  Area a_of(const Strip& strip) const;
  Area metadata_of(const Strip& strip) const;
  Area scales_of_a(const Strip& strip) const;
  // Of one of the strip's columns, from 0.
  Cell scales_of_b(const Strip& strip, unsigned column) const;
  std::vector<Area> areas_read(unsigned member) const;
  std::vector<Area> areas_written(unsigned member) const;

  // The chunks are those of the block's tile of A, and of each block's tile of B, after expand_to_bytes. Only
  // now can a defect of the metadata show.
  std::optional<Defect> multiply(unsigned member, const std::byte* chunks_a, const std::byte* chunks_b,
                                 U32* cells) const;

  const Qualifiers& qualifiers;
  std::optional<Defect> defect;  // if there is one, nothing else is valid
  unsigned m = 0;
  unsigned n = 0;
  matrix::Element d = matrix::Element::kF32;
  Factor a;
  Factor b;
  Cell d_cell;
  Cell a_cell;
  Cell metadata_cell;
  bool accumulates = false;
  bool negates = false;
  bool satfinite = false;
  bool scales_are_powers = true;  // ue8m0 rather than ue4m3
  unsigned halvings = 0;          // scale-input-d
  std::bitset<kMostWidth> zero_columns;

 private:
  bool uses_half_the_lanes() const;
  void read_instruction_descriptor(U32 bits);
  void read_zero_columns(U64 bits);
  bool has_valid_shape() const;
  void check_layout();
  void reject(std::string message, std::string remedy);

  std::array<LaneMask, std::size_t{2} * kQuarters> disabled_{};
};

}  // namespace margay::isa::tcgen05
