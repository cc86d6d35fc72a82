// What the debugger knows of the device as a whole: the code that has been launched, and the grids that are alive.
// Any thread may call these.
#pragma once

#include <map>
#include <vector>

#include "base/mutex.h"
#include "program/program.h"
#include "sched/grid.h"

namespace margay::debug {

class Device {
 public:
  enum class State : std::uint8_t { kQueued, kStarted, kAwaitingChildren };
  struct LiveGrid {
    std::shared_ptr<const exec::Origin> origin;
    State state = State::kQueued;
  };

  void add(const sched::Grid& grid);
  void advance(const sched::Grid& grid, State state);
  void remove(const sched::Grid& grid);

  // In the order of their launches.
  std::vector<LiveGrid> grids() const;
  std::vector<const program::Unit*> units() const;
  // Throws Error before the first launch.
  const memory::AddressSpace& space() const;

  // Held across a fork.
  Mutex& mutex() const { return mutex_; }

 private:
  mutable Mutex mutex_;
  std::map<exec::GridId, LiveGrid> grids_ MARGAY_GUARDED_BY(mutex_);
  std::vector<const program::Program*> programs_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::debug
