// Prints the margay profile of a real card:
//
//   nvcc write_profile.cu -o write_profile && ./write_profile [DEVICE] > mine.toml
//
// It runs no kernel. Attributes are asked for by number, so that it builds with any toolkit from CUDA 11 on.
#include <cstdio>
#include <cstdlib>

namespace {

struct Named {
  const char* name;
  int id;
};

const Named kAttributes[] = {
    {"cudaDevAttrTotalConstantMemory", 9},
    {"cudaDevAttrMaxPitch", 11},
    {"cudaDevAttrTextureAlignment", 14},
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
    {"cudaDevAttrPciBusId", 33},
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
    {"cudaDevAttrTexturePitchAlignment", 51},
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
    {"cudaDevAttrMaxTexture1DLinearWidth", 69},
    {"cudaDevAttrMaxTexture2DLinearWidth", 70},
    {"cudaDevAttrMaxTexture2DLinearHeight", 71},
    {"cudaDevAttrMaxTexture2DLinearPitch", 72},
    {"cudaDevAttrMaxTexture2DMipmappedWidth", 73},
    {"cudaDevAttrMaxTexture2DMipmappedHeight", 74},
    {"cudaDevAttrMaxTexture1DMipmappedWidth", 77},
    {"cudaDevAttrStreamPrioritiesSupported", 78},
    {"cudaDevAttrGlobalL1CacheSupported", 79},
    {"cudaDevAttrLocalL1CacheSupported", 80},
    {"cudaDevAttrManagedMemory", 83},
    {"cudaDevAttrIsMultiGpuBoard", 84},
    {"cudaDevAttrMultiGpuBoardGroupID", 85},
    {"cudaDevAttrSingleToDoublePrecisionPerfRatio", 87},
    {"cudaDevAttrConcurrentManagedAccess", 89},
    {"cudaDevAttrComputePreemptionSupported", 90},
    {"cudaDevAttrCanUseHostPointerForRegisteredMem", 91},
    {"cudaDevAttrHostRegisterSupported", 99},
    {"cudaDevAttrMaxPersistingL2CacheSize", 108},
    {"cudaDevAttrMaxAccessPolicyWindowSize", 109},
    {"cudaDevAttrHostRegisterReadOnlySupported", 113},
    {"cudaDevAttrMemoryPoolsSupported", 115},
    {"cudaDevAttrMemSyncDomainCount", 126},
    {"cudaDevAttrNumaConfig", 130},
    {"cudaDevAttrNumaId", 131},
    {"cudaDevAttrHostNumaId", 134},
    {"cudaDevAttrGpuPciDeviceId", 139},
    {"cudaDevAttrGpuPciSubsystemId", 140},
};

// What no call tells, such as the shared-memory carveouts, comes from the built-in card of the nearest capability.
const Named kBases[] = {{"gtx770", 0}, {"gtx-titan", 35}, {"gtx1080", 50}, {"v100", 70}, {"rtx2080", 75}, {"a100", 80},
                        {"rtx4090", 86}, {"a100", 87}, {"rtx4090", 89}, {"h100", 90}, {"b200", 100},
                        {"rtx5090", 120}};

const Named kLimits[] = {{"stack_size", 0}, {"printf_fifo_size", 1}, {"malloc_heap_size", 2}, {"sync_depth", 3},
                         {"pending_launches", 4}, {"l2_fetch_granularity", 5}, {"persisting_l2_size", 6}};

constexpr int kClock = 13;
constexpr int kWatchdog = 17;
constexpr int kMemoryClock = 36;
constexpr int kMultiDeviceLaunch = 96;
constexpr int kClusterLaunch = 120;
constexpr int kMps = 133;

int device = 0;

bool ask(int id, int& value) { return cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(id), device) == cudaSuccess; }

// 0 for one that the toolkit or the driver does not know.
int attribute(int id) {
  int value = 0;
  return ask(id, value) ? value : 0;
}

const char* truth(bool value) { return value ? "true" : "false"; }

const char* driver_of(const cudaDeviceProp& card) {
#ifdef _WIN32
  return card.tccDriver ? "tcc" : "wddm";
#else
  return card.tccDriver ? "tcc" : "linux";
#endif
}

