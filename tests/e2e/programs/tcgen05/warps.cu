// flags: -gencode arch=compute_100a,code=compute_100a
// Warps that share tensor memory and wait for each other. Usage: warps KERNEL NUMBER [BLOCKS]. With the number 0 a
// kernel is correct, and it is the fixed twin of its bugs. A comment in brackets names a line for the tests.
#include <string>

#include "tcgen05.h"

#define WARP (threadIdx.x / 32)

struct Shared {
  alignas(1024) __half a[128 * 64], b[16 * 64];
  uint64_t done, other;
  unsigned base;
};

__device__ void fenced_sync() {
  FENCE_BEFORE();
  __syncthreads();
  FENCE_AFTER();
}

__device__ Shared& set_up(unsigned arrivals_on_other = 1) {
  __shared__ Shared s;
  if (WARP == 0) ALLOCATE(1, &s.base, 64);
  for (int i = threadIdx.x; i < 128 * 64; i += blockDim.x) s.a[i] = 1;
  for (int i = threadIdx.x; i < 16 * 64; i += blockDim.x) s.b[i] = 1;
  if (threadIdx.x == 0) MBARRIER_INIT(&s.done, 1);
  if (threadIdx.x == 0) MBARRIER_INIT(&s.other, arrivals_on_other);
  PROXY_FENCE();
  fenced_sync();
  return s;
}

__device__ void finish(Shared& s) {
  fenced_sync();
  if (WARP == 0) FREE(1, s.base, 64);
}

__device__ void multiply_and_commit(Shared& s) {
  MULTIPLY(1, s.base, s.a, s.b, shape_of(128, 16), false);  // [product]
  COMMIT(1, &s.done);
}

#define PASSES(kind, barrier)                                                                          \
  [&] {                                                                                                \
    unsigned passed;                                                                                   \
    PTX("{ .reg .pred p; mbarrier." kind ".parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"      \
        : "=r"(passed) : "r"(address(barrier)));                                                       \
    return passed != 0;                                                                                \
  }()

// The second warp counts until the first has had its products. Each wait may cost only so much counting.
__global__ void busy(int, unsigned* c) {
  Shared& s = set_up();
  for (int i = 0; threadIdx.x == 0 && i < 2; ++i) {
    multiply_and_commit(s);
    MBARRIER_WAIT(&s.done, i % 2);
  }
  if (threadIdx.x == 0) atomicExch(c, 1);
  while (threadIdx.x == 32 && atomicAdd(c, 0) == 0) {
    if (atomicAdd(c + 1, 1) > 1000000) __trap();
  }
  finish(s);
}

// A wait that gives up after a few tries.
__global__ void watchdog(int, unsigned*) {
  Shared& s = set_up();
  if (threadIdx.x == 0) {
    multiply_and_commit(s);
    for (int tries = 0; !PASSES("try_wait", &s.done); ++tries) {
      if (tries == 2) __trap();
    }
  }
  finish(s);
}

// One warp has seen the phase end, so after a barrier every test passes.
__global__ void known(int, unsigned*) {
  Shared& s = set_up();
  if (threadIdx.x == 0) multiply_and_commit(s);
  if (WARP == 1) MBARRIER_WAIT(&s.done, 0);
  fenced_sync();
  if (!PASSES("test_wait", &s.done)) __trap();
  finish(s);
}

// Nothing holds the first warp back while the second sleeps, stores or loads. With 0, barriers do.
__global__ void lapped(int how, unsigned* c) {
  Shared& s = set_up();
  if (WARP == 1) STORE(s.base + own_lanes() + 32, 0);
  WAIT_FOR_STORES();
  for (int i = 0; i < 4; ++i) {
    if (threadIdx.x == 0) multiply_and_commit(s);
    if (WARP < 2) MBARRIER_WAIT(&s.done, i % 2);  // [watch]
    if (WARP == 1) {
      if (how == 1) __nanosleep(1000000);
      if (how == 2 || how == 0) c[threadIdx.x] = i;
      unsigned value;
      if (how == 3) LOAD(value, s.base + own_lanes() + 32);
      WAIT_FOR_LOADS();
    }
    if (how == 0) __syncthreads(); else __syncwarp();
  }
  finish(s);
}

