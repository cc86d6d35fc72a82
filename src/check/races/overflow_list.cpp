#include "check/races/overflow_list.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace margay::check::races {
namespace {

constexpr std::size_t kFirstCapacity = 4;
// Each copy of an unrolled loop's body has records of its own, and nvcc seldom makes more.
constexpr std::size_t kMostUnrolled = 16;
// A record for each word of the cell is a fixed multiple of the memory, and so outside the budget.
constexpr std::size_t kFreeCapacity = kCellBytes / kWordBytes;

std::int64_t charge_for(std::size_t capacity) {
  return static_cast<std::int64_t>((std::max(capacity, kFreeCapacity) - kFreeCapacity) * sizeof(Record));
}

auto identity_of(const Record& r) {
  return std::tuple<Serial, unsigned, LaneMask, unsigned, unsigned, unsigned, WordMask>(
      r.block, r.warp, r.lanes, r.first, r.stride, r.pattern, r.words);
}

}  // namespace

OverflowList::OverflowList(Mode mode, Budget& budget) : budget_(budget), mode_(mode) {
  records_.reserve(kFirstCapacity);
}

OverflowList::~OverflowList() {
  if (records_.capacity() > kFreeCapacity) budget_.charge(-charge_for(records_.capacity()));
}

void OverflowList::add(const Record& record, const HistoryContext& context) {
  if (!records_.empty() && identity_of(records_.back()) == identity_of(record) &&
      records_.back().epoch <= record.epoch) {
    records_.back() = record;
    return;
  }
  if (absorb(record)) return;
  if (records_.size() == records_.capacity()) make_room(context);
  sole_block_ = records_.empty() || sole_block_ == record.block ? Serial{record.block} : 0;
  words_ |= record.words;
  records_.push_back(record);
}

bool OverflowList::absorb(const Record& record) {
  // A scattered access is told at once from a loop that has been here before.
  if (record.stride != 0 || records_.empty() || records_.back().block != record.block) return false;
  for (Record& recent : std::span(records_).last(std::min(records_.size(), kMostUnrolled))) {
    if (!recent.absorb(record)) continue;
    words_ |= record.words;
    return true;
  }
  return false;
}

void OverflowList::make_room(const HistoryContext& context) {
  const std::size_t capacity = records_.capacity();
  drop_subsumed(context);
  if (records_.size() >= kFreeCapacity) drop_repeats();
  // Up to the free capacity any room will do; beyond it a quarter must be left, or thinning would be quadratic.
  if (records_.size() < (capacity <= kFreeCapacity ? capacity : capacity / 4 * 3)) return;
  if (capacity >= kFreeCapacity && budget_.exhausted() && !mode_.is_plain_write()) {
    const std::size_t dropped = records_.size() / 2;
    records_.erase(records_.begin(), records_.begin() + static_cast<std::ptrdiff_t>(dropped));
    budget_.dropped_readers += dropped;
    return;
  }
  records_.reserve(capacity * 2);
  if (capacity >= kFreeCapacity) budget_.charge(charge_for(records_.capacity()) - charge_for(capacity));
}

void OverflowList::drop_subsumed(const HistoryContext& context) {
  const WorkState& work = context.work;
  ByteSet own = 0;
  ByteSet sealed = 0;
  for (Record& record : records_) {
    if (!work.owns(record.block) || mode_.is_plain_write()) continue;
    const ByteSet bytes = record.bytes();
    own |= bytes;
    if (!work.is_sealed(record.block)) continue;
    if ((bytes & ~sealed) == 0) record.words = 0;
    sealed |= bytes;
  }
  // A strong read also vouches for the writes that it saw, which no other block's can do for it.
  if (mode_.is_strong_read()) sealed = 0;
  ByteSet still_sealed = 0;
  const auto is_subsumed = [&](const Record& record) {
    if (record.block < context.floor) return true;
    const ByteSet bytes = record.bytes();
    if (!work.owns(record.block)) return (bytes & ~own) == 0 && context.work_cache.precedes(record.block, work);
    if (!work.is_sealed(record.block)) return (bytes & ~sealed) == 0;
    still_sealed |= bytes;
    return false;
  };
  trim_all([&](Record& record) {
    if (is_subsumed(record)) record.words = 0;
  });
  sealed_grid_ = work.first;
  sealed_bytes_ = sealed & still_sealed;
}

// Keeps the last of the accesses that the same threads made to the same bytes.
void OverflowList::drop_repeats() {
  std::ranges::sort(records_, [](const Record& a, const Record& b) {
    return std::pair(identity_of(a), b.epoch) < std::pair(identity_of(b), a.epoch);
  });
  records_.erase(std::ranges::unique(records_, {}, identity_of).begin(), records_.end());
}

}  // namespace margay::check::races
