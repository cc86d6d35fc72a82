#include "devrt/streams.h"

#include <fmt/core.h>

#include <array>
#include <unordered_map>

#include "base/mutex.h"
#include "base/text.h"

namespace margay::devrt {
namespace {

using sched::WorkPtr;

constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
// CDP1 queues launches past the limit in a virtual pool. This bounds it, near what the memory of a card allows.
constexpr std::uint64_t kVirtualPoolLaunches = 1 << 21;

struct BlockState {
  WorkPtr implicit_stream;
  std::unordered_map<unsigned, WorkPtr> per_thread_streams;
  std::vector<WorkPtr> children;  // CDP1: what cudaDeviceSynchronize waits for
  std::size_t children_complete = 0;
  std::unordered_map<unsigned, std::size_t> awaited;  // by thread: how many there were when it began to wait
};

// Streams and events alike are the last work that went into them. Their handles hold within the grid.
using Handles = std::unordered_map<std::uint64_t, WorkPtr>;
struct GridState {
  Handles streams;
  Handles events;
};

template <class State>
State& state_in(std::shared_ptr<void>& slot) {
  if (!slot) slot = std::make_shared<State>();
  return *static_cast<State*>(slot.get());
}

BlockState& block_state(const Thread& thread) {
  return state_in<BlockState>(thread.warp().block().runtime_state);
}

// The state of a grid, whose blocks run on several workers.
class LockedGrid {
 public:
  explicit LockedGrid(const Thread& thread)
      : lock_(mutex()), state_(state_in<GridState>(grid_of(thread).runtime_state)) {}
  GridState& operator*() const { return state_; }
  GridState* operator->() const { return &state_; }

 private:
  static Mutex& mutex() {
    static auto* const instance = new Mutex;  // never destroyed: kernels may run during exit
    return *instance;
  }

