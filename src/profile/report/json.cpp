// The report as --json gives it; docs/profiling.md describes the fields.
#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>

#include "card/timing.h"
#include "profile/peaks.h"
#include "profile/report/rates.h"
#include "profile/report/report.h"

namespace margay::profile {
namespace {

using session::Json;

double rounded(double microseconds) {
  return std::round(microseconds * 100) / 100;
}

// To five digits, for figures of any size.
double shortened(double value) {
  return std::stod(fmt::format("{:.5g}", value));
}

Json place_json(const Place& place) {
  return {{"file", place.file}, {"line", place.line}, {"function", place.function}};
}

Json with_counters(Json json, const Counters& counters) {
  for (unsigned counter = 0; counter < kCounterCount; ++counter) json[kCounterNames[counter]] = counters[counter];
  return json;
}

Json lines_json(const KernelProfile& kernel, const KernelTime& time) {
  const std::vector<double> times = line_times(kernel, time);
  Json lines = Json::array();
  for (const LineProfile& line : kernel.lines) {
    Json json = with_counters(place_json(line.place), line.counters);
    json["estimated_us"] = shortened(times[lines.size()]);
    for (const LineProfile::Inlined& part : line.inlined)
      json["inlined"].push_back(with_counters(place_json(part.place), part.counters));
    lines.push_back(std::move(json));
  }
  return lines;
}

Json rates_json(const Rates& rates, const KernelTime& time) {
  Json utilization = Json::object();
  for (const Bound unit : PerBound::keys()) {
    if (is_unit(unit)) utilization[kBoundNames[unit]] = shortened(time.utilization(unit));
  }
  return {{"utilization", std::move(utilization)},
          {"flops", std::llround(rates.flops)},
          {"precision", kPrecisionNames[rates.precision]},
          {"gflops_per_s", shortened(rates.arithmetic.achieved)},
          {"dram_bytes", std::llround(time.costs.dram_bytes)},
          {"dram_gb_per_s", shortened(rates.dram.achieved)},
          {"l2_bytes", std::llround(time.costs.l2_bytes)},
          {"l2_gb_per_s", shortened(rates.l2.achieved)},
          {"roofline",
           {{"level", kBoundNames[rates.level]},
            {"flops_per_byte", shortened(rates.flops_per_byte)},
            {"roof_gflops_per_s", shortened(rates.roof)}}}};
}

Json kernel_json(const KernelProfile& kernel, const KernelTime& time, const card::Card& card) {
  Json json = {{"name", kernel.name},
               {"short_name", kernel.short_name},
               {"grids", time.grids},
               {"estimated_us", rounded(time.estimated_us)},
               {"running_us", shortened(time.costs.running_us)},
               {"share", shortened(time.share)},
               {"bound", kBoundNames[time.bound]}};
  json.update(rates_json(Rates(kernel, time, card), time));
  json.update({{"occupancy", time.occupancy.possible},
               {"occupancy_limit", kLimitNames[time.occupancy.limit]},
               {"waves", shortened(time.occupancy.waves())},
               {"registers", time.occupancy.registers},
               {"registers_estimated", kernel.registers_estimated},
               {"shared_bytes", time.occupancy.shared_bytes},
               {"spilled_bytes", kernel.spilled_bytes}});
  json = with_counters(std::move(json), kernel.total());
  if (const auto& calls = kernel.library)
    json["library"] = {{"calls", calls->count}, {"flops", calls->flops}, {"bytes", calls->bytes}};
  json["lines"] = lines_json(kernel, time);
  return json;
}

Json kernels_json(const Report& report) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : report.run.kernels)
    kernels.push_back(kernel_json(kernel, report.times[kernels.size()], report.card));
  return kernels;
}

Json peaks_json(const card::Card& card) {
  Json arithmetic = Json::object();
  for (const Precision precision : Flops::keys())
    arithmetic[kPrecisionNames[precision]] = shortened(peak_gflops(precision, card));
  return {{"dram_gb_per_s", shortened(peak_dram_bytes_per_us(card) / 1e3)},
          {"l2_gb_per_s", shortened(peak_l2_bytes_per_us(card) / 1e3)},
          {"gflops_per_s", std::move(arithmetic)}};
}

