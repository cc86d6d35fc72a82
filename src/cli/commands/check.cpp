#include <nlohmann/json.hpp>

#include "check/records.h"
#include "cli/checking.h"
#include "cli/commands.h"
#include "cli/comparison.h"
#include "cli/explore.h"
#include "cli/verdict.h"

namespace margay::cli {
namespace {

int run_check(const Arguments& arguments) {
  if (names_several_cards(arguments)) return check_on_each_card(arguments);
  const Verdict verdict(arguments);
  const session::Json options = checker_options(arguments);
  const bool explores = wants_exploring(arguments);
  Job job(arguments);
  job.options(check::kSection) = options;
  if (explores) return explore(arguments, job, verdict);
  announce_findings(job);
  const Outcome outcome = job.run();
  const session::Json result = verdict.result_of(outcome, findings_of(outcome, arguments));
  present(arguments, result);
  return verdict.give_stored(result);
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .operands = kProgramOperands,
      .summary = "run it with every checker on",
      .description =
          "Runs a CUDA program and reports its bugs, each with its line and the chain of launches that led to it. The "
          "exit status is 66 if there are findings, and otherwise the program's own. Build with -lineinfo -g for "
          "lines.",
      .options = with_job_options(with_checker_options(with_explore_options({}))),
      .examples = {{"margay check ./octree", "Find every kind of bug in one run."},
                   {"margay check --only memory --kernel 'refine*' ./octree", "Look at one thing in some kernels."},
                   {"margay check --explore 100 ./octree", "Try a hundred schedules."},
                   {"margay check --device all ./octree",
                    "Learn on which cards it runs; a list, as in v100,h100, works too."},
                   {"margay check --json result.json ctest", "Check a whole test suite, with one verdict."}},
      .run = run_check,
  };
}

}  // namespace margay::cli
