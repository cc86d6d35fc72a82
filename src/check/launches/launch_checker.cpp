#include "check/launches/launch_checker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/mutex.h"
#include "base/text.h"
#include "exec/caller.h"

namespace margay::check {
namespace {

using sched::Work;

// The launch sites below one host launch, to name the busiest.
struct Family {
  struct LaunchSite {
    Place place;
    std::uint64_t launches = 0;
  };
  std::map<program::CodePlace, LaunchSite> sites;
};

// Work in one stream. Only one piece runs at a time, and by then the earlier ones have given their slots back.
struct Chain {
  std::uint64_t length = 0;
  std::uint64_t most_extra = 0;
};

// The slots that a piece of work and its descendants may hold at once.
struct Demand {
  std::shared_ptr<Family> family;
  std::shared_ptr<Chain> chain;
  std::uint64_t position = 0;  // in the chain
  std::uint64_t launches = 0;
  std::uint64_t extra = 0;  // the sum over its chains
  std::uint64_t tails = 0;  // launched and not yet complete
  std::uint64_t most_under_tails = 0;

  // By the time that its tail launches run, a grid has given back its own slot.
  std::uint64_t peak(bool holds_slot) const {
    return std::max(launches + extra, most_under_tails - (holds_slot && most_under_tails > 0 ? 1 : 0));
  }
};

bool is_tail(const Work& work) {
  return work.kind() == sched::WorkKind::kGrid &&
         static_cast<const sched::Grid&>(work).origin->stream == exec::StreamKind::kTail;
}

class LaunchChecker final : public sched::Tool {
 public:
  explicit LaunchChecker(const Context& context) : reporter_(context.reporter) {}

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind != sched::FailureKind::kLaunch) return;
    const Place place = Place::of_caller();
    reporter_.report({.kind = Kind::kLaunchFailed, .first = place.code, .other = place.host_stack.hash()}, 1, [&] {
      const std::string kernel = call.kernel != nullptr ? plain_name(call.kernel->function.name()) : "the kernel";
      Finding finding{.kind = Kind::kLaunchFailed,
                      .message = fmt::format("{} never runs: {}", kernel, call.failure.reason),
                      .locations = {{"launch", place, fmt::format("refused with {}", error_name(call.failure.status))}},
                      .hint = call.failure.remedy};
      if (place.on_device())
        finding.details.emplace_back("only the launching thread gets this error: the host sees success");
      return finding;
    });
  }

  void on_submit(Work& work, std::span<const sched::WorkPtr> after) override {
    const exec::Caller& caller = exec::Caller::current();
    // CDP1 queues launches past the limit rather than refusing them.
    if (!caller.on_device() || caller.warp->launch().kernel().needs.cdp_version != 2) return;
    const Lock lock(mutex_);
    Demand& parent = *demand_of(sched::Grid::of(caller.warp->launch()));
    if (!parent.family) parent.family = std::make_shared<Family>();
    Demand& child = work.attachments.find_or_attach<Demand>();
    child.family = parent.family;
    const Demand* predecessor = !after.empty() && after[0] ? demand_of(*after[0]) : nullptr;
    child.chain = predecessor != nullptr ? predecessor->chain : std::make_shared<Chain>();
    if (work.kind() == sched::WorkKind::kMarker) return;

    child.position = child.chain->length++;
    ++parent.launches;
    if (is_tail(work)) ++parent.tails;
    Family::LaunchSite& site = parent.family->sites[caller.place()];
    if (site.launches++ == 0) site.place = Place::of_caller();
  }

  void on_start(Work& work) override {
    const bool launches =
        work.kind() == sched::WorkKind::kGrid && static_cast<sched::Grid&>(work).kernel().needs.cdp_version == 2;
    if (launches) work.attachments.find_or_attach<Demand>();
  }

  void on_complete(Work& work) override {
    const Demand* const own = demand_of(work);
    if (own == nullptr) return;
    Lock lock(mutex_);
    if (!own->chain) {
      lock.unlock();
      if (own->peak(false) > work.gpu().limits.pending_launch_count) report_hazard(*own, work.gpu());
      return;
    }
    Demand& parent = *demand_of(*work.parent());
    const std::uint64_t peak = own->peak(true);
    if (is_tail(work)) {
      parent.most_under_tails = std::max(parent.most_under_tails, parent.tails + peak);
      parent.tails += own->tails - 1;
    } else if (peak > own->position + own->chain->most_extra) {
      parent.extra += peak - own->position - own->chain->most_extra;
      own->chain->most_extra = peak - own->position;
    }
  }

 private:
  static Demand* demand_of(const Work& work) { return work.attachments.find<Demand>(); }

  void report_hazard(const Demand& root, const sched::Gpu& gpu) {
    const auto launches = [](const auto& entry) { return entry.second.launches; };
    const Family::LaunchSite& site = std::ranges::max_element(root.family->sites, {}, launches)->second;
    const std::uint64_t limit = gpu.limits.pending_launch_count;
    const std::uint64_t peak = root.peak(false);
    reporter_.report({.kind = Kind::kLaunchFailed, .first = site.place.code, .other = 1}, peak - limit, [&] {
      return Finding{
          .kind = Kind::kLaunchFailed,
          .message = fmt::format("{} launches may be pending at once, and the limit is {}", with_commas(peak),
                                 with_commas(limit)),
          .locations = {{"launch", site.place, fmt::format("{} launches come from here", with_commas(site.launches))}},
          .details = {"a GPU drops the launches past the limit unless enough children happen to finish first, and the "
                      "host sees success"},
          .hint = fmt::format("raise it with cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, {}), or launch "
                              "fewer, larger grids",
                              peak)};
    });
  }

  Reporter& reporter_;
  Mutex mutex_;
};

}  // namespace

std::unique_ptr<sched::Tool> make_launch_checker(const Context& context) {
  return std::make_unique<LaunchChecker>(context);
}

}  // namespace margay::check
