// NVTX's memory API, as a skin over sub-allocations and permissions. Under `check`, NVTX_INJECTION64_PATH names this
// library.
//
// A region's handle is its address. Only a sub-allocator's regions become blocks: those of any other heap leave the
// rest of it accessible, and serve only to carry permissions.
#include "attach/core/nvtx_memory.h"

#include <fmt/core.h>

#include <map>

#include "attach/core/pools.h"
#include "base/diagnostics.h"
#include "device/system.h"

namespace margay::attach::nvtx {
namespace {

using memory::AddressSpace;
using memory::Permissions;
using Domain = const void*;

struct HeapRecord {
  Address address;
  std::uint64_t size = 0;
  bool is_pool = false;
};

struct Registry {
  Mutex mutex;
  std::map<std::uintptr_t, HeapRecord> heaps MARGAY_GUARDED_BY(mutex);  // by handle
  std::uintptr_t heaps_made MARGAY_GUARDED_BY(mutex) = 0;
  std::map<Address, std::uint64_t> plain_regions MARGAY_GUARDED_BY(mutex);  // their sizes
};

Registry& registry() {
  static Registry instance;
  return instance;
}

bool is_linear(std::uint32_t type) {
  if (type != kVirtualAddress) remark_once("NVTX describes parts of a CUDA array, and those are not checked");
  return type == kVirtualAddress;
}

template <class Element, class Visit>
void annotate_each(const List<Element>& list, Visit visit) {
  annotate([&](AddressSpace& space) {
    for (std::size_t index = 0; index < list.count; ++index) visit(space, list[index]);
  });
}

std::uintptr_t register_heap(Domain, const Heap* heap) {
  std::uintptr_t handle = 0;
  if (heap == nullptr || !is_linear(heap->type) || heap->range == nullptr) return handle;
  annotate([&](AddressSpace& space) {
    HeapRecord record{Address::of(heap->range->start), heap->range->size};
    record.is_pool = heap->usage == kSubAllocator && add_pool(space, record.address, record.size);
    Registry& known = registry();
    const Lock lock(known.mutex);
    handle = ++known.heaps_made;
    known.heaps[handle] = record;
  });
  return handle;
}

// Handle 0 is the heap of the whole process.
void empty_heap(std::uintptr_t handle, bool removes) {
  annotate([&](AddressSpace& space) {
    Registry& known = registry();
    const Lock lock(known.mutex);
    if (handle == 0 && !removes) known.plain_regions.clear();
    const auto found = known.heaps.find(handle);
    if (found == known.heaps.end()) return;
    const auto [address, size, is_pool] = found->second;
    known.plain_regions.erase(known.plain_regions.lower_bound(address),
                              known.plain_regions.lower_bound(address + size));
    space.permissions().forget(address, size);
    if (removes) known.heaps.erase(found);
    if (is_pool && removes) space.sub_allocations().remove_pool(address, size);
    if (is_pool && !removes) space.sub_allocations().free_all(address, size);
  });
}

void unregister_heap(Domain, std::uintptr_t handle) {
  empty_heap(handle, true);
}

void reset_heap(Domain, std::uintptr_t handle) {
  empty_heap(handle, false);
}

void register_regions(Domain, const RegisterBatch* batch) {
  if (batch == nullptr || !is_linear(batch->type)) return;
  for (std::size_t index = 0; batch->handles_out != nullptr && index < batch->list.count; ++index)
    batch->handles_out[index] = batch->list[index].start;
  annotate_each(batch->list, [&](AddressSpace& space, const Range& range) {
    const Address address = Address::of(range.start);
    Registry& known = registry();
    const Lock lock(known.mutex);
    const auto heap = known.heaps.find(reinterpret_cast<std::uintptr_t>(batch->heap));
    const memory::Annotations now{.pools = space.sub_allocations().layout()};
    // In a pool and outside its blocks, a region can only be a block, whichever heap is named.
    const bool is_block = (heap != known.heaps.end() && heap->second.is_pool) || now.live_block_at(address) == nullptr;
    if (!is_block || !space.sub_allocations().allocate({address, range.size}))
      known.plain_regions[address] = range.size;
  });
}

void resize_regions(Domain, const Batch<Range>* batch) {
  if (batch == nullptr || !is_linear(batch->type)) return;
  annotate_each(batch->list, [](AddressSpace& space, const Range& range) {
    Registry& known = registry();
    const Lock lock(known.mutex);
    if (const auto plain = known.plain_regions.find(Address::of(range.start)); plain != known.plain_regions.end()) {
      plain->second = range.size;
    } else {
      space.sub_allocations().resize(Address::of(range.start), range.size);
    }
  });
}

void unregister_regions(Domain, const Batch<const void*>* batch) {
  if (batch == nullptr) return;
  annotate_each(batch->list, [](AddressSpace& space, const void* region) {
    Registry& known = registry();
    const Lock lock(known.mutex);
    if (const auto plain = known.plain_regions.extract(Address::of(region))) {
      space.permissions().forget(plain.key(), plain.mapped());
    } else {
      space.sub_allocations().free(Address::of(region));
    }
  });
}

void name_regions(Domain, const Batch<Name>* batch) {
  if (batch == nullptr) return;
  annotate_each(batch->list, [](AddressSpace& space, const Name& name) {
    if (name.name_type != kAsciiMessage || name.name == nullptr) return;
    const Address address = Address::of(name.region);
    const std::string text = static_cast<const char*>(name.name);
    if (space.sub_allocations().rename(address, text)) return;
    const memory::AllocationPtr allocation = space.find(address);
    if (!allocation || allocation->address != address) return;
    for (memory::Observer* observer : space.observers()) observer->on_named(*allocation, text);
  });
}

// A region, or else a block, or else a whole allocation.
std::pair<Address, std::uint64_t> range_named_by(AddressSpace& space, Address address) {
  Registry& known = registry();
  const Lock lock(known.mutex);
  if (const auto plain = known.plain_regions.find(address); plain != known.plain_regions.end()) return *plain;
  const memory::Annotations now{.pools = space.sub_allocations().layout()};
  if (const memory::SubAllocation* block = now.live_block_at(address)) return {block->address, block->size};
  const memory::AllocationPtr allocation = space.find(address);
  if (allocation && allocation->address == address) return {address, allocation->size};
  if (allocation) remark_once("nvtxMemPermissionsAssign was given a pointer to no region, and that is not checked");
  return {};
}

memory::Rights rights_in(std::uint32_t flags) {
  return flags & memory::kAllRights;
}

std::optional<memory::Rights> rights_unless_reset(std::uint32_t flags) {
  return (flags & kResetPermissions) != 0 ? std::nullopt : std::optional(rights_in(flags));
}

void assign_permissions(Domain, const PermissionBatch* batch) {
  if (batch == nullptr) return;
  annotate_each(batch->list, [&](AddressSpace& space, const Permission& permission) {
    const auto [address, size] = range_named_by(space, Address::of(permission.region));
    space.permissions().assign(Permissions::TableId{batch->table}, address, size,
                               rights_unless_reset(permission.flags));
  });
}

// A handle of no table, for which every change is ignored.
constexpr Permissions::TableId kNoTable{UINTPTR_MAX};

template <class Change>
void change_tables(Change change) {
  if (device::existing_scheduler() == nullptr)
    remark_once("NVTX permissions are set up before CUDA is, and those are not checked: call cudaFree(0) first");
  annotate([&](AddressSpace& space) { change(space.permissions()); });
}

Permissions::TableId create_table(Domain, std::uint32_t flags) {
  Permissions::TableId table = kNoTable;
  change_tables([&](Permissions& permissions) { table = permissions.create_table(rights_in(flags)); });
  return table;
}

Permissions::TableId table_of_process(Domain) {
  return Permissions::TableId::kProcess;
}

Permissions::TableId table_of_device(Domain, int device) {
  Permissions::TableId table = kNoTable;
  change_tables([&](Permissions& permissions) { table = permissions.table_of_device(device); });
  return table;
}

void destroy_table(Domain, Permissions::TableId table) {
  change_tables([&](Permissions& permissions) { permissions.destroy(table); });
}

void reset_table(Domain, Permissions::TableId table) {
  change_tables([&](Permissions& permissions) { permissions.clear(table); });
}

void bind_table(Domain, Permissions::TableId table, std::uint32_t scope, std::uint32_t flags) {
  if (scope != kStreamScope) {
    remark_once("NVTX permissions are bound to a CPU thread, and those are not checked");
    return;
  }
  change_tables([&](Permissions& permissions) { permissions.bind(table, rights_in(flags)); });
}

void unbind_table(Domain, std::uint32_t scope) {
  if (scope == kStreamScope) change_tables([](Permissions& permissions) { permissions.unbind(); });
}

void set_peer_access(Domain, Permissions::TableId table, int peer, std::uint32_t flags) {
  change_tables([&](Permissions& permissions) { permissions.assign_peer(table, peer, rights_unless_reset(flags)); });
}

void mark_initialized(Domain, const void* /*stream*/, std::uint8_t /*per_thread*/, const Batch<Range>* batch) {
  if (batch == nullptr || !is_linear(batch->type)) return;
  annotate_each(batch->list, [](AddressSpace& space, const Range& range) {
    space.sub_allocations().mark_initialized(Address::of(range.start), range.size);
  });
}

// In the order of the NVTX3EXT_CBID numbers.
template <class... Functions>
void fill_slots(const Module::Segment& segment, Functions*... functions) {
  std::size_t slot = 0;
  for (void* const function : {reinterpret_cast<void*>(functions)...}) {
    if (slot < segment.slot_count) segment.slots[slot++] = function;
  }
}

}  // namespace

// Each library with its own copy of NVTX calls this once for each extension. Returning 0 leaves that switched off.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(const Module* module) {
  if (module->id != kMemoryModule || module->segment_count == 0) return 0;
  if (module->compatibility != kMemoryCompatibility) {
    remark_once(
        fmt::format("the program uses version {:#x} of NVTX's memory API, not {:#x}, so its pools are not checked",
                    module->compatibility, kMemoryCompatibility));
    return 0;
  }
  fill_slots(module->segments[0], register_heap, unregister_heap, reset_heap, register_regions, resize_regions,
             unregister_regions, name_regions, assign_permissions, create_table, destroy_table, reset_table, bind_table,
             unbind_table, table_of_process, table_of_device, set_peer_access, mark_initialized);
  return 1;
}

}  // namespace margay::attach::nvtx
