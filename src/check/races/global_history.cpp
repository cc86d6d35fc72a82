#include "check/races/global_history.h"

#include <algorithm>
#include <utility>

namespace margay::check::races {
namespace {

// The backlog of reads may take as much as a stencil needs, and a small allocation gets a little more.
constexpr std::uint64_t kBacklogPerByteNumerator = 3;
constexpr std::uint64_t kBacklogPerByteDenominator = 2;
constexpr std::uint64_t kLeastBacklogBytes = 64 << 10;
// Workers count their backlogs together in steps of this.
constexpr std::size_t kBacklogStep = 4 << 10;
constexpr std::uint64_t kBytesPerWorthwhileBacklog = 64;
// A copy that is made in pieces, or by rows, still fits.
constexpr std::size_t kMostRanges = 1 << 16;
// Each new user is compared with them all, so thousands of streams would take quadratic time.
constexpr std::size_t kMostUsers = 64;

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> allocations = 0;
  return ++allocations;
}

// Adds accesses to the cells, each on behalf of the work that made it.
class ShadowWriter {
 public:
  ShadowWriter(Shadow& shadow, const HistoryContext& context) : shadow_(shadow), context_(context) {}

  void operator()(const Record& stamp, const Footprint& footprint) {
    if (stamp.block < context_.floor) return;
    if (!work_ || !work_->owns(stamp.block)) {
      const WorkState* const work = context_.work_cache.find(stamp.block);
      if (work == nullptr) return;
      work_ = work->shared_from_this();
    }
    shadow_.remember(stamp, footprint, {*work_, context_.work_cache, context_.budget, context_.floor});
  }

 private:
  Shadow& shadow_;
  const HistoryContext& context_;
  std::shared_ptr<const WorkState> work_;
};

}  // namespace

GlobalHistory::GlobalHistory(std::uint64_t size) : size_(size), id_(next_id()) {}

Shadow& GlobalHistory::shadow() const {
  return shadow_.get([&] { return std::make_unique<Shadow>(size_); });
}

[[gnu::noinline]] GlobalHistory::WorkerLog& GlobalHistory::log_of(const void* worker) {
  const Lock lock(mutex_);
  const auto found = std::ranges::find(logs_, worker, &WorkerLog::worker);
  WorkerLog& log = found != logs_.end() ? *found : logs_.emplace_back();
  log.worker = worker;
  return log;
}

bool GlobalHistory::has_concurrent_user(const WorkState& work, bool writes, Serial floor) const {
  if (last_unlisted_writer_ >= floor || (writes && last_unlisted_user_ >= floor)) return true;
  return std::ranges::any_of(users_, [&](const User& user) {
    if (user.root.get() == work.root || user.root->first < floor) return false;
    return (writes || user.writes) && !user.root->is_known_to(work.root->base);
  });
}

// Returns whether the work, or any other descendant of its root, has written.
bool GlobalHistory::add_user(const WorkState& work, bool writes, Serial floor) {
  const WorkState& root = *work.root;
  std::erase_if(users_, [&](const User& user) {
    return user.root->first < floor || ((writes || !user.writes) && user.root->is_known_to(root.base));
  });
  if (users_.size() >= kMostUsers) {
    for (const User& user : std::exchange(users_, {})) {
      last_unlisted_user_ = std::max(last_unlisted_user_, user.root->first);
      if (user.writes) last_unlisted_writer_ = std::max(last_unlisted_writer_, user.root->first);
    }
  }
  const auto own = std::ranges::find(users_, &root, [](const User& user) { return user.root.get(); });
  if (own == users_.end()) return users_.emplace_back(User{root.shared_from_this(), writes}).writes;
  own->writes = own->writes || writes;
  return own->writes;
}

void GlobalHistory::begin_use(WorkerLog& log, bool writes, const HistoryContext& context) {
  const Lock lock(mutex_);
  const auto is_past = [&](const User& user) { return user.root->first < context.floor; };
  if (last_unlisted_user_ < context.floor && std::ranges::all_of(users_, is_past)) releases.clear();
  const bool contested = has_concurrent_user(context.work, writes, context.floor);
  const bool family_writes = add_user(context.work, writes, context.floor);
  if (contested) drain_ranges(context);
  if (writes) {
    drain_reads(context);
    log.writing_root = context.work.root->first;
    return;
  }
  const Lock own_lock(log.lock);
  if (log.latest_reader < context.floor) forget_reads(log);
  log.reading_root = context.work.root->first;
  log.is_full = false;
  log.defers_reads = !contested && !family_writes && size_ <= UINT32_MAX;
}

[[gnu::noinline]] bool GlobalHistory::repeats_constant_read(WorkerLog& log, const WorkState& grid,
                                                            const exec::Access& access) const {
  if (std::exchange(log.constant_reader, grid.first) != grid.first) log.constant_bytes_read.assign(size_, 0);
  bool repeats = true;
  const LaneMask lanes = access.pattern == exec::Pattern::kUniform ? lane_bit(first_lane(access.lanes)) : access.lanes;
  for (const unsigned lane : Lanes(lanes)) {
    std::uint8_t& read = log.constant_bytes_read[access.offsets[lane]];
    if (read >= access.bytes) continue;
    read = std::min<std::uint32_t>(access.bytes, UINT8_MAX);
    repeats = false;
  }
  return repeats;
}

