// Host code with variables of its own, around a template with CUDA's small types. Tests find lines by the words in
// their comments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdio>
#include <cstring>

#define THREADS 64
#ifndef UNSURE
#define UNSURE 1
#endif
constexpr int kTwice = 2 * THREADS;

__device__ int table[4] = {10, 20, 30, 40};
__managed__ int flags[2];

struct Job {
  int count;
  float* out;
};

__host__ __device__ int doubled(int value) {
  return 2 * value;  // doubled.
}

template <int kRows>
struct Shape {
  template <int kColumns>
  __device__ static int area() {
    return kRows * kColumns;  // area.
  }
};

template <class T, int TILE>
__global__ void tile(const T* in, float* out) {
  constexpr int kHalf = TILE / 2;
  int t = threadIdx.x;  // kernel.
  T raw = in[t];  // raw.
  __nv_bfloat16 wide = __float2bfloat16(1.5F + t);
  __nv_fp8_e4m3 tiny(0.25F * t);
  out[t] = float(raw) + float(wide) + float(tiny) * UNSURE + doubled(kHalf) + table[0];  // store.
  out[t] += Shape<3>::area<TILE>() - 24;
}

__global__ void await_host(volatile int* both) {
  while (both[0] == 0) continue;
  both[1] = 5;
}

void submit(const __half* in, Job job) {
  int rounds = 1;
  tile<__half, 8><<<rounds, THREADS>>>(in, job.out);  // submit.
}

int main(int argc, char** argv) {
  int n = THREADS;  // first.
  float step = 0.5F;  // second.
  __half halves[THREADS];
  for (int i = 0; i < n; ++i) {
    halves[i] = __float2half(step * i);  // fill.
  }
  __half* in = nullptr;
  float* out = nullptr;
  cudaMalloc(&in, sizeof halves);  // allocate.
  cudaMalloc(&out, kTwice * 2);    // allocate more.
  cudaMemcpy(in, halves, sizeof halves, cudaMemcpyHostToDevice);  // upload.
  Job job = {doubled(n), out};  // job.
  tile<__half, 8><<<1, n>>>(in, out);  // launch.
  cudaDeviceSynchronize();             // wait.
  if (argc > 1 && std::strcmp(argv[1], "again") == 0) submit(in, job);
  if (argc > 1 && std::strcmp(argv[1], "crash") == 0) *static_cast<volatile int*>(nullptr) = n;  // crash.
  if (argc > 1 && std::strcmp(argv[1], "handshake") == 0) {
    await_host<<<1, 1>>>(flags);
    static_cast<volatile int*>(flags)[0] = 1;  // release.
  }
  float results[THREADS];
  cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);  // download.
  std::printf("%g\n", results[5]);                                   // print.
  cudaFree(in);
  cudaFree(out);
}
