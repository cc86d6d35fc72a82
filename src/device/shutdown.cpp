#include "device/shutdown.h"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "base/diagnostics.h"
#include "device/call.h"

namespace margay::device {
namespace {

bool driver_started = false;
std::atomic<bool> driver_shut_down = false;

}  // namespace

void start_driver() {
  if (std::exchange(driver_started, true)) return;
  if (std::atexit([] { driver_shut_down = true; }) != 0) throw Error("the process can take no further exit handler");
}

void forbid_after_shutdown(bool call_only_releases) {
  if (!driver_shut_down) return;
  throw CallFailure{
      {.failure = {Status::kCudartUnloading, "the process is exiting, and CUDA has shut down",
                   "make the call before main returns; or construct its owner after the first CUDA call, as a static "
                   "local variable, so that it is destroyed in time"},
       .kind = call_only_releases ? sched::FailureKind::kReleaseAfterShutdown : sched::FailureKind::kAfterShutdown}};
}

}  // namespace margay::device
