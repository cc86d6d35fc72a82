// Uses of the runtime that one GPU cannot record, picked by the first argument. Builds with CUDA 12 and 13.
// flags: -rdc=true -Wno-deprecated-declarations
#include <cooperative_groups.h>

#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace cg = cooperative_groups;

#define CHECK(call) check((call), __LINE__)
static void check(cudaError_t status, int line) {
  if (status == cudaSuccess) return;
  printf("line %d: %s\n", line, cudaGetErrorName(status));
  exit(1);
}

__device__ int per_device = 1;
__managed__ int shared_by_all = 0;

__global__ void add(int* value, int amount) { *value += amount; }
__global__ void count_visit() { shared_by_all += per_device; }

static int read(const int* device) {
  int value;
  CHECK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault));
  return value;
}

static void peers() {
  int *cells[2], count, can;
  cudaStream_t streams[2];
  cudaEvent_t copied;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaDeviceCanAccessPeer(&can, 0, 1));
  for (int device : {0, 1}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMalloc(&cells[device], sizeof(int)));
    CHECK(cudaMemset(cells[device], 0, sizeof(int)));
    CHECK(cudaStreamCreate(&streams[device]));
    CHECK(cudaDeviceEnablePeerAccess(1 - device, 0));
    const int weight = 10;
    if (device == 1) CHECK(cudaMemcpyToSymbol(per_device, &weight, sizeof weight));
    count_visit<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
  }
  add<<<1, 1>>>(cells[1], 5);
  CHECK(cudaMemcpyPeer(cells[0], 0, cells[1], 1, sizeof(int)));
  CHECK(cudaSetDevice(0));
  add<<<1, 1, 0, streams[0]>>>(cells[0], 20);
  CHECK(cudaMemcpyPeerAsync(cells[1], 1, cells[0], 0, sizeof(int), streams[0]));
  CHECK(cudaEventCreate(&copied));
  CHECK(cudaEventRecord(copied, streams[0]));
  add<<<1, 1, 0, streams[1]>>>(cells[0], 1000);
  const char* foreign = cudaGetErrorName(cudaGetLastError());
  CHECK(cudaSetDevice(1));
  CHECK(cudaStreamWaitEvent(streams[1], copied));
  add<<<1, 1, 0, streams[1]>>>(cells[0], 100);
  cudaPointerAttributes attributes;
  CHECK(cudaPointerGetAttributes(&attributes, cells[1]));
  const int first = read(cells[0]), second = read(cells[1]);
  printf("%d devices, peers %d, visits %d, cells %d %d, owner %d, %s\n", count, can, shared_by_all, first, second,
         attributes.device, foreign);
  for (int* cell : cells) CHECK(cudaFree(cell));
}

static void fault_on_one_device() {
  add<<<1, 1>>>(nullptr, 1);
  const char* faulted = cudaGetErrorName(cudaDeviceSynchronize());
  CHECK(cudaSetDevice(1));
  count_visit<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaSetDevice(0));
  CHECK(cudaDeviceReset());
  count_visit<<<1, 1>>>();
  printf("%s, then %s, visits %d\n", faulted, cudaGetErrorName(cudaGetLastError()), shared_by_all);
}

static void fault_at_launch() {
  add<<<1, 1>>>(nullptr, 1);
  puts(cudaGetErrorName(cudaGetLastError()));
}

static void load(const char* path) {
#if CUDART_VERSION >= 13000
  cudaLibrary_t library;
  puts(cudaGetErrorName(cudaLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0)));
#endif
}

static void use_after_free_async() {
  int* cell;
  CHECK(cudaMallocAsync(&cell, sizeof(int), nullptr));
  CHECK(cudaFreeAsync(cell, nullptr));
  add<<<1, 1>>>(cell, 1);
  cudaDeviceSynchronize();
}

static void backlog() {
  int* cell;
  CHECK(cudaMalloc(&cell, sizeof(int)));
  CHECK(cudaMemset(cell, 0, sizeof(int)));
  for (int launch = 0; launch < 300000; ++launch) add<<<1, 1>>>(cell, 1);
  const int total = read(cell);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%d %ld\n", total, usage.ru_maxrss / 1024);
}

