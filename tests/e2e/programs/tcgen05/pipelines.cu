// flags: -gencode arch=compute_100a,code=compute_100a -lcuda
// Uses of tensor memory with one bug each. Usage: pipelines KERNEL [VARIANT]. With no variant a kernel is correct, and
// it is the fixed twin of its bugs. A comment in brackets names a line for the tests.
#include <cstring>
#include <string>
#include <vector>

#include "tcgen05.h"

#define VARIANTS(X)                                                                                                    \
  X(none) X(no_sums_wait) X(sums_parity) X(no_drained_wait) X(no_commit) X(other_lane_commits) X(plain_release)        \
  X(commit_too_soon) X(no_full_wait) X(no_load_wait) X(load_used) X(always_accumulates) X(no_fence_before)             \
  X(no_fence_after) X(wide_product) X(product_at_own_lanes) X(bad_shape) X(past_columns) X(other_lanes) X(unset)       \
  X(freed) X(no_barrier_before_free) X(leak) X(frees_twice) X(odd_columns) X(one_lane_allocates) X(lanes_exit)         \
  X(all_warps_allocate) X(relinquished) X(no_store_wait) X(no_proxy_fence) X(past_tile) X(unset_row)                   \
  X(unset_row_unused) X(no_copy_commit) X(peer_returns) X(peer_skips_free) X(peer_frees_early) X(no_multicast)         \
  X(own_mbarrier) X(free_before_barrier) X(no_cluster) X(unset_row_copied) X(stores_twice) X(late_set_up) X(busy_warp)
#define ENUMERATE(name) name,
#define NAME(name) #name,
enum Variant { VARIANTS(ENUMERATE) };
const char* const NAMES[] = {VARIANTS(NAME)};

#define MAP const __grid_constant__ CUtensorMap

constexpr int STAGES = 2, STEPS = 3, TILES = 2, DEPTH = 64 * STEPS, ROWS = 128 * TILES, WIDTH = 16;

// One warp loads tiles, one multiplies, and four write the sums out.
__global__ void stages(Variant v, MAP a, MAP b, float* c) {
  __shared__ alignas(1024) __half tile_a[STAGES][128 * 64], tile_b[STAGES][WIDTH * 64];
  __shared__ uint64_t full[STAGES], empty[STAGES], summed, drained;
  __shared__ unsigned sums;
  const int warp = threadIdx.x / 32;
  if (warp == 0) ALLOCATE(1, &sums, 32);  // [allocate sums]
  if (threadIdx.x == 0) {
    for (int s = 0; s < STAGES; ++s) {
      MBARRIER_INIT(&full[s], 1);
      MBARRIER_INIT(&empty[s], 1);
    }
    MBARRIER_INIT(&summed, 1);
    MBARRIER_INIT(&drained, 128);
  }
  __syncthreads();
  for (int tile = 0; tile < TILES; ++tile) {
    if (warp == 4) {
      for (int step = tile * STEPS; threadIdx.x == 128 && step < (tile + 1) * STEPS; ++step) {
        const int s = step % STAGES;
        MBARRIER_WAIT(&empty[s], (step / STAGES + 1) % 2);
        MBARRIER_EXPECT(&full[s], sizeof tile_a[0] + sizeof tile_b[0]);
        LOAD_BOX(tile_a[s], &a, step % STEPS * 64, tile * 128, &full[s]);  // [load a]
        LOAD_BOX(tile_b[s], &b, step % STEPS * 64, 0, &full[s]);
      }
    } else if (warp == 5) {
      if (v != no_drained_wait) MBARRIER_WAIT(&drained, (tile + 1) % 2);
      for (int step = tile * STEPS; threadIdx.x == 160 && step < (tile + 1) * STEPS; ++step) {
        const int s = step % STAGES;
        const unsigned shape = shape_of(v == bad_shape ? 96 : 128, v == wide_product ? 64 : WIDTH);
        const unsigned cell = sums + (v == product_at_own_lanes ? own_lanes() : 0);
        if (v != no_full_wait) MBARRIER_WAIT(&full[s], step / STAGES % 2);
        FENCE_AFTER();
        if (v == commit_too_soon && step % STEPS == STEPS - 1) COMMIT(1, &summed);
        for (int k = 0; k < 64; k += 16) {
          const bool adds = v == always_accumulates || k != 0 || step % STEPS != 0;
          MULTIPLY(1, cell, tile_a[s] + k, tile_b[s] + k, shape, adds);  // [stage product]
        }
        if (v == plain_release) MBARRIER_ARRIVE(&empty[s]); else COMMIT(1, &empty[s]);
      }
      __syncwarp();
      if (v != commit_too_soon && threadIdx.x == (v == other_lane_commits ? 161 : 160)) COMMIT(1, &summed);
    } else {
      if (v != no_sums_wait) MBARRIER_WAIT(&summed, (tile + (v == sums_parity)) % 2);  // [wait summed]
      if (v != no_fence_after) FENCE_AFTER();
      unsigned values[WIDTH];
      float* const row = c + (tile * 128 + threadIdx.x) * WIDTH;
      for (int i = 0; i < WIDTH; ++i) LOAD(values[i], sums + own_lanes() + i);  // [load sums]
      if (v == load_used) row[WIDTH - 1] = __uint_as_float(values[WIDTH - 1]);
      if (v != no_load_wait && v != load_used) WAIT_FOR_LOADS();
      if (v != no_fence_before) FENCE_BEFORE();
      MBARRIER_ARRIVE(&drained);
      for (int i = 0; i < WIDTH; ++i) row[i] = __uint_as_float(values[i]);  // [write sums]
    }
  }
  __syncthreads();
  if (warp == 0) FREE(1, sums, 32);
}

