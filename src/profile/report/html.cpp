// The report as one HTML file. Everything from the program goes in as JSON, and page/report.js makes only text of it.
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/diagnostics.h"
#include "base/embedded_file.h"
#include "profile/report/bars.h"
#include "session/files.h"

namespace margay::profile {

std::span<const EmbeddedFile> page_files();

namespace {

using session::Json;

// These keep the page quick to open, whatever the size of the run.
constexpr std::size_t kMostBars = 20'000;
constexpr std::size_t kMostFolds = 2000;
constexpr unsigned kDeepestFold = 16;
constexpr off_t kLargestSource = 2 << 20;

// The launch tree, with all that one fold's grids launch at one site folded into one. A kernel's launches of itself
// fold together, since two such sites would double the tree at each level.
Json folded_tree(const Report& report) {
  struct Fold {
    std::uint32_t parent = kNone;
    std::uint32_t site = 0;
    unsigned level = 0;
    std::uint64_t grids = 0;
    std::uint64_t instructions = 0;
    std::uint32_t least_depth = UINT32_MAX;
    std::uint32_t most_depth = 0;
  };
  const Run& run = report.run;
  std::vector<Fold> folds(1);
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> known;
  std::vector<std::uint32_t> fold_of(run.graph.nodes.size());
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
      folds[fold].instructions += node.warp_instructions;
      folds[fold].least_depth = std::min(folds[fold].least_depth, node.depth);
      folds[fold].most_depth = std::max(folds[fold].most_depth, node.depth);
    }
    fold_of[node.id] = fold;
  }
  Json json = Json::array();
  for (const Fold& fold : std::span(folds).subspan(1)) {
    json.push_back({{"parent", fold.parent},
                    {"site", fold.site},
                    {"grids", fold.grids},
                    {"instructions", fold.instructions},
                    {"depths", {fold.least_depth, fold.most_depth}}});
  }
  return json;
}

double nanosecond_rounded(double microseconds) {
  return std::round(microseconds * 1000) / 1000;
}

// [site, row, start, end, blocks, threads of a block, depth]
Json bars_json(const Report& report) {
  Json json = Json::array();
  for (const Bar& bar : bars_of(report, kMostBars)) {
    const Node& node = report.run.graph.nodes[bar.node];
    json.push_back({node.site, bar.row, nanosecond_rounded(bar.start_us), nanosecond_rounded(bar.end_us),
                    node.grid.volume(), node.block.volume(), node.depth});
  }
  return json;
}

// A file that cannot be read is null, and the page shows its counters without the text.
Json sources_json(const Run& run) {
  std::set<std::string> paths;
  for (const KernelProfile& kernel : run.kernels) {
    for (const KernelProfile::LineCounters& line : kernel.lines) paths.insert(line.place.file);
  }
  paths.erase("");
  Json json = Json::array();
  for (const std::string& path : paths) {
    struct stat status = {};
    Json text;
    try {
      if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= kLargestSource)
        text = session::read_file(path);
    } catch (const Error& error) {
      remark(error.what());
    }
    json.push_back({{"path", path}, {"text", std::move(text)}});
  }
  return json;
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

std::string to_html(const Report& report, const std::string& title) {
  Json data = to_json(report);
  Json pending = Json::array();
  for (const PendingStep& step : report.pending) pending.push_back({nanosecond_rounded(step.time_us), step.pending});
  data.update({{"title", title},
               {"label", report.estimate_label()},
               {"grids", report.launches},
               {"children", report.child_launches},
               {"tree", folded_tree(report)},
               {"bars", bars_json(report)},
               {"pending", std::move(pending)},
               {"sources", sources_json(report.run)}});

  std::string page(page_file("report.html"));
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  fill("/* report.css */", page_file("report.css"));
  fill("/* report.js */", page_file("report.js"));
  fill("/* data */", script_safe(data));  // last, so that no slot is looked for in the user's text
  return page;
}

}  // namespace margay::profile
