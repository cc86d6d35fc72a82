// Stream-ordered allocation and its pools.
#include <driver_types.h>

#include <span>

#include "api/lists.h"
#include "device/graph_memory.h"
#include "device/pool.h"

namespace margay::api {
namespace {

using device::device_at;
using device::lookup;
using device::Pool;
using memory::Kind;

device::Device& with_pools(device::Device& device) {
  require(device.attribute(cudaDevAttrMemoryPoolsSupported).value_or(0) != 0, "the card has no memory pools",
          Status::kNotSupported);
  return device;
}

// Pools of host and managed memory are kept with the first device.
std::pair<device::Device&, Kind> home_of(const cudaMemLocation& location, cudaMemAllocationType type) {
  require(type == cudaMemAllocationTypePinned || type == cudaMemAllocationTypeManaged,
          "that is not an allocation type");
  require(location.type <= cudaMemLocationTypeHostNuma, "a pool cannot have that location");
  const bool on_device = location.type == cudaMemLocationTypeDevice;
  require(!on_device || (location.id >= 0 && location.id < device::device_count()), "there is no such device");
  device::Device& device = with_pools(device_at(on_device ? location.id : 0));
  if (type == cudaMemAllocationTypeManaged) return {device, Kind::kManaged};
  require(location.type != cudaMemLocationTypeInvalid, "the location has no type");
  return {device, on_device ? Kind::kStreamOrdered : Kind::kPinned};
}

void allocate_from_pool(void** pointer, std::size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  need(pointer) = nullptr;
  *pointer = allocate_async(*device::stream_of(stream), lookup<Pool>(pool), size).as_pointer();
}

void allocate(void** pointer, std::size_t size, cudaStream_t stream) {
  device::Device& device = with_pools(device::stream_of(stream)->context.device);
  allocate_from_pool(pointer, size, current_pool(device)->handle(), stream);
}

void free_in_stream(void* pointer, cudaStream_t stream) {
  free_async(*device::stream_of(stream), Address::of(pointer));
}

void create_pool(cudaMemPool_t* handle, const cudaMemPoolProps* properties) {
  cudaMemPool_t& result = need(handle);
  const auto [device, kind] = home_of(need(properties).location, properties->allocType);
  const device::PoolPtr pool = create_pool(device, kind);
  pool->max_size = properties->maxSize;
  result = pool->handle();
}

void destroy_pool(cudaMemPool_t pool) {
  destroy_pool(lookup<Pool>(pool));
}

void get_default_at(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  const auto [device, kind] = home_of(need(location), type);
  need(pool) = default_pool(device, kind)->handle();
}

void get_current_at(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  const auto [device, kind] = home_of(need(location), type);
  need(pool) = current_pool(device, kind)->handle();
}

void set_current_at(cudaMemLocation* location, cudaMemAllocationType type, cudaMemPool_t handle) {
  const auto [device, kind] = home_of(need(location), type);
  const device::PoolPtr pool = lookup<Pool>(handle);
  require(&pool->device == &device && pool->kind == kind, "the pool is of another location or type");
  current_pool(device, kind) = pool;
}

void get_default(cudaMemPool_t* pool, int ordinal) {
  need(pool) = default_pool(with_pools(device_at(ordinal)))->handle();
}

void get_current(cudaMemPool_t* pool, int ordinal) {
  need(pool) = current_pool(with_pools(device_at(ordinal)))->handle();
}

void set_current(int ordinal, cudaMemPool_t pool) {
  cudaMemLocation location = {cudaMemLocationTypeDevice, device_at(ordinal).ordinal()};
  set_current_at(&location, cudaMemAllocationTypePinned, pool);
}

void trim(cudaMemPool_t pool, std::size_t bytes_to_keep) {
  lookup<Pool>(pool)->usage.trim_to(bytes_to_keep);
}

bool is_reuse_policy(cudaMemPoolAttr attribute) {
  return attribute >= cudaMemPoolReuseFollowEventDependencies && attribute <= cudaMemPoolReuseAllowInternalDependencies;
}

std::uint64_t& figure_of(Pool& pool, cudaMemPoolAttr attribute) {
  switch (attribute) {
    case cudaMemPoolAttrReleaseThreshold:
      return pool.release_threshold;
    case cudaMemPoolAttrReservedMemCurrent:
      return pool.usage.reserved;
    case cudaMemPoolAttrReservedMemHigh:
      return pool.usage.reserved_high;
    case cudaMemPoolAttrUsedMemCurrent:
      return pool.usage.used;
    case cudaMemPoolAttrUsedMemHigh:
      return pool.usage.used_high;
    default:
      fail(Status::kInvalidValue, "that is not a pool attribute");
  }
}

void get_pool_attribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  Pool& pool = *lookup<Pool>(handle);
  if (is_reuse_policy(attribute)) {
    need(static_cast<int*>(value)) = pool.reuse_policies.at(attribute - cudaMemPoolReuseFollowEventDependencies);
  } else {
    need(static_cast<std::uint64_t*>(value)) = figure_of(pool, attribute);
  }
}

void set_pool_attribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  Pool& pool = *lookup<Pool>(handle);
  if (is_reuse_policy(attribute)) {
    pool.reuse_policies.at(attribute - cudaMemPoolReuseFollowEventDependencies) =
        need(static_cast<int*>(value)) != 0 ? 1 : 0;
    return;
  }
  const std::uint64_t figure = need(static_cast<std::uint64_t*>(value));
  if (attribute == cudaMemPoolAttrReleaseThreshold) {
    pool.release_threshold = figure;
    return;
  }
  require((attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh) && figure == 0,
          "of a pool's figures only the high marks can be set, and only to zero");
  figure_of(pool, attribute) = attribute == cudaMemPoolAttrUsedMemHigh ? pool.usage.used : pool.usage.reserved;
}

