// The report for a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "profile/report/rates.h"
#include "profile/report/report.h"
#include "profile/report/terminal.h"

namespace margay::profile {
namespace {

// Together these fill a screen of about 50 lines.
constexpr std::size_t kMostSites = 8;
constexpr std::size_t kMostKernels = 5;
constexpr std::size_t kMostAdvice = 3;
constexpr std::size_t kMostWarnings = 4;
constexpr std::size_t kPlaceWidth = 20;

std::string range_text(std::uint64_t least, std::uint64_t most) {
  return least == most ? with_commas(most) : fmt::format("{}-{}", with_commas(least), with_commas(most));
}

std::string ratio_text(std::uint64_t part, std::uint64_t whole, double scale = 1, std::string_view unit = "") {
  return whole == 0 ? "-"
                    : fmt::format("{:.1f}{}", scale * static_cast<double>(part) / static_cast<double>(whole), unit);
}

std::string left_out(std::size_t all, std::size_t shown, std::string_view noun) {
  return all <= shown
             ? ""
             : fmt::format("  and {}; --html shows them all\n", counted(all - shown, fmt::format("more {}", noun)));
}

// Each site stands once, under the first site that launches the kernel that it is in.
class SiteTree {
 public:
  explicit SiteTree(const Report& report) : report_(report), shown_(report.sites.size()) {
    for (std::uint32_t site = 0; site < shown_.size(); ++site) {
      if (report.sites[site].launches != 0) order_.push_back(site);
    }
    std::ranges::sort(order_, std::greater{}, [&](std::uint32_t site) { return report.sites[site].warp_instructions; });
    text_ = fmt::format("{:<{}} {:<20} {:<15} {:>10} {:>14} {:>7}\n", "Launches", kNameWidth + 2, "at", "stream",
                        "grids", "threads each", "depth");
    add_children(kNone, 0);
    text_ += left_out(order_.size(), rows_, "launch site");
  }

  const std::string& text() const { return text_; }

 private:
  void add_children(std::uint32_t kernel, unsigned level) {
    std::vector<std::uint32_t> children;
    for (const std::uint32_t site : order_) {
      if (shown_[site] || report_.run.sites[site].parent_kernel != kernel) continue;
      shown_[site] = true;
      children.push_back(site);
    }
    for (const std::uint32_t index : children) {
      if (rows_ == kMostSites) return;
      ++rows_;
      const LaunchSite& site = report_.run.sites[index];
      const SiteSummary& summary = report_.sites[index];
      text_ += fmt::format(
          "  {:<{}} {:<20} {:<15} {:>10} {:>14} {:>7}{}\n",
          std::string(2 * level, ' ') + cut_to(report_.run.kernels[site.kernel].short_name, kNameWidth - (2 * level)),
          kNameWidth, end_of(to_string(site.place), kPlaceWidth), kStreamNames[static_cast<unsigned>(site.stream)],
          with_commas(summary.launches),
          report_.run.kernels[site.kernel].library ? "-" : range_text(summary.fewest_threads, summary.most_threads),
          range_text(summary.least_depth, summary.most_depth), summary.faulted != 0 ? "  faulted" : "");
      add_children(site.kernel, level + 1);
    }
  }

