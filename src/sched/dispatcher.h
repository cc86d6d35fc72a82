// What the workers and the host share, under one lock: the graph, the work that is ready, and who waits.
//
// The epoch counts anything that could end a wait. A worker is stalled if, within one epoch, it has tried all its
// waiting clusters to no effect. When every worker is stalled or idle nothing on the device can move: launches that
// wait for a slot are then refused, and failing that it is a deadlock, unless the host could still help.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>

#include "base/mutex.h"
#include "sched/clock.h"
#include "sched/graph.h"
#include "sched/scheduler.h"
#include "sched/threads.h"
#include "sched/worker.h"

namespace margay::sched {

class Dispatcher {
 public:
  explicit Dispatcher(Scheduler& scheduler);
  ~Dispatcher();
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  Clock& clock() { return clock_; }

  // For those who submit and wait.
  void add(const WorkPtr& work, std::span<const WorkPtr> after, const Graph::Placement& placement);
  void end_claimed(const WorkPtr& work);
  void wait(const Work& work);
  // These two return whether the work is complete. The second gives up when nothing moves, as when the device is
  // waiting for this thread, and so is never taken for a deadlock.
  bool wait_until(const Work& work, std::chrono::steady_clock::time_point deadline);
  bool wait_while_moving(const Work& work);
  bool has_waiting_host();
  // Under a seed, lets the device run a little, since the host is polling.
  void nudge(const Work& work);
  void halt();
  std::string describe_state();

  // For workers. may_step is false once the scheduler stops.
  bool may_step(Report& report);
  void take(Worker& worker, Report& report, Admission admission);
  // Gives back the grids that the worker has not begun.
  void share(Report& report);
  // Counts the grid's next cluster as ended, if there is one and its rank is at least `lowest`.
  std::optional<std::uint64_t> cancel_next(Grid& grid, std::uint64_t lowest);
  void publish(Report& report);
  void wait_for_work(Worker& worker);
  void stall(Worker& worker, std::uint64_t epoch, bool may_go_on_alone);
  std::uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }
  // Of anything but a grid. Returns false if it only helped with an operation that another thread will end.
  bool run_body(Work& work);
  [[noreturn]] void end_in_deadlock(const std::vector<exec::Cluster*>& stuck);
  // Calls `fork` under the lock, from a seeded worker. In the child that worker runs on with no host: it waits for
  // nobody, runs no host function, and ends the process when it has no work.
  pid_t fork_worker(const std::function<pid_t()>& fork);

 private:
  using Time = std::chrono::steady_clock::time_point;

  void run_operation(Operation& operation);
  void ask_for_help(Operation& operation);
  void start_workers() MARGAY_REQUIRES(mutex_);
  void on_ready(WorkPtr work) MARGAY_REQUIRES(mutex_);
  void apply(Report& report) MARGAY_REQUIRES(mutex_);
  Assignment take_from(std::size_t index, Worker& worker, Admission admission) MARGAY_REQUIRES(mutex_);
  void wake_others() MARGAY_REQUIRES(mutex_);
  std::optional<std::size_t> find_work(std::size_t preferred, Admission admission) const MARGAY_REQUIRES(mutex_);
  void run_host_functions();
  bool host_is_blocked() const MARGAY_REQUIRES(mutex_);
  void wait_showing_progress(const Work& work) MARGAY_REQUIRES(mutex_);
  void pass_gate() MARGAY_REQUIRES(mutex_);
  bool all_stalled() const MARGAY_REQUIRES(mutex_);
  bool refuse_waiting_launches() MARGAY_REQUIRES(mutex_);
  void judge_standstill(std::chrono::nanoseconds stalled_for) MARGAY_REQUIRES(mutex_);
  // Stops the workers between steps, and gives their clusters to `visit`.
  void with_clusters(const std::function<void(const std::vector<exec::Cluster*>&)>& visit);

  Scheduler& scheduler_;
  const bool seeded_;
  Clock clock_;
  std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<unsigned> inspectors_ = 0;

  SpinningMutex mutex_;
  Graph graph_ MARGAY_GUARDED_BY(mutex_);
  std::deque<WorkPtr> ready_ MARGAY_GUARDED_BY(mutex_);
  Report* launcher_ MARGAY_GUARDED_BY(mutex_) = nullptr;  // while its children are being added
  std::atomic<bool> has_ready_ = false;
  std::vector<std::unique_ptr<Worker>> workers_ MARGAY_GUARDED_BY(mutex_);
  std::vector<std::thread> threads_ MARGAY_GUARDED_BY(mutex_);
  std::condition_variable_any workers_wake_;
  unsigned sleeping_workers_ MARGAY_GUARDED_BY(mutex_) = 0;

  std::deque<WorkPtr> host_functions_ MARGAY_GUARDED_BY(mutex_);  // the first is running
  std::thread host_function_thread_ MARGAY_GUARDED_BY(mutex_);
  std::condition_variable_any host_functions_wake_;

  std::vector<const Work*> awaited_ MARGAY_GUARDED_BY(mutex_);
  std::condition_variable_any hosts_wake_;
  std::vector<Gpu*> gpus_ MARGAY_GUARDED_BY(mutex_);

  // Under a seed.
  unsigned steps_granted_ MARGAY_GUARDED_BY(mutex_) = 0;
  bool running_freely_ MARGAY_GUARDED_BY(mutex_) = false;
  bool at_gate_ MARGAY_GUARDED_BY(mutex_) = true;
  std::atomic<bool> forked_ = false;
  Time last_host_call_ MARGAY_GUARDED_BY(mutex_);

  std::uint64_t standstill_epoch_ MARGAY_GUARDED_BY(mutex_) = UINT64_MAX;
  Time standstill_since_ MARGAY_GUARDED_BY(mutex_);
  bool warned_of_standstill_ MARGAY_GUARDED_BY(mutex_) = false;
};

}  // namespace margay::sched
