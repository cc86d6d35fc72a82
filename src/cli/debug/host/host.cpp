// Attaching, breakpoints, stops and steps.
#include "cli/debug/host/host.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/debug/host/gdb.h"
#include "debug/symbols/module_info.h"
#include "session/files.h"

namespace margay::cli {
namespace {

using debug::Motion;
using session::Json;
using Reason = debug::Stop::Reason;

// It tells what a dprintf prints from all else that gdb says.
constexpr std::string_view kMessageMark = "[margay dprintf]";

constexpr std::array kSignalRules = {"handle all nostop noprint pass", "handle SIGINT nostop noprint pass",
                                     "handle SIGABRT SIGBUS SIGFPE SIGILL stop"};
// The checkers watch memory by protecting it, and raise this signal for a fault that is the program's own.
constexpr const char* kRuleWithCheckers = "handle SIGPWR stop nopass";
constexpr const char* kRuleWithoutCheckers = "handle SIGSEGV stop";

std::string_view command_for(Motion motion) {
  static const std::map<Motion, std::string_view> kCommands = {{Motion::kContinue, "-exec-continue"},
                                                               {Motion::kStep, "-exec-step"},
                                                               {Motion::kNext, "-exec-next"},
                                                               {Motion::kUntil, "-exec-until"},
                                                               {Motion::kFinish, "-exec-finish"},
                                                               {Motion::kStepInstruction, "-exec-step-instruction"},
                                                               {Motion::kNextInstruction, "-exec-next-instruction"}};
  return kCommands.at(motion);
}

std::string insertion_of(const debug::Breakpoint& breakpoint) {
  const std::string condition = breakpoint.condition.empty() ? "" : "-c " + gdb_quoted(breakpoint.condition);
  return fmt::format("-break-insert -f {} -- {}", condition, gdb_quoted(breakpoint.subject));
}

std::string describe_other_stop(const Json& event) {
  if (event.value("signal-name", "") == "SIGPWR") return "Program received signal SIGSEGV, Segmentation fault.";
  if (event.contains("signal-name")) {
    return fmt::format("Program received signal {}, {}.", event.value("signal-name", ""),
                       event.value("signal-meaning", ""));
  }
  if (event.contains("wpt")) {
    const Json change = event.value("value", Json::object());
    return fmt::format("gdb's watchpoint: {}\n\nOld value = {}\nNew value = {}", event["wpt"].value("exp", ""),
                       change.value("old", ""), change.value("new", ""));
  }
  return fmt::format("gdb has stopped the host: {}.", event.value("reason", ""));
}

}  // namespace

Host::Host(std::string program, Sources& sources, bool is_checked)
    : program_(std::move(program)), sources_(sources), is_checked_(is_checked) {}

Host::~Host() = default;

Gdb& Host::gdb() {
  if (gdb_) return *gdb_;
  gdb_ = std::make_unique<Gdb>(pid_ != 0 ? fmt::format("/proc/{}/exe", pid_) : program_);
  gdb_->on_console_text = [this](const std::string& text) {
    if (text.starts_with(kMessageMark)) on_notice(text.substr(kMessageMark.size()));
  };
  return *gdb_;
}

bool Host::is_launch_stub(const debug::Frame& frame) {
  const std::string name = frame.function.substr(0, frame.function.find_first_of("<("));
  return sources_.has_kernel(debug::unqualified(name)) && sources_.find({.file = frame.file, .line = frame.line});
}

std::optional<debug::SourceLine> Host::find(const std::string& place) {
  Json found;
  Gdb& debugger = gdb();
  try {
    found = debugger.run("-break-insert -d -- " + gdb_quoted(place)).at("bkpt");
    debugger.run("-break-delete " + found.value("number", ""));
  } catch (const Error&) {
    return std::nullopt;
  }
  for (const Json& each : found.value("locations", Json::array({found}))) {
    const std::string function = each.value("func", "");
    const debug::Frame frame{.function = function.substr(0, function.find('(', 1)),
                             .file = each.value("fullname", ""),
                             .line = static_cast<unsigned>(std::stoul(each.value("line", "0")))};
    if (!is_launch_stub(frame) && !frame.function.starts_with("__"))
      return debug::SourceLine{frame.file, frame.line, frame.function};
  }
  return std::nullopt;
}

void Host::set_breakpoints(std::vector<debug::Breakpoint> wanted) {
  wanted_ = std::move(wanted);
  if (pid_ != 0 && !wanted_.empty()) attach();
  if (is_attached_) insert_breakpoints();
}

void Host::insert_breakpoints() {
  const auto is_same = [](const debug::Breakpoint& a, const debug::Breakpoint& b) {
    return a.number == b.number && a.condition == b.condition;
  };
  std::erase_if(inserted_, [&](const auto& each) {
    if (std::ranges::any_of(wanted_, std::bind_front(is_same, each.second))) return false;
    gdb_->run("-break-delete " + each.first);
    return true;
  });
  for (const debug::Breakpoint& each : wanted_) {
    if (std::ranges::any_of(inserted_, [&](const auto& other) { return is_same(each, other.second); })) continue;
    try {
      if (each.message.empty()) {
        inserted_[gdb_->run(insertion_of(each)).at("bkpt").at("number")] = each;
        continue;
      }
      gdb_->run_in_console(fmt::format("dprintf {},\"{}{}", each.subject, kMessageMark, each.message.substr(1)));
      const std::string number = gdb_->run("-data-evaluate-expression $bpnum").at("value");
      inserted_[number] = each;
      gdb_->run_in_console(fmt::format("condition {} {}", number, each.condition));
    } catch (const Error& error) {
      throw Error(fmt::format("Breakpoint {} cannot be set on the host: {}", each.number, error.what()));
    }
  }
}

void Host::change_process(pid_t pid) {
  // One that has only read the program's file can serve the process too.
  if (is_attached_ || (pid != 0 && !session::same_file(program_, fmt::format("/proc/{}/exe", pid)))) gdb_.reset();
  pid_ = pid;
  is_attached_ = false;
  on_attachment(false);
  inserted_.clear();
  standstill_.reset();
  step_.reset();
  if (pid != 0) set_breakpoints(wanted_);
}

void Host::attach() {
  if (is_attached_) return;
  on_attachment(true);
  try {
    gdb().run(fmt::format("-target-attach {}", pid_));
  } catch (const Error& error) {
    on_attachment(false);
    throw Unreachable(gdb_ ? fmt::format("gdb cannot attach to the program: {}", error.what()) : error.what());
  }
  is_attached_ = true;
  // Each thread stops by itself, a moment later.
  const auto is_running = [](const Json& thread) { return thread.value("state", "") == "running"; };
  for (gdb_->stops.clear(); std::ranges::any_of(gdb_->run("-thread-info").at("threads"), is_running);) {
    while (gdb_->stops.empty()) gdb_->read();
    gdb_->stops.clear();
  }
  for (const char* rule : kSignalRules) gdb_->run_in_console(rule);
  gdb_->run_in_console(is_checked_ ? kRuleWithCheckers : kRuleWithoutCheckers);
  gdb_->stops.clear();
  gdb_->run("-exec-continue --all");
}

void Host::detach() {
  try {
    if (is_attached_) gdb_->run("-target-detach");
  } catch (const Error&) {
    return change_process(0);  // the process has ended
  }
  change_process(0);
}

int Host::descriptor() const {
  return is_attached_ ? gdb_->descriptor() : -1;
}

void Host::listen() {
  try {
    gdb_->read();
  } catch (const Error& error) {
    change_process(0);
    on_notice(fmt::format("{}\n", error.what()));
  }
}

// A thread whose dprintf fails stays stopped, and gdb says so only in its log.
void Host::find_silent_stop() {
  std::string complaint = std::exchange(gdb_->complaint, {});
  const auto prints = [](const auto& each) { return !each.second.message.empty(); };
  if (complaint.empty() || std::ranges::none_of(inserted_, prints)) return;
  const Json threads = gdb_->run("-thread-info").at("threads");
  const auto stopped =
      std::ranges::find_if(threads, [](const Json& each) { return each.value("state", "") == "stopped"; });
  if (stopped == threads.end() || !gdb_->stops.empty()) return;
  if (complaint.ends_with('\n')) complaint.pop_back();
  step_.reset();
  standstill_ = {stopped->at("id"),
                 {.reason = Reason::kProblem, .message = "A dprintf has failed on the host: " + complaint}};
}

bool Host::has_stopped() {
  if (is_attached_ && !standstill_ && gdb_->stops.empty()) find_silent_stop();
  while (is_attached_ && !standstill_ && !gdb_->stops.empty()) {
    const Json event = std::move(gdb_->stops.front());
    gdb_->stops.pop_front();
    standstill_ = judge(event);
  }
  return standstill_.has_value();
}

// Nothing if the thread has been sent on, or has ended.
std::optional<Host::Standstill> Host::judge(const Json& event) {
  const std::string reason = event.value("reason", "");
  if (!event.contains("thread-id")) return std::nullopt;
  Standstill still{.thread = event["thread-id"]};
  if (reason == "end-stepping-range" || reason == "function-finished" || reason == "location-reached") {
    const bool has_returned = step_ && step_->motion == Motion::kFinish && !step_->left_line;
    if (step_goes_on(still.thread)) return std::nullopt;
    if (has_returned && event.contains("return-value"))
      still.stop.returned = debug::Item{.value = event["return-value"], .literal = event["return-value"]};
  } else if (const auto hit = inserted_.find(event.value("bkptno", "")); hit != inserted_.end()) {
    still.stop = {.reason = Reason::kBreakpoint, .hits = {{.number = hit->second.number}}};
  } else {
    still.stop = {.reason = Reason::kProblem, .message = describe_other_stop(event)};
  }
  step_.reset();
  return still;
}

// A step goes through CUDA's headers, launch stubs and margay itself without stopping.
bool Host::step_goes_on(const std::string& thread) {
  const std::vector<Frame> frames = frames_of(thread, true);
  if (!step_ || frames.empty()) {
    step_.reset();
    gdb_->run("-exec-continue --thread " + thread);
    return true;
  }
  const Frame& innermost = frames.front();
  if (step_->motion == Motion::kStepInstruction || step_->motion == Motion::kNextInstruction) return false;
  // A call may be the last thing that its line does.
  const bool is_in_line = std::exchange(step_->left_line, std::nullopt) == innermost.shown.line;
  if (innermost.level == 0 && !is_in_line) return false;
  begin_step(thread, innermost.level);
  return true;
}

void Host::begin_step(const std::string& thread, unsigned level) {
  if (level == 0 || step_->motion == Motion::kFinish) {
    gdb_->run(fmt::format("{} --thread {} --frame {}", command_for(step_->motion), thread, level));
    return;
  }
  const std::vector<Frame> frames = frames_of(thread);
  step_->left_line = std::ranges::find(frames, level, &Frame::level)->shown.line;
  gdb_->run(fmt::format("-exec-finish --thread {} --frame {}", thread, level - 1));
}

void Host::interrupt() {
  attach();
  if (!has_stopped()) standstill_ = {stop_thread(pid_).first, {.reason = Reason::kInterrupt}};
  step_.reset();
}

void Host::describe(debug::Stop& stop) {
  if (standstill_) stop = standstill_->stop;
  const std::vector<debug::Frame> frames = backtrace();
  stop.depth = static_cast<unsigned>(frames.size());
  if (!frames.empty()) stop.frame = frames.front();
}

void Host::resume(Motion motion, unsigned frame, Calls calls) {
  if (motion == Motion::kContinue) {
    step_.reset();
    if (standstill_) gdb_->run("-exec-continue --thread " + std::exchange(standstill_, std::nullopt)->thread);
    return;
  }
  Held held(*this, frame, calls);
  const std::vector<Frame> frames = frames_of(held.thread);
  const auto selected = std::ranges::find(frames, held.level, &Frame::level);
  if (motion == Motion::kFinish && selected + 1 == frames.end())
    throw Error("\"finish\" not meaningful in the outermost frame.");
  if (motion != Motion::kFinish && selected->shown.line == 0)
    throw Error("This function has no line information. Build it with -g.");
  step_ = Step{motion};
  begin_step(held.thread, held.level);
  held.keep();
  standstill_.reset();
}

void Host::abandon_step() {
  step_.reset();
  if (standstill_ && standstill_->stop.reason == Reason::kStep) resume(Motion::kContinue);
}

}  // namespace margay::cli
