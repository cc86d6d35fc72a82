#include "cli/debug/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "debug/values/format.h"
#include "hostcode/user_code.h"

namespace margay::cli {

namespace {

using debug::Motion;
using debug::Reply;
using debug::Request;
using debug::Verb;
using Reason = debug::Stop::Reason;

// The breakpoint by which a step on the host enters a kernel. The user's are numbered from 1.
constexpr unsigned kKernelEntry = 0;

bool is_about_frame(const Request& request) {
  return (request.verb >= Verb::kEvaluate && request.verb <= Verb::kHostCommand) ||
         (request.verb == Verb::kWhy && !request.subject);
}

// In a function for both sides, such a breakpoint is meant for the device alone.
bool asks_about_device_threads(const debug::Breakpoint& breakpoint) {
  constexpr std::array kNames = {"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize", "$lane", "$warp"};
  const std::string text = breakpoint.condition + " " + breakpoint.message.substr(breakpoint.message.rfind('"') + 1);
  return std::ranges::any_of(kNames, [&](const char* name) { return text.find(name) != std::string::npos; });
}

}  // namespace

DebugSession::DebugSession(const Arguments& arguments)
    : inferior(arguments),
      sources(inferior.launch().path),
      host_(inferior.launch().path, sources, !arguments.has("no-check")) {
  inferior.host = &host_;
  host_.on_attachment = Inferior::note_gdb;
  host_.on_notice = [this](const std::string& text) { inferior.on_notice(text); };
}

DebugSession::~DebugSession() {
  inferior.kill();  // while gdb is still there
}

// gdb takes a while to start, so it is asked only if the device has no code just there, or the function is for both.
void DebugSession::find_place(UserBreakpoint& breakpoint) {
  const debug::LineSpec spec = debug::LineSpec::parse(breakpoint.subject);
  const auto is_exact = [&](const debug::SourceLine& place) { return spec.line == 0 || place.line == spec.line; };
  const std::optional<debug::SourceLine> in_device = breakpoint.place = sources.find(spec);
  const bool is_devices = in_device && is_exact(*in_device);
  if (spec.function == debug::LineSpec::kEveryKernel || spec.file.ends_with(".py")) return;
  if (is_devices && !sources.is_for_host_too(*in_device)) return;
  std::optional<debug::SourceLine> in_host;
  try {
    in_host = host_.find(breakpoint.subject);
  } catch (const Error& error) {
    breakpoint.host_trouble = error.what();
  }
  // Device code that is loaded later may have the place too, unless it is in a file of the program's own.
  const auto has_file = [&](const std::string& path) { return in_host && in_host->file == path; };
  const bool knows_device = std::ranges::any_of(sources.files(), has_file);
  if (!in_host || (!is_exact(*in_host) && (in_device || !knows_device))) return;
  if (in_host->line == 0 && !sources.has_code()) return;  // some function of an interpreter's
  breakpoint.on_host = true;
  breakpoint.on_device = is_devices || !sources.has_code();
  if (!is_devices) breakpoint.place = in_host;
}

UserBreakpoint& DebugSession::add(UserBreakpoint breakpoint) {
  if (breakpoint.kind == debug::Breakpoint::Kind::kCode) find_place(breakpoint);
  if (!breakpoint.condition.empty() && breakpoint.on_device) debug::parse_expression(breakpoint.condition);
  if (!breakpoint.message.empty()) {
    debug::format_message(breakpoint.message, [&](std::string_view expression, char /*letter*/) {
      if (breakpoint.on_device) debug::parse_expression(expression);
      return "0";
    });
  }
  if (breakpoint.is_watch() && !breakpoint.target) {
    debug::parse_expression(breakpoint.subject);
    if (inferior.alive()) breakpoint.target = ask(Verb::kWatchTarget, breakpoint.subject).target;
  }
  breakpoint.number = ++last_number_;
  return breakpoints[last_number_] = std::move(breakpoint);
}

Request DebugSession::with_breakpoints(Request request) {
  std::vector<debug::Breakpoint> for_host;
  for (const auto& [number, breakpoint] : breakpoints) {
    if (breakpoint.enabled && breakpoint.on_device) request.breakpoints.push_back(breakpoint);
    if (breakpoint.on_device && asks_about_device_threads(breakpoint)) continue;
    if (breakpoint.enabled && breakpoint.on_host) for_host.push_back(breakpoint);
  }
  host_.set_breakpoints(std::move(for_host));
  return request;
}

void DebugSession::forget_frame_watches() {
  std::erase_if(breakpoints, [](const auto& each) { return each.second.target && each.second.target->depth > 0; });
}

std::optional<Halt> DebugSession::run() {
  forget_frame_watches();
  for (auto& [number, breakpoint] : breakpoints) breakpoint.hits = 0;
  inferior.kill();
  return settle(inferior.start(with_breakpoints({})), {});
}

std::optional<Halt> DebugSession::resume(Motion motion, bool reverse, std::optional<debug::ThreadId> thread) {
  if (!inferior.alive()) throw Error("The program is not being run.");
  Request request{.frame = frame, .thread = thread, .step = {.motion = motion}, .reverse = reverse};
  const bool moves_host = is_on_host() && !thread;
  if (moves_host && reverse && motion != Motion::kContinue)
    throw Error("The host cannot step back. `reverse-continue` and `why` lead into the device's past.");
  if (moves_host && !reverse) {
    const std::vector<debug::Frame> calls =
        motion != Motion::kContinue ? host_calls(request) : std::vector<debug::Frame>();
    request = {};
    if (motion == Motion::kStep)
      request.breakpoints.push_back({.number = kKernelEntry, .subject = std::string(debug::LineSpec::kEveryKernel)});
    const Request whole = with_breakpoints(request);
    host_.resume(motion, frame, calls);
    return settle(inferior.send(whole), request);
  }
  const Request whole = with_breakpoints(request);
  if (motion == Motion::kContinue && !reverse && !stop_.in_past) host_.abandon_step();
  return settle(inferior.send(whole), request);
}

std::optional<Halt> DebugSession::visit(const debug::Stop& stop) {
  return settle(ask_device({.verb = Verb::kVisit, .stop = stop}), {});
}

void DebugSession::detach() {
  if (!inferior.alive()) throw Error("The program is not being run.");
  host_.detach();
  inferior.send({.verb = Verb::kDetach});
}

void DebugSession::take_in_host(debug::Stop& stop) {
  const bool interrupts_host = stop.reason == Reason::kInterrupt && !stop.thread && host_.is_attached();
  if (interrupts_host) host_.interrupt();
  stopped_by_gdb_ = stop.reason == Reason::kWithHost || interrupts_host;
  if (stopped_by_gdb_) host_.describe(stop);
}

std::optional<Halt> DebugSession::settle(std::optional<Reply> reply, Request request) {
  for (; reply; reply = inferior.send(with_breakpoints(request))) {
    if (!reply->stop) throw Error(reply->error);
    debug::Stop& stop = *reply->stop;
    take_in_host(stop);
    const bool has_entered = std::ranges::count(stop.hits, kKernelEntry, &debug::Hit::number) > 0;
    Halt halt = count_hits(std::move(stop), stopped_by_gdb_ || request.step.motion == Motion::kContinue);
    if (has_entered && halt.causes.empty()) {
      request.breakpoints.clear();
      // A step passes over a library's kernels, as it does over its functions.
      if (halt.stop.frame && hostcode::is_user_file(halt.stop.frame->file)) halt.stop.reason = Reason::kStep;
    }
    if (halt.stop.reason == Reason::kBreakpoint && halt.causes.empty()) {
      if (stopped_by_gdb_) host_.resume(Motion::kContinue);
      continue;
    }
    frame = halt.stop.frame_number;
    stop_ = halt.stop;
    return halt;
  }
  forget_frame_watches();
  return std::nullopt;
}

Halt DebugSession::count_hits(debug::Stop stop, bool may_ignore) {
  std::vector<debug::Hit> hits = std::exchange(stop.hits, {});
  Halt halt{std::move(stop)};
  for (debug::Hit& hit : hits) {
    const auto found = breakpoints.find(hit.number);
    if (found == breakpoints.end()) continue;
    UserBreakpoint& breakpoint = found->second;
    ++breakpoint.hits;
    if (may_ignore && breakpoint.to_ignore > 0 && !hit.expired) {
      --breakpoint.to_ignore;
      continue;
    }
    halt.causes.push_back(breakpoint);
    if (breakpoint.temporary || hit.expired) breakpoints.erase(found);
    halt.stop.hits.push_back(std::move(hit));
  }
  return halt;
}

Reply DebugSession::ask(Verb verb, std::string text, std::string letters) {
  return ask({.verb = verb, .text = std::move(text), .letters = std::move(letters), .frame = frame});
}

std::vector<debug::Frame> DebugSession::host_calls(const Request& request) {
  // An interrupt that found the device idle has left the host running, until someone looks at it.
  if (is_on_host() && stop_.reason == Reason::kInterrupt && !stopped_by_gdb_) {
    host_.interrupt();
    stopped_by_gdb_ = true;
  }
  const bool wants_any = request.verb == Verb::kHostCommand;
  if (stopped_by_gdb_ || (!is_on_host() && request.frame == 0 && !wants_any)) return {};
  std::vector<debug::Frame> frames = ask_device({.verb = Verb::kBacktrace, .thread = request.thread}).frames;
  auto first = frames.begin() + std::min<std::ptrdiff_t>(request.frame, std::ssize(frames));
  if (wants_any) first = std::find_if(first, frames.end(), [](const auto& each) { return each.host_thread != 0; });
  frames.erase(frames.begin(), first != frames.end() && first->host_thread != 0 ? first : frames.end());
  if (!frames.empty() && stop_.in_past) throw Host::Unreachable("The host's past is not kept, only the device's.");
  return frames;
}

Reply DebugSession::ask(const Request& request) {
  const bool wants_hosts_frames = request.verb == Verb::kBacktrace && is_on_host() && (stopped_by_gdb_ || !stop_.frame);
  if (!inferior.alive() || !(is_about_frame(request) || wants_hosts_frames)) return ask_device(request);
  try {
    const std::vector<debug::Frame> calls = host_calls(request);
    if (stopped_by_gdb_ || (!calls.empty() && !wants_hosts_frames) || request.verb == Verb::kHostCommand)
      return host_.answer(request, calls, std::bind_front(&DebugSession::ask_device, this));
  } catch (const Host::Unreachable& trouble) {
    // The device's global variables can still be seen.
    const std::optional<Reply> reply = request.verb != Verb::kHostCommand ? inferior.send(request) : std::nullopt;
    if (reply && reply->error.empty()) return *reply;
    throw;
  }
  return ask_device(request);
}

Reply DebugSession::ask_device(const Request& request) {
  std::optional<Reply> reply = inferior.alive() ? inferior.send(request) : std::nullopt;
  if (!reply) throw Error("The program is not being run.");
  if (!reply->error.empty()) throw Error(reply->error);
  return std::move(*reply);
}

}  // namespace margay::cli
