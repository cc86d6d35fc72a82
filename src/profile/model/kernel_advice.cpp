#include "profile/model/kernel_advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/lanes.h"
#include "base/text.h"

namespace margay::profile {
namespace {

// Advice must save this much of its kernel's time, since less is within the model's error; and this much of the run's.
constexpr double kLeastOfKernel = 0.25;
constexpr double kLeastOfRun = 0.01;
// Each candidate costs a replay.
constexpr std::size_t kMostKernelsTried = 20;
// A line with this much of the worst line's cost is named with it.
constexpr double kAlsoAtFault = 0.2;
constexpr std::size_t kMostOtherLines = 3;
// Fewer passes than this are not worth sharing out, unless the loop was written for that.
constexpr double kFewestToShare = 8;

constexpr Table<Remedy, std::string_view> kSketches = {{
    "// not x[threadIdx.x * width + column]\nx[row * width + threadIdx.x]",
    "// each row begins one bank further on\n__shared__ float tile[32][32 + 1];",
    "// not threadIdx.x % kinds; or sort by kind\nkind = blockIdx.x % kinds;",
    "__shared__ unsigned own[bins];\natomicAdd(&own[bin], 1);\n// at the block's end, add own to the total",
    "#pragma unroll\nfor (int k = 0; k < N; ++k) sum += window[k];",
    "// not 0.5 * x + exp(1.0 * x)\ny = 0.5f * x + expf(x);",
    "kernel<<<blocks, 256, bytes_in_use>>>(...);",
    "kernel<<<(n + 255) / 256, 256>>>(...);",
}};

double ratio(double part, double whole) {
  return whole == 0 ? 1 : part / whole;
}

double per(const Counters& counters, Counter part, Counter whole) {
  return ratio(static_cast<double>(counters[part]), static_cast<double>(counters[whole]));
}

class KernelAdviser {
 public:
  KernelAdviser(const Run& run, const Timeline& timeline, const card::Card& card, std::uint32_t kernel,
                const KernelTime& time)
      : run_(run), timeline_(timeline), card_(card), number_(kernel), kernel_(run.kernels[kernel]), time_(time) {}

  std::optional<Advice> try_remedy(Remedy remedy) const {
    // What each site's times are multiplied by.
    std::vector<Duration> factors(run_.sites.size(), {1, 1});
    double saved_us = 0;
    std::pair<double, const LaunchSite*> best_site = {0, nullptr};
    for (std::size_t index = 0; index < run_.sites.size(); ++index) {
      const LaunchSite& site = run_.sites[index];
      if (site.kernel != number_) continue;
      const Duration& before = site.costs.as_written;
      const Duration after = duration_after(remedy, site);
      factors[index] = {ratio(after.latency_us, before.latency_us), ratio(after.busy_us, before.busy_us)};
      const double saved = before.longer_us() - after.longer_us();
      saved_us += saved;
      if (saved > best_site.first) best_site = {saved, &site};
    }
    const double least_us = std::max(kLeastOfKernel * time_.estimated_us, kLeastOfRun * timeline_.total_us);
    if (best_site.second == nullptr || saved_us < least_us || kernel_.lines.empty()) return std::nullopt;
    const double total_us = replay_with(factors);
    if (timeline_.total_us - total_us < least_us) return std::nullopt;

    Advice advice = changes_launch(remedy) ? at_launch(remedy, *best_site.second) : at_line(remedy, *best_site.second);
    advice.action = kRemedyNames[remedy];
    advice.estimated_us = total_us;
    advice.sketch = kSketches[remedy];
    advice.kernel = number_;
    return advice;
  }

 private:
  double replay_with(const std::vector<Duration>& factors) const {
    Graph graph = run_.graph;
    for (Node& node : graph.nodes) {
      if (node.kind != NodeKind::kGrid) continue;
      node.latency_us *= static_cast<float>(factors[node.site].latency_us);
      node.busy_us *= static_cast<float>(factors[node.site].busy_us);
    }
    return replay(graph, card_).total_us;
  }

