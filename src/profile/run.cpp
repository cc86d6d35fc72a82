#include "profile/run.h"

#include <fmt/core.h>
#include "base/text.h"

namespace margay::profile {

std::string to_string(const Place& place) {
  if (place.file.empty()) return place.function;
  return fmt::format("{}:{}", base_name(place.file), place.line);
}

Counters KernelProfile::total() const {
  Counters sum;
  for (const LineCounters& line : lines) sum += line.counters;
  return sum;
}

}  // namespace margay::profile
