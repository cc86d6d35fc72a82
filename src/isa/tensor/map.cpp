#include "isa/tensor/map.h"

#include <fmt/core.h>

#include "base/text.h"
#include "isa/atomic.h"

namespace margay::isa::tensor {
namespace {

using ptx::Type;

constexpr U64 kMostSize = U64{1} << 32;
constexpr U64 kStrideLimit = U64{1} << 40;
constexpr unsigned kMostBox = 256;
constexpr unsigned kMostPixels = 1024;
constexpr unsigned kMostStep = 8;

// In the order of Element.
constexpr std::array kTypes = {Type::kU8,  Type::kU16, Type::kU32, Type::kS32, Type::kU64,  Type::kS64,
                               Type::kF16, Type::kF32, Type::kF32, Type::kF64, Type::kBf16, Type::kF32,
                               Type::kF32, Type::kU8,  Type::kU8,  Type::kU8};

Type type_of(const Map& map) {
  return kTypes[static_cast<unsigned>(map.element)];
}

// Unlike other reductions in global memory, these flush subnormals only if the map's type says so.
U64 add_keeping_subnormals(U64 cell, U64 b, U64 c, ptx::Space /*space*/) {
  return combine_for(AtomicOp::kAdd, Type::kF32)(cell, b, c, ptx::Space::kShared);
}

std::optional<std::string> defect_of_dimension(const Map& map, unsigned i, unsigned alignment) {
  if (map.sizes[i] == 0 || map.sizes[i] > kMostSize) {
    return fmt::format("the size of dimension {}, {}, is not from 1 to 2^32", i, with_commas(map.sizes[i]));
  }
  if (i > 0 && (map.strides[i - 1] % alignment != 0 || map.strides[i - 1] >= kStrideLimit)) {
    return fmt::format("the stride of dimension {}, {}, is not a multiple of {} below 2^40", i,
                       counted(map.strides[i - 1], "byte"), alignment);
  }
  const unsigned most = map.layout != Layout::kTiled && i == 1 ? kMostPixels : kMostBox;
  if ((map.layout == Layout::kTiled || i < 2) && (map.box[i] == 0 || map.box[i] > most)) {
    return fmt::format("the box's size in dimension {} is not from 1 to {}", i, with_commas(most));
  }
  if (map.steps[i] == 0 || map.steps[i] > kMostStep) {
    return fmt::format("the element stride of dimension {} is not from 1 to {}", i, kMostStep);
  }
  return std::nullopt;
}

// From cuda.h and the PTX manual.
std::optional<std::string> defect_of_packing(const Map& map) {
  if (map.element == Element::kB4 && map.sizes[0] % 2 != 0)
    return "the size of dimension 0 is an odd number of 4-bit values";
  if (!map.is_padded()) return std::nullopt;
  if (map.sizes[0] % kPaddedRow != 0) return "the type is padded, and the size of dimension 0 is not a multiple of 128";
  if (map.box[0] != kPaddedRow) return "the type is padded, and the box's size in dimension 0 is not 128";
  if (map.interleave != Interleave::kNone) return "a padded type cannot be interleaved";
  const bool has_atomicity = map.atomicity <= Atomicity::k32Bytes ||
                             (map.atomicity == Atomicity::k64Bytes && map.element == Element::kB6Padded);
  if (!has_atomicity) return "the padded type does not go with this swizzle";
  return std::nullopt;
}

std::optional<std::string> defect_of_wide_layout(const Map& map) {
  if (map.layout != Layout::kWideIm2col) return std::nullopt;
  if (map.interleave != Interleave::kNone) return "a wide im2col map cannot be interleaved";
  if (map.swizzle < Swizzle::k64Bytes || map.atomicity > Atomicity::k32Bytes)
    return "the swizzle of a wide im2col map is not 64B, 128B or 128B_ATOM_32B";
  return std::nullopt;
}

}  // namespace

unsigned Map::element_bits() const {
  if (element >= Element::kB4) return element == Element::kB6Padded ? 6 : 4;
  return 8 * ptx::size_of(type_of(*this));
}

void Map::replace(Field field, U64 dimension, U64 value) {
  const auto set = [&]<class T, std::size_t Count>(std::array<T, Count>& values) {
    if (dimension < Count) values[dimension] = clipped<T>(value);
  };
  switch (field) {
    case Field::kAddress:
      address = value;
      return;
    case Field::kRank:
      rank = clipped<U8>(value + 1);
      return;
    case Field::kBox:
      return set(box);
    case Field::kSize:
      return set(sizes);
    case Field::kStride:
      return set(strides);
    case Field::kStep:
      return set(steps);
    case Field::kElement:
      element = Element{clipped<U8>(value)};
      return;
    case Field::kInterleave:
      interleave = Interleave{clipped<U8>(value)};
      return;
    case Field::kSwizzle:
      swizzle = Swizzle{clipped<U8>(value)};
      return;
    case Field::kAtomicity:
      atomicity = Atomicity{clipped<U8>(value)};
      return;
    case Field::kFill:
      fills_with_nan = clipped<U8>(value);
      return;
  }
}

std::optional<std::string> Map::defect() const {
  const unsigned least_rank = layout != Layout::kTiled || interleave != Interleave::kNone ? 3 : 1;
  if (rank < least_rank || rank > kMostRank) return fmt::format("the rank is not from {} to {}", least_rank, kMostRank);
  if (element > Element::kB6Padded) return "the element type is unknown";
  if (swizzle > Swizzle::k128Bytes || atomicity > Atomicity::k64Bytes) return "the swizzle is unknown";
  if (atomicity != Atomicity::k16Bytes && swizzle != Swizzle::k128Bytes && swizzle != Swizzle::kNone)
    return "only a swizzle of 128 bytes can move more than 16 at a time";
  if (interleave > Interleave::k32Bytes) return "the interleave is unknown";
  if (fills_with_nan > 1) return "the fill mode is unknown";
  if (fills_with_nan != 0 && !ptx::is_float(type_of(*this))) return "only a floating-point type can be filled with NaN";
  const unsigned alignment = is_padded() ? 2 * kChunkBytes : std::max(kChunkBytes, cell_bits() / 8);
  if (address % alignment != 0) return fmt::format("the tensor's address is not a multiple of {}", alignment);
  for (unsigned i = 0; i < rank; ++i) {
    if (std::optional<std::string> found = defect_of_dimension(*this, i, alignment)) return found;
  }
  if (std::optional<std::string> found = defect_of_packing(*this)) return found;
  if (std::optional<std::string> found = defect_of_wide_layout(*this)) return found;
  if (element == Element::kB4 && box[0] % 2 != 0) return "a row of the box is an odd number of 4-bit values";
  const U64 row_bytes = shared_bytes(box[0]);
  if (row_bytes % kChunkBytes != 0) {
    return fmt::format("a row of the box takes {}, which is not a multiple of {}", counted(row_bytes, "byte"),
                       kChunkBytes);
  }
  if (interleave == Interleave::kNone && swizzle != Swizzle::kNone && row_bytes > span_of(swizzle)) {
    return fmt::format("a row of the box takes {}, and the swizzle spans only {}", counted(row_bytes, "byte"),
                       span_of(swizzle));
  }
  return std::nullopt;
}

Combine Map::reduction(AtomicOp op) const {
  if (element >= Element::kB4) return nullptr;
  const Type type = type_of(*this);
  const bool is_bitwise = op == AtomicOp::kAnd || op == AtomicOp::kOr || op == AtomicOp::kXor;
  if (type == Type::kS32 && is_bitwise) return combine_for(op, Type::kB32);
  if (op == AtomicOp::kAdd && type == Type::kS64) return nullptr;
  if (op == AtomicOp::kAdd && (element == Element::kF32 || element == Element::kTf32)) return add_keeping_subnormals;
  return combine_for(op, type);
}

}  // namespace margay::isa::tensor
