// Starting, moving and ending the program.
#include "cli/dap/server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

namespace margay::cli {
namespace {

using debug::Motion;
using session::Json;
using Reason = debug::Stop::Reason;

constexpr std::array kStreams = {"stdout", "stderr"};

// As `margay debug` would have been given them.
Arguments arguments_for(const Json& launch) {
  if (!launch.contains("program")) throw Error("The launch configuration has no \"program\".");
  Arguments arguments{.operands = launch.value("args", std::vector<std::string>())};
  arguments.operands.insert(arguments.operands.begin(), launch.at("program").get<std::string>());
  if (launch.contains("device")) arguments.options["device"] = {launch["device"].get<std::string>()};
  if (launch.contains("seed")) arguments.options["seed"] = {launch["seed"].dump()};
  if (launch.contains("nvccFlags"))
    arguments.options["nvcc-flag"] = launch["nvccFlags"].get<std::vector<std::string>>();
  if (!launch.value("check", true)) arguments.options["no-check"] = {""};
  if (launch.value("numerics", false)) arguments.options["numerics"] = {""};
  if (!launch.value("history", true)) arguments.options["no-history"] = {""};
  if (launch.value("noDebug", false)) arguments.options["no-debug"] = {""};
  return arguments;
}

const char* reason_for(const Halt& halt) {
  if (halt.stop.reason == Reason::kProblem) return "exception";
  if (halt.stop.reason == Reason::kInterrupt) return "pause";
  if (halt.causes.empty()) return halt.stop.reason == Reason::kStep ? "step" : "entry";
  if (halt.causes.front().is_watch()) return "data breakpoint";
  return halt.causes.front().temporary ? "entry" : "breakpoint";
}

}  // namespace

DapServer::DapServer() = default;
DapServer::~DapServer() = default;

void DapServer::serve() {
  while (!is_done_) {
    if (!deferred_.empty()) {
      handle(*take_deferred());
    } else if (const std::optional<Json> request = wire_.take()) {
      handle(*request);
    } else {
      is_done_ = !wire_.fill();
    }
  }
}

std::shared_ptr<Json> DapServer::take_deferred() {
  std::shared_ptr<Json> request = std::move(deferred_.front());
  deferred_.pop_front();
  return request;
}

void DapServer::handle(const Json& request) {
  static const std::map<std::string, Handler> kHandlers = {
      {"initialize", &DapServer::initialize},
      {"launch", &DapServer::launch},
      {"configurationDone", &DapServer::configuration_done},
      {"pause", &DapServer::acknowledge},
      {"terminate", &DapServer::terminate},
      {"disconnect", &DapServer::disconnect},
      {"continue", &DapServer::move},
      {"next", &DapServer::move},
      {"stepIn", &DapServer::move},
      {"stepOut", &DapServer::move},
      {"stepBack", &DapServer::move},
      {"reverseContinue", &DapServer::move},
      {"setBreakpoints", &DapServer::set_breakpoints},
      {"setFunctionBreakpoints", &DapServer::set_function_breakpoints},
      {"setExceptionBreakpoints", &DapServer::set_exception_breakpoints},
      {"dataBreakpointInfo", &DapServer::data_breakpoint_info},
      {"setDataBreakpoints", &DapServer::set_data_breakpoints},
      {"threads", &DapServer::threads},
      {"stackTrace", &DapServer::stack_trace},
      {"scopes", &DapServer::scopes},
      {"variables", &DapServer::variables},
      {"setVariable", &DapServer::set_variable},
      {"evaluate", &DapServer::evaluate},
  };
  try {
    command_ = request.at("command");
    const auto handler = kHandlers.find(command_);
    if (handler == kHandlers.end()) throw Error(fmt::format("margay does not support the request \"{}\".", command_));
    const Json arguments = request.value("arguments", Json());
    wire_.respond(request, (this->*handler->second)(arguments.is_null() ? Json::object() : arguments));
  } catch (const Error& error) {
    wire_.refuse(request, error.what());
  } catch (const Json::exception& error) {
    wire_.refuse(request, fmt::format("The request is malformed: {}", error.what()));
  }
  if (afterwards_) std::exchange(afterwards_, nullptr)();
}

void DapServer::set_running(bool running) {
  is_running_ = running;
  std::vector<Inferior::SideInput>& inputs = session_->inferior.side_inputs;
  inputs.resize(kStreams.size());  // drops the editor's input
  if (running) inputs.push_back({wire_.input(), [this] { listen_while_running(); }});
}

void DapServer::listen_while_running() {
  if (!wire_.fill()) disconnect({});
  if (std::optional<Json> request = wire_.take()) {
    const Json command = request->value("command", Json());
    if (command == "pause") pause_wanted_ = true;
    const bool sets = command.is_string() && command.get<std::string>().ends_with("Breakpoints");
    if (command == "pause" || (sets && is_continuing_)) Inferior::interrupt();
    if (command == "pause" || command == "threads" || command == "terminate" || command == "disconnect") {
      handle(*request);
    } else {
      deferred_.push_back(std::make_shared<Json>(std::move(*request)));
    }
  }
}

void DapServer::say(std::string_view category, std::string_view text) {
  wire_.announce("output", {{"category", category}, {"output", text}});
}

void DapServer::forward_output(std::size_t stream) {
  std::array<char, 1 << 16> chunk = {};
  const ssize_t count = read(outputs_[stream].get(), chunk.data(), chunk.size());
  if (count > 0) say(kStreams.at(stream), std::string_view(chunk.data(), count));
}

DebugSession& DapServer::session() const {
  if (!session_) throw Error("No program has been launched.");
  return *session_;
}

Json DapServer::initialize(const Json& arguments) {
  first_line_ = arguments.value("linesStartAt1", true) ? 1 : 0;
  return {{"supportsConfigurationDoneRequest", true},
          {"supportsConditionalBreakpoints", true},
          {"supportsLogPoints", true},
          {"supportsFunctionBreakpoints", true},
          {"supportsDataBreakpoints", true},
          {"supportsStepBack", true},
          {"supportsSteppingGranularity", true},
          {"supportsSetVariable", true},
          {"supportsEvaluateForHovers", true},
          {"supportsTerminateRequest", true},
          {"exceptionBreakpointFilters",
           {{{"filter", "launch"}, {"label", "Every kernel launch"}},
            {{"filter", "refusal"}, {"label", "Every refused launch"}}}}};
}

Json DapServer::launch(const Json& arguments) {
  if (session_) throw Error("A program has been launched already.");
  if (const std::string folder = arguments.value("cwd", "."); chdir(folder.c_str()) != 0) {
    throw Error(fmt::format("cannot enter {}: {}", folder, std::strerror(errno)));
  }
  auto started = std::make_unique<DebugSession>(arguments_for(arguments));
  Inferior& inferior = started->inferior;
  inferior.launch().variables = arguments.value("env", std::map<std::string, std::string>());
  if (arguments.value("stopOnEntry", false))
    started->add({{.subject = std::string(debug::LineSpec::kEveryKernel)}, true});

  outputs_.resize(2 * kStreams.size());
  for (std::size_t stream = 0; stream < kStreams.size(); ++stream) {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw CannotStart(inferior.launch().path, errno);
    outputs_[stream] = debug::Descriptor(ends[0]);
    outputs_[kStreams.size() + stream] = debug::Descriptor(ends[1]);
    inferior.side_inputs.push_back({ends[0], [this, stream] { forward_output(stream); }});
  }
  inferior.prepare_child = [this] {
    dup2(outputs_[kStreams.size()].get(), STDOUT_FILENO);
    dup2(outputs_[kStreams.size() + 1].get(), STDERR_FILENO);
  };
  session_ = std::move(started);
  console_ = std::make_unique<Console>(*session_, [this](std::string_view text) { say("console", text); });
  console_->only_looks = true;
  // Only now can breakpoints be looked up.
  afterwards_ = [this] { wire_.announce("initialized", {}); };
  return {};
}

Json DapServer::configuration_done(const Json& /*arguments*/) {
  DebugSession& debugged = session();
  if (!std::exchange(is_configured_, true)) {
    afterwards_ = [this, &debugged] { run_until_stop([&] { return debugged.run(); }, Motion::kContinue, false); };
  }
  return {};
}

Json DapServer::acknowledge(const Json& /*arguments*/) {
  session();
  return {};
}

Json DapServer::terminate(const Json& /*arguments*/) {
  session().inferior.kill();
  if (!is_running_) afterwards_ = [this] { report(std::nullopt); };
  return {};
}

Json DapServer::disconnect(const Json& /*arguments*/) {
  is_done_ = true;
  if (session_) session_->inferior.kill();
  return {};
}

Json DapServer::move(const Json& arguments) {
  if (!session().inferior.alive()) throw Error("The program is not being run.");
  const bool by_instruction = arguments.value("granularity", "") == "instruction";
  const bool reverse = command_ == "stepBack" || command_ == "reverseContinue";
  Motion motion = Motion::kContinue;
  if (command_ == "next" || command_ == "stepBack") motion = by_instruction ? Motion::kNextInstruction : Motion::kNext;
  if (command_ == "stepIn") motion = by_instruction ? Motion::kStepInstruction : Motion::kStep;
  if (command_ == "stepOut") motion = Motion::kFinish;
  const std::optional<debug::ThreadId> thread = thread_numbered(arguments);
  if (motion != Motion::kContinue && (thread || !session_->is_on_host())) {
    if (thread != stopped_thread_) session_->frame = debug::kUserFrame;
    // So that a step which makes no sense is refused, rather than answered and then not made.
    session_->ask(
        {.verb = debug::Verb::kBeginStep, .frame = session_->frame, .thread = thread, .step = {.motion = motion}});
  }
  afterwards_ = [=, this] {
    run_until_stop([&] { return session_->resume(motion, reverse, thread); }, motion, reverse);
  };
  return command_ == "continue" ? Json{{"allThreadsContinued", true}} : Json();
}

void DapServer::run_until_stop(std::function<std::optional<Halt>()> go, Motion motion, bool reverse) {
  references_.clear();
  pause_wanted_ = false;
  is_continuing_ = motion == Motion::kContinue && !reverse;
  try {
    while (true) {
      set_running(true);
      const std::optional<Halt> halt = go();
      set_running(false);
      if (!halt || halt->stop.reason != Reason::kInterrupt || pause_wanted_ || !is_continuing_) {
        report(halt);
        return;
      }
      // It was interrupted only to change the breakpoints.
      while (!deferred_.empty()) handle(*take_deferred());
      go = [this] { return session_->resume(Motion::kContinue, false); };
    }
  } catch (const Error& error) {
    set_running(false);
    Halt halt{{.reason = Reason::kProblem, .thread = stopped_thread_, .message = error.what()}};
    report(session_->inferior.alive() ? std::optional(std::move(halt)) : std::nullopt);
  }
}

void DapServer::report(const std::optional<Halt>& halt) {
  if (!halt) {
    if (const auto& exit = session_->inferior.exit()) wire_.announce("exited", {{"exitCode", exit->verdict}});
    wire_.announce("terminated", {});
    return;
  }
  const debug::Stop& stop = halt->stop;
  stopped_thread_ = stop.thread;
  std::string text = stop.reason == Reason::kStartOfHistory ? "No more reverse-execution history." : stop.message;
  Json hits = Json::array();
  for (const debug::Hit& hit : stop.hits) {
    hits.push_back(hit.number);
    if (hit.before != hit.after) text += fmt::format("{} became {}. ", hit.before, hit.after);
    text += hit.note;
  }
  if (stop.returned) text += "Value returned: " + stop.returned->value;
  if (!text.empty()) say("console", text + "\n");
  wire_.announce("stopped", {{"reason", reason_for(*halt)},
                             {"threadId", number_of(stop.thread)},
                             {"allThreadsStopped", true},
                             {"text", text.substr(0, text.find('\n'))},
                             {"hitBreakpointIds", hits}});
}

}  // namespace margay::cli
