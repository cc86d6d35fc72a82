// The order between pieces of work, from streams, events, graphs, launches and the host's waiting.
//
// Work that runs in sequence forms a chain, so a stream of any length is one key of a VectorClock. The host's threads
// share one VectorClock, since they can synchronise in ways that we do not see. Once the host and all open work know
// that some work is complete it falls below the floor, and its records everywhere are void without being visited.
#pragma once

#include <array>
#include <deque>
#include <set>
#include <span>

#include "base/mutex.h"
#include "check/races/budget.h"
#include "check/races/work_state.h"

namespace margay::check::races {

class Timeline {
 public:
  explicit Timeline(Budget& budget) : budget_(budget) {}

  // The work's `base` holds what a launching device thread knew, and `predecessors` what it must wait for.
  void submit(const WorkStatePtr& work, bool by_host);
  void start(WorkState& work, WorkState* parent);
  void complete(WorkState& work);

  void order_before_host(const VectorClock& knowledge);
  void note_upload_arrived(Serial upload);
  VectorClock host_clock() const;
  // The state for something that the host does now. With `remembered`, all that it submits later follows it.
  WorkStatePtr host_access(Place place, bool remembered);

  // Changes whenever the host may have come to know more, or has submitted work.
  std::uint64_t host_version() const { return host_version_; }
  // The serial that the next work will get.
  Serial next_serial() const;

  Serial floor() const { return floor_.load(std::memory_order_relaxed); }
  // Null if it has been forgotten.
  WorkStatePtr find(Serial serial) const;

 private:
  void enlist(const WorkStatePtr& work) MARGAY_REQUIRES(mutex_);
  void start_tail(WorkState& work, WorkState& parent);
  void forget_oldest() MARGAY_REQUIRES(mutex_);
  void forget_traceless() MARGAY_REQUIRES(mutex_);
  void retire() MARGAY_REQUIRES(mutex_);

  Budget& budget_;
  mutable Mutex mutex_;
  std::deque<WorkStatePtr> kept_ MARGAY_GUARDED_BY(mutex_);  // by serial
  std::set<Serial> open_ MARGAY_GUARDED_BY(mutex_);          // what the host has submitted and is not complete
  VectorClock host_ MARGAY_GUARDED_BY(mutex_);
  WorkStatePtr last_host_access_ MARGAY_GUARDED_BY(mutex_);
  std::size_t traceless_ MARGAY_GUARDED_BY(mutex_) = 0;  // completed without records, since those were last forgotten
  Serial hosts_latest_upload_ MARGAY_GUARDED_BY(mutex_) = 0;
  Serial next_ MARGAY_GUARDED_BY(mutex_) = 1;
  std::atomic<Serial> floor_ = 1;
  std::atomic<std::uint64_t> host_version_ = 0;
};

// One thread's memory of the work that it has looked up.
class WorkCache {
 public:
  explicit WorkCache(const Timeline& timeline) : timeline_(timeline) {}

  Serial floor() const { return timeline_.floor(); }
  // Valid until the next call. Null if it has been forgotten.
  const WorkState* find(Serial serial) { return entry_for(serial).work.get(); }
  // Whether the work of `serial` was complete when `work` started, or has been forgotten.
  bool precedes(Serial serial, const WorkState& work);
  // Whether it is complete once `work` has waited for the grids that it may overlap.
  bool is_prerequisite(Serial serial, const WorkState& work);

 private:
  struct Entry {
    WorkStatePtr work;
    Serial asker = 0;
    bool precedes_asker = false;
    bool is_askers_prerequisite = false;
  };
  // More than the grids whose output a kernel usually reads.
  static constexpr unsigned kEntries = 8;

  Entry& entry_for(Serial serial);
  const Entry& ask(Serial serial, const WorkState& asker);

  const Timeline& timeline_;
  std::array<Entry, kEntries> entries_;
  unsigned next_victim_ = 0;
};

}  // namespace margay::check::races
