// The history of one allocation.
//
// It keeps a summary of its users: the host's pieces of work, each with its descendants, and whether they write. While
// that shows that no writer is concurrent, reads and whole transfers need no check and go to a backlog. The first user
// that could race with a backlog sorts it into the cells. A backlog that fills up first is sifted of the reads that
// others subsume, and sorted in only if that frees little. Where it frees much, later reads are sifted sooner, and most
// are then known to be subsumed when they come.
#pragma once

#include <list>

#include "base/lazy.h"
#include "base/mutex.h"
#include "check/races/backlog.h"
#include "check/races/releases.h"
#include "check/races/sealed_reads.h"
#include "check/races/shadow.h"

namespace margay::check::races {

class GlobalHistory {
 public:
  // What one worker knows of its own use of the allocation, and the reads that it has put off.
  struct WorkerLog {
    const void* worker = nullptr;
    Serial reading_root = 0;
    Serial writing_root = 0;
    // Of a __constant__ variable: how many bytes from each offset this grid is known to have read.
    Serial constant_reader = 0;
    std::vector<std::uint8_t> constant_bytes_read;

    std::atomic<bool> is_full = false;  // and that alone is why it defers no reads
    // No writer has come since `sealed_reads` last grew, so a read that they subsume needs no record.
    std::atomic<bool> skips_sealed_reads = false;

    SpinLock lock;
    SealedReads sealed_reads;
    bool defers_reads MARGAY_GUARDED_BY(lock) = false;
    Backlog reads MARGAY_GUARDED_BY(lock);
    Serial latest_reader MARGAY_GUARDED_BY(lock) = 0;
    std::size_t counted_bytes MARGAY_GUARDED_BY(lock) = 0;
    std::size_t fresh_bytes_to_sift MARGAY_GUARDED_BY(lock) = SIZE_MAX;
  };

  explicit GlobalHistory(std::uint64_t size);

  // Never the same for two allocations.
  std::uint64_t id() const { return id_; }
  WorkerLog& log_of(const void* worker);

  // For a __constant__ variable that no kernel can write: a grid's first read of each byte stands for the rest.
  bool repeats_constant_read(WorkerLog& log, const WorkState& grid, const exec::Access& access) const;
  // True if the read needs no check.
  bool defer_read(WorkerLog& log, const WorkState& work, const Record& stamp, const Footprint& footprint) {
    if (log.reading_root != work.root->first) return false;
    const Lock lock(log.lock);
    if (!log.defers_reads || (log.reads.bytes() >= log.counted_bytes && !extend_backlog(log))) return false;
    if (stamp.block > log.latest_reader) begin_reader(log, work, stamp.block);
    log.reads.add(stamp, footprint);
    return true;
  }
  void access(WorkerLog& log, const Record& stamp, const Footprint& footprint, const Accessor& accessor);
  // By a transfer, the host or a free.
  void access_range(const Record& stamp, const Footprint& range, const Accessor& accessor);
  void check_range(const Record& stamp, const Footprint& range, const Accessor& accessor);

  Releases releases;

 private:
  struct User {
    std::shared_ptr<const WorkState> root;
    bool writes;
  };
  struct Range {
    Record stamp;
    Footprint footprint;
  };

  Shadow& shadow() const;
  void begin_use(WorkerLog& log, bool writes, const HistoryContext& context);
  bool has_concurrent_user(const WorkState& work, bool writes, Serial floor) const MARGAY_REQUIRES(mutex_);
  bool add_user(const WorkState& work, bool writes, Serial floor) MARGAY_REQUIRES(mutex_);
  void begin_reader(WorkerLog& log, const WorkState& work, Serial block) MARGAY_REQUIRES(log.lock);
  void sift_reads(WorkerLog& log, const WorkState& work) MARGAY_REQUIRES(log.lock);
  bool extend_backlog(WorkerLog& log) MARGAY_REQUIRES(log.lock);
  bool empty_full_backlog(WorkerLog& log, const HistoryContext& context);
  void drain_reads(const HistoryContext& context) MARGAY_REQUIRES(mutex_);
  void drain_ranges(const HistoryContext& context) MARGAY_REQUIRES(mutex_);
  void forget_reads(WorkerLog& log) MARGAY_REQUIRES(log.lock);

  const std::uint64_t size_;
  const std::uint64_t id_;
  Lazy<Shadow> shadow_;
  std::atomic<std::uint64_t> backlog_bytes_ = 0;

  Mutex mutex_;
  std::vector<User> users_ MARGAY_GUARDED_BY(mutex_);
  std::list<WorkerLog> logs_ MARGAY_GUARDED_BY(mutex_);
  std::vector<Range> ranges_ MARGAY_GUARDED_BY(mutex_);
  // Of the users that were dropped from a list that grew too long. They count as concurrent until they fall below the
  // floor.
  Serial last_unlisted_user_ MARGAY_GUARDED_BY(mutex_) = 0;
  Serial last_unlisted_writer_ MARGAY_GUARDED_BY(mutex_) = 0;
};

}  // namespace margay::check::races
