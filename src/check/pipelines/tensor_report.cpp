#include "check/pipelines/tensor_report.h"

#include <fmt/core.h>

#include "base/text.h"

namespace margay::check::pipelines {
namespace {

using TensorOp = isa::tcgen05::Op;

class TensorReport {
 public:
  TensorReport(const TensorHazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers,
               const TensorOrder& operations)
      : hazard_(hazard),
        earlier_(hazard.earlier),
        later_(hazard.later),
        log_(log),
        mbarriers_(mbarriers),
        operations_(operations) {}

  Finding make(Kind kind) {
    finding_ = {.kind = kind,
                .locations = {location_of(earlier_, hazard_.earlier_writes), location_of(later_, hazard_.later_writes)},
                .identifying = 2};
    const std::string subject = fmt::format("{} {} column {} of tensor memory", name_of(later_.op),
                                            verb_of(later_, hazard_.later_writes), hazard_.column);
    switch (hazard_.cause) {
      case TensorHazard::kInFlight:
        finding_.message = fmt::format("{} while {} may still be {} it", subject, name_of(earlier_.op),
                                       hazard_.earlier_writes ? "writing" : "reading");
        if (!blame_parity()) finding_.hint = ask_for_order();
        break;
      case TensorHazard::kFreed:
        finding_.message = subject + ", which a block of the pair has begun to free";
        finding_.hint = ask_for_barrier_before_free(later_, earlier_);
        break;
      case TensorHazard::kUnwaited:
        finding_.message =
            fmt::format("{}, with no {} after the {} before it", subject, wait_for(earlier_), name_of(earlier_.op));
        finding_.hint = ask_for_wait(earlier_, later_);
        log_.soften(finding_, earlier_.op == TensorOp::kLoad ? "the loaded values have been used, so they have arrived"
                                                             : "both stores are by one warp");
        break;
      case TensorHazard::kNoFenceBeforeSync:
      case TensorHazard::kNoFenceAfterSync:
        ask_for_fence(subject);
        break;
    }
    return std::move(finding_);
  }

 private:
  static std::string_view verb_of(const TensorUse& use, bool writes) {
    if (use.op == TensorOp::kFree) return "frees";
    return writes ? "writes" : "reads";
  }

  static std::string_view wait_for(const TensorUse& use) {
    return name_of(use.op == TensorOp::kLoad ? TensorOp::kWaitForLoads : TensorOp::kWaitForStores);
  }

  Location location_of(const TensorUse& use, bool writes) const {
    if (use.op == TensorOp::kFree) return {"free", log_.place_of(use.mark), "frees it"};
    return {writes ? "write" : "read", log_.place_of(use.mark), fmt::format("{} asynchronously", verb_of(use, writes))};
  }

  std::string line_of(const TensorUse& use) const { return log_.line_of(use.mark); }

  bool follows_issue() const {
    return log_.order.clock_of(later_.mark.warp).has_seen(earlier_.mark.warp, earlier_.issued);
  }

  // A warp's first wait for a stage to be empty is meant to pass at once, but a warp that loads makes no such wait.
  bool blame_parity() {
    const TensorUse& load = later_.op == TensorOp::kLoad ? later_ : earlier_;
    const MbarrierRules::Wait* const wait = mbarriers_.last_wait(load.mark.warp);
    if (load.op != TensorOp::kLoad || wait == nullptr || !wait->learnt_nothing) return false;
    finding_.locations.push_back({"wait", log_.place_of(wait->mark), "passes at once, with no new phase"});
    finding_.hint = fmt::format(
        "the wait at {} has the wrong parity: wait for 0 after the first tcgen05.commit to {}, and flip it each time "
        "after",
        log_.line_of(wait->mark), wait->mbarrier->name());
    return true;
  }

  std::string ask_for_wait(const TensorUse& use, const TensorUse& next) const {
    const std::string_view way = use.mark.warp == next.mark.warp ? "" : "the arrival or barrier that leads to ";
    return fmt::format("put {} after {} and before {}{}", wait_for(use), line_of(use), way, line_of(next));
  }

  std::string ask_for_barrier_before_free(const TensorUse& use, const TensorUse& free) const {
    const bool of_pair = isa::tcgen05::Qualifiers::from(log_.instruction_of(free.mark).modes).pair;
    return fmt::format("wait for the {} at {}, and then put {} before the tcgen05.dealloc at {}", name_of(use.op),
                       line_of(use), of_pair ? "cluster.sync()" : "__syncthreads()", line_of(free));
  }

  std::string ask_to_follow(const TensorUse& first, const TensorUse& second) const {
    if (is_committed(first.op)) return ask_for_commit(first.mark, second.mark, log_, operations_);
    return fmt::format("put {} and an arrival or a barrier after {}, and wait for that before {}", wait_for(first),
                       line_of(first), line_of(second));
  }

