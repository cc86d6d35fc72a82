// What the debugger knows of the device as a whole: the code that has been launched, and the work that is alive.
// Any thread may call these.
#pragma once

#include <map>
#include <vector>

#include "base/mutex.h"
#include "program/program.h"
#include "sched/scheduler.h"

namespace margay::debug {

class Device {
 public:
  enum class State : std::uint8_t { kQueued, kStarted, kAwaitingChildren };
  struct LiveGrid {
    std::shared_ptr<const exec::Origin> origin;
    State state = State::kQueued;
    pid_t launching_thread = 0;
  };
  // Gives null until the program first uses the device.
  using SchedulerFinder = sched::Scheduler* (*)();

  explicit Device(SchedulerFinder scheduler) : scheduler_(scheduler) {}

  // From the thread that submits it.
  void add(const sched::Grid& grid);
  void add_host_work(sched::Work& work);
  void advance(const sched::Grid& grid, State state);
  void remove(const sched::Work& work);
  // Lets all that the host has submitted run, until it ends or seems to wait for the host.
  void run_to_rest() const;

  // In the order of their launches.
  std::vector<LiveGrid> grids() const;
  std::vector<const program::Unit*> units() const;
  // 0 if the grid has ended.
  pid_t launching_thread(exec::GridId grid) const;
  // Throws Error before the device's first use.
  const memory::AddressSpace& space() const;

  // Held across a fork.
  Mutex& mutex() const { return mutex_; }

 private:
  SchedulerFinder scheduler_;
  mutable Mutex mutex_;
  std::map<const sched::Work*, std::weak_ptr<sched::Work>> host_work_ MARGAY_GUARDED_BY(mutex_);
  std::map<exec::GridId, LiveGrid> grids_ MARGAY_GUARDED_BY(mutex_);
  std::vector<const program::Program*> programs_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::debug
