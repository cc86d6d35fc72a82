#include "jit/shape.h"

#include <algorithm>
#include <bit>

namespace margay::jit {

Layout layout_of(Dim3 block) {
  if (block.x % kWarpSize == 0) return Layout::kWholeWarps;
  if (block.y == 1 && block.z == 1) return Layout::kOneDimension;
  if (block.z != 1 && (block.x * block.y) % kWarpSize != 0) return Layout::kIrregular;
  if (block.x == 16) return Layout::kSegmentsOf16;
  return block.x == 8 ? Layout::kSegmentsOf8 : Layout::kIrregular;
}

Nans join(Nans a, Nans b) {
  return std::max(a, b);
}

const Offsets* Shapes::intern(Offsets offsets, bool wide) {
  if (!wide) {
    for (std::int64_t& offset : offsets) offset = static_cast<std::int32_t>(offset);
  }
  return offsets == Offsets{} ? nullptr : &*offsets_.insert(offsets).first;
}

Shape Shapes::by_segments(const Shape& shape) {
  if (shape.per_segment || segments() == 1) return shape;
  Shape result = shape;
  result.per_segment = true;
  result.constant.reset();
  Offsets offsets{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto first = static_cast<std::uint64_t>(shape.offset(lane - (lane % segment_lanes_)));
    offsets[lane] = static_cast<std::int64_t>(shape.offset(lane) - first);
    result.zero_bits = std::min<int>(result.zero_bits, std::countr_zero(first));
  }
  result.offsets = intern(offsets, shape.wide);
  return result;
}

Shape Shapes::join(const Shape& a, const Shape& b) {
  if (a.form == Shape::Form::kUndefined || a == b) return b;
  if (b.form == Shape::Form::kUndefined) return a;
  const Nans nans = jit::join(a.nans, b.nans);
  if (a.is_linear() && b.is_linear()) {
    const bool alike = a.offsets == b.offsets && a.per_segment == b.per_segment;
    Shape joined = alike ? a : by_segments(a);
    const Shape other = alike ? b : by_segments(b);
    if (joined.offsets == other.offsets) {
      joined.nans = nans;
      joined.boolean = a.boolean && b.boolean;
      joined.on_stack = a.on_stack || b.on_stack;
      joined.zero_bits = std::min(joined.zero_bits, other.zero_bits);
      if (joined.constant != other.constant) joined.constant.reset();
      return joined;
    }
  }
  return a.is_predicate() && b.is_predicate() ? Shape::mask() : Shape::varying(a.wide, nans);
}

}  // namespace margay::jit
