#include "api/restrictions.h"

#include <algorithm>
#include <initializer_list>

#include "api/table.h"
#include "device/capture.h"
#include "device/shutdown.h"

namespace margay::api {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// The runtime answers these from what it knows already.
bool is_answered_without_driver(std::string_view name) {
  if (name.starts_with("__cuda")) return name != "__cudaLaunchKernel";
  return starts_with_any(
      name, {"cudaGetError", "cuGetError", "cuGetProcAddress", "cudaGetDriverEntryPoint", "cudaDriverGetVersion",
             "cuDriverGetVersion", "cudaRuntimeGetVersion", "cudaCreateChannelDesc", "cudaGetKernel"});
}

bool works_after_shutdown(std::string_view name) {
  return starts_with_any(name,
                         {"cudaGetDeviceCount", "cudaGetDeviceProperties", "cudaGetLastError", "cudaPeekAtLastError"});
}

// The manual allows no call in a host function. The driver does not check these.
bool slips_through_in_callbacks(std::string_view name) {
  return starts_with_any(name, {"cudaEventQuery", "cudaEventSynchronize", "cudaEventElapsedTime", "cuEventQuery",
                                "cuEventSynchronize", "cuEventElapsedTime", "cuEventRecord", "cuInit", "cuGraphLaunch",
                                "cuMemPrefetchAsync", "cuStreamWriteValue"});
}

// Calls that allocate, free or wait are refused where they do so. These are the others.
bool is_unsafe_in_capture(std::string_view name) {
  return starts_with_any(name, {"cudaDeviceSetCacheConfig",
                                "cuCtxSetCacheConfig",
                                "cudaMemPoolTrimTo",
                                "cuMemPoolTrimTo",
                                "cudaMemPoolGetAttribute",
                                "cuMemPoolGetAttribute",
                                "cudaMemAdvise",
                                "cuMemAdvise",
                                "cudaCreateTextureObject",
                                "cuTexObjectCreate",
                                "cudaDestroyTextureObject",
                                "cuTexObjectDestroy",
                                "cudaCreateSurfaceObject",
                                "cuSurfObjectCreate",
                                "cudaDestroySurfaceObject",
                                "cuSurfObjectDestroy",
                                "cudaGraphInstantiate",
                                "cuGraphInstantiate",
                                "cudaGraphExecDestroy",
                                "cuGraphExecDestroy",
                                "cuModuleUnload"});
}

bool is_release(std::string_view name) {
  const auto is_in_name = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  return name.find("Node") == std::string_view::npos &&
         std::ranges::any_of(std::initializer_list<std::string_view>{"Free", "Destroy", "Unregister", "Unload",
                                                                     "Release", "Unmap", "DeviceReset", "CtxReset"},
                             is_in_name);
}

}  // namespace

Restrictions::Restrictions(std::string_view name) {
  if (is_answered_without_driver(name)) return;
  needs_cu_init = api_of(name) == device::Api::kDriver && name != "cuInit";
  starts_driver = true;
  fails_after_shutdown = !works_after_shutdown(name);
  barred_from_callbacks = fails_after_shutdown && !slips_through_in_callbacks(name);
  unsafe_in_capture = is_unsafe_in_capture(name);
  only_releases = is_release(name);
}

void Restrictions::admit() const {
  if (needs_cu_init && device::existing_scheduler() == nullptr) {
    fail(Status::kInitializationError, "the driver API has not been initialised", "call cuInit(0) first");
  }
  if (starts_driver) device::start_driver();
  // Tools see the release happen, so that what the shutdown has taken away is no leak.
  const bool fails_afterwards = only_releases && !device::config().tools.empty();
  if (fails_after_shutdown && !fails_afterwards) device::forbid_after_shutdown(only_releases);
  if (barred_from_callbacks && device::this_thread().in_callback) {
    fail(Status::kNotPermitted, "a host function or stream callback may not call CUDA",
         "hand the work to another host thread");
  }
  if (unsafe_in_capture) device::forbid_unsafe_call_in_capture();
}

void Restrictions::conclude() const {
  if (only_releases) device::forbid_after_shutdown(true);
}

}  // namespace margay::api
