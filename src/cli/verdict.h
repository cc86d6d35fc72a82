// One verdict for a run of any number of processes: the exit status, and the result files that the user asked for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/command.h"
#include "session/json.h"

namespace margay::cli {

struct Outcome;

// A command's own options, and then those that Verdict reads.
std::vector<Option> with_verdict_options(std::vector<Option> own);

// Replaces %p by margay's process id, %q{VAR} by the variable and %% by %. Throws Error.
std::string expand_path(std::string_view pattern);

// The same, but also refuses a path that is one of the input files, which it would overwrite.
std::string result_path(std::string_view pattern, const Arguments& arguments);

class Verdict {
 public:
  // Marks the result files as unfinished at once, so that a bad path fails before a long run, and an older clean
  // result cannot outlive a run that was killed. Throws Error.
  explicit Verdict(const Arguments& arguments);

  // One more member of the --json result, for a list that is too long to hold as JSON values.
  void add_json_text(std::string_view name, std::string text);

  // `result` is the command's own JSON object, such as {"findings": [...]}. Adds "schema", "command", "errors",
  // "exit_status" and any deadlock that is not among the findings, writes the files and returns the exit status.
  int give(const Outcome& outcome, const session::Json& result) const;

  // Its two halves, for joining several runs: the whole result of one, and then the verdict on a result that has its
  // "findings" and "errors" already. Its "program_status" stands if both are empty.
  session::Json result_of(const Outcome& outcome, const session::Json& result) const;
  int give_stored(session::Json result) const;

 private:
  std::vector<std::string> command_;
  std::map<std::string, std::string> paths_;  // by option
  std::string json_members_;
  int error_exit_status_;
};

}  // namespace margay::cli