  // A loop that steps by the size of the grid; or, in a grid too small to reach every multiprocessor, any whose passes
  // are independent and evenly shared.
  const SerialLoop* loop_to_share(const LaunchSite& site) const {
    if (kernel_.grid_stride_loop) return &*kernel_.grid_stride_loop;
    const bool is_small = site.occupancy.blocks < card_.multiprocessors && site.stream == Stream::kHost;
    const std::optional<SerialLoop>& loop = kernel_.loop;
    return is_small && loop && loop->is_even && loop->passes >= kFewestToShare ? &*loop : nullptr;
  }

  // Where a few threads each walk a row, the way to coalesce is to give each row a warp.
  bool wants_warp_for_each_row(const LaunchSite& site) const {
    const bool is_uncoalesced =
        site.costs.after[Remedy::kCoalesce].longer_us() < (1 - kLeastOfKernel) * site.costs.as_written.longer_us();
    return is_uncoalesced && !kernel_.grid_stride_loop && loop_to_share(site) != nullptr;
  }

  // What is left of `latency_us` once enough blocks to fill the device share the loop.
  double shared_out(double latency_us, const LaunchSite& site) const {
    const SerialLoop* const loop = loop_to_share(site);
    const double waves = site.occupancy.waves();
    if (loop == nullptr || waves == 0 || waves >= 1) return latency_us;
    const double left = 1 - loop->share + (loop->share / std::min(1 / waves, loop->passes));
    // More blocks do not shorten a queue of atomics.
    return std::max(left * latency_us, site.costs.bound_us[Bound::kAtomics]);
  }

  Duration duration_after(Remedy remedy, const LaunchSite& site) const {
    Duration after = site.costs.after[remedy];
    if (remedy == Remedy::kAddBlocks)
      after.latency_us = std::min(after.latency_us, shared_out(site.costs.as_written.latency_us, site));
    if (remedy == Remedy::kCoalesce && wants_warp_for_each_row(site))
      after.latency_us = shared_out(after.latency_us, site);
    return after;
  }

  Advice at_launch(Remedy remedy, const LaunchSite& site) const {
    const Occupancy& occupancy = site.occupancy;
    const SerialLoop* const loop = remedy == Remedy::kAddBlocks ? loop_to_share(site) : nullptr;
    // Without -g the host's lines are not known.
    Advice advice = {.place = site.place};
    if (site.place.file.empty()) advice.place = loop != nullptr ? loop->place : kernel_.lines.front().place;
    const std::string launch = fmt::format("`{}` has {} of {}", kernel_.short_name, counted(occupancy.blocks, "block"),
                                           counted(occupancy.threads, "thread"));
    if (remedy == Remedy::kRaiseOccupancy) {
      advice.message = fmt::format("{}, and {}", launch, occupancy_remedy(occupancy));
    } else if (loop == nullptr) {
      advice.message = fmt::format("{}, for {} multiprocessors; put the same threads in smaller blocks", launch,
                                   card_.multiprocessors);
    } else {
      advice.message = fmt::format("{}, and the device holds {} at once; launch more, to share out the loop at {}{}",
                                   launch, with_commas(occupancy.resident_blocks), to_string(loop->place),
                                   kernel_.grid_stride_loop ? "" : ", if its passes do not depend on each other");
    }
    return advice;
  }

  static std::string occupancy_remedy(const Occupancy& occupancy) {
    const std::string effect =
        fmt::format("only {:.0f}% of a multiprocessor's warps can run", 100 * occupancy.possible);
    if (occupancy.limit == Limit::kSharedMemory) {
      return fmt::format("with {} of shared memory for each, {}; ask for less, or give each block more threads",
                         counted(occupancy.shared_bytes, "byte"), effect);
    }
    if (occupancy.limit == Limit::kRegisters) {
      return fmt::format(
          "with {} registers for each thread, {}; use half as many, as __launch_bounds__ can ask, if nothing then "
          "spills",
          occupancy.registers, effect);
    }
    return "blocks so small end faster than the device can start them; use blocks of 256";
  }

