// Allocating and freeing. A CUdeviceptr is passed as a pointer is.
#include <driver_types.h>

#include "api/lists.h"
#include "device/allocations.h"

namespace margay::api {
namespace {

using memory::Kind;

constexpr unsigned kHostAllocFlags = cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
constexpr unsigned kHostRegisterFlags =
    cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterIoMemory | cudaHostRegisterReadOnly;

void allocate_into(void** pointer, Kind kind, std::size_t size, unsigned flags = 0) {
  need(pointer) = nullptr;
  const bool driver = device::Call::current().api() == device::Api::kDriver;
  if (driver && kind != Kind::kPinned) {
    device::current_context();
    require(size != 0, "the size is zero");
  }
  *pointer = device::allocate(kind, size, flags).as_pointer();
}

void allocate_device(void** pointer, std::size_t size) {
  allocate_into(pointer, Kind::kDevice, size);
}

void allocate_managed(void** pointer, std::size_t size, unsigned flags) {
  require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, "the flags are unknown");
  const device::Device& device = device::current_context().device;
  require(device.attribute(cudaDevAttrManagedMemory) != 0, "the card has no managed memory", Status::kNotSupported);
  allocate_into(pointer, Kind::kManaged, size, flags);
}

void allocate_host_with_flags(void** pointer, std::size_t size, unsigned flags) {
  require((flags & ~kHostAllocFlags) == 0, "the flags are unknown");
  allocate_into(pointer, Kind::kPinned, size, flags);
}

void allocate_host(void** pointer, std::size_t size) {
  allocate_host_with_flags(pointer, size, cudaHostAllocDefault);
}

void allocate_pitched(void** pointer, std::size_t* pitch, std::size_t width, std::size_t height) {
  need(pitch) = device::pitch_for(width);
  allocate_device(pointer, device::size_product(*pitch, height));
}

void allocate_pitched_elements(void** pointer, std::size_t* pitch, std::size_t width, std::size_t height,
                               unsigned element) {
  require(element == 4 || element == 8 || element == 16, "an element must have 4, 8 or 16 bytes");
  allocate_pitched(pointer, pitch, width, height);
}

void allocate_3d(cudaPitchedPtr* pitched, cudaExtent extent) {
  need(pitched) = {.xsize = extent.width, .ysize = extent.height};
  allocate_pitched(&pitched->ptr, &pitched->pitch, extent.width, device::size_product(extent.height, extent.depth));
}

void free_device(void* pointer) {
  device::free_device(Address::of(pointer));
}

void free_host(void* pointer) {
  device::free_host(Address::of(pointer));
}

void register_host(void* pointer, std::size_t size, unsigned flags) {
  require((flags & ~kHostRegisterFlags) == 0, "the flags are unknown");
  device::register_host(Address::of(pointer), size, flags, (flags & cudaHostRegisterReadOnly) != 0);
}

void unregister_host(void* pointer) {
  device::unregister_host(Address::of(pointer));
}

memory::AllocationPtr page_locked(void* pointer) {
  device::current_context();
  memory::AllocationPtr allocation = device::allocation_at(Address::of(pointer));
  require(allocation && (is_page_locked(allocation->kind)), "the pointer is not to pinned or registered host memory");
  return allocation;
}

void get_device_pointer(void** on_device, void* on_host, unsigned flags) {
  require(flags == 0, "the flags are not zero");
  page_locked(on_host);
  need(on_device) = on_host;
}

// With unified addressing all of it is mapped.
void get_host_flags(unsigned* flags, void* pointer) {
  need(flags) = page_locked(pointer)->flags | cudaHostAllocMapped;
}

}  // namespace

void list_memory(Table& table) {
  table.add<allocate_device, "cudaMalloc", "cuMemAlloc_v2">();
  table.add<allocate_managed, "cudaMallocManaged", "cuMemAllocManaged">();
  table.add<allocate_host, "cudaMallocHost", "cuMemAllocHost_v2">();
  table.add<allocate_host_with_flags, "cudaHostAlloc", "cuMemHostAlloc">();
  table.add<allocate_pitched, "cudaMallocPitch">();
  table.add<allocate_pitched_elements, "cuMemAllocPitch_v2">();
  table.add<allocate_3d, "cudaMalloc3D">();
  table.add<free_device, "cudaFree", "cuMemFree_v2">();
  table.add<free_host, "cudaFreeHost", "cuMemFreeHost">();
  table.add<register_host, "cudaHostRegister", "cuMemHostRegister", "cuMemHostRegister_v2">();
  table.add<unregister_host, "cudaHostUnregister", "cuMemHostUnregister">();
  table.add<get_device_pointer, "cudaHostGetDevicePointer", "cuMemHostGetDevicePointer_v2">();
  table.add<get_host_flags, "cudaHostGetFlags", "cuMemHostGetFlags">();
}

}  // namespace margay::api
