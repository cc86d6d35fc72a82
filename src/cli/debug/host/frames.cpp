// gdb's frames, and which of them is a frame that the debugger inside the program has shown.
#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "base/text.h"
#include "cli/debug/host/gdb.h"
#include "cli/debug/host/host.h"
#include "debug/symbols/module_info.h"
#include "hostcode/user_code.h"

namespace margay::cli {
namespace {

// The files that a process has mapped, by the ends of their ranges.
std::map<std::uint64_t, std::string> objects_of(pid_t pid) {
  std::map<std::uint64_t, std::string> objects;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    const std::uint64_t end = std::strtoull(&line[line.find('-') + 1], nullptr, 16);
    objects[end] = line.substr(std::min(line.find('/'), line.size()));
  }
  return objects;
}

bool holds_users_code(const std::string& object) {
  const std::string_view name = base_name(object);
  return !name.empty() && !name.starts_with("libmargay") && !name.starts_with("libcuda") &&
         !hostcode::is_system_object(object) && !hostcode::is_framework_object(object);
}

}  // namespace

std::vector<Host::Frame> Host::frames_of(const std::string& thread, bool only_users) {
  const std::map<std::uint64_t, std::string> objects = objects_of(pid_);
  const session::Json listed = gdb_->run("-stack-list-frames --thread " + thread).at("stack");
  std::vector<Frame> all;
  std::vector<Frame> users;
  for (const session::Json& each : listed) {
    const auto level = static_cast<unsigned>(all.size());
    debug::Frame& shown = all.emplace_back(Frame{.level = level}).shown;
    shown = {.function = each.value("func", ""),
             .file = each.value("fullname", ""),
             .line = static_cast<unsigned>(std::stoul(each.value("line", "0"))),
             .has_variables = true,
             .host_thread = pid_};
    const auto object = objects.upper_bound(std::strtoull(each.value("addr", "").c_str(), nullptr, 16));
    const bool is_users = object != objects.end() && holds_users_code(object->second) &&
                          hostcode::owner_of(shown.function, shown.file) == hostcode::Owner::kUser;
    if (is_users && !is_launch_stub(shown)) users.push_back(all.back());
  }
  // Without -g the user's code cannot be told from a static runtime's, but with it nothing else has lines.
  const auto has_no_line = [](const Frame& frame) { return frame.shown.line == 0; };
  if (!std::ranges::all_of(users, has_no_line)) std::erase_if(users, has_no_line);
  return users.empty() && !only_users ? all : users;
}

std::vector<debug::Frame> Host::backtrace() {
  if (!standstill_) return {};
  const session::Json listed = gdb_->run(
      fmt::format("-stack-list-arguments --thread {} --no-frame-filters --simple-values", standstill_->thread));
  std::vector<debug::Frame> frames;
  for (Frame& frame : frames_of(standstill_->thread)) {
    std::vector<std::string> arguments;
    for (const session::Json& argument : listed.at("stack-args").at(frame.level).at("args"))
      arguments.push_back(argument.value("name", "") + "=" + argument.value("value", "..."));
    frame.shown.arguments = joined(arguments, ", ");
    frames.push_back(std::move(frame.shown));
  }
  return frames;
}

std::pair<std::string, bool> Host::stop_thread(pid_t system_number) {
  const session::Json threads = gdb_->run("-thread-info").at("threads");
  // "Thread 0x7f... (LWP 12)", "LWP 12" or "process 12"
  const auto found = std::ranges::find_if(threads, [&](const session::Json& each) {
    return (each.value("target-id", "") + ")").find(fmt::format(" {})", system_number)) != std::string::npos;
  });
  if (found == threads.end()) throw Unreachable("The host's thread has ended, and its variables with it.");
  const std::string thread = found->at("id");
  if (found->value("state", "") != "running") return {thread, false};

  gdb_->run("-exec-interrupt --thread " + thread);
  const auto is_awaited = [&](const session::Json& stop) { return stop.value("thread-id", thread) == thread; };
  while (std::ranges::none_of(gdb_->stops, is_awaited)) gdb_->read();
  // It may have met a breakpoint first, which is then still to be told.
  const auto stop = std::ranges::find_if(gdb_->stops, is_awaited);
  const bool was_interrupted = stop->value("signal-name", "") == "0";
  if (was_interrupted) gdb_->stops.erase(stop);
  return {thread, was_interrupted};
}

// A frame is still there if its function is, under the same calls. It may have moved on to a later line.
Host::Held::Held(Host& host, unsigned frame, Calls calls) : host_(host) {
  if (calls.empty()) {
    if (!host.standstill_) throw Unreachable("No host frame is selected.");
    thread = host.standstill_->thread;
    const std::vector<Frame> frames = host.frames_of(thread);
    if (frame >= frames.size()) throw Error(fmt::format("No frame at level {}.", frame));
    level = frames[frame].level;
    return;
  }
  host.attach();
  std::tie(thread, resumes_) = host.stop_thread(calls.front().host_thread);
  const auto is_same_function = [](const debug::Frame& shown, const debug::Frame& actual) {
    const auto stem = [](std::string_view name) {
      return debug::unqualified(name).substr(0, debug::unqualified(name).find_first_of("<("));
    };
    return stem(shown.function) == stem(actual.function) && base_name(shown.file) == base_name(actual.file);
  };
  const auto is_same_call = [](const debug::Frame& shown, const Frame& actual) {
    return shown.line == actual.shown.line;
  };
  try {
    const std::vector<Frame> frames = host.frames_of(thread, true);
    const auto actual = std::span(frames).last(std::min(calls.size(), frames.size()));
    if (actual.size() < calls.size() || !is_same_function(calls.front(), actual.front().shown) ||
        !std::ranges::equal(calls.subspan(1), actual.subspan(1), is_same_call)) {
      throw Unreachable("The host has returned from this frame since the launch, so its variables are gone.");
    }
    level = actual.front().level;
  } catch (const Error&) {
    let_go();
    throw;
  }
}

Host::Held::~Held() {
  let_go();
}

// Stopping the thread has ended any step that it was making.
void Host::Held::let_go() noexcept {
  try {
    if (!resumes_) return;
    if (!host_.step_ || !host_.step_goes_on(thread)) host_.gdb_->run("-exec-continue --thread " + thread);
  } catch (const std::exception&) {
    return;  // the program has ended
  }
}

std::string Host::Held::where() const {
  return fmt::format("--thread {} --frame {}", thread, level);
}

}  // namespace margay::cli
