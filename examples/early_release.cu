// flags: -gencode arch=compute_90a,code=compute_90a -lcuda
// A pipelined matrix product for Hopper. One thread fills two stages by TMA, and a warpgroup multiplies them.
// The warpgroup hands a stage back while its product may still be reading it. Build with -DFIXED to mend that.
#include "hopper.h"

constexpr int kStages = 2;
constexpr int kSteps = 6;
constexpr int kDepth = 64 * kSteps;

__global__ void multiply(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c) {
  __shared__ alignas(1024) __half tile_a[kStages][64 * 64], tile_b[kStages][16 * 64];
  __shared__ uint64_t full[kStages], empty[kStages];
  if (threadIdx.x < kStages) {
    MBARRIER_INIT(&full[threadIdx.x], 1);
    MBARRIER_INIT(&empty[threadIdx.x], 128);
  }
  __syncthreads();

  if (threadIdx.x >= 128) {
    for (int step = 0; threadIdx.x == 128 && step < kSteps; ++step) {
      const int stage = step % kStages;
      MBARRIER_WAIT(&empty[stage], (step / kStages + 1) % 2);
      MBARRIER_EXPECT(&full[stage], sizeof tile_a[0] + sizeof tile_b[0]);
      LOAD_BOX(tile_a[stage], &a, step * 64, 0, &full[stage]);
      LOAD_BOX(tile_b[stage], &b, step * 64, 0, &full[stage]);
    }
    return;
  }

  float sums[8] = {};
  for (int step = 0; step < kSteps; ++step) {
    const int stage = step % kStages;
    MBARRIER_WAIT(&full[stage], step / kStages % 2);
    WGMMA_FENCE();
    for (int k = 0; k < 64; k += 16) WGMMA(sums, tile_a[stage] + k, tile_b[stage] + k);
    WGMMA_COMMIT();
    WGMMA_WAIT(sums, 1);  // this step's products stay in flight
#ifdef FIXED
    if (step > 0) MBARRIER_ARRIVE(&empty[(step - 1) % kStages]);
#else
    MBARRIER_ARRIVE(&empty[stage]);
#endif
  }
  WGMMA_WAIT(sums, 0);
  write_sums(c, 16, sums);
}

int main() {
  __half* a;
  __half* b;
  float* c;
  cudaMallocManaged(&a, 64 * kDepth * sizeof *a);
  cudaMallocManaged(&b, 16 * kDepth * sizeof *b);
  cudaMallocManaged(&c, 64 * 16 * sizeof *c);
  for (int i = 0; i < 64 * kDepth; ++i) a[i] = static_cast<float>(i % kDepth / 64 + 1);
  for (int i = 0; i < 16 * kDepth; ++i) b[i] = 1.0F;
  multiply<<<1, 160>>>(map_of(a, 64, kDepth, 64), map_of(b, 16, kDepth, 16), c);
  bool right = cudaDeviceSynchronize() == cudaSuccess;
  for (int i = 0; i < 64 * 16 && right; ++i) right = c[i] == kDepth * (kSteps + 1) / 2;
  std::puts(right ? "ok" : "wrong");
  cudaFree(a);
  cudaFree(b);
  cudaFree(c);
  return right ? 0 : 1;
}
