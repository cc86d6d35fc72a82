// What the engine knows of one emulated device. Contexts, streams and modules are the device folder's.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/status.h"
#include "card/card.h"
#include "sched/printf_buffer.h"

namespace margay::sched {

// cudaLimit values, with an H100's defaults. Change them only while the device is idle.
struct Limits {
  std::uint64_t stack_size = 1024;
  std::uint64_t printf_fifo_size = 8650752;
  std::uint64_t malloc_heap_size = 8 << 20;
  std::uint64_t pending_launch_count = 2048;
  std::uint64_t sync_depth = 2;
};

// Whether launches are waiting for pending-launch slots, and whether waiting can help.
enum class SlotState : std::uint8_t { kFree, kAwaited, kExhausted };

struct Gpu {
  Gpu(int number, card::Card profile) : ordinal(number), card(std::move(profile)) {}

  int ordinal;
  int device_count = 1;
  card::Card card;
  Limits limits;
  // Set by the first fault. From then on this device's kernels and operations, but for frees, end without running.
  std::atomic<Status> sticky_error = Status::kSuccess;
  PrintfBuffer printf_buffer;
  std::atomic<std::uint64_t> heap_bytes_used = 0;
  // Every child launch changes the one and reads the other.
  alignas(64) std::atomic<std::uint64_t> pending_launches = 0;
  alignas(64) std::atomic<SlotState> slot_state = SlotState::kFree;
  std::atomic<bool> reached_pending_limit = false;

  bool failed() const { return sticky_error.load(std::memory_order_relaxed) != Status::kSuccess; }
};

}  // namespace margay::sched
