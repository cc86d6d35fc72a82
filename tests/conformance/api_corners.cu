// Corners of shutdown, of a reset after a fault, of launches and of graph updates; and constant expressions in PTX.
// flags: -lcuda
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Each case runs in a process of its own, so that a refusal or a fault ends only that case.
struct Case { const char* name; void (*run)(); };
static std::vector<Case> cases;
static const char* current;
#define CASE(name) static void name(); static int name##_ = (cases.push_back({#name, name}), 0); static void name()
static void show(const char* label, long long value) { printf("%s: %s = %lld\n", current, label, value); }
#define SHOW(...) show(#__VA_ARGS__, (long long)(__VA_ARGS__))
int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const Case& each : cases) {
    if (fork() == 0) { current = each.name; alarm(40); each.run(); exit(0); }
    int status = 0;
    wait(&status);
    if (status != 0) printf("%s: ended with status %#x\n", each.name, status);
  }
}
template <class T = int> T* device_memory(size_t count = 64) { T* p = nullptr; cudaMalloc(&p, count * sizeof(T)); cudaMemset(p, 0, count * sizeof(T)); return p; }
template <class T> T fetch(const T* p) { T value{}; cudaMemcpy(&value, p, sizeof value, cudaMemcpyDeviceToHost); return value; }
__global__ void fault() { *(volatile int*)16 = 1; }
__global__ void idle() {}
CASE(reset_after_fault) {
  void* p; int n; CUcontext context;
  fault<<<1, 1>>>();
  SHOW(cudaDeviceReset());
  SHOW(cudaGetDevice(&n));
  SHOW(cudaMalloc(&p, 4));
  SHOW(cudaSetDevice(0));
  SHOW(cudaDeviceReset());
  SHOW(cudaDeviceSynchronize());
  SHOW(cuDevicePrimaryCtxRetain(&context, 0));
  SHOW(cuCtxCreate(&context, nullptr, 0, 0));
}

// A handler runs after the shutdown if it was registered before the first call that starts the driver.
static void late() { void* p; SHOW(cudaMalloc(&p, 4)); idle<<<1, 1>>>(); SHOW(cudaGetLastError()); SHOW(cudaGetLastError()); }
CASE(handler_first) { atexit(late); cudaFree(0); }
CASE(handler_after_count) { int n; cudaGetDeviceCount(&n); atexit(late); cudaFree(0); }
CASE(handler_after_last_error) { cudaGetLastError(); atexit(late); cudaFree(0); }
CASE(handler_after_version) { int n; cudaRuntimeGetVersion(&n); atexit(late); cudaFree(0); }
CASE(handler_after_cu_init) { cuInit(0); atexit(late); cudaFree(0); }
CASE(handler_after_reset) { cudaFree(0); cudaDeviceReset(); atexit(late); cudaFree(0); }
CASE(handler_alone) { atexit(late); }

__global__ void by_register(int n) { asm volatile("bar.sync %0, 32;" ::"r"(n)); }
__global__ void with_shared(int* out) { __shared__ int s[2048]; s[threadIdx.x] = 1; __syncthreads(); *out = s[5]; }
__block_size__((32, 1, 1), (2, 1, 1)) __global__ void by_clusters(int* out) { *out = 100 * gridDim.x + blockDim.x; }
CASE(launches) {
  int blocks, *out = device_memory();
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, by_register, 32, 0);
  show("blocks when a register names the barrier", blocks);
  cudaFuncSetAttribute(with_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 50);
  cudaFuncSetCacheConfig(with_shared, cudaFuncCachePreferShared);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 64, 0);
  show("blocks with both a carve-out and a preference", blocks);
  SHOW((by_clusters<<<3, 32>>>(out), fetch(out)));
  SHOW((by_clusters<<<3, 64>>>(out), cudaGetLastError()));
  void* entry; CUdriverProcAddressQueryResult found;
  for (int version : {1000, 2000, 13000}) SHOW((cuGetProcAddress("cuMemAlloc", &entry, version, 0, &found), found));
  SHOW((cuGetProcAddress("cuNoSuchCall", &entry, 13000, 0, &found), found));
}

