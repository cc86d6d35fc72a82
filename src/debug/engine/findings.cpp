// Stops at the checkers' findings: where they are made, or back at the access if its thread has moved on since.
#include <fmt/core.h>

#include "check/finding.h"
#include "debug/engine/debugger.h"

namespace margay::debug {
namespace {

ThreadId thread_at(const check::Place& place) {
  const card::LaunchShape& shape = place.origin->shape;
  return {static_cast<std::uint64_t>(place.origin->id), shape.grid.rank_of(place.block),
          static_cast<std::uint32_t>(shape.block.rank_of(place.thread))};
}

std::string describe(const check::Place& place) {
  if (place.on_device()) {
    const program::SourceFrame frame = program::user_frame(place.code);
    const std::string where = to_string(SourceLine{frame.file, frame.line, frame.function});
    return place.origin ? fmt::format("{}, {} of grid {}", where, exec::describe_thread(place.thread, place.block),
                                      thread_at(place).grid)
                        : where;
  }
  const std::optional<hostcode::Frame> frame = place.host_stack.user_frame();
  return frame ? to_string(SourceLine{frame->file, frame->line, frame->function}) + ", on the host" : "on the host";
}

std::string describe(const check::Finding& finding) {
  std::string text = fmt::format("{}: {}", to_string(finding.kind), finding.message);
  for (const check::Location& location : finding.locations) {
    if (location.place.known()) text += fmt::format("\n  {}: {}", location.role, describe(location.place));
  }
  for (const std::string& detail : finding.details) text += "\n  " + detail;
  return finding.hint.empty() ? text : text + "\n  hint: " + finding.hint;
}

// The location to go back to, if any. Where the host is at fault, the device's locations are only background.
const check::Location* earlier_cause(const check::Finding& finding) {
  for (const check::Location& location : finding.locations) {
    const bool counts = &location == &finding.locations.front() || location.role == "origin";
    if (counts && location.place.on_device() && location.place.origin) return &location;
  }
  return nullptr;
}

Culprit culprit_at(const check::Place& place) {
  const program::Function& function = *place.code.instruction->site->function;
  return {thread_at(place), std::string(function.name()), function.code().index_of(*place.code.instruction)};
}

// The running group's note of its place is at an instruction while tracers hear of it, and then just past it.
bool is_running_at(const Thread& thread, const program::Instruction* instruction) {
  const exec::Group& running = thread.warp->running();
  return has_lane(running.lanes, thread.lane) && (running.next == instruction || running.next == instruction + 1);
}

}  // namespace

void Debugger::on_finding(const check::Finding& finding) {
  if (finding.kind == check::Kind::kDeadlock) return;  // on_deadlock stops
  // These come to light when it is too late to look.
  if (finding.kind == check::Kind::kLeak || finding.kind == check::Kind::kUncheckedError) {
    const Lock lock(stopped_);
    if (!is_copy_) channel_.send(Reply{.text = describe(finding) + "\n", .is_notice = true});
    return;
  }
  const exec::Caller& caller = exec::Caller::current();
  const Scene still = on_worker() ? scene(Phase::kBetweenWarps) : Scene{.device = device_};
  const program::Instruction* running = caller.on_device() ? caller.instruction : nullptr;
  std::optional<ThreadId> focus;
  bool is_there = false;
  // Of the two sides of a race, the one that is running.
  for (const check::Location& location : finding.locations) {
    if (!location.place.on_device() || !location.place.origin) continue;
    const program::Instruction* const instruction = location.place.code.instruction;
    const std::optional<Thread> thread = still.find(thread_at(location.place));
    const bool runs = thread && thread->warp == warp_ && is_running_at(*thread, instruction);
    if (runs || (thread && !focus)) focus = thread->id();
    is_there = is_there || runs || (thread && thread->instruction == instruction);
    if (!runs) continue;
    running = instruction;
    break;
  }
  // One that an operation makes is no event, since a replay may not have that operation.
  if (focus || running != nullptr) {
    begin_stopping_event(running != nullptr ? warp_ : nullptr, running);
  } else if (on_worker()) {
    warp_ = nullptr;
  }
  // A NaN is reported when it is stored, and is best looked at where it was made.
  const bool is_late = !is_there || finding.kind == check::Kind::kNanProduced;
  const check::Location* const cause = is_late ? earlier_cause(finding) : nullptr;
  stop_at_problem(describe(finding), focus, running != nullptr ? Phase::kInsideInstruction : caller_phase(),
                  cause != nullptr ? std::optional(culprit_at(cause->place)) : std::nullopt);
}

}  // namespace margay::debug
