// The spellings of tcgen05: Blackwell's tensor memory, and the products that keep their sums in it.
//
// There was no card to measure. Layouts follow the PTX manual and CUTLASS's headers; docs/tensor-memory.md says which
// of them other people's programs have confirmed.
#pragma once

#include <string_view>

#include "isa/scalars.h"

namespace margay::isa::tcgen05 {

// These look at the text of a function, so that it need not be lowered before it is called.
bool may_use_tensor_memory(std::string_view body);
bool may_use_block_pairs(std::string_view body);

// The sources follow each name.
enum class Op : U8 {
  // Kind::kTensorAllocation
  kAllocate,  // where to put the address, columns
  kFree,      // address, columns
  kRelinquish,
  // Kind::kTensorMemory, by a whole warp
  kLoad,   // address, and for .16x32bx2 the offset of the second half
  kStore,  // the same, and then the values
  kWaitForLoads,
  kWaitForStores,
  // By one thread
  kProduct,  // see product.h
  kCopy,     // address, descriptor
  kShift,    // address
  kCommit,   // mbarrier, and perhaps a multicast mask
  kFenceBeforeSync,
  kFenceAfterSync,
};

// Whether it completes on the mbarrier of a later commit.
constexpr bool is_committed(Op op) {
  return op == Op::kProduct || op == Op::kCopy || op == Op::kShift;
}

// "tcgen05.mma"
std::string_view name_of(Op op);

enum class TransferShape : U8 { k32x32, k16x64, k16x128, k16x256, k16x32Twice };
enum class CopyShape : U8 { k128x256, k128x128, k4x256, k64x128ToEveryOther, k64x128ToNeighbours, k32x128 };
enum class ProductKind : U8 { kF16, kTf32, kF8f6f4, kI8, kMxf8f6f4, kMxf4, kMxf4nvf4 };

// The Modes of both kinds are an Interned one.
struct Qualifiers {
  Op op = Op::kAllocate;
  bool pair = false;  // .cta_group::2

  TransferShape transfer_shape = TransferShape::k32x32;
  bool packs = false;  // a register has the low halves of two columns

  CopyShape copy_shape = CopyShape::k128x256;
  unsigned source_width = 8;  // bits of an element before the copy gives it a byte

  ProductKind kind = ProductKind::kF16;
  unsigned scales = 0;  // factors for each row of A; 0 without .block_scale
  bool sparse = false;
  bool weight_stationary = false;
  bool a_in_tensor_memory = false;
  bool shifts_a = false;
  bool disables_lanes = false;
  bool has_last_operand = false;  // scale-input-d, or with .ws the zero-column mask

  static const Qualifiers& from(Modes modes);
  bool operator==(const Qualifiers&) const = default;
};

}  // namespace margay::isa::tcgen05
