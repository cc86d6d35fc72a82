// One misuse of the API for each mode, at the line that names the mode; and correct programs that look much like them.
// flags: -lcuda
#include <cuda.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

static std::map<std::string, void (*)()> modes;
#define MODE(name) static void name(); static bool name##_ = (modes[#name] = name); static void name()

static int* zeroed(size_t count = 64) {
  int* memory;
  cudaMalloc(&memory, count * sizeof(int));
  cudaMemset(memory, 0, count * sizeof(int));
  cudaDeviceSynchronize();
  return memory;
}
static cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}
template <class Work> cudaGraphExec_t captured(cudaStream_t stream, Work work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphInstantiate(&executable, graph);
  cudaGetLastError();
  cudaDeviceSynchronize();
  return executable;
}
static void replay(cudaGraphExec_t executable, cudaStream_t stream) {
  for (int i = 0; i < 2; ++i) cudaGraphLaunch(executable, stream);  // <- graph_stack
  cudaStreamSynchronize(stream);
}
static void show_end() { puts(cudaGetErrorName(cudaDeviceSynchronize())); }

__global__ void fill(int* out) { out[threadIdx.x] = 1; }  // <- device_memory device_pool device_disabled device_mapping graph_freed graph_freed_by_host registered_kernel
__global__ void add(int* out, const int* in) { out[threadIdx.x] += in[threadIdx.x]; }

// ---- Devices

static int* on_device_1() {
  cudaSetDevice(1);
  int* memory = zeroed();
  fill<<<1, 1>>>(memory);
  cudaDeviceSynchronize();
  cudaSetDevice(0);
  return memory;
}
MODE(device_memory) { fill<<<1, 32>>>(on_device_1()); show_end(); }
MODE(device_disabled) {
  int* memory = on_device_1();
  cudaDeviceEnablePeerAccess(1, 0);
  fill<<<1, 32>>>(memory);
  cudaDeviceSynchronize();
  cudaDeviceDisablePeerAccess(1);
  fill<<<1, 32>>>(memory);
  show_end();
}
static void use_pool_of_device_1(bool granted) {
  cudaMemPool_t pool;
  int* memory;
  cudaDeviceEnablePeerAccess(1, 0);
  cudaDeviceGetDefaultMemPool(&pool, 1);
  cudaMallocFromPoolAsync(&memory, 256, pool, 0);
  const cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  if (granted) cudaMemPoolSetAccess(pool, &access, 1);
  fill<<<1, 32>>>(memory);
  show_end();
}
MODE(device_pool) { use_pool_of_device_1(false); }
static void use_mapping_granted_to(int device) {
  const size_t size = 2 << 20;
  const CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address;
  cudaFree(nullptr);
  cuMemCreate(&handle, size, &where, 0);
  cuMemAddressReserve(&address, size, 0, 0, 0);
  cuMemMap(address, size, 0, handle, 0);
  cuMemSetAccess(address, size, &access, 1);
  fill<<<1, 32>>>((int*)address);
  show_end();
}
MODE(device_mapping) { use_mapping_granted_to(1); }
MODE(device_stream) {
  cudaStream_t stream = new_stream();
  cudaSetDevice(1);
  fill<<<1, 32, 0, stream>>>(zeroed());  // <- device_stream
}
MODE(device_event) {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaSetDevice(1);
  cudaEventRecord(event);  // <- device_event
}
MODE(fine_devices) {
  int *theirs = on_device_1(), *ours = zeroed(), *managed, *pinned;
  cudaMemcpy(ours, theirs, 256, cudaMemcpyDefault);
  cudaEvent_t event;
  cudaSetDevice(1);
  cudaMallocManaged(&managed, 256);
  cudaMallocHost(&pinned, 256);
  cudaEventCreate(&event);
  cudaEventRecord(event);
  cudaSetDevice(0);
  cudaStreamWaitEvent(0, event);
  for (int* each : {managed, pinned}) fill<<<1, 32>>>(each);
  use_mapping_granted_to(0);
  use_pool_of_device_1(true);
  fill<<<1, 32>>>(theirs);
  show_end();
}

// ---- Captures

