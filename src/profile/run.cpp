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

Copies& Copies::operator+=(const Copies& more) {
  count += more.count;
  bytes += more.bytes;
  estimated_us += more.estimated_us;
  return *this;
}

void LaunchSite::add_grids(const GridCosts& more, const Occupancy& of_longest, double longest) {
  costs += more;
  if (longest <= longest_us && occupancy.blocks != 0) return;
  occupancy = of_longest;
  longest_us = longest;
}

std::vector<std::uint32_t> grid_numbers(const Graph& graph) {
  std::vector<std::uint32_t> numbers(graph.nodes.size());
  std::uint32_t count = 0;
  for (const Node& node : graph.nodes) numbers[node.id] = node.kind == NodeKind::kGrid ? ++count : 0;
  return numbers;
}

Counters KernelProfile::total() const {
  Counters sum;
  for (const LineProfile& line : lines) sum += line.counters;
  return sum;
}

}  // namespace margay::profile
