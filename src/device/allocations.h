// The memory that the program asks for, and what the APIs know of it beyond the address space's own record.
#pragma once

#include <map>

#include "device/context.h"

namespace margay::device {

class Pool;

// What cudaMemAdvise and cudaMemPrefetchAsync have said of one page of managed memory. Nothing migrates.
struct Advice {
  static constexpr int kHost = -1;
  static constexpr int kNowhere = -2;

  bool read_mostly = false;
  int preferred = kNowhere;
  int prefetched = kNowhere;
  std::set<int> accessed_by;
};

struct AllocationRecord {
  memory::AllocationPtr allocation;
  const Context* context = nullptr;  // null for what outlives contexts
  std::shared_ptr<Pool> pool;
  std::uint64_t id = 0;
  bool synchronous = false;                // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, kept to be read back
  std::map<std::uint64_t, Advice> advice;  // from each offset on, up to the next
};

// Fails if the card or the machine has no room. The result is no context's until it is recorded.
memory::AllocationPtr allocate_unrecorded(const Device& device, memory::Kind kind, std::uint64_t size,
                                          unsigned flags = 0, std::shared_ptr<const memory::DeviceSet> granted = {});
AllocationRecord& record_allocation(memory::AllocationPtr allocation, const Context* context);
// Null unless the program may free an allocation that starts at `address`.
AllocationRecord* find_record(Address address);
void forget_record(Address address);

// cudaMalloc and its kin, in the current context. No bytes give a null address.
Address allocate(memory::Kind kind, std::uint64_t size, unsigned flags = 0);
std::uint64_t pitch_for(std::uint64_t width);
// Saturates, so that an absurd size is refused rather than wrapped.
std::uint64_t size_product(std::uint64_t left, std::uint64_t right);

// Work that releases it.
sched::WorkPtr release_work(sched::Gpu& gpu, memory::AllocationPtr allocation);

// These wait for the device first, as CUDA's do.
void free_device(Address address);
void free_host(Address address);
void unregister_host(Address address);

void register_host(Address address, std::uint64_t size, unsigned flags, bool read_only);

// `what` is the memory that the call at hand frees: "device or managed memory".
[[noreturn]] void fail_to_free(Address address, std::string_view what, Status status = Status::kInvalidValue);

// The allocation that holds `address`, or null. Padding does not count, and the host knows nothing of the device's
// heap.
memory::AllocationPtr allocation_at(Address address);

// Memory from a pool outlives the context.
void release_allocations(const Context& context);
void release_device_heap(const Device& device);

}  // namespace margay::device
