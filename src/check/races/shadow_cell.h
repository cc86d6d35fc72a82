// The history of 128 bytes, in one cache line of the host while it is regular. Zeroed memory is an empty ShadowCell.
//
// Two records fit in the cell. Further ones go to its rows of WordRecords if they have few words, each with one lane,
// and otherwise to a list for their mode.
//
// A record goes when a later one would race with everything that it would: a plain write supersedes all that it covers,
// and any other access those of its own mode that it follows.
#pragma once

#include <array>

#include "base/spin_lock.h"
#include "check/races/overflow_list.h"
#include "check/races/word_records.h"

namespace margay::check::races {

// Which cell of its memory a ShadowCell is.
struct CellPlace {
  const WordLayers& layers;
  std::uint64_t number;

  std::uint64_t start() const { return number * kCellBytes; }
  WordLayers::Row& row(unsigned layer) const { return layers.row(layer, number); }
};

class alignas(64) ShadowCell {
 public:
  // Checks `now` against the history, and adds it.
  void access(const Record& now, const Accessor& accessor, CellPlace place);
  void check(const Record& now, const Accessor& accessor, CellPlace place) const;
  // Adds an access that is known to race with nothing so far.
  void remember(const Record& record, const HistoryContext& context, CellPlace place);
  void clear();

  bool empty() const { return count_ == 0 && depth_ == 0 && overflows_ == nullptr; }
  bool has_overflow() const { return overflows_ != nullptr; }
  bool has_rows() const { return depth_ != 0; }

  SpinLock lock;

 private:
  // Returns false, having done nothing, if the case is not that simple.
  bool add_lone_word(const Record& now, Serial floor, CellPlace place);
  void access_in_full(const Record& now, const Accessor& accessor, CellPlace place);
  void write_together(Record now, const Accessor& accessor, CellPlace place);
  void check_record(const Record& earlier, const Record& now, const Accessor& accessor, CellPlace place) const;
  // Returns whether they race.
  bool check_one(const Record& earlier, const Record& now, const Accessor& accessor, CellPlace place) const;
  WordMask words_seen_before(const Record& write, const Record& now, const Accessor& accessor, CellPlace place) const;
  void remove(unsigned index) {
    --count_;
    if (index < count_) records_[index] = records_[count_];
  }
  void forget_void(Serial floor);
  void supersede(const Record& now, const Accessor& accessor, CellPlace place);
  void supersede_in_rows(const Record& now, const Accessor& accessor, CellPlace place);
  void supersede_in_overflows(const Record& now, const Accessor& accessor);
  void add(const Record& record, const HistoryContext& context, CellPlace place);
  OverflowList* overflow_of(Mode mode) const;
  void add_to_overflow(const Record& record, const HistoryContext& context);

  // Calls `visit(record)` for those in the rows that touch `words` and for which `is_wanted(word record)` holds.
  template <class IsWanted, class Visit>
  void for_each_in_rows(WordMask words, CellPlace place, const IsWanted& is_wanted, const Visit& visit) const;
  bool suits_rows(const Record& record) const;
  // Returns the words that it could not take.
  WordMask add_to_rows(const Record& record, const HistoryContext& context, CellPlace place);
  // Returns whether the rows now stand for it.
  bool add_word(WordRecord record, unsigned word, const HistoryContext& context, CellPlace place);
  void move_rows_to_overflows(const HistoryContext& context, CellPlace place);
  Serial newest_in_rows() const { return (Serial{newest_high_} << 32) | newest_low_; }
  void set_newest_in_rows(Serial block) {
    newest_high_ = block >> 32;
    newest_low_ = static_cast<std::uint32_t>(block);
  }

  std::uint8_t count_ = 0;
  std::uint8_t depth_ = 0;  // the layers in which it has a row
  std::uint8_t newest_high_ = 0;
  std::uint32_t newest_low_ = 0;
  std::unique_ptr<OverflowList> overflows_;
  std::array<Record, 2> records_;
};
static_assert(sizeof(ShadowCell) == 64);

}  // namespace margay::check::races
