#include "card/attributes.h"

#include <utility>

#include "base/lanes.h"

namespace margay::card {
namespace {

constexpr NamedAttribute kSettable[] = {
    {"cudaDevAttrTotalConstantMemory", 9},
    {"cudaDevAttrMaxPitch", 11},
    {"cudaDevAttrTextureAlignment", attribute::kTextureAlignment},
    {"cudaDevAttrGpuOverlap", 15},
    {"cudaDevAttrIntegrated", 18},
    {"cudaDevAttrCanMapHostMemory", 19},
    {"cudaDevAttrComputeMode", 20},
    {"cudaDevAttrMaxTexture1DWidth", 21},
    {"cudaDevAttrMaxTexture2DWidth", 22},
    {"cudaDevAttrMaxTexture2DHeight", 23},
    {"cudaDevAttrMaxTexture3DWidth", 24},
    {"cudaDevAttrMaxTexture3DHeight", 25},
    {"cudaDevAttrMaxTexture3DDepth", 26},
    {"cudaDevAttrMaxTexture2DLayeredWidth", 27},
    {"cudaDevAttrMaxTexture2DLayeredHeight", 28},
    {"cudaDevAttrMaxTexture2DLayeredLayers", 29},
    {"cudaDevAttrSurfaceAlignment", 30},
    {"cudaDevAttrConcurrentKernels", 31},
    {"cudaDevAttrEccEnabled", 32},
    {"cudaDevAttrPciBusId", attribute::kPciBusId},
    {"cudaDevAttrPciDeviceId", 34},
    {"cudaDevAttrAsyncEngineCount", 40},
    {"cudaDevAttrUnifiedAddressing", 41},
    {"cudaDevAttrMaxTexture1DLayeredWidth", 42},
    {"cudaDevAttrMaxTexture1DLayeredLayers", 43},
    {"cudaDevAttrMaxTexture2DGatherWidth", 45},
    {"cudaDevAttrMaxTexture2DGatherHeight", 46},
    {"cudaDevAttrMaxTexture3DWidthAlt", 47},
    {"cudaDevAttrMaxTexture3DHeightAlt", 48},
    {"cudaDevAttrMaxTexture3DDepthAlt", 49},
    {"cudaDevAttrPciDomainId", 50},
    {"cudaDevAttrTexturePitchAlignment", attribute::kTexturePitchAlignment},
    {"cudaDevAttrMaxTextureCubemapWidth", 52},
    {"cudaDevAttrMaxTextureCubemapLayeredWidth", 53},
    {"cudaDevAttrMaxTextureCubemapLayeredLayers", 54},
    {"cudaDevAttrMaxSurface1DWidth", 55},
    {"cudaDevAttrMaxSurface2DWidth", 56},
    {"cudaDevAttrMaxSurface2DHeight", 57},
    {"cudaDevAttrMaxSurface3DWidth", 58},
    {"cudaDevAttrMaxSurface3DHeight", 59},
    {"cudaDevAttrMaxSurface3DDepth", 60},
    {"cudaDevAttrMaxSurface1DLayeredWidth", 61},
    {"cudaDevAttrMaxSurface1DLayeredLayers", 62},
    {"cudaDevAttrMaxSurface2DLayeredWidth", 63},
    {"cudaDevAttrMaxSurface2DLayeredHeight", 64},
    {"cudaDevAttrMaxSurface2DLayeredLayers", 65},
    {"cudaDevAttrMaxSurfaceCubemapWidth", 66},
    {"cudaDevAttrMaxSurfaceCubemapLayeredWidth", 67},
    {"cudaDevAttrMaxSurfaceCubemapLayeredLayers", 68},
    {"cudaDevAttrMaxTexture1DLinearWidth", attribute::kMaxTexture1DLinearWidth},
    {"cudaDevAttrMaxTexture2DLinearWidth", attribute::kMaxTexture2DLinearWidth},
    {"cudaDevAttrMaxTexture2DLinearHeight", attribute::kMaxTexture2DLinearHeight},
    {"cudaDevAttrMaxTexture2DLinearPitch", attribute::kMaxTexture2DLinearPitch},
    {"cudaDevAttrMaxTexture2DMipmappedWidth", 73},
    {"cudaDevAttrMaxTexture2DMipmappedHeight", 74},
    {"cudaDevAttrMaxTexture1DMipmappedWidth", 77},
    {"cudaDevAttrStreamPrioritiesSupported", 78},
    {"cudaDevAttrGlobalL1CacheSupported", 79},
    {"cudaDevAttrLocalL1CacheSupported", 80},
    {"cudaDevAttrManagedMemory", 83},
    {"cudaDevAttrIsMultiGpuBoard", 84},
    {"cudaDevAttrMultiGpuBoardGroupID", 85},
    {"cudaDevAttrSingleToDoublePrecisionPerfRatio", attribute::kSingleToDoublePrecisionPerfRatio},
    {"cudaDevAttrConcurrentManagedAccess", 89},
    {"cudaDevAttrComputePreemptionSupported", 90},
    {"cudaDevAttrCanUseHostPointerForRegisteredMem", 91},
    {"cudaDevAttrHostRegisterSupported", 99},
    {"cudaDevAttrMaxPersistingL2CacheSize", attribute::kMaxPersistingL2CacheSize},
    {"cudaDevAttrMaxAccessPolicyWindowSize", 109},
    {"cudaDevAttrHostRegisterReadOnlySupported", 113},
    {"cudaDevAttrMemoryPoolsSupported", attribute::kMemoryPoolsSupported},
    {"cudaDevAttrMemSyncDomainCount", 126},
    {"cudaDevAttrNumaConfig", 130},
    {"cudaDevAttrNumaId", 131},
    {"cudaDevAttrHostNumaId", 134},
    {"cudaDevAttrGpuPciDeviceId", 139},
    {"cudaDevAttrGpuPciSubsystemId", 140},
};

// One group of features a line.
constexpr int kLacking[] = {
    86,  88,  100, 101, 147,            // access to pageable memory, and atomics that are native to the host
    92,  93,  94,                       // the first version of stream memory operations
    98,  110, 116, 117, 118, 124, 146,  // GPUDirect RDMA and dma-buf
    103, 104, 105, 119, 125, 128, 143,  // sharing memory and events between processes
    107, 136, 137,                      // compressed memory
    112, 121,                           // sparse and deferred arrays
    114, 135, 138,                      // graphics interop
    132,                                // multicast
    141, 145,                           // mappings of host memory
    129,                                // unified function pointers
};

}  // namespace

std::span<const NamedAttribute> settable_attributes() {
  return kSettable;
}

void derive_attributes(Card& card) {
  const unsigned has_pools = card.attributes[attribute::kMemoryPoolsSupported];
  const std::pair<int, unsigned> derived[] = {
      {1, card.threads_per_block},                 // MaxThreadsPerBlock
      {2, card.max_block.x},                       // MaxBlockDimX
      {3, card.max_block.y},                       // MaxBlockDimY
      {4, card.max_block.z},                       // MaxBlockDimZ
      {5, card.max_grid.x},                        // MaxGridDimX
      {6, card.max_grid.y},                        // MaxGridDimY
      {7, card.max_grid.z},                        // MaxGridDimZ
      {8, card.shared_per_block},                  // MaxSharedMemoryPerBlock
      {10, kWarpSize},                             // WarpSize
      {12, card.registers_per_block},              // MaxRegistersPerBlock
      {13, card.clock_khz},                        // ClockRate
      {16, card.multiprocessors},                  // MultiProcessorCount
      {17, card.platform.watchdog_seconds > 0},    // KernelExecTimeout
      {35, card.platform.driver == Driver::kTcc},  // TccDriver
      {36, card.memory_clock_khz},                 // MemoryClockRate
      {37, card.memory_bus_bits},                  // GlobalMemoryBusWidth
      {38, card.l2_bytes},                         // L2CacheSize
      {39, card.threads_per_multiprocessor},       // MaxThreadsPerMultiProcessor
      {75, card.capability / 10},                  // ComputeCapabilityMajor
      {76, card.capability % 10},                  // ComputeCapabilityMinor
      {127, card.capability >= 90},                // TensorMapAccessSupported
      {81, card.shared_per_multiprocessor},        // MaxSharedMemoryPerMultiprocessor
      {82, card.registers_per_multiprocessor},     // MaxRegistersPerMultiprocessor
      {95, card.cooperative_launch},               // CooperativeLaunch
      {96, card.cooperative_multi_device_launch},  // CooperativeMultiDeviceLaunch
      {97, card.shared_per_block_optin},           // MaxSharedMemoryPerBlockOptin
      {106, card.blocks_per_multiprocessor},       // MaxBlocksPerMultiprocessor
      {111, card.reserved_shared_per_block},       // ReservedSharedMemoryPerBlock
      {120, card.clusters},                        // ClusterLaunch
      {133, card.platform.mps},                    // MpsEnabled
      {102, card.capability >= 60},                // VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
      {122, card.capability >= 70},                // CAN_USE_64_BIT_STREAM_MEM_OPS
      {123, card.capability >= 70},                // CAN_USE_STREAM_WAIT_VALUE_NOR
      {142, has_pools},                            // HostNumaMemoryPoolsSupported
      {144, has_pools},                            // HostMemoryPoolsSupported
  };
  for (const auto& [id, value] : derived) card.attributes[id] = static_cast<int>(value);
  for (const int id : kLacking) card.attributes[id] = 0;
}

}  // namespace margay::card
