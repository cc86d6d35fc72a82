// Running forwards, and deciding before each instruction whether to stop.
#include "debug/engine/debugger.h"

#include <sys/prctl.h>

#include <algorithm>
#include <ctime>

#include "base/status_line.h"
#include "check/host_faults.h"
#include "program/debugging.h"
#include "sched/operation.h"
#include "sched/threads.h"

namespace margay::debug {
namespace {

using namespace std::chrono_literals;

// An interrupt that the device has not taken for this long finds it idle.
constexpr auto kPatienceWithDevice = 200ms;

sched::Grid* as_grid(sched::Work& work) {
  return work.kind() == sched::WorkKind::kGrid ? static_cast<sched::Grid*>(&work) : nullptr;
}

void await_change(Flags& flags) {
  const auto deadline = std::chrono::steady_clock::now().time_since_epoch() + kPatienceWithDevice;
  const timespec time = {deadline / 1s, (deadline % 1s) / 1ns};
  sem_clockwait(&flags.changed, CLOCK_MONOTONIC, &time);
}

}  // namespace

Debugger* Debugger::attach(const Settings& settings) {
  // Where only ancestors may trace a process, this lets the front end's gdb in.
  prctl(PR_SET_PTRACER, settings.front_end);
  Channel channel = Channel::connect(settings.folder);
  std::optional<Request> first = channel.receive_request();
  if (!first || first->verb != Verb::kResume) return nullptr;
  program::keep_source_registers = true;
  disable_status_line();
  auto* const debugger = new Debugger(settings, std::move(channel), std::move(*first));
  check::host_is_traced = &debugger->flags_.gdb_attached;
  sched::start_thread("debug", [debugger] { debugger->watch_flags(); }).detach();
  return debugger;
}

Debugger::Debugger(const Settings& settings, Channel channel, Request first)
    : settings_(settings),
      flags_(map_flags(settings.folder)),
      device_(settings.scheduler),
      channel_(std::move(channel)),
      history_(settings.history_bytes),
      posted_(std::move(first)),
      catchpoints_(posted_->breakpoints),
      now_{.tick = Tick().end_of_event()} {}

void Debugger::watch_flags() {
  for (bool waited = false;; await_change(flags_)) {
    if (flags_.host_stopped) stop_with_host();
    const bool was_pending = std::exchange(waited, flags_.interrupted);
    if (!was_pending || !flags_.interrupted) continue;
    if (!stopped_.try_lock()) continue;  // it has stopped already
    stand_still({.reason = Stop::Reason::kInterrupt,
                 .message = "No kernel is running. The host goes on until it next uses the device."},
                Phase::kOnHost, std::nullopt);
    stopped_.unlock();
    waited = false;
  }
}

// By the time that a person looks, a GPU would have run all that it was given. It may meet breakpoints on the way.
void Debugger::stop_with_host() {
  Lock lock(stopped_);
  for (std::optional<std::uint64_t> stops_before; flags_.host_stopped && stops_before != stops_;) {
    stops_before = stops_;
    lock.unlock();
    device_.run_to_rest();
    lock.lock();
  }
  if (flags_.host_stopped.exchange(false))
    stand_still({.reason = Stop::Reason::kWithHost}, Phase::kOnHost, std::nullopt);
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

void Debugger::on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) {
  // It counts as begun before the event, in whatever order the tracers hear of it.
  if (std::exchange(announcing_, nullptr) == &instruction) return;
  warp_ = &warp;
  instruction_ = &instruction;
  stopped_in_instruction_ = false;
  ++work_since_checkpoint_;
  if (attention_.load(std::memory_order_relaxed)) attend_if_due();
  ++now_.tick.instruction;
  if (is_copy_) {
    replay(active);
  } else if (may_stop()) {
    print_messages();
    if (std::optional<Stop> stop = find_stop()) halt(std::move(*stop), Phase::kBeforeInstruction);
  }
}

bool Debugger::may_stop() {
  return orders_.step.motion != Motion::kContinue || !watchpoints_.empty() ||
         flags_.interrupted.load(std::memory_order_relaxed) || breakpoints_.is_marked(*warp_, *instruction_);
}

void Debugger::print_messages() {
  if (!breakpoints_.is_marked(*warp_, *instruction_)) return;
  std::string text = breakpoints_.messages(*warp_, *instruction_);
  if (text.empty()) return;
  const Lock lock(stopped_);
  flush_output(scene(Phase::kBeforeInstruction));
  channel_.send(Reply{.text = std::move(text), .is_notice = true});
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
  if (flags_.interrupted) return Stop{.reason = Stop::Reason::kInterrupt};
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
  if (search_) search_->on_access(warp, access);
}

void Debugger::on_watch(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes) {
  if (search_) search_->on_watch(warp, instruction, lanes);
}

void Debugger::on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes,
                             std::byte* registers, const isa::Operand* operands) {
  if (search_) search_->on_collective(warp, collective, lanes, registers, operands);
}

void Debugger::on_exit(exec::Warp& warp, LaneMask lanes) {
  watchpoints_.note_exit(warp, lanes);
  const std::optional<unsigned> lane = lane_of(warp, orders_.step.thread);
  if (lane && has_lane(lanes, *lane) && !scan_) orders_.step.thread_exited = true;
}

void Debugger::on_allocate(const memory::AllocationPtr& allocation) {
  note_host_act();
  if (!on_worker() && settings_.history_bytes > 0) journal_.add(*allocation, latest_event_);
}

void Debugger::on_release(const memory::AllocationPtr& allocation) {
  note_host_act();
  freed_bytes_ += allocation->size;
}

void Debugger::on_host_synchronize(sched::Work& /*work*/) {
  note_host_act();
}

void Debugger::on_operation(sched::Operation& operation) {
  note_host_act();
  if (on_worker()) watchpoints_.note_outside_writer(operation.action.call);
  if (!is_copy_ && settings_.history_bytes > 0) journal_.add(operation, latest_event_);
}

void Debugger::on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) {
  note_host_act();
  if (!on_worker()) device_.add_host_work(work);
  if (sched::Grid* grid = as_grid(work)) {
    device_.add(*grid);
    on_launch(*grid);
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
  device_.remove(work);
}

void Debugger::on_process_exit() {
  const Lock wait_while_stopped(stopped_);
}

}  // namespace margay::debug
