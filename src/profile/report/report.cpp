#include "profile/report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "card/timing.h"
#include "profile/names.h"

namespace margay::profile {
namespace {

constexpr double kPendingSteps = 1000;

void summarize_sites(Report& report) {
  report.sites.resize(report.run.sites.size());
  for (const Node& node : report.run.graph.nodes) {
    if (node.kind != NodeKind::kGrid) continue;
    ++report.launches;
    report.child_launches += node.stream != Stream::kHost ? 1 : 0;
    SiteSummary& site = report.sites[node.site];
    const std::uint64_t threads = node.grid.volume() * node.block.volume();
    ++site.launches;
    site.faulted += node.outcome == Outcome::kFaulted ? 1 : 0;
    site.warp_instructions += node.warp_instructions;
    site.fewest_threads = std::min(site.fewest_threads, threads);
    site.most_threads = std::max(site.most_threads, threads);
    site.least_depth = std::min(site.least_depth, node.depth);
    site.most_depth = std::max(site.most_depth, node.depth);
    const std::size_t bits = std::bit_width(node.working_threads);
    if (site.sizes.size() <= bits) site.sizes.resize(bits + 1);
    ++site.sizes[bits];
  }
}

// A child holds its slot until it is complete, but a tail launch only until its threads end.
void count_pending(Report& report) {
  std::vector<std::pair<double, int>> changes;
  for (const Node& node : report.run.graph.nodes) {
    if (node.kind != NodeKind::kGrid || node.stream == Stream::kHost) continue;
    const Span& span = report.timeline.spans[node.id];
    changes.emplace_back(span.issued, 1);
    changes.emplace_back(node.stream == Stream::kTail ? span.body_end : span.end, -1);
  }
  std::ranges::sort(changes);
  const double step_us = report.timeline.total_us / kPendingSteps;
  std::uint64_t pending = 0;
  for (auto change = changes.begin(); change != changes.end();) {
    PendingStep step = {change->first, 0};
    double last_us = 0;
    for (; change != changes.end() && change->first <= step.time_us + step_us; ++change) {
      pending += change->second;
      step.pending = std::max(step.pending, pending);
      last_us = change->first;
    }
    report.pending.push_back(step);
    if (pending != step.pending) report.pending.push_back({last_us, pending});
    report.most_pending = std::max(report.most_pending, step.pending);
  }
}

void warn_of_watchdog(Report& report) {
  const double limit_us = report.card.platform.watchdog_seconds * 1e6;
  if (limit_us == 0) return;
  std::vector<double> longest_us(report.sites.size());
  for (const Node& node : report.run.graph.nodes) {
    if (node.kind != NodeKind::kGrid || node.stream != Stream::kHost) continue;
    const Span& span = report.timeline.spans[node.id];
    longest_us[node.site] = std::max(longest_us[node.site], span.end - span.start);
  }
  for (std::size_t site = 0; site < longest_us.size(); ++site) {
    if (longest_us[site] <= limit_us) continue;
    report.warnings.emplace_back(
        "watchdog",
        fmt::format("`{}` would run for an estimated {}, and the display watchdog of `{}` ends a kernel after {} with "
                    "cudaErrorLaunchTimeout; split it into shorter launches",
                    report.run.kernels[report.run.sites[site].kernel].short_name, duration_text(longest_us[site]),
                    report.card.id, duration_text(limit_us)));
  }
}

void warn_of_launches(Report& report) {
  const Run& run = report.run;
  if (!run.complete)
    report.warnings.emplace_back("incomplete", "the program did not end normally, so its last launches may be missing");
  if (std::ranges::any_of(run.kernels, &KernelProfile::is_debug_build)) {
    report.warnings.emplace_back("debug-build",
                                 "the program was built with -G, whose code is not what a release runs; use -lineinfo");
  }
  for (const LaunchSite& site : run.sites) {
    if (site.refused == 0) continue;
    report.warnings.emplace_back("launch-failed",
                                 fmt::format("`{}` was refused {} at {}: {}", run.kernels[site.kernel].short_name,
                                             counted(site.refused, "time"), to_string(site.place), site.refusal));
  }
  if (report.most_pending > run.pending_limit) {
    report.warnings.emplace_back(
        "pending-limit",
        fmt::format("an estimated {} launches would be pending at once, and the limit is {}; raise it with "
                    "cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, ...)",
                    with_commas(report.most_pending), with_commas(run.pending_limit)));
  }
}

// A misspelt name must not pass for a kernel that costs nothing.
void check_chosen_kernels(Report& report) {
  for (const std::string& word : report.only_kernels) {
    const auto matches = [&](const KernelProfile& kernel) { return is_chosen(kernel.name, {&word, 1}); };
    if (std::ranges::any_of(report.run.kernels, matches)) continue;
    const std::string nearest = printable(nearest_name(word, report.run.left_out));
    report.errors.push_back(fmt::format("--kernel {}: no kernel that ran has that in its name{}", word,
                                        nearest.empty() ? "" : fmt::format("; did you mean `{}`?", nearest)));
  }
}

}  // namespace

Report::Report(Run profiled, card::Card device, std::vector<std::string> chosen)
    : run(std::move(profiled)),
      card(std::move(device)),
      only_kernels(std::move(chosen)),
      timeline(replay(run.graph, card)),
      times(kernel_times(run, timeline, card)),
      advice(advise(run, timeline, times, card)) {
  summarize_sites(*this);
  count_pending(*this);
  warn_of_watchdog(*this);
  warn_of_launches(*this);
  check_chosen_kernels(*this);
}

std::string Report::estimate_label() const {
  return fmt::format("an estimate for the {}{}", card.short_name,
                     card.timing->calibrated ? "" : ", which is uncalibrated: it borrows the H100's timing constants");
}

std::string duration_text(double microseconds) {
  constexpr std::string_view kUnits[] = {"us", "ms", "s"};
  unsigned unit = 0;
  for (; microseconds >= 999.5 && unit + 1 < std::size(kUnits); ++unit) microseconds /= 1000;
  const int decimals = (microseconds < 9.995 ? 1 : 0) + (microseconds < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", microseconds, decimals, kUnits[unit]);
}

}  // namespace margay::profile