// The calls whose parameters or structures differ between the versions.
static void versions() {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  int *cell, version, place;
  CHECK(cudaRuntimeGetVersion(&version));
  CHECK(cudaMallocManaged(&cell, sizeof(int)));
  *cell = 1;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  size_t edges;
  CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  for (int amount : {2, 4}) add<<<1, 1, 0, cudaStreamPerThread>>>(cell, amount);
  CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
#if CUDART_VERSION < 13000
  if (properties.clockRate != 1980000 || !properties.cooperativeMultiDeviceLaunch) exit(1);
  CHECK(cudaMemPrefetchAsync(cell, sizeof(int), cudaCpuDeviceId));
  CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, &edges));
#else
  CHECK(cudaMemPrefetchAsync(cell, sizeof(int), {cudaMemLocationTypeHost}, 0));
  CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
#endif
  CHECK(cudaMemRangeGetAttribute(&place, sizeof place, cudaMemRangeAttributeLastPrefetchLocation, cell, sizeof(int)));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, nullptr));
  add<<<1, 1025>>>(cell, 1);
  const char* refused = cudaGetErrorName(cudaGetLastError());
  printf("CUDA %d: %d multiprocessors, %zu shared, clusters %d, place %d, %zu edge, cell %d, %s\n", version / 1000,
         properties.multiProcessorCount, properties.sharedMemPerBlockOptin, properties.clusterLaunch, place, edges,
         read(cell), refused);
  CHECK(cudaFree(cell));
}

// Two branches of a graph with no edge between them.
static void graph_race() {
  int *cell, amount = 1;
  CHECK(cudaMalloc(&cell, sizeof(int)));
  CHECK(cudaMemset(cell, 0, sizeof(int)));
  void* arguments[] = {&cell, &amount};
  const cudaKernelNodeParams launch = {reinterpret_cast<void*>(add), 1, 1, 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  CHECK(cudaGraphCreate(&graph, 0));
  for (int branch = 0; branch < 2; ++branch) CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaFree(cell));
}

#if CUDART_VERSION < 13000
// Each thread passes its rank to its opposite, which is in the other grid.
__global__ void mirror(int* sent, int* received) {
  const cg::multi_grid_group all = cg::this_multi_grid();
  for (int round = 0; round < 3; ++round) {
    sent[all.thread_rank()] = all.thread_rank() + round * all.num_grids() + all.grid_rank();
    all.sync();
    received[all.thread_rank()] = sent[all.size() - 1 - all.thread_rank()];
    all.sync();
  }
}

static void multi_grid() {
  constexpr int kThreads = 2 * 6 * 64;
  int *sent, *received;
  CHECK(cudaMallocManaged(&sent, kThreads * sizeof(int)));
  CHECK(cudaMallocManaged(&received, kThreads * sizeof(int)));
  void* arguments[] = {&sent, &received};
  std::vector<cudaLaunchParams> launches(2, {reinterpret_cast<void*>(mirror), dim3(3, 2), dim3(32, 2), arguments});
  for (int device : {0, 1}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaStreamCreate(&launches[device].stream));
  }
  CHECK(cudaLaunchCooperativeKernelMultiDevice(launches.data(), 2));
  CHECK(cudaStreamSynchronize(launches[0].stream));
  printf("%d %d\n", received[0], received[kThreads - 1]);
  CHECK(cudaFree(sent));
  CHECK(cudaFree(received));
}
#endif

int main(int, char** arguments) {
  const std::string scene = arguments[1];
  if (scene == "peers") peers();
  if (scene == "fault") fault_on_one_device();
  if (scene == "launch-fault") fault_at_launch();
  if (scene == "load") load(arguments[2]);
  if (scene == "freed") use_after_free_async();
  if (scene == "backlog") backlog();
  if (scene == "versions") versions();
  if (scene == "graph-race") graph_race();
#if CUDART_VERSION < 13000
  if (scene == "multi-grid") multi_grid();
#endif
}
