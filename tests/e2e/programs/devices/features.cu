// Uses one feature that some cards lack, and prints the launch's error code and the result.
// flags: -rdc=true
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <mma.h>

#include <cstdio>
#include <cstdlib>
#include <string>

__device__ unsigned result;

__global__ void __launch_bounds__(256, 8) roll_call() {
  if (threadIdx.x == 0) atomicAdd(&result, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && blockIdx.x == 0) result *= 2;
}

__global__ void child() { ++result; }
__global__ void parent() { child<<<1, 1>>>(); }

__global__ void tail_parent() {
  child<<<1, 1, 0, cudaStreamTailLaunch>>>();
  result = cudaGetLastError();
}

__global__ void product() {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(a, 1);
  wmma::fill_fragment(b, 2);
  wmma::fill_fragment(c, 0);
  wmma::mma_sync(c, a, b, c);  // the product
  if (threadIdx.x == 0) result = c.x[0];
}

__global__ void __cluster_dims__(2) clustered() { atomicAdd(&result, 1); }

__global__ void acquire() {
  unsigned value = 0;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(&result));
  result = value + 1;
}

struct Large { unsigned words[2000]; };
__device__ double total;
__device__ float4 totals;
__global__ void large_parameters(Large large) { result = large.words[1999]; }
__global__ void double_atomic() { result = atomicAdd(&total, 1.0) + 1; }
__global__ void warp_reduce() { result = __reduce_add_sync(1, 1U); }
__global__ void vector_atomic() { result = atomicAdd(&totals, float4{}).x + 1; }
// For an older card the library would use shuffles.
__global__ void library_reduce() {
  namespace cg = cooperative_groups;
  const unsigned sum = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), 1U, cg::plus<unsigned>());
  if (threadIdx.x == 0) result = sum;
}

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  if (mode == "cooperative") cudaLaunchCooperativeKernel(roll_call, argc > 2 ? std::atoi(argv[2]) : 4, 256, nullptr);
  if (mode == "nested") parent<<<1, 1>>>();
  if (mode == "tail") tail_parent<<<1, 1>>>();
  if (mode == "tensor") product<<<1, 32>>>();
  if (mode == "clusters") clustered<<<2, 1>>>();
  if (mode == "acquire") acquire<<<1, 1>>>();
  if (mode == "parameters") large_parameters<<<1, 1>>>({});
  if (mode == "double") double_atomic<<<1, 1>>>();
  if (mode == "redux") warp_reduce<<<1, 1>>>();
  if (mode == "vector") vector_atomic<<<1, 1>>>();
  if (mode == "library") library_reduce<<<1, 32>>>();
  if (mode == "memory") {
    void* memory = nullptr;
    if (cudaMalloc(&memory, 3ULL << 30) == cudaSuccess) cudaFree(memory);
  }
  const cudaError_t status = cudaGetLastError();
  unsigned value = 0;
  cudaMemcpyFromSymbol(&value, result, sizeof value);
  std::printf("%s %u\n", cudaGetErrorName(status), value);
  return status != cudaSuccess;
}
