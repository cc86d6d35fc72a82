// Standing still, and doing as the front end asks until it says to go on.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <csignal>
#include "base/diagnostics.h"
#include "debug/engine/debugger.h"
#include "sched/worker.h"

namespace margay::debug {
namespace {

// So that what was printed before a stop is seen before it.
void flush_output(const Scene& scene) {
  if (ftrylockfile(stdout) != 0) return;
  funlockfile(stdout);
  if (!scene.clusters.empty()) sched::Grid::of(scene.clusters.front()->launch()).gpu().printf_buffer.flush();
  (void)std::fflush(stdout);
}

}  // namespace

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

void Debugger::halt(Stop stop, Phase phase) {
  const Lock lock(stopped_);
  if (detached_) return;
  if (phase == Phase::kOnHost) attention_ = true;  // which holds the worker
  Scene still = scene(phase);
  if (!is_copy_) flush_output(still);
  Inspector inspector(std::move(still), [this] {
    if (is_copy_) throw Error("The past cannot be changed. Go on to the present first.");
    // A replay would not make the change.
    host_acted_ = true;
    attention_ = true;
  });
  stop.tick = now_.tick;
  const bool has_returned = phase == Phase::kBeforeInstruction && orders_.verb == Verb::kResume &&
                            orders_.step.motion == Motion::kFinish && stop.reason == Stop::Reason::kStep &&
                            stop.message.empty();
  announce(stop, inspector, has_returned);
  while (std::optional<Request> request = channel_.receive_request()) {
    if (request->verb == Verb::kKill) break;
    try {
      if (obey(std::move(*request), inspector, stop, phase)) return;
    } catch (const Error& error) {
      channel_.send(Reply{.error = error.what()});
    }
  }
  _exit(is_copy_ ? 0 : 128 + SIGKILL);  // so that no result file takes the run for a whole one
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

bool Debugger::obey(Request request, Inspector& inspector, const Stop& present, Phase phase) {
  const auto ask = [&](const Request& question) {
    return history_.in_past() ? history_.ask(question) : inspector.answer(question);
  };
  if (request.verb == Verb::kDetach) {
    history_.return_to_present();
    detached_ = true;
    post({});
    return true;
  }
  if (request.verb != Verb::kResume) {
    channel_.send(ask(request));
    return false;
  }
  if (!is_copy_) {
    if (request.step.motion != Motion::kContinue) {
      Reply begun =
          ask({.verb = Verb::kBeginStep, .frame = request.frame, .thread = request.thread, .step = request.step});
      if (!begun.step) throw Error(begun.error);
      request.step = std::move(*begun.step);
    }
    if ((request.reverse || history_.in_past()) && !travel(request, inspector, present, phase)) return false;
  }
  if (phase == Phase::kOnHost) {
    post(std::move(request));
    return true;
  }
  posted_.reset();
  adopt(std::move(request));
  // A watchpoint on registers takes its first look.
  std::vector<Hit> none;
  if (phase == Phase::kBeforeInstruction) watchpoints_.check(*warp_, *instruction_, now_.tick, none);
  return true;
}

bool Debugger::travel(Request& request, Inspector& inspector, const Stop& present, Phase phase) {
  const bool began_instruction = phase != Phase::kBeforeInstruction;
  if (request.reverse) {
    if (!settings_.keeps_history) throw Error("There is no history, because of --no-history.");
    channel_.send(history_.go_back(request, now_, now_.tick + (began_instruction ? 1 : 0)));
    return false;
  }
  Reply reply = history_.go_forward(request, now_);
  if (reply.stop && (reply.stop->tick < now_.tick || began_instruction)) {
    channel_.send(std::move(reply));
  } else if (reply.stop) {
    history_.return_to_present();
    announce(std::move(*reply.stop), inspector, false);
  } else if (present.reason == Stop::Reason::kProblem) {
    announce(present, inspector, false);
  } else {
    request.step = reply.step.value_or(request.step);
    return true;
  }
  return false;
}

}  // namespace margay::debug
