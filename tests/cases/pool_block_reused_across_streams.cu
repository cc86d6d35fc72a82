// A block is used on a side stream and given back at once, so the main stream gets the same bytes too soon.
// flags:
// expect: data-race
#include <cstdio>
#include <cstdlib>

#include "../../include/margay_pool.h"

#define CHECK(call) do { if (cudaError_t e = (call)) { \
  printf("line %d: %s\n", __LINE__, cudaGetErrorName(e)); exit(1); } } while (0)

constexpr int SLAB_BYTES = 4096, N = 64;

// Hands blocks out as a stack, and relies on stream order, as ggml's pool does.
struct Pool {
  char *slab;
  size_t used = 0;
  Pool() { CHECK(cudaMalloc(&slab, SLAB_BYTES)); margay_pool_add(slab, SLAB_BYTES); }
  ~Pool() { CHECK(cudaFree(slab)); }
  int *take(int count, cudaStream_t stream) {
    char *block = slab + used;
    used += count * sizeof(int);
    margay_pool_allocate(block, count * sizeof(int), stream);
    return reinterpret_cast<int *>(block);
  }
  void give_back(int *block) {
    margay_pool_free(block);
    used = reinterpret_cast<char *>(block) - slab;
  }
};

__global__ void on_the_side(int *values) {
  values[threadIdx.x] = -1;  // <- here
}

__global__ void number(int *values) {
  values[threadIdx.x] = threadIdx.x;  // <- here
}

int main() {
  Pool pool;
  cudaStream_t stream, side;
  cudaEvent_t done;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamCreate(&side));
  CHECK(cudaEventCreate(&done));

  int *scratch = pool.take(N, stream);
  on_the_side<<<1, N, 0, side>>>(scratch);
#ifdef FIXED
  CHECK(cudaEventRecord(done, side));
  CHECK(cudaStreamWaitEvent(stream, done));
#endif
  pool.give_back(scratch);

  int got[N], *values = pool.take(N, stream), wrong = 0;
  number<<<1, N, 0, stream>>>(values);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(got, values, sizeof got, cudaMemcpyDeviceToHost));
  pool.give_back(values);
  for (int i = 0; i < N; i++) wrong += got[i] != i;
  puts(wrong ? "wrong" : "ok");
  return wrong != 0;
}
