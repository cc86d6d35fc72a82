// Standing still, and doing as the front end asks until it says to go on.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/diagnostics.h"
#include "debug/engine/debugger.h"
#include "debug/why/chain.h"
#include "sched/worker.h"

namespace margay::debug {
namespace {

constexpr const char* kNoHistory = "There is no history, because of --no-history.";

}  // namespace

// So that what was printed before a stop is seen before it.
void Debugger::flush_output(const Scene& scene) {
  if (ftrylockfile(stdout) != 0) return;
  funlockfile(stdout);
  if (!scene.clusters.empty()) sched::Grid::of(scene.clusters.front()->launch()).gpu().printf_buffer.flush();
  (void)std::fflush(stdout);
}

Scene Debugger::scene(Phase phase) const {
  Scene scene{.device = device_};
  if (phase == Phase::kOnHost) {
    scene.host_stack = hostcode::Stack::capture();
    return scene;
  }
  if (environment_ != nullptr) scene.clusters = static_cast<sched::Worker*>(environment_)->clusters();
  for (exec::Cluster* cluster : stuck_) {
    if (std::ranges::find(scene.clusters, cluster) == scene.clusters.end()) scene.clusters.push_back(cluster);
  }
  if (phase != Phase::kBetweenWarps) {
    scene.warp = warp_;
    scene.instruction = instruction_;
  }
  return scene;
}

void Debugger::halt(Stop stop, Phase phase, const std::optional<Culprit>& culprit) {
  const Lock lock(stopped_);
  stand_still(std::move(stop), phase, culprit);
}

void Debugger::allow_change() {
  if (is_copy_) throw Error("The past cannot be changed. Go on to the present first.");
  // A replay would not make the change.
  host_acted_ = true;
  attention_ = true;
}

void Debugger::stand_still(Stop stop, Phase phase, const std::optional<Culprit>& culprit) {
  if (detached_) return;
  ++stops_;
  if (phase == Phase::kOnHost) attention_ = true;  // which holds the worker
  const bool is_in_turn = phase != Phase::kOnHost && warp_ != nullptr;
  const Moment present = is_in_turn ? now_ : Moment{{latest_event_, Tick::kLast}, latest_trail_};
  history_.set_present(present);
  stop.tick = present.tick;
  Scene seen = scene(phase);
  if (!is_copy_) flush_output(seen);
  const bool has_returned = phase == Phase::kBeforeInstruction && orders_.verb == Verb::kResume &&
                            orders_.step.motion == Motion::kFinish && stop.reason == Stop::Reason::kStep &&
                            stop.message.empty();
  Standstill still{std::move(stop), phase, Inspector(std::move(seen), [this] { allow_change(); })};
  still.is_late = culprit && !is_copy_ && show_culprit(still.stop, *culprit);
  if (!still.is_late) show(still, has_returned);
  while (std::optional<Request> request = channel_.receive_request()) {
    if (request->verb == Verb::kKill) break;
    try {
      if (obey(std::move(*request), still)) return;
    } catch (const Error& error) {
      channel_.send(Reply{.error = error.what()});
    }
  }
  _exit(is_copy_ ? 0 : 128 + SIGKILL);  // so that no result file takes the run for a whole one
}

bool Debugger::show_culprit(Stop& stop, const Culprit& culprit) {
  try {
    Request task{.verb = Verb::kFindCulprit, .culprit = culprit};
    const std::optional<Reply> found =
        history_.search(task, {}, stop.tick, [](const Reply& reply) { return reply.stop.has_value(); });
    if (!found) throw Error(settings_.history_bytes == 0 ? kNoHistory : "The history does not reach back that far.");
    Stop earlier = stop;
    earlier.tick = found->stop->tick;
    earlier.thread = found->stop->thread;
    earlier.message += "\nThis came to light later, so margay has gone back to where it began.";
    channel_.send(history_.visit(std::move(earlier)));
    return true;
  } catch (const Error& error) {
    stop.message += "\nMargay cannot go back to where it began. " + std::string(error.what());
    return false;
  }
}

// Compiled code has the registers in a form of its own, so a problem that it meets is shown by a copy that interprets.
void Debugger::show(Standstill& still, bool has_returned) {
  Stop stop = still.stop;
  if (still.phase == Phase::kInsideInstruction && is_in_compiled_code(warp_->frame())) {
    try {
      if (is_copy_) throw Error("A replay has no history of its own.");
      channel_.send(history_.visit(stop));
      return;
    } catch (const Error&) {
      stop.message += "\nThis is compiled code, whose registers cannot be shown. To see them, debug with --no-jit.";
    }
  }
  announce(std::move(stop), still.inspector, has_returned);
}

void Debugger::announce(Stop stop, Inspector& inspector, bool has_returned) const {
  try {
    inspector.arrive(stop);
    if (has_returned) stop.returned = inspector.returned_value();
  } catch (const Error& error) {
    stop.message += error.what();
  }
  channel_.send(Reply{.stop = std::move(stop)});
}

Reply Debugger::answer(const Request& request, Standstill& still) {
  switch (request.verb) {
    case Verb::kVisit:
      return history_.visit(request.stop.value_or(Stop{}));
    case Verb::kWhy:
      return explain(request, still);
    case Verb::kMirror:
      if (request.target) still.mirror.show(device_.space(), Address(request.target->address.value_or(0)));
      if (!request.target) still.mirror.take_back([this] { allow_change(); });
      return {};
    default:
      return history_.visited() ? history_.ask(request) : still.inspector.answer(request);
  }
}

// The searches end the copy that stands in the past, so another takes its place.
Reply Debugger::explain(const Request& request, Standstill& still) {
  if (settings_.history_bytes == 0) throw Error(kNoHistory);
  const std::optional<Stop> visited = history_.visited();
  Subject subject;
  if (request.subject) {
    subject = *request.subject;
  } else {
    Request question = request;
    question.verb = Verb::kSubject;
    const Reply found = answer(question, still);
    if (!found.subject) throw Error(found.error);
    subject = *found.subject;
    subject.before = visited ? visited->tick : still.stop.tick;
  }
  Reply reply;
  try {
    reply.links = find_chain(subject, history_, journal_);
  } catch (const Error& error) {
    reply.error = error.what();
  }
  flags_.interrupted = false;
  if (visited) history_.visit(*visited);
  return reply;
}

bool Debugger::obey(Request request, Standstill& still) {
  if (request.verb == Verb::kDetach) {
    history_.return_to_present();
    detached_ = true;
    post({});
    return true;
  }
  if (request.verb != Verb::kResume) {
    channel_.send(answer(request, still));
    return false;
  }
  if (!is_copy_) {
    if (request.step.motion != Motion::kContinue) {
      Reply begun = answer(
          {.verb = Verb::kBeginStep, .frame = request.frame, .thread = request.thread, .step = request.step}, still);
      if (!begun.step) throw Error(begun.error);
      request.step = std::move(*begun.step);
    }
    if (request.reverse) {
      if (settings_.history_bytes == 0) throw Error(kNoHistory);
      channel_.send(history_.go_back(request));
      return false;
    }
    if (history_.visited() && !go_forward(request, still)) return false;
  }
  if (still.phase == Phase::kOnHost) {
    post(std::move(request));
    return true;
  }
  posted_.reset();
  adopt(std::move(request));
  if (warp_ != nullptr) set_traced(*warp_, true);
  // A watchpoint on registers takes its first look.
  std::vector<Hit> none;
  if (still.phase == Phase::kBeforeInstruction) watchpoints_.check(*warp_, *instruction_, now_.tick, none);
  return true;
}

bool Debugger::go_forward(Request& request, Standstill& still) {
  const bool was_earlier = history_.visited()->tick < still.stop.tick;
  const bool stops_again = still.stop.reason == Stop::Reason::kWithHost ||
                           (still.stop.reason == Stop::Reason::kProblem && was_earlier && !still.is_late);
  Reply reply = history_.go_forward(request);
  if (reply.stop && (reply.stop->in_past || still.phase != Phase::kBeforeInstruction)) {
    channel_.send(std::move(reply));
  } else if (reply.stop) {
    history_.return_to_present();
    announce(std::move(*reply.stop), still.inspector, false);
  } else if (stops_again) {
    show(still, false);
  } else {
    request.step = reply.step.value_or(request.step);
    return true;
  }
  return false;
}

}  // namespace margay::debug
