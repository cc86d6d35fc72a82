#include "check/shutdown/shutdown_checker.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "base/mutex.h"

namespace margay::check {
namespace {

class ShutdownChecker final : public sched::Tool {
 public:
  explicit ShutdownChecker(const Context& context) : reporter_(context.reporter) {}

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind == sched::FailureKind::kAfterShutdown) report({call, Place::of_host()}, false);
    if (call.kind != sched::FailureKind::kReleaseAfterShutdown) return;
    settle(true);
    const Lock lock(mutex_);
    undecided_ = {call, Place::of_host()};
  }

  void on_error_named(Status status) override {
    if (status == Status::kCudartUnloading) settle(false);
  }

  void on_process_exit() override { settle(true); }

 private:
  struct LateCall {
    sched::FailedCall call;
    Place place;
  };

  void settle(bool harmless) {
    Lock lock(mutex_);
    const std::optional<LateCall> late = std::exchange(undecided_, std::nullopt);
    lock.unlock();
    if (late) report(*late, harmless);
  }

  void report(const LateCall& late, bool harmless) {
    const sched::FailedCall& call = late.call;
    const char* const code = call.driver_api ? "CUDA_ERROR_DEINITIALIZED" : error_name(call.failure.status);
    reporter_.report(
        {.kind = Kind::kCallAfterShutdown, .other = late.place.host_stack.hash() + (harmless ? 1 : 0)}, 1, [&] {
          return Finding{
              .kind = Kind::kCallAfterShutdown,
              .note = harmless,
              .message = fmt::format("{} is called after CUDA has shut down", call.name),
              .locations = {{"call", late.place, fmt::format("fails with {}", code)}},
              .details = {"CUDA shuts down before the objects that were constructed, and the exit handlers that "
                          "were registered, ahead of its first call"},
              .hint = call.failure.remedy};
        });
  }

  Reporter& reporter_;
  Mutex mutex_;
  std::optional<LateCall> undecided_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_shutdown_checker(const Context& context) {
  return std::make_unique<ShutdownChecker>(context);
}

}  // namespace margay::check
