// Which bytes of a tensor one copy moves, and where each lies in shared memory. It follows what an H200 does, and
// for Blackwell's modes and types the manual.
#pragma once

#include <vector>

#include "isa/asynchronous.h"
#include "isa/tensor/map.h"

namespace margay::isa::tensor {

inline constexpr unsigned kBoxAlignment = 128;  // in shared memory
// Each 16 bits of a NaN fill, whatever the type.
inline constexpr U16 kNanFill = 0x7ff7;

// What an instruction asks of a map.
struct Box {
  unsigned rank = 0;
  TensorMode mode = TensorMode::kTile;
  bool stores = false;
  std::array<S64, kMostRank> corner{};
  std::array<U16, kMostRank - 2> offsets{};  // im2col adds them to each pixel
  U32 shared = 0;

  // The wide modes' offsets.
  unsigned halo() const { return offsets[0]; }
  unsigned shift() const { return offsets[1]; }
};

// Bytes that are adjacent on both sides. A store of a 6-bit type packs the whole chunk at `shared` into them.
struct Run {
  U64 global = 0;
  U32 shared = 0;
  U32 bytes = 0;
  bool inside = false;  // the tensor; a load fills the others, and a store skips them
};

// Why the copy engine rejects it, if it does. The map has no defect.
std::optional<std::string> defect_of(const Map& map, const Box& box);

// Whether a multiprocessor's shared memory could hold a box.
bool fits_a_block(const Map& map);

// Neither has a defect.
std::vector<Run> runs_of(const Map& map, const Box& box);

// Takes the low six bits of each of 16 bytes.
void pack_six_bit_values(const std::byte* chunk, std::byte* packed);

// Loads round the TF32 types to nearest even.
U32 rounded_to_tf32(U32 bits);

}  // namespace margay::isa::tensor
