// The functions that include/margay_pool.h looks up. Copies of it live on, so they never change.
#include "attach/core/pools.h"

#include "base/diagnostics.h"
#include "device/system.h"
#include "sched/threads.h"

namespace margay::attach {

void annotate(const std::function<void(memory::AddressSpace&)>& change) {
  const sched::Scheduler* const scheduler = device::existing_scheduler();
  if (scheduler == nullptr || !scheduler->space().exact()) return;
  try {
    change(scheduler->space());
  } catch (const std::exception&) {
    sched::refuse_for_exception();
  }
}

bool add_pool(memory::AddressSpace& space, Address address, std::uint64_t size) {
  // A range that is reserved need not be mapped yet.
  if (!memory::AddressSpace::in_window(address) && !space.find(address)) return false;
  space.sub_allocations().add_pool({address, size});
  return true;
}

extern "C" [[gnu::visibility("default")]] void margay_pool_add_v1(const void* start, std::size_t bytes) {
  annotate([&](memory::AddressSpace& space) { add_pool(space, Address::of(start), bytes); });
}

extern "C" [[gnu::visibility("default")]] void margay_pool_allocate_v1(const void* block, std::size_t bytes,
                                                                       const void* stream, const char* name) {
  annotate([&](memory::AddressSpace& space) {
    const Address address = Address::of(block);
    const bool in_pool = space.sub_allocations().allocate(
        {address, bytes, reinterpret_cast<std::uintptr_t>(stream), name != nullptr ? name : ""});
    if (!in_pool && space.find(address))
      remark_once(
          "margay_pool_allocate was given a block in no pool, which is not checked: call margay_pool_add first");
  });
}

extern "C" [[gnu::visibility("default")]] void margay_pool_free_v1(const void* block) {
  annotate([&](memory::AddressSpace& space) { space.sub_allocations().free(Address::of(block)); });
}

}  // namespace margay::attach
