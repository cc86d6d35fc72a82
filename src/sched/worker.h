// One thread that runs clusters. A cluster stays with the worker that started it.
//
// So do its one-block children that launch nothing, for as long as they prove quick: moving one to another core costs
// more than running it.
//
// Waiting clusters are all tried again from time to time. Where there are many, the worker learns which words each
// polls, and in between runs only those whose words have changed.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <thread>

#include "exec/cluster.h"
#include "exec/polled_words.h"
#include "sched/policy.h"

namespace margay::sched {

class Dispatcher;
class Scheduler;

// What a worker takes from the dispatcher: an operation, a task, or some clusters of a grid.
struct Assignment {
  WorkPtr work;
  std::uint64_t first = 0;
  std::uint64_t count = 1;
};

enum class Admission : std::uint8_t {
  kAny,
  kOneCluster,
  kUnstartedWork,  // one cluster of a grid that has none running, or an operation or a task
};

// What a worker tells the dispatcher when it next takes the lock.
struct Report {
  struct Child {
    WorkPtr work;
    WorkPtr after;
    Work* parent;
  };
  std::vector<Child> launched;
  std::vector<Assignment> ended;
  // The answer: work that is now this worker's, the next one last.
  std::vector<Assignment> assigned;
  std::vector<WorkPtr> retired;  // for the worker to destroy once it has let go of the lock
  bool progressed = false;
};

class Worker final : public exec::Environment {
 public:
  Worker(Scheduler& scheduler, std::unique_ptr<Policy> policy);

  void run();

  // A child of the running cluster, which the dispatcher hears of with the next report. Taking its lock for each
  // would cost more than running a small child does.
  void defer_launch(WorkPtr work, WorkPtr after, Work& parent);

  Scheduler& scheduler() const { return scheduler_; }
  Policy& policy() const { return *policy_; }
  // From this worker's thread, or while holding `busy`.
  std::vector<exec::Cluster*> clusters() const;

  std::uint64_t now_ns() override;
  void pass_time(std::uint64_t ns) override;
  std::optional<std::uint64_t> cancel_cluster(exec::Launch& launch) override;

  // Held while the worker touches its clusters.
  std::timed_mutex busy;

  // The dispatcher's notes, under its lock.
  std::optional<std::uint64_t> stalled_in_epoch;
  bool idle = true;
  bool may_go_on_alone = false;

 private:
  struct Resident {
    std::shared_ptr<Grid> grid;
    std::unique_ptr<exec::Cluster> cluster;
    unsigned fruitless_runs = 0;                // in a row
    std::unique_ptr<exec::PolledWords> polled;  // null if they are not known
  };

  bool step();
  void run_slice(Resident resident);
  bool admit(Admission admission);
  void start_cluster(std::shared_ptr<Grid> grid, std::uint64_t rank);
  void run_other_work(WorkPtr work);
  exec::Stop run_cluster(Resident resident);
  void publish_launches();
  void share_if_slow();
  void retry_waiting();
  // polling.cpp
  bool should_learn_polls(const Resident& resident) const;
  exec::Stop run_learning_polls(Resident& resident);
  // Runs the first cluster, among so many of those that have waited longest, whose words have changed.
  bool resume_woken(std::size_t among);
  bool await_woken();
  bool leaves_chain_to_leader() const;
  // Takes the reference, unless the last clusters to end were of the same grid.
  template <class Kind>
  void note_ended(std::shared_ptr<Kind>& work, std::uint64_t count = 1);
  // The rest of the batch, if it continues the ranks of this cluster, which may then run those too.
  std::uint64_t followers_of(const Resident& resident) const;
  void note_followers_ended(std::uint64_t count);
  bool streams_through_batch() const {
    return !batch_.empty() && runnable_.empty() && waiting_.empty() && warp_policy == nullptr;
  }
  static void report_failure(const Resident& resident);

  Scheduler& scheduler_;
  Dispatcher& dispatcher_;
  std::unique_ptr<Policy> policy_;

  std::shared_ptr<Grid> batch_grid_;
  // To the same grid. It passes from cluster to cluster, since the workers would fight over the count of references.
  std::shared_ptr<Grid> spare_reference_;
  std::vector<std::uint64_t> batch_;
  std::deque<Resident> runnable_;
  std::deque<Resident> waiting_;
  exec::Cluster* running_ = nullptr;
  exec::WarpPool::Shelf<exec::Cluster> spare_;
  Report report_;

  unsigned assignments_begun_ = 0;
  std::chrono::steady_clock::time_point timing_since_;
  unsigned slices_used_up_ = 0;
  std::size_t steps_since_retry_ = 0;
  bool retry_was_fruitless_ = false;
  bool retry_may_go_on_alone_ = false;
  std::uint64_t retry_epoch_ = 0;
};

}  // namespace margay::sched
