// The part that run, check, debug and profile share: their common options, and running the program under margay.
//
//   const Verdict verdict(arguments);
//   Job job(arguments);
//   job.options("check") = {...};                    // read in each process by session::options("check")
//   const Outcome outcome = job.run();               // outcome.records.in("check") came from session::record
//   return verdict.give(outcome, {{"findings", ...}});
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "card/card.h"
#include "cli/command.h"
#include "cli/supervisor.h"
#include "session/run_folder.h"

namespace margay::cli {

// A command's own options, and then those that Job and Verdict read.
std::vector<Option> with_job_options(std::vector<Option> own);

struct Outcome {
  Ended ended;
  session::Records records;
  std::shared_ptr<const session::Json> options;  // that the processes were given
};

class Job {
 public:
  // Checks the options, finds the program, and compiles it if it is a .cu file: with `nvcc_flags`, which are for the
  // device code, and then the user's. Throws Error.
  explicit Job(const Arguments& arguments, const std::vector<std::string>& nvcc_flags = {"-lineinfo"});

  // A section of the options that the processes will read. session::kDeviceSection is set already.
  session::Json& options(std::string_view section);
  Launch& launch() { return launch_; }
  Supervision& supervision() { return supervision_; }

  // May be called again, with other options. Stop repeating if the outcome was stopped_by a signal.
  Outcome run() const;

 private:
  std::shared_ptr<session::Json> options_;
  Launch launch_;
  Supervision supervision_;
};

// The card that --device names, or the default. Throws Error.
card::Card chosen_card(const Arguments& arguments);

// The executable for a PROGRAM operand: a .cu file is compiled, as --device and --nvcc-flag say. Throws Error.
std::string executable_for(const Arguments& arguments, std::vector<std::string> nvcc_flags);

}  // namespace margay::cli
