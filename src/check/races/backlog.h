// Accesses that cannot have raced with anything so far, kept as they came. They are sorted into cells only if something
// comes that could race with them, and most never are: a barrier or the host's waiting voids them first.
#pragma once

#include <span>
#include <vector>

#include "check/races/footprint.h"

namespace margay::check::races {

class Backlog {
 public:
  bool empty() const { return entries_.empty(); }
  std::size_t bytes() const { return (entries_.size() * sizeof(Entry)) + (offsets_used_ * sizeof(std::uint32_t)); }
  // Of those that have come since the last sift().
  std::size_t fresh_bytes() const {
    return bytes() - (sifted_.entries * sizeof(Entry)) - (sifted_.offsets * sizeof(std::uint32_t));
  }

  void clear() { keep_only({}); }

  // Widths and scattered offsets must fit 32 bits.
  [[gnu::always_inline]] void add(const Record& stamp, const Footprint& footprint) {
    if (footprint.pattern == exec::Pattern::kScattered) return add_scattered(stamp, footprint);
    entries_.emplace_back(stamp, footprint);
  }

  // Calls `visit(stamp, footprint)` for each, oldest first, and forgets them.
  template <class Visit>
  void drain(Visit visit) {
    for_each_from({}, std::move(visit));
    clear();
  }

  // Goes through the fresh ones twice. The first pass keeps those for which `is_kept_whole(stamp, footprint)` holds,
  // and of each of the rest the second keeps the lanes of the footprint that `part_to_keep(stamp, footprint)` returns.
  template <class IsKeptWhole, class PartToKeep>
  void sift(IsKeptWhole is_kept_whole, PartToKeep part_to_keep) {
    for (Entry& entry : std::span(entries_).subspan(sifted_.entries)) {
      const Footprint footprint = entry.footprint(nullptr);
      entry.stamp.stride = footprint.pattern != exec::Pattern::kScattered && is_kept_whole(entry.stamp, footprint);
    }
    Position kept = sifted_;
    for_each_from(sifted_, [&](const Record& stamp, const Footprint& footprint) {
      const Footprint part = stamp.stride != 0 ? footprint : part_to_keep(stamp, footprint);
      if (part.lanes == 0) return;
      entries_[kept.entries++] = Entry(stamp, part);
      if (part.pattern == exec::Pattern::kScattered) kept.offsets = put_offsets(kept.offsets, part);
    });
    keep_only(kept);
  }

 private:
  // The stamp's `words` holds the width, its `pattern` the exec::Pattern, and its `stride` a mark of sift().
  struct Entry {
    Entry(Record record, const Footprint& footprint) : start(footprint.start) {
      record.lanes = footprint.lanes;
      record.words = static_cast<std::uint32_t>(footprint.width);
      record.pattern = static_cast<unsigned>(footprint.pattern);
      stamp = record;
    }

    Footprint footprint(const std::uint64_t* offsets) const {
      return {static_cast<exec::Pattern>(stamp.pattern), stamp.lanes, stamp.words, start, offsets};
    }

    Record stamp;
    std::uint64_t start;
  };

  struct Position {
    std::size_t entries = 0;
    std::size_t offsets = 0;
  };

  void add_scattered(const Record& stamp, const Footprint& footprint);
  // Returns where they end.
  std::size_t put_offsets(std::size_t at, const Footprint& footprint);

  void keep_only(Position end) {
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(end.entries), entries_.end());
    offsets_used_ = end.offsets;
    sifted_ = end;
  }

  template <class Visit>
  void for_each_from(Position from, Visit visit) const {
    PerLane<std::uint64_t> offsets;
    const std::uint32_t* next_offset = offsets_.data() + from.offsets;
    for (const Entry& entry : std::span(entries_).subspan(from.entries)) {
      const Footprint footprint = entry.footprint(offsets.data());
      if (footprint.pattern == exec::Pattern::kScattered) {
        for (const unsigned lane : Lanes(footprint.lanes)) offsets[lane] = *next_offset++;
      }
      visit(entry.stamp, footprint);
    }
  }

  std::vector<Entry> entries_;
  std::vector<std::uint32_t> offsets_;  // of the lanes of the scattered entries
  std::size_t offsets_used_ = 0;
  Position sifted_;
};

}  // namespace margay::check::races