  Advice at_line(Remedy remedy, const LaunchSite& site) const {
    std::vector<const LineProfile*> lines;
    lines.reserve(kernel_.lines.size());
    for (const LineProfile& line : kernel_.lines) lines.push_back(&line);
    std::ranges::sort(lines, {}, [&](const LineProfile* line) { return std::pair(-line->excess[remedy], line); });
    const LineProfile& worst = *lines.front();
    std::vector<std::string> others;
    for (const LineProfile* line : std::span(lines).subspan(1)) {
      if (line->excess[remedy] > kAlsoAtFault * worst.excess[remedy] && others.size() < kMostOtherLines)
        others.push_back(to_string(line->place));
    }
    const std::string likewise = others.empty() ? "" : fmt::format(". Likewise at {}", joined(others, ", "));
    return {.place = worst.place,
            .message =
                fmt::format("in `{}`, {}{}", kernel_.short_name, line_remedy(remedy, worst.counters, site), likewise)};
  }

  std::string line_remedy(Remedy remedy, const Counters& line, const LaunchSite& site) const {
    switch (remedy) {
      case Remedy::kCoalesce:
        if (line[kGlobalRequests] == 0)
          return "the lanes read different addresses of constant memory, which serves one at a time; use shared memory";
        return fmt::format(
            "each request here touches {:.1f} sectors, and uses little of them; have neighbouring lanes use "
            "neighbouring addresses, by {}",
            per(line, kSectors, kGlobalRequests),
            wants_warp_for_each_row(site)
                ? fmt::format("sharing the loop at {} among the lanes of a warp", to_string(kernel_.loop->place))
                : "swapping the indices, changing the layout or going through shared memory");
      case Remedy::kPadShared:
        return fmt::format("each shared request here meets {:.1f} bank conflicts; pad the rows, or swizzle the index",
                           per(line, kBankConflicts, kSharedRequests));
      case Remedy::kReduceDivergence:
        return fmt::format(
            "the lanes of a warp part here, and {:.1f} of {} run each instruction; put threads that take the "
            "same path in the same warp, if the work can be reordered",
            per(kernel_.total(), kThreadInstructions, kWarpInstructions), kWarpSize);
      case Remedy::kPrivatizeAtomics:
        return fmt::format("{} here queue for few addresses; combine them in each warp or block first",
                           counted(line[kAtomics], "atomic"));
      case Remedy::kAvoidLocalMemory:
        if (line[kLocalRequests] == 0) {
          return fmt::format(
              "ptxas spills {} of each thread to local memory; allow more registers, or keep fewer values at once",
              counted(kernel_.spilled_bytes, "byte"));
        }
        return fmt::format(
            "{} here go to an array in local memory; index it by constants, so that it fits in registers, or "
            "move it to shared memory",
            counted(line[kLocalRequests], "request"));
      default:
        return "this line computes in double precision, perhaps for a constant without an f; use float, if that is "
               "precise enough";
    }
  }

  const Run& run_;
  const Timeline& timeline_;
  const card::Card& card_;
  std::uint32_t number_;
  const KernelProfile& kernel_;
  const KernelTime& time_;
};

}  // namespace

std::vector<Advice> advise_on_kernels(const Run& run, const Timeline& timeline, std::span<const KernelTime> times,
                                      const card::Card& card) {
  std::vector<Advice> found;
  const std::vector<std::uint32_t> order = longest_first(times);
  for (const std::uint32_t kernel : std::span(order).first(std::min(order.size(), kMostKernelsTried))) {
    const KernelAdviser adviser(run, timeline, card, kernel, times[kernel]);
    for (const Remedy remedy : PerRemedy::keys()) {
      if (std::optional<Advice> advice = adviser.try_remedy(remedy)) found.push_back(std::move(*advice));
    }
  }
  return found;
}

}  // namespace margay::profile