void print_card(const cudaDeviceProp& card) {
  const char* base = nullptr;
  for (const Named& candidate : kBases) {
    if (candidate.id <= card.major * 10 + card.minor) base = candidate.name;
  }
  std::printf("# Written by write_profile.cu on the card itself.\nformat = 1\nextends = \"%s\"\n\n", base);
  std::printf("name = \"%s\"\narchitecture = \"\"\nmeasured = true\n", card.name);
  std::printf("capability = \"%d.%d\"\nclock_khz = %d\n", card.major, card.minor, attribute(kClock));

  std::printf("\n[platform]\ndriver = \"%s\"\nmps = %s\n", driver_of(card), truth(attribute(kMps)));
  std::puts(attribute(kWatchdog) ? "watchdog_seconds = 2 # there is one; its length cannot be asked, and this is Windows' default"
                                 : "watchdog_seconds = 0");

  std::printf("\n[memory]\nbytes = %zu\nclock_khz = %d\n", card.totalGlobalMem, attribute(kMemoryClock));
  std::printf("bus_bits = %d\nl2_bytes = %d\n", card.memoryBusWidth, card.l2CacheSize);
}

void print_launch_limits(const cudaDeviceProp& card) {
  std::printf("\n[multiprocessor]\ncount = %d\nthreads = %d\n", card.multiProcessorCount, card.maxThreadsPerMultiProcessor);
  std::printf("blocks = %d\nregisters = %d\n", card.maxBlocksPerMultiProcessor, card.regsPerMultiprocessor);
  std::printf("shared_bytes = %zu\n", card.sharedMemPerMultiprocessor);

  const int* block = card.maxThreadsDim;
  const size_t optin = card.sharedMemPerBlockOptin > card.sharedMemPerBlock ? card.sharedMemPerBlockOptin : card.sharedMemPerBlock;
  std::printf("\n[block]\nthreads = %d\nmax_size = [%d, %d, %d]\n", card.maxThreadsPerBlock, block[0], block[1], block[2]);
  std::printf("registers = %d\nshared_bytes = %zu\n", card.regsPerBlock, card.sharedMemPerBlock);
  std::printf("shared_bytes_optin = %zu\nreserved_shared_bytes = %zu\n", optin, card.reservedSharedMemPerBlock);

  const int* grid = card.maxGridSize;
  std::printf("\n[grid]\nmax_size = [%d, %d, %d]\n", grid[0], grid[1], grid[2]);

  std::printf("\n[features]\ncooperative_launch = %s\n", truth(card.cooperativeLaunch));
  std::printf("cooperative_multi_device_launch = %s\n", truth(attribute(kMultiDeviceLaunch)));
  std::printf("clusters = %s\n", truth(attribute(kClusterLaunch)));
}

void print_limits_and_attributes() {
  std::puts("\n[limits]");
  for (const Named& limit : kLimits) {
    size_t value = 0;
    if (cudaDeviceGetLimit(&value, static_cast<cudaLimit>(limit.id)) == cudaSuccess) std::printf("%s = %zu\n", limit.name, value);
  }
  std::puts("\n[attributes]");
  for (const Named& known : kAttributes) {
    int value = 0;
    if (ask(known.id, value)) std::printf("%s = %d\n", known.name, value);
  }
}

}  // namespace

int main(int argc, char** argv) {
  char* rest = nullptr;
  if (argc > 1) device = static_cast<int>(std::strtol(argv[1], &rest, 10));
  if (argc > 2 || (rest != nullptr && (*rest != '\0' || rest == argv[1]))) {
    std::fprintf(stderr, "usage: %s [DEVICE NUMBER] > FILE.toml\n", argv[0]);
    return 2;
  }
  cudaDeviceProp card;
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&card, device);
  if (status != cudaSuccess) {
    std::fprintf(stderr, "cannot read device %d: %s\n", device, cudaGetErrorString(status));
    return 1;
  }
  print_card(card);
  print_launch_limits(card);
  print_limits_and_attributes();
}
