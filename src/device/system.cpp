#include "device/system.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <deque>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/context.h"
#include "device/device.h"
#include "device/graph_memory.h"
#include "device/registration.h"
#include "devrt/builtins.h"
#include "sched/dispatcher.h"

namespace margay::device {
namespace {

struct System {
  explicit System(const Config& settings) {
    const card::Card card =
        settings.device.empty() ? card::default_for(registered_ptx_target()) : card::load(settings.device);
    for (unsigned ordinal = 0; ordinal < settings.gpus; ++ordinal) {
      devices.emplace_back(ordinal, card).gpu.device_count = static_cast<int>(settings.gpus);
    }
    if (settings.exact) space.make_exact();
    scheduler.emplace(space, sched::Options{.threads = settings.threads,
                                            .seed = settings.seed,
                                            .find_builtin = devrt::find_builtin,
                                            .tools = settings.tools,
                                            .make_tier = settings.make_tier,
                                            .on_first_work = settings.on_first_work});
  }

  memory::AddressSpace space;
  std::deque<Device> devices;
  std::optional<sched::Scheduler> scheduler;
};

std::atomic<System*> running_system = nullptr;
std::atomic<bool> finishing = false;
// A child of fork has the devices' state and none of their threads.
bool forked = false;

System& system() {
  if (forked) {
    fail(Status::kInitializationError, "the process was forked after its parent had begun to use CUDA",
         "fork before the first CUDA call, or exec in the child");
  }
  if (running_system == nullptr) {
    running_system = new System(config());
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }
  return *running_system;
}

// Enough for what a failing program happens to have in flight, and short against a watchdog's patience.
constexpr std::chrono::seconds kPatienceAfterGivingUp{2};
constexpr std::chrono::seconds kSilenceAtExit{10};

bool becomes_idle_within(std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::vector<sched::WorkPtr> pending;
  for (const Device& device : system().devices) std::ranges::move(pending_work(device), std::back_inserter(pending));
  sched::Dispatcher& dispatcher = system().scheduler->dispatcher();
  const Unlocked unlocked;
  return std::ranges::all_of(pending,
                             [&](const sched::WorkPtr& work) { return dispatcher.wait_until(*work, deadline); });
}

// A watchdog exits from another thread or a signal's handler, or with a failure.
bool drain_at_exit(int exit_status) {
  const bool gives_up =
      exit_status != 0 || syscall(SYS_gettid) != getpid() || system().scheduler->dispatcher().has_waiting_host();
  if (!becomes_idle_within(gives_up ? kPatienceAfterGivingUp : kSilenceAtExit)) {
    if (gives_up) return false;
    remark("the program has ended, and margay is finishing the work that it left running; Ctrl-C shows where that is");
  }
  for (const Device& device : system().devices) wait_until_idle(device);
  return true;
}

}  // namespace

void configure(Config config) {
  lasting<Config>() = std::move(config);
}

const Config& config() {
  return lasting<Config>();
}

sched::Scheduler* existing_scheduler() {
  System* const existing = running_system;
  return existing != nullptr ? &*existing->scheduler : nullptr;
}

sched::Scheduler& scheduler() {
  return *system().scheduler;
}

memory::AddressSpace& space() {
  return system().space;
}

int device_count() {
  return static_cast<int>(system().devices.size());
}

Device& device_at(int ordinal) {
  if (ordinal < 0 || ordinal >= device_count()) {
    fail(Status::kInvalidDevice,
         fmt::format("there is no device {}: the machine has {}", ordinal, counted(device_count(), "device")),
         "ask cudaGetDeviceCount, or emulate more devices with --gpus");
  }
  return system().devices[ordinal];
}

bool is_finishing() {
  return finishing;
}

void flush_printf() {
  if (running_system == nullptr) return;
  for (Device& device : running_system.load()->devices) device.gpu.printf_buffer.flush();
}

bool finish(int exit_status) {
  if (forked || finishing.exchange(true)) return true;
  bool abandoned = false;
  if (running_system != nullptr) {
    const Call call("exit", Api::kRuntime);
    // A callback that calls exit would wait for itself.
    const bool drains = !config().tools.empty() && !this_thread().in_callback;
    abandoned = drains && !drain_at_exit(exit_status);
    if (drains && !abandoned) {
      release_idle_graph_memory();
    } else {
      scheduler().halt();
    }
    flush_printf();
  }
  for (sched::Tool* tool : config().tools) {
    if (abandoned) tool->on_abandon();
    tool->on_process_exit();
  }
  return !abandoned;
}

}  // namespace margay::device