// Three warps load one cell, and the one that `lazy` counts does not tell the thread that overwrites it.
__global__ void readers(int lazy, unsigned* c) {
  Shared& s = set_up(lazy != 0 ? 64 : 96);
  if (WARP == 0) STORE(s.base, 1);
  WAIT_FOR_STORES();
  fenced_sync();
  if (WARP % 4 == 0) {
    LOAD(c[threadIdx.x], s.base);  // [read]
    WAIT_FOR_LOADS();
    FENCE_BEFORE();
    if (WARP / 4 + 1 != lazy) MBARRIER_ARRIVE(&s.other);
  }
  if (threadIdx.x == 32) {
    MBARRIER_WAIT(&s.other, 0);
    FENCE_AFTER();
    multiply_and_commit(s);
    MBARRIER_WAIT(&s.done, 0);
  }
  finish(s);
}

// With only a barrier between, a second warp follows a product with the same product, a copy, or another shape.
__global__ void follows(int how, unsigned*) {
  Shared& s = set_up();
  if (threadIdx.x == 0) multiply_and_commit(s);
  fenced_sync();
  if (threadIdx.x == 32) {
    if (how == 1) PTX("tcgen05.cp.cta_group::1.128x256b [%0], %1;" ::"r"(s.base), "l"(descriptor(s.a) | 1ULL << 46));  // [copy]
    if (how != 1) MULTIPLY(1, s.base, s.a, s.b, shape_of(128, how == 2 ? 8 : 16), true);  // [second product]
    COMMIT(1, &s.other);
  }
  MBARRIER_WAIT(&s.done, 0);
  MBARRIER_WAIT(&s.other, 0);
  finish(s);
}

// One warp's allocation waits until another warp frees.
__global__ void handover(int, unsigned* c) {
  __shared__ unsigned first, second;
  if (WARP == 1) ALLOCATE(1, &first, 512);
  __syncthreads();
  if (WARP == 0) {
    if (threadIdx.x == 0) atomicExch(c, 1);
    __syncwarp();
    ALLOCATE(1, &second, 512);
    __syncwarp();
    FREE(1, second, 512);
  }
  if (WARP == 1) {
    while (atomicAdd(c, 0) == 0) {
    }
    for (int i = 0; i < 200; ++i) __nanosleep(atomicAdd(c, 0));
    __syncwarp();
    FREE(1, first, 512);
  }
}

// Takes the address for 0, with so many columns.
__global__ void assumes(int columns, unsigned*) {
  __shared__ unsigned base;
  if (WARP == 0) ALLOCATE(1, &base, columns != 0 ? columns : 32);
  if (WARP == 0) RELINQUISH(1);
  fenced_sync();
  STORE((columns != 0 ? 0 : base) + own_lanes(), 0);  // [assume]
  WAIT_FOR_STORES();
  fenced_sync();
  if (WARP == 0) FREE(1, base, columns != 0 ? columns : 32);
}

__global__ void operands(int how, unsigned*) {
  Shared& s = set_up();
  if (threadIdx.x == 0) {
    const unsigned shifted = s.base + ((how == 1 ? 1024 : how == 2 ? 5 : 32) << 16);
    PTX("tcgen05.shift.cta_group::1.down [%0];" ::"r"(shifted));  // [shift]
    const unsigned copied = s.base + ((how == 3 ? 1005 : 31) << 16);
    PTX("tcgen05.cp.cta_group::1.4x256b [%0], %1;" ::"r"(copied), "l"(descriptor(s.a) | 1ULL << 46));  // [refresh]
    const uint16_t mask = how == 4 ? 0x8001 : 1;
    PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(address(&s.done)), "h"(mask));  // [multicast]
  }
  MBARRIER_WAIT(&s.done, 0);
  fenced_sync();
  if (WARP == 0) FREE(1, s.base + (how == 5 ? 32 : 0), how == 5 ? 32 : 64);  // [free]
}

int main(int argc, char** argv) {
  const std::string name = argv[1];
  unsigned* c;
  cudaMalloc(&c, 384 * sizeof *c);
  cudaMemset(c, 0, 384 * sizeof *c);
#define RUN(kernel, threads) \
  if (name == #kernel) kernel<<<argc > 3 ? std::atoi(argv[3]) : 1, threads>>>(std::atoi(argv[2]), c);
  RUN(busy, 128) RUN(watchdog, 128) RUN(known, 128) RUN(lapped, 128) RUN(readers, 384) RUN(follows, 128)
  RUN(handover, 64) RUN(assumes, 128) RUN(operands, 128)
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  cudaFree(c);
}
