// What the rules for one cluster share: its order, a compact way to name an access, and the way to report.
#pragma once

#include <map>

#include "check/pipelines/order.h"
#include "check/reporter.h"
#include "check/statements.h"
#include "exec/cluster.h"

namespace margay::check::pipelines {

// Who ran which instruction, and when. An asynchronous operation has its place in a queue for a time.
struct Mark {
  std::uint32_t site = 0;  // 0 for none
  WarpId warp{};
  std::uint8_t lane = 0;
  bool reduces = false;
  Queue queue = Queue::kNone;
  Time time = 0;

  explicit operator bool() const { return site != 0; }
};

class ClusterLog {
 public:
  ClusterLog(const exec::Cluster& cluster, Reporter& reporter, bool strict)
      : order(cluster.size(), cluster.block(0).warp_count()), cluster_(cluster), reporter_(reporter), strict_(strict) {}

  Mark mark(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane) {
    const program::CodePlace place = warp.place_of(instruction);
    const auto [entry, added] = numbers_.try_emplace(place, sites_.size());
    if (added) sites_.push_back(place);
    const WarpId id = order.id_of(warp);
    return {.site = entry->second, .warp = id, .lane = static_cast<std::uint8_t>(lane), .time = order.now(id)};
  }

  program::CodePlace code_of(const Mark& mark) const { return sites_[mark.site]; }
  const program::Instruction& instruction_of(const Mark& mark) const { return *code_of(mark).instruction; }
  // "gemm.cu:31"
  std::string line_of(const Mark& mark) const { return to_string(user_statement(code_of(mark))); }
  Place place_of(const Mark& mark) const {
    const exec::Launch& launch = cluster_.launch();
    return {code_of(mark), launch.origin, cluster_.block(order.block_of(mark.warp)).index(),
            launch.shape().block.position_of((order.index_of(mark.warp) * kWarpSize) + mark.lane)};
  }

  // `variant` tells apart what may be found of one pair of instructions.
  void report(Kind kind, const Mark& first, const Mark& second, const std::function<Finding()>& make,
              std::uint64_t variant = 0) const {
    reporter_.report({kind, code_of(first), code_of(second), variant}, 1, make);
  }
  // For what PTX forbids but libraries do.
  void soften(Finding& finding, std::string_view why) const {
    if (strict_) return;
    finding.note = true;
    finding.details.push_back(std::string(why) + "; --strict-races makes it a finding");
  }

  Order order;

 private:
  const exec::Cluster& cluster_;
  Reporter& reporter_;
  bool strict_;
  std::vector<program::CodePlace> sites_{1};
  std::map<program::CodePlace, std::uint32_t> numbers_;
};

}  // namespace margay::check::pipelines
