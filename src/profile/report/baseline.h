// A run beside an earlier one's --json. Kernels are matched by name, and compared by their running time, which leaves
// out launches: those would hide a change in a small test.
#pragma once

#include "profile/report/report.h"

namespace margay::profile {

class Baseline {
 public:
  // `most_percent` is how much slower anything may get. Throws Error if the file is no complete profile.
  Baseline(const std::string& path, std::optional<double> most_percent);
  ~Baseline();

  // Adds "baseline" to `result`, which is to_json(report); and a finding for each slowdown past the limit, or an error
  // if the two cannot be compared. Returns the text for a terminal.
  std::string compare(const Report& report, session::Json& result) const;

 private:
  std::string path_;
  std::optional<double> most_percent_;
  std::unique_ptr<const session::Json> old_;
};

}  // namespace margay::profile