MODE(escaped_memset) {
  int *sum = zeroed(), *in = zeroed();
  cudaStream_t s = new_stream();
  replay(captured(s, [&] {
    cudaMemsetAsync(sum, 0, 256);  // <- escaped_memset
    add<<<1, 32, 0, s>>>(sum, in);
  }), s);
}
MODE(escaped_fork) {
  int *in = zeroed(), *middle = zeroed(), *out = zeroed();
  cudaStream_t s = new_stream(), side = new_stream();
  replay(captured(s, [&] {
    add<<<1, 32, 0, side>>>(middle, in);  // <- escaped_fork
    add<<<1, 32, 0, s>>>(out, middle);
  }), s);
}
MODE(escaped_download) {
  int *out = zeroed(), result;
  cudaStream_t s = new_stream();
  replay(captured(s, [&] {
    fill<<<1, 32, 0, s>>>(out);
    cudaMemcpy(&result, out, 4, cudaMemcpyDeviceToHost);  // <- escaped_download
  }), s);
}
MODE(spoilt) {
  void* scratch;
  captured(new_stream(), [&] {
    if (cudaMalloc(&scratch, 4) != cudaSuccess) cudaGetLastError();  // <- spoilt
  });
}
MODE(fine_captures) {
  int *in = zeroed(), *halves = zeroed(), *other = zeroed();
  cudaStream_t s = new_stream(), side = new_stream();
  replay(captured(s, [&] {
    add<<<1, 32, 0, s>>>(halves, in);
    add<<<1, 32, 0, side>>>(halves + 32, in);
    fill<<<1, 32>>>(other);
  }), s);
}
MODE(noted_upload) {
  int *table = zeroed(), *out = zeroed(), values[32] = {};
  cudaStream_t s = new_stream();
  replay(captured(s, [&] {
    cudaMemcpy(table, values, sizeof values, cudaMemcpyHostToDevice);
    add<<<1, 32, 0, s>>>(out, table);
  }), s);
}

// ---- Shutdown

static int* kept;
MODE(late_copy) {
  atexit([] {
    int value;
    printf("%d\n", cudaMemcpy(&value, kept, 4, cudaMemcpyDeviceToHost));  // <- late_copy
  });
  kept = zeroed();
}
MODE(noted_late_free) {
  atexit([] { cudaFree(kept); });
  kept = zeroed();
}
MODE(fine_static_owner) {
  static struct Owner {
    int* memory = zeroed();
    ~Owner() { puts(cudaGetErrorName(cudaFree(memory))); }
  } owner;
}

// ---- Copies

MODE(overlap_rows) {
  int* matrix = zeroed();
  cudaMemcpy2D(matrix + 8, 32, matrix, 32, 16, 4, cudaMemcpyDeviceToDevice);  // <- overlap_rows
}
MODE(fine_copies) {
  int* matrix = zeroed();
  cudaMemcpy2D(matrix + 4, 32, matrix, 32, 16, 8, cudaMemcpyDeviceToDevice);
  cudaMemcpy(matrix + 32, matrix, 128, cudaMemcpyDeviceToDevice);
}
MODE(noted_self_copy) {
  int* memory = zeroed();
  cudaMemcpy(memory, memory, 256, cudaMemcpyDeviceToDevice);
}

// ---- Lifetimes

