// The bytes that a warp's access touches, and how they fall into records.
#pragma once

#include <algorithm>

#include "check/races/record.h"
#include "exec/observer.h"
#include "exec/runs.h"

namespace margay::check::races {

struct Footprint {
  exec::Pattern pattern = exec::Pattern::kUniform;
  LaneMask lanes = 1;
  std::uint64_t width = 0;                 // for each lane
  std::uint64_t start = 0;                 // of the first lane
  const std::uint64_t* offsets = nullptr;  // of each lane; needed only if scattered
  LaneMask adjoining = 0;                  // as in exec::Access

  static Footprint of(const exec::Access& access) {
    return {access.pattern, access.lanes,    access.bytes, access.offsets[first_lane(access.lanes)],
            access.offsets, access.adjoining};
  }
  static Footprint range(std::uint64_t start, std::uint64_t length) { return {.width = length, .start = start}; }

  std::uint64_t offset_of(unsigned lane) const {
    if (pattern == exec::Pattern::kScattered) return offsets[lane];
    return pattern == exec::Pattern::kUniform ? start : start + ((lane - first_lane(lanes)) * width);
  }
};

namespace footprint {

constexpr WordMask words_between(std::uint64_t begin, std::uint64_t end) {
  return static_cast<WordMask>((std::uint64_t{1} << (end / kWordBytes)) - (std::uint64_t{1} << (begin / kWordBytes)));
}

// Gives `visit` the bytes [begin, end), which `lanes` touch either all alike (`stride` 0) or one after another.
template <class Visit>
void split_range(Record record, std::uint64_t begin, std::uint64_t end, LaneMask lanes, unsigned stride, Visit& visit) {
  record.stride = stride;
  record.lanes = lanes;
  for (std::uint64_t at = begin; at < end;) {
    const std::uint64_t in_cell = at % kCellBytes;
    std::uint64_t length = std::min(end - at, kCellBytes - in_cell);
    if (at % kWordBytes != 0 || length < kWordBytes) {
      length = std::min(length, kWordBytes - (at % kWordBytes));
      record.words = lane_bit(in_cell / kWordBytes);
      record.pattern = lowest_lanes(length) << (at % kWordBytes);
    } else {
      length -= length % kWordBytes;
      record.words = words_between(in_cell, in_cell + length);
      record.pattern = kWholeWord;
    }
    if (stride != 0) {
      const int shift = std::countr_zero(stride);
      record.lanes = lowest_lanes(length >> shift) << (first_lane(lanes) + ((at - begin) >> shift));
    }
    record.first = in_cell;
    visit(at / kCellBytes, record);
    at += length;
  }
}

// Gathers neighbouring lanes into one record for as long as they keep their stride.
template <class Visit>
void split_by_lane(Record record, const Footprint& footprint, Visit& visit) {
  const std::uint64_t width = footprint.width;
  const WordMask words = lowest_lanes((width + kWordBytes - 1) / kWordBytes);
  for (LaneMask left = footprint.lanes; left != 0;) {
    const unsigned leader = first_lane(left);
    const std::uint64_t start = footprint.offset_of(leader);
    const std::uint64_t room = kCellBytes - (start % kCellBytes);
    record.lanes = lane_bit(leader);
    record.words = words << (start % kCellBytes / kWordBytes);
    std::uint64_t stride = 0;
    for (const unsigned lane : Lanes(left & (left - 1))) {
      const std::uint64_t distance = footprint.offset_of(lane) - start;
      if (distance >= room) break;
      // Other bytes of the word need another record.
      if (distance % kWordBytes != 0) continue;
      if (record.lanes == lane_bit(leader)) stride = static_cast<unsigned>(distance) / (lane - leader);
      if (distance != stride * (lane - leader) || (stride != 0 && stride < width)) break;
      record.lanes |= lane_bit(lane);
      record.words |= words << ((start + distance) % kCellBytes / kWordBytes);
    }
    left &= ~record.lanes;
    record.first = start % kCellBytes;
    record.stride = record.lanes == lane_bit(leader) ? 0 : stride;
    record.pattern = width >= kWordBytes ? kWholeWord : lowest_lanes(width) << (start % kWordBytes);
    visit(start / kCellBytes, record);
  }
}

// The commonest of all: a word for each lane.
inline bool is_one_cell(const Footprint& footprint) {
  return footprint.pattern == exec::Pattern::kContiguous && footprint.lanes == kAllLanes &&
         footprint.width == kWordBytes && footprint.start % kCellBytes == 0;
}

inline bool is_aligned(const Footprint& footprint) {
  if ((footprint.width & (footprint.width - 1)) != 0 || footprint.width >= kCellBytes) return false;
  std::uint64_t all = footprint.start;
  if (footprint.pattern == exec::Pattern::kScattered) {
    for (const unsigned lane : Lanes(footprint.lanes)) all |= footprint.offsets[lane];
  }
  return (all & (footprint.width - 1)) == 0;
}

}  // namespace footprint

// Calls `visit(cell number, record)` with `stamp` completed for each piece.
template <class Visit>
void split(const Record& stamp, const Footprint& whole, Visit visit) {
  const LaneMask from_first = whole.lanes >> first_lane(whole.lanes);
  if (footprint::is_one_cell(whole)) {
    Record record = stamp;
    record.first = 0;
    record.stride = kWordBytes;
    record.pattern = kWholeWord;
    record.words = record.lanes = kAllLanes;
    visit(whole.start / kCellBytes, record);
  } else if (whole.pattern == exec::Pattern::kUniform || from_first == 1) {
    footprint::split_range(stamp, whole.start, whole.start + whole.width, whole.lanes, 0, visit);
  } else if (!footprint::is_aligned(whole)) {
    for (const unsigned lane : Lanes(whole.lanes)) {
      const std::uint64_t start = whole.offset_of(lane);
      footprint::split_range(stamp, start, start + whole.width, lane_bit(lane), 0, visit);
    }
  } else if (whole.pattern == exec::Pattern::kContiguous && (from_first & (from_first + 1)) == 0) {
    const std::uint64_t end = whole.start + (std::bit_width(from_first) * whole.width);
    footprint::split_range(stamp, whole.start, end, whole.lanes, whole.width, visit);
  } else {
    footprint::split_by_lane(stamp, whole, visit);
  }
}

}  // namespace margay::check::races
