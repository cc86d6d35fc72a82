#include "cli/checking.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/text.h"
#include "check/checkers.h"
#include "check/records.h"
#include "check/suppressions.h"
#include "cli/report.h"
#include "cli/results.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using session::Json;

std::vector<std::string> checker_names() {
  std::vector<std::string> names;
  for (const check::Checker& checker : check::checkers()) names.emplace_back(checker.name);
  return names;
}

std::vector<std::string> checkers_in(const Arguments& arguments, std::string_view option) {
  const std::vector<std::string> known = checker_names();
  std::vector<std::string> names;
  for (const std::string& list : arguments.all(option)) {
    std::istringstream words(list + ",");
    for (std::string name; std::getline(words, name, ',');) {
      if (std::ranges::find(known, name) == known.end()) {
        throw Error(fmt::format("--{}: there is no checker '{}'; did you mean '{}'? They are {}", option, name,
                                nearest_name(name, known), joined(known, ", ")));
      }
      names.push_back(name);
    }
  }
  return names;
}

bool wants_numerics(const Arguments& arguments) {
  const std::vector<std::string> only = checkers_in(arguments, "only");
  return arguments.has("numerics") || std::ranges::any_of(check::checkers(), [&](const check::Checker& checker) {
           return checker.on_request && std::ranges::count(only, checker.name) > 0;
         });
}

// One that nobody asked for is not skipped, and so makes no caveat.
std::vector<std::string> skipped_checkers(const Arguments& arguments) {
  const std::vector<std::string> only = checkers_in(arguments, "only");
  const std::vector<std::string> skip = checkers_in(arguments, "skip");
  std::vector<std::string> skipped;
  for (const check::Checker& checker : check::checkers()) {
    if (checker.on_request && !wants_numerics(arguments)) continue;
    const bool chosen =
        only.empty() || std::ranges::count(only, checker.name) > 0 || (checker.on_request && arguments.has("numerics"));
    if (!chosen || std::ranges::count(skip, checker.name) > 0) skipped.emplace_back(checker.name);
  }
  return skipped;
}

void add_unmatched_kernels(Json& caveats, const Outcome& outcome, const Arguments& arguments) {
  std::vector<std::string> launched;
  for (const session::Record& record : outcome.records.in(check::kSection)) {
    if (record.data->contains("kernel")) launched.push_back(record.data->at("kernel"));
  }
  for (const std::string& pattern : arguments.all("kernel")) {
    if (std::ranges::any_of(launched, [&](const std::string& name) { return check::matches_name(pattern, name); }))
      continue;
    caveats.push_back(fmt::format("--kernel {} names no kernel that was launched{}", pattern,
                                  launched.empty() ? "" : "; the nearest is " + nearest_name(pattern, launched)));
  }
}

Json unused_suppressions(const Outcome& outcome, const Arguments& arguments) {
  std::set<std::size_t> used;
  for (const session::Record& record : outcome.records.in(check::kSection)) {
    if (record.data->contains("used_suppression")) used.insert(record.data->at("used_suppression").get<std::size_t>());
  }
  Json unused = Json::array();
  const std::vector<std::string> paths = arguments.all("suppressions");
  for (std::size_t file = 0, index = 0; file < paths.size(); ++file) {
    const std::string text = outcome.options->at(check::kSection).at("suppressions").at(file);
    for (const check::Suppression& entry : check::parse_suppressions(text, paths[file])) {
      if (!used.contains(index++)) unused.push_back(entry.origin);
    }
  }
  return unused;
}

// Only a check's result has notes.
Json with_nested_results(Json own, const std::vector<session::Record>& nested) {
  std::vector<Json> results = {std::move(own)};
  for (const session::Record& record : nested) {
    Json& result = results.emplace_back(*record.data);
    if (result.contains("notes")) continue;
    result["caveats"] = {"a program had a margay of its own that does not check, so it was not checked"};
    result["complete"] = false;
  }
  Json whole = join_results(results);
  whole.erase("command");
  return whole;
}

}  // namespace

