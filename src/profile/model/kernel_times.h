// Each kernel's part of the run, and what bounds it.
#pragma once

#include <algorithm>
#include <span>

#include "profile/model/replay.h"

namespace margay::profile {

struct KernelTime {
  std::uint64_t grids = 0;
  // While any of its grids runs, or the device is idle and waits for one to start. Kernels that overlap each count
  // that.
  double estimated_us = 0;
  double share = 0;  // of that time of all kernels
  Bound bound = Bound::kLaunch;
  GridCosts costs;
  Occupancy occupancy;  // of its longest launch

  // What rates are measured over: the time without the wait for launches.
  double active_us() const { return std::min(costs.running_us, estimated_us); }
  double utilization(Bound unit) const {
    return active_us() == 0 ? 0 : std::min(1.0, costs.bound_us[unit] / active_us());
  }
};

// By kernel.
std::vector<KernelTime> kernel_times(const Run& run, const Timeline& timeline, const card::Card& card);

// The kernels' numbers.
std::vector<std::uint32_t> longest_first(std::span<const KernelTime> times);

// The kernel's active time, shared out by what each of its lines asks of the units that bound it.
std::vector<double> line_times(const KernelProfile& kernel, const KernelTime& time);

}  // namespace margay::profile
