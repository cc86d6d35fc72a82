#include "profile/records.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

namespace margay::profile {
namespace {

using session::Json;

constexpr const char* kNodesFile = "nodes";
constexpr const char* kEdgesFile = "edges";

std::string path_of(const std::string& folder, pid_t process, const char* file) {
  return fmt::format("{}/{}.{}", folder, process, file);
}

template <typename T>
void append_items(const std::string& path, const std::vector<T>& items) {
  if (access(path.c_str(), F_OK) != 0) session::write_file(path, "");
  session::append_to_file(path, {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)});
}

// One that was cut short is left out.
template <typename T, typename Visit>
void for_each_item(const std::string& path, Visit visit) {
  std::ifstream file(path, std::ios::binary);
  for (T item{}; file.read(reinterpret_cast<char*>(&item), sizeof item);) visit(item);
}

Json to_json(const Place& place) {
  return Json::array({place.file, place.line, place.function});
}

Place place_from(const Json& json) {
  return {json[0], json[1], json[2]};
}

Json to_json(const KernelProfile& kernel) {
  Json json = {{"name", kernel.name},
               {"symbol", kernel.symbol},
               {"debug", kernel.is_debug_build},
               {"occupancy", kernel.occupancy},
               {"estimated", kernel.registers_estimated},
               {"lines", Json::array()}};
  for (const KernelProfile::LineCounters& line : kernel.lines) {
    json["lines"].push_back(
        Json::array({to_json(line.place), std::vector(line.counters.begin(), line.counters.end())}));
  }
  if (const auto& loop = kernel.loop)
    json["loop"] = Json::array({to_json(loop->place), loop->share, loop->passes, loop->pass_us});
  if (const auto& calls = kernel.library) {
    json["library"] = Json::array(
        {calls->count, calls->flops, calls->bytes, calls->estimated_us, calls->memory_bound_us, calls->unit});
  }
  return json;
}

KernelProfile kernel_from(const Json& json) {
  KernelProfile kernel = {.name = json["name"],
                          .symbol = json["symbol"],
                          .is_debug_build = json["debug"],
                          .occupancy = json["occupancy"],
                          .registers_estimated = json["estimated"]};
  for (const Json& line : json["lines"]) {
    kernel.lines.push_back({place_from(line[0])});
    std::copy(line[1].begin(), line[1].end(), kernel.lines.back().counters.begin());
  }
  if (const auto loop = json.find("loop"); loop != json.end()) {
    kernel.loop = {place_from(loop->at(0)), loop->at(1), loop->at(2), loop->at(3)};
  }
  if (const auto calls = json.find("library"); calls != json.end()) {
    kernel.library = {calls->at(0), calls->at(1), calls->at(2), calls->at(3), calls->at(4), calls->at(5)};
  }
  return kernel;
}

// A kernel that several processes ran is one kernel, and so with sites. Each returns the number in `run`.
std::uint32_t merge(Run& run, KernelProfile kernel) {
  const auto known = std::ranges::find(run.kernels, kernel.symbol, &KernelProfile::symbol);
  if (known == run.kernels.end()) {
    run.kernels.push_back(std::move(kernel));
    return run.kernels.size() - 1;
  }
  if (known->library && kernel.library) *known->library += *kernel.library;
  for (const KernelProfile::LineCounters& line : kernel.lines) {
    const auto same = std::ranges::find(known->lines, line.place, &KernelProfile::LineCounters::place);
    if (same == known->lines.end()) {
      known->lines.push_back(line);
    } else {
      same->counters += line.counters;
    }
  }
  return known - run.kernels.begin();
}

std::uint32_t merge(Run& run, LaunchSite site) {
  const auto known = std::ranges::find_if(run.sites, [&](const LaunchSite& other) {
    return other.kernel == site.kernel && other.parent_kernel == site.parent_kernel && other.stream == site.stream &&
           other.place == site.place;
  });
  if (known == run.sites.end()) {
    run.sites.push_back(std::move(site));
    return run.sites.size() - 1;
  }
  if (known->refused == 0) known->refusal = site.refusal;
  known->refused += site.refused;
  return known - run.sites.begin();
}

// Returns the run's number for each of the process's sites.
std::vector<std::uint32_t> add_catalog(Run& run, const Json& catalog) {
  if (const std::string device = catalog["device"]; !device.empty()) run.device = device;
  run.pending_limit = std::max<std::uint64_t>(run.pending_limit, catalog["pending_limit"]);
  run.complete &= catalog["complete"].get<bool>();
  std::vector<std::uint32_t> kernels;
  for (const Json& kernel : catalog["kernels"]) kernels.push_back(merge(run, kernel_from(kernel)));
  std::vector<std::uint32_t> sites;
  for (const Json& site : catalog["sites"]) {
    const std::uint32_t parent = site[2] == kNone ? kNone : kernels.at(site[2]);
    sites.push_back(
        merge(run, LaunchSite{place_from(site[0]), kernels.at(site[1]), parent, site[3], site[4], site[5]}));
  }
  return sites;
}

// The process's nodes are those from `base` on.
void add_ranges(Run& run, const std::vector<const Json*>& records, std::uint32_t base) {
  std::vector<const Node*> submitted;
  for (const Node& node : std::span(run.graph.nodes).subspan(base)) {
    if (node.host_ns != 0) submitted.push_back(&node);
  }
  const auto first_after = [&](std::uint64_t ns) {
    const auto node = std::ranges::lower_bound(submitted, ns, {}, &Node::host_ns);
    return node == submitted.end() ? static_cast<std::uint32_t>(run.graph.nodes.size()) : (*node)->id;
  };
  for (const Json* record : records) {
    if (!record->contains("range")) continue;
    run.ranges.push_back({record->at("range"), first_after(record->at("from_ns")), first_after(record->at("to_ns"))});
  }
}

// A node that never arrived stays a marker, so that the rest of the graph holds together.
void add_process(Run& run, pid_t process, const std::vector<const Json*>& records, const std::string& folder) {
  const auto catalog =
      std::find_if(records.rbegin(), records.rend(), [](const Json* each) { return each->contains("sites"); });
  if (catalog == records.rend()) return;
  const std::vector<std::uint32_t> sites = add_catalog(run, **catalog);

  std::vector<Node>& nodes = run.graph.nodes;
  const auto base = static_cast<std::uint32_t>(nodes.size());
  const auto reach = [&](std::uint32_t id) {
    while (nodes.size() <= id) nodes.push_back({.id = static_cast<std::uint32_t>(nodes.size())});
  };
  for_each_item<Node>(path_of(folder, process, kNodesFile), [&](Node node) {
    if (node.kind == NodeKind::kGrid && node.site >= sites.size()) return;
    if (node.kind == NodeKind::kGrid) node.site = sites[node.site];
    if (node.parent != kNone) node.parent += base;
    node.id += base;
    reach(node.id);
    nodes[node.id] = node;
  });
  for_each_item<Edge>(path_of(folder, process, kEdgesFile), [&](Edge edge) {
    reach(base + edge.to);
    run.graph.edges.push_back({base + edge.from, base + edge.to});
  });
  add_ranges(run, records, base);

  const auto wait = static_cast<std::uint32_t>(nodes.size());
  for (std::uint32_t id = base; id < wait; ++id) {
    if (nodes[id].parent == kNone) run.graph.edges.push_back({id, wait});
  }
  nodes.push_back({.id = wait, .kind = NodeKind::kHostWait});
}

}  // namespace

void append_graph(const std::string& folder, const Graph& piece) {
  append_items(path_of(folder, getpid(), kNodesFile), piece.nodes);
  append_items(path_of(folder, getpid(), kEdgesFile), piece.edges);
}

Json to_record(const Catalog& catalog) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : catalog.kernels) kernels.push_back(to_json(kernel));
  Json sites = Json::array();
  for (const LaunchSite& site : catalog.sites) {
    sites.push_back(
        Json::array({to_json(site.place), site.kernel, site.parent_kernel, site.stream, site.refused, site.refusal}));
  }
  return {{"device", catalog.device},
          {"pending_limit", catalog.pending_limit},
          {"complete", catalog.complete},
          {"kernels", std::move(kernels)},
          {"sites", std::move(sites)}};
}

Run read_run(std::span<const session::Record> records, const std::string& folder) {
  std::map<pid_t, std::vector<const Json*>> by_process;
  for (const session::Record& record : records) by_process[record.pid].push_back(record.data.get());
  Run run;
  for (const auto& [pid, own] : by_process) add_process(run, pid, own, folder);
  return run;
}

}  // namespace margay::profile
