#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/job.h"
#include "cli/verdict.h"
#include "profile/records.h"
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

int profile_program(const Arguments& arguments) {
  Verdict verdict(arguments);
  Job job(arguments);
  const auto html_path = output_path(arguments, "html");
  const auto trace_path = output_path(arguments, "trace");
  const session::SweptFolder graphs;
  job.options(profile::kSection) = {{"folder", graphs.path()}};
  if (trace_path) job.launch().variables["NVTX_INJECTION64_PATH"] = library_path("libmargay-nvtx.so");

  const Outcome outcome = job.run();
  profile::Run run = profile::read_run(outcome.records.in(profile::kSection), graphs.path());
  const std::string device = arguments.text("device").value_or(run.device);
  const profile::Report report(std::move(run), device.empty() ? card::default_for(0) : card::load(device));

  write_to_stderr(profile::to_summary(report));
  if (html_path) session::write_file(*html_path, profile::to_html(report, joined(arguments.operands, " ")));
  if (trace_path) session::write_file(*trace_path, profile::to_trace(report));
  if (arguments.has("json")) verdict.add_json_text("launches", profile::launches_json(report));
  return verdict.give(outcome, profile::to_json(report));
}

}  // namespace

Command profile_command() {
  return {
      .name = "profile",
      .operands = kProgramOperands,
      .summary = "run it and report launches, counters and advice",
      .description =
          "Runs a CUDA program and reports every launch, children included, with exact counters for each kernel and "
          "source line. It estimates the time that the kernels would take on the device, and what each change to a "
          "launch would save. Build with -lineinfo for source lines, and without -G, whose code is not what a release "
          "runs.",
      .options = with_job_options({{"html", "FILE", "write the report as one page that needs no network"},
                                   {"trace", "FILE", "write the timeline as Chrome trace JSON, for Perfetto"}}),
      .examples = {{"margay profile --html octree.html ./octree", "Learn whether each child launch pays."},
                   {"margay profile --device gtx1080-wddm ./render",
                    "See whether a kernel would outlast the watchdog."}},
      .run = profile_program,
  };
}

}  // namespace margay::cli
