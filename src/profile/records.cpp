#include "profile/records.h"
#include "profile/names.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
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

// For a struct that holds only doubles.
template <typename T>
using Doubles = std::array<double, sizeof(T) / sizeof(double)>;

template <typename T>
Json doubles_json(const T& value) {
  return std::bit_cast<Doubles<T>>(value);
}

template <typename T>
T from_doubles(const Json& json) {
  return std::bit_cast<T>(json.get<Doubles<T>>());
}

Json to_json(const Counters& counters) {
  return std::vector(counters.begin(), counters.end());
}

Counters counters_from(const Json& json) {
  Counters counters;
  std::copy(json.begin(), json.end(), counters.begin());
  return counters;
}

Json to_json(const LineProfile& line) {
  Json inlined = Json::array();
  for (const LineProfile::Inlined& part : line.inlined)
    inlined.push_back(Json::array({to_json(part.place), to_json(part.counters)}));
  return Json::array({to_json(line.place), to_json(line.counters), doubles_json(line.demand), doubles_json(line.excess),
                      std::move(inlined)});
}

LineProfile line_from(const Json& json) {
  LineProfile line = {place_from(json[0]), counters_from(json[1]), from_doubles<PerBound>(json[2]),
                      from_doubles<PerRemedy>(json[3])};
  for (const Json& part : json[4]) line.inlined.push_back({place_from(part[0]), counters_from(part[1])});
  return line;
}

Json to_json(const std::optional<SerialLoop>& loop) {
  return loop ? Json::array({to_json(loop->place), loop->share, loop->passes, loop->pass_us, loop->is_even}) : Json();
}

std::optional<SerialLoop> loop_from(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return SerialLoop{place_from(json[0]), json[1], json[2], json[3], json[4]};
}

Json to_json(const Occupancy& occupancy) {
  return Json::array({occupancy.possible, occupancy.limit, occupancy.blocks, occupancy.resident_blocks,
                      occupancy.threads, occupancy.registers, occupancy.shared_bytes});
}

Occupancy occupancy_from(const Json& json) {
  return {json[0], json[1], json[2], json[3], json[4], json[5], json[6]};
}

Json to_json(const KernelProfile& kernel) {
  Json json = {{"name", kernel.name},
               {"symbol", kernel.symbol},
               {"debug", kernel.is_debug_build},
               {"estimated", kernel.registers_estimated},
               {"spilled", kernel.spilled_bytes},
               {"flops", doubles_json(kernel.flops)},
               {"loop", to_json(kernel.loop)},
               {"grid_stride_loop", to_json(kernel.grid_stride_loop)},
               {"lines", Json::array()}};
  for (const LineProfile& line : kernel.lines) json["lines"].push_back(to_json(line));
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
                          .flops = from_doubles<Flops>(json["flops"]),
                          .loop = loop_from(json["loop"]),
                          .grid_stride_loop = loop_from(json["grid_stride_loop"]),
                          .spilled_bytes = json["spilled"],
                          .registers_estimated = json["estimated"]};
  for (const Json& line : json["lines"]) kernel.lines.push_back(line_from(line));
  if (const auto calls = json.find("library"); calls != json.end()) {
    kernel.library = {calls->at(0), calls->at(1), calls->at(2), calls->at(3), calls->at(4), calls->at(5)};
  }
  return kernel;
}

template <typename Line>
Line& line_at(std::vector<Line>& lines, const Place& place) {
  const auto same = std::ranges::find(lines, place, &Line::place);
  return same != lines.end() ? *same : lines.emplace_back(Line{place});
}

// A kernel that several processes ran is one kernel, and so with sites. Each returns the number in `run`.
std::uint32_t merge(Run& run, KernelProfile kernel) {
  const auto known = std::ranges::find(run.kernels, kernel.symbol, &KernelProfile::symbol);
  if (known == run.kernels.end()) {
    run.kernels.push_back(std::move(kernel));
    return run.kernels.size() - 1;
  }
  if (known->library && kernel.library) *known->library += *kernel.library;
  known->flops += kernel.flops;
  for (const LineProfile& line : kernel.lines) {
    LineProfile& sum = line_at(known->lines, line.place);
    sum.counters += line.counters;
    sum.demand += line.demand;
    sum.excess += line.excess;
    for (const LineProfile::Inlined& part : line.inlined) line_at(sum.inlined, part.place).counters += part.counters;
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
  known->add_grids(site.costs, site.occupancy, site.longest_us);
  return known - run.sites.begin();
}

// Returns the run's number for each of the process's sites.
std::vector<std::uint32_t> add_catalog(Run& run, const Json& catalog) {
  if (const std::string device = catalog["device"]; !device.empty()) run.device = device;
  run.pending_limit = std::max<std::uint64_t>(run.pending_limit, catalog["pending_limit"]);
  run.complete &= catalog["complete"].get<bool>();
  run.copies += Copies{catalog["copies"][0], catalog["copies"][1], catalog["copies"][2]};
  run.left_out.insert(run.left_out.end(), catalog["left_out"].begin(), catalog["left_out"].end());
  std::vector<std::uint32_t> kernels;
  for (const Json& kernel : catalog["kernels"]) kernels.push_back(merge(run, kernel_from(kernel)));
  std::vector<std::uint32_t> sites;
  for (const Json& site : catalog["sites"]) {
    const std::uint32_t parent = site[2] == kNone ? kNone : kernels.at(site[2]);
    sites.push_back(merge(run, LaunchSite{place_from(site[0]), kernels.at(site[1]), parent, site[3], site[4], site[5],
                                          from_doubles<GridCosts>(site[6]), occupancy_from(site[7]), site[8]}));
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
    sites.push_back(Json::array({to_json(site.place), site.kernel, site.parent_kernel, site.stream, site.refused,
                                 site.refusal, doubles_json(site.costs), to_json(site.occupancy), site.longest_us}));
  }
  return {{"device", catalog.device},
          {"pending_limit", catalog.pending_limit},
          {"complete", catalog.complete},
          {"copies", Json::array({catalog.copies.count, catalog.copies.bytes, catalog.copies.estimated_us})},
          {"left_out", catalog.left_out},
          {"kernels", std::move(kernels)},
          {"sites", std::move(sites)}};
}

Run read_run(std::span<const session::Record> records, const std::string& folder) {
  std::map<pid_t, std::vector<const Json*>> by_process;
  for (const session::Record& record : records) by_process[record.pid].push_back(record.data.get());
  Run run;
  for (const auto& [pid, own] : by_process) add_process(run, pid, own, folder);
  give_short_names(run.kernels);
  return run;
}

}  // namespace margay::profile
