// cudaDeviceProp. After its first few members it is a row of device attributes, of which each version has its own.
#include <cstring>

#include "api/common/devices.h"
#include "api/lists.h"

namespace margay::api {
namespace {

// The runtime's header no longer names these.
constexpr cudaDeviceAttr kMultiDeviceLaunch = cudaDevAttrReserved96;
constexpr cudaDeviceAttr kUnifiedFunctionPointers = cudaDevAttrReserved129;

constexpr std::size_t kInt = sizeof(int);
constexpr std::size_t kSize = sizeof(std::size_t);
constexpr std::size_t kBytesIn12 = 1032;

struct Member {
  cudaDeviceAttr attribute;
  std::size_t bytes;
  Cudart version = Cudart::kAny;
};

// From sharedMemPerBlock on, in order.
constexpr Member kMembers[] = {
    {cudaDevAttrMaxSharedMemoryPerBlock, kSize},
    {cudaDevAttrMaxRegistersPerBlock, kInt},
    {cudaDevAttrWarpSize, kInt},
    {cudaDevAttrMaxPitch, kSize},
    {cudaDevAttrMaxThreadsPerBlock, kInt},
    {cudaDevAttrMaxBlockDimX, kInt},
    {cudaDevAttrMaxBlockDimY, kInt},
    {cudaDevAttrMaxBlockDimZ, kInt},
    {cudaDevAttrMaxGridDimX, kInt},
    {cudaDevAttrMaxGridDimY, kInt},
    {cudaDevAttrMaxGridDimZ, kInt},
    {cudaDevAttrClockRate, kInt, Cudart::k12},
    {cudaDevAttrTotalConstantMemory, kSize},
    {cudaDevAttrComputeCapabilityMajor, kInt},
    {cudaDevAttrComputeCapabilityMinor, kInt},
    {cudaDevAttrTextureAlignment, kSize},
    {cudaDevAttrTexturePitchAlignment, kSize},
    {cudaDevAttrGpuOverlap, kInt, Cudart::k12},
    {cudaDevAttrMultiProcessorCount, kInt},
    {cudaDevAttrKernelExecTimeout, kInt, Cudart::k12},
    {cudaDevAttrIntegrated, kInt},
    {cudaDevAttrCanMapHostMemory, kInt},
    {cudaDevAttrComputeMode, kInt, Cudart::k12},
    {cudaDevAttrMaxTexture1DWidth, kInt},
    {cudaDevAttrMaxTexture1DMipmappedWidth, kInt},
    {cudaDevAttrMaxTexture1DLinearWidth, kInt, Cudart::k12},
    {cudaDevAttrMaxTexture2DWidth, kInt},
    {cudaDevAttrMaxTexture2DHeight, kInt},
    {cudaDevAttrMaxTexture2DMipmappedWidth, kInt},
    {cudaDevAttrMaxTexture2DMipmappedHeight, kInt},
    {cudaDevAttrMaxTexture2DLinearWidth, kInt},
    {cudaDevAttrMaxTexture2DLinearHeight, kInt},
    {cudaDevAttrMaxTexture2DLinearPitch, kInt},
    {cudaDevAttrMaxTexture2DGatherWidth, kInt},
    {cudaDevAttrMaxTexture2DGatherHeight, kInt},
    {cudaDevAttrMaxTexture3DWidth, kInt},
    {cudaDevAttrMaxTexture3DHeight, kInt},
    {cudaDevAttrMaxTexture3DDepth, kInt},
    {cudaDevAttrMaxTexture3DWidthAlt, kInt},
    {cudaDevAttrMaxTexture3DHeightAlt, kInt},
    {cudaDevAttrMaxTexture3DDepthAlt, kInt},
    {cudaDevAttrMaxTextureCubemapWidth, kInt},
    {cudaDevAttrMaxTexture1DLayeredWidth, kInt},
    {cudaDevAttrMaxTexture1DLayeredLayers, kInt},
    {cudaDevAttrMaxTexture2DLayeredWidth, kInt},
    {cudaDevAttrMaxTexture2DLayeredHeight, kInt},
    {cudaDevAttrMaxTexture2DLayeredLayers, kInt},
    {cudaDevAttrMaxTextureCubemapLayeredWidth, kInt},
    {cudaDevAttrMaxTextureCubemapLayeredLayers, kInt},
    {cudaDevAttrMaxSurface1DWidth, kInt},
    {cudaDevAttrMaxSurface2DWidth, kInt},
    {cudaDevAttrMaxSurface2DHeight, kInt},
    {cudaDevAttrMaxSurface3DWidth, kInt},
    {cudaDevAttrMaxSurface3DHeight, kInt},
    {cudaDevAttrMaxSurface3DDepth, kInt},
    {cudaDevAttrMaxSurface1DLayeredWidth, kInt},
    {cudaDevAttrMaxSurface1DLayeredLayers, kInt},
    {cudaDevAttrMaxSurface2DLayeredWidth, kInt},
    {cudaDevAttrMaxSurface2DLayeredHeight, kInt},
    {cudaDevAttrMaxSurface2DLayeredLayers, kInt},
    {cudaDevAttrMaxSurfaceCubemapWidth, kInt},
    {cudaDevAttrMaxSurfaceCubemapLayeredWidth, kInt},
    {cudaDevAttrMaxSurfaceCubemapLayeredLayers, kInt},
    {cudaDevAttrSurfaceAlignment, kSize},
    {cudaDevAttrConcurrentKernels, kInt},
    {cudaDevAttrEccEnabled, kInt},
    {cudaDevAttrPciBusId, kInt},
    {cudaDevAttrPciDeviceId, kInt},
    {cudaDevAttrPciDomainId, kInt},
    {cudaDevAttrTccDriver, kInt},
    {cudaDevAttrAsyncEngineCount, kInt},
    {cudaDevAttrUnifiedAddressing, kInt},
    {cudaDevAttrMemoryClockRate, kInt, Cudart::k12},
    {cudaDevAttrGlobalMemoryBusWidth, kInt},
    {cudaDevAttrL2CacheSize, kInt},
    {cudaDevAttrMaxPersistingL2CacheSize, kInt},
    {cudaDevAttrMaxThreadsPerMultiProcessor, kInt},
    {cudaDevAttrStreamPrioritiesSupported, kInt},
    {cudaDevAttrGlobalL1CacheSupported, kInt},
    {cudaDevAttrLocalL1CacheSupported, kInt},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, kSize},
    {cudaDevAttrMaxRegistersPerMultiprocessor, kInt},
    {cudaDevAttrManagedMemory, kInt},
    {cudaDevAttrIsMultiGpuBoard, kInt},
    {cudaDevAttrMultiGpuBoardGroupID, kInt},
    {cudaDevAttrHostNativeAtomicSupported, kInt},
    {cudaDevAttrSingleToDoublePrecisionPerfRatio, kInt, Cudart::k12},
    {cudaDevAttrPageableMemoryAccess, kInt},
    {cudaDevAttrConcurrentManagedAccess, kInt},
    {cudaDevAttrComputePreemptionSupported, kInt},
    {cudaDevAttrCanUseHostPointerForRegisteredMem, kInt},
    {cudaDevAttrCooperativeLaunch, kInt},
    {kMultiDeviceLaunch, kInt, Cudart::k12},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, kSize},
    {cudaDevAttrPageableMemoryAccessUsesHostPageTables, kInt},
    {cudaDevAttrDirectManagedMemAccessFromHost, kInt},
    {cudaDevAttrMaxBlocksPerMultiprocessor, kInt},
    {cudaDevAttrMaxAccessPolicyWindowSize, kInt},
    {cudaDevAttrReservedSharedMemoryPerBlock, kSize},
    {cudaDevAttrHostRegisterSupported, kInt},
    {cudaDevAttrSparseCudaArraySupported, kInt},
    {cudaDevAttrHostRegisterReadOnlySupported, kInt},
    {cudaDevAttrTimelineSemaphoreInteropSupported, kInt},
    {cudaDevAttrMemoryPoolsSupported, kInt},
    {cudaDevAttrGPUDirectRDMASupported, kInt},
    {cudaDevAttrGPUDirectRDMAFlushWritesOptions, kInt},
    {cudaDevAttrGPUDirectRDMAWritesOrdering, kInt},
    {cudaDevAttrMemoryPoolSupportedHandleTypes, kInt},
    {cudaDevAttrDeferredMappingCudaArraySupported, kInt},
    {cudaDevAttrIpcEventSupport, kInt},
    {cudaDevAttrClusterLaunch, kInt},
    {kUnifiedFunctionPointers, kInt},
    {cudaDevAttrNumaConfig, kInt, Cudart::k13},
    {cudaDevAttrNumaId, kInt, Cudart::k13},
    {cudaDevAttrMpsEnabled, kInt, Cudart::k13},
    {cudaDevAttrHostNumaId, kInt, Cudart::k13},
    {cudaDevAttrGpuPciDeviceId, kInt, Cudart::k13},
    {cudaDevAttrGpuPciSubsystemId, kInt, Cudart::k13},
    {cudaDevAttrHostNumaMultinodeIpcSupported, kInt, Cudart::k13},
};

