#include "profile/run.h"

#include <fmt/core.h>
#include "base/text.h"

namespace margay::profile {

std::string to_string(const Place& place) {
  if (place.file.empty()) return place.function;
  return fmt::format("{}:{}", base_name(place.file), place.line);
}

LibraryCalls& LibraryCalls::operator+=(const LibraryCalls& more) {
  if (more.estimated_us - more.memory_bound_us >= estimated_us - memory_bound_us) unit = more.unit;
  count += more.count;
  flops += more.flops;
  bytes += more.bytes;
  estimated_us += more.estimated_us;
  memory_bound_us += more.memory_bound_us;
  return *this;
}

Counters KernelProfile::total() const {
  Counters sum;
  for (const LineCounters& line : lines) sum += line.counters;
  return sum;
}

}  // namespace margay::profile
