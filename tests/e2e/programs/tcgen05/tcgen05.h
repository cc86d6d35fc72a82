// Thin wrappers over tcgen05. They are macros so that a report shows the line that uses one. GROUP is 1 or 2.
#pragma once
#include <cooperative_groups.h>

#include "../../../../examples/hopper.h"

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define PROXY_FENCE() PTX("fence.proxy.async.shared::cta;" ::)
#define ALLOCATE(GROUP, slot, columns) \
  PTX("tcgen05.alloc.cta_group::" #GROUP ".sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(address(slot)), "r"(columns))
#define FREE(GROUP, cell, columns) \
  PTX("tcgen05.dealloc.cta_group::" #GROUP ".sync.aligned.b32 %0, %1;" ::"r"(cell), "r"(columns))
#define RELINQUISH(GROUP) PTX("tcgen05.relinquish_alloc_permit.cta_group::" #GROUP ".sync.aligned;" ::)
#define FENCE_BEFORE() PTX("tcgen05.fence::before_thread_sync;" ::)
#define FENCE_AFTER() PTX("tcgen05.fence::after_thread_sync;" ::)
#define LOAD(value, cell) PTX("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(value) : "r"(cell))
#define STORE(cell, value) PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(cell), "r"(value))
#define WAIT_FOR_LOADS() PTX("tcgen05.wait::ld.sync.aligned;" ::)
#define WAIT_FOR_STORES() PTX("tcgen05.wait::st.sync.aligned;" ::)
#define COMMIT(GROUP, barrier) \
  PTX("tcgen05.commit.cta_group::" #GROUP ".mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(address(barrier)))
#define COMMIT_TO(barrier, blocks)                                                                                \
  PTX("tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"( \
          address(barrier)),                                                                                      \
      "h"(uint16_t(blocks)))
#define MULTIPLY(GROUP, sums, a, b, shape, accumulates)                      \
  PTX("{ .reg .pred p; setp.ne.b32 p, %4, 0; tcgen05.mma.cta_group::" #GROUP \
      ".kind::f16 [%0], %1, %2, %3, p; }" ::"r"(sums),                       \
      "l"(descriptor(a) | 1ULL << 46), "l"(descriptor(b) | 1ULL << 46), "r"(shape), "r"(int(accumulates)))

// The instruction descriptor of a product of halves, with sums in single precision.
__host__ __device__ constexpr unsigned shape_of(unsigned m, unsigned n) {
  return 1 << 4 | n / 8 << 17 | m / 16 << 24;
}

__device__ inline unsigned own_lanes() {
  return threadIdx.x / 32 % 4 * 32 << 16;
}

__device__ inline void fenced_cluster_sync() {
  FENCE_BEFORE();
  cooperative_groups::this_cluster().sync();
  FENCE_AFTER();
}
