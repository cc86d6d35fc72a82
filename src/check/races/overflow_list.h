// The records of one mode that do not fit in their cell. Adding one takes constant time on average, because the list
// is thinned only when it is full; and short of the budget it loses only records that another subsumes.
#pragma once

#include <memory>
#include <vector>

#include "check/races/accessor.h"

namespace margay::check::races {

class OverflowList {
 public:
  OverflowList(Mode mode, Budget& budget);
  ~OverflowList();
  OverflowList(const OverflowList&) = delete;
  OverflowList& operator=(const OverflowList&) = delete;

  Mode mode() const { return mode_; }
  // At least the words of its records.
  WordMask words() const { return words_; }
  bool is_all_from(Serial block) const { return sole_block_ == block; }
  const std::vector<Record>& records() const { return records_; }
  // Whether sealed blocks of `work` have left records that subsume this one.
  bool subsumes(const Record& record, const WorkState& work) const {
    return sealed_grid_ == work.first && (record.bytes() & ~sealed_bytes_) == 0;
  }

  void add(const Record& record, const HistoryContext& context);

  // `trim` may take words from a record. Those left with none are removed.
  template <class Trim>
  void trim_all(Trim trim) {
    words_ = 0;
    sealed_grid_ = 0;
    auto kept = records_.begin();
    for (Record& record : records_) {
      trim(record);
      words_ |= record.words;
      if (record.words != 0) *kept++ = record;
    }
    records_.erase(kept, records_.end());
  }

  std::unique_ptr<OverflowList> next;

 private:
  bool absorb(const Record& record);
  void make_room(const HistoryContext& context);
  void drop_subsumed(const HistoryContext& context);
  void drop_repeats();

  Budget& budget_;
  std::vector<Record> records_;
  ByteSet sealed_bytes_ = 0;
  Serial sealed_grid_ = 0;
  Serial sole_block_ = 0;
  WordMask words_ = 0;
  Mode mode_;
};

}  // namespace margay::check::races
