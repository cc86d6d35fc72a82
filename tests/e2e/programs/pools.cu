// Pools, permissions and mapped memory, used well or with the bug that the argument names at the line so marked.
#include <cuda.h>
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "../../../include/margay_pool.h"

constexpr int kCount = 32;
constexpr size_t kBytes = kCount * sizeof(int);
constexpr size_t kSlabBytes = 1 << 20;

static std::string mode;

__global__ void fill(int* out, int first) { out[first + int(threadIdx.x)] = 1; }  // the store

__global__ void decide(const int* in) {
  if (in[threadIdx.x] == 7) printf("seven\n");  // the branch
}

__global__ void bump(int* total) { atomicAdd(total, 1); }  // the atomic

__global__ void far_store(int* out, long long index) { out[index] = 1; }  // the far store

__global__ void wait_for_host(volatile int* flag) {
  while (*flag == 0) {}
}

static int* block_at(int* slab, int index, const char* name = nullptr, size_t bytes = kBytes) {
  margay_pool_allocate(slab + index, bytes, nullptr, name);  // handed out
  return slab + index;
}

// The host goes through many layouts before any kernel runs.
static void run_ahead(int* slab, int rounds) {
  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  if (rounds < 1000) wait_for_host<<<1, 1>>>(flag);
  for (int round = 0; round < rounds; ++round) {
    const int count = 1 + round % kCount;
    int* block = block_at(slab, round * 7 % 100, nullptr, count * sizeof(int));
    fill<<<1, count>>>(block, 0);
    decide<<<1, count>>>(block);
    margay_pool_free(block);
  }
  *static_cast<volatile int*>(flag) = 1;
  cudaFreeHost(flag);
}

static void replay_graph(int* slab) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  int* scratch = block_at(slab, 512);
  fill<<<1, kCount, 0, stream>>>(scratch, 0);
  margay_pool_free(scratch);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  int* result = block_at(slab, 512);
  cudaGraphLaunch(executable, stream);
  decide<<<1, kCount, 0, stream>>>(result);
}

static void use_header(int* slab, int rounds) {
  margay_pool_add(slab, kSlabBytes);
  if (mode == "ahead") return run_ahead(slab, rounds);
  int* first = block_at(slab, 0, "first");
  int* second = block_at(slab, kCount, "second");
  int* third = block_at(slab, 2 * kCount, "third");
  int host[3 * kCount] = {};
  if (mode == "into-neighbour") fill<<<1, kCount>>>(second, 1);
  if (mode == "into-gap") fill<<<1, kCount>>>(third, 1);
  if (mode == "from-base") fill<<<1, kCount>>>(first, kCount);
  if (mode == "never-handed-out") fill<<<1, kCount>>>(slab + 1000, 0);
  if (mode == "long-copy") cudaMemcpy(second, host, kBytes + 4, cudaMemcpyHostToDevice);  // the long copy
  if (mode == "graph") replay_graph(slab);
  if (mode == "nested" || mode == "header") {
    margay_pool_add(third, kBytes);
    int* inner = block_at(third, 0, "inner", kBytes / 2);
    fill<<<1, mode == "nested" ? kCount : kCount / 2>>>(inner, 0);
    margay_pool_free(inner);
  }
  if (mode == "header") {
    cudaMemset(slab, 0, kSlabBytes);
    cudaMemcpy(host, first, 2 * kBytes, cudaMemcpyDeviceToHost);
    decide<<<1, kCount>>>(block_at(slab, 1000));  // never handed out before, and so still zero
    fill<<<1, kCount>>>(second, -kCount);         // from the end of the first
    margay_pool_free(block_at(slab, 2000, "empty", 0));
    margay_pool_add(slab, kSlabBytes);
  }
  fill<<<1, kCount>>>(second, 0);
  margay_pool_free(second);  // given back
  if (mode == "after-free") fill<<<1, kCount>>>(second, 0);
  if (mode == "double-free") margay_pool_free(second);  // given back again
  if (mode == "leftovers") decide<<<1, kCount>>>(block_at(slab, kCount));
  margay_pool_free(third);
  margay_pool_free(first);
}

static void allow(nvtxMemPermissionsHandle_t table, const void* region, uint32_t flags) {
  const nvtxMemPermissionsAssignRegionDesc_t one{flags, NVTX_MEM_REGION_REF_TYPE_POINTER, {region}};
  const nvtxMemPermissionsAssignBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, 0, table, 1, sizeof one, &one};
  nvtxMemPermissionsAssign(nullptr, &batch);
}

static void name(const void* region, const char* text) {
  nvtxMemRegionNameDesc_t one{NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {region}};
  one.name.ascii = text;
  const nvtxMemRegionsNameBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, 0, 1, sizeof one, &one};
  nvtxMemRegionsName(nullptr, &batch);
}