void set_access(cudaMemPool_t handle, const cudaMemAccessDesc* list, std::size_t count) {
  Pool& pool = *lookup<Pool>(handle);
  for (const cudaMemAccessDesc& access : std::span(&need(list), count)) {
    require(access.location.type == cudaMemLocationTypeDevice, "the location is not a device");
    const bool own = &device_at(access.location.id) == &pool.device && pool.kind == Kind::kStreamOrdered;
    require(!own || access.flags == cudaMemAccessFlagsProtReadWrite, "a pool's own device always has access",
            Status::kInvalidDevice);
    pool.set_access(access.location.id, access.flags);
  }
}

void get_access(int* flags, cudaMemPool_t handle, cudaMemLocation* location) {
  Pool& pool = *lookup<Pool>(handle);
  if (need(location).type == cudaMemLocationTypeDevice) {
    need(flags) = pool.access[device_at(location->id).ordinal()];
  } else {
    need(flags) = is_host_visible(pool.kind) ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  }
}

device::Usage& graph_usage(int ordinal) {
  return device::graph_memory_usage(device_at(ordinal).ordinal());
}

void trim_graph_memory(int ordinal) {
  graph_usage(ordinal).trim_to(0);
}

void get_graph_figure(int ordinal, cudaGraphMemAttributeType attribute, void* value) {
  const device::Usage& usage = graph_usage(ordinal);
  // As on a GPU, memory counts as used by graphs for as long as it stays mapped for them.
  const std::array figures = {usage.reserved, usage.reserved_high, usage.reserved, usage.reserved_high};
  require(static_cast<std::size_t>(attribute) < figures.size(), "that is not a graph memory attribute");
  need(static_cast<std::uint64_t*>(value)) = figures.at(attribute);
}

void reset_graph_figure(int ordinal, cudaGraphMemAttributeType attribute, void* value) {
  device::Usage& usage = graph_usage(ordinal);
  require((attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh) &&
              need(static_cast<std::uint64_t*>(value)) == 0,
          "only the high marks can be set, and only to zero");
  usage.reserved_high = usage.reserved;
}

}  // namespace

void list_pools(Table& table) {
  table.add<allocate, "cudaMallocAsync", "cuMemAllocAsync">();
  table.add<allocate_from_pool, "cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync">();
  table.add<free_in_stream, "cudaFreeAsync", "cuMemFreeAsync">();
  table.add<create_pool, "cudaMemPoolCreate", "cuMemPoolCreate">();
  table.add<destroy_pool, "cudaMemPoolDestroy", "cuMemPoolDestroy">();
  table.add<get_default, "cudaDeviceGetDefaultMemPool", "cuDeviceGetDefaultMemPool">();
  table.add<get_current, "cudaDeviceGetMemPool", "cuDeviceGetMemPool">();
  table.add<set_current, "cudaDeviceSetMemPool", "cuDeviceSetMemPool">();
  table.add<get_default_at, "cudaMemGetDefaultMemPool", "cuMemGetDefaultMemPool">();
  table.add<get_current_at, "cudaMemGetMemPool", "cuMemGetMemPool">();
  table.add<set_current_at, "cudaMemSetMemPool", "cuMemSetMemPool">();
  table.add<trim, "cudaMemPoolTrimTo", "cuMemPoolTrimTo">();
  table.add<get_pool_attribute, "cudaMemPoolGetAttribute", "cuMemPoolGetAttribute">();
  table.add<set_pool_attribute, "cudaMemPoolSetAttribute", "cuMemPoolSetAttribute">();
  table.add<set_access, "cudaMemPoolSetAccess", "cuMemPoolSetAccess">();
  table.add<get_access, "cudaMemPoolGetAccess", "cuMemPoolGetAccess">();
  table.add<trim_graph_memory, "cudaDeviceGraphMemTrim", "cuDeviceGraphMemTrim">();
  table.add<get_graph_figure, "cudaDeviceGetGraphMemAttribute", "cuDeviceGetGraphMemAttribute">();
  table.add<reset_graph_figure, "cudaDeviceSetGraphMemAttribute", "cuDeviceSetGraphMemAttribute">();
}

}  // namespace margay::api
