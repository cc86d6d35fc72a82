#include "check/errors/error_checker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "exec/caller.h"

namespace margay::check {
namespace {

struct Unseen {
  sched::FailedCall call;
  Place place;
  std::uint64_t count = 0;
};
using UnseenErrors = std::map<Key, Unseen>;

// The failures of a warp's live threads.
struct WarpErrors {
  PerLane<UnseenErrors> lanes;
};

void forget_if(UnseenErrors& errors, const std::function<bool(const sched::FailedCall&)>& condition) {
  std::erase_if(errors, [&](const auto& entry) { return condition(entry.second.call); });
}

// A library keeps no last error, so nothing shows whether the program looked.
Finding explain_library_status(const sched::FailedCall& call, const Place& place) {
  return {
      .kind = Kind::kUncheckedError,
      .note = true,
      .message = fmt::format("{} fails with {}", call.name, call.library_status),
      .locations = {{"call", place, call.failure.reason}},
      .hint = call.failure.remedy.empty() ? "check the status that every library call returns" : call.failure.remedy};
}

class ErrorChecker final : public sched::Tool {
 public:
  explicit ErrorChecker(const Context& context) : reporter_(context.reporter) {
    on_ending([this](Ending ending, std::string_view) {
      if (ending == Ending::kDeadlocked) on_process_exit();
    });
  }

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind != sched::FailureKind::kOther && call.kind != sched::FailureKind::kAllocation) return;
    const Place place = Place::of_caller();
    const Key key{.kind = Kind::kUncheckedError,
                  .first = place.code,
                  .other = place.host_stack.hash() + static_cast<unsigned>(call.failure.status)};
    if (!call.library_status.empty()) {
      reporter_.report(key, 1, [&] { return explain_library_status(call, place); });
      return;
    }
    if (const exec::Caller& caller = exec::Caller::current(); caller.on_device())
      caller.warp->attachments.find_or_attach<WarpErrors>();
    with_callers_errors(
        [&](UnseenErrors& errors) { ++errors.try_emplace(key, Unseen{call, place}).first->second.count; });
  }

  void on_error_seen(Status status) override {
    with_callers_errors([&](UnseenErrors& errors) {
      forget_if(errors, [&](const sched::FailedCall& call) { return call.failure.status == status; });
    });
  }

  void on_allocation_attempt() override {
    with_callers_errors([](UnseenErrors& errors) {
      forget_if(errors, [](const sched::FailedCall& call) { return call.kind == sched::FailureKind::kAllocation; });
    });
  }

  // A thread may have stored the code for the host to look at, so its failures become the host's.
  void on_exit(exec::Warp& warp, LaneMask lanes) override {
    WarpErrors* const errors = warp.attachments.find<WarpErrors>();
    for (const unsigned lane : Lanes(errors != nullptr ? lanes : 0)) {
      for (auto& [key, unseen] : std::exchange(errors->lanes[lane], {})) {
        unseen.call.kind = sched::FailureKind::kOther;
        const Lock lock(mutex_);
        const auto [entry, added] = errors_.try_emplace(key, unseen);
        if (!added) entry->second.count += unseen.count;
      }
    }
  }

  void on_process_exit() override {
    const Lock lock(mutex_);
    for (const auto& [key, unseen] : std::exchange(errors_, {}))
      reporter_.report(key, unseen.count, [&] { return explain(unseen); });
  }

 private:
  void with_callers_errors(const std::function<void(UnseenErrors&)>& use) {
    const exec::Caller& caller = exec::Caller::current();
    if (!caller.on_device()) {
      const Lock lock(mutex_);
      use(errors_);
    } else if (WarpErrors* const errors = caller.warp->attachments.find<WarpErrors>()) {
      use(errors->lanes[caller.lane]);
    }
  }

  static Finding explain(const Unseen& unseen) {
    const Failure& failure = unseen.call.failure;
    // The driver API keeps no last error, so comparing the result, which leaves no trace, is the usual way to check.
    const bool driver = unseen.call.driver_api;
    const std::string code =
        driver ? fmt::format("CUresult {}", static_cast<int>(failure.status)) : error_name(failure.status);
    return {.kind = Kind::kUncheckedError,
            .note = driver,
            .message = fmt::format("{} fails with {}, and the program {}", unseen.call.name, code,
                                   driver ? "may not have looked" : "never looks"),
            .locations = {{"call", unseen.place, failure.reason}},
            .hint = failure.remedy.empty()
                        ? "check what every call returns; after a failure that is expected, call cudaGetLastError"
                        : failure.remedy};
  }

  Reporter& reporter_;
  Mutex mutex_;
  UnseenErrors errors_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_error_checker(const Context& context) {
  return std::make_unique<ErrorChecker>(context);
}

}  // namespace margay::check
