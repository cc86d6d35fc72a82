// Stops at the checkers' findings.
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

}  // namespace

void Debugger::on_finding(const check::Finding& finding) {
  if (finding.kind == check::Kind::kDeadlock || !heeds_events()) return;  // on_deadlock stops
  // These come to light when it is too late to look.
  if (finding.kind == check::Kind::kLeak || finding.kind == check::Kind::kUncheckedError) {
    const Lock lock(stopped_);
    if (!is_copy_) channel_.send(Reply{.text = describe(finding) + "\n", .is_notice = true});
    return;
  }
  Phase phase = caller_phase();
  std::optional<ThreadId> focus;
  const Scene still = scene(on_worker() ? Phase::kBetweenWarps : Phase::kOnHost);
  // Of the two sides of a race, the one that is running.
  for (const check::Location& location : finding.locations) {
    if (!location.place.on_device() || !location.place.origin) continue;
    const std::optional<Thread> thread = still.find(thread_at(location.place));
    const bool runs = thread && thread->warp == warp_ && location.place.code.instruction == instruction_;
    if (runs || (thread && !focus)) focus = thread->id();
    if (!runs) continue;
    phase = Phase::kInsideInstruction;
    break;
  }
  stop_at_problem(describe(finding), focus, phase);
}

}  // namespace margay::debug