Json sites_json(const Report& report) {
  Json sites = Json::array();
  for (std::size_t index = 0; index < report.sites.size(); ++index) {
    const LaunchSite& site = report.run.sites[index];
    Json json = place_json(site.place);
    json.update({{"kernel", report.run.kernels[site.kernel].name},
                 {"kernel_index", site.kernel},
                 {"stream", kStreamNames[static_cast<unsigned>(site.stream)]},
                 {"launches", report.sites[index].launches},
                 {"refused", site.refused},
                 {"sizes", report.sites[index].sizes}});
    sites.push_back(std::move(json));
  }
  return sites;
}

Json advice_json(const Report& report) {
  Json list = Json::array();
  for (const Advice& advice : report.advice) {
    Json json = {
        {"action", advice.action}, {"kernel", report.run.kernels[advice.kernel].name}, {"kernel_index", advice.kernel}};
    json.update(place_json(advice.place));
    json.update(
        {{"estimated_us", rounded(advice.estimated_us)}, {"message", advice.message}, {"sketch", advice.sketch}});
    if (advice.threshold) json["threshold"] = *advice.threshold;
    list.push_back(std::move(json));
  }
  return list;
}

std::string triple(Dim3 size) {
  return fmt::format("[{},{},{}]", size.x, size.y, size.z);
}

}  // namespace

Json to_json(const Report& report) {
  Json notes = Json::array();
  for (const auto& [kind, message] : report.warnings) {
    notes.push_back({{"kind", kind},
                     {"message", message},
                     {"count", 1},
                     {"locations", Json::array()},
                     {"launch_path", Json::array()}});
  }
  const Copies& copies = report.run.copies;
  return {
      {"errors", report.errors},
      {"device", report.card.id},
      {"calibrated", report.card.timing->calibrated},
      {"estimated_us", rounded(report.timeline.total_us)},
      {"only_kernels", report.only_kernels},
      {"peaks", peaks_json(report.card)},
      {"copies", {{"count", copies.count}, {"bytes", copies.bytes}, {"estimated_us", rounded(copies.estimated_us)}}},
      {"most_pending", report.most_pending},
      {"pending_limit", report.run.pending_limit},
      {"advice", advice_json(report)},
      {"notes", std::move(notes)},
      {"sites", sites_json(report)},
      {"kernels", kernels_json(report)}};
}

std::string launches_json(const Report& report) {
  const Run& run = report.run;
  std::vector<std::string> quoted_names;
  quoted_names.reserve(run.kernels.size());
  for (const KernelProfile& kernel : run.kernels) quoted_names.push_back(session::to_text(kernel.name));
  const std::vector<std::uint32_t> numbers = grid_numbers(run.graph);

  std::string text = "[";
  constexpr std::size_t kUsualBytes = 280;
  text.reserve(report.launches * kUsualBytes);
  const auto out = std::back_inserter(text);
  for (const Node& node : run.graph.nodes) {
    if (node.kind != NodeKind::kGrid) continue;
    const std::uint32_t number = numbers[node.id];
    const bool is_child = node.parent != kNone && numbers[node.parent] != 0;
    fmt::format_to(
        out, R"({}{{"id":{},"parent":{},"kernel":{},"grid":{},"block":{},"warp_instructions":{},"site":{},"depth":{},)",
        number == 1 ? "\n" : ",\n", number, is_child ? std::to_string(numbers[node.parent]) : "null",
        quoted_names[run.sites[node.site].kernel], triple(node.grid), triple(node.block), node.warp_instructions,
        node.site, node.depth);
    if (is_child) {
      const Node& parent = run.graph.nodes[node.parent];
      fmt::format_to(out, R"("parent_block":{},"parent_thread":{},)",
                     triple(parent.grid.position_of(node.parent_block)),
                     triple(parent.block.position_of(node.parent_thread)));
    }
    const Span& span = report.timeline.spans[node.id];
    fmt::format_to(out, R"("stream":"{}","outcome":"{}","start_us":{:.2f},"end_us":{:.2f}}})",
                   kStreamNames[static_cast<unsigned>(node.stream)], kOutcomeNames[static_cast<unsigned>(node.outcome)],
                   span.start, span.body_end);
  }
  text += "]";
  return text;
}

}  // namespace margay::profile
