// flags: -arch=sm_90
// What a relaxed barrier of the cluster does not order. The argument names the kernel.
#include <cstdio>
#include <string>

#include "../../../../examples/hopper.h"

#define RELAXED_BARRIER() asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory")
#define FULL_BARRIER() asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory")

// The barrier comes before the mbarrier is set up, or after. The counter orders nothing.
__global__ void __cluster_dims__(2) set_up(int* counter, bool barrier_is_early) {
  __shared__ uint64_t done;
  if (barrier_is_early) RELAXED_BARRIER();
  if (blockIdx.x == 1) MBARRIER_INIT(&done, 1);
  if (!barrier_is_early) RELAXED_BARRIER();
  atomicAdd(counter, 1);
  if (blockIdx.x == 0) {
    asm volatile("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, 1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r]; }"
                 ::"r"(address(&done)) : "memory");
  } else {
    MBARRIER_WAIT(&done, 0);
  }
  FULL_BARRIER();
}

__global__ void __cluster_dims__(2) hand_over(int* data, bool is_plain) {
  if (blockIdx.x == 0) data[0] = 42;
  if (is_plain) asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  RELAXED_BARRIER();
  if (blockIdx.x == 1) data[1] = data[0];
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  int* data = nullptr;
  cudaMalloc(&data, 2 * sizeof *data);
  cudaMemset(data, 0, 2 * sizeof *data);
  if (mode == "global" || mode == "plain") {
    hand_over<<<2, 1>>>(data, mode == "plain");
  } else {
    set_up<<<2, 1>>>(data, mode == "early");
  }
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  cudaFree(data);
}
