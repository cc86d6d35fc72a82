// A run with its estimates and advice, and the four forms in which it is shown.
#pragma once

#include "profile/model/advice.h"
#include "session/json.h"

namespace margay::profile {

struct SiteSummary {
  std::uint64_t launches = 0;
  std::uint64_t faulted = 0;
  std::uint64_t warp_instructions = 0;
  std::uint64_t fewest_threads = UINT64_MAX;
  std::uint64_t most_threads = 0;
  std::uint32_t least_depth = UINT32_MAX;
  std::uint32_t most_depth = 0;
  std::vector<std::uint64_t> sizes;  // element k counts the launches whose working threads take k bits
};

struct PendingStep {
  double time_us;
  std::uint64_t pending;
};

struct Report {
  // `chosen` are the words of --kernel.
  Report(Run profiled, card::Card device, std::vector<std::string> chosen);

  Run run;
  card::Card card;
  std::vector<std::string> only_kernels;
  Timeline timeline;
  std::vector<KernelTime> times;
  std::vector<SiteSummary> sites;
  std::uint64_t launches = 0;
  std::uint64_t child_launches = 0;
  std::vector<PendingStep> pending;  // the most in each of about a thousand steps of time
  std::uint64_t most_pending = 0;
  std::vector<Advice> advice;
  std::vector<std::pair<std::string, std::string>> warnings;  // kind and message
  std::vector<std::string> errors;

  // "an estimate for the H100", and whether the card is calibrated.
  std::string estimate_label() const;
};

// "1.12 ms"
std::string duration_text(double microseconds);

// At most a screen.
std::string to_summary(const Report& report);

// All of --json but "launches", which can be too long to hold as JSON values, and so comes as the text of an array.
session::Json to_json(const Report& report);
std::string launches_json(const Report& report);

// Chrome's trace format.
std::string to_trace(const Report& report);

// Reads the source files that the run names. `result` is to_json's, and `title` the program's command line.
std::string to_html(const Report& report, const session::Json& result, const std::string& title);

}  // namespace margay::profile