  std::lock_guard<Mutex> lock_;
  GridState& state_;
};

Outcome unknown_handle(std::string_view what) {
  return failed(
      Status::kInvalidResourceHandle, fmt::format("the {} was not created in this grid, or has been destroyed", what),
      fmt::format("create the {} in the grid that uses it: the host's and a parent's are not valid here", what));
}

// Calls `use(last work of the stream)`.
template <class Use>
Outcome with_stream(const Thread& thread, StreamHandle stream, Use use) {
  if (stream == StreamHandle::kTailLaunch || stream == StreamHandle::kFireAndForget) {
    return failed(Status::kInvalidValue,
                  "the tail-launch and fire-and-forget streams cannot record or wait for events");
  }
  const bool per_thread =
      stream == StreamHandle::kNull ? thread.callee().name().ends_with("_ptsz") : stream == StreamHandle::kPerThread;
  if (per_thread) {
    use(block_state(thread).per_thread_streams[thread.warp().thread_rank(thread.lane())]);
  } else if (stream <= StreamHandle::kLegacy) {
    use(block_state(thread).implicit_stream);
  } else {
    const LockedGrid grid(thread);
    const auto found = grid->streams.find(static_cast<std::uint64_t>(stream));
    if (found == grid->streams.end()) return unknown_handle("stream");
    use(found->second);
  }
  return std::nullopt;
}

Outcome create(const Thread& thread, Handles GridState::* handles) {
  static std::atomic<std::uint64_t> next_handle = 1 << 20;
  const std::uint64_t handle = next_handle.fetch_add(16);
  (*LockedGrid(thread).*handles)[handle] = nullptr;
  thread.write(thread.argument<std::uint64_t>(0), handle);
  return std::nullopt;
}

Outcome stream_create(const Thread& thread) {
  if (thread.argument<unsigned>(1) > kStreamNonBlocking) {
    return failed(Status::kInvalidValue, "the flags are unknown", "pass cudaStreamNonBlocking");
  }
  return create(thread, &GridState::streams);
}

Outcome event_create(const Thread& thread) {
  if (thread.argument<unsigned>(1) != kEventDisableTiming) {
    return failed(Status::kInvalidValue, "events on the device cannot keep time", "pass cudaEventDisableTiming");
  }
  return create(thread, &GridState::events);
}

Outcome stream_destroy(const Thread& thread) {
  const auto handle = thread.argument<std::uint64_t>(0);
  return LockedGrid(thread)->streams.erase(handle) > 0 ? std::nullopt : unknown_handle("stream");
}

Outcome event_destroy(const Thread& thread) {
  const auto handle = thread.argument<std::uint64_t>(0);
  return LockedGrid(thread)->events.erase(handle) > 0 ? std::nullopt : unknown_handle("event");
}

Outcome event_record(const Thread& thread) {
  const auto handle = thread.argument<std::uint64_t>(0);
  WorkPtr recorded;
  if (Outcome outcome =
          with_stream(thread, thread.argument<StreamHandle>(1), [&](const WorkPtr& last) { recorded = last; })) {
    return outcome;
  }
  const LockedGrid grid(thread);
  if (!grid->events.contains(handle)) return unknown_handle("event");
  grid->events[handle] = std::move(recorded);
  return std::nullopt;
}

Outcome stream_wait_event(const Thread& thread) {
  const auto handle = thread.argument<std::uint64_t>(1);
  WorkPtr recorded;
  {
    const LockedGrid grid(thread);
    if (!grid->events.contains(handle)) return unknown_handle("event");
    recorded = grid->events[handle];
  }
  return with_stream(thread, thread.argument<StreamHandle>(0), [&](WorkPtr& last) {
    const WorkPtr meeting = std::make_shared<sched::Marker>(grid_of(thread).gpu());
    scheduler_of(thread).submit(meeting, std::array{last, recorded}, &grid_of(thread));
    last = meeting;
  });
}

// CDP1: waits for all that the block has launched so far.
Outcome device_synchronize(const Thread& thread) {
  const sched::Grid& grid = grid_of(thread);
  const std::uint64_t limit = grid.gpu().limits.sync_depth;
  if (grid.origin->depth >= limit) {
    return failed(
        Status::kSyncDepthExceeded,
        fmt::format("this grid is at level {}, and the synchronisation depth is {}", grid.origin->depth + 1, limit),
        "raise it with cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, ...)");
  }
  BlockState& block = block_state(thread);
  while (block.children_complete < block.children.size() && block.children[block.children_complete]->is_complete()) {
    ++block.children_complete;
  }
  const auto awaited = block.awaited.try_emplace(thread.warp().thread_rank(thread.lane()), block.children.size()).first;
  if (block.children_complete < awaited->second) {
    thread.retry();
    return std::nullopt;
  }
  for (sched::Tool* tool : scheduler_of(thread).tools()) {
    tool->on_device_synchronize(thread.warp(), lane_bit(thread.lane()),
                                std::span(block.children).first(awaited->second));
  }
  block.awaited.erase(awaited);
  thread.warp().environment().translations.refresh();
  return std::nullopt;
}

constexpr auto kStreamBuiltins = std::to_array<exec::Builtin>({
    {"cudaStreamCreateWithFlags", api_call<stream_create>},
    {"cudaStreamDestroy", api_call<stream_destroy>},
    {"cudaStreamWaitEvent", api_call<stream_wait_event>},
    {"cudaEventCreateWithFlags", api_call<event_create>},
    {"cudaEventDestroy", api_call<event_destroy>},
    {"cudaEventRecord", api_call<event_record>},
    {"cudaEventRecordWithFlags", api_call<event_record>},
    {"cudaDeviceSynchronize", api_call<device_synchronize>},
    {"__cudaDeviceSynchronizeDeprecationAvoidance", api_call<device_synchronize>},
});

}  // namespace

exec::StreamKind kind_of(StreamHandle stream) {
  if (stream == StreamHandle::kTailLaunch) return exec::StreamKind::kTail;
  if (stream == StreamHandle::kFireAndForget) return exec::StreamKind::kFireAndForget;
  return stream <= StreamHandle::kLegacy ? exec::StreamKind::kImplicit : exec::StreamKind::kNamed;
}

Slot take_launch_slot(const Thread& thread) {
  sched::Gpu& gpu = grid_of(thread).gpu();
  const std::uint64_t limit = gpu.limits.pending_launch_count;
  const bool exhausted = gpu.slot_state.load(std::memory_order_relaxed) == sched::SlotState::kExhausted;
  const std::uint64_t room = exhausted && is_cdp1(thread) ? std::max(limit, kVirtualPoolLaunches) : limit;
  std::uint64_t pending = gpu.pending_launches.load(std::memory_order_relaxed);
  while (pending < room) {
    if (gpu.pending_launches.compare_exchange_weak(pending, pending + 1)) return Slot::kTaken;
  }
  if (!gpu.reached_pending_limit.exchange(true) && !is_cdp1(thread) && scheduler_of(thread).tools().empty()) {
    remark_at(thread,
              fmt::format("the limit of {} pending launches was reached, so a GPU may refuse launches here: raise it "
                          "with cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, ...)",
                          with_commas(limit)));
  }
  if (exhausted) return Slot::kRefused;
  sched::SlotState free = sched::SlotState::kFree;
  gpu.slot_state.compare_exchange_strong(free, sched::SlotState::kAwaited);
  thread.retry();
  return Slot::kRetry;
}

Outcome no_launch_slot(const Thread& thread) {
  const sched::Gpu& gpu = grid_of(thread).gpu();
  return failed(
      Status::kLaunchPendingCountExceeded,
      fmt::format("{} launches are pending, and the limit is {}", with_commas(gpu.pending_launches),
                  with_commas(gpu.limits.pending_launch_count)),
      "raise it with cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, ...) before the host's launch");
}

Outcome enqueue(const Thread& thread, StreamHandle stream, WorkPtr work) {
  sched::Scheduler& scheduler = scheduler_of(thread);
  sched::Grid& parent = grid_of(thread);
  if (stream == StreamHandle::kTailLaunch || stream == StreamHandle::kFireAndForget) {
    scheduler.submit_child(std::move(work), {}, parent, stream == StreamHandle::kTailLaunch);
    return std::nullopt;
  }
  Outcome outcome = with_stream(thread, stream, [&](WorkPtr& last) {
    scheduler.submit_child(work, {&last, 1}, parent, false);
    last = work;
  });
  if (outcome) --parent.gpu().pending_launches;
  if (!outcome && is_cdp1(thread)) block_state(thread).children.push_back(work);
  return outcome;
}

std::span<const exec::Builtin> stream_builtins() {
  return kStreamBuiltins;
}

}  // namespace margay::devrt
