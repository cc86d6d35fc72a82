// Handing work to workers, and waking the host.
#include "sched/dispatcher.h"

#include <unistd.h>

#include <algorithm>

#include "base/invariant.h"
#include "exec/caller.h"

namespace margay::sched {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Waking a thread takes as long as a small kernel does, so a worker or a waiting host first stays awake for several.
constexpr auto kStayAwake = 250us;
// Under a seed the device runs only while the host waits. A host that makes no call for this long may be watching
// memory instead, and the device then runs freely until the host's next call.
constexpr auto kHostSilence = 250ms;
// How far the device runs, under a seed, for each query that finds its work unfinished.
constexpr unsigned kStepsPerQuery = 16;

// Enough to make the lock a small part of a one-warp child's cost.
constexpr std::size_t kMostGridsAtOnce = 64;

// Grids that launch are taken singly, so that recursion stays depth first.
bool is_small_leaf(const Work& work) {
  return work.kind() == WorkKind::kGrid && static_cast<const Grid&>(work).is_small_leaf();
}

template <class Condition>
bool stay_awake_until(Condition condition) {
  for (const auto end = steady_clock::now() + kStayAwake; steady_clock::now() < end; std::this_thread::yield()) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace

Dispatcher::Dispatcher(Scheduler& scheduler)
    : scheduler_(scheduler),
      seeded_(scheduler.options().seed.has_value()),
      clock_(seeded_),
      graph_(
          scheduler.tools(),
          [this](WorkPtr work) {
            mutex_.assert_held();
            on_ready(std::move(work));
          },
          [this] { return clock_.now_ns(); }) {}

Dispatcher::~Dispatcher() {
  halt();
  for (std::thread& thread : threads_) thread.join();
  if (host_function_thread_.joinable()) host_function_thread_.join();
}

void Dispatcher::halt() {
  Lock lock(mutex_);
  stopping_ = true;
  workers_wake_.notify_all();
  host_functions_wake_.notify_all();
  lock.unlock();
  if (!exec::Caller::current().on_device()) with_clusters([](const auto&) {});
}

void Dispatcher::start_workers() {
  const Options& options = scheduler_.options();
  const unsigned wanted = options.threads != 0 ? options.threads : usable_cores();
  const unsigned count = seeded_ ? 1 : wanted;
  for (unsigned i = 0; i < count; ++i) {
    auto policy = options.seed ? make_seeded_policy(*options.seed) : make_parallel_policy(count);
    Worker& worker = *workers_.emplace_back(std::make_unique<Worker>(scheduler_, std::move(policy)));
    threads_.push_back(start_thread("worker", [&worker] { worker.run(); }));
  }
}

void Dispatcher::add(const WorkPtr& work, std::span<const WorkPtr> after, const Graph::Placement& placement) {
  const Lock lock(mutex_);
  if (placement.parent == nullptr) {
    if (std::ranges::find(gpus_, &work->gpu()) == gpus_.end()) gpus_.push_back(&work->gpu());
    if (seeded_) last_host_call_ = steady_clock::now();
    running_freely_ = false;
  }
  graph_.add(work, after, placement);
  wake_others();
}

void Dispatcher::end_claimed(const WorkPtr& work) {
  const Lock lock(mutex_);
  graph_.end_body(work);
  ++epoch_;
  wake_others();
}

void Dispatcher::on_ready(WorkPtr work) {
  if (work->kind() == WorkKind::kHostFunction) {
    if (forked_) return;
    if (!host_function_thread_.joinable())
      host_function_thread_ = start_thread("host-fn", [this] { run_host_functions(); });
    host_functions_.push_back(std::move(work));
    host_functions_wake_.notify_one();
    return;
  }
  if (launcher_ != nullptr && is_small_leaf(*work)) {
    static_cast<Grid&>(*work).clusters_taken_ = 1;
    launcher_->assigned.emplace_back().work = std::move(work);
    return;
  }
  if (workers_.empty()) start_workers();
  ready_.push_back(std::move(work));
}

void Dispatcher::wake_others() {
  const bool has_work = !ready_.empty() && find_work(ready_.size() - 1, Admission::kAny);
  if (has_ready_.load(std::memory_order_relaxed) != has_work) has_ready_ = has_work;
  if (has_work && sleeping_workers_ > 0) workers_wake_.notify_one();
  if (std::ranges::any_of(awaited_, &Work::is_complete)) hosts_wake_.notify_all();
}

void Dispatcher::run_host_functions() {
  Lock lock(mutex_);
  while (true) {
    while (!stopping_ && host_functions_.empty()) host_functions_wake_.wait(mutex_);
    if (stopping_) return;
    const WorkPtr work = host_functions_.front();
    lock.unlock();
    run_body(*work);
    lock.lock();
    host_functions_.pop_front();
    graph_.end_body(work);
    ++epoch_;
    wake_others();
    if (seeded_) workers_wake_.notify_all();
  }
}

bool Dispatcher::run_body(Work& work) {
  if (work.kind() == WorkKind::kTask || work.kind() == WorkKind::kHostFunction) static_cast<Task&>(work).run();
  if (work.kind() != WorkKind::kOperation) return true;
  Operation& operation = Operation::of(work);
  const bool has_begun = operation.parts_ != 0;
  if (has_begun) {
    operation.run_parts();
  } else {
    run_operation(operation);
  }
  return !has_begun;
}

void Dispatcher::run_operation(Operation& operation) {
  Action& action = operation.action;
  if (!operation.gpu().failed() || action.frees()) {
    if (action.prepare) action.prepare(action);
    for (Tool* tool : scheduler_.tools()) tool->on_operation(operation);
    operation.parts_ = action.parts;
    if (action.parts > 1 && !seeded_) ask_for_help(operation);
    operation.run_parts();
    // Only parts that are running remain, and each is short.
    while (operation.parts_ended_ < operation.parts_) std::this_thread::yield();
    for (Tool* tool : scheduler_.tools()) tool->on_operation_end(operation);
  }
  operation.let_go();
}

// A worker that comes too late finds no part left.
void Dispatcher::ask_for_help(Operation& operation) {
  const Lock lock(mutex_);
  if (workers_.empty()) start_workers();
  const std::uint64_t helpers = std::min<std::uint64_t>(workers_.size(), operation.parts_) - 1;
  ready_.insert(ready_.end(), helpers, operation.shared_from_this());
  wake_others();
}

void Dispatcher::wait(const Work& work) {
  if (!seeded_ && (work.is_complete() || stay_awake_until([&] { return work.is_complete(); }))) return;
  const Lock lock(mutex_);
  awaited_.push_back(&work);
  // What the host wrote before it began to wait may end a spin.
  ++epoch_;
  if (seeded_) workers_wake_.notify_all();
  wait_showing_progress(work);
  awaited_.erase(std::ranges::find(awaited_, &work));
  if (seeded_) last_host_call_ = steady_clock::now();
}

void Dispatcher::nudge(const Work& work) {
  if (!seeded_ || work.is_complete()) return;
  const Lock lock(mutex_);
  steps_granted_ = kStepsPerQuery;
  workers_wake_.notify_all();
  hosts_wake_.wait_for(mutex_, kHostSilence, [&] {
    mutex_.assert_held();
    return steps_granted_ == 0 && at_gate_;
  });
  steps_granted_ = 0;
  last_host_call_ = steady_clock::now();
}

bool Dispatcher::host_is_blocked() const {
  return !awaited_.empty() && std::ranges::none_of(awaited_, &Work::is_complete);
}

bool Dispatcher::may_step(Report& report) {
  while (inspectors_.load(std::memory_order_relaxed) > 0) std::this_thread::sleep_for(kStayAwake);
  if (seeded_) {
    const Lock lock(mutex_);
    apply(report);
    wake_others();
    if (!forked_) pass_gate();
  }
  return !stopping_.load(std::memory_order_relaxed);
}

void Dispatcher::pass_gate() {
  // A host function is a step like any other, unless it blocks.
  const auto host_functions_ended = [&] {
    mutex_.assert_held();
    return stopping_ || host_functions_.empty();
  };
  if (!running_freely_ && !workers_wake_.wait_for(mutex_, kHostSilence, host_functions_ended)) running_freely_ = true;
  while (!stopping_ && !running_freely_ && steps_granted_ == 0 && std::ranges::all_of(awaited_, &Work::is_complete)) {
    at_gate_ = true;
    hosts_wake_.notify_all();
    workers_wake_.wait_for(mutex_, kHostSilence / 4);
    running_freely_ = awaited_.empty() && steady_clock::now() - last_host_call_ > kHostSilence;
  }
  at_gate_ = false;
  if (steps_granted_ > 0) --steps_granted_;
}

void Dispatcher::publish(Report& report) {
  if (report.ended.empty() && report.launched.empty()) {
    if (std::exchange(report.progressed, false)) ++epoch_;
    return;
  }
  const Lock lock(mutex_);
  apply(report);
  wake_others();
}

void Dispatcher::apply(Report& report) {
  if (std::exchange(report.progressed, false)) ++epoch_;
  launcher_ = &report;
  for (Report::Child& child : report.launched) {
    graph_.add(std::move(child.work), {&child.after, 1}, {.parent = child.parent, .holds_launch_slot = true});
  }
  launcher_ = nullptr;
  report.launched.clear();
  for (Assignment& ended : report.ended) {
    if (ended.work->kind() == WorkKind::kGrid) {
      auto& grid = static_cast<Grid&>(*ended.work);
      grid.clusters_ended_ += ended.count;
      invariant(grid.clusters_ended_ <= grid.clusters_taken_, "only clusters that were taken end");
      if (grid.clusters_ended_ < grid.cluster_count()) continue;
      if (grid.workspace_allocation) scheduler_.space().release(std::exchange(grid.workspace_allocation, nullptr));
      grid.runtime_state.reset();
    }
    graph_.end_body(ended.work);
    report.retired.push_back(std::move(ended.work));
  }
  report.ended.clear();
}

// The nearest to `preferred` that has something to give, looking back from there and then from the end.
std::optional<std::size_t> Dispatcher::find_work(std::size_t preferred, Admission admission) const {
  for (std::size_t step = 0; step < ready_.size(); ++step) {
    const std::size_t index = step <= preferred ? preferred - step : preferred + ready_.size() - step;
    if (ready_[index]->kind() != WorkKind::kGrid) return index;
    const auto& grid = static_cast<const Grid&>(*ready_[index]);
    const std::uint64_t resident = grid.clusters_taken_ - grid.clusters_ended_;
    if (admission == Admission::kUnstartedWork ? resident == 0 : resident < grid.most_resident_) return index;
  }
  return std::nullopt;
}

void Dispatcher::take(Worker& worker, Report& report, Admission admission) {
  const Lock lock(mutex_);
  apply(report);
  std::vector<Assignment>& taken = report.assigned;
  // An idle worker should have it, rather than one that is busy with a long cluster.
  const bool better_taker = admission == Admission::kUnstartedWork &&
                            std::ranges::any_of(workers_, [](const auto& other) { return other->idle; });
  const std::optional<std::size_t> index = ready_.empty() || better_taker || !taken.empty()
                                               ? std::nullopt
                                               : find_work(worker.policy().choose_work(ready_.size()), admission);
  if (index) {
    worker.idle = false;
    worker.stalled_in_epoch.reset();
    const bool several = !seeded_ && admission == Admission::kAny && is_small_leaf(*ready_[*index]);
    const std::size_t share = several ? std::min(ready_.size() / (2 * workers_.size()), kMostGridsAtOnce) : 0;
    taken.push_back(take_from(*index, worker, admission));
    while (taken.size() < share && is_small_leaf(*ready_.back()))
      taken.push_back(take_from(ready_.size() - 1, worker, admission));
  }
  wake_others();
}

void Dispatcher::share(Report& report) {
  const Lock lock(mutex_);
  for (Assignment& assignment : report.assigned) {
    static_cast<Grid&>(*assignment.work).clusters_taken_ = 0;
    ready_.push_back(std::move(assignment.work));
  }
  report.assigned.clear();
  wake_others();
}

// The cluster that asks has not ended, so the grid does not end here.
std::optional<std::uint64_t> Dispatcher::cancel_next(Grid& grid, std::uint64_t lowest) {
  const Lock lock(mutex_);
  if (grid.clusters_taken_ < lowest || grid.clusters_taken_ == grid.cluster_count()) return std::nullopt;
  ++grid.clusters_ended_;
  const std::uint64_t rank = grid.clusters_taken_++;
  if (grid.clusters_taken_ == grid.cluster_count()) {
    std::erase_if(ready_, [&](const WorkPtr& work) { return work.get() == &grid; });
    wake_others();
  }
  return rank;
}

Assignment Dispatcher::take_from(std::size_t index, Worker& worker, Admission admission) {
  Assignment assignment;
  if (ready_[index]->kind() == WorkKind::kGrid) {
    auto& grid = static_cast<Grid&>(*ready_[index]);
    // After a fault the rest never start, however many there are.
    if (grid.gpu().failed()) grid.cluster_count_ = grid.clusters_taken_ + 1;
    const std::uint64_t left = grid.cluster_count() - grid.clusters_taken_;
    const std::uint64_t room = grid.most_resident_ - (grid.clusters_taken_ - grid.clusters_ended_);
    invariant(left > 0 && room > 0, "a grid that is offered has a cluster left, and room for it");
    if (admission == Admission::kAny && left > 1)
      assignment.count = worker.policy().batch_size(grid, left, std::min(left, room));
    assignment.first = std::exchange(grid.clusters_taken_, grid.clusters_taken_ + assignment.count);
    if (assignment.count < left) return {ready_[index], assignment.first, assignment.count};
  }
  assignment.work = std::move(ready_[index]);
  if (index + 1 == ready_.size()) {
    ready_.pop_back();
  } else {
    ready_.erase(ready_.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return assignment;
}

pid_t Dispatcher::fork_worker(const std::function<pid_t()>& fork) {
  const Lock lock(mutex_);
  const pid_t child = fork();
  if (child != 0) return child;
  forked_ = true;
  awaited_.clear();
  // The threads that waited on these are not in the child, and a notification could wait for them.
  for (auto* wake : {&workers_wake_, &hosts_wake_, &host_functions_wake_}) std::construct_at(wake);
  return child;
}

void Dispatcher::wait_for_work(Worker& worker) {
  if (forked_) _exit(0);
  if (!seeded_ && stay_awake_until([&] { return has_ready_.load(std::memory_order_relaxed); })) return;
  const Lock lock(mutex_);
  worker.idle = true;
  steps_granted_ = 0;
  at_gate_ = true;
  if (seeded_) hosts_wake_.notify_all();
  ++sleeping_workers_;
  workers_wake_.wait(mutex_, [&] { return stopping_ || has_ready_; });
  --sleeping_workers_;
}

}  // namespace margay::sched
