#include "sched/scheduler.h"

#include <cstring>
#include <thread>

#include "base/diagnostics.h"
#include "exec/caller.h"
#include "sched/dispatcher.h"

namespace margay::sched {
namespace {

// {u32 size; u32 barrier;}, as cooperative groups read it. An H100 gives 16 as the size.
constexpr std::uint32_t kWorkspaceBytes = 16;
// About as long as a worker takes to wake.
constexpr std::chrono::microseconds kHeadStartPoll{20};

void give_workspace(Grid& grid, memory::AddressSpace& space) {
  if (!grid.shape().cooperative || grid.workspace) return;
  grid.workspace_allocation = space.allocate({.kind = memory::Kind::kInternal,
                                              .size = kWorkspaceBytes,
                                              .device = grid.gpu().ordinal,
                                              .name = "grid workspace"});
  if (!grid.workspace_allocation) throw Error("there is no memory for a cooperative launch");
  std::memcpy(grid.workspace_allocation->bytes, &kWorkspaceBytes, sizeof kWorkspaceBytes);
  grid.workspace = grid.workspace_allocation->address;
}

}  // namespace

Scheduler::Scheduler(memory::AddressSpace& space, Options options)
    : space_(space), options_(std::move(options)), dispatcher_(std::make_unique<Dispatcher>(*this)) {
  for (Tool* tool : tools()) space.add_observer(*tool);
}

Scheduler::~Scheduler() = default;

Scheduler& Scheduler::of(const exec::Warp& warp) {
  return static_cast<Worker&>(warp.environment()).scheduler();
}

void Scheduler::announce(Work& work, std::span<const WorkPtr> after) {
  if (work.kind() == WorkKind::kGrid || work.kind() == WorkKind::kOperation) {
    work.annotations = space_.annotations(work.gpu().ordinal);
    if (options_.on_first_work) std::call_once(first_work_, options_.on_first_work);
  }
  for (Tool* tool : tools()) tool->on_submit(work, after);
}

void Scheduler::submit(const WorkPtr& work, std::span<const WorkPtr> after, Work* parent) {
  if (work->kind() == WorkKind::kGrid) give_workspace(static_cast<Grid&>(*work), space_);
  announce(*work, after);
  if (work->kind() == WorkKind::kGrid) static_cast<Grid&>(*work).may_overlap.clear();
  dispatcher_->add(work, after, {.parent = parent});
  if (work->head_start.count() == 0) return;
  const auto deadline = std::chrono::steady_clock::now() + work->head_start;
  while (!work->is_complete() && std::chrono::steady_clock::now() < deadline) {
    dispatcher_->nudge(*work);
    std::this_thread::sleep_for(kHeadStartPoll);
  }
}

void Scheduler::submit_child(WorkPtr work, std::span<const WorkPtr> after, Grid& parent, bool tail) {
  work->annotations = parent.annotations;
  work->in_graph = parent.in_graph;
  for (Tool* tool : tools()) tool->on_submit(*work, after);
  auto& worker = static_cast<Worker&>(exec::Caller::current().warp->environment());
  if (!tail && worker.policy().yields_to_child()) worker.slice_is_over = true;
  // Tail launches run in the order in which they are made, across workers too.
  if (tail || options_.seed || after.size() > 1) {
    dispatcher_->add(work, after, {.parent = &parent, .holds_launch_slot = true, .tail = tail});
    return;
  }
  worker.defer_launch(std::move(work), after.empty() ? nullptr : after[0], parent);
}

void Scheduler::run_now(const WorkPtr& work, std::span<const WorkPtr> after) {
  if (work->kind() != WorkKind::kOperation && work->kind() != WorkKind::kMarker) {
    submit(work, after);
    wait(work);
    return;
  }
  announce(*work, after);
  for (const WorkPtr& predecessor : after) {
    if (predecessor) dispatcher_->wait(*predecessor);
  }
  dispatcher_->add(work, after, {.claimed = true});
  dispatcher_->run_body(*work);
  dispatcher_->end_claimed(work);
  for (Tool* tool : tools()) tool->on_host_synchronize(*work);
}

void Scheduler::wait(const WorkPtr& work) {
  if (!work) return;
  dispatcher_->wait(*work);
  for (Tool* tool : tools()) tool->on_host_synchronize(*work);
}

bool Scheduler::query(const WorkPtr& work) {
  if (!work) return true;
  dispatcher_->nudge(*work);
  if (!work->is_complete()) return false;
  for (Tool* tool : tools()) tool->on_host_synchronize(*work);
  return true;
}

std::uint64_t Scheduler::now_ns() {
  return dispatcher_->clock().now_ns();
}

std::string Scheduler::describe_state() {
  return dispatcher_->describe_state();
}

void Scheduler::halt() {
  dispatcher_->halt();
}

}  // namespace margay::sched
