// Device code with no bounds. The argument picks one kind; the program prints the error that it gets.
// flags: -rdc=true -lcudadevrt
#include <cstdio>
#include <string>
#include <vector>

__device__ __noinline__ int recurse(volatile int* depth) {
  volatile int mine = *depth + 1;
  return mine < 0 ? 0 : recurse(&mine) + mine;
}

__global__ void start_recursion(int* result) { *result = recurse(result); }

__global__ void launch_for_ever(int* refusal) {
  if (*static_cast<volatile int*>(refusal) != 0) return;
  launch_for_ever<<<1, 1, 0, cudaStreamFireAndForget>>>(refusal);
  if (const cudaError_t error = cudaGetLastError()) *refusal = error;
}

__global__ void tail_launch_for_ever() { tail_launch_for_ever<<<1, 1, 0, cudaStreamTailLaunch>>>(); }

__global__ void store_for_ever(int* cell) {
  *cell = 1;
  store_for_ever<<<1, 1, 0, cudaStreamTailLaunch>>>(cell);
}

__global__ void flood() {
  for (int i = 0; i < 1000; ++i) printf("%d %900d\n", i, threadIdx.x);
}

__global__ void exhaust_heap(int* result) {
  while (malloc(1 << 20) != nullptr) ++*result;
}

int main(int, char** words) {
  const std::string mode = words[1];
  int* result;
  cudaMallocManaged(&result, sizeof(int));
  *result = 0;
  cudaError_t error = cudaSuccess;
  void* memory;
  if (mode == "recursion") start_recursion<<<1, 1>>>(result);
  if (mode == "launches") launch_for_ever<<<1, 1>>>(result);
  if (mode == "tail-launches") tail_launch_for_ever<<<1, 1>>>();
  if (mode == "storing-tail-launches") store_for_ever<<<1, 1>>>(result);
  if (mode == "printf") flood<<<8, 128>>>();
  if (mode == "heap") exhaust_heap<<<1, 1>>>(result);
  if (mode == "terabyte") error = cudaMalloc(&memory, size_t{1} << 40);
  if (mode == "managed") error = cudaMallocManaged(&memory, size_t{1} << 46);
  if (mode == "pinned") error = cudaMallocHost(&memory, size_t{1} << 46);
  if (mode == "fill") {
    // Fits the card, and need not fit the machine.
    const size_t bytes = std::stoull(words[2]);
    error = cudaMalloc(&memory, bytes);
  }
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  if (mode == "launches" && error == cudaSuccess) error = static_cast<cudaError_t>(*result);
  std::printf("%s\n", cudaGetErrorName(error));
}
