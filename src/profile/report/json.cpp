// The report as --json gives it; docs/profiling.md describes the fields.
#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>

#include "card/timing.h"
#include "profile/report/report.h"

namespace margay::profile {
namespace {

using session::Json;

double rounded(double microseconds) {
  return std::round(microseconds * 100) / 100;
}

Json place_json(const Place& place) {
  return {{"file", place.file}, {"line", place.line}, {"function", place.function}};
}

Json with_counters(Json json, const Counters& counters) {
  for (unsigned counter = 0; counter < kCounterCount; ++counter) json[kCounterNames[counter]] = counters[counter];
  return json;
}

Json kernels_json(const Run& run) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : run.kernels) {
    Json json = with_counters(
        {{"name", kernel.name}, {"occupancy", kernel.occupancy}, {"registers_estimated", kernel.registers_estimated}},
        kernel.total());
    if (const auto& calls = kernel.library) {
      json["library"] = {{"calls", calls->count}, {"flops", calls->flops}, {"bytes", calls->bytes}};
      json.update({{"estimated_us", rounded(calls->estimated_us)}, {"bound", calls->bound()}});
    }
    json["lines"] = Json::array();
    for (const KernelProfile::LineCounters& line : kernel.lines)
      json["lines"].push_back(with_counters(place_json(line.place), line.counters));
    kernels.push_back(std::move(json));
  }
  return kernels;
}

Json sites_json(const Report& report) {
  Json sites = Json::array();
  for (std::size_t index = 0; index < report.sites.size(); ++index) {
    const LaunchSite& site = report.run.sites[index];
    Json json = place_json(site.place);
    json.update({{"kernel", report.run.kernels[site.kernel].name},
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
    Json json = {{"action", advice.action}};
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
  return {{"device", report.card.id},
          {"calibrated", report.card.timing->calibrated},
          {"estimated_us", rounded(report.timeline.total_us)},
          {"most_pending", report.most_pending},
          {"pending_limit", report.run.pending_limit},
          {"advice", advice_json(report)},
          {"notes", std::move(notes)},
          {"sites", sites_json(report)},
          {"kernels", kernels_json(report.run)}};
}

std::string launches_json(const Report& report) {
  const Run& run = report.run;
  std::vector<std::string> quoted_names;
  quoted_names.reserve(run.kernels.size());
  for (const KernelProfile& kernel : run.kernels) quoted_names.push_back(session::to_text(kernel.name));
  std::vector<std::uint32_t> numbers(run.graph.nodes.size());  // grids alone are numbered, from 1
  std::uint32_t count = 0;

  std::string text = "[";
  constexpr std::size_t kUsualBytes = 280;
  text.reserve(report.launches * kUsualBytes);
  const auto out = std::back_inserter(text);
  for (const Node& node : run.graph.nodes) {
    if (node.kind != NodeKind::kGrid) continue;
    numbers[node.id] = ++count;
    const bool is_child = node.parent != kNone && numbers[node.parent] != 0;
    fmt::format_to(
        out, R"({}{{"id":{},"parent":{},"kernel":{},"grid":{},"block":{},"warp_instructions":{},"site":{},"depth":{},)",
        count == 1 ? "\n" : ",\n", count, is_child ? std::to_string(numbers[node.parent]) : "null",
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