// As in CuTe's tutorials, three warps watch the mbarriers of the first, which never waits for them.
__global__ void watchers(MAP a, MAP b, float* c) {
  __shared__ alignas(1024) __half tile_a[128 * 64], tile_b[WIDTH * 64];
  __shared__ uint64_t full, done;
  __shared__ unsigned sums;
  if (threadIdx.x < 32) ALLOCATE(1, &sums, 32);
  if (threadIdx.x == 0) {
    MBARRIER_INIT(&full, 1);
    MBARRIER_INIT(&done, 1);
  }
  __syncthreads();
  for (int step = 0; step < STEPS; ++step) {
    if (threadIdx.x == 0) {
      MBARRIER_EXPECT(&full, sizeof tile_a + sizeof tile_b);
      LOAD_BOX(tile_a, &a, step * 64, blockIdx.x * 128, &full);
      LOAD_BOX(tile_b, &b, step * 64, 0, &full);
    }
    MBARRIER_WAIT(&full, step % 2);  // [watch]
    for (int k = 0; k < 64; k += 16) {
      if (threadIdx.x == 0) MULTIPLY(1, sums, tile_a + k, tile_b + k, shape_of(128, WIDTH), step + k != 0);
      __syncwarp();
      if (threadIdx.x == 0) COMMIT(1, &done);
      MBARRIER_WAIT(&done, k / 16 % 2);
    }
    __syncwarp();
  }
  FENCE_AFTER();
  for (int i = 0; i < WIDTH; ++i) {
    unsigned value;
    LOAD(value, sums + own_lanes() + i);
    c[(blockIdx.x * 128 + threadIdx.x) * WIDTH + i] = __uint_as_float(value);
  }
  __syncthreads();
  if (threadIdx.x < 32) FREE(1, sums, 32);
}

// Each thread passes a value through tensor memory.
__global__ void cells(Variant v, float* c) {
  __shared__ unsigned base;
  const int warp = threadIdx.x / 32;
  if (v == lanes_exit && threadIdx.x % 32 >= 16) return;
  if (v == relinquished && warp == 0) RELINQUISH(1);
  const int columns = v == odd_columns ? 48 : v == all_warps_allocate ? 256 : 32;
  if (v == one_lane_allocates ? threadIdx.x == 0 : warp == 0 || v == all_warps_allocate)
    ALLOCATE(1, &base, columns);  // [allocate]
  __syncthreads();
  const unsigned cell = base + (v == other_lanes ? (warp + 1) % 4 * 32 << 16 : own_lanes()) + (v == past_columns ? 32 : 0);
  if (v == stores_twice) STORE(cell, 0);
  STORE(cell, __float_as_uint(threadIdx.x));  // [store]
  if (v != no_store_wait) WAIT_FOR_STORES();
  if (v == freed) {
    __syncthreads();
    if (warp == 0) FREE(1, base, 32);
    __syncthreads();
  }
  unsigned value;
  LOAD(value, cell + (v == unset));  // [load]
  WAIT_FOR_LOADS();
  c[threadIdx.x] = __uint_as_float(value);
  if (v != no_barrier_before_free) __syncthreads();
  if (v != leak && v != freed && warp <= (v == frees_twice)) FREE(1, base, 32);  // [free]
}

