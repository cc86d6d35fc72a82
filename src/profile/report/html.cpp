// The report as one HTML file. Everything from the program goes in as JSON, and page/ makes only text of it.
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/diagnostics.h"
#include "base/embedded_file.h"
#include "profile/report/bars.h"
#include "session/files.h"

namespace margay::profile {

std::span<const EmbeddedFile> page_files();

namespace {

using session::Json;

// These keep the page quick to open, whatever the size of the run.
constexpr std::size_t kMostBars = 10'000;
constexpr std::size_t kMostFolds = 2000;
constexpr unsigned kDeepestFold = 16;
constexpr off_t kLargestSource = 2 << 20;
// Lines shown around each of the user's that has something to show.
constexpr unsigned kSourceContext = 3;
// In the order in which they run.
constexpr std::string_view kScripts[] = {"common.js", "table.js",    "overview.js", "kernels.js",  "roofline.js",
                                         "tree.js",   "timeline.js", "source.js",   "selection.js"};

double nanosecond_rounded(double microseconds) {
  return std::round(microseconds * 1000) / 1000;
}

// The launch tree, with all that one fold's grids launch at one site folded into one. A kernel's launches of itself
// fold together, since two such sites would double the tree at each level. Notes the fold of each node.
Json folded_tree(const Report& report, std::vector<std::uint32_t>& fold_of) {
  struct Fold {
    std::uint32_t parent = kNone;
    std::uint32_t site = 0;
    unsigned level = 0;
    std::uint64_t grids = 0;
    std::uint64_t instructions = 0;
    std::uint32_t least_depth = UINT32_MAX;
    std::uint32_t most_depth = 0;
    double running_us = 0;
    std::set<std::uint32_t> sites;
  };
  const Run& run = report.run;
  std::vector<Fold> folds(1);
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> known;
  fold_of.resize(run.graph.nodes.size());
  for (const Node& node : run.graph.nodes) {
    std::uint32_t fold = node.parent == kNone ? 0 : fold_of[node.parent];
    if (node.kind == NodeKind::kGrid) {
      const bool recursive = run.sites[node.site].is_recursive();
      const bool full = folds[fold].level >= kDeepestFold || folds.size() >= kMostFolds;
      // When there is no more room, a launch joins its nearest ancestor of the same kernel.
      std::uint32_t twin = full ? fold : 0;
      while (twin != 0 && run.sites[folds[twin].site].kernel != run.sites[node.site].kernel) twin = folds[twin].parent;
      if (twin == 0) {
        const auto [entry, is_new] = known.try_emplace({fold, recursive ? kNone : node.site}, folds.size());
        if (is_new) folds.push_back({fold, node.site, folds[fold].level + 1});
        twin = entry->second;
      }
      fold = twin;
      ++folds[fold].grids;
      folds[fold].sites.insert(node.site);
      folds[fold].running_us += std::max(node.latency_us, node.busy_us);
      folds[fold].instructions += node.warp_instructions;
      folds[fold].least_depth = std::min(folds[fold].least_depth, node.depth);
      folds[fold].most_depth = std::max(folds[fold].most_depth, node.depth);
    }
    fold_of[node.id] = fold;
  }
  Json json = Json::array();
  for (const Fold& fold : std::span(folds).subspan(1)) {
    json.push_back({{"parent", fold.parent},
                    {"sites", fold.sites},
                    {"running_us", nanosecond_rounded(fold.running_us)},
                    {"grids", fold.grids},
                    {"instructions", fold.instructions},
                    {"depths", {fold.least_depth, fold.most_depth}}});
  }
  return json;
}

// Each bar is [number, site, shape, fold, depth, row, start, end], and a child's goes on with its parent's number, site
// and shape, and the ranks of the launching block and thread. The parent itself may not be in the sample.
Json timeline_json(const Report& report, const std::vector<std::uint32_t>& fold_of) {
  const std::vector<Node>& nodes = report.run.graph.nodes;
  const std::vector<std::uint32_t> numbers = grid_numbers(report.run.graph);
  Json shapes = Json::array();
  std::map<std::array<std::uint32_t, 6>, std::size_t> known;
  const auto shape_of = [&](const Node& node) {
    const std::array sizes = {node.grid.x, node.grid.y, node.grid.z, node.block.x, node.block.y, node.block.z};
    const auto [entry, is_new] = known.try_emplace(sizes, shapes.size());
    if (is_new) shapes.push_back(sizes);
    return entry->second;
  };
  Json bars = Json::array();
  for (const Bar& bar : bars_of(report, kMostBars)) {
    const Node& node = nodes[bar.node];
    Json json = {numbers[node.id],
                 node.site,
                 shape_of(node),
                 fold_of[node.id],
                 node.depth,
                 bar.row,
                 nanosecond_rounded(bar.start_us),
                 nanosecond_rounded(bar.end_us)};
    if (node.parent != kNone && numbers[node.parent] != 0) {
      const Node& parent = nodes[node.parent];
      json.insert(json.end(),
                  {numbers[parent.id], parent.site, shape_of(parent), node.parent_block, node.parent_thread});
    }
    bars.push_back(std::move(json));
  }
  return {{"bars", std::move(bars)}, {"shapes", std::move(shapes)}};
}

// Null if the file cannot be read; the page then shows its counters without the text.
Json lines_of(const std::string& path, const std::set<unsigned>& wanted) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestSource) return nullptr;
  try {
    std::istringstream text(session::read_file(path));
    Json lines = Json::array();
    unsigned number = 0;
    for (std::string line; std::getline(text, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (wanted.contains(++number)) lines.push_back({number, line});
    }
    return lines;
  } catch (const Error& error) {
    remark(error.what());
    return nullptr;
  }
}

Json sources_json(const Run& run) {
  std::map<std::string, std::set<unsigned>> wanted;
  const auto want = [&](const Place& place, unsigned context) {
    if (place.file.empty()) return;
    for (unsigned line = place.line - std::min(place.line, context); line <= place.line + context; ++line)
      wanted[place.file].insert(line);
  };
  for (const LaunchSite& site : run.sites) want(site.place, kSourceContext);
  for (const KernelProfile& kernel : run.kernels) {
    for (const LineProfile& line : kernel.lines) {
      want(line.place, kSourceContext);
      for (const LineProfile::Inlined& part : line.inlined) want(part.place, 0);
    }
  }
  Json json = Json::array();
  for (const auto& [path, lines] : wanted) json.push_back({{"path", path}, {"lines", lines_of(path, lines)}});
  return json;
}

// A large program has many lines, and most of their counters are 0.
void drop_zeros(Json& line) {
  for (const std::string_view counter : kCounterNames) {
    if (line[counter] == 0) line.erase(counter);
  }
  if (!line.contains("inlined")) return;
  for (Json& part : line["inlined"]) drop_zeros(part);
}

// Inside a script element, only '<' can begin something that ends it.
std::string script_safe(const Json& json) {
  std::string safe;
  for (const char letter : session::to_text(json)) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string_view page_file(std::string_view name) {
  const auto files = page_files();
  return std::ranges::find(files, name, &EmbeddedFile::name)->text;
}

}  // namespace

std::string to_html(const Report& report, const Json& result, const std::string& title) {
  Json data = result;
  for (Json& kernel : data["kernels"]) {
    for (Json& line : kernel["lines"]) drop_zeros(line);
  }
  std::vector<std::uint32_t> fold_of;
  data["tree"] = folded_tree(report, fold_of);
  data.update(timeline_json(report, fold_of));
  Json pending = Json::array();
  for (const PendingStep& step : report.pending) pending.push_back({nanosecond_rounded(step.time_us), step.pending});
  data.update({{"title", title},
               {"label", report.estimate_label()},
               {"grids", report.launches},
               {"children", report.child_launches},
               {"pending", std::move(pending)},
               {"sources", sources_json(report.run)}});

  std::string page(page_file("report.html"));
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  fill("/* report.css */", page_file("report.css"));
  std::string scripts;
  for (const std::string_view name : kScripts) scripts += page_file(name);
  fill("/* scripts */", scripts);
  fill("/* data */", script_safe(data));  // last, so that no slot is looked for in the user's text
  return page;
}

}  // namespace margay::profile
