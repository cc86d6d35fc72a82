// The order between pieces of work, from streams, events, graphs, launches and the host's waiting.
//
// Work that runs in sequence forms a chain, so a stream of any length is one key of a VectorClock. The host's threads
// share one VectorClock, since they can synchronise in ways that we do not see. Once the host and all open work know
// that some work is complete it falls below the floor, and its records everywhere are void without being visited.
#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <set>
#include <span>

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
  VectorClock host_clock() const;
  // The state for something that the host does now. With `remembered`, all that it submits later follows it.
  WorkStatePtr host_access(Place place, bool remembered);

  Serial floor() const { return floor_.load(std::memory_order_relaxed); }
  // Null if it has been forgotten.
  WorkStatePtr find(Serial serial) const;

 private:
  void enlist(const WorkStatePtr& work);
  void start_tail(WorkState& work, WorkState& parent);
  void forget_oldest();
  void retire();

  Budget& budget_;
  mutable std::mutex mutex_;
  std::deque<WorkStatePtr> kept_;  // by serial
  std::set<Serial> open_;          // what the host has submitted and is not complete
  VectorClock host_;
  WorkStatePtr last_host_access_;
  Serial next_ = 1;
  std::atomic<Serial> floor_ = 1;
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

 private:
  struct Entry {
    WorkStatePtr work;
    Serial asker = 0;
    bool precedes_asker = false;
  };
  // More than the grids whose output a kernel usually reads.
  static constexpr unsigned kEntries = 8;

  Entry& entry_for(Serial serial);

  const Timeline& timeline_;
  std::array<Entry, kEntries> entries_;
  unsigned next_victim_ = 0;
};

}  // namespace margay::check::races