  std::string ask_for_order() const {
    if (follows_issue())
      return is_committed(earlier_.op) ? ask_to_follow(earlier_, later_) : ask_for_wait(earlier_, later_);
    if (later_.op == TensorOp::kFree) return ask_for_barrier_before_free(earlier_, later_);
    // Which ran first here says nothing of which was meant to.
    return fmt::format("{}. Or, if {} should come first: {}", ask_to_follow(earlier_, later_), line_of(later_),
                       ask_to_follow(later_, earlier_));
  }

  void ask_for_fence(const std::string& subject) {
    const bool before = hazard_.cause == TensorHazard::kNoFenceBeforeSync;
    const std::string_view fence = name_of(before ? TensorOp::kFenceBeforeSync : TensorOp::kFenceAfterSync);
    finding_.message = fmt::format("{} with no {} between it and {}", subject, fence, name_of(earlier_.op));
    finding_.hint = before ? fmt::format("put {} after {} and before the arrival or barrier that leads to {}", fence,
                                         line_of(earlier_), line_of(later_))
                           : fmt::format("put {} after the wait or barrier that precedes {}", fence, line_of(later_));
    // The line that lacks the fence identifies it.
    if (!before) std::swap(finding_.locations[0], finding_.locations[1]);
    finding_.identifying = 1;
    log_.soften(finding_, "CUTLASS and Triton leave this fence out too");
  }

  const TensorHazard& hazard_;
  const TensorUse& earlier_;
  const TensorUse& later_;
  const ClusterLog& log_;
  const MbarrierRules& mbarriers_;
  const TensorOrder& operations_;
  Finding finding_;
};

}  // namespace

void report_tensor_hazard(const TensorHazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers,
                          const TensorOrder& operations) {
  const bool frees = hazard.earlier.op == TensorOp::kFree || hazard.later.op == TensorOp::kFree;
  const Kind kind = frees ? Kind::kUseAfterFree : Kind::kDataRace;
  const auto explain = [&] { return TensorReport(hazard, log, mbarriers, operations).make(kind); };
  log.report(kind, hazard.earlier.mark, hazard.later.mark, explain, hazard.cause);
}

std::string ask_for_commit(const Mark& operation, const Mark& later, const ClusterLog& log,
                           const TensorOrder& operations) {
  if (const TensorOrder::Commit* commit = operations.commit_of(operation)) {
    return fmt::format("before {}, wait on the mbarrier of a tcgen05.commit that follows {}, such as {} at {}",
                       log.line_of(later), log.line_of(operation), commit->mbarrier->name(), log.line_of(commit->mark));
  }
  return fmt::format("put tcgen05.commit after {}, in the same thread, and wait on its mbarrier before {}",
                     log.line_of(operation), log.line_of(later));
}

void check_warp_and_lanes(const exec::Warp& warp, const exec::TensorEvent& event, const Mark& mark,
                          const ClusterLog& log) {
  const std::string_view name = name_of(event.op());
  if (event.op() < TensorOp::kProduct && warp.live() != kAllLanes) {
    log.report(Kind::kBarrierDivergence, mark, {}, [&] {
      return Finding{
          .kind = Kind::kBarrierDivergence,
          .message = fmt::format("{} is run by only {} of a warp", name, counted(lane_count(warp.live()), "lane")),
          .locations = {{"barrier", log.place_of(mark), "needs all 32 lanes"}},
          .hint = "branch on threadIdx.x / 32, and let no lane of that warp return before this line"};
    });
  }
  if (event.op() != TensorOp::kLoad && event.op() != TensorOp::kStore) return;
  const isa::tcgen05::Area named = isa::tcgen05::Transfer(event.issued, warp.index()).named_lanes();
  const unsigned own = warp.index() % isa::tcgen05::kQuarters * kWarpSize;
  if (named.first.lane >= own && named.end_lane() <= own + kWarpSize) return;
  log.report(Kind::kOutOfBounds, mark, {}, [&] {
    return Finding{
        .kind = Kind::kOutOfBounds,
        .message = fmt::format("{} names lanes {} to {} of tensor memory, and warp {} reaches only lanes {} to {}",
                               name, named.first.lane, named.end_lane() - 1, warp.index(), own, own + kWarpSize - 1),
        .locations = {{event.op() == TensorOp::kLoad ? "read" : "write", log.place_of(mark),
                       "is outside its warp's lanes"}},
        .details = {"the card is reported to use the warp's own lanes instead, and margay does so"},
        .hint =
            "add (threadIdx.x / 32 % 4 * 32) << 16 to the address, and pick the rows of the result by the same number"};
  });
}

}  // namespace margay::check::pipelines
