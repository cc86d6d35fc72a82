// The memory of graphs' allocation nodes. Its address is fixed when the node is made, so the bytes exist from then
// until the node is gone and the program has freed them; launches and frees only keep the account.
#pragma once

#include "device/operation.h"
#include "device/pool.h"

namespace margay::device {

struct GraphAllocation {
  explicit GraphAllocation(memory::AllocationPtr bytes) : allocation(std::move(bytes)) {}
  ~GraphAllocation();
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;

  memory::AllocationPtr allocation;
};

// `peers` has a bit for each other device that may use it.
MemoryAllocation describe_graph_allocation(const Device& device, std::uint64_t size, std::uint64_t peers);
MemoryFree describe_graph_free(Address address);

// These mark the memory as in use and as dormant, in the order of the work around them.
sched::WorkPtr make_work(sched::Gpu& gpu, const MemoryAllocation& allocation);
sched::WorkPtr make_work(sched::Gpu& gpu, const MemoryFree& free, std::string_view call, hostcode::Stack host_stack);

// Whether a launch has allocated it and nothing has freed it since.
bool is_allocated(const GraphAllocation& memory);
void mark_allocated(const std::shared_ptr<GraphAllocation>& memory);
// Null unless it was allocated. Work that may still use the bytes must hold the result.
std::shared_ptr<GraphAllocation> mark_freed(Address address);

// cudaFree, or with a stream cudaFreeAsync. False if no graph has allocated `address`.
bool free_graph_memory(Address address, Stream* stream = nullptr);

Usage& graph_memory_usage(int device);

// At exit: what the program has freed is no leak, though its graph may live on.
void release_idle_graph_memory();

}  // namespace margay::device
