// The history of 128 bytes, in one cache line of the host while it is regular. Zeroed memory is an empty ShadowCell.
//
// A record goes when a later one would race with everything that it would: a plain write supersedes all that it covers,
// and any other access those of its own mode that it follows.
#pragma once

#include <array>

#include "check/races/overflow_list.h"
#include "check/races/spin_lock.h"

namespace margay::check::races {

class alignas(64) ShadowCell {
 public:
  // Checks `now` against the history, and adds it. `start` is the offset of the cell.
  void access(const Record& now, const Accessor& accessor, std::uint64_t start);
  void check(const Record& now, const Accessor& accessor, std::uint64_t start) const;
  // Adds an access that is known to race with nothing so far.
  void remember(const Record& record, const HistoryContext& context);
  void clear();

  bool empty() const { return count_ == 0 && overflows_ == nullptr; }
  bool has_overflow() const { return overflows_ != nullptr; }

  SpinLock lock;

 private:
  void write_together(Record now, const Accessor& accessor, std::uint64_t start);
  // Returns whether they race.
  bool check_one(const Record& earlier, const Record& now, const Accessor& accessor, std::uint64_t start) const;
  WordMask words_seen_before(const Record& write, const Record& now, const Accessor& accessor) const;
  void supersede(const Record& now, const Accessor& accessor);
  void supersede_in_overflows(const Record& now, const Accessor& accessor);
  OverflowList* overflow_of(Mode mode) const;

  std::uint8_t count_ = 0;
  std::unique_ptr<OverflowList> overflows_;
  std::array<Record, 2> records_;
};
static_assert(sizeof(ShadowCell) == 64);

}  // namespace margay::check::races
