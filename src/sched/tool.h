// A tool: a checker, the profiler or the debugger. It sees warps, allocations, the dependency graph and the API.
//
// Events come on whichever thread caused them, so a tool guards what it shares. exec::Caller::current() tells
// whether that is a device thread, and which; if it is not, it is the host thread whose call is at hand.
#pragma once

#include <span>
#include <string_view>

#include "exec/observer.h"
#include "memory/address_space.h"
#include "sched/graph_node.h"
#include "sched/grid.h"
#include "sched/operation.h"

namespace margay::exec {
class Cluster;
}

namespace margay::sched {

// Why a call failed, where a checker has more to say than the error code.
enum class FailureKind : std::uint8_t {
  kOther,
  kLaunch,
  kAllocation,
  kFree,           // `address` is not the start of a live allocation of the kind that this call frees
  kTransfer,       // `bytes` at `address` do not lie in one allocation, or are on the wrong side for the direction
  kPointerMode,    // a library call takes a host pointer, and `address` is the device's
  kSticky,         // an earlier fault, returned again
  kWrongDevice,    // a stream or an event belongs to another device or context
  kSpoilsCapture,  // the capture in progress can no longer give a graph
  kAfterShutdown,
  kReleaseAfterShutdown,  // of what the shutdown has released anyway
};

struct FailedCall {
  std::string_view name;  // "cudaMemcpy"; static text
  Failure failure;
  FailureKind kind = FailureKind::kOther;
  const program::Kernel* kernel = nullptr;  // of a launch, if known
  Address address;
  std::uint64_t bytes = 0;
  bool writes = false;
  bool driver_api = false;          // `failure.status` is then a CUresult, and no last error is kept
  std::string_view library_status;  // what a library call returns instead: "CUBLAS_STATUS_INVALID_VALUE"
};

class Tool : public exec::Observer, public memory::Observer {
 public:
  // In the submitting thread, before the work can start. `after` includes work that is complete already.
  virtual void on_submit(Work& /*work*/, std::span<const WorkPtr> /*after*/) {}
  // These three are called under the scheduler's lock, in this order for each piece of work.
  // A tail launch starts after its parent's body, its other children and its earlier tail launches. A tail launch's
  // own tail launches pass to its parent, so that it completes before they start and a chain keeps nothing alive.
  virtual void on_start(Work& /*work*/) {}
  virtual void on_body_end(Work& /*work*/) {}
  virtual void on_complete(Work& /*work*/) {}
  // Just before an operation's body, on a thread that runs it. Its effects are complete by then.
  virtual void on_operation(Operation& /*operation*/) {}
  // Just after all parts of its body, on the same thread.
  virtual void on_operation_end(Operation& /*operation*/) {}

  // This host thread has learnt that `work` is complete, by waiting or by asking.
  virtual void on_host_synchronize(Work& /*work*/) {}
  // CDP1: these lanes have waited for `children`, which their block launched.
  virtual void on_device_synchronize(exec::Warp& /*warp*/, LaneMask /*lanes*/, std::span<const WorkPtr> /*children*/) {}

  // Any API call, on the host or the device, that fails with other than cudaErrorNotReady.
  virtual void on_failed_call(const FailedCall& /*call*/) {}
  // The program has fetched `status` with cudaGetLastError or cudaPeekAtLastError, or asked for its name or string.
  virtual void on_error_seen(Status /*status*/) {}
  // The latter alone, which shows that it means to tell someone.
  virtual void on_error_named(Status /*status*/) {}
  // The host is describing a launch whose arguments no compiler has checked: by a pointer to each, or as so many bytes.
  virtual void on_untyped_arguments(const program::Kernel& /*kernel*/, std::span<void* const> /*pointers*/) {}
  virtual void on_packed_arguments(const program::Kernel& /*kernel*/, std::uint64_t /*bytes*/) {}
  // The host is giving a graph's node the address of pageable memory, which each launch will read or write.
  virtual void on_node_host_memory(NodeRecord& /*node*/, Address /*start*/, std::uint64_t /*bytes*/, bool /*written*/) {
  }
  // An allocation is being tried, by any API.
  virtual void on_allocation_attempt() {}
  // Before cudaDeviceReset, or the destruction of a context, releases what is left.
  virtual void on_reset(Gpu& /*gpu*/) {}

  // Nothing can ever run again. Returns true if it told the user; the process then ends.
  virtual bool on_deadlock(std::span<exec::Cluster* const> /*stuck*/) { return false; }
  // The process is exiting in the middle of its work, which is abandoned. on_process_exit follows.
  virtual void on_abandon() {}
  // The process is ending normally, after the program's own exit handlers and static destructors.
  virtual void on_process_exit() {}
};

}  // namespace margay::sched