[[gnu::noinline]] static cudaGraphExec_t upload_of_local(int* to, cudaStream_t s) {
  int value = 1;
  return captured(s, [&] { cudaMemcpyAsync(to, &value, 4, cudaMemcpyHostToDevice, s); });
}
MODE(graph_stack) {
  cudaStream_t s = new_stream();
  replay(upload_of_local(zeroed(), s), s);
}
MODE(graph_grown_vector) {
  int* to = zeroed();
  cudaStream_t s = new_stream();
  std::vector<int> values(16);
  cudaGraphExec_t upload = captured(s, [&] {
    cudaMemcpyAsync(to, values.data(), 64, cudaMemcpyHostToDevice, s);  // <- graph_grown_vector
  });
  values.resize(1000);
  replay(upload, s);
}
static void use_graph_memory(bool has_free_node, bool uses_it_late) {
  int* scratch;
  cudaStream_t s = new_stream();
  cudaGraphExec_t graph = captured(s, [&] {
    cudaMallocAsync(&scratch, 256, s);
    fill<<<1, 32, 0, s>>>(scratch);
    if (has_free_node) cudaFreeAsync(scratch, s);
  });
  for (int i = 0; i < 2; ++i) {
    cudaGraphLaunch(graph, s);
    if (!has_free_node) fill<<<1, 32, 0, s>>>(scratch);
    if (!has_free_node) cudaFree(scratch);
  }
  if (uses_it_late) fill<<<1, 32, 0, s>>>(scratch);
  cudaDeviceSynchronize();
}
MODE(graph_freed) { use_graph_memory(true, true); }
MODE(graph_freed_by_host) { use_graph_memory(false, true); }
static int* map_pages(void* at = nullptr) { return (int*)mmap(at, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
MODE(registered_copy) {
  int *to = zeroed(), *pages = map_pages();
  cudaHostRegister(pages, 8192, 0);
  munmap(pages, 8192);
  pages = map_pages(pages);
  cudaMemcpy(to, pages, 256, cudaMemcpyHostToDevice);  // <- registered_copy
}
MODE(registered_kernel) {
  const size_t size = 64 << 20;
  int *buffer = (int*)malloc(size), *alias;
  cudaHostRegister(buffer, size, 0);
  cudaHostGetDevicePointer(&alias, buffer, 0);
  free(buffer);
  fill<<<1, 32>>>(alias);
  cudaDeviceSynchronize();
}
MODE(fine_lifetimes) {
  use_graph_memory(true, false);
  use_graph_memory(false, false);

  // A local variable that is still there, for its own thread and for another.
  int *to = zeroed(), local = 1;
  cudaStream_t s = new_stream();
  cudaGraphExec_t upload = captured(s, [&] { cudaMemcpyAsync(to, &local, 4, cudaMemcpyHostToDevice, s); });
  replay(upload, s);
  std::thread(replay, upload, s).join();

  // A buffer that is freed, and replaced in the graph before the next launch.
  cudaGraph_t graph;
  cudaGraphNode_t node;
  auto* values = new std::vector<int>(16);
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to, values->data(), 64, cudaMemcpyHostToDevice);
  cudaGraphInstantiate(&upload, graph);
  replay(upload, s);
  delete values;
  std::vector<int> others(16);
  cudaGraphExecMemcpyNodeSetParams1D(upload, node, to, others.data(), 64, cudaMemcpyHostToDevice);
  replay(upload, s);

  // Unregistered late, but never used in between.
  int* pages = map_pages();
  cudaHostRegister(pages, 8192, 0);
  munmap(pages, 8192);
  cudaHostUnregister(pages);
  cudaMemcpy(to, map_pages(pages), 256, cudaMemcpyHostToDevice);
}

// ---- Arguments

struct Box { int low[3], high[3]; };
__global__ void takes(int* out, size_t count, float step, int flag, Box box) { *out = (count == 0) + (step < 0) + (flag == 7) + (box.low[0] == 9); }
static void launch(void* out, void* count, void* step, void* flag, void* box) {
  void* arguments[] = {out, count, step, flag, box};
  cudaLaunchKernel((void*)takes, 1, 1, arguments);  // <- argument_narrow argument_integer argument_member argument_short argument_global
  cudaDeviceSynchronize();
}
#define ARGUMENTS int* out = zeroed(); size_t count = 1; float step = 1; int flag = 1; Box box = {};
MODE(argument_narrow) { ARGUMENTS launch(&out, &flag, &step, &flag, &box); }
MODE(argument_integer) { ARGUMENTS launch(&out, &count, &flag, &flag, &box); }
MODE(argument_member) { ARGUMENTS struct { int n; double step; } options = {}; launch(&out, &count, &options.step, &flag, &box); }
MODE(argument_short) { ARGUMENTS struct { int low[2]; } flat = {}; launch(&out, &count, &step, &flag, &flat); }
double global_step = 1;
MODE(argument_global) { ARGUMENTS launch(&out, &count, &global_step, &flag, &box); }
MODE(argument_buffer) {
  ARGUMENTS
  CUfunction function;
  size_t size = sizeof out;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &out, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  cudaGetFuncBySymbol(&function, (void*)takes);
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);  // <- argument_buffer
}
MODE(fine_arguments) {
  ARGUMENTS
  CUdeviceptr address = (CUdeviceptr)out;
  union { double wide; float narrow; } slot = {};
  long long slots[5] = {(long long)out};
  struct { int* out; size_t count; float step; int flag; Box box; } all = {out};
  launch(&address, &count, &slot, &count, &box);
  launch(slots, slots + 1, slots + 2, slots + 3, slots + 1);
  launch(&all.out, &all.count, &all.step, &all.flag, &all.box);
  launch(&out, new size_t(1), new float(1), &flag, box.low);
}

int main(int, char** words) { modes.at(words[1])(); }
