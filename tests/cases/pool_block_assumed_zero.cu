// A total is added up in a block from a pool, which still holds what its last owner left there.
// flags:
// expect: uninitialized-read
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

__global__ void clear(int *values) { values[threadIdx.x] = 0; }

__global__ void count(int *totals) {
  totals[threadIdx.x] += 1;  // <- here
}

int main() {
  Pool pool;
  int *scratch = pool.take(N, 0);
  clear<<<1, N>>>(scratch);
  pool.give_back(scratch);

  int got[N], *totals = pool.take(N, 0), wrong = 0;
#ifdef FIXED
  CHECK(cudaMemsetAsync(totals, 0, sizeof got));
#endif
  count<<<1, N>>>(totals);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(got, totals, sizeof got, cudaMemcpyDeviceToHost));
  pool.give_back(totals);
  for (int i = 0; i < N; i++) wrong += got[i] != 1;
  puts(wrong ? "wrong" : "ok");
  return wrong != 0;
}
