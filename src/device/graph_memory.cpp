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

MemoryAllocation describe_graph_allocation(const Device& device, std::uint64_t size, std::uint64_t peers) {
  require(size != 0, "the size is zero");
  const auto granted = std::make_shared<memory::DeviceSet>(peers | memory::device_bit(device.ordinal()));
  auto memory =
      std::make_shared<GraphAllocation>(allocate_unrecorded(device, memory::Kind::kStreamOrdered, size, 0, granted));
  auto& known = lasting<GraphMemory>().known;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  known[memory->allocation->address] = memory;
  return {std::move(memory)};
}

MemoryFree describe_graph_free(Address address) {
  const auto& known = lasting<GraphMemory>().known;
  const auto found = known.find(address);
  if (found == known.end() || found->second.expired()) fail_to_free(address, "memory that a graph allocates");
  return {address, found->second};
}

sched::WorkPtr make_work(sched::Gpu& gpu, const MemoryAllocation& allocation) {
  const auto wake = [bytes = allocation.memory->allocation](sched::Task&) { bytes->dormant = false; };
  return std::make_shared<sched::Task>(sched::WorkKind::kTask, gpu, wake);
}

sched::WorkPtr make_work(sched::Gpu& gpu, const MemoryFree& free, std::string_view call, hostcode::Stack host_stack) {
  const std::shared_ptr<GraphAllocation> memory = free.memory.lock();
  if (!memory) return std::make_shared<sched::Marker>(gpu);
  // The graph may have been destroyed by then, and this is the last reference.
  sched::Action action = sched::free_action(call, memory->allocation, [memory] { memory->allocation->dormant = true; });
  return std::make_shared<sched::Operation>(gpu, std::move(action), host_stack);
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
  const auto work = [&](sched::Gpu& gpu) {
    return make_work(gpu, {address, memory}, Call::current().name(), stack_for_tools());
  };
  if (stream == nullptr) {
    const Context& context = current_context();
    context.synchronize();
    const sched::WorkPtr freeing = work(context.device.gpu);
    scheduler().submit(freeing, {});
    wait_for(freeing);
  } else {
    stream->submit(work(stream->gpu()));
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
