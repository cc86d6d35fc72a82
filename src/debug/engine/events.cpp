// Stops in the middle of something: launches, refusals, faults and deadlocks.
#include <fmt/core.h>

#include <algorithm>

#include "debug/engine/debugger.h"
#include "debug/why/thread_log.h"
#include "exec/caller.h"
#include "exec/waits.h"

namespace margay::debug {

bool Debugger::heeds_events() const {
  return !is_copy_ || orders_.verb == Verb::kResume;
}

bool Debugger::catch_event(Breakpoint::Kind kind, const program::Kernel* kernel,
                           const std::function<std::string()>& describe) {
  const exec::Caller& caller = exec::Caller::current();
  std::optional<Thread> thread;
  if (caller.on_device()) thread = Thread::running(*caller.warp, *caller.instruction, caller.lane);
  std::vector<Hit> hits;
  {
    const Lock lock(stopped_);
    for (const Breakpoint& each : catchpoints_) {
      if (each.kind != kind) continue;
      if (!each.subject.empty() &&
          (kernel == nullptr || !name_matches(source_name(kernel->function.name()), each.subject)))
        continue;
      Scope scope = thread ? Scope(device_, *thread, thread->levels()[thread->user_level()]) : Scope(device_);
      Hit hit{.number = each.number, .frame = kUserFrame, .note = describe()};
      if (thread) hit.thread = thread->id();
      if (Condition(each).holds(scope, hit)) hits.push_back(std::move(hit));
    }
  }
  if (hits.empty()) return false;
  if (scan_) {
    for (Hit& hit : hits) hit.tick = now_.tick;
    if (thread) note_in_scan(std::move(hits));
  } else if (heeds_events()) {
    const std::optional<ThreadId> id = hits.front().thread;
    halt({.reason = Stop::Reason::kBreakpoint, .thread = id, .frame_number = kUserFrame, .hits = std::move(hits)},
         caller_phase());
  }
  return true;
}

Debugger::Phase Debugger::caller_phase() const {
  if (exec::Caller::current().on_device()) return Phase::kInsideInstruction;
  return on_worker() ? Phase::kBetweenWarps : Phase::kOnHost;
}

void Debugger::on_launch(sched::Grid& grid) {
  const exec::Origin& origin = *grid.origin;
  const exec::Caller& caller = exec::Caller::current();
  if (caller.on_device()) {
    begin_stopping_event(caller.warp, caller.instruction);
    grid.attachments.find_or_attach<LaunchedAt>().tick = now_.tick;
  }
  const auto id = static_cast<std::uint64_t>(origin.id);
  if (scan_ && scan_->step && caller.on_device() && id == orders_.step.thread.grid) {
    scan_->step->see_launch(Thread::running(*caller.warp, *caller.instruction, caller.lane), now_.tick);
  }
  catch_event(Breakpoint::Kind::kLaunch, origin.kernel, [&] {
    return fmt::format("Launch of {}<<<{}, {}>>> as grid {}.", source_name(origin.kernel->function.name()),
                       margay::to_string(origin.shape.grid), margay::to_string(origin.shape.block), id);
  });
}

void Debugger::on_failed_call(const sched::FailedCall& call) {
  if (call.kind != sched::FailureKind::kLaunch) return;
  const exec::Caller& caller = exec::Caller::current();
  if (caller.on_device()) begin_stopping_event(caller.warp, caller.instruction);
  const auto describe = [&] {
    const std::string kernel = call.kernel != nullptr ? source_name(call.kernel->function.name()) : "a kernel";
    return fmt::format("The launch of {} was refused with {}: {}.", kernel, error_name(call.failure.status),
                       call.failure.reason);
  };
  // The checkers make a finding of it.
  if (catch_event(Breakpoint::Kind::kRefusal, call.kernel, describe) || settings_.checking) return;
  if (!caller.on_device()) {
    stop_at_problem(describe(), std::nullopt, caller_phase());
  } else if (refused_sites_.insert(caller.place()).second) {
    stop_at_problem(describe(), id_of(*caller.warp, caller.lane), Phase::kInsideInstruction);
  }
}

void Debugger::stop_at_problem(std::string message, std::optional<ThreadId> thread, Phase phase,
                               const std::optional<Culprit>& culprit) {
  if (!heeds_events()) return;
  if (phase != Phase::kOnHost) stopped_in_instruction_ = true;
  halt({.reason = Stop::Reason::kProblem, .thread = thread, .frame_number = kUserFrame, .message = std::move(message)},
       phase, culprit);
}

exec::FaultResponse Debugger::on_fault(exec::Warp& warp, const exec::Fault& fault) {
  begin_stopping_event(&warp, fault.instruction);
  // The checkers report a bad access once for its line, and carry on.
  const bool is_access = is_bad_access(fault.kind);
  if (!stopped_in_instruction_ && !(is_access && settings_.checking)) {
    stop_at_problem(fmt::format("The kernel fails with {}: {}.", error_name(fault.status), fault.message),
                    id_of(warp, fault.lane), Phase::kInsideInstruction);
  }
  return exec::FaultResponse::kUnreported;
}

bool Debugger::on_deadlock(std::span<exec::Cluster* const> stuck) {
  const std::vector<exec::Standing> standings = exec::survey(stuck);
  if (standings.empty()) return false;
  const exec::Standing& first = standings.front();
  const card::LaunchShape& shape = first.origin->shape;
  std::string message = "deadlock: no thread can ever go on\n" + exec::describe(standings);
  if (message.ends_with('\n')) message.pop_back();
  stuck_.assign(stuck.begin(), stuck.end());
  warp_ = nullptr;
  begin_stopping_event(nullptr, nullptr);
  end_event();
  stop_at_problem(message,
                  ThreadId{static_cast<std::uint64_t>(first.origin->id), shape.grid.rank_of(first.first_block),
                           static_cast<std::uint32_t>(shape.block.rank_of(first.first_thread))},
                  Phase::kBetweenWarps);
  return false;
}

}  // namespace margay::debug
