#include "program/special_registers.h"

#include <array>
#include <charconv>
#include <utility>

#include "base/lanes.h"

namespace margay::program {
namespace {

using Row = std::pair<std::string_view, Special>;

constexpr auto kWithAxis = std::to_array<Row>({
    {"%tid", Special::kTid},
    {"%ntid", Special::kNtid},
    {"%ctaid", Special::kCtaId},
    {"%nctaid", Special::kNctaId},
    {"%clusterid", Special::kClusterId},
    {"%nclusterid", Special::kNclusterId},
    {"%cluster_ctaid", Special::kClusterCtaId},
    {"%cluster_nctaid", Special::kClusterNctaId},
});

// Performance counters read zero on a GPU too, unless a profiler has set them up.
constexpr auto kNumbered = std::to_array<Row>({
    {"%envreg", Special::kEnvreg},
    {"%reserved_smem_offset_", Special::kReservedSmemOffset},
    {"%pm", Special::kZero},
});

constexpr auto kPlain = std::to_array<Row>({
    {"%laneid", Special::kLaneId},
    {"%lanemask_eq", Special::kLanemaskEq},
    {"%lanemask_le", Special::kLanemaskLe},
    {"%lanemask_lt", Special::kLanemaskLt},
    {"%lanemask_ge", Special::kLanemaskGe},
    {"%lanemask_gt", Special::kLanemaskGt},
    {"%clock", Special::kClock},
    {"%clock64", Special::kClock},
    {"%clock_hi", Special::kClockHi},
    {"%globaltimer", Special::kGlobalTimer},
    {"%globaltimer_lo", Special::kGlobalTimer},
    {"%globaltimer_hi", Special::kGlobalTimerHi},
    {"%warpid", Special::kWarpId},
    {"%nwarpid", Special::kNwarpId},
    {"%smid", Special::kSmId},
    {"%nsmid", Special::kNsmId},
    {"%gridid", Special::kGridId},
    {"%cluster_ctarank", Special::kClusterCtaRank},
    {"%cluster_nctarank", Special::kClusterNctaRank},
    {"%is_explicit_cluster", Special::kIsExplicitCluster},
    {"%dynamic_smem_size", Special::kDynamicSmemSize},
    {"%total_smem_size", Special::kTotalSmemSize},
    {"%aggr_smem_size", Special::kAggregateSmemSize},
    {"%current_graph_exec", Special::kZero},  // set only in a graph that the device can launch
    {"%reserved_smem_offset_begin", Special::kZero},
    {"%reserved_smem_offset_end", Special::kReservedSmemEnd},
    {"%reserved_smem_offset_cap", Special::kReservedSmemEnd},
});

}  // namespace

std::uint32_t value_in_lane(Special special, unsigned lane) {
  switch (special) {
    case Special::kLanemaskEq:
      return lane_bit(lane);
    case Special::kLanemaskLe:
      return lowest_lanes(lane + 1);
    case Special::kLanemaskLt:
      return lowest_lanes(lane);
    case Special::kLanemaskGe:
      return ~lowest_lanes(lane);
    case Special::kLanemaskGt:
      return ~lowest_lanes(lane + 1);
    default:
      return lane;
  }
}

std::optional<SpecialRegister> special_register_named(std::string_view name, std::string_view selector) {
  const std::size_t axis = selector.size() == 1 ? std::string_view("xyz").find(selector) : std::string_view::npos;
  for (const auto& [known, special] : kWithAxis) {
    if (name == known && axis != std::string_view::npos) return {{special, static_cast<std::uint32_t>(axis)}};
  }
  for (const auto& [known, special] : kPlain) {
    if (name == known) return {{special}};
  }
  for (const auto& [prefix, special] : kNumbered) {
    std::uint32_t number = 0;
    if (name.starts_with(prefix) &&
        std::from_chars(name.begin() + prefix.size(), name.end(), number).ec == std::errc()) {
      return {{special, number}};
    }
  }
  return std::nullopt;
}

}  // namespace margay::program