static void use_nvtx(int* slab) {
  constexpr uint32_t kLinear = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  const nvtxMemVirtualRangeDesc_t whole{kSlabBytes, slab};
  const nvtxMemHeapDesc_t pool{NVTX_EXT_COMPATID_MEM, sizeof pool, 0, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR, kLinear,
                               sizeof whole, &whole};
  const nvtxMemHeapHandle_t heap = nvtxMemHeapRegister(nullptr, &pool);
  int* block = slab + 64;
  nvtxMemVirtualRangeDesc_t range{kBytes, block};
  nvtxMemRegionRef_t handle{};
  const nvtxMemRegionsRegisterBatch_t taken{NVTX_EXT_COMPATID_MEM, sizeof taken, kLinear, heap, 1, sizeof range, &range,
                                            &handle.handle};
  nvtxMemRegionsRegister(nullptr, &taken);
  name(block, "weights");
  fill<<<1, kCount>>>(block, 0);

  range.size = mode == "nvtx-shrunk" ? kBytes / 2 : 2 * kBytes;
  const nvtxMemRegionsResizeBatch_t resized{NVTX_EXT_COMPATID_MEM, sizeof resized, kLinear, 1, sizeof range, &range};
  nvtxMemRegionsResize(nullptr, &resized);
  fill<<<1, mode == "nvtx-shrunk" ? kCount : 2 * kCount>>>(block, 0);
  if (mode == "nvtx-shrunk") return;

  allow(nvtxMemCudaGetProcessWidePermissions(nullptr), block, NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ);
  decide<<<1, kCount>>>(block);
  if (mode == "nvtx-read-only") fill<<<1, kCount>>>(block, 0);
  allow(nvtxMemCudaGetDeviceWidePermissions(nullptr, 0), block, NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE);
  fill<<<1, kCount>>>(block, 0);
  if (mode == "nvtx-atomic") bump<<<1, 1>>>(block);

  int* plain = nullptr;
  cudaMalloc(&plain, kBytes);
  name(plain, "plain");
  const nvtxMemPermissionsHandle_t own = nvtxMemPermissionsCreate(nullptr, 0);
  allow(own, block, NVTX_MEM_PERMISSIONS_REGION_FLAGS_ATOMIC);
  nvtxMemPermissionsBind(nullptr, own, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CUDA_STREAM,
                         NVTX_MEM_PERMISSIONS_BIND_FLAGS_STRICT_WRITE);
  bump<<<1, 1>>>(block);
  if (mode == "nvtx-strict") fill<<<1, kCount>>>(plain, 0);
  nvtxMemPermissionsUnbind(nullptr, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CUDA_STREAM);
  nvtxMemPermissionsDestroy(nullptr, own);
  fill<<<1, kCount>>>(plain, 0);
  cudaFree(plain);

  const nvtxMemRegionsUnregisterBatch_t freed{NVTX_EXT_COMPATID_MEM, sizeof freed, NVTX_MEM_REGION_REF_TYPE_HANDLE, 1,
                                              sizeof handle, &handle};
  nvtxMemRegionsUnregister(nullptr, &freed);
  nvtxMemRegionsRegister(nullptr, &taken);
  const nvtxMemMarkInitializedBatch_t set{NVTX_EXT_COMPATID_MEM, sizeof set, kLinear, 1, sizeof range, &range};
  if (mode != "nvtx-leftovers") nvtxMemCudaMarkInitialized(nullptr, nullptr, 0, &set);
  decide<<<1, kCount>>>(block);
  nvtxMemHeapReset(nullptr, heap);
  if (mode == "nvtx-reset") fill<<<1, kCount>>>(block, 0);
  nvtxMemHeapUnregister(nullptr, heap);
  fill<<<1, kCount>>>(slab, 5000);
}

// So that the program needs no driver library to link.
#define DRIVER(function) \
  [] { \
    void* address = nullptr; \
    cudaGetDriverEntryPointByVersion(#function, &address, 12000, cudaEnableDefault); \
    return reinterpret_cast<decltype(&function)>(address); \
  }()

static void use_mappings() {
  constexpr size_t kPiece = 2 << 20;
  constexpr int kPieceCount = kPiece / sizeof(int);
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory[2];
  for (auto& handle : memory) DRIVER(cuMemCreate)(&handle, kPiece, &properties, 0);
  CUdeviceptr range, alias;
  DRIVER(cuMemAddressReserve)(&range, 4 * kPiece, 0, 0, 0);
  DRIVER(cuMemAddressReserve)(&alias, kPiece, 0, 0, 0);
  const auto map = [&](CUdeviceptr address, int index) {
    DRIVER(cuMemMap)(address, kPiece, 0, memory[index], 0);
    DRIVER(cuMemSetAccess)(address, kPiece, &access, 1);
    return reinterpret_cast<int*>(address);
  };

  int* data = map(range, 0);
  fill<<<1, kCount>>>(data, 0);
  map(range + kPiece, 1);
  decide<<<1, kCount>>>(data);
  if (mode == "mapped-unset") decide<<<1, kCount>>>(data + kPieceCount);
  int* again = map(alias, 1);
  fill<<<1, kCount>>>(again, 0);
  decide<<<1, kCount>>>(data + kPieceCount);
  map(range + 3 * kPiece, 0);
  far_store<<<1, 1>>>(data, mode == "mapped-stray" ? again - data : 3 * kPieceCount);
  cudaDeviceSynchronize();

  DRIVER(cuMemUnmap)(range, 2 * kPiece);
  DRIVER(cuMemUnmap)(range + 3 * kPiece, kPiece);
  DRIVER(cuMemUnmap)(alias, kPiece);
  for (const auto handle : memory) DRIVER(cuMemRelease)(handle);
}

int main(int count, char** words) {
  mode = words[1];
  int* slab = nullptr;
  cudaMalloc(&slab, kSlabBytes);
  if (mode.find("nvtx") == 0) {
    use_nvtx(slab);
  } else if (mode.find("mapped") == 0) {
    use_mappings();
  } else {
    use_header(slab, count > 2 ? atoi(words[2]) : 200);
  }
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  cudaFree(slab);
}
