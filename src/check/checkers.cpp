#include "check/checkers.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include <set>
#include "base/diagnostics.h"
#include "base/mutex.h"
#include "base/text.h"
#include "check/arguments/argument_checker.h"
#include "check/cancellations/cancellation_checker.h"
#include "check/captures/capture_checker.h"
#include "check/copies/copy_checker.h"
#include "check/devices/device_checker.h"
#include "check/errors/error_checker.h"
#include "check/indices/index_checker.h"
#include "check/launches/launch_checker.h"
#include "check/leaks/leak_checker.h"
#include "check/lifetimes/lifetime_checker.h"
#include "check/memory/memory_checker.h"
#include "check/numerics/numerics_checker.h"
#include "check/objects.h"
#include "check/pipelines/pipeline_checker.h"
#include "check/races/race_checker.h"
#include "check/records.h"
#include "check/shutdown/shutdown_checker.h"
#include "check/sync/sync_checker.h"
#include "check/uninitialized/uninitialized_checker.h"
#include "session/member.h"

namespace margay::check {
namespace {

constexpr auto kCheckers = std::to_array<Checker>({
    {"memory", make_memory_checker},
    {"indices", make_index_checker},
    {"uninitialized", make_uninitialized_checker},
    // Before the race detector: where both find a race, this one knows which instruction is missing.
    {"pipelines", make_pipeline_checker},
    {"races", make_race_checker},
    {"launches", make_launch_checker},
    {"sync", make_sync_checker},
    {"cancellations", make_cancellation_checker},
    {"errors", make_error_checker},
    {"arguments", make_argument_checker},
    {"captures", make_capture_checker},
    {"copies", make_copy_checker},
    {"devices", make_device_checker},
    {"lifetimes", make_lifetime_checker},
    {"shutdown", make_shutdown_checker},
    {"leaks", make_leak_checker},
    {"nans", make_nan_checker, true},
    {"sum-order", make_sum_order_checker, true},
});

// Tells the command what it needs to judge a run, besides the findings.
class Bookkeeper final : public sched::Tool {
 public:
  Bookkeeper(Reporter& reporter, bool names_kernels) : reporter_(reporter), names_kernels_(names_kernels) {
    on_ending([this](Ending, std::string_view) { finish(); });
  }

  void on_allocation_attempt() override { begin(); }
  void on_failed_call(const sched::FailedCall& /*call*/) override { begin(); }
  // Exact counts go in wherever the program could next end.
  void on_host_synchronize(sched::Work& /*work*/) override { reporter_.flush(); }
  void on_process_exit() override { finish(); }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    if (!names_kernels_ || work.kind() != sched::WorkKind::kGrid) return;
    const program::Kernel& kernel = static_cast<sched::Grid&>(work).kernel();
    const Lock lock(mutex_);
    if (launched_.insert(&kernel).second) session::record(kSection, {{"kernel", plain_name(kernel.function.name())}});
  }

 private:
  // It stands unless the process lives to withdraw it.
  void begin() {
    if (begun_.load() || begun_.exchange(true)) return;
    reporter_.caveat("exit", "a process did not end normally, so its leaks and unchecked errors were not reported");
  }

  void finish() {
    reporter_.flush();
    if (begun_.exchange(true)) reporter_.caveat("exit", "");
  }

  Reporter& reporter_;
  const bool names_kernels_;
  std::atomic<bool> begun_ = false;
  Mutex mutex_;
  std::set<const program::Kernel*> launched_ MARGAY_GUARDED_BY(mutex_);
};

bool is_selected(const Checker& checker, const session::Json& options) {
  const auto skipped = options.value("skip", std::vector<std::string>());
  return std::ranges::find(skipped, checker.name) == skipped.end() &&
         (!checker.on_request || options.value("numerics", false));
}

}  // namespace

bool want_only_local_states(const session::Json& options) {
  const auto has = [&](std::string_view name) {
    return is_selected(*std::ranges::find(kCheckers, name, &Checker::name), options);
  };
  return has("uninitialized") && !has("nans");
}

std::span<const Checker> checkers() {
  return kCheckers;
}

Checking start_checking(const session::Json& options) {
  struct State {
    explicit State(session::Json given) : options(std::move(given)) {}
    session::Json options;
    Reporter reporter{options};
    Objects objects;
    Bookkeeper bookkeeper{reporter, !options.value("kernels", session::Json::array()).empty()};
    Context context{reporter, objects, options};
    std::vector<std::unique_ptr<sched::Tool>> tools;
  };
  auto* const state = new State(options);  // never destroyed: the program may call CUDA after main

  Checking checking{state->reporter, {&state->objects}};
  for (const Checker& checker : kCheckers) {
    if (is_selected(checker, options))
      checking.tools.push_back(state->tools.emplace_back(checker.make(state->context)).get());
  }
  checking.tools.push_back(&state->bookkeeper);
  return checking;
}

}  // namespace margay::check
