#include "cli/comparison.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.h"
#include "card/card.h"
#include "check/records.h"
#include "cli/checking.h"
#include "cli/results.h"
#include "cli/verdict.h"
#include "session/files.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using session::Json;

std::vector<std::string> cards_named(const std::string& list) {
  if (list == "all") return card::built_in_names();
  std::vector<std::string> names;
  std::istringstream words(list + ",");
  for (std::string name; std::getline(words >> std::ws, name, ',');) {
    card::load(name);  // so that a mistake in the last name does not wait for the other runs
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

// Empty if the program runs cleanly. A refused launch explains most of what follows it, so it comes first.
std::string reason_for_failure(const Json& result) {
  if (!result["errors"].empty()) {
    const std::string error = result["errors"].front();
    return "margay cannot tell: " + error.substr(0, error.find('\n'));
  }
  const Json& findings = result["findings"];
  if (findings.empty())
    return result["program_status"] == 0
               ? ""
               : fmt::format("the program ends with status {}", result["program_status"].get<int>());
  auto first =
      std::find_if(findings.begin(), findings.end(), [](const Json& each) { return each["kind"] == "launch-failed"; });
  if (first == findings.end()) first = findings.begin();
  const std::string more =
      findings.size() > 1 ? fmt::format(" (and {})", counted(findings.size() - 1, "more finding")) : "";
  return fmt::format("{}: {}{}", first->at("kind").get<std::string>(), first->at("message").get<std::string>(), more);
}

Json row_for(const std::string& name, const Json& result, const Outcome& outcome) {
  Json sizes = Json::array();
  for (const session::Record& record : outcome.records.in(session::kCooperativeSection)) {
    if (std::find(sizes.begin(), sizes.end(), *record.data) == sizes.end()) sizes.push_back(*record.data);
  }
  const std::string reason = reason_for_failure(result);
  return {{"device", name},
          {"runs", reason.empty()},
          {"reason", reason},
          {"program_status", result["program_status"]},
          {"findings", result["findings"]},
          {"cooperative", std::move(sizes)}};
}

std::string table_of(const Json& rows) {
  std::size_t width = std::string_view("DEVICE").size();
  for (const Json& row : rows) width = std::max(width, row["device"].get<std::string>().size());
  std::string text;
  const auto add_line = [&](std::string_view device, std::string_view verdict, std::string_view details) {
    text += fmt::format("{:<{}}  {:<6}  {}", device, width, verdict, details);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  add_line("DEVICE", "RESULT", "DETAILS");
  for (const Json& row : rows) {
    std::vector<std::string> details;
    if (row["runs"] == false) details.push_back(row["reason"]);
    for (const Json& size : row["cooperative"]) {
      if (size["largest_grid"] == 0) continue;
      details.push_back(fmt::format("largest cooperative grid of `{}`: {} of {}{}", size["kernel"].get<std::string>(),
                                    counted(size["largest_grid"], "block"), counted(size["threads"], "thread"),
                                    size["estimated"] == true ? " (by an estimate of its registers)" : ""));
    }
    add_line(row["device"].get<std::string>(), row["runs"] == true ? "runs" : "fails",
             details.empty() ? "" : details.front());
    for (std::size_t index = 1; index < details.size(); ++index) add_line("", "", details[index]);
  }
  return text;
}

}  // namespace

bool names_several_cards(const Arguments& arguments) {
  const std::string device = arguments.text("device").value_or("");
  return device == "all" || (device.find(',') != std::string::npos && access(device.c_str(), F_OK) != 0);
}

int check_on_each_card(const Arguments& arguments) {
  for (const char* option : {"explore", "shard", "gen-suppressions"}) {
    if (arguments.has(option)) throw Error(fmt::format("--{} works on one card at a time", option));
  }
  const Verdict verdict(arguments);
  const Json options = checker_options(arguments);
  const session::SweptFolder scratch;
  Json rows = Json::array();
  std::vector<Json> results;
  for (const std::string& name : cards_named(*arguments.text("device"))) {
    Arguments on_card = arguments;
    on_card.options["device"] = {name};
    on_card.options["compared"] = {""};
    Job job(on_card);
    job.options(check::kSection) = options;
    job.options(session::kCooperativeSection) = Json::object();
    job.launch().output_file = scratch.path() + "/output";
    const Outcome outcome = job.run();
    results.push_back(verdict.result_of(outcome, findings_of(outcome, arguments)));
    rows.push_back(row_for(name, results.back(), outcome));
    if (outcome.ended.stopped_by != 0) break;
  }
  write_to_stderr(table_of(rows));
  Json joined = join_results(results);
  for (const Json& caveat : joined["caveats"]) remark(printable(caveat));
  if (std::any_of(rows.begin(), rows.end(), [](const Json& row) { return row["runs"] == false; })) {
    write_to_stderr("\nCheck on one card for its whole report and the program's output.\n");
  }
  joined["command"] = arguments.operands;
  joined["devices"] = std::move(rows);
  return verdict.give_stored(std::move(joined));
}

}  // namespace margay::cli
