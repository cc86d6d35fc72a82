// A tensor map: how a tensor lies in global memory, and the shape of the boxes that copies cut from it.
//
// Its 128 bytes are opaque to programs, so the layout is margay's own. It has no signature, because Triton builds maps
// on the device by replacing each field in zeroed memory.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>

#include "isa/form.h"
#include "isa/scalars.h"

namespace margay::isa::tensor {

inline constexpr unsigned kMostRank = 5;
// Copies move memory in units of this many bytes, and swizzles permute those.
inline constexpr unsigned kChunkBytes = 16;
inline constexpr unsigned kMapAlignment = 64;
// A row of a padded type has so many elements, and starts at a multiple of that.
inline constexpr unsigned kPaddedRow = 128;

// As tensormap.replace numbers them.
enum class Element : U8 {
  kU8,
  kU16,
  kU32,
  kS32,
  kU64,
  kS64,
  kF16,
  kF32,
  kF32Ftz,
  kF64,
  kBf16,
  kTf32,
  kTf32Ftz,
  kB4,        // two to a byte on both sides
  kB4Padded,  // each 16 of these two take 16 bytes of shared memory
  kB6Padded,
};
enum class Swizzle : U8 { kNone, k32Bytes, k64Bytes, k128Bytes };
// What a swizzle of 128 bytes keeps together. The third also swaps the halves of each chunk in every other line.
enum class Atomicity : U8 { k16Bytes, k32Bytes, k32BytesFlipped, k64Bytes };
enum class Layout : U8 { kTiled, kIm2col, kWideIm2col };
enum class Interleave : U8 { kNone, k16Bytes, k32Bytes };
enum class Field : U8 {
  kAddress,
  kRank,
  kBox,
  kSize,
  kStride,
  kStep,
  kElement,
  kInterleave,
  kSwizzle,
  kAtomicity,
  kFill
};

// The width of a swizzled row.
constexpr unsigned span_of(Swizzle swizzle) {
  return kChunkBytes << static_cast<unsigned>(swizzle);
}

// Where a byte of shared memory goes. The pattern follows the address, not the place in the tile. `first_row` is the
// line of 128 bytes at which it starts.
constexpr U32 swizzled(U32 address, Swizzle swizzle, unsigned first_row = 0) {
  return address ^ ((((address / 128) - first_row) * kChunkBytes) & (span_of(swizzle) - 1));
}

constexpr U32 swizzled(U32 address, Swizzle swizzle, Atomicity atomicity) {
  if (atomicity == Atomicity::k16Bytes) return swizzled(address, swizzle);
  const U32 line = address / 128;
  const U32 flip = atomicity == Atomicity::k32BytesFlipped ? line % 2 * 8 : 0;
  return address ^ (line * (atomicity == Atomicity::k64Bytes ? 64 : 32) % 128) ^ flip;
}

struct Map {
  U64 address = 0;
  U64 unused = 0;                            // CUTLASS clears a bit of this word
  std::array<U64, kMostRank - 1> strides{};  // in bytes, from the second dimension on
  std::array<U64, kMostRank> sizes{};
  std::array<U16, kMostRank> box{};  // of an im2col map: the channels, and the pixels
  // Of an im2col map: what is added to the image's first and last pixel to give the corners of the area that is walked.
  std::array<S16, kMostRank - 2> lower{};
  std::array<S16, kMostRank - 2> upper{};
  std::array<U8, kMostRank> steps{};
  U8 rank = 0;
  Element element = Element::kU8;
  Interleave interleave = Interleave::kNone;
  Swizzle swizzle = Swizzle::kNone;
  U8 fills_with_nan = 0;
  Layout layout = Layout::kTiled;
  Atomicity atomicity = Atomicity::k16Bytes;
  std::array<U8, 6> padding{};

  // In global memory.
  unsigned element_bits() const;
  bool is_padded() const { return element == Element::kB4Padded || element == Element::kB6Padded; }
  // The bytes of the tensor that a chunk of shared memory holds.
  unsigned chunk_payload() const { return is_padded() ? 2 * element_bits() : kChunkBytes; }
  // What so many elements take in shared memory.
  U64 shared_bytes(U64 elements) const { return is_padded() ? elements : elements * element_bits() / 8; }
  // What the first dimension counts: elements, or the groups of an interleaved layout.
  unsigned cell_bits() const {
    return interleave == Interleave::kNone ? element_bits() : 8 * kChunkBytes * static_cast<unsigned>(interleave);
  }
  // The dimension of the channels. The last is that of the images, and the rest are those of the pixels.
  unsigned channel_dimension() const { return interleave == Interleave::kNone ? 0 : rank - 2; }
  // That of W, H or D.
  unsigned pixel_dimension(unsigned index) const { return interleave == Interleave::kNone ? index + 1 : index; }
  bool rounds_to_tf32() const { return element == Element::kTf32 || element == Element::kTf32Ftz; }

  void replace(Field field, U64 dimension, U64 value);
  // What the driver would refuse it for, if anything.
  std::optional<std::string> defect() const;
  // Null if the copy engine has no such reduction on this type.
  Combine reduction(AtomicOp op) const;
};
static_assert(sizeof(Map) == 128);

// For a field that is narrower than what a program may give: too great a value stays too great.
template <class T>
T clipped(U64 value) {
  return static_cast<T>(std::min<U64>(value, std::numeric_limits<T>::max()));
}

}  // namespace margay::isa::tensor
