// malloc and free on the device. Each block of the heap is an allocation of its own, with room around it.
#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "devrt/calls.h"

namespace margay::devrt {
namespace {

constexpr std::uint64_t kGranule = 16;

std::uint64_t charge_for(std::uint64_t size) {
  return round_up(std::max<std::uint64_t>(size, 1), kGranule);
}

Address allocate(const Thread& thread, std::uint64_t size) {
  sched::Gpu& gpu = grid_of(thread).gpu();
  sched::Scheduler& scheduler = scheduler_of(thread);
  for (sched::Tool* tool : scheduler.tools()) tool->on_allocation_attempt();
  if (size > gpu.limits.malloc_heap_size) return {};
  memory::AllocationPtr allocation;
  if (gpu.heap_bytes_used.fetch_add(charge_for(size)) + charge_for(size) <= gpu.limits.malloc_heap_size) {
    allocation = scheduler.space().allocate({.kind = memory::Kind::kHeap, .size = size, .device = gpu.ordinal});
  }
  if (allocation) return allocation->address;
  gpu.heap_bytes_used -= charge_for(size);
  return {};
}

Outcome release(const Thread& thread) {
  const auto address = thread.argument<Address>(0);
  if (!address) return std::nullopt;
  memory::AddressSpace& space = scheduler_of(thread).space();
  const memory::AllocationPtr allocation = space.find(address);
  if (!allocation || allocation->address != address || allocation->kind != memory::Kind::kHeap ||
      !space.release(allocation)) {
    return sched::FailedCall{
        .failure = {Status::kInvalidValue,
                    fmt::format("{:#x} is not a live allocation of the device heap", address.value())},
        .kind = sched::FailureKind::kFree,
        .address = address};
  }
  grid_of(thread).gpu().heap_bytes_used -= charge_for(allocation->size);
  thread.warp().environment().translations.refresh();
  return std::nullopt;
}

// Heap blocks begin on a page, which satisfies any alignment that is asked for in practice.
void device_malloc(const Thread& thread) {
  thread.set_result(allocate(thread, thread.argument<std::uint64_t>(0)));
}

// An H100 fails the kernel: with a launch failure for a double free, and an illegal address for any other pointer.
void device_free(const Thread& thread) {
  Outcome outcome = release(thread);
  if (!outcome) return;
  const bool foreign =
      scheduler_of(thread).space().find(outcome->address) || !memory::AddressSpace::in_window(outcome->address);
  const std::string message = "free() fails: " + outcome->failure.reason;
  tell_tools(thread, std::move(*outcome));
  thread.warp().raise({exec::FaultKind::kBadFree, foreign ? Status::kIllegalAddress : Status::kLaunchFailure,
                       &thread.instruction(), thread.lane(), message});
}

Outcome cuda_malloc(const Thread& thread) {
  const auto size = thread.argument<std::uint64_t>(1);
  const Address address = allocate(thread, size);
  thread.write(thread.argument<std::uint64_t>(0), address);
  if (address) return std::nullopt;
  const std::uint64_t heap = grid_of(thread).gpu().limits.malloc_heap_size;
  return sched::FailedCall{
      .failure = {Status::kMemoryAllocation,
                  fmt::format("the device heap of {} has no room for {}", counted(heap, "byte"), with_commas(size)),
                  "raise it with cudaDeviceSetLimit(cudaLimitMallocHeapSize, ...)"},
      .kind = sched::FailureKind::kAllocation};
}

constexpr auto kHeapBuiltins = std::to_array<exec::Builtin>({
    {"malloc", exec::per_thread<device_malloc>},
    {"__nv_aligned_device_malloc", exec::per_thread<device_malloc>},
    {"free", exec::per_thread<device_free>},
    {"cudaMalloc", api_call<cuda_malloc>},
    {"cudaFree", api_call<release>},
});

}  // namespace

std::span<const exec::Builtin> heap_builtins() {
  return kHeapBuiltins;
}

}  // namespace margay::devrt
