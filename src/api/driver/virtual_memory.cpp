// Virtual memory management.
#include <cuda.h>

#include <span>

#include "api/lists.h"
#include "device/virtual_memory.h"

namespace margay::api {
namespace {

using device::PhysicalMemory;

std::shared_ptr<PhysicalMemory> memory_of(CUmemGenericAllocationHandle handle) {
  return device::lookup<PhysicalMemory>(device::Handle(handle));
}

const device::Device& device_of(const CUmemLocation& location) {
  if (location.type > CU_MEM_LOCATION_TYPE_DEVICE) device::unsupported("a location on the host");
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, "the location has no type");
  return device::device_at(location.id);
}

const device::Device& device_of(const CUmemAllocationProp* properties) {
  require(need(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED,
          "the allocation type is not CU_MEM_ALLOCATION_TYPE_PINNED");
  return device_of(properties->location);
}

void get_granularity(std::size_t* granularity, const CUmemAllocationProp* properties,
                     CUmemAllocationGranularity_flags /*which*/) {
  device_of(properties);
  need(granularity) = device::kMappingGranule;
}

// The address asked for is only a hint.
void reserve(CUdeviceptr* address, std::size_t size, std::size_t alignment, CUdeviceptr wanted,
             unsigned long long flags) {
  require(flags == 0, "the flags are not zero");
  CUdeviceptr& result = need(address);
  result = device::reserve_addresses(size, alignment, Address(wanted)).value();
}

void free_addresses(CUdeviceptr address, std::size_t size) {
  device::free_addresses(Address(address), size);
}

void create_allocation(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* properties,
                       unsigned long long flags) {
  CUmemGenericAllocationHandle& result = need(handle);
  require(flags == 0 && size != 0 && size % device::kMappingGranule == 0,
          "the size is not a multiple of the granularity, or the flags are not zero");
  result = device::create<PhysicalMemory>(device_of(properties), size)->handle().value();
}

void release(CUmemGenericAllocationHandle handle) {
  const auto memory = memory_of(handle);
  if (--memory->references == 0) withdraw(*memory);
}

void retain(CUmemGenericAllocationHandle* handle, void* address) {
  const auto& memory = device::memory_at(Address::of(address));
  need(handle) = memory->handle().value();
  if (memory->references++ == 0) publish(memory);
}

void get_allocation_properties(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  need(properties) = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, memory_of(handle)->device.ordinal()}};
}

void map(CUdeviceptr address, std::size_t size, std::size_t offset, CUmemGenericAllocationHandle handle,
         unsigned long long flags) {
  require(flags == 0, "the flags are not zero");
  map_memory(Address(address), size, offset, memory_of(handle));
}

void unmap(CUdeviceptr address, std::size_t size) {
  device::unmap_memory(Address(address), size);
}

void set_access(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* list, std::size_t count) {
  for (const CUmemAccessDesc& each : std::span(&need(list), count)) {
    device::set_access(Address(address), size, device_of(each.location), static_cast<device::Access>(each.flags));
  }
}

void get_access(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  need(flags) = static_cast<unsigned>(access_at(Address(address), device_of(need(location))));
}

}  // namespace

void list_driver_virtual_memory(Table& table) {
  table.add<get_granularity, "cuMemGetAllocationGranularity">();
  table.add<reserve, "cuMemAddressReserve">();
  table.add<free_addresses, "cuMemAddressFree">();
  table.add<create_allocation, "cuMemCreate">();
  table.add<release, "cuMemRelease">();
  table.add<retain, "cuMemRetainAllocationHandle">();
  table.add<get_allocation_properties, "cuMemGetAllocationPropertiesFromHandle">();
  table.add<map, "cuMemMap">();
  table.add<unmap, "cuMemUnmap">();
  table.add<set_access, "cuMemSetAccess">();
  table.add<get_access, "cuMemGetAccess">();
}

}  // namespace margay::api
