// The read-only registers that PTX predefines.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace margay::program {

// The `modes` of Kind::kReadSpecial. Its `target` is the axis, or the number of an %envreg or offset.
enum class Special : std::uint32_t {
  // These differ from lane to lane.
  kTid,
  kLaneId,
  kLanemaskEq,
  kLanemaskLe,
  kLanemaskLt,
  kLanemaskGe,
  kLanemaskGt,
  // These change with time.
  kClock,
  kClockHi,
  kGlobalTimer,
  kGlobalTimerHi,
  // These are constants of a warp.
  kNtid,
  kCtaId,
  kNctaId,
  kWarpId,
  kNwarpId,
  kSmId,
  kNsmId,
  kGridId,
  kClusterId,
  kNclusterId,
  kClusterCtaId,
  kClusterNctaId,
  kClusterCtaRank,
  kClusterNctaRank,
  kIsExplicitCluster,
  kEnvreg,
  kDynamicSmemSize,
  kTotalSmemSize,
  kAggregateSmemSize,
  kReservedSmemOffset,
  kReservedSmemEnd,
  kZero,
};

constexpr bool is_same_in_all_lanes(Special special) {
  return special >= Special::kClock;
}

constexpr bool is_clock(Special special) {
  return special >= Special::kClock && special <= Special::kGlobalTimerHi;
}

// %laneid and the lane masks.
constexpr bool is_of_lane_alone(Special special) {
  return special >= Special::kLaneId && special <= Special::kLanemaskGt;
}
std::uint32_t value_in_lane(Special special, unsigned lane);

struct SpecialRegister {
  Special special;
  std::uint32_t index = 0;
};

std::optional<SpecialRegister> special_register_named(std::string_view name, std::string_view selector);

}  // namespace margay::program
