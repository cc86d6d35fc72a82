// What outlives a context, and what needs no context.
// flags: -lcuda
#include <cuda.h>

#include <cstdio>
#include <thread>

#define SHOW(...) printf("%s: %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

const char* const kPtx = R"(.version 8.0
.target sm_80
.address_size 64
.visible .entry nothing(.param .u32 first, .param .u64 second) { ret; })";

__global__ void greet() { printf("hello\n"); }

static int read(const int* address) {
  int value = -1;
  cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

static void pool_memory_and_a_reset() {
  int* pooled = nullptr;
  cudaMallocAsync(&pooled, sizeof *pooled, 0);
  cudaMemset(pooled, 1, sizeof *pooled);
  cudaDeviceSynchronize();
  SHOW(cudaDeviceReset());
  SHOW(read(pooled));
  SHOW(cudaFree(pooled));
}

static void limits_after_a_graph() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  greet<<<1, 1, 0, cudaStreamPerThread>>>();
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, 0);
  cudaDeviceSynchronize();
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 24));
  cudaGetLastError();
}

static void kernels_of_a_library() {
  CUlibrary library;
  CUkernel kernel;
  CUmodule module;
  CUstream stream;
  cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0);
  cuLibraryGetKernel(&kernel, library, "nothing");
  cuLibraryGetModule(&module, library);
  SHOW(cuModuleUnload(module));
  cuStreamCreate(&stream, 0);
  unsigned long long zero = 0;
  void* arguments[] = {&zero, &zero};
  const auto launch = [&](unsigned shared, CUstream in) {
    return cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, shared, in, arguments, nullptr);
  };
  std::thread([&] {
    size_t offset = 0, size = 0;
    SHOW(cuKernelGetParamInfo(kernel, 1, &offset, &size));
    SHOW(offset);
    SHOW(launch(0, stream));
  }).join();

  SHOW(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000, kernel, 0));
  int* primary_memory = nullptr;
  cudaMalloc(&primary_memory, sizeof *primary_memory);
  cudaMemset(primary_memory, 0, sizeof *primary_memory);
  CUcontext other;
  cuCtxCreate(&other, nullptr, 0, 0);
  SHOW(launch(100000, nullptr));
  SHOW(launch(0, stream));
  SHOW(cudaDeviceReset());
  cuCtxPopCurrent(nullptr);
  SHOW(read(primary_memory));
}

int main() {
  pool_memory_and_a_reset();
  limits_after_a_graph();
  kernels_of_a_library();
}
