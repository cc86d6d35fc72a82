#include "device/graph_memory.h"

#include "device/allocations.h"
#include "device/operation.h"

namespace margay::device {
namespace {

struct GraphMemory {
  std::map<Address, std::weak_ptr<GraphAllocation>> known;
  std::map<Address, std::shared_ptr<GraphAllocation>> allocated;
  std::map<int, Usage> usage;
};

}  // namespace

GraphAllocation::~GraphAllocation() {
  existing_scheduler()->space().release(allocation);
}

MemoryAllocation describe_graph_allocation(const Device& device, std::uint64_t size) {
  require(size != 0, "the size is zero");
  auto memory = std::make_shared<GraphAllocation>(allocate_unrecorded(device, memory::Kind::kStreamOrdered, size));
  auto& known = lasting<GraphMemory>().known;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  known[memory->allocation->address] = memory;
  return {std::move(memory)};
}

MemoryFree describe_graph_free(Address address) {
  const auto& known = lasting<GraphMemory>().known;
  const auto found = known.find(address);
  if (found == known.end() || found->second.expired()) fail_to_free(address, "memory that a graph allocates");
  return {address};
}

bool is_allocated(const GraphAllocation& memory) {
  return lasting<GraphMemory>().allocated.contains(memory.allocation->address);
}

void mark_allocated(const std::shared_ptr<GraphAllocation>& memory) {
  const memory::Allocation& allocation = *memory->allocation;
  if (lasting<GraphMemory>().allocated.emplace(allocation.address, memory).second) {
    graph_memory_usage(allocation.device).grow(allocation.size);
  }
}

std::shared_ptr<GraphAllocation> mark_freed(Address address) {
  const auto entry = lasting<GraphMemory>().allocated.extract(address);
  if (!entry) return nullptr;
  const memory::Allocation& allocation = *entry.mapped()->allocation;
  graph_memory_usage(allocation.device).shrink(allocation.size);
  return entry.mapped();
}

bool free_graph_memory(Address address, Stream* stream) {
  std::shared_ptr<GraphAllocation> memory = mark_freed(address);
  if (!memory) return false;
  if (stream == nullptr) {
    current_context().synchronize();
  } else {
    // The graph may have been destroyed, and this is then the last reference.
    sched::Action action = sched::free_action(Call::current().name(), memory->allocation, [memory] {});
    stream->submit(std::make_shared<sched::Operation>(stream->gpu(), std::move(action), stack_for_tools()));
  }
  return true;
}

Usage& graph_memory_usage(int device) {
  return lasting<GraphMemory>().usage[device];
}

void release_idle_graph_memory() {
  for (const auto& [address, known] : lasting<GraphMemory>().known) {
    const std::shared_ptr<GraphAllocation> memory = known.lock();
    if (memory && !is_allocated(*memory)) space().release(memory->allocation);
  }
}

}  // namespace margay::device
