// compute-sanitizer's command line and log file, for scripts and for CTest's memory-check step.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "check/records.h"
#include "cli/checking.h"
#include "cli/commands.h"
#include "cli/formats.h"
#include "cli/verdict.h"

namespace margay::cli {
namespace {

using session::Json;

// The option's value, or the first of the choices if it is absent.
std::string choice(const Arguments& arguments, std::string_view option, const std::vector<std::string>& choices) {
  std::string value = arguments.text(option).value_or(choices.front());
  if (std::ranges::find(choices, value) != choices.end()) return value;
  throw Error(fmt::format("--{} is '{}': it must be one of {}", option, value, joined(choices, ", ")));
}

Arguments as_check_arguments(const Arguments& given) {
  Arguments arguments = given;
  choice(given, "tool", {"memcheck", "racecheck", "initcheck", "synccheck"});
  if (choice(given, "leak-check", {"no", "full"}) == "no") arguments.options["skip"].emplace_back("leaks");
  if (choice(given, "report-api-errors", {"explicit", "all", "no"}) == "no")
    arguments.options["skip"].emplace_back("errors");
  return arguments;
}

// CTest counts a defect for each line that has these signs and then a capitalised word, and names it by that line.
std::string log_of(const Json& result) {
  std::string log;
  for (const Json& finding : result["findings"]) {
    log += fmt::format("========= Margay {}\n{}\n\n", finding["kind"].get<std::string>(), describe_finding(finding));
  }
  for (const std::string error : result["errors"])
    log += fmt::format("========= Margay could not do the job\n{}\n\n", error);
  for (const std::string caveat : result["caveats"]) log += fmt::format("margay: {}\n", caveat);
  return log + fmt::format("========= ERROR SUMMARY: {}\n", counted(result["findings"].size(), "error"));
}

int sanitize(const Arguments& given) {
  const Arguments arguments = as_check_arguments(given);
  const Verdict verdict(arguments);
  const auto log_pattern = arguments.text("log-file");
  const std::string log_path = log_pattern ? result_path(*log_pattern, arguments) : "";
  if (log_pattern) session::write_file(log_path, "========= Margay did not finish\n");

  const Json options = checker_options(arguments);
  Job job(arguments);
  job.options(check::kSection) = options;
  announce_findings(job);
  const Outcome outcome = job.run();
  const Json result = verdict.result_of(outcome, findings_of(outcome, arguments));
  present(arguments, result);
  if (log_pattern) session::write_file(log_path, log_of(result));
  return verdict.give_stored(result);
}

std::vector<Option> sanitizer_options() {
  std::vector<Option> options = {
      {"tool", "NAME", "memcheck, racecheck, initcheck or synccheck; whichever is named, all their checks run"},
      {"leak-check", "full|no", "whether to report leaks; default: no"},
      {"report-api-errors", "explicit|all|no", "with no, errors that the program never looks at are not reported"},
      {"log-file", "FILE", "also write the findings here, in the form that CTest reads; %p and %q{VAR} as in --json"},
      {"target-processes", "WHICH", "has no effect: every process is checked"}};
  for (const char* name :
       {"check-device-heap", "check-api-memory-access", "demangle", "destroy-on-device-error", "launch-timeout",
        "padding", "print-level", "print-limit", "racecheck-report", "show-backtrace", "track-stream-ordered-races"}) {
    options.push_back({name, "VALUE", "has no effect"});
  }
  return options;
}

}  // namespace

Command sanitize_command() {
  return {
      .name = "sanitize",
      .operands = kProgramOperands,
      .summary = "check, with the options of compute-sanitizer",
      .description =
          "The same as check, for scripts that were written for NVIDIA's compute-sanitizer. The word sanitize may be "
          "left out when an option comes first, so margay can be CTest's MEMORYCHECK_COMMAND. The exit status for "
          "findings is 66 unless --error-exitcode says otherwise.",
      .options = with_job_options(with_checker_options(sanitizer_options())),
      .examples = {{"margay --tool memcheck --leak-check full ./octree", "Stand in for compute-sanitizer."}},
      .run = sanitize,
  };
}

}  // namespace margay::cli
