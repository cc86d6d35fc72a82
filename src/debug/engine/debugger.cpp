// Running forwards, and deciding before each instruction whether to stop.
#include "debug/engine/debugger.h"
#include "base/status_line.h"

#include <algorithm>

#include "program/debugging.h"
#include "sched/operation.h"
#include "sched/threads.h"

namespace margay::debug {
namespace {

using namespace std::chrono_literals;

// A step back replays from a checkpoint twice. This many instructions take a fraction of a second.
constexpr Tick kTicksBetweenCheckpoints = 1 << 22;
// An interrupt that the device has not taken for this long finds it idle.
constexpr auto kPatienceWithDevice = 200ms;

sched::Grid* as_grid(sched::Work& work) {
  return work.kind() == sched::WorkKind::kGrid ? static_cast<sched::Grid*>(&work) : nullptr;
}

}  // namespace

Debugger* Debugger::attach(const Settings& settings) {
  Channel channel = Channel::connect(settings.folder);
  std::optional<Request> first = channel.receive_request();
  if (!first || first->verb != Verb::kResume) return nullptr;
  program::keep_source_registers = true;
  disable_status_line();
  auto* const debugger = new Debugger(settings, std::move(channel), std::move(*first));
  sched::start_thread("debug", [debugger] { debugger->watch_for_interrupts(); }).detach();
  return debugger;
}

Debugger::Debugger(const Settings& settings, Channel channel, Request first)
    : settings_(settings), channel_(std::move(channel)), interrupted_(map_interrupt_flag(settings.folder)) {
  post(std::move(first));
}

void Debugger::watch_for_interrupts() {
  for (bool waited = false;; std::this_thread::sleep_for(kPatienceWithDevice)) {
    const bool was_pending = std::exchange(waited, interrupted_);
    if (!was_pending || !interrupted_) continue;
    if (!stopped_.try_lock()) continue;  // it has stopped already
    stopped_.unlock();
    halt({.reason = Stop::Reason::kInterrupt,
          .message = "No kernel is running. The host goes on until it next uses the device."},
         Phase::kOnHost);
    waited = false;
  }
}

bool Debugger::on_worker() const {
  return worker_.load(std::memory_order_relaxed) == std::this_thread::get_id();
}

void Debugger::note_host_act() {
  if (on_worker()) return;
  host_acted_ = true;
  attention_ = true;
}

void Debugger::post(Request request) {
  catchpoints_ = request.breakpoints;
  posted_ = std::move(request);
  attention_ = true;
}

void Debugger::adopt(Request request) {
  orders_ = std::move(request);
  catchpoints_ = orders_.breakpoints;
  breakpoints_.set(orders_.breakpoints);
  watchpoints_.set(orders_.breakpoints);
}

void Debugger::on_warp_start(exec::Warp& warp) {
  worker_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  environment_ = &warp.environment();
  warp.trace(*this, true);
}

void Debugger::on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  previous_ = now_;
  now_ = {now_.tick + 1, (now_.trail * kOddMultiplier) + active + static_cast<unsigned>(instruction.kind)};
  warp_ = &warp;
  instruction_ = &instruction;
  if (!is_copy_ && (attention_.load(std::memory_order_relaxed) || now_.tick >= next_checkpoint_)) attend();
  if (is_copy_) {
    replay();
  } else if (may_stop()) {
    if (std::optional<Stop> stop = find_stop()) halt(std::move(*stop), Phase::kBeforeInstruction);
  }
}

// Waits while a host thread is stopped, takes up what it left, and begins a new era if one is due.
void Debugger::attend() {
  const Lock lock(stopped_);
  attention_ = false;
  if (posted_) adopt(*std::exchange(posted_, std::nullopt));
  const bool host_acted = host_acted_.exchange(false);
  if (host_acted) watchpoints_.note_outside_writer("the host, or a copy that it asked for");
  if (!host_acted && now_.tick < next_checkpoint_) return;
  next_checkpoint_ = now_.tick + kTicksBetweenCheckpoints;
  if (!settings_.keeps_history || detached_) return;
  std::optional<ReplayTask> task =
      history_.begin_era(sched::Scheduler::of(*warp_), device_, host_acted ? previous_ : now_, now_);
  if (task) begin_task(std::move(*task));
}