// Calls `visit(member, offset)` for each member that the version has, and returns where the last one ends.
template <class Visit>
constexpr std::size_t lay_out(Cudart version, Visit visit) {
  std::size_t offset = offsetof(cudaDeviceProp, sharedMemPerBlock);
  for (const Member& member : kMembers) {
    if (member.version != Cudart::kAny && member.version != version) continue;
    offset = round_up(offset, member.bytes);
    visit(member, offset);
    offset += member.bytes;
  }
  return offset;
}

static_assert(lay_out(Cudart::k13, [](const Member&, std::size_t) {}) ==
              offsetof(cudaDeviceProp, hostNumaMultinodeIpcSupported) + kInt);

template <Cudart Version>
void get_properties(cudaDeviceProp* properties, int ordinal) {
  const device::Device& device = device::device_at(ordinal);
  std::memset(&need(properties), 0, Version == Cudart::k12 ? kBytesIn12 : sizeof(cudaDeviceProp));
  device.card().name.copy(properties->name, sizeof properties->name - 1);
  properties->uuid = cuda_uuid_of(device);
  properties->totalGlobalMem = device.card().memory_bytes;
  lay_out(Version, [&](const Member& member, std::size_t offset) {
    const std::int64_t value = device.attribute(member.attribute).value_or(0);
    std::memcpy(reinterpret_cast<char*>(properties) + offset, &value, member.bytes);
  });
}

}  // namespace

void list_runtime_properties(Table& table) {
  table.add<get_properties<Cudart::k12>, "cudaGetDeviceProperties_v2">(Cudart::k12);
  table.add<get_properties<Cudart::k13>, "cudaGetDeviceProperties">(Cudart::k13);
}

}  // namespace margay::api