void GlobalHistory::access(WorkerLog& log, const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  const bool writes = stamp.mode.writes();
  if ((writes ? log.writing_root : log.reading_root) != accessor.work.root->first) {
    begin_use(log, writes, accessor);
    if (stamp.mode.is_plain_read() && defer_read(log, accessor.work, stamp, footprint)) return;
  }
  if (log.is_full && stamp.mode.is_plain_read() && empty_full_backlog(log, accessor) &&
      defer_read(log, accessor.work, stamp, footprint))
    return;
  shadow().access(stamp, footprint, accessor);
}

void GlobalHistory::access_range(const Record& stamp, const Footprint& range, const Accessor& accessor) {
  const WorkState& work = accessor.work;
  const bool writes = stamp.mode.writes();
  const Lock lock(mutex_);
  // The summary does not tell a family's members apart.
  const bool contested = work.root != &work || has_concurrent_user(work, writes, accessor.floor);
  add_user(work, writes, accessor.floor);
  if (!ranges_.empty() && ranges_.back().stamp.block < accessor.floor) {
    std::erase_if(ranges_, [&](const Range& old) { return old.stamp.block < accessor.floor; });
  }
  if (contested || ranges_.size() >= kMostRanges) drain_ranges(accessor);
  if (!contested) {
    ranges_.push_back({stamp, range});
    return;
  }
  if (writes) drain_reads(accessor);
  shadow().access(stamp, range, accessor);
}

void GlobalHistory::check_range(const Record& stamp, const Footprint& range, const Accessor& accessor) {
  const Lock lock(mutex_);
  if (accessor.work.kind != WorkState::Kind::kGrid &&
      !has_concurrent_user(accessor.work, stamp.mode.writes(), accessor.floor))
    return;
  drain_ranges(accessor);
  if (stamp.mode.writes()) drain_reads(accessor);
  shadow().check(stamp, range, accessor);
}

// The blocks before it have mostly ended by now, and so been sealed.
[[gnu::noinline]] void GlobalHistory::begin_reader(WorkerLog& log, const WorkState& work, Serial block) {
  log.latest_reader = block;
  if (log.reads.fresh_bytes() >= log.fresh_bytes_to_sift) sift_reads(log, work);
}

[[gnu::flatten]] void GlobalHistory::sift_reads(WorkerLog& log, const WorkState& work) {
  const std::size_t fresh = log.reads.fresh_bytes();
  const std::size_t before = log.reads.bytes();
  log.sealed_reads.follow(work, size_);
  log.reads.sift([&](const Record& stamp, const Footprint& footprint) {
    return log.sealed_reads.news_of(work, stamp, footprint);
  });
  log.skips_sealed_reads.store(true, std::memory_order_release);
  const bool was_worthwhile = before - log.reads.bytes() >= fresh / 2;
  log.fresh_bytes_to_sift =
      std::max({was_worthwhile ? fresh / 2 : fresh * 2, kBacklogStep, size_ / kBytesPerWorthwhileBacklog});
  const std::size_t counted = std::min(log.counted_bytes, round_up(log.reads.bytes() + 1, kBacklogStep));
  if (counted != log.counted_bytes) backlog_bytes_ -= std::exchange(log.counted_bytes, counted) - counted;
}

[[gnu::noinline]] bool GlobalHistory::extend_backlog(WorkerLog& log) {
  const std::uint64_t limit = kLeastBacklogBytes + (size_ * kBacklogPerByteNumerator / kBacklogPerByteDenominator);
  log.defers_reads = backlog_bytes_ < limit;
  // A short backlog is not worth clearing a bit for each byte.
  if (!log.defers_reads) log.is_full = log.counted_bytes >= size_ / kBytesPerWorthwhileBacklog;
  if (!log.defers_reads) return false;
  backlog_bytes_ += kBacklogStep;
  log.counted_bytes += kBacklogStep;
  return true;
}

void GlobalHistory::forget_reads(WorkerLog& log) {
  log.reads.clear();
  backlog_bytes_ -= std::exchange(log.counted_bytes, 0);
}

// Returns whether it may be used again.
bool GlobalHistory::empty_full_backlog(WorkerLog& log, const HistoryContext& context) {
  const Lock lock(log.lock);
  if (!log.is_full.exchange(false)) return false;
  const std::size_t full = log.reads.bytes();
  sift_reads(log, context.work);
  if (log.reads.bytes() > full / 2) {
    log.reads.drain(ShadowWriter(shadow(), context));
    forget_reads(log);
  }
  log.defers_reads = true;
  return true;
}

void GlobalHistory::drain_reads(const HistoryContext& context) {
  for (WorkerLog& log : logs_) {
    const Lock lock(log.lock);
    log.defers_reads = false;
    log.skips_sealed_reads = false;
    log.is_full = false;
    if (!log.reads.empty() && log.latest_reader >= context.floor) log.reads.drain(ShadowWriter(shadow(), context));
    forget_reads(log);
  }
}

void GlobalHistory::drain_ranges(const HistoryContext& context) {
  if (ranges_.empty()) return;
  ShadowWriter sort(shadow(), context);
  for (const auto& [stamp, footprint] : std::exchange(ranges_, {})) sort(stamp, footprint);
}

}  // namespace margay::check::races
