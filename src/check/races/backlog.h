// Accesses that cannot have raced with anything so far, kept as they came. They are sorted into cells only if something
// comes that could race with them, and most never are: a barrier or the host's waiting voids them first.
#pragma once

#include <algorithm>
#include <vector>

#include "check/races/footprint.h"

namespace margay::check::races {

class Backlog {
 public:
  bool empty() const { return entries_.empty(); }
  std::size_t bytes() const { return (entries_.size() * sizeof(Entry)) + (scattered_ * sizeof(Offsets)); }
  void clear() {
    entries_.clear();
    scattered_ = 0;
  }

  // Widths and scattered offsets must fit 32 bits.
  void add(const Record& stamp, const Footprint& footprint) {
    Entry& entry = entries_.emplace_back(stamp, footprint.start);
    entry.stamp.lanes = footprint.lanes;
    entry.stamp.words = static_cast<std::uint32_t>(footprint.width);
    entry.stamp.pattern = static_cast<unsigned>(footprint.pattern);
    if (footprint.pattern != exec::Pattern::kScattered) return;
    if (scattered_ == offsets_.size()) offsets_.emplace_back();
    Offsets& narrow = offsets_[scattered_++];
    std::copy_n(footprint.offsets, kWarpSize, narrow.begin());
  }

  // Calls `visit(stamp, footprint)` for each, oldest first, and forgets them.
  template <class Visit>
  void drain(Visit visit) {
    PerLane<std::uint64_t> offsets;
    auto next_offsets = offsets_.begin();
    for (const auto& [stamp, start] : entries_) {
      const auto pattern = static_cast<exec::Pattern>(stamp.pattern);
      if (pattern == exec::Pattern::kScattered) std::ranges::copy(*next_offsets++, offsets.begin());
      visit(stamp, Footprint{pattern, stamp.lanes, stamp.words, start, offsets.data()});
    }
    clear();
  }

 private:
  // The stamp's `words` holds the width, and its `pattern` the exec::Pattern.
  struct Entry {
    Entry(const Record& record, std::uint64_t first_offset) : stamp(record), start(first_offset) {}
    Record stamp;
    std::uint64_t start;
  };
  using Offsets = PerLane<std::uint32_t>;

  std::vector<Entry> entries_;
  std::vector<Offsets> offsets_;
  std::size_t scattered_ = 0;
};

}  // namespace margay::check::races
