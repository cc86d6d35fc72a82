#include "check/races/shadow_cell.h"

namespace margay::check::races {
namespace {

// Rows take 8 bytes for each word. A record of more words than this is smaller and quicker as it is.
constexpr unsigned kMostWordsInRows = 16;

// Whether `now` subsumes an access of this mode to the same bytes, even one that it does not follow. An atomic whose
// result is used has seen those before it; writes that race have been reported.
bool always_supersedes(Mode now, Mode earlier) {
  if (now.is_plain_write()) return true;
  if (now.has(Mode::kObserves)) return now.without(Mode::kObserves) == earlier.without(Mode::kObserves);
  return now == earlier && now.writes() && now.has(Mode::kVolatile);
}

// Whether a sealed block's access of this mode stands for the rest of its grid's.
bool may_be_subsumed(Mode mode) {
  return !always_supersedes(mode, mode) && !mode.is_strong_read();
}

bool supersedes(const Record& now, const Record& earlier, const Accessor& accessor) {
  return always_supersedes(now.mode, earlier.mode) || (earlier.mode == now.mode && accessor.follows(earlier, now));
}

bool plainly_replaces(WordRecord now, WordRecord earlier) {
  if ((earlier.pattern & ~now.pattern) != 0 || !always_supersedes(now.mode(), earlier.mode())) return false;
  return earlier.is_by_thread_of(now) ? !earlier.mode().is_non_coherent()
                                      : !may_conflict(earlier.mode(), now.mode(), false);
}

// The read-only path need not show what the kernel has written. A thread that overwrites what it has read through it
// is safe unless the compiler goes on to use the old value.
bool may_go_stale(const Record& earlier, const Record& now, const WorkState& grid) {
  if (now.mode.is_non_coherent()) return grid.owns(earlier.block);
  return earlier.mode.is_non_coherent() && earlier.block == now.block && earlier.warp == now.warp;
}

Conflict ordered_conflict(const Record& earlier, const Record& now, std::uint64_t start) {
  const unsigned byte =
      (first_lane(earlier.words & now.words) * kWordBytes) + first_lane(earlier.pattern & now.pattern);
  Conflict conflict{earlier, first_lane(earlier.lanes_at(byte)), first_lane(now.lanes_at(byte)), start + byte,
                    now.lanes};
  conflict.is_ordered = true;
  return conflict;
}

void take_words(Record& earlier, const Record& now) {
  if ((earlier.pattern & ~now.pattern) == 0) earlier.words &= ~now.words;
}

}  // namespace

template <class IsWanted, class Visit>
void ShadowCell::for_each_in_rows(WordMask words, CellPlace place, const IsWanted& is_wanted,
                                  const Visit& visit) const {
  for (unsigned layer = 0; layer < depth_; ++layer) {
    const WordLayers::Row& row = place.row(layer);
    for (WordMask left = words; left != 0;) {
      const WordRecord record = row[first_lane(left)];
      // The words of one wide access make one record again.
      const WordMask before = left;
      do {
        left &= left - 1;
      } while (left != 0 && row[first_lane(left)] == record);
      if (!record.empty() && is_wanted(record))
        visit(record.expand(WordRecord::era_of(newest_in_rows()), before & ~left));
    }
  }
}

// What a scattered access mostly finds: nothing of its word, or one record that it replaces with no question of a race.
[[gnu::always_inline]] inline bool ShadowCell::add_lone_word(const Record& now, Serial floor, CellPlace place) {
  const bool is_lone = now.stride == 0 && (now.words & (now.words - 1)) == 0 && (now.lanes & (now.lanes - 1)) == 0;
  if (!is_lone || overflows_ || depth_ > 1) return false;
  for (unsigned i = 0; i < count_; ++i) {
    if ((records_[i].words & now.words) != 0) return false;
  }
  if (depth_ == 0) {
    if (count_ != 0 && records_[count_ - 1].absorb(now)) return true;
    if (count_ == records_.size()) return false;
    records_[count_++] = now;
    return true;
  }
  const Serial era = WordRecord::era_of(now.block);
  if (!WordRecord::can_stand_for(now) || era != WordRecord::era_of(newest_in_rows())) return false;
  const WordRecord record = WordRecord::of(now, first_lane(now.words));
  WordRecord& earlier = place.row(0)[first_lane(now.words)];
  if (!earlier.empty() && era + earlier.block >= floor && !plainly_replaces(record, earlier)) return false;
  earlier = record;
  if (now.block > newest_in_rows()) set_newest_in_rows(now.block);
  return true;
}

void ShadowCell::access(const Record& now, const Accessor& accessor, CellPlace place) {
  forget_void(accessor.floor);
  if (!add_lone_word(now, accessor.floor, place)) access_in_full(now, accessor, place);
}

[[gnu::flatten, gnu::noinline]] void ShadowCell::access_in_full(const Record& now, const Accessor& accessor,
                                                                CellPlace place) {
  if (!empty()) {
    check(now, accessor, place);
    supersede(now, accessor, place);
  }
  if (now.stride != 0 || !now.mode.writes() || (now.lanes & (now.lanes - 1)) == 0) {
    add(now, accessor, place);
  } else {
    write_together(now, accessor, place);
  }
}

// Several lanes of one instruction write the same bytes.
[[gnu::noinline]] void ShadowCell::write_together(Record now, const Accessor& accessor, CellPlace place) {
  const LaneMask others = now.lanes & (now.lanes - 1);
  if (may_conflict(now.mode, now.mode, true)) {
    accessor.add({now, first_lane(now.lanes), first_lane(others), place.start() + now.first, others});
  }
  if (now.mode.has(Mode::kObserves)) now.lanes = lane_bit(last_lane(now.lanes));
  add(now, accessor, place);
}

void ShadowCell::check(const Record& now, const Accessor& accessor, CellPlace place) const {
  const auto consider = [&](const Record& earlier) {
    if (earlier.overlaps(now) && may_conflict(earlier.mode, now.mode, earlier.block == now.block))
      check_record(earlier, now, accessor, place);
  };
  for (unsigned i = 0; i < count_; ++i) consider(records_[i]);
  const auto may_matter = [&](WordRecord earlier) {
    return (earlier.pattern & now.pattern) != 0 && may_conflict(earlier.mode(), now.mode, false);
  };
  if (depth_ != 0) for_each_in_rows(now.words, place, may_matter, consider);
  for (const OverflowList* overflow = overflows_.get(); overflow != nullptr; overflow = overflow->next.get()) {
    if ((overflow->words() & now.words) == 0) continue;
    if (!may_conflict(overflow->mode(), now.mode, overflow->is_all_from(now.block))) continue;
    for (const Record& earlier : overflow->records()) consider(earlier);
  }
}

[[gnu::noinline]] void ShadowCell::check_record(const Record& earlier, const Record& now, const Accessor& accessor,
                                                CellPlace place) const {
  const bool races = !accessor.follows(earlier, now) && check_one(earlier, now, accessor, place);
  if (!races && may_go_stale(earlier, now, accessor.work)) accessor.add(ordered_conflict(earlier, now, place.start()));
}

[[gnu::noinline]] bool ShadowCell::check_one(const Record& earlier, const Record& now, const Accessor& accessor,
                                             CellPlace place) const {
  std::optional<Conflict> conflict = accessor.find_conflict(earlier, now, now.words);
  if (conflict && earlier.mode.writes()) {
    if (const WordMask seen = words_seen_before(earlier, now, accessor, place))
      conflict = accessor.find_conflict(earlier, now, ~seen);
  }
  if (!conflict) return false;
  conflict->offset += place.start();
  accessor.add(*conflict);
  return true;
}

// A write precedes whatever follows a read that has seen it, with no fence, in two cases: both are strong, which is
// PTX's observation order, or the writer's whole warp has loaded the bytes as part of a matrix.
WordMask ShadowCell::words_seen_before(const Record& write, const Record& now, const Accessor& accessor,
                                       CellPlace place) const {
  const auto may_see = [&](Mode read) {
    if (read.is_strong_read()) return write.mode.strong() && !now.mode.is_strong_read();
    return read.is_whole_warp() && !read.writes();
  };
  WordMask seen = 0;
  const auto consider = [&](const Record& read) {
    if (!may_see(read.mode) || !read.overlaps(now) || !accessor.work.owns(read.block)) return;
    const bool by_writers_warp = read.block == write.block && read.warp == write.warp && read.epoch > write.epoch;
    if (read.mode.is_whole_warp() && !by_writers_warp) return;
    if (accessor.follows(read, now) || !accessor.find_conflict(read, now, now.words)) seen |= read.words;
  };
  for (unsigned i = 0; i < count_; ++i) consider(records_[i]);
  for_each_in_rows(now.words, place, [&](WordRecord read) { return may_see(read.mode()); }, consider);
  for (const OverflowList* overflow = overflows_.get(); overflow != nullptr; overflow = overflow->next.get()) {
    if (!may_see(overflow->mode())) continue;
    for (const Record& read : overflow->records()) consider(read);
  }
  return seen;
}

[[gnu::always_inline]] inline void ShadowCell::forget_void(Serial floor) {
  if (count_ == 2 && records_[1].block < floor) remove(1);
  if (count_ != 0 && records_[0].block < floor) remove(0);
  if (newest_in_rows() < floor) depth_ = 0;
}

void ShadowCell::supersede(const Record& now, const Accessor& accessor, CellPlace place) {
  for (unsigned i = count_; i-- > 0;) {
    Record& earlier = records_[i];
    if (!earlier.overlaps(now) || !supersedes(now, earlier, accessor)) continue;
    take_words(earlier, now);
    if (earlier.words == 0) remove(i);
  }
  if (depth_ != 0) supersede_in_rows(now, accessor, place);
  if (overflows_ && now.mode.writes()) supersede_in_overflows(now, accessor);
}

void ShadowCell::supersede_in_rows(const Record& now, const Accessor& accessor, CellPlace place) {
  if (now.mode.is_plain_write() && now.words == kAllLanes && now.pattern == kWholeWord) {
    depth_ = 0;
    return;
  }
  const Serial era = WordRecord::era_of(newest_in_rows());
  for (unsigned layer = 0; layer < depth_; ++layer) {
    WordLayers::Row& row = place.row(layer);
    for (const unsigned word : Lanes(now.words)) {
      WordRecord& earlier = row[word];
      if (earlier.empty() || (earlier.pattern & ~now.pattern) != 0) continue;
      if (supersedes(now, earlier.expand(era, lane_bit(word)), accessor)) earlier = {};
    }
  }
}

[[gnu::noinline]] void ShadowCell::supersede_in_overflows(const Record& now, const Accessor& accessor) {
  for (std::unique_ptr<OverflowList>* link = &overflows_; *link != nullptr;) {
    OverflowList& overflow = **link;
    if ((overflow.words() & now.words) != 0 && always_supersedes(now.mode, overflow.mode())) {
      overflow.trim_all([&](Record& earlier) {
        take_words(earlier, now);
        if (earlier.block < accessor.floor) earlier.words = 0;
      });
    }
    if (overflow.records().empty()) {
      *link = std::move(overflow.next);
    } else {
      link = &overflow.next;
    }
  }
}

OverflowList* ShadowCell::overflow_of(Mode mode) const {
  OverflowList* overflow = overflows_.get();
  while (overflow != nullptr && overflow->mode() != mode) overflow = overflow->next.get();
  return overflow;
}

[[gnu::flatten]] void ShadowCell::remember(const Record& record, const HistoryContext& context, CellPlace place) {
  forget_void(context.floor);
  add(record, context, place);
}

void ShadowCell::add(const Record& record, const HistoryContext& context, CellPlace place) {
  const WorkState& work = context.work;
  Record* slot = count_ < records_.size() ? &records_[count_] : nullptr;
  for (unsigned i = 0; i < count_; ++i) {
    Record& other = records_[i];
    if (other.absorb(record)) return;
    if (!other.overlaps(record) || other.mode != record.mode) continue;
    if (!may_be_subsumed(record.mode) || !work.owns(other.block)) continue;
    if (other.covers(record) && work.is_sealed(other.block)) return;
    if (record.covers(other) && work.is_sealed(record.block)) slot = &other;
  }
  const OverflowList* const overflow = overflow_of(record.mode);
  if (overflow != nullptr && may_be_subsumed(record.mode) && overflow->subsumes(record, work)) return;
  if (slot != nullptr) {
    if (slot == records_.data() + count_) ++count_;
    *slot = record;
    return;
  }
  const WordMask left = suits_rows(record) ? add_to_rows(record, context, place) : record.words;
  if (left == 0) return;
  Record rest = record;
  rest.words = left;
  add_to_overflow(rest, context);
}

[[gnu::noinline]] void ShadowCell::add_to_overflow(const Record& record, const HistoryContext& context) {
  OverflowList* overflow = overflow_of(record.mode);
  if (overflow == nullptr) {
    auto added = std::make_unique<OverflowList>(record.mode, context.budget);
    added->next = std::move(overflows_);
    overflows_ = std::move(added);
    overflow = overflows_.get();
  }
  overflow->add(record, context);
}

bool ShadowCell::suits_rows(const Record& record) const {
  if (!WordRecord::can_stand_for(record)) return false;
  if (record.pattern == kWholeWord)
    return std::has_single_bit(record.words) || lane_count(record.words) <= kMostWordsInRows;
  // Parts of words take a layer each. That is worth it only where they are scattered, and not where a thread or a warp
  // goes through them in order, which leaves few records.
  const Record& first = records_[0];
  return record.stride == 0 &&
         (first.block != record.block || first.warp != record.warp || first.lanes != record.lanes);
}

WordMask ShadowCell::add_to_rows(const Record& record, const HistoryContext& context, CellPlace place) {
  if (depth_ != 0 && WordRecord::era_of(record.block) != WordRecord::era_of(newest_in_rows())) [[unlikely]] {
    if (record.block < newest_in_rows()) return record.words;
    move_rows_to_overflows(context, place);
  }
  if (depth_ == 0 || record.block > newest_in_rows()) set_newest_in_rows(record.block);
  WordMask left = 0;
  for (const unsigned word : Lanes(record.words)) {
    if (!add_word(WordRecord::of(record, word), word, context, place)) left |= lane_bit(word);
  }
  return left;
}

// A second thread's record of the same bytes and mode is left to the lists, which are thinned as blocks end.
[[gnu::always_inline]] inline bool ShadowCell::add_word(WordRecord record, unsigned word, const HistoryContext& context,
                                                        CellPlace place) {
  const WorkState& work = context.work;
  const Serial era = WordRecord::era_of(newest_in_rows());
  WordRecord* vacant = nullptr;
  for (unsigned layer = depth_; layer-- > 0;) {
    WordRecord& other = place.row(layer)[word];
    const Serial block = era + other.block;
    if (other.empty() || block < context.floor) {
      vacant = &other;
      continue;
    }
    if (other.mode_bits != record.mode_bits || (other.pattern & record.pattern) == 0) continue;
    const bool seals_count = may_be_subsumed(record.mode()) && work.owns(block);
    if (seals_count && (record.pattern & ~other.pattern) == 0 && work.is_sealed(block)) return true;
    const bool is_repeat = other.is_by_thread_of(record) && other.epoch <= record.epoch;
    const bool replaces =
        is_repeat || (seals_count && work.is_sealed(era + record.block)) || context.work_cache.precedes(block, work);
    if (!replaces || (other.pattern & ~record.pattern) != 0) return false;
    other = record;
    return true;
  }
  if (vacant == nullptr) {
    if (depth_ == WordLayers::kCount) return false;
    WordLayers::Row& row = place.row(depth_++);
    row = {};
    vacant = &row[word];
  }
  *vacant = record;
  return true;
}

[[gnu::noinline]] void ShadowCell::move_rows_to_overflows(const HistoryContext& context, CellPlace place) {
  for_each_in_rows(
      kAllLanes, place, [](WordRecord) { return true; },
      [&](const Record& record) {
        if (record.block >= context.floor) add_to_overflow(record, context);
      });
  depth_ = 0;
}

void ShadowCell::clear() {
  count_ = 0;
  depth_ = 0;
  overflows_.reset();
}

}  // namespace margay::check::races