// Threads fill the tiles of one product, and a copy puts A beside its sums.
__global__ void tiles(Variant v, float* c) {
  __shared__ alignas(1024) __half tile_a[128 * 64], tile_b[WIDTH * 64];
  __shared__ uint64_t done;
  __shared__ unsigned base, passes;
  if (threadIdx.x < 32) ALLOCATE(1, &base, 32);
  if (threadIdx.x == 0) MBARRIER_INIT(&done, 1);
  if (threadIdx.x == 0) passes = 0;
  const bool skips = (v == unset_row || v == unset_row_unused || v == unset_row_copied) && threadIdx.x == 127;
  for (int k = 0; k < 64 && !skips; ++k) tile_a[threadIdx.x * 64 + k] = threadIdx.x;  // [fill]
  for (int i = threadIdx.x; i < WIDTH * 64; i += 128) tile_b[i] = 1.0f / 16;
  if (v != no_proxy_fence) PROXY_FENCE();
  __syncthreads();
  if (threadIdx.x == 0) {
    MULTIPLY(1, base, tile_a, tile_b, shape_of(128, v == past_tile ? 24 : WIDTH), false);  // [tile product]
    if (v == no_copy_commit) COMMIT(1, &done);
    PTX("tcgen05.cp.cta_group::1.128x256b [%0], %1;" ::"r"(base + 24), "l"(descriptor(tile_a) | 1ULL << 46));  // [copy]
    if (v != no_commit && v != no_copy_commit) COMMIT(1, &done);
  }
  while (v == busy_warp && threadIdx.x == 127 && atomicAdd(&passes, 2) % 2 == 0) {
  }
  MBARRIER_WAIT(&done, 0);  // [wait done]
  if (v == busy_warp && threadIdx.x == 0) atomicAdd(&passes, 1);
  __syncwarp();
  FENCE_AFTER();
  unsigned sum, copied;
  LOAD(sum, base + own_lanes());
  LOAD(copied, base + own_lanes() + 24);  // [load copied]
  WAIT_FOR_LOADS();
  if (!skips) c[threadIdx.x] = (__uint_as_float(sum) + __half2float(__ushort_as_half(copied))) / 2;
  if (v == unset_row) c[threadIdx.x] = __uint_as_float(sum);
  if (v == unset_row_copied) c[threadIdx.x] = __half2float(__ushort_as_half(copied));
  __syncthreads();
  if (threadIdx.x < 32) FREE(1, base, 32);
}

