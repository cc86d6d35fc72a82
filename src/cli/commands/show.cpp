#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/report.h"
#include "cli/results.h"
#include "session/files.h"

namespace margay::cli {
namespace {

int show_results(const Arguments& arguments) {
  for (const std::string& path : arguments.operands) {
    const session::Json result = parse_result(session::read_file(path), path);
    (void)std::fputs(render_report(result, false).c_str(), stdout);
  }
  return 0;
}

}  // namespace

Command show_command() {
  return {
      .name = "show",
      .operands = "FILE...",
      .summary = "print the report of a stored result",
      .description =
          "Prints to standard output the report that `margay check --json FILE` gave, with the source lines "
          "as they are now.",
      .examples = {{"margay show result.json", "Read the result of a CI job."}},
      .run = show_results,
  };
}

}  // namespace margay::cli