CASE(updates) {
  char *d = device_memory<char>(4096), *e = device_memory<char>(4096);
  SHOW(cudaMemcpy2D(d, 16, e, 8, 16, 1, cudaMemcpyDefault));
  cudaStream_t s; cudaStreamCreate(&s);
  auto record = [&](auto work) { cudaGraph_t g; cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal); work(); cudaStreamEndCapture(s, &g); return g; };
  auto update = [&](const char* label, auto before, auto after) {
    cudaGraphExec_t executable; cudaGraphExecUpdateResultInfo info;
    cudaGraphInstantiate(&executable, record(before));
    cudaGraphExecUpdate(executable, record(after), &info);
    show(label, info.result);
  };
  auto copy = [&] { cudaMemcpy2DAsync(d, 64, e, 64, 8, 2, cudaMemcpyDefault, s); };
  auto set = [&] { cudaMemset2DAsync(d, 64, 0, 8, 2, s); };
  update("a 2D copy that is the same", copy, copy);
  update("a 2D memset's address and value", set, [&] { cudaMemset2DAsync(e, 64, 1, 8, 2, s); });
  update("a 2D memset's pitch", set, [&] { cudaMemset2DAsync(d, 128, 0, 8, 2, s); });
  cudaGraphExec_t executable;
  SHOW(cudaGraphInstantiate(&executable, record([] {}), cudaGraphInstantiateFlagDeviceLaunch));
  SHOW(cudaGraphInstantiate(&executable, record(set), cudaGraphInstantiateFlagDeviceLaunch));
}

// The body leaves its answer in d. The arguments take 12 bytes.
static void run_ptx(const std::string& body, size_t argument_bytes = 12) {
  const std::string text = ".version 9.0\n.target sm_90\n.address_size 64\n.global .u32 g[4] = {1, 2, 3, 4};\n"
      ".visible .entry k(.param .u64 out, .param .u32 n) {\n.reg .b32 r; .reg .b64 d, o; .reg .f64 x;\nld.param.u64 o, [out];\n" + body + "\nst.u64 [o], d; ret; }\n";
  CUmodule module; CUfunction function;
  struct { unsigned long long* out; int n; } arguments = {device_memory<unsigned long long>(), 1};
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &argument_bytes, CU_LAUNCH_PARAM_END};
  int status = cuModuleLoadData(&module, text.c_str());
  if (status == 0) status = cuModuleGetFunction(&function, module, "k");
  if (status == 0) status = cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
  printf("%s: %s = %d, %#llx\n", current, body.c_str(), status, fetch(arguments.out));
}
CASE(ptx) {
  for (const char* expression : {"-7 % 4", "(-7 % -9) >> 60", "-7 / 2", "~0 >> 60", "-1 >> 60", "(-1 & -1) >> 60", "(-1 | 0) >> 60", "(-1 ^ 0) >> 60", "-1 < 0", "-1 < 0U",
                                 "(.s64)0xffffffffffffffff >> 60", "0xffffffffffffffff >> 60", "-1 >> 60U", "(1 ? -1 : 0U) >> 60", "1 + 2 * 3 == 7 && 2 >= 2", "0 || 3 != 3",
                                 "1 | 2 ^ 3 & 4 << 1", "!5 - 1 >> 60", "0 ? 1 : 0 ? 2 : 3", "1.5 < 2.5", "1 / 0"}) {
    run_ptx(std::string("mov.u64 d, ") + expression + ";");
  }
  run_ptx("mov.f64 x, (1.5 + .25e1) * -2.0; mov.b64 d, x;");
  run_ptx("mov.f64 x, 1e308; rcp.rn.ftz.f64 x, x; mov.b64 d, x;");
  run_ptx("mov.f64 x, 0d0008000000000000; rcp.rn.ftz.f64 x, x; mov.b64 d, x;");
  run_ptx("ld.param.u32 r, [n]; ld.global.u32 r, g[r + 2]; cvt.u64.u32 d, r;");
  run_ptx(".shared .u64 s[4]; ld.param.u32 r, [n]; st.shared.u64 s[r], 9; ld.shared.u64 d, s[1];");
  run_ptx(".local .u64 l[4]; ld.param.u32 r, [n]; st.local.u64 l[1], 8; ld.local.u64 d, l[r];");
  run_ptx("mov.u64 d, 16;", 16);
}
