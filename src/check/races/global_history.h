// The history of one allocation.
//
// It keeps a summary of its users: the host's pieces of work, each with its descendants, and whether they write. While
// that shows that no writer is concurrent, reads and whole transfers need no check and go to a backlog. The first user
// that could race with a backlog sorts it into the cells. A backlog that fills up first is sorted in too, less the
// reads that others subsume.
#pragma once

#include <list>
#include <mutex>

#include "base/lazy.h"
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

    std::atomic<bool> is_full = false;  // and that alone is why it defers no reads

    SpinLock lock;  // for the rest
    SealedReads sealed_reads;
    bool defers_reads = false;
    Backlog reads;
    Serial latest_reader = 0;
    std::size_t counted_bytes = 0;
  };

  explicit GlobalHistory(std::uint64_t size);

  // Never the same for two allocations.
  std::uint64_t id() const { return id_; }
  WorkerLog& log_of(const void* worker);

  // True if the read needs no check.
  bool defer_read(WorkerLog& log, const WorkState& work, const Record& stamp, const Footprint& footprint) {
    if (log.reading_root != work.root->first) return false;
    const std::lock_guard lock(log.lock);
    if (!log.defers_reads || (log.reads.bytes() >= log.counted_bytes && !extend_backlog(log))) return false;
    log.reads.add(stamp, footprint);
    log.latest_reader = std::max<Serial>(log.latest_reader, stamp.block);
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
  bool has_concurrent_user(const WorkState& work, bool writes, Serial floor) const;
  bool add_user(const WorkState& work, bool writes, Serial floor);
  bool extend_backlog(WorkerLog& log);
  bool empty_full_backlog(WorkerLog& log, const HistoryContext& context);
  void drain_reads(const HistoryContext& context);
  void drain_ranges(const HistoryContext& context);
  void forget_reads(WorkerLog& log);

  const std::uint64_t size_;
  const std::uint64_t id_;
  Lazy<Shadow> shadow_;
  std::atomic<std::uint64_t> backlog_bytes_ = 0;

  std::mutex mutex_;
  std::vector<User> users_;
  std::list<WorkerLog> logs_;
  std::vector<Range> ranges_;
  // Of the users that were dropped from a list that grew too long. They count as rivals until they fall below the
  // floor.
  Serial last_unlisted_user_ = 0;
  Serial last_unlisted_writer_ = 0;
};

}  // namespace margay::check::races
