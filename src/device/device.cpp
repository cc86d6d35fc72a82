#include "device/device.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "card/attributes.h"
#include "memory/storage.h"
#include "sched/dispatcher.h"

namespace margay::device {
namespace {

// Measured on an H100.
constexpr std::uint64_t kStackGranule = 16;
constexpr std::uint64_t kLargestStack = 512 << 10;
constexpr std::uint64_t kSmallestPrintfFifo = 512 << 10;
constexpr std::uint64_t kPrintfFifoGranule = 256;
constexpr std::uint64_t kSmallestHeap = 4 << 20;
constexpr std::uint64_t kHeapGranule = 64 << 10;
constexpr std::uint64_t kPersistingL2Parts = 10;
constexpr std::uint64_t kFewestPendingLaunches = 32;
constexpr std::uint64_t kLargestL2Fetch = 128;

[[noreturn]] void fail_on_limit(const card::Card& card, Limit which) {
  if (which == Limit::kSyncDepth) {
    fail(Status::kUnsupportedLimit,
         fmt::format("the {} has no legacy dynamic parallelism (CDP1), and so no sync depth", card.short_name));
  }
  fail(Status::kInvalidValue, fmt::format("{} is not a cudaLimit", static_cast<int>(which)));
}

}  // namespace

Device::Device(int ordinal, const card::Card& card) : gpu(ordinal, card) {
  restore();
}

std::optional<int> Device::attribute(int id) const {
  const auto found = card().attributes.find(id);
  if (found == card().attributes.end()) return std::nullopt;
  return id == card::attribute::kPciBusId ? found->second + ordinal() : found->second;
}

std::uint64_t Device::free_bytes() const {
  // Programs size their work by this, so it promises no more than the machine can give.
  static const std::uint64_t kMachineShare = memory::machine_memory_bytes() / 4 * 3;
  const std::uint64_t capacity = std::min(card().memory_bytes, kMachineShare / device_count());
  return capacity - std::min(capacity, space().bytes_used(ordinal()));
}

std::uint64_t Device::limit(Limit which) const {
  switch (which) {
    case Limit::kStackSize:
      return gpu.limits.stack_size;
    case Limit::kPrintfFifoSize:
      return gpu.limits.printf_fifo_size;
    case Limit::kMallocHeapSize:
      return gpu.limits.malloc_heap_size;
    case Limit::kSyncDepth:
      if (!card().cdp1) break;
      return gpu.limits.sync_depth;
    case Limit::kPendingLaunchCount:
      return gpu.limits.pending_launch_count;
    case Limit::kL2FetchGranularity:
      return l2_fetch_granularity_;
    case Limit::kPersistingL2Size:
      return persisting_l2_size_;
  }
  fail_on_limit(card(), which);
}

void Device::set_limit(Limit which, std::uint64_t value) {
  switch (which) {
    case Limit::kStackSize:
      require(value < kLargestStack, "a thread's stack must be smaller than 512 KiB");
      gpu.limits.stack_size = round_up(value, kStackGranule);
      return;
    case Limit::kPrintfFifoSize:
      require(!printf_used, "the printf buffer cannot be resized once a kernel that prints has been launched");
      gpu.limits.printf_fifo_size = round_up(std::max(value, kSmallestPrintfFifo), kPrintfFifoGranule);
      return;
    case Limit::kMallocHeapSize:
      require(!heap_used, "the device heap cannot be resized once a kernel that uses it has been launched");
      require(value <= card().memory_bytes, "the heap would be larger than the card's memory",
              Status::kMemoryAllocation);
      gpu.limits.malloc_heap_size = round_up(std::max(value, kSmallestHeap), kHeapGranule);
      return;
    case Limit::kSyncDepth:
      if (!card().cdp1) break;
      require(value <= card().nesting_depth, "the sync depth exceeds the deepest nesting that the card allows");
      gpu.limits.sync_depth = value;
      return;
    case Limit::kPendingLaunchCount:
      gpu.limits.pending_launch_count = std::max(value, kFewestPendingLaunches);
      return;
    case Limit::kL2FetchGranularity:
      require(value <= kLargestL2Fetch, "the L2 fetch granularity is at most 128 bytes");
      l2_fetch_granularity_ = value;
      return;
    case Limit::kPersistingL2Size: {
      const std::uint64_t most = attribute(card::attribute::kMaxPersistingL2CacheSize).value_or(0);
      if (most == 0) fail(Status::kUnsupportedLimit, "the card cannot set aside part of its L2 cache");
      persisting_l2_size_ = round_up(std::min(value, most), std::max<std::uint64_t>(most / kPersistingL2Parts, 1));
      return;
    }
  }
  fail_on_limit(card(), which);
}

void Device::notice_fault() {
  fault_noticed_ = gpu.failed();
  check_fault();
}

void Device::check_fault() const {
  if (!fault_noticed_) return;
  throw CallFailure{{.failure = {gpu.sticky_error, "an earlier kernel faulted, and every later call returns its error"},
                     .kind = sched::FailureKind::kSticky}};
}

void Device::check_not_lost() const {
  if (!lost_) return;
  const Status status = Call::current().api() == Api::kDriver ? gpu.sticky_error.load() : Status::kDevicesUnavailable;
  throw CallFailure{{.failure = {status, "a kernel faulted, and a reset does not mend that", "start the process anew"},
                     .kind = sched::FailureKind::kSticky}};
}

void Device::restore() {
  const card::Limits& fresh = card().limits;
  gpu.limits.stack_size = fresh.stack_size;
  gpu.limits.printf_fifo_size = fresh.printf_fifo_size;
  gpu.limits.malloc_heap_size = fresh.malloc_heap_size;
  gpu.limits.pending_launch_count = fresh.pending_launches;
  gpu.limits.sync_depth = fresh.sync_depth;
  l2_fetch_granularity_ = fresh.l2_fetch_granularity;
  persisting_l2_size_ = fresh.persisting_l2_size;
  lost_ = gpu.failed();
  gpu.heap_bytes_used = 0;
  fault_noticed_ = printf_used = heap_used = false;
}

void wait_for(const sched::WorkPtr& work) {
  if (!work) return;
  // The caller's pointer may be a stream's, which other threads change once the lock is gone.
  const sched::WorkPtr awaited = work;  // NOLINT(performance-unnecessary-copy-initialization)
  sched::Scheduler& running = scheduler();
  const Unlocked unlocked;
  running.wait(awaited);
  awaited->gpu().printf_buffer.flush();
}

void wait_unseen(const sched::WorkPtr& work) {
  const sched::WorkPtr awaited = work;  // NOLINT(performance-unnecessary-copy-initialization)
  sched::Dispatcher& dispatcher = scheduler().dispatcher();
  const Unlocked unlocked;
  dispatcher.wait(*awaited);
}

bool has_completed(const sched::WorkPtr& work) {
  if (!work) return true;
  const sched::WorkPtr asked = work;  // NOLINT(performance-unnecessary-copy-initialization)
  sched::Scheduler& running = scheduler();
  const Unlocked unlocked;
  if (!running.query(asked)) return false;
  asked->gpu().printf_buffer.flush();
  return true;
}

}  // namespace margay::device
