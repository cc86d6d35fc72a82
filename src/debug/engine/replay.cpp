// The tasks of a copy: to scan the past, to stop at a moment of it, or to run on from there.
#include <unistd.h>

#include <algorithm>

#include "debug/engine/debugger.h"

namespace margay::debug {

void Debugger::begin_task(ReplayTask task) {
  // The checkpoint closed the old descriptor, and its number may be the new one's.
  channel_.socket().release();
  channel_ = std::move(task.channel);
  is_copy_ = true;
  adopt(std::move(task.request));
  if (orders_.verb != Verb::kScan) return;
  scan_ = Scan{.first_bytes = watchpoints_.with_current_bytes(orders_.breakpoints)};
  if (orders_.step.motion != Motion::kContinue) scan_->step.emplace(orders_.step);
}

void Debugger::end_task(Reply reply) const {
  channel_.send(std::move(reply));
  channel_.receive_request();  // the word to end
  _exit(0);
}

void Debugger::replay() {
  if (scan_) {
    scan(*scan_);
    return;
  }
  if (orders_.verb == Verb::kSeek) {
    if (now_.tick < orders_.until) return;
    halt(orders_.stop.value_or(Stop{}), Phase::kBeforeInstruction);
  } else if (now_.tick > orders_.now && may_stop()) {
    if (std::optional<Stop> stop = find_stop()) halt(std::move(*stop), Phase::kBeforeInstruction);
  }
  if (now_.tick >= orders_.until) end_task({.step = orders_.step});
}

void Debugger::note_in_scan(std::vector<Hit> hits) {
  std::optional<Stop>& last = scan_->last_hit;
  for (Hit& hit : hits) {
    if (hit.expired || hit.tick >= orders_.now || (last && hit.tick < last->tick)) continue;
    if (!last || hit.tick > last->tick) {
      last =
          Stop{.reason = Stop::Reason::kBreakpoint, .tick = hit.tick, .thread = hit.thread, .frame_number = hit.frame};
    }
    last->hits.push_back(std::move(hit));
  }
}

void Debugger::scan(Scan& scan) {
  if (may_stop()) {
    // What lies between here and where the search began has not been looked at.
    if (interrupted_) end_task({.stop = Stop{.reason = Stop::Reason::kInterrupt, .tick = now_.tick}});
    note_in_scan(find_hits());
    const std::optional<Thread> thread = scan.step ? stepped_thread() : std::nullopt;
    if (scan.step && thread) scan.step->see(*thread, now_.tick, now_.tick < orders_.now);
  }
  if (now_.tick < orders_.until) return;
  std::vector<Hit> by_host;
  watchpoints_.check_against_later(now_.tick, by_host);
  note_in_scan(std::move(by_host));
  std::optional<Stop> stop = scan.step ? scan.step->result() : std::nullopt;
  if (scan.last_hit && (!stop || stop->tick <= scan.last_hit->tick)) stop = scan.last_hit;
  end_task({.stop = std::move(stop), .breakpoints = scan.first_bytes, .trail = now_.trail});
}

}  // namespace margay::debug
