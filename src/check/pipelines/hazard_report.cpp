#include "check/pipelines/hazard_report.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/pipelines/tensor_report.h"
#include "isa/asynchronous.h"

namespace margay::check::pipelines {
namespace {

class HazardReport {
 public:
  HazardReport(const Hazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers, const Groups& groups,
               const TensorOrder& operations)
      : hazard_(hazard),
        earlier_(hazard.earlier),
        later_(hazard.later),
        log_(log),
        mbarriers_(mbarriers),
        groups_(groups),
        operations_(operations) {}

  Finding make() {
    const bool earlier_writes = hazard_.cause == Hazard::kWriteInFlight || hazard_.cause == Hazard::kUnfencedWrite;
    finding_.locations = {location_of(earlier_, earlier_writes), location_of(later_, hazard_.later_writes)};
    const std::string tile = exec::name_shared_place(*hazard_.owner, hazard_.offset);
    const std::string subject =
        fmt::format("{} {} {}", noun_of(later_), hazard_.later_writes ? "writes" : "reads", tile);
    switch (hazard_.cause) {
      case Hazard::kWriteInFlight:
        finding_.message = subject + " while a copy may still be writing it";
        if (!blame_wait(later_, earlier_)) ask_for_wait();
        break;
      case Hazard::kReadInFlight:
      case Hazard::kUnorderedRead:
        finding_.message = fmt::format("{} while {} may still be reading it", subject, noun_of(earlier_));
        if (!blame_wait(earlier_, later_) && !blame_producers_wait()) ask_for_release();
        break;
      case Hazard::kUnfencedWrite:
      case Hazard::kUnfencedRead:
        finding_.message = fmt::format("{} through the async proxy, with no proxy fence after a thread's {}", subject,
                                       earlier_writes ? "write" : "read");
        ask_for_fence();
        break;
    }
    return std::move(finding_);
  }

 private:
  bool is_product(const Mark& mark) const { return log_.instruction_of(mark).kind == isa::Kind::kWarpgroupProduct; }

  bool is_tcgen05(const Mark& mark) const { return log_.instruction_of(mark).kind == isa::Kind::kTensorMemory; }

  std::string_view noun_of(const Mark& mark) const {
    if (mark.queue == Queue::kNone) return "a thread";
    if (is_product(mark)) return "a warpgroup product";
    if (is_tcgen05(mark)) return name_of(isa::tcgen05::Qualifiers::from(log_.instruction_of(mark).modes).op);
    return mbarriers_.mbarrier_of(mark.queue) != nullptr ? "a bulk copy" : "a bulk store";
  }

  Location location_of(const Mark& mark, bool writes) const {
    const std::string label =
        fmt::format("{}{}", writes ? "writes" : "reads", mark.queue != Queue::kNone ? " asynchronously" : "");
    return {writes ? "write" : "read", log_.place_of(mark), label};
  }

  void show(const MbarrierRules::Wait& wait, std::string label) {
    finding_.locations.push_back({"wait", log_.place_of(wait.mark), std::move(label)});
  }

  void show_idle(const MbarrierRules::Wait& wait) {
    show(wait, wait.phases == 0
                   ? "passes at once, since a new mbarrier lets parity 1 through"
                   : fmt::format("passes at once, on phase {}, which this warp had seen", wait.phases - 1));
  }

  // Whether the reader has a wait on the copy's mbarrier that does not do its job.
  bool blame_wait(const Mark& reader, const Mark& copy) {
    const exec::MbarrierRecord* mbarrier = mbarriers_.mbarrier_of(copy.queue);
    const MbarrierRules::Wait* wait = mbarrier != nullptr ? mbarriers_.last_wait(reader.warp, *mbarrier) : nullptr;
    if (wait == nullptr) return false;
    if (wait->learnt_nothing) {
      show_idle(*wait);
      finding_.hint = fmt::format(
          "the wait at {} has the wrong parity: wait for 0 the first time that {} is filled, and flip it each time "
          "after",
          log_.line_of(wait->mark), mbarrier->name());
      return true;
    }
    std::uint64_t expected = 0;
    for (const auto& supply : mbarrier->last_supplies) expected += supply.amounts.expected_bytes;
    const bool expects_again =
        std::ranges::any_of(mbarrier->supplies, [](const auto& supply) { return supply.amounts.expected_bytes != 0; });
    if (expects_again || copy.time <= mbarrier->copies_covered) return false;
    show(*wait, "passes before the copy is done");
    finding_.hint = fmt::format("the phase of {} expects only {}: add this copy's to its expect_tx", mbarrier->name(),
                                counted(expected, "byte"));
    return true;
  }