std::vector<Option> with_checker_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {
          {"only", "CHECKERS", "run just these of: " + joined(checker_names(), ", ")},
          {"skip", "CHECKERS", "run all but these"},
          {"numerics", "", "also report where NaNs and infinities are made, and sums that depend on the schedule"},
          {"kernel", "NAME", "report only on this kernel and its children; * matches anything; may be repeated"},
          {"suppressions", "FILE", "leave out the findings that this file lists; may be repeated"},
          {"gen-suppressions", "FILE", "add entries for this run's findings to this file"},
          {"stop-at-fault", "", "fail the kernel at its first bad access, rather than skip the access and carry on"},
          {"strict-races", "", "make findings of the races that are notes: same-value writes, volatile, and the like"},
          {"show-excused", "", "show as notes what is excused because it lies inside a library such as CUB"},
          {"race-memory", "MIB", "the race history kept beyond the shadow memory; default: an eighth of the machine's"},
          {"no-host-races", "", "do not watch the host's accesses, which protects managed and pinned pages"},
      });
  return own;
}

Json checker_options(const Arguments& arguments) {
  Json options = {{"skip", skipped_checkers(arguments)},
                  {"kernels", arguments.all("kernel")},
                  {"suppressions", Json::array()},
                  {"numerics", wants_numerics(arguments)},
                  {"stop_at_fault", arguments.has("stop-at-fault")},
                  {"strict_races", arguments.has("strict-races")},
                  {"show_excused", arguments.has("show-excused")},
                  {"host_races", !arguments.has("no-host-races")}};
  if (const auto mib = arguments.number("race-memory", 1, UINT32_MAX)) options["race_memory_mib"] = *mib;
  for (const std::string& path : arguments.all("suppressions")) {
    const std::string text = session::read_file(path);
    check::parse_suppressions(text, path);  // so that a mistake is reported once, and before the program starts
    options["suppressions"].push_back(text);
  }
  return options;
}

// The command prints them, because a test runner may hide what its processes say.
void announce_findings(Job& job) {
  job.supervision().followed_section = check::kSection;
  job.supervision().on_record = [said = std::set<std::string>()](const session::Record& record) mutable {
    const Json& data = *record.data;
    if (!data.contains("finding") || data["note"] == true) return;
    if (said.insert(check::identity_of(data["finding"])).second) remark("found " + one_line(data["finding"]));
  };
}

Json findings_of(const Outcome& outcome, const Arguments& arguments) {
  Json result = check::collect(outcome.records, outcome.ended.exit_status);
  if (arguments.has("suppressions")) result["unused_suppressions"] = unused_suppressions(outcome, arguments);
  if (!outcome.records.in(session::kAbandoned).empty()) {
    result["complete"] = false;
    result["caveats"].push_back("a process exited while the device was busy, so the rest of that work was not checked");
  }
  Json& caveats = result["caveats"];
  const std::vector<session::Record> nested = outcome.records.in(session::kNested);
  if (outcome.ended.was_stopped() || !outcome.records.in(session::kRefused).empty()) {
    caveats.push_back("the run was cut short, so the rest of the program was not checked");
  } else if (outcome.records.in(session::kAttached).empty() && nested.empty()) {
    caveats.push_back("the program never called CUDA, so nothing was checked");
  }
  add_unmatched_kernels(caveats, outcome, arguments);
  if (const std::vector<std::string> skipped = skipped_checkers(arguments); !skipped.empty()) {
    caveats.push_back("not checked: " + joined(skipped, ", "));
  }
  return nested.empty() ? result : with_nested_results(std::move(result), nested);
}

void present(const Arguments& arguments, const Json& result) {
  write_to_stderr(render_report(result, wants_colour()));
  const std::optional<std::string> path = arguments.text("gen-suppressions");
  if (!path) return;
  if (access(path->c_str(), F_OK) != 0) session::write_file(*path, "");
  const std::string existing = session::read_file(*path);
  check::parse_suppressions(existing, *path);  // so that some other file is never written to
  session::append_to_file(*path, (existing.empty() ? std::string(check::kSuppressionsHeading) : "") +
                                     check::suppressions_for(result["findings"]));
}

}  // namespace margay::cli
