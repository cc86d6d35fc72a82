#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/job.h"
#include "cli/verdict.h"
#include "profile/records.h"
#include "profile/report/baseline.h"
#include "profile/report/report.h"
#include "session/files.h"

namespace margay::cli {
namespace {

// Empties the file at once, so that a bad path fails before a long run and an old report cannot pass for this one.
std::optional<std::string> output_path(const Arguments& arguments, const char* option) {
  const auto pattern = arguments.text(option);
  if (!pattern) return std::nullopt;
  std::string path = result_path(*pattern, arguments);
  session::write_file(path, "");
  return path;
}

std::optional<double> most_slowdown(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.text("max-slowdown");
  if (!text) return std::nullopt;
  if (!arguments.has("baseline")) throw Error("--max-slowdown needs --baseline FILE, the --json of an earlier run");
  const char* const end = text->data() + text->size() - (text->ends_with('%') ? 1 : 0);
  double percent = 0;
  const auto [stop, error] = std::from_chars(text->data(), end, percent);
  if (error != std::errc() || stop != end || !std::isfinite(percent) || percent < 0)
    throw Error(fmt::format("--max-slowdown takes a percentage, such as 5, and not '{}'", *text));
  return percent;
}

int profile_program(const Arguments& arguments) {
  Verdict verdict(arguments);
  const std::optional<double> most_percent = most_slowdown(arguments);
  std::optional<profile::Baseline> baseline;
  if (const auto path = arguments.text("baseline")) baseline.emplace(*path, most_percent);
  Job job(arguments);
  const auto html_path = output_path(arguments, "html");
  const auto trace_path = output_path(arguments, "trace");
  const session::SweptFolder graphs;
  job.options(profile::kSection) = {{"folder", graphs.path()}, {"kernels", arguments.all("kernel")}};
  if (trace_path) job.launch().variables["NVTX_INJECTION64_PATH"] = library_path("libmargay-nvtx.so");

  const Outcome outcome = job.run();
  profile::Run run = profile::read_run(outcome.records.in(profile::kSection), graphs.path());
  const std::string device = arguments.text("device").value_or(run.device);
  const profile::Report report(std::move(run), device.empty() ? card::default_for(0) : card::load(device),
                               arguments.all("kernel"));

  write_to_stderr(profile::to_summary(report));
  session::Json result = profile::to_json(report);
  if (baseline) write_to_stderr(baseline->compare(report, result));
  if (html_path) session::write_file(*html_path, profile::to_html(report, result, joined(arguments.operands, " ")));
  if (trace_path) session::write_file(*trace_path, profile::to_trace(report));
  if (arguments.has("json")) verdict.add_json_text("launches", profile::launches_json(report));
  return verdict.give(outcome, result);
}

}  // namespace

Command profile_command() {
  return {
      .name = "profile",
      .operands = kProgramOperands,
      .summary = "run it and report times, counters and advice",
      .description =
          "Runs a CUDA program and reports every launch, children included, with exact counters for each kernel and "
          "source line. It estimates the time that each kernel would take on the device, what bounds it, and what each "
          "change to a line or a launch would save. Build with -lineinfo -g for source lines, and without -G, whose "
          "code is not what a release runs.",
      .options = with_job_options(
          {{"html", "FILE", "write the report as one page that needs no network"},
           {"trace", "FILE", "write the timeline as Chrome trace JSON, for Perfetto"},
           {"kernel", "TEXT", "profile only the kernels that have this in their names; may be repeated"},
           {"baseline", "FILE", "show what has changed since the run whose --json this is"},
           {"max-slowdown", "PERCENT", "with --baseline, fail if a kernel or the run is slower by more"}}),
      .examples = {{"margay profile --html octree.html ./octree", "Learn whether each child launch pays."},
                   {"margay profile --baseline main.json --max-slowdown 5 ./solver",
                    "Fail a CI job if a kernel has become slower."},
                   {"margay profile --device gtx1080-wddm ./render",
                    "See whether a kernel would outlast the watchdog."}},
      .run = profile_program,
  };
}

}  // namespace margay::cli
