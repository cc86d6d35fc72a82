#include "profile/model/kernel_times.h"

#include <cmath>
#include <numeric>

#include "card/timing.h"

namespace margay::profile {
namespace {

// A kernel is bound by launches if they take this much of its time, and by latency if no unit is this busy.
constexpr double kMostlyLaunches = 0.65;
constexpr double kBusyUnit = 0.5;

void share_out_timeline(const Run& run, const Timeline& timeline, std::vector<KernelTime>& times) {
  std::vector<std::pair<double, std::uint32_t>> starts;
  for (const Node& node : run.graph.nodes) {
    if (node.kind == NodeKind::kGrid) starts.emplace_back(timeline.spans[node.id].start, node.id);
  }
  std::ranges::sort(starts);
  std::vector<double> counted_until(times.size());
  double busy_until = 0;
  KernelTime* last_to_end = nullptr;
  for (const auto& [start, id] : starts) {
    const std::uint32_t kernel = run.sites[run.graph.nodes[id].site].kernel;
    const double end = timeline.spans[id].body_end;
    KernelTime& time = times[kernel];
    ++time.grids;
    time.estimated_us += std::max(0.0, end - std::max(std::min(start, busy_until), counted_until[kernel]));
    counted_until[kernel] = std::max(counted_until[kernel], end);
    if (end >= busy_until) last_to_end = &time;
    busy_until = std::max(busy_until, end);
  }
  if (last_to_end != nullptr) last_to_end->estimated_us += timeline.total_us - busy_until;
}

Bound bound_of(const KernelTime& time, double queueing_us) {
  if (std::max(time.estimated_us - time.costs.running_us, queueing_us) >= kMostlyLaunches * time.estimated_us)
    return Bound::kLaunch;
  // L1 and shared memory are one unit, which is named after its larger part.
  PerBound busy_us = time.costs.bound_us;
  const Bound larger = busy_us[Bound::kL1] >= busy_us[Bound::kShared] ? Bound::kL1 : Bound::kShared;
  busy_us[larger] = busy_us[Bound::kL1] + busy_us[Bound::kShared];
  Bound busiest = Bound::kIssue;
  for (const Bound unit : PerBound::keys()) {
    if (is_unit(unit) && busy_us[unit] > busy_us[busiest]) busiest = unit;
  }
  return busy_us[busiest] >= kBusyUnit * time.active_us() ? busiest : Bound::kLatency;
}

}  // namespace

std::vector<KernelTime> kernel_times(const Run& run, const Timeline& timeline, const card::Card& card) {
  std::vector<KernelTime> times(run.kernels.size());
  share_out_timeline(run, timeline, times);
  std::vector<double> longest_us(times.size(), -1);
  for (const LaunchSite& site : run.sites) {
    times[site.kernel].costs += site.costs;
    if (site.occupancy.blocks == 0 || site.longest_us <= longest_us[site.kernel]) continue;
    longest_us[site.kernel] = site.longest_us;
    times[site.kernel].occupancy = site.occupancy;
  }
  std::vector<double> queueing_us(times.size());
  for (const Node& node : run.graph.nodes) {
    if (node.kind == NodeKind::kGrid && node.stream != Stream::kHost)
      queueing_us[run.sites[node.site].kernel] += card.timing->fire_and_forget_interval_us;
  }

  double sum_us = 0;
  for (std::size_t kernel = 0; kernel < times.size(); ++kernel) {
    KernelTime& time = times[kernel];
    time.bound = bound_of(time, queueing_us[kernel]);
    if (const std::optional<LibraryCalls>& calls = run.kernels[kernel].library) {
      time.estimated_us = time.costs.running_us = calls->estimated_us;
      time.costs.dram_bytes = static_cast<double>(calls->bytes);
      time.bound = calls->bound();
    }
    sum_us += time.estimated_us;
  }
  for (KernelTime& time : times) time.share = sum_us == 0 ? 0 : time.estimated_us / sum_us;
  return times;
}

std::vector<std::uint32_t> longest_first(std::span<const KernelTime> times) {
  std::vector<std::uint32_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t kernel) { return std::pair(-times[kernel].estimated_us, kernel); });
  return order;
}

std::vector<double> line_times(const KernelProfile& kernel, const KernelTime& time) {
  // What reaches DRAM is not known by line, but comes through L2.
  const auto demand_of = [](const LineProfile& line, Bound bound) {
    return std::max(0.0, line.demand[bound == Bound::kDram ? Bound::kL2 : bound]);
  };
  std::vector<double> times(kernel.lines.size());
  double weights = 0;
  for (const Bound bound : PerBound::keys()) {
    double total = 0;
    for (const LineProfile& line : kernel.lines) total += demand_of(line, bound);
    if (total == 0) continue;
    // As the bounds combine into the time.
    const double weight = std::pow(time.costs.bound_us[bound], 4);
    weights += weight;
    for (std::size_t index = 0; index < times.size(); ++index)
      times[index] += weight * demand_of(kernel.lines[index], bound) / total;
  }
  for (double& each : times) each *= weights == 0 ? 0 : time.active_us() / weights;
  return times;
}

}  // namespace margay::profile