  const Report& report_;
  std::vector<std::uint32_t> order_;
  std::vector<bool> shown_;
  std::size_t rows_ = 0;
  std::string text_;
};

// The kernels that have code of their own, the longest first.
std::vector<std::uint32_t> own_kernels(const Report& report) {
  std::vector<std::uint32_t> kernels = longest_first(report.times);
  std::erase_if(kernels, [&](std::uint32_t kernel) { return report.run.kernels[kernel].lines.empty(); });
  return kernels;
}

// "2,610  78%"
std::string rate_text(const Rate& rate) {
  if (rate.achieved == 0) return "-";
  return fmt::format("{} {:>3.0f}%", with_commas(std::llround(rate.achieved)), 100 * rate.share());
}

// "25% shared". A grid that cannot fill the device is its own limit.
std::string occupancy_text(const Occupancy& occupancy) {
  constexpr Table<Limit, std::string_view> kLimits = {{"", " blocks", " registers", " shared", " barriers"}};
  const double filled = std::min(1.0, occupancy.waves());
  return fmt::format("{:>3.0f}%{}", 100 * occupancy.possible * filled, filled < 1 ? " grid" : kLimits[occupancy.limit]);
}

std::string time_table(const Report& report) {
  constexpr std::string_view kRow = "{:<32} {:>8} {:>5} {:<7} {:>10} {:>12} {:>6} {}\n";
  const std::vector<std::uint32_t> kernels = own_kernels(report);
  if (kernels.empty()) return "";
  std::string text =
      fmt::format(kRow, "Kernels", "time", "share", "bound", "DRAM GB/s", "GFLOP/s", "FLOP/B", "occupancy");
  for (const std::uint32_t number : std::span(kernels).first(std::min(kernels.size(), kMostKernels))) {
    const KernelProfile& kernel = report.run.kernels[number];
    const KernelTime& time = report.times[number];
    const Rates rates(kernel, time, report.card);
    const double intensity = rates.flops_per_byte;
    text += fmt::format(kRow, "  " + cut_to(kernel.short_name, kNameWidth), duration_text(time.estimated_us),
                        fmt::format("{:.0f}%", 100 * time.share), kBoundNames[time.bound], rate_text(rates.dram),
                        rate_text(rates.arithmetic),
                        intensity == 0 ? "-" : fmt::format("{:.{}f}", intensity, intensity < 10 ? 2 : 0),
                        occupancy_text(time.occupancy));
  }
  return text + left_out(kernels.size(), kMostKernels, "kernel") + "\n";
}

std::string counter_table(const Report& report) {
  constexpr std::string_view kRow = "{:<32} {:>15} {:>6} {:>9} {:>11} {:>11} {:>11}\n";
  const std::vector<std::uint32_t> kernels = own_kernels(report);
  if (kernels.empty()) return "";
  std::string text =
      fmt::format(kRow, "Counters", "warp instr.", "lanes", "divergent", "sectors/req", "conflicts", "atomics");
  for (const std::uint32_t number : std::span(kernels).first(std::min(kernels.size(), kMostKernels))) {
    const KernelProfile& kernel = report.run.kernels[number];
    const Counters total = kernel.total();
    text += fmt::format(kRow, "  " + cut_to(kernel.short_name, kNameWidth), with_commas(total[kWarpInstructions]),
                        ratio_text(total[kThreadInstructions], total[kWarpInstructions]),
                        ratio_text(total[kDivergentBranches], total[kBranches], 100, "%"),
                        ratio_text(total[kSectors], total[kGlobalRequests]), with_commas(total[kBankConflicts]),
                        with_commas(total[kAtomics]));
  }
  return text + "\n";
}

std::string library_table(const Run& run) {
  constexpr std::string_view kRow = "{:<32} {:>15} {:>16} {:>11} {:>11} {:>11}\n";
  std::vector<const KernelProfile*> routines;
  for (const KernelProfile& kernel : run.kernels) {
    if (kernel.library) routines.push_back(&kernel);
  }
  if (routines.empty()) return "";
  std::ranges::sort(routines, std::greater{}, [](const KernelProfile* each) { return each->library->estimated_us; });
  std::string text = fmt::format(kRow, "Libraries", "calls", "GFLOP", "MB", "roofline", "bound");
  for (const KernelProfile* routine : std::span(routines).first(std::min(routines.size(), kMostKernels))) {
    const LibraryCalls& calls = *routine->library;
    text += fmt::format(kRow, "  " + cut_to(routine->name, kNameWidth), with_commas(calls.count),
                        fmt::format("{:.3f}", calls.flops / 1e9),
                        fmt::format("{:.2f}", static_cast<double>(calls.bytes) / 1e6),
                        duration_text(calls.estimated_us), kBoundNames[calls.bound()]);
  }
  return text + left_out(routines.size(), kMostKernels, "routine") + "\n";
}

std::string advice_text(const Report& report) {
  if (report.advice.empty()) return "No advice: no change that margay can try would save much.\n";
  std::string text = "Advice, with the estimated time after each\n";
  for (std::size_t index = 0; index < std::min(report.advice.size(), kMostAdvice); ++index) {
    const Advice& advice = report.advice[index];
    text += fmt::format("  {} at {}: {}, {:.1f} times as fast\n", advice.action, to_string(advice.place),
                        duration_text(advice.estimated_us), report.timeline.total_us / advice.estimated_us);
    text += wrapped(advice.message, "    ");
    std::istringstream sketch(index == 0 ? advice.sketch : "");
    for (std::string line; std::getline(sketch, line);) text += fmt::format("      {}\n", line);
  }
  return text + left_out(report.advice.size(), kMostAdvice, "suggestion");
}

}  // namespace

std::string to_summary(const Report& report) {
  std::string text =
      fmt::format("margay profile: no {}kernel was launched\n", report.run.left_out.empty() ? "" : "chosen ");
  if (report.launches != 0) {
    text = fmt::format("margay profile: {} in {} ({})\n", counted(report.launches, "grid"),
                       duration_text(report.timeline.total_us), report.estimate_label());
    if (const Copies& copies = report.run.copies; copies.count != 0) {
      text += fmt::format("Copies and memsets are not in that time: {} of them, {:.1f} MB, about {}\n",
                          with_commas(copies.count), static_cast<double>(copies.bytes) / 1e6,
                          duration_text(copies.estimated_us));
    }
    text += fmt::format("\n{}{}{}", time_table(report), library_table(report.run), SiteTree(report).text());
    if (report.child_launches != 0) {
      text += fmt::format("  pending at once: an estimated {} at most, of a limit of {}\n",
                          with_commas(report.most_pending), with_commas(report.run.pending_limit));
    }
    text += fmt::format("\n{}{}", counter_table(report), advice_text(report));
  }
  for (const auto& [kind, message] :
       std::span(report.warnings).first(std::min(report.warnings.size(), kMostWarnings))) {
    text += wrapped("warning: " + message, "");
  }
  text += left_out(report.warnings.size(), kMostWarnings, "warning");
  for (const std::string& error : report.errors) text += fmt::format("margay: error: {}\n", error);
  return text;
}

}  // namespace margay::profile
