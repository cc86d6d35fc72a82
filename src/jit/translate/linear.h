// Integer arithmetic that keeps a value linear where it can, and otherwise falls back on Values::map.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// Whether the offsets of a linear value fit below the bits in which its bases can differ, so that no lane carries.
bool is_separable(const Shape& shape);

// A uniform value plus `offset_of(lane)`.
template <class OffsetOf>
Value with_offsets(Emitter& emitter, const Value& base, OffsetOf offset_of) {
  Offsets offsets{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) offsets[lane] = static_cast<std::int64_t>(offset_of(lane));
  return emitter.values.with_offsets(base, offsets);
}

Value add(Emitter& emitter, const Value& a, const Value& b);
Value multiply(Emitter& emitter, const Value& a, const Value& b);
// "and", "or", "xor", or a shift to the right by less than the width.
Value bitwise(Emitter& emitter, std::string_view operation, const Value& a, const Value& b);

// From 32 bits to 64. Leaves compiled code if a linear value wraps around within the warp.
Value widen(Emitter& emitter, const Value& value, bool is_signed);
Value narrow(Emitter& emitter, const Value& value);
// Fills the upper bits of a lane that holds a type of 8 or 16 bits.
Value extend(Emitter& emitter, const Value& value, ptx::Type type);

// The LLVM instruction on each part.
Value apply(Emitter& emitter, std::string_view operation, const Value& a, const Value& b);

}  // namespace margay::jit
