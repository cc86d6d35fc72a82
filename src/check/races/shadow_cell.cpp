#include "check/races/shadow_cell.h"

namespace margay::check::races {
namespace {

// Whether `now` subsumes an access of this mode to the same bytes, even one that it does not follow. An atomic whose
// result is used has seen those before it; writes that race have been reported.
bool always_supersedes(Mode now, Mode earlier) {
  if (now.is_plain_write()) return true;
  if (now.has(Mode::kObserves)) return now.without(Mode::kObserves) == earlier.without(Mode::kObserves);
  return now == earlier && now.writes() && now.has(Mode::kVolatile);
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

[[gnu::flatten]] void ShadowCell::access(const Record& now, const Accessor& accessor, std::uint64_t start) {
  if (!empty()) {
    check(now, accessor, start);
    supersede(now, accessor);
  }
  if (now.stride != 0 || !now.mode.writes() || std::has_single_bit(now.lanes)) {
    remember(now, accessor);
  } else {
    write_together(now, accessor, start);
  }
}

// Several lanes of one instruction write the same bytes.
[[gnu::noinline]] void ShadowCell::write_together(Record now, const Accessor& accessor, std::uint64_t start) {
  const LaneMask others = now.lanes & (now.lanes - 1);
  if (may_conflict(now.mode, now.mode, true)) {
    accessor.add({now, first_lane(now.lanes), first_lane(others), start + now.first, others});
  }
  if (now.mode.has(Mode::kObserves)) now.lanes = lane_bit(last_lane(now.lanes));
  remember(now, accessor);
}

void ShadowCell::check(const Record& now, const Accessor& accessor, std::uint64_t start) const {
  const auto check_record = [&](const Record& earlier) {
    if (!earlier.overlaps(now) || !may_conflict(earlier.mode, now.mode, earlier.block == now.block)) return;
    const bool races = !accessor.follows(earlier, now) && check_one(earlier, now, accessor, start);
    if (!races && may_go_stale(earlier, now, accessor.work)) accessor.add(ordered_conflict(earlier, now, start));
  };
  for (unsigned i = 0; i < count_; ++i) check_record(records_[i]);
  for (const OverflowList* overflow = overflows_.get(); overflow != nullptr; overflow = overflow->next.get()) {
    if ((overflow->words() & now.words) == 0) continue;
    if (!may_conflict(overflow->mode(), now.mode, overflow->is_all_from(now.block))) continue;
    for (const Record& earlier : overflow->records()) check_record(earlier);
  }
}

[[gnu::noinline]] bool ShadowCell::check_one(const Record& earlier, const Record& now, const Accessor& accessor,
                                             std::uint64_t start) const {
  std::optional<Conflict> conflict = accessor.find_conflict(earlier, now, now.words);
  if (conflict && earlier.mode.writes()) {
    if (const WordMask seen = words_seen_before(earlier, now, accessor))
      conflict = accessor.find_conflict(earlier, now, ~seen);
  }
  if (!conflict) return false;
  conflict->offset += start;
  accessor.add(*conflict);
  return true;
}

// A write precedes whatever follows a read that has seen it, with no fence, in two cases: both are strong, which is
// PTX's observation order, or the writer's whole warp has loaded the bytes as part of a matrix.
WordMask ShadowCell::words_seen_before(const Record& write, const Record& now, const Accessor& accessor) const {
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
  for (const OverflowList* overflow = overflows_.get(); overflow != nullptr; overflow = overflow->next.get()) {
    if (!may_see(overflow->mode())) continue;
    for (const Record& read : overflow->records()) consider(read);
  }
  return seen;
}

void ShadowCell::supersede(const Record& now, const Accessor& accessor) {
  unsigned kept = 0;
  for (unsigned i = 0; i < count_; ++i) {
    Record& earlier = records_[i];
    if (earlier.block < accessor.floor) continue;
    if (earlier.overlaps(now) &&
        (always_supersedes(now.mode, earlier.mode) || (earlier.mode == now.mode && accessor.follows(earlier, now)))) {
      take_words(earlier, now);
    }
    if (earlier.words != 0) records_[kept++] = earlier;
  }
  count_ = kept;
  if (overflows_ && now.mode.writes()) supersede_in_overflows(now, accessor);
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

void ShadowCell::remember(const Record& record, const HistoryContext& context) {
  const WorkState& work = context.work;
  const bool may_be_subsumed = !always_supersedes(record.mode, record.mode) && !record.mode.is_strong_read();
  Record* slot = count_ < records_.size() ? &records_[count_] : nullptr;
  for (unsigned i = 0; i < count_; ++i) {
    Record& other = records_[i];
    if (other.block < context.floor) {
      slot = &other;
    } else if (other.absorb(record)) {
      return;
    } else if (may_be_subsumed && other.mode == record.mode && work.owns(other.block)) {
      if (other.covers(record) && work.is_sealed(other.block)) return;
      if (record.covers(other) && work.is_sealed(record.block)) slot = &other;
    }
  }
  OverflowList* overflow = overflow_of(record.mode);
  if (overflow != nullptr && may_be_subsumed && overflow->subsumes(record, work)) return;
  if (slot != nullptr) {
    if (slot == records_.data() + count_) ++count_;
    *slot = record;
    return;
  }
  if (overflow == nullptr) {
    auto added = std::make_unique<OverflowList>(record.mode, context.budget);
    added->next = std::move(overflows_);
    overflows_ = std::move(added);
    overflow = overflows_.get();
  }
  overflow->add(record, context);
}

void ShadowCell::clear() {
  count_ = 0;
  overflows_.reset();
}

}  // namespace margay::check::races