  bool blame_producers_wait() {
    const MbarrierRules::Wait* wait = mbarriers_.last_wait(later_.warp);
    if (wait == nullptr || !wait->learnt_nothing || later_.queue == Queue::kNone) return false;
    show_idle(*wait);
    finding_.hint = fmt::format(
        "the wait at {} has the wrong parity: a producer waits for 1 in its first round, and flips it in each after",
        log_.line_of(wait->mark));
    return true;
  }

  void ask_for_wait() {
    const exec::MbarrierRecord* mbarrier = mbarriers_.mbarrier_of(earlier_.queue);
    finding_.hint = fmt::format("wait on {} with mbarrier.try_wait before {}", mbarrier->name(), log_.line_of(later_));
    if (later_.queue != Queue::kNone && hazard_.later_writes)
      finding_.hint += ", or on the readers that have waited on it";
  }

  void ask_for_release() {
    const std::string between = fmt::format("after {} and before the arrival or barrier that lets {} go on",
                                            log_.line_of(earlier_), log_.line_of(later_));
    if (hazard_.cause == Hazard::kUnorderedRead) {
      finding_.hint = fmt::format("let each reader arrive on an mbarrier after {}, and wait on that before {}",
                                  log_.line_of(earlier_), log_.line_of(later_));
      return;
    }
    if (const exec::MbarrierRecord* mbarrier = mbarriers_.mbarrier_of(earlier_.queue)) {
      finding_.hint = fmt::format("the block that receives the copy must wait on {} {}", mbarrier->name(), between);
      return;
    }
    if (is_tcgen05(earlier_)) {
      finding_.hint = ask_for_commit(earlier_, later_, log_, operations_);
      return;
    }
    const bool product = is_product(earlier_);
    const std::string_view wait = product ? "wgmma.wait_group" : "cp.async.bulk.wait_group.read";
    if (log_.order.is_complete(earlier_.warp, earlier_.queue, earlier_.time)) {
      finding_.hint = fmt::format("the {} that covers it must come {}", wait, between);
    } else if (groups_.is_committed(earlier_, product)) {
      finding_.hint = fmt::format("put a {} that leaves fewer groups pending {}", wait, between);
    } else {
      finding_.hint = fmt::format("put {}.commit_group and {} {}", product ? "wgmma" : "cp.async.bulk", wait, between);
    }
  }

  void ask_for_fence() {
    finding_.hint = fmt::format(
        "put fence.proxy.async.shared::cta after {}, in each thread that runs it, before the barrier or arrival that "
        "leads to {}",
        log_.line_of(earlier_), log_.line_of(later_));
    if (hazard_.cause == Hazard::kUnfencedRead) {
      log_.soften(finding_,
                  "this fails only if the load has not returned when the copy starts, and CUTLASS does it too");
    } else if (log_.instruction_of(earlier_).kind == isa::Kind::kAsyncCopy) {
      log_.soften(finding_, "CUTLASS leaves this fence out after cp.async too");
    } else if (log_.instruction_of(earlier_).kind == isa::Kind::kTensorAllocation) {
      log_.soften(finding_, "Triton leaves this fence out after tcgen05.alloc too");
    }
  }

  const Hazard& hazard_;
  const Mark& earlier_;
  const Mark& later_;
  const ClusterLog& log_;
  const MbarrierRules& mbarriers_;
  const Groups& groups_;
  const TensorOrder& operations_;
  Finding finding_{.kind = Kind::kDataRace, .identifying = 2, .precedence = kKnowsTheCause};
};

}  // namespace

Finding explain_hazard(const Hazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers,
                       const Groups& groups, const TensorOrder& operations) {
  return HazardReport(hazard, log, mbarriers, groups, operations).make();
}

}  // namespace margay::check::pipelines
