#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/formats.h"
#include "cli/results.h"
#include "cli/verdict.h"
#include "session/files.h"

namespace margay::cli {
namespace {

using session::Json;

void tell(const Json& joined, std::size_t file_count) {
  for (const Json& finding : joined["findings"]) write_to_stderr(describe_finding(finding) + "\n\n");
  for (const Json& caveat : joined["caveats"]) remark(printable(caveat));
  for (const Json& error : joined["errors"]) remark("error: " + error.get<std::string>());
  if (joined["program_status"] != 0)
    remark(fmt::format("a program ended with status {}", joined["program_status"].get<int>()));
  remark(fmt::format("{} in {}", counted(joined["findings"].size(), "finding"), counted(file_count, "result")));
}

int merge(const Arguments& arguments) {
  const Verdict verdict(arguments);
  std::vector<Json> results;
  results.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands) results.push_back(parse_result(session::read_file(path), path));
  Json joined = join_results(results);
  tell(joined, results.size());
  return verdict.give_stored(std::move(joined));
}

}  // namespace

Command merge_command() {
  return {
      .name = "merge",
      .operands = "FILE...",
      .summary = "join the results of several runs into one verdict",
      .description =
          "Joins the --json results of several runs, such as the ranks of an MPI job or the tasks of an array job. A "
          "bug that many of them found becomes one finding. The exit status is the one that a single run of them all "
          "would have had, so a run that was killed or refused makes it 125.",
      .options = with_verdict_options({}),
      .examples = {{"margay merge --sarif all.sarif results/*.json", "Join the results of many machines."}},
      .run = merge,
  };
}

}  // namespace margay::cli
