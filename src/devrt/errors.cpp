// Each thread's last error, and the names of errors.
#include <array>
#include <cstring>
#include <map>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "devrt/calls.h"

namespace margay::devrt {
namespace {

template <bool Clear>
void last_error(const Thread& thread) {
  exec::Warp& warp = thread.warp();
  const bool failed = has_lane(warp.failed_lanes, thread.lane());
  const Status status = failed ? warp.last_errors[thread.lane()] : Status::kSuccess;
  if (Clear) warp.failed_lanes &= ~lane_bit(thread.lane());
  thread.set_result(status);
  if (!failed) return;
  for (sched::Tool* tool : scheduler_of(thread).tools()) tool->on_error_seen(status);
}

// A copy of static text that guest code can read.
Address guest_copy(memory::AddressSpace& space, const char* text) {
  struct Copies {
    Mutex mutex;
    std::map<std::pair<const void*, const char*>, memory::AllocationPtr> by_text MARGAY_GUARDED_BY(mutex);
  };
  static auto* const copies = new Copies;  // never destroyed: kernels may run during exit
  const Lock lock(copies->mutex);
  memory::AllocationPtr& copy = copies->by_text[{&space, text}];
  if (!copy || copy->released) {
    copy = space.allocate({.kind = memory::Kind::kInternal, .size = std::strlen(text) + 1, .name = "error text"});
    if (!copy) throw Error("there is no memory for an error's name");
    std::memcpy(copy->bytes, text, copy->size);
  }
  return copy->address;
}

template <const char* (*Text)(Status)>
void error_text(const Thread& thread) {
  const auto status = thread.argument<Status>(0);
  thread.set_result(guest_copy(scheduler_of(thread).space(), Text(status)));
  for (sched::Tool* tool : scheduler_of(thread).tools()) tool->on_error_seen(status);
}

constexpr auto kErrorBuiltins = std::to_array<exec::Builtin>({
    {"cudaGetLastError", exec::per_thread<last_error<true>>},
    {"cudaPeekAtLastError", exec::per_thread<last_error<false>>},
    {"cudaGetErrorName", exec::per_thread<error_text<error_name>>},
    {"cudaGetErrorString", exec::per_thread<error_text<error_string>>},
});

}  // namespace

void remark_at(const Thread& thread, std::string_view message) {
  const program::SourceFrame frame = program::user_frame(thread.warp().place_of(thread.instruction()));
  remark_once("warning: " + to_string(frame) + ": " + std::string(message));
}

void tell_tools(const Thread& thread, sched::FailedCall call) {
  const std::span<sched::Tool* const> tools = scheduler_of(thread).tools();
  if (!tools.empty()) call.name = public_name(thread);
  for (sched::Tool* tool : tools) tool->on_failed_call(call);
}

void record_failure(const Thread& thread, const sched::FailedCall& call) {
  thread.warp().last_errors[thread.lane()] = call.failure.status;
  thread.warp().failed_lanes |= lane_bit(thread.lane());
  // The call would succeed on another card, so the user needs the reason, and the host never sees the error.
  const Status status = call.failure.status;
  if (status == Status::kCdpNotSupported || status == Status::kNoKernelImageForDevice ||
      status == Status::kLaunchMaxDepthExceeded || status == Status::kSyncDepthExceeded) {
    remark_at(thread, std::string(error_name(status)) + ": " + call.failure.reason + "; " + call.failure.remedy);
  }
  tell_tools(thread, call);
}

std::span<const exec::Builtin> error_builtins() {
  return kErrorBuiltins;
}

}  // namespace margay::devrt
