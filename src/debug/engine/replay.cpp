// The tasks of a copy: to search the past, to stop at a moment of it, or to run on from there.
#include <unistd.h>

#include <algorithm>

#include "debug/engine/debugger.h"
#include "debug/why/searches.h"

namespace margay::debug {

void Debugger::begin_task(ReplayTask task) {
  // The checkpoint closed the old descriptor, and its number may be the new one's.
  channel_.socket().release();
  channel_ = std::move(task.channel);
  is_copy_ = true;
  adopt(std::move(task.request));
  const Verb verb = orders_.verb;
  if (verb == Verb::kFindCulprit) search_ = search_for_culprit(*orders_.culprit, now_.tick);
  if (verb == Verb::kFindWriter) search_ = search_for_writer(*orders_.subject, device_, now_.tick);
  if (verb == Verb::kFollowThread) search_ = search_in_thread(*orders_.subject, device_, now_.tick);
  if (verb != Verb::kScan) return;
  scan_ = Scan{.first_bytes = watchpoints_.with_current_bytes(orders_.breakpoints)};
  if (orders_.step.motion != Motion::kContinue) scan_->step.emplace(orders_.step);
}

void Debugger::end_task(Reply reply) {
  const Lock lock(stopped_);
  reply.trail = now_.trail;
  channel_.send(std::move(reply));
  channel_.receive_request();  // the word to end
  _exit(0);
}

void Debugger::replay(LaneMask active) {
  if (flags_.interrupted && (scan_ || search_)) {
    // What lies between here and where the search began has not been looked at.
    end_task({.stop = Stop{.reason = Stop::Reason::kInterrupt, .tick = now_.tick}});
  }
  if (search_) {
    // What the era's last instruction does counts, unless the search is for what came before it.
    if (now_.tick > orders_.until || now_.tick >= orders_.now) end_task(search_->result());
    search_->on_instruction(*warp_, *instruction_, active);
    return;
  }
  if (scan_) {
    scan_instruction();
  } else if (orders_.verb == Verb::kSeek) {
    if (now_.tick >= orders_.until) halt(orders_.stop.value_or(Stop{}), Phase::kBeforeInstruction);
  } else if (now_.tick > orders_.now && may_stop()) {
    if (std::optional<Stop> stop = find_stop()) halt(std::move(*stop), Phase::kBeforeInstruction);
  }
  end_if_due();
}

void Debugger::end_if_due() {
  if (now_.tick < orders_.until || orders_.verb == Verb::kSeek) return;
  if (search_) end_task(search_->result());
  if (scan_) end_task(result_of_scan());
  std::vector<Hit> hits;
  watchpoints_.finish(hits);
  if (!hits.empty()) {
    const std::optional<ThreadId> writer = hits.front().thread;
    halt({.reason = Stop::Reason::kBreakpoint, .thread = writer, .frame_number = kUserFrame, .hits = std::move(hits)},
         Phase::kBetweenWarps);
  }
  end_task({.step = orders_.step});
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

void Debugger::scan_instruction() {
  if (!may_stop()) return;
  note_in_scan(find_hits());
  const std::optional<Thread> thread = scan_->step ? stepped_thread() : std::nullopt;
  if (thread) scan_->step->see(*thread, now_.tick, now_.tick < orders_.now);
}

Reply Debugger::result_of_scan() {
  std::vector<Hit> last_hits;
  watchpoints_.finish(last_hits);
  watchpoints_.check_against_later(last_hits);
  note_in_scan(std::move(last_hits));
  std::optional<Stop> stop = scan_->step ? scan_->step->result() : std::nullopt;
  if (scan_->last_hit && (!stop || stop->tick <= scan_->last_hit->tick)) stop = scan_->last_hit;
  return {.stop = std::move(stop), .breakpoints = scan_->first_bytes};
}

}  // namespace margay::debug
