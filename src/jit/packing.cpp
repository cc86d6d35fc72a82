#include "jit/packing.h"

#include <algorithm>
#include <cstring>

#include "base/cpu_level.h"
#include "isa/floats.h"
#include "jit/context.h"

namespace margay::jit {
namespace {

using Form = Shape::Form;

constexpr Offsets kNoOffsets{};

const Offsets& offsets_of(const Shape& shape) {
  return shape.offsets != nullptr ? *shape.offsets : kNoOffsets;
}

template <class Cell>
Cell* cells_of(const ShapedRow& row, std::byte* registers) {
  return static_cast<Cell*>(
      __builtin_assume_aligned(registers + (std::size_t{row.row} * kRowBytes), isa::kRowAlignment));
}

// The lanes whose cell is not `base` plus their offset.
template <class Cell>
[[gnu::always_inline]] inline LaneMask deviants(const Cell* cells, const Offsets& offsets, Cell base) {
  Cell any = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) any |= cells[lane] ^ static_cast<Cell>(base + offsets[lane]);
  if (any == 0) return 0;
  alignas(isa::kRowAlignment) PerLane<std::uint32_t> differs;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    differs[lane] = cells[lane] != static_cast<Cell>(base + offsets[lane]) ? isa::kTrue : 0;
  return isa::true_lanes(differs.data());
}

// The bases of a row in which `lanes` are live, or nothing if it does not fit.
template <class Cell>
[[gnu::always_inline]] inline std::optional<std::array<Cell, kMostSegments>> find_bases(const Shape& shape,
                                                                                        const Cell* cells,
                                                                                        LaneMask lanes,
                                                                                        unsigned segment_lanes) {
  std::array<Cell, kMostSegments> bases{};
  const Offsets& offsets = offsets_of(shape);
  const unsigned width = shape.per_segment ? segment_lanes : kWarpSize;
  for (unsigned segment = 0; segment * width < kWarpSize && lanes != 0; ++segment) {
    const LaneMask own = lanes & (lowest_lanes(width) << (segment * width));
    const unsigned leader = first_lane(own != 0 ? own : lanes);
    const auto base = static_cast<Cell>(cells[leader] - offsets[leader]);
    const bool known = std::countr_zero(base) >= shape.zero_bits && shape.constant.value_or(base) == base &&
                       (!shape.boolean || base == 0 || base == isa::kTrue);
    if (!known || (deviants(cells, offsets, base) & own) != 0) return std::nullopt;
    bases[segment] = base;
  }
  return bases;
}

template <class Cell>
[[gnu::always_inline]] inline bool pack_linear(const ShapedRow& row, std::byte* registers, LaneMask lanes,
                                               unsigned segment_lanes, bool writes) {
  Cell* const cells = cells_of<Cell>(row, registers);
  const auto bases = find_bases(row.shape, cells, lanes, segment_lanes);
  if (bases && writes) std::ranges::copy(*bases, cells);
  return bases.has_value();
}

[[gnu::always_inline]] inline bool pack_mask(const ShapedRow& row, std::byte* registers, LaneMask lanes, bool writes) {
  auto* const cells = cells_of<std::uint32_t>(row, registers);
  if (writes) cells[0] = isa::true_lanes(cells);
  return writes ||
         (deviants<std::uint32_t>(cells, kNoOffsets, 0) & deviants(cells, kNoOffsets, isa::kTrue) & lanes) == 0;
}

bool pack_rows(const Plan& plan, std::span<const WaitingLanes> groups, std::byte* registers) {
  const unsigned segment_lanes = plan.shapes.segment_lanes();
  for (const bool writes : {false, true}) {
    for (const ShapedRow& row : plan.entries[groups.front().block].rows) {
      if (row.shape.form == Form::kVarying) continue;
      LaneMask lanes = 0;
      for (const WaitingLanes& group : groups) lanes |= plan.flow.live_in(group.block).has(row.row) ? group.lanes : 0;
      const bool fits = row.shape.form == Form::kMask ? pack_mask(row, registers, lanes, writes)
                        : row.shape.wide ? pack_linear<std::uint64_t>(row, registers, lanes, segment_lanes, writes)
                                         : pack_linear<std::uint32_t>(row, registers, lanes, segment_lanes, writes);
      if (!fits) return false;
    }
  }
  return true;
}

template <class Cell>
[[gnu::always_inline]] inline void unpack_linear(const ShapedRow& row, std::byte* registers, unsigned segment_lanes) {
  Cell* const cells = cells_of<Cell>(row, registers);
  const Offsets& offsets = offsets_of(row.shape);
  std::array<Cell, kMostSegments> bases{};
  std::copy_n(cells, kMostSegments, bases.begin());
  for (unsigned first = 0; first < kWarpSize; first += kShortestSegment) {
    const auto base =
        static_cast<Cell>(row.shape.constant.value_or(bases[row.shape.per_segment ? first / segment_lanes : 0]));
    for (unsigned lane = first; lane < first + kShortestSegment; ++lane)
      cells[lane] = static_cast<Cell>(base + offsets[lane]);
  }
}

void unpack_rows(const Plan& plan, const Exit& exit, std::byte* registers) {
  for (const ShapedRow& row : exit.rows) {
    if (row.shape.form == Form::kVarying) {
      for (float& cell : std::span(cells_of<float>(row, registers), kWarpSize)) cell = isa::canonical(cell);
    } else if (row.shape.form == Form::kMask) {
      auto* const cells = cells_of<std::uint32_t>(row, registers);
      const LaneMask bits = cells[0];
      for (unsigned lane = 0; lane < kWarpSize; ++lane) cells[lane] = has_lane(bits, lane) ? isa::kTrue : 0;
    } else if (row.shape.wide) {
      unpack_linear<std::uint64_t>(row, registers, plan.shapes.segment_lanes());
    } else {
      unpack_linear<std::uint32_t>(row, registers, plan.shapes.segment_lanes());
    }
  }
}

}  // namespace

bool pack(const Plan& plan, std::span<const WaitingLanes> groups, std::byte* registers) {
  static const auto kPack = ForCpu<pack_rows>::best();
  return kPack(plan, groups, registers);
}

void unpack(const Plan& plan, const Exit& exit, std::byte* registers) {
  static const auto kUnpack = ForCpu<unpack_rows>::best();
  kUnpack(plan, exit, registers);
}

}  // namespace margay::jit
