// What each call returns in each situation that restricts calls. A capture has two columns: the call, and its end.
// flags: -lcuda
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

__global__ void idle() {}
__global__ void fault() { *(volatile int*)16 = 1; }
__device__ int symbol;

static const char ptx[] = ".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 v;\n.visible .entry k() { ret; }\n";
static const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
static const cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
alignas(4096) static char pages[3][4096];

// `s` is the stream that is captured. What a call destroys is a spare.
static cudaStream_t s, other, spare_stream, new_stream;
static cudaEvent_t done, event, spare_event, new_event;
static cudaGraph_t graph, spare_graph, new_graph;
static cudaGraphExec_t executable, spare_executable, new_executable;
static cudaArray_t array, spare_array, new_array;
static cudaTextureObject_t spare_texture, new_texture;
static cudaMemPool_t pool;
static cudaResourceDesc resource;
static cudaTextureDesc sampler;
static CUcontext context, any_context;
static CUmodule module, spare_module, new_module;
static CUfunction function, any_function;
static void *memory, *managed, *pinned, *spare[5], *p;
static CUdeviceptr address;
static int i, j;
static unsigned u;
static float ms;
static size_t a, b;
static unsigned long long id;
static cudaDeviceProp properties;
static cudaFuncAttributes attributes;
static cudaPointerAttributes pointer;
static cudaStreamCaptureStatus status;
static cudaGraphExecUpdateResultInfo update;
static cudaGraphNode_t node;

static void set_up() {
  for (cudaStream_t* each : {&s, &other, &spare_stream}) cudaStreamCreateWithFlags(each, cudaStreamNonBlocking);
  for (cudaEvent_t* each : {&done, &event, &spare_event}) cudaEventCreate(each);
  for (cudaGraph_t* each : {&graph, &spare_graph}) cudaGraphCreate(each, 0);
  for (cudaGraphExec_t* each : {&executable, &spare_executable}) cudaGraphInstantiate(each, graph);
  for (cudaArray_t* each : {&array, &spare_array}) cudaMallocArray(each, &format, 4, 4);
  for (CUmodule* each : {&module, &spare_module}) cuModuleLoadData(each, ptx);
  for (void** each : {&memory, &spare[0], &spare[1]}) cudaMalloc(each, 256);
  for (void** each : {&pinned, &spare[2]}) cudaMallocHost(each, 256);
  cudaMallocAsync(&spare[3], 256, other);
  cudaMallocManaged(&managed, 256);
  cudaHostRegister(pages[0], 4096, 0);
  resource.res.array.array = array;
  cudaCreateTextureObject(&spare_texture, &resource, &sampler, nullptr);
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cuModuleGetFunction(&function, module, "k");
  cuCtxGetCurrent(&context);
  cudaEventRecord(done, other);
  cudaGetSymbolAddress(&p, symbol);
  idle<<<1, 1>>>();
  cudaDeviceSynchronize();
}