bool Debugger::may_stop() {
  return orders_.step.motion != Motion::kContinue || !watchpoints_.empty() ||
         interrupted_.load(std::memory_order_relaxed) || breakpoints_.is_marked(*warp_, *instruction_);
}

std::optional<Thread> Debugger::stepped_thread() const {
  const std::optional<unsigned> lane = lane_of(*warp_, orders_.step.thread);
  if (!lane || !has_lane(warp_->running().lanes, *lane)) return std::nullopt;
  return Thread::running(*warp_, *instruction_, *lane);
}

// During a step only its own thread hits breakpoints, or each step would end in the next warp.
std::vector<Hit> Debugger::find_hits() {
  std::vector<Hit> hits;
  watchpoints_.check(*warp_, *instruction_, now_.tick, hits);
  if (!breakpoints_.is_marked(*warp_, *instruction_)) return hits;
  if (orders_.step.motion == Motion::kContinue || orders_.step.thread_exited) {
    breakpoints_.check(*warp_, *instruction_, warp_->running().lanes, now_.tick, hits);
  } else if (const std::optional<Thread> thread = stepped_thread()) {
    breakpoints_.check(*warp_, *instruction_, lane_bit(thread->lane), now_.tick, hits);
  }
  return hits;
}

std::optional<Stop> Debugger::find_stop() {
  if (std::vector<Hit> hits = find_hits(); !hits.empty()) {
    // The thread of a watchpoint has moved on since.
    const Hit first = hits.front();
    return Stop{.reason = Stop::Reason::kBreakpoint,
                .thread = first.thread,
                .frame_number = first.tick == now_.tick ? first.frame : kUserFrame,
                .hits = std::move(hits)};
  }
  if (interrupted_) return Stop{.reason = Stop::Reason::kInterrupt};
  Stepping& step = orders_.step;
  if (step.motion == Motion::kContinue) return std::nullopt;
  if (step.thread_exited) {
    if (!FunctionInfo::of(*warp_->frame().function).at(*instruction_).can_stop && step.lines.back() != 0)
      return std::nullopt;
    return Stop{.message = "[The thread has exited.]"};
  }
  const std::optional<Thread> thread = stepped_thread();
  const std::optional<unsigned> frame = thread ? advance(step, *thread) : std::nullopt;
  if (!frame) return std::nullopt;
  return Stop{.thread = step.thread, .frame_number = *frame};
}

void Debugger::on_access(exec::Warp& warp, const exec::Access& access) {
  if (!watchpoints_.empty()) watchpoints_.note_access(warp, access, now_.tick);
}

void Debugger::on_exit(exec::Warp& warp, LaneMask lanes) {
  watchpoints_.note_exit(warp, lanes);
  const std::optional<unsigned> lane = lane_of(warp, orders_.step.thread);
  if (lane && has_lane(lanes, *lane) && !scan_) orders_.step.thread_exited = true;
}

void Debugger::on_allocate(const memory::AllocationPtr& /*allocation*/) {
  note_host_act();
}
void Debugger::on_release(const memory::AllocationPtr& /*allocation*/) {
  note_host_act();
}
void Debugger::on_host_synchronize(sched::Work& /*work*/) {
  note_host_act();
}

void Debugger::on_operation(sched::Operation& operation) {
  note_host_act();
  if (on_worker()) watchpoints_.note_outside_writer(operation.action.call);
}

void Debugger::on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) {
  note_host_act();
  if (const sched::Grid* grid = as_grid(work)) {
    device_.add(*grid);
    on_launch(*grid->origin);
  }
}

void Debugger::on_start(sched::Work& work) {
  if (const sched::Grid* grid = as_grid(work)) device_.advance(*grid, Device::State::kStarted);
}

void Debugger::on_body_end(sched::Work& work) {
  note_host_act();  // a host function ends on a thread of its own
  if (const sched::Grid* grid = as_grid(work)) device_.advance(*grid, Device::State::kAwaitingChildren);
}

void Debugger::on_complete(sched::Work& work) {
  if (const sched::Grid* grid = as_grid(work)) device_.remove(*grid);
}

void Debugger::on_process_exit() {
  const Lock wait_while_stopped(stopped_);
}

}  // namespace margay::debug
