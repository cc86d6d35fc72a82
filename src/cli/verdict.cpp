#include "cli/verdict.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

#include "cli/formats.h"
#include "cli/job.h"
#include "session/files.h"
#include "session/member.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using session::Json;

constexpr int kExitFindings = 66;
constexpr int kExitTimedOut = 124;  // as timeout(1)

std::string render(const std::string& option, const Json& result) {
  if (option == "sarif") return to_sarif(result);
  if (option == "junit") return to_junit(result);
  return session::to_text(result, 1) + "\n";
}

// Not a pipe or a terminal, which would get both versions.
bool can_be_rewritten(const std::string& path) {
  struct stat status = {};
  return !path.starts_with("/dev/") && (stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode));
}

// Returns whether it was new.
bool add_once(Json& list, const Json& item) {
  if (std::find(list.begin(), list.end(), item) != list.end()) return false;
  list.push_back(item);
  return true;
}

bool ran_on_device(const session::Records& records) {
  return !records.in(session::kRan).empty() ||
         std::ranges::any_of(records.in(session::kNested),
                             [](const session::Record& inner) { return inner.data->value("ran_on_device", true); });
}

void add_deadlocks(Json& findings, const Outcome& outcome) {
  if (std::any_of(findings.begin(), findings.end(), [](const Json& each) { return each["kind"] == "deadlock"; }))
    return;
  for (const session::Record& record : outcome.records.in(session::kDeadlocked)) {
    add_once(findings, {{"kind", "deadlock"},
                        {"message", record.data->at("message")},
                        {"count", 1},
                        {"locations", Json::array()},
                        {"launch_path", Json::array()}});
  }
}

}  // namespace

std::vector<Option> with_verdict_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"json", "FILE", "write the result, even if the program crashes; %p is margay's process id, %q{VAR} a variable"},
       {"sarif", "FILE", "write the findings as SARIF 2.1.0, for code scanning and editors"},
       {"junit", "FILE", "write the findings as JUnit XML, for a CI server"},
       {"error-exitcode", "N", "the exit status when there are findings; default: 66; 0 keeps the program's own"}});
  return own;
}

std::string expand_path(std::string_view pattern) {
  std::string path;
  for (std::string_view rest = pattern; !rest.empty();) {
    std::size_t used = 2;
    if (rest.starts_with("%p")) {
      path += std::to_string(getpid());
    } else if (rest.starts_with("%%")) {
      path += '%';
    } else if (rest.starts_with("%q{") && rest.find('}') != std::string_view::npos) {
      used = rest.find('}') + 1;
      const std::string name(rest.substr(3, used - 4));
      const char* value = std::getenv(name.c_str());
      if (value == nullptr) throw Error(fmt::format("{} names the variable {}, which is not set", pattern, name));
      path += value;
    } else if (rest.starts_with("%q")) {
      throw Error(fmt::format("{} has %q without a variable: write %q{{NAME}}, or %% for a percent sign", pattern));
    } else {
      used = 1;
      path += rest.front();
    }
    rest.remove_prefix(used);
  }
  return path;
}

std::string result_path(std::string_view pattern, const Arguments& arguments) {
  std::string path = expand_path(pattern);
  std::vector<std::string> inputs = arguments.operands;
  for (const char* option : {"suppressions", "gen-suppressions", "device", "command", "baseline"})
    std::ranges::copy(arguments.all(option), std::back_inserter(inputs));
  for (const std::string& input : inputs) {
    if (session::same_file(path, input))
      throw Error(fmt::format("the result would overwrite {}. Name another file", input));
  }
  return path;
}

Verdict::Verdict(const Arguments& arguments)
    : command_(arguments.operands),
      error_exit_status_(static_cast<int>(arguments.number("error-exitcode", 0, 255).value_or(kExitFindings))) {
  const Json unfinished = {
      {"schema", kResultSchema},   {"command", command_},
      {"findings", Json::array()}, {"errors", Json::array({"the run did not start, or margay was killed"})},
      {"complete", false},         {"exit_status", kExitRefused}};
  for (const char* option : {"json", "sarif", "junit"}) {
    const auto pattern = arguments.text(option);
    if (!pattern) continue;
    const std::string& path = paths_[option] = result_path(*pattern, arguments);
    if (can_be_rewritten(path)) session::write_file(path, render(option, unfinished));
  }
}

void Verdict::add_json_text(std::string_view name, std::string text) {
  text.insert(0, fmt::format("{},\n \"{}\": ", json_members_, name));
  json_members_ = std::move(text);
}

Json Verdict::result_of(const Outcome& outcome, const Json& result) const {
  Json whole = {
      {"schema", kResultSchema}, {"command", command_}, {"findings", Json::array()}, {"errors", Json::array()}};
  whole.update(result);
  add_deadlocks(whole["findings"], outcome);
  for (const session::Record& record : outcome.records.in(session::kRefused)) {
    const std::string message = record.data->at("message");
    // Whatever started that process, such as ctest, may have hidden what it said.
    if (add_once(whole["errors"], message) && record.pid != outcome.ended.pid) remark("error: " + message);
  }
  if (!outcome.records.complete) {
    constexpr const char* kLost = "a process could not hand in its results, so this run proves nothing";
    remark(fmt::format("error: {}", kLost));
    whole["errors"].push_back(kLost);
  }
  const Ended& ended = outcome.ended;
  const int status = ended.stopped_by != 0 ? 128 + ended.stopped_by : ended.exit_status;
  whole["complete"] = whole.value("complete", true) && whole["errors"].empty() && !ended.was_stopped();
  whole["ran_on_device"] = ran_on_device(outcome.records);
  whole["program_status"] = ended.timed_out ? kExitTimedOut : status;
  return whole;
}

int Verdict::give(const Outcome& outcome, const Json& result) const {
  return give_stored(result_of(outcome, result));
}

int Verdict::give_stored(Json result) const {
  int status = result["program_status"];
  if (!result["findings"].empty() && error_exit_status_ != 0) status = error_exit_status_;
  if (!result["errors"].empty()) status = kExitRefused;
  result["exit_status"] = status;
  for (const auto& [option, path] : paths_) {
    std::string text = render(option, result);
    if (option == "json") text.insert(text.rfind("\n}"), json_members_);
    session::write_file(path, text);
  }
  session::record_in_outer_run(result);
  return status;
}

}  // namespace margay::cli
