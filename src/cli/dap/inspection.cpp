// Threads, frames and variables.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/dap/server.h"

namespace margay::cli {
namespace {

using debug::Verb;
using session::Json;

// The protocol wants a thread even while none of the device's is in focus.
constexpr std::size_t kHostThread = 1;

}  // namespace

std::size_t DapServer::number_of(std::optional<debug::ThreadId> thread) {
  if (!thread) return kHostThread;
  const auto index = static_cast<std::size_t>(std::ranges::find(threads_, *thread) - threads_.begin());
  if (index == threads_.size()) threads_.push_back(*thread);
  return kHostThread + 1 + index;
}

std::optional<debug::ThreadId> DapServer::thread_numbered(const Json& arguments) const {
  const std::size_t index = arguments.value("threadId", kHostThread) - kHostThread - 1;
  return index < threads_.size() ? std::optional(threads_[index]) : std::nullopt;
}

std::size_t DapServer::refer_to(debug::Request request) {
  references_.push_back({std::move(request)});
  return references_.size();
}

DapServer::Reference& DapServer::reference(const Json& number) {
  const std::size_t index = number.get<std::size_t>() - 1;
  if (index >= references_.size()) throw Error("The program has moved on since that was shown.");
  return references_[index];
}

debug::Request DapServer::in_frame(const Json& arguments, Verb verb, std::string text) {
  debug::Request request{.frame = session().frame, .thread = stopped_thread_};
  if (arguments.contains("frameId")) request = reference(arguments["frameId"]).request;
  request.verb = verb;
  request.text = std::move(text);
  return request;
}

// The one that `name` means, in a list of variables or else in a frame.
debug::Request DapServer::about_variable(const Json& arguments, Verb verb) {
  const std::string name = arguments.at("name");
  if (arguments.value("variablesReference", 0) == 0) return in_frame(arguments, verb, name);
  const Reference& list = reference(arguments["variablesReference"]);
  const auto path = list.paths.find(name);
  if (path == list.paths.end()) throw Error(fmt::format("There is no variable {} there.", name));
  return {.verb = verb, .text = path->second, .frame = list.request.frame, .thread = list.request.thread};
}

Json DapServer::describe(const debug::Item& item, debug::Request frame, const char* value_key) {
  frame.verb = Verb::kParts;
  frame.text = item.path;
  return {{value_key, item.value},
          {"type", item.type},
          {"variablesReference", item.has_parts ? refer_to(std::move(frame)) : 0}};
}

Json DapServer::threads(const Json& /*arguments*/) {
  Json all = Json::array();
  if (session_ && !is_running_ && session_->inferior.alive()) {
    for (const debug::Item& item : session_->ask({.verb = Verb::kThreads, .thread = stopped_thread_}).items) {
      all.push_back({{"id", number_of(item.thread)}, {"name", item.name}});
    }
  }
  if (all.empty()) all.push_back({{"id", kHostThread}, {"name", "host"}});
  return {{"threads", all}};
}

Json DapServer::stack_trace(const Json& arguments) {
  const std::optional<debug::ThreadId> thread = thread_numbered(arguments);
  const std::vector<debug::Frame> frames = session().ask({.verb = Verb::kBacktrace, .thread = thread}).frames;
  // An editor shows the first frame, so those inside the one at which the program stopped are left out.
  const std::size_t hidden = thread == stopped_thread_ && session_->frame < frames.size() ? session_->frame : 0;
  const std::size_t first = hidden + arguments.value("startFrame", 0U);
  const std::size_t count = arguments.value("levels", 0U);
  Json shown = Json::array();
  for (std::size_t i = first; i < frames.size() && (count == 0 || i < first + count); ++i) {
    const debug::Frame& frame = frames[i];
    Json entry = {
        {"id", refer_to({.frame = static_cast<unsigned>(i), .thread = thread})},
        {"name", frame.heading.empty() ? frame.function : fmt::format("{} [{}]", frame.function, frame.heading)},
        {"line", frame.line == 0 ? 0 : frame.line - 1 + first_line_},
        {"column", frame.line == 0 ? 0 : 1}};
    if (frame.line != 0) entry["source"] = {{"name", base_name(frame.file)}, {"path", frame.file}};
    shown.push_back(std::move(entry));
  }
  return {{"stackFrames", shown}, {"totalFrames", frames.size() - hidden}};
}

Json DapServer::scopes(const Json& arguments) {
  const debug::Request frame = in_frame(arguments, Verb::kBacktrace, {});
  const std::vector<debug::Frame> frames = session().ask(frame).frames;
  Json all = Json::array();
  const bool is_hosts = frame.frame < frames.size() && frames[frame.frame].host_thread != 0;
  if (!is_hosts && (frame.frame >= frames.size() || !frames[frame.frame].has_variables)) return {{"scopes", all}};
  const auto add = [&](const char* name, const char* hint, Verb verb) {
    all.push_back({{"name", name},
                   {"presentationHint", hint},
                   {"variablesReference", refer_to(in_frame(arguments, verb, {}))},
                   {"expensive", verb == Verb::kRegisters}});
  };
  add("Locals", "locals", Verb::kLocals);
  add("Arguments", "arguments", Verb::kArguments);
  if (!is_hosts) add("Registers", "registers", Verb::kRegisters);
  return {{"scopes", all}};
}

Json DapServer::variables(const Json& arguments) {
  Reference& list = reference(arguments.at("variablesReference"));
  Json all = Json::array();
  for (const debug::Item& item : session().ask(list.request).items) {
    list.paths.emplace(item.name, item.path);
    Json variable = describe(item, list.request, "value");
    variable["name"] = item.name;
    variable["evaluateName"] = item.path;
    all.push_back(std::move(variable));
  }
  return {{"variables", all}};
}

Json DapServer::set_variable(const Json& arguments) {
  debug::Request request = about_variable(arguments, Verb::kEvaluate);
  const std::string path = request.text;
  request.text += " = " + arguments.at("value").get<std::string>();
  debug::Item item = session().ask(request).items.at(0);
  item.path = path;
  return describe(item, request, "value");
}

Json DapServer::evaluate(const Json& arguments) {
  const std::string text = arguments.at("expression");
  const debug::Request request = in_frame(arguments, Verb::kEvaluate, text);
  if (!text.starts_with('>')) return describe(session().ask(request).items.at(0), request, "result");
  // One of the command line's commands, in the editor's frame.
  session().ask({.verb = Verb::kNames, .thread = request.thread});
  const unsigned stopped_in = std::exchange(session_->frame, request.frame);
  console_->execute(text.substr(1));
  session_->frame = stopped_in;
  return {{"result", ""}, {"variablesReference", 0}};
}

}  // namespace margay::cli
