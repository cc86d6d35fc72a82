#include "sched/worker.h"

#include <fmt/core.h>

#include <numeric>

#include "base/diagnostics.h"
#include "sched/dispatcher.h"

namespace margay::sched {
namespace {

using exec::Stop;

// Waiting clusters are tried again after this many other steps for each of them, and sooner if nothing else can run.
// That keeps the tries a small share of the work, and lets a parent at the launch limit refill many slots at once.
constexpr std::size_t kStepsPerRetry = 4;
constexpr std::size_t kFewestStepsBetweenRetries = 256;
// A block that runs long without polling is taken to be busy, not waiting for a block that has yet to start, but not
// for ever.
constexpr unsigned kSlicesBeforeAdmitting = 512;
// Few enough that other workers are not kept waiting for long.
constexpr std::size_t kMostDeferredLaunches = 128;
// Several times what it costs to hand a child over, timed over enough children that the clock's own cost is small.
constexpr std::chrono::microseconds kQuickChild{10};
constexpr unsigned kChildrenPerTiming = 8;
// Taking the lock waits for all earlier stores, which costs as much as a short block does.
constexpr unsigned kClustersPerLock = 16;
// What the virtual clock charges for a run, and for each instruction of its slice.
constexpr std::uint64_t kNsPerRun = 200;
constexpr std::uint64_t kNsPerInstruction = 10;

std::uint64_t polls_of(const exec::Cluster& cluster) {
  std::uint64_t polls = 0;
  for (unsigned rank = 0; rank < cluster.size(); ++rank) polls += cluster.block(rank).polls();
  return polls;
}

}  // namespace

Worker::Worker(Scheduler& scheduler, std::unique_ptr<Policy> policy)
    : Environment(scheduler.space(), {scheduler.tools().begin(), scheduler.tools().end()},
                  scheduler.options().find_builtin),
      scheduler_(scheduler),
      dispatcher_(scheduler.dispatcher()),
      policy_(std::move(policy)) {
  warp_policy = policy_->warp_policy();
  if (scheduler.options().make_tier) tier = scheduler.options().make_tier(*this);
}

template <class Kind>
void Worker::note_ended(std::shared_ptr<Kind>& work, std::uint64_t count) {
  report_.progressed = true;
  if (!report_.ended.empty() && report_.ended.back().work == work) {
    report_.ended.back().count += count;
    return;
  }
  Assignment& ended = report_.ended.emplace_back();
  ended.work = std::move(work);
  ended.count = count;
}

std::uint64_t Worker::now_ns() {
  return dispatcher_.clock().now_ns();
}

void Worker::pass_time(std::uint64_t ns) {
  dispatcher_.clock().advance(ns);
}

// It is the cluster that would have started next, since work that waits for earlier work relies on that order.
std::optional<std::uint64_t> Worker::cancel_cluster(exec::Launch& launch) {
  Grid& grid = Grid::of(launch);
  if (!grid.may_cancel || launch.shape().cooperative) return std::nullopt;
  const std::uint64_t lowest = policy_->first_to_cancel(grid);
  std::optional<std::uint64_t> rank;
  // A batch that is in order has been promised to the running cluster, as its followers.
  if (warp_policy != nullptr && batch_grid_.get() == &grid && batch_.back() >= lowest) {
    rank = batch_.back();
    note_followers_ended(1);
  } else {
    rank = dispatcher_.cancel_next(grid, lowest);
  }
  if (rank) ++grid.cancelled_clusters;
  return rank;
}

std::vector<exec::Cluster*> Worker::clusters() const {
  std::vector<exec::Cluster*> all;
  if (running_ != nullptr) all.push_back(running_);
  for (const auto* list : {&runnable_, &waiting_}) {
    for (const Resident& resident : *list) all.push_back(resident.cluster.get());
  }
  return all;
}

void Worker::defer_launch(WorkPtr work, WorkPtr after, Work& parent) {
  report_.launched.push_back({std::move(work), std::move(after), &parent});
  if (report_.launched.size() == kMostDeferredLaunches) publish_launches();
}

void Worker::publish_launches() {
  if (!report_.launched.empty()) dispatcher_.publish(report_);
}

void Worker::run() {
  const Recycler recycler;
  while (dispatcher_.may_step(report_)) {
    std::unique_lock lock(busy);
    report_.retired.clear();
    if (step()) {
      for (unsigned more = 0; more < kClustersPerLock && streams_through_batch(); ++more) step();
      continue;
    }
    report_.retired.clear();
    translations.refresh();
    lock.unlock();
    if (waiting_.empty()) {
      dispatcher_.wait_for_work(*this);
    } else {
      dispatcher_.stall(*this, retry_epoch_, retry_may_go_on_alone_);
      retry_was_fruitless_ = false;
    }
  }
}

// Returns false if there was nothing to do.
bool Worker::step() {
  if (!waiting_.empty() &&
      ++steps_since_retry_ > std::max(kFewestStepsBetweenRetries, kStepsPerRetry * waiting_.size())) {
    retry_waiting();
    return true;
  }
  if (runnable_.empty() && !waiting_.empty() && resume_woken(1)) return true;
  if ((runnable_.empty() && !leaves_chain_to_leader()) || policy_->wants_more(runnable_.size())) {
    if (admit(Admission::kAny)) {
      retry_was_fruitless_ = false;
      return true;
    }
  }
  if (!runnable_.empty()) {
    const auto chosen = runnable_.begin() + static_cast<std::ptrdiff_t>(policy_->choose_cluster(runnable_.size()));
    Resident resident = std::move(*chosen);
    runnable_.erase(chosen);
    run_slice(std::move(resident));
    return true;
  }
  if (waiting_.empty() || retry_was_fruitless_) return !report_.assigned.empty();
  if (!await_woken()) retry_waiting();
  return true;
}

// A cluster that uses up its slice lets other grids have a turn, and its own grid too if it may be waiting for it.
void Worker::run_slice(Resident resident) {
  const exec::Cluster& cluster = *resident.cluster;
  const std::uint64_t polls = polls_of(cluster);
  if (run_cluster(std::move(resident)) != Stop::kOutOfBudget) return;
  const bool overdue = ++slices_used_up_ % kSlicesBeforeAdmitting == 0;
  // A policy that chooses warps has slices too short to mean anything, and admits through wants_more.
  if (warp_policy != nullptr && !overdue) return;
  admit(overdue || polls_of(cluster) != polls ? Admission::kOneCluster : Admission::kUnstartedWork);
}

// Starts a cluster, or runs an operation or a task.
bool Worker::admit(Admission admission) {
  if (batch_.empty() || admission == Admission::kUnstartedWork) {
    if (report_.assigned.empty()) dispatcher_.take(*this, report_, admission);
    if (report_.assigned.empty()) return false;
    Assignment assignment = std::move(report_.assigned.back());
    report_.assigned.pop_back();
    share_if_slow();
    if (assignment.work->kind() != WorkKind::kGrid) {
      run_other_work(std::move(assignment.work));
      return true;
    }
    auto grid = std::static_pointer_cast<Grid>(std::move(assignment.work));
    if (assignment.count == 1) {
      start_cluster(std::move(grid), assignment.first);
      return true;
    }
    batch_grid_ = std::move(grid);
    batch_.resize(assignment.count);
    std::iota(batch_.begin(), batch_.end(), assignment.first);
    policy_->arrange(batch_);
  }
  const std::uint64_t rank = batch_.back();
  batch_.pop_back();
  std::shared_ptr<Grid> grid = spare_reference_ ? std::move(spare_reference_) : batch_grid_;
  if (batch_.empty()) batch_grid_.reset();
  start_cluster(std::move(grid), rank);
  return true;
}

void Worker::share_if_slow() {
  if (report_.assigned.empty()) {
    assignments_begun_ = 0;
    return;
  }
  const unsigned begun = assignments_begun_++;
  if (begun % kChildrenPerTiming != 0) return;
  const auto now = std::chrono::steady_clock::now();
  const auto elapsed = now - std::exchange(timing_since_, now);
  const bool only_starts_clock = begun == 0;
  if (!only_starts_clock && elapsed > kChildrenPerTiming * kQuickChild) dispatcher_.share(report_);
}

void Worker::start_cluster(std::shared_ptr<Grid> grid, std::uint64_t rank) {
  if (grid->gpu().failed()) {
    note_ended(grid);
    return;
  }
  Resident resident{std::move(grid), spare_.take()};
  resident.cluster->start(*resident.grid, *this, rank);
  // Most clusters end within their first slice, and never need to queue.
  if (warp_policy == nullptr && runnable_.empty()) {
    run_cluster(std::move(resident));
  } else {
    runnable_.push_back(std::move(resident));
  }
}

void Worker::run_other_work(WorkPtr work) {
  if (!dispatcher_.run_body(*work)) return;
  note_ended(work);
  dispatcher_.publish(report_);
}

// A policy that chooses warps also shuffles the batch. Any other keeps it in order.
std::uint64_t Worker::followers_of(const Resident& resident) const {
  const bool in_order = warp_policy == nullptr && resident.grid == batch_grid_;
  return in_order && batch_.back() == resident.cluster->rank() + 1 ? batch_.size() : 0;
}

void Worker::note_followers_ended(std::uint64_t count) {
  std::shared_ptr<Grid> grid = batch_grid_;
  note_ended(grid, count);
  batch_.resize(batch_.size() - count);
  if (!batch_.empty()) return;
  batch_grid_.reset();
  spare_reference_.reset();
}

Stop Worker::run_cluster(Resident resident) {
  Stop stop = Stop::kEnded;
  exec::Cluster& cluster = *resident.cluster;
  if (!resident.grid->gpu().failed()) {
    const std::int32_t slice = policy_->slice();
    translations.serve(resident.grid->gpu().ordinal);
    translations.refresh();
    running_ = &cluster;
    const std::uint64_t rank = cluster.rank();
    const bool was_woken = resident.polled && resident.polled->have_changed();
    stop = should_learn_polls(resident) ? run_learning_polls(resident) : cluster.run(slice, followers_of(resident));
    resident.fruitless_runs = was_woken || cluster.progressed() ? 0 : resident.fruitless_runs + 1;
    if (resident.fruitless_runs == 0) resident.polled.reset();
    running_ = nullptr;
    if (cluster.rank() != rank) note_followers_ended(cluster.rank() - rank);
    if (stop != Stop::kEnded || !batch_.empty() || !report_.assigned.empty() || !runnable_.empty()) publish_launches();
    report_.progressed = report_.progressed || cluster.progressed();
    pass_time(kNsPerRun + (stop == Stop::kOutOfBudget ? slice * kNsPerInstruction : 0));
  }
  switch (stop) {
    case Stop::kDeadlocked:
      dispatcher_.end_in_deadlock({&cluster});
    case Stop::kStuck:
    case Stop::kYielded:
      waiting_.push_back(std::move(resident));
      break;
    case Stop::kOutOfBudget:
      if (!report_.assigned.empty()) dispatcher_.share(report_);
      runnable_.push_back(std::move(resident));
      break;
    case Stop::kFailed:
      report_failure(resident);
      [[fallthrough]];
    case Stop::kEnded:
      cluster.abandon();
      spare_.put(std::move(resident.cluster));
      note_ended(resident.grid);
      if (resident.grid == batch_grid_) spare_reference_ = std::move(resident.grid);
  }
  return stop;
}

void Worker::retry_waiting() {
  dispatcher_.publish(report_);
  retry_epoch_ = dispatcher_.epoch();
  retry_may_go_on_alone_ = false;
  steps_since_retry_ = 0;
  assignments_begun_ = 0;  // so that a parent's time is not taken for its children's
  for (std::size_t left = waiting_.size(); left > 0; --left) {
    Resident resident = std::move(waiting_.front());
    waiting_.pop_front();
    retry_may_go_on_alone_ = run_cluster(std::move(resident)) == Stop::kYielded || retry_may_go_on_alone_;
  }
  retry_was_fruitless_ = !report_.progressed && runnable_.empty();
}

void Worker::report_failure(const Resident& resident) {
  const exec::Cluster& cluster = *resident.cluster;
  for (unsigned rank = 0; rank < cluster.size(); ++rank) {
    const std::optional<exec::BlockFailure>& failure = cluster.block(rank).failure();
    Status none = Status::kSuccess;
    if (!failure || !resident.grid->gpu().sticky_error.compare_exchange_strong(none, failure->fault.status)) continue;
    if (failure->reported) return;
    const program::SourceFrame frame = program::user_frame(failure->place);
    remark(fmt::format("{}: {}, {} in {} of kernel {}", error_name(failure->fault.status), failure->fault.message,
                       frame.file.empty() ? "(build with -lineinfo for the line)" : "at " + to_string(frame),
                       exec::describe_thread(failure->thread, cluster.block(rank).index()),
                       exec::describe_launch_path(*resident.grid->origin)));
  }
}

}  // namespace margay::sched
