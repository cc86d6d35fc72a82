// What the driver knows of an address.
#include <cuda.h>

#include "api/lists.h"
#include "device/allocations.h"
#include "device/pool.h"

namespace margay::api {
namespace {

using memory::Kind;

template <class T>
void put(void* data, T value) {
  need(static_cast<T*>(data)) = value;
}

// Everything reads as zero where there is no allocation.
void read_attribute(void* data, CUpointer_attribute attribute, Address address, const memory::Allocation* allocation) {
  static const auto* const kNothing = new memory::Allocation{.device = -2};
  const bool found = allocation != nullptr;
  const memory::Allocation& about = found ? *allocation : *kNothing;
  const device::AllocationRecord* const record = device::find_record(about.address);
  const bool managed = is_managed(about.kind);
  const CUmemorytype type = is_host_visible(about.kind) && !managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: {
      const device::Context* owner = record != nullptr ? record->context : nullptr;
      if (is_variable(about.kind)) owner = &primary_context(device::device_at(about.device));
      put<CUcontext>(data, owner != nullptr && about.kind != Kind::kStreamOrdered ? owner->handle() : device::Handle());
      break;
    }
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      put<unsigned>(data, found ? type : 0);
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      put<CUdeviceptr>(data, found ? address.value() : 0);
      break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      put<void*>(data, !found || is_host_visible(about.kind) ? address.as_pointer() : nullptr);
      break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      put<unsigned>(data, record != nullptr && record->synchronous ? 1 : 0);
      break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      put<std::uint64_t>(data, record != nullptr ? record->id : about.address.value());
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      put<unsigned>(data, managed ? 1 : 0);
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      put<int>(data, about.device);
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      put<CUdeviceptr>(data, about.address.value());
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      put<std::size_t>(data, about.size);
      break;
    case CU_POINTER_ATTRIBUTE_MAPPED:
      put<unsigned>(data, found ? 1 : 0);
      break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: {
      const unsigned access =
          about.read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
      put<unsigned>(data, found ? access : 0);
      break;
    }
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      put<CUmemoryPool>(data, record != nullptr && record->pool ? record->pool->handle() : device::Handle());
      break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      put<std::uint64_t>(data, 0);
      break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
      put<unsigned>(data, 0);
      break;
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
      device::unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS");
    default:
      fail(Status::kInvalidValue, "that is not a pointer attribute");
  }
}

memory::AllocationPtr known(CUdeviceptr pointer, Status if_not = Status::kInvalidValue) {
  memory::AllocationPtr allocation = device::allocation_at(Address(pointer));
  require(allocation != nullptr, "the pointer is not to memory that CUDA knows", if_not);
  return allocation;
}

void get_attribute(void* data, CUpointer_attribute attribute, CUdeviceptr pointer) {
  const memory::AllocationPtr allocation = known(pointer);
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || is_host_visible(allocation->kind),
          "the host cannot reach that memory");
  read_attribute(data, attribute, Address(pointer), allocation.get());
}

void get_attributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr pointer) {
  require(attributes != nullptr && data != nullptr, "a list is null");
  const memory::AllocationPtr allocation = device::allocation_at(Address(pointer));
  for (unsigned index = 0; index < count; ++index)
    read_attribute(data[index], attributes[index], Address(pointer), allocation.get());
}

void set_attribute(const unsigned* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  device::AllocationRecord* const record = device::find_record(known(pointer)->address);
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && record != nullptr, "that attribute cannot be set");
  record->synchronous = need(value) != 0;
}

void get_range(CUdeviceptr* base, std::size_t* size, CUdeviceptr pointer) {
  device::current_context();
  const memory::AllocationPtr allocation = known(pointer, Status::kSymbolNotFound);
  give(base, allocation->address.value());
  give(size, allocation->size);
}

}  // namespace

void list_driver_pointers(Table& table) {
  table.add<get_attribute, "cuPointerGetAttribute">();
  table.add<get_attributes, "cuPointerGetAttributes">();
  table.add<set_attribute, "cuPointerSetAttribute">();
  table.add<get_range, "cuMemGetAddressRange_v2">();
}

}  // namespace margay::api