// Two blocks each load half of A and half of B, and the even one multiplies for both.
__global__ void pair(Variant v, MAP a, MAP b, float* c) {
  __shared__ alignas(1024) __half tile_a[128 * 64], tile_b[WIDTH / 2 * 64];
  __shared__ uint64_t full, done;
  __shared__ unsigned sums;
  const int odd = blockIdx.x % 2;
  const bool allocates = threadIdx.x < 32;
  if (v == peer_returns && odd) return;
  if (allocates) ALLOCATE(2, &sums, 32);  // [allocate pair]
  __syncthreads();
  if (threadIdx.x == 32) {
    MBARRIER_INIT(&full, 1);
    MBARRIER_INIT(&done, 1);
  }
  if (v == late_set_up) {
    PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
  } else {
    fenced_cluster_sync();
  }
  // As in CUTLASS, clearing bit 24 of a shared address gives that of the even block.
  const unsigned leaders_full = address(&full) & (v == own_mbarrier ? ~0u : ~(1u << 24));
#define LOAD_HALF(tile, map, column, row)                                                                               \
  PTX("cp.async.bulk.tensor.2d.cta_group::2.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], " \
      "[%4];" ::"r"(address(tile)), "l"(map), "r"(column), "r"(row), "r"(leaders_full))
  const bool leaves = v == peer_frees_early && odd;
  for (int step = 0; step < (v == peer_frees_early ? 1 : STEPS); ++step) {
    if (threadIdx.x == 0) {
      LOAD_HALF(tile_a, &a, step * 64, odd * 128);
      LOAD_HALF(tile_b, &b, step * 64, odd * WIDTH / 2);
    }
    if (threadIdx.x == 0 && !odd) {
      MBARRIER_EXPECT(&full, 2 * (sizeof tile_a + sizeof tile_b));
      MBARRIER_WAIT(&full, step % 2);  // [wait pair full]
      FENCE_AFTER();
      for (int k = 0; k < 64; k += 16) MULTIPLY(2, sums, tile_a + k, tile_b + k, shape_of(256, WIDTH), step + k != 0);  // [pair product]
      COMMIT_TO(&done, v == no_multicast ? 1 : 3);
    }
    if (threadIdx.x == 0 && !leaves) MBARRIER_WAIT(&done, step % 2);  // [wait pair done]
    __syncthreads();
  }
  FENCE_AFTER();
  for (int i = 0; i < WIDTH && !leaves; ++i) {
    unsigned value;
    LOAD(value, sums + own_lanes() + i);
    WAIT_FOR_LOADS();
    c[(odd * 128 + threadIdx.x) * WIDTH + i] = __uint_as_float(value);
  }
  __syncthreads();
  const bool frees_first = v == free_before_barrier && odd;
  if (frees_first && allocates) FREE(2, sums, 32);
  if (v != peer_frees_early) fenced_cluster_sync();
  if (allocates && !frees_first && !(v == peer_skips_free && odd)) FREE(2, sums, 32);  // [free pair]
}

int main(int argc, char** argv) {
  const std::string kernel = argv[1];
  int number = 0;
  while (argc > 2 && std::strcmp(NAMES[number], argv[2]) != 0) ++number;
  const Variant v = Variant(number);

  std::vector<__half> values((ROWS + WIDTH) * DEPTH);
  for (size_t i = 0; i < values.size(); ++i) values[i] = int(i * 7 % 11) - 5;
  __half* a;
  float* c;
  cudaMalloc(&a, values.size() * sizeof(__half));
  cudaMalloc(&c, ROWS * WIDTH * sizeof(float));
  cudaMemcpy(a, values.data(), values.size() * sizeof(__half), cudaMemcpyHostToDevice);
  cudaMemset(c, 0, ROWS * WIDTH * sizeof(float));
  const __half* const b = a + ROWS * DEPTH;
  if (kernel == "stages") stages<<<1, 192>>>(v, map_of(a, ROWS, DEPTH, 128), map_of(b, WIDTH, DEPTH, WIDTH), c);
  if (kernel == "watchers") watchers<<<2, 128>>>(map_of(a, ROWS, DEPTH, 128), map_of(b, WIDTH, DEPTH, WIDTH), c);
  if (kernel == "cells") cells<<<1, 128>>>(v, c);
  if (kernel == "tiles") tiles<<<1, 128>>>(v, c);
  if (kernel == "pair") {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {v == no_cluster ? 1u : 2u, 1, 1};
    const cudaLaunchConfig_t shape{2, 128, 0, nullptr, &cluster, 1};
    cudaLaunchKernelEx(&shape, pair, v, map_of(a, ROWS, DEPTH, 128), map_of(b, WIDTH, DEPTH, WIDTH / 2), c);
  }
  std::vector<float> sums(ROWS * WIDTH);
  const cudaError_t status = cudaMemcpy(sums.data(), c, sums.size() * sizeof(float), cudaMemcpyDeviceToHost);
  const bool is_product = kernel != "cells" && kernel != "tiles";
  int wrong = 0;
  for (int i = 0; i < (is_product ? ROWS * WIDTH : 127); ++i) {
    float expected = is_product ? 0 : i;
    for (int k = 0; is_product && k < DEPTH; ++k)
      expected += float(values[i / WIDTH * DEPTH + k]) * float(values[(ROWS + i % WIDTH) * DEPTH + k]);
    wrong += sums[i] != expected;
  }
  std::puts(status != cudaSuccess ? cudaGetErrorName(status) : wrong != 0 ? "wrong" : "ok");
  cudaFree(a);
  cudaFree(c);
}