struct Call { const char* text; int (*make)(); };
#define CALL(...) {#__VA_ARGS__, [] { return (int)(__VA_ARGS__); }}
static const Call calls[] = {
    CALL(cudaGetDeviceCount(&i)),
    CALL(cudaGetDevice(&i)),
    CALL(cudaGetDeviceProperties(&properties, 0)),
    CALL(cudaDeviceGetAttribute(&i, cudaDevAttrWarpSize, 0)),
    CALL(cudaDriverGetVersion(&i)),
    CALL(cudaRuntimeGetVersion(&i)),
    CALL(cudaGetDeviceFlags(&u)),
    CALL(cudaDeviceGetLimit(&a, cudaLimitStackSize)),
    CALL(cudaDeviceSetLimit(cudaLimitStackSize, 1024)),
    CALL(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone)),
    CALL(cudaDeviceGetStreamPriorityRange(&i, &j)),
    CALL(cudaMemGetInfo(&a, &b)),
    CALL(cudaPointerGetAttributes(&pointer, memory)),
    CALL(cudaMalloc(&p, 64)),
    CALL(cudaMallocManaged(&p, 64)),
    CALL(cudaMallocHost(&p, 64)),
    CALL(cudaMallocArray(&new_array, &format, 4, 4)),
    CALL(cudaMallocAsync(&p, 64, other)),
    CALL(cudaHostRegister(pages[1], 4096, 0)),
    CALL(cudaHostGetDevicePointer(&p, pinned, 0)),
    CALL(cudaMemPoolTrimTo(pool, 0)),
    CALL(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &id)),
    CALL(cudaMemAdvise(managed, 256, cudaMemAdviseSetReadMostly, gpu)),
    CALL(cudaMemPrefetchAsync(managed, 256, gpu, 0, other)),
    CALL(cudaMemsetAsync(memory, 0, 4, other)),
    CALL(cudaMemcpyAsync(memory, pinned, 4, cudaMemcpyDefault, other)),
    CALL(cudaMemcpyPeerAsync(memory, 0, (char*)memory + 8, 0, 4, other)),
    CALL(cudaGetSymbolAddress(&p, symbol)),
    CALL(cudaCreateTextureObject(&new_texture, &resource, &sampler, nullptr)),
    CALL(cudaStreamCreateWithFlags(&new_stream, cudaStreamNonBlocking)),
    CALL(cudaStreamGetFlags(other, &u)),
    CALL(cudaStreamGetId(other, &id)),
    CALL(cudaStreamIsCapturing(other, &status)),
    CALL(cudaStreamSynchronize(other)),
    CALL(cudaStreamQuery(spare_stream)),
    CALL(cudaStreamWaitEvent(other, done)),
    CALL(cudaEventCreate(&new_event)),
    CALL(cudaEventRecord(event, other)),
    CALL(cudaEventQuery(done)),
    CALL(cudaEventSynchronize(done)),
    CALL(cudaEventElapsedTime(&ms, done, done)),
    CALL(cudaFuncGetAttributes(&attributes, idle)),
    CALL(cudaFuncSetCacheConfig(idle, cudaFuncCachePreferNone)),
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&i, idle, 32, 0)),
    CALL(cudaLaunchKernel((void*)idle, 1, 1, nullptr, 0, other)),
    CALL(cudaGraphCreate(&new_graph, 0)),
    CALL(cudaGraphAddEmptyNode(&node, spare_graph, nullptr, 0)),
    CALL(cudaGraphInstantiate(&new_executable, graph)),
    CALL(cudaGraphExecUpdate(executable, graph, &update)),
    CALL(cudaGraphUpload(executable, other)),
    CALL(cudaGraphLaunch(executable, other)),
    CALL(cudaFreeAsync(spare[3], other)),
    CALL(cudaFree(spare[0])),
    CALL(cudaFreeHost(nullptr)),
    CALL(cudaFreeArray(spare_array)),
    CALL(cudaHostUnregister(pages[0])),
    CALL(cudaDestroyTextureObject(spare_texture)),
    CALL(cudaGraphExecDestroy(spare_executable)),
    CALL(cudaGraphDestroy(spare_graph)),
    CALL(cudaEventDestroy(spare_event)),
    CALL(cudaStreamDestroy(spare_stream)),
    CALL(cudaSetDevice(0)),
    CALL(cuInit(0)),
    CALL(cuDeviceGetCount(&i)),
    CALL(cuDeviceGetAttribute(&i, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)),
    CALL(cuCtxGetCurrent(&any_context)),
    CALL(cuCtxGetDevice(&i)),
    CALL(cuCtxGetApiVersion(context, &u)),
    CALL(cuMemAlloc(&address, 64)),
    CALL(cuMemAllocAsync(&address, 64, other)),
    CALL(cuPointerGetAttribute(&u, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)memory)),
    CALL(cuMemHostGetDevicePointer(&address, pinned, 0)),
    CALL(cuMemcpyHtoDAsync((CUdeviceptr)memory, pinned, 4, other)),
    CALL(cuMemPrefetchAsync((CUdeviceptr)managed, 256, {CU_MEM_LOCATION_TYPE_DEVICE, 0}, 0, other)),
    CALL(cuModuleLoadData(&new_module, ptx)),
    CALL(cuModuleGetFunction(&any_function, module, "k")),
    CALL(cuModuleGetGlobal(&address, &a, module, "v")),
    CALL(cuFuncGetAttribute(&i, CU_FUNC_ATTRIBUTE_NUM_REGS, function)),
    CALL(cuFuncSetCacheConfig(function, CU_FUNC_CACHE_PREFER_NONE)),
    CALL(cuFuncGetModule(&new_module, function)),
    CALL(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, other, nullptr, nullptr)),
    CALL(cuStreamWriteValue32(other, (CUdeviceptr)memory, 1, 0)),
    CALL(cuEventCreate(&new_event, 0)),
    CALL(cuEventRecord(event, other)),
    CALL(cuGraphInstantiate(&new_executable, graph, 0)),
    CALL(cuGraphLaunch(executable, other)),
    CALL(cuMemFree((CUdeviceptr)spare[1])),
    CALL(cuMemFreeHost(spare[2])),
    CALL(cuModuleUnload(spare_module)),
};
constexpr int kCalls = sizeof calls / sizeof *calls;
static int (*column)[kCalls];

static void make_all() {
  for (int n = 0; n < kCalls; ++n) column[0][n] = calls[n].make();
}

static void in_capture(cudaStreamCaptureMode mode) {
  set_up();
  for (int n = 0; n < kCalls; ++n) {
    cudaGraph_t captured;
    cudaStreamBeginCapture(s, mode);
    column[0][n] = calls[n].make();
    column[1][n] = cudaStreamEndCapture(s, &captured);
    cudaDeviceSynchronize();
  }
}

static void set_up_and_fault() {
  set_up();
  fault<<<1, 1>>>();
  cudaDeviceSynchronize();
}

struct Situation { const char* name; int columns; void (*enter)(); };
static const Situation situations[] = {
    {"global capture", 2, [] { in_capture(cudaStreamCaptureModeGlobal); }},
    {"relaxed capture", 2, [] { in_capture(cudaStreamCaptureModeRelaxed); }},
    {"host function", 1, [] { set_up(); cudaLaunchHostFunc(s, [](void*) { make_all(); }, nullptr); cudaDeviceSynchronize(); }},
    {"no context", 1, [] {
       set_up();
       for (int n = 0; n < kCalls; ++n) std::thread([n] { column[0][n] = calls[n].make(); }).join();
     }},
    {"after a fault", 1, [] { set_up_and_fault(); make_all(); }},
    {"after shutdown", 1, [] { atexit(make_all); set_up(); }},
};

int main() {
  auto* const table = (int(*)[kCalls])mmap(nullptr, 16 * sizeof *column, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memset(table, -1, 16 * sizeof *column);
  column = table;
  for (const Situation& each : situations) {
    if (fork() == 0) { alarm(30); each.enter(); exit(0); }
    wait(nullptr);
    column += each.columns;
  }
  for (const Situation& each : situations) printf("%s; ", each.name);
  puts("call");
  for (int n = 0; n < kCalls; ++n) {
    for (auto* each = table; each != column; ++each) printf("%4d", (*each)[n]);
    printf("  %s\n", calls[n].text);
  }
}
