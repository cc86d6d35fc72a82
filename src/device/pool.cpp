#include "device/pool.h"

#include <algorithm>
#include <deque>

#include "device/allocations.h"
#include "device/capture.h"
#include "device/graph_memory.h"
#include "sched/dispatcher.h"

namespace margay::device {
namespace {

// An H100's pools take memory from the card in pieces of this size.
constexpr std::uint64_t kChunkBytes = 32 << 20;
constexpr int kReadWriteAccess = 3;

struct Pools {
  using Key = std::pair<int, memory::Kind>;

  std::vector<PoolPtr> all;
  std::map<Key, PoolPtr> defaults;
  std::map<Key, PoolPtr> current;
};

// A GPU reuses the bytes of a free that is still in its stream. Margay gives each allocation its own, so a host that
// runs ahead is held back once this much is waiting to be freed.
constexpr std::uint64_t kMostBytesAwaitingFree = 64 << 20;

struct PendingFrees {
  std::deque<std::pair<sched::WorkPtr, std::uint64_t>> oldest_first;
  std::uint64_t bytes = 0;
};

void let_frees_catch_up() {
  PendingFrees& pending = lasting<PendingFrees>();
  sched::Dispatcher& dispatcher = scheduler().dispatcher();
  bool moving = true;
  while (!pending.oldest_first.empty()) {
    const auto [work, bytes] = pending.oldest_first.front();
    if (moving && !work->is_complete() && pending.bytes <= kMostBytesAwaitingFree) return;
    pending.oldest_first.pop_front();
    pending.bytes -= bytes;
    if (!moving || work->is_complete()) continue;
    const Unlocked unlocked;
    moving = dispatcher.wait_while_moving(*work);
  }
}

}  // namespace

void Usage::grow(std::uint64_t bytes) {
  used += bytes;
  used_high = std::max(used_high, used);
  reserved = std::max(reserved, round_up(used, kChunkBytes));
  reserved_high = std::max(reserved_high, reserved);
}

void Usage::trim_to(std::uint64_t bytes_to_keep) {
  if (bytes_to_keep < reserved) reserved = round_up(std::max(used, bytes_to_keep), kChunkBytes);
}

void Pool::set_access(int ordinal, int flags) {
  access[ordinal] = flags;
  if (flags != 0) {
    *granted |= memory::device_bit(ordinal);
  } else {
    *granted &= ~memory::device_bit(ordinal);
    space().note_revoked();
  }
}

PoolPtr create_pool(Device& device, memory::Kind kind) {
  PoolPtr pool = lasting<Pools>().all.emplace_back(create<Pool>(device, kind));
  if (kind == memory::Kind::kStreamOrdered) pool->set_access(device.ordinal(), kReadWriteAccess);
  return pool;
}

void destroy_pool(const PoolPtr& pool) {
  require(!pool->is_default, "a default pool cannot be destroyed");
  withdraw(*pool);
  std::erase(lasting<Pools>().all, pool);
  std::erase_if(lasting<Pools>().current, [&](const auto& entry) { return entry.second == pool; });
}

PoolPtr default_pool(Device& device, memory::Kind kind) {
  PoolPtr& pool = lasting<Pools>().defaults[{device.ordinal(), kind}];
  if (!pool) {
    pool = create_pool(device, kind);
    pool->is_default = true;
  }
  return pool;
}

PoolPtr& current_pool(Device& device, memory::Kind kind) {
  PoolPtr& pool = lasting<Pools>().current[{device.ordinal(), kind}];
  if (!pool) pool = default_pool(device, kind);
  return pool;
}

void trim_pools() {
  for (const PoolPtr& pool : lasting<Pools>().all) pool->usage.trim_to(pool->release_threshold);
}

Address allocate_async(Stream& stream, const PoolPtr& pool, std::uint64_t size) {
  if (!stream.capture) forbid_unsafe_call_in_capture();
  if (size == 0) return {};
  if (stream.capture) {
    if (pool->kind != memory::Kind::kStreamOrdered) unsupported("a pool of host or managed memory in a capture");
    MemoryAllocation allocation = describe_graph_allocation(pool->device, size, *pool->granted);
    const Address address = allocation.memory->allocation->address;
    capture_node(stream, std::move(allocation));
    return address;
  }
  let_frees_catch_up();
  if (pool->max_size != 0 && size > round_up(pool->max_size, kChunkBytes) - pool->usage.used) {
    throw CallFailure{{.failure = {Status::kMemoryAllocation, "the pool would grow beyond its maxSize"},
                       .kind = sched::FailureKind::kAllocation,
                       .bytes = size}};
  }
  AllocationRecord& record =
      record_allocation(allocate_unrecorded(pool->device, pool->kind, size, 0, pool->granted), &stream.context);
  record.pool = pool;
  pool->usage.grow(size);
  return record.allocation->address;
}

void free_async(Stream& stream, Address address) {
  if (!address) return;
  if (stream.capture) {
    capture_node(stream, describe_graph_free(address));
    return;
  }
  forbid_unsafe_call_in_capture();
  if (free_graph_memory(address, &stream)) return;
  const AllocationRecord* const record = find_record(address);
  if (record != nullptr && !record->pool && record->allocation->kind == memory::Kind::kManaged) {
    fail_to_free(address, "device memory", Status::kNotSupported);
  }
  if (record == nullptr || (!record->pool && record->allocation->kind != memory::Kind::kDevice)) {
    fail_to_free(address, "device memory");
  }
  stream.submit(release_work(stream.gpu(), record->allocation));
  PendingFrees& pending = lasting<PendingFrees>();
  if (record->pool) pending.bytes += pending.oldest_first.emplace_back(stream.last, record->allocation->size).second;
  forget_record(address);
}

}  // namespace margay::device
