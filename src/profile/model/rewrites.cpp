#include "profile/model/rewrites.h"

#include <algorithm>
#include <map>

#include "card/timing.h"
#include "profile/model/families.h"

namespace margay::profile {
namespace {

// A warp that runs dependent instructions issues one every few cycles, so this many keep a multiprocessor busy.
double saturating_warps(const card::Card& card) {
  return card.multiprocessors * card.timing->instructions_per_cycle * card.timing->arithmetic_cycles;
}

void drop_waits(Graph& graph, const Chosen& chosen) {
  std::erase_if(graph.edges, [&](const Edge& edge) { return chosen(graph.nodes[edge.to]); });
}

void make_marker(Node& node) {
  node.kind = NodeKind::kMarker;
  node.stream = Stream::kFireAndForget;
}

// Gives `parent` the work of its chosen children. The lanes of a warp loop together, for as long as the busiest.
void absorb_children(Graph& graph, Node& parent, std::span<const std::uint32_t> children, const Chosen& chosen,
                     double warps) {
  PerLane<double> lane_us = {};
  std::uint64_t warp = 0;
  double longest_us = 0;
  const auto close_warp = [&] {
    const double warp_us = *std::ranges::max_element(lane_us);
    longest_us = std::max(longest_us, warp_us);
    parent.busy_us += warp_us / warps;
    lane_us.fill(0);
  };
  for (const std::uint32_t id : children) {
    Node& child = graph.nodes[id];
    if (!chosen(child)) continue;
    if (launching_warp(child) != warp) close_warp();
    warp = launching_warp(child);
    lane_us[child.parent_thread % kWarpSize] += child.serial_us;
    parent.serial_us += child.serial_us;
    make_marker(child);
  }
  close_warp();
  parent.latency_us += longest_us;
}

}  // namespace

Graph serialized(Graph graph, const Chosen& chosen, const card::Card& card) {
  drop_waits(graph, chosen);
  const Families families(graph.nodes);
  // Children first, so that a recursion folds up from its leaves.
  for (std::size_t id = graph.nodes.size(); id-- > 0;) {
    const auto children = families.children(id);
    if (!children.empty()) absorb_children(graph, graph.nodes[id], children, chosen, saturating_warps(card));
  }
  return graph;
}

Graph aggregated(Graph graph, const Chosen& chosen, Gathering gathering, const card::Card& card) {
  // The parent writes a list of the work, and each thread of the one child searches it for its own part.
  constexpr double kListAccesses = 6;
  const double search_us = kListAccesses * card.timing->l2_cycles * 1e3 / card.clock_khz;
  // Odd, so that the blocks of grids that have become one stay distinct.
  constexpr std::uint32_t kBlockSpread = 0x9e3779b1;

  drop_waits(graph, chosen);
  std::vector<std::uint32_t> merged_into(graph.nodes.size(), kNone);
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> survivors;
  for (Node& node : graph.nodes) {
    if (node.parent != kNone && merged_into[node.parent] != kNone) {
      node.parent_block += node.parent * kBlockSpread;
      node.parent = merged_into[node.parent];
    }
    if (!chosen(node)) continue;
    std::uint64_t group = 0;
    if (gathering != Gathering::kGrid) group = gathering == Gathering::kWarp ? launching_warp(node) : node.parent_block;
    const auto [entry, is_first] = survivors.try_emplace({node.parent, group}, node.id);
    Node& survivor = graph.nodes[entry->second];
    survivor.latency_us = std::max<float>(survivor.latency_us, node.latency_us + search_us);
    if (is_first) {
      // Only when the whole grid has ended is its list complete.
      if (gathering == Gathering::kGrid) node.stream = Stream::kTail;
      continue;
    }
    survivor.busy_us += node.busy_us;
    survivor.issued_us = std::max(survivor.issued_us, node.issued_us);
    merged_into[node.id] = survivor.id;
    make_marker(node);
  }
  return graph;
}

Graph unordered(Graph graph, const Chosen& chosen) {
  drop_waits(graph, chosen);
  for (Node& node : graph.nodes) {
    if (chosen(node)) node.stream = Stream::kFireAndForget;
  }
  return graph;
}

Graph parallelized(Graph graph, const Chosen& chosen, const SerialLoop& loop, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  // The price of one child grid; a wider launch from the host would be cheaper, but is not always possible.
  const double launch_us = timing.device_runtime_us + timing.first_child_us + timing.launch_call_us +
                           timing.child_latency_us + timing.child_completion_us;
  for (Node& node : graph.nodes) {
    if (!chosen(node)) continue;
    const double spread_us = node.serial_us * loop.share / kWarpSize / saturating_warps(card);
    const double latency_us = (node.latency_us * (1 - loop.share)) + launch_us + std::max(loop.pass_us, spread_us);
    node.latency_us = std::min<float>(node.latency_us, latency_us);
  }
  return graph;
}

}  // namespace margay::profile
