// The cycles that a warp would have taken with the multiprocessor to itself.
#pragma once

#include <algorithm>

#include "profile/collect/code_costs.h"

namespace margay::profile {

class WarpClock {
 public:
  void start() {
    now_ = loads_arrive_ = {};
    has_parted_ = false;
    ++visit_;
  }

  const Cycles& now() const { return now_; }

  void begin(const Stretch& stretch) {
    ++visit_;
    if (stretch.awaits_earlier_loads) wait_until(loads_arrive_);
    now_ += stretch.cycles;
  }

  void add(double cycles) {
    for (double& each : now_.values) each += cycles;
  }

  void wait_until(const Cycles& time) {
    for (const Variant variant : Cycles::keys()) now_[variant] = std::max(now_[variant], time[variant]);
  }

  // For a load that takes `cycles`, or `from_dram`. Returns how much longer the warp waits for that.
  double wait_for_load(const Step& step, double cycles, double from_dram) {
    if (step.is_awaited_later) {
      for (const Variant variant : Cycles::keys()) {
        const double latency = variant == Variant::kFromDram ? from_dram : cycles;
        loads_arrive_[variant] = std::max(loads_arrive_[variant], now_[variant] + latency - step.lead_cycles);
      }
      return 0;
    }
    Level& level = levels_[step.level % levels_.size()];
    if (level.visit != visit_ || level.number != step.level) level = {visit_, step.level};
    const double more = cycles - level.cycles;
    if (more <= 0) return 0;
    add(more);
    now_[Variant::kFromDram] += from_dram - level.from_dram - more;
    level.cycles = cycles;
    level.from_dram = from_dram;
    return more;
  }

  // The last `cycles` were for some lanes only. In full warps of like threads, the others would not have spent them.
  void note_idle(LaneMask idle, double cycles, double share) {
    now_[Variant::kConverged] -= cycles * share;
    if (!std::exchange(has_parted_, true)) idle_cycles_.fill(0);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      idle_cycles_[lane] += (idle & lane_bit(lane)) != 0 ? static_cast<float>(cycles) : 0.0F;
  }

  // The time of its busiest lane, or 0 if they never parted.
  double longest_thread() const { return has_parted_ ? now_[Variant::kAsWritten] - std::ranges::min(idle_cycles_) : 0; }

 private:
  // The longest wait so far among the loads of one level.
  struct Level {
    std::uint64_t visit = 0;
    unsigned number = 0;
    double cycles = 0;
    double from_dram = 0;
  };

  Cycles now_;
  Cycles loads_arrive_;
  std::uint64_t visit_ = 0;  // counts stretches
  std::array<Level, 4> levels_;
  bool has_parted_ = false;
  PerLane<float> idle_cycles_ = {};
};

}  // namespace margay::profile
