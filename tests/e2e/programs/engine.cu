// What the engine must get right beyond the recorded programs. Each mode prints its result, then the device's status.
// flags: -rdc=true
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

__device__ int ran;
__device__ int refused;
__device__ volatile int go;

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  int side;
  __device__ explicit Square(int s) : side(s) {}
  __device__ int area() const override { return side * side; }
};
struct Strip : Shape {
  int length;
  __device__ explicit Strip(int l) : length(l) {}
  __device__ int area() const override { return length; }
};
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int negate(int n) { return -n; }
__device__ int (*const kFunctions[])(int) = {fibonacci, negate};

__global__ void calls() {
  const int t = threadIdx.x;
  Shape* shape = t % 2 ? static_cast<Shape*>(new Square(t)) : new Strip(t);
  int* scratch = static_cast<int*>(alloca((t + 1) * sizeof(int)));
  for (int i = 0; i <= t; ++i) scratch[i] = i;
  atomicAdd(&ran, shape->area() + kFunctions[t % 3 == 0](t % 10) + scratch[t / 2]);
  delete shape;
}

// The lanes part in a loop, a switch and a lock, and must be together again after each.
__global__ void reconverge(int* lock) {
  int value = threadIdx.x;
  while (value > 3) value = value % 2 ? value - 1 : value / 2;
  const unsigned after_loop = __activemask();
  value += threadIdx.x % 3 ? fibonacci(value) : negate(value);
  const unsigned after_calls = __activemask();
  while (atomicCAS(lock, 0, 1) != 0) {}
  atomicAdd(&ran, value != 12345);
  atomicExch(lock, 0);
  if (after_loop != ~0u || after_calls != ~0u) atomicAdd(&refused, 1);
}

__global__ void count() { atomicAdd(&ran, 1); }
__global__ void count_later() {
  while (!go) {}
  atomicAdd(&ran, 1);
}
__global__ void set_go() { go = 1; }
__global__ void wait_for_child() {
  set_go<<<1, 1>>>();
  while (!go) {}
  ran = 1;
}
__global__ void wait_for_host(volatile int* flag) {
  flag[1] = 1;
  while (!flag[0]) {}
  ran = 1;
}
__global__ void wait_for_clock() {
  for (const long long start = clock64(); clock64() - start < 100000;) {}
  ran = 1;
}

__global__ void launch_many(int launches, bool tail, bool held) {
  for (int i = 0; i < launches; ++i) {
    (held ? count_later : count)<<<1, 1, 0, tail ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>();
    refused += cudaGetLastError() == cudaErrorLaunchPendingCountExceeded;
  }
  go = 1;
}
__global__ void nest(int depth, bool tail) {
  ran = depth;
  if (depth < 5000) nest<<<1, 1, 0, tail ? cudaStreamTailLaunch : nullptr>>>(depth + 1, tail);
  if (cudaGetLastError() != cudaSuccess) refused = 1;
}

__global__ void fail(int how, int* pointer) {
  if (how == 0) *pointer = 1;  // bad store
  if (how == 1) __trap();
  assert(how != 2);
  if (how == 3) free(pointer);
}
__global__ void fail_in_child(int how, int* pointer, int* flag) {
  fail<<<1, 1>>>(how, pointer);
  wait_for_host<<<1, 1>>>(flag);
  wait_for_host<<<1, 1, 0, cudaStreamTailLaunch>>>(flag);
}

__global__ void race_for_tickets() {
  __syncthreads();
  const int ticket = atomicAdd(&ran, 1);
  if (threadIdx.x % 32 == 0) printf("%d ", ticket);
}
__global__ void unsupported(int reached) {
  if (reached) asm volatile("{ .reg .b64 a; mov.b64 a, 0; multimem.st.relaxed.gpu.global.u32 [a], 0; }");
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  int *device, *pinned, on_stack = 0;
  cudaMalloc(&device, 1024);
  cudaMemset(device, 0, 1024);
  cudaMallocHost(&pinned, 8);
  volatile int* flag = pinned;
  flag[0] = mode != "host-flag";
  flag[1] = 0;

  if (mode == "calls") calls<<<1, 40>>>();
  if (mode == "reconverge") reconverge<<<2, 64>>>(device);
  if (mode == "child-flag") wait_for_child<<<1, 1>>>();
  if (mode == "clock") wait_for_clock<<<1, 1>>>();
  if (mode == "host-flag") {
    wait_for_host<<<1, 1>>>(pinned);
    while (!flag[1]) {}
    flag[0] = 1;
    flag[1] = 0;
  }
  if (mode == "drained") launch_many<<<1, 1>>>(7096, false, false);
  if (mode == "tails") launch_many<<<1, 1>>>(7096, true, false);
  if (mode == "held") launch_many<<<1, 1>>>(2100, false, true);
  if (mode == "nested" || mode == "tail-chain") nest<<<1, 1>>>(1, mode != "nested");
  if (mode == "null") fail_in_child<<<1, 1>>>(0, nullptr, pinned);
  if (mode == "host-pointer") fail_in_child<<<1, 1>>>(0, &on_stack, pinned);
  if (mode == "overrun") fail_in_child<<<1, 1>>>(0, device + 256, pinned);
  if (mode == "misaligned") fail_in_child<<<1, 1>>>(0, reinterpret_cast<int*>(reinterpret_cast<char*>(device) + 1), pinned);
  if (mode == "trap") fail_in_child<<<1, 1>>>(1, device, pinned);
  if (mode == "assert") fail_in_child<<<1, 1>>>(2, device, pinned);
  if (mode == "bad-free") fail_in_child<<<1, 1>>>(3, device, pinned);
  if (mode == "tickets") race_for_tickets<<<8, 128>>>();
  if (mode == "deadlock") count_later<<<2, 64>>>();
  if (mode == "unsupported" || mode == "unreached") unsupported<<<1, 1>>>(mode != "unreached");

  const cudaError_t status = cudaDeviceSynchronize();
  int counts[2] = {flag[1], on_stack};
  cudaMemcpyFromSymbol(&counts[0], ran, sizeof(int));
  cudaMemcpyFromSymbol(&counts[1], refused, sizeof(int));
  printf("%d %d %s\n", counts[0], counts[1], cudaGetErrorName(status));
}
