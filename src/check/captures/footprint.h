// The memory that one piece of work has touched: a range for each instruction and allocation.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "exec/observer.h"
#include "sched/operation.h"

namespace margay::check::captures {

struct Range {
  Address begin;
  Address end;
  bool written = false;

  bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
};

// Any thread may add to it.
class Footprint {
 public:
  void add(const exec::Access& access);
  void add(const sched::Effect& effect);
  std::vector<Range> ranges() const;

 private:
  void widen(const void* source, const memory::Allocation& allocation, Range range);

  mutable Mutex mutex_;
  std::map<std::pair<const void*, Address>, Range> ranges_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::check::captures
