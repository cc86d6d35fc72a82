// What the compiler knows of a register across the lanes, and therefore how compiled code keeps it in its row.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "base/dim3.h"
#include "base/lanes.h"

namespace margay::jit {

// How a warp lies in its thread block. A segment is the lanes of a warp that have the same threadIdx.y and
// threadIdx.z, so that threadIdx.x counts up along it.
enum class Layout : std::uint8_t {
  kWholeWarps,    // blockDim.x is a multiple of 32
  kOneDimension,  // blockDim.y and blockDim.z are 1
  kSegmentsOf16,
  kSegmentsOf8,
  kIrregular,
};
inline constexpr unsigned kLayouts = 5;

Layout layout_of(Dim3 block);

// The lanes that are known to share a segment.
constexpr unsigned segment_lanes(Layout layout) {
  if (layout == Layout::kSegmentsOf16) return 16;
  return layout == Layout::kSegmentsOf8 ? 8 : kWarpSize;
}

using Offsets = PerLane<std::int64_t>;

// Single precision has one NaN, but making it costs more than the arithmetic, so that waits until the bits can be seen.
enum class Nans : std::uint8_t {
  kCanonical,  // no other NaN occurs
  kLoose,      // any NaN stands for the canonical one
  kAsTheyAre,
};

struct Shape {
  enum class Form : std::uint8_t {
    kUndefined,  // never written
    kLinear,     // a base plus `offsets`; the row begins with the base, or with one for each segment
    kMask,       // a predicate; the row begins with a bit for each lane
    kVarying,    // the row is as the interpreter keeps it
  };

  Form form = Form::kUndefined;
  bool wide = false;  // 8 bytes a lane
  Nans nans = Nans::kAsTheyAre;

  // Of kLinear.
  bool per_segment = false;
  bool boolean = false;        // 0 or all ones
  std::uint8_t zero_bits = 0;  // at the low end of every base
  std::optional<std::uint64_t> constant;
  const Offsets* offsets = nullptr;  // null: all zero
  bool on_stack = false;             // a guess: it is a generic address of local memory

  static Shape varying(bool wide, Nans nans = Nans::kAsTheyAre) { return {Form::kVarying, wide, nans}; }
  static Shape mask() { return {Form::kMask}; }

  bool is_linear() const { return form == Form::kLinear; }
  bool is_uniform() const { return is_linear() && !per_segment && offsets == nullptr; }
  bool is_predicate() const { return form == Form::kMask || (is_linear() && boolean); }
  // Whether the interpreter could use the row as it is.
  bool is_plain() const { return form == Form::kUndefined || (form == Form::kVarying && nans != Nans::kLoose); }
  std::int64_t offset(unsigned lane) const { return offsets != nullptr ? (*offsets)[lane] : 0; }
  unsigned bits() const { return wide ? 64 : 32; }

  bool operator==(const Shape&) const = default;
};

// Owns the offsets of one function's shapes, so that equal ones have one address.
class Shapes {
 public:
  explicit Shapes(Layout layout) : segment_lanes_(jit::segment_lanes(layout)) {}

  unsigned segment_lanes() const { return segment_lanes_; }
  unsigned segments() const { return kWarpSize / segment_lanes_; }

  // Wraps them to the width of the register.
  const Offsets* intern(Offsets offsets, bool wide);
  // The same linear value, with each segment's first offset moved into a base of its own.
  Shape by_segments(const Shape& shape);
  // The most precise shape that can hold the values of both.
  Shape join(const Shape& a, const Shape& b);

 private:
  unsigned segment_lanes_;
  std::set<Offsets> offsets_;
};

Nans join(Nans a, Nans b);

}  // namespace margay::jit
