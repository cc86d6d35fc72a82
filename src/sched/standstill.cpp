// The dispatcher's judgement of a device on which nothing moves.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/diagnostics.h"
#include "base/text.h"
#include "exec/waits.h"
#include "sched/dispatcher.h"

namespace margay::sched {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// A stalled worker tries again at once for this long, which covers a grid sync, and then between naps.
constexpr auto kEagerRetries = 2ms;
constexpr auto kNap = 200us;
constexpr auto kSilenceBeforeWarning = 10s;
// A worker that takes longer to finish a step is inside a tool, or a huge copy.
constexpr auto kPatienceWithWorkers = 2s;
// Longer than a grid sync or a quick host function stalls the workers.
constexpr auto kPatienceWithStandstill = 100ms;
// For a kernel that waits for the host and never looks stalled.
constexpr auto kPatienceWithMovingWork = 10s;

}  // namespace

bool Dispatcher::wait_until(const Work& work, Time deadline) {
  const Lock lock(mutex_);
  awaited_.push_back(&work);
  ++epoch_;
  if (seeded_) workers_wake_.notify_all();
  const bool complete = hosts_wake_.wait_until(mutex_, deadline, [&] { return work.is_complete(); });
  awaited_.erase(std::ranges::find(awaited_, &work));
  return complete;
}

bool Dispatcher::wait_while_moving(const Work& work) {
  const Time start = steady_clock::now();
  for (Time moved = start; !work.is_complete();) {
    nudge(work);
    if (!seeded_) std::this_thread::sleep_for(kNap);
    const Time now = steady_clock::now();
    const Lock lock(mutex_);
    if (has_ready_ || !all_stalled()) moved = now;
    if (now - moved > kPatienceWithStandstill || now - start > kPatienceWithMovingWork) return false;
  }
  return true;
}

bool Dispatcher::has_waiting_host() {
  const Lock lock(mutex_);
  return host_is_blocked();
}

void Dispatcher::stall(Worker& worker, std::uint64_t epoch, bool may_go_on_alone) {
  Lock lock(mutex_);
  if (epoch != epoch_ || has_ready_) return;
  worker.stalled_in_epoch = epoch;
  worker.may_go_on_alone = may_go_on_alone;
  const Time now = steady_clock::now();
  if (std::exchange(standstill_epoch_, epoch) != epoch) standstill_since_ = now;
  const std::chrono::nanoseconds stalled_for = now - standstill_since_;
  if (all_stalled()) {
    if (refuse_waiting_launches()) return;
    judge_standstill(stalled_for);
  }
  if (stalled_for < kEagerRetries || (seeded_ && may_go_on_alone)) {
    lock.unlock();
    std::this_thread::yield();
    return;
  }
  ++sleeping_workers_;
  workers_wake_.wait_for(mutex_, kNap);
  --sleeping_workers_;
}

bool Dispatcher::all_stalled() const {
  return std::ranges::all_of(workers_,
                             [&](const auto& worker) { return worker->idle || worker->stalled_in_epoch == epoch_; });
}

bool Dispatcher::refuse_waiting_launches() {
  bool refused = false;
  for (Gpu* gpu : gpus_) {
    SlotState awaited = SlotState::kAwaited;
    refused = gpu->slot_state.compare_exchange_strong(awaited, SlotState::kExhausted) || refused;
  }
  if (refused) ++epoch_;
  return refused;
}

void Dispatcher::judge_standstill(std::chrono::nanoseconds stalled_for) {
  const bool stuck =
      std::ranges::all_of(workers_, [](const auto& worker) { return worker->idle || !worker->may_go_on_alone; });
  // Counting threads is slow, and a standstill that is over in a moment is common.
  const bool certain = stuck && stalled_for > kEagerRetries && host_functions_.empty() && host_is_blocked() &&
                       count_program_threads() <= awaited_.size();
  const bool warn = stalled_for > kSilenceBeforeWarning && !std::exchange(warned_of_standstill_, true);
  if (!certain && !warn) return;
  mutex_.unlock();
  with_clusters([&](const std::vector<exec::Cluster*>& clusters) {
    if (certain) end_in_deadlock(clusters);
    remark(fmt::format("nothing on the device has moved for {}; a host thread or a clock may yet end the wait:\n{}",
                       counted(kSilenceBeforeWarning.count(), "second"), exec::describe(exec::survey(clusters))));
  });
  mutex_.lock();
}

void Dispatcher::end_in_deadlock(const std::vector<exec::Cluster*>& stuck) {
  // Of two workers that prove one at the same time, the second waits here for the end.
  static auto* const reporting = new Mutex;
  const Lock lock(*reporting);
  Grid::of(stuck.front()->launch()).gpu().printf_buffer.flush();
  bool told = false;
  for (Tool* tool : scheduler_.tools()) told = tool->on_deadlock(stuck) || told;
  std::string message = "deadlock: no thread can ever go on";
  if (!told) message += "\n" + exec::describe(exec::survey(stuck));
  if (message.ends_with('\n')) message.pop_back();
  margay::end_in_deadlock(message);
}

void Dispatcher::with_clusters(const std::function<void(const std::vector<exec::Cluster*>&)>& visit) {
  std::vector<Worker*> workers;
  {
    const Lock lock(mutex_);
    for (const auto& worker : workers_) workers.push_back(worker.get());
  }
  ++inspectors_;
  std::vector<std::unique_lock<std::timed_mutex>> held;
  std::vector<exec::Cluster*> clusters;
  for (Worker* worker : workers) {
    if (held.emplace_back(worker->busy, std::chrono::system_clock::now() + kPatienceWithWorkers).owns_lock()) {
      std::ranges::copy(worker->clusters(), std::back_inserter(clusters));
    }
  }
  visit(clusters);
  --inspectors_;
}

std::string Dispatcher::describe_state() {
  std::string text;
  with_clusters([&](const std::vector<exec::Cluster*>& clusters) { text = exec::describe(exec::survey(clusters)); });
  const Lock lock(mutex_);
  std::map<std::string, std::uint64_t> unstarted;
  for (const WorkPtr& work : ready_) {
    if (work->kind() != WorkKind::kGrid) continue;
    const auto& grid = static_cast<const Grid&>(*work);
    const std::uint64_t blocks =
        (grid.cluster_count() - grid.clusters_taken_) * grid.shape().cluster.value_or(Dim3{}).volume();
    unstarted[plain_name(grid.kernel().function.name())] += blocks;
  }
  for (const auto& [kernel, blocks] : unstarted)
    text += fmt::format("  {} of kernel {}: not started\n", counted(blocks, "block"), kernel);
  if (!host_functions_.empty()) text += "  a host function is running in a stream\n";
  if (text.empty()) return "  the device is idle\n";
  return text + (host_is_blocked() ? "  the host is waiting for the device\n" : "");
}

}  // namespace margay::sched
