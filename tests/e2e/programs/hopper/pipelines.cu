// flags: -gencode arch=compute_90a,code=compute_90a -lcuda
// Pipelines with one bug each. Usage: pipelines KERNEL [VARIANT]. With no variant a kernel is correct, and it is the
// fixed twin of its bugs. A comment in brackets names a line for the tests.
#include <cooperative_groups.h>

#include <cstring>
#include <string>

#include "../../../../examples/hopper.h"
#include "random.h"

#define VARIANTS(X)                                                                                                   \
  X(none) X(early_release) X(shallow_wait) X(no_full_wait) X(consumer_parity) X(producer_parity) X(no_empty_wait)     \
  X(few_bytes) X(many_bytes) X(wrong_count) X(no_setup_barrier) X(never_set_up) X(one_thread_releases) X(no_fence)    \
  X(one_lane_fences) X(issuer_fences) X(cp_async) X(read_sums) X(overwrite_a) X(no_wgmma_fence) X(load_after_fence)   \
  X(three_warps) X(one_warp_skips) X(misaligned_tile) X(past_tile) X(unset_row) X(unset_row_unused) X(no_wait)        \
  X(wait_after_barrier) X(read_wait_only) X(shared_fence_only) X(exit_in_flight) X(no_read_fence) X(no_release)       \
  X(no_acquire) X(past_allocation) X(misaligned_box) X(odd_column) X(from_zeros) X(by_value) X(early_exit) X(laps) \
  X(warp_stores)
#define ENUMERATE(name) name,
#define NAME(name) #name,
enum Variant { VARIANTS(ENUMERATE) };
const char* const NAMES[] = {VARIANTS(NAME)};

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define PROXY_FENCE() PTX("fence.proxy.async.shared::cta;" ::)
#define STORE_BOX(map, tile) \
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1]; cp.async.bulk.commit_group;" ::"l"(map), "r"(address(tile)))
#define MAP const __grid_constant__ CUtensorMap

constexpr int STAGES = 2, STEPS = 6, DEPTH = 64 * STEPS, TILE = 16 * 64;

__global__ void stages(Variant v, MAP a, MAP b, float* c) {
  __shared__ alignas(1024) __half tile_a[STAGES][64 * 64], tile_b[STAGES][TILE];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  const int arrivals = v == wrong_count ? 160 : v == one_thread_releases ? 1 : 128;
  for (int s = 0; threadIdx.x == 0 && s < STAGES; ++s) {
    if (v != never_set_up) MBARRIER_INIT(&full[s], 1);  // [set up full]
    MBARRIER_INIT(&empty[s], arrivals);                 // [set up empty]
  }
  if (v != no_setup_barrier) __syncthreads();
  if (threadIdx.x >= 128) {
    for (int step = 0; threadIdx.x == 128 && step < STEPS; ++step) {
      const int s = step % STAGES, bytes = sizeof tile_a[0] + sizeof tile_b[0] * (v == few_bytes ? 0 : v == many_bytes ? 2 : 1);
      if (v != no_empty_wait) MBARRIER_WAIT(&empty[s], (step / STAGES + (v != producer_parity)) % 2);  // [wait empty]
      MBARRIER_EXPECT(&full[s], bytes);                                                                // [expect]
      LOAD_BOX(tile_a[s], &a, step * 64, 0, &full[s]);                                                 // [load a]
      LOAD_BOX(tile_b[s], &b, step * 64, 0, &full[s]);                                                 // [load b]
    }
    return;
  }
  float sums[8] = {};
  for (int step = 0; step < STEPS; ++step) {
    const int s = step % STAGES;
    if (v != no_full_wait) MBARRIER_WAIT(&full[s], v == consumer_parity ? 0 : step / STAGES % 2);  // [wait full]
    WGMMA_FENCE();
    for (int k = 0; k < 64; k += 16) WGMMA(sums, tile_a[s] + k, tile_b[s] + k);  // [stage product]
    WGMMA_COMMIT();
    if (v == early_release && step > 0) MBARRIER_ARRIVE(&empty[(step - 1) % STAGES]);
    WGMMA_WAIT(sums, 1);
    if (v == shallow_wait) {
      MBARRIER_ARRIVE(&empty[s]);
    } else if (v != early_release && step > 0 && (v != one_thread_releases || threadIdx.x == 40)) {
      MBARRIER_ARRIVE(&empty[(step - 1) % STAGES]);  // [release]
    }
  }
  WGMMA_WAIT(sums, 0);
  write_sums(c, 16, sums);
}

// Threads swizzle the tiles themselves.
__global__ void tiles(Variant v, const __half* a, const __half* b, float* c) {
  __shared__ alignas(1024) __half tile_a[64 * 64], room_b[TILE + 128];
  __half* const tile_b = room_b + (v == misaligned_tile ? 128 : 0);
  for (int i = threadIdx.x * 8; i < 64 * 64 + TILE; i += blockDim.x * 8) {
    const int at = i % (64 * 64), swizzled = at ^ (at / 64 % 8 * 8);
    __half* const to = (i < 64 * 64 ? tile_a : tile_b) + swizzled;
    const __half* const from = (i < 64 * 64 ? a : b) + at;
    if ((v == unset_row || v == unset_row_unused) && i / 64 == 63) continue;
    if (v == cp_async) {
      PTX("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(address(to)), "l"(from));
    } else {
      *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(from);  // [fill]
    }
  }
  if (v != no_fence && v != issuer_fences && v != cp_async && (v != one_lane_fences || threadIdx.x % 32 == 0)) PROXY_FENCE();
  __syncthreads();
  if (v == issuer_fences) PROXY_FENCE();
  float sums[8] = {};
  if (v != no_wgmma_fence) WGMMA_FENCE();
  if (v != one_warp_skips || threadIdx.x >= 32) WGMMA(sums, tile_a, tile_b + (v == past_tile ? 512 : 0));  // [tile product]
  WGMMA_COMMIT();                                                                                          // [commit]
  if (v == read_sums) c[64 * 16 + threadIdx.x] = sums[0];                                                  // [read sums]
  WGMMA_WAIT(sums, 0);
  if (v != unset_row_unused || threadIdx.x < 124) write_sums(c, 16, sums);
}

// A comes from registers, which each step loads anew.
__global__ void fragments(Variant v, const uint4* a, const __half* b, float* c, int steps) {
  __shared__ alignas(1024) __half tile_b[TILE];
  for (int i = threadIdx.x; i < TILE; i += blockDim.x) tile_b[i] = b[i];
  PROXY_FENCE();
  __syncthreads();
  float sums[8] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (v == load_after_fence) WGMMA_FENCE();
    const uint4 x = a[step * 128 + threadIdx.x];  // [load fragment]
    if (v != load_after_fence) WGMMA_FENCE();
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11}, %12, 1, 1, 1, 0;"  // [fragment product]
                 : EIGHT_SUMS(sums) : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "l"(descriptor(tile_b)) : "memory");
    WGMMA_COMMIT();
    if (v != overwrite_a) WGMMA_WAIT(sums, 0);
  }
  WGMMA_WAIT(sums, 0);
  write_sums(c, 16, sums);
}

// An epilogue that stores one tile twice, and then reads what it stored.
__global__ void stores(Variant v, MAP out, const __half* stored, float* c) {
  __shared__ alignas(1024) __half tile[TILE];
  for (int round = 0; round < 2; ++round) {
    for (int i = threadIdx.x; i < TILE; i += blockDim.x) tile[i] = float(i + round);  // [write tile]
    if (v != no_fence) PROXY_FENCE();
    __syncthreads();
    if (threadIdx.x < (v == warp_stores ? 32 : 1)) STORE_BOX(&out, tile);  // [store]
    if (v == exit_in_flight) return;
    if (v == wait_after_barrier) __syncthreads();
    if (v == read_wait_only && round == 1) {
      PTX("cp.async.bulk.wait_group.read 0;" ::);
    } else if (v != no_wait || round == 1) {
      PTX("cp.async.bulk.wait_group 0;" ::);
    }
    if (v != wait_after_barrier || round == 1) __syncthreads();
  }
  c[threadIdx.x] = stored[threadIdx.x];  // [read stored]
}

// Threads write global memory that TMA then loads, twice into one tile.
__global__ void loads(Variant v, MAP in, __half* matrix, float* c) {
  __shared__ alignas(1024) __half room[TILE + 64];
  __shared__ uint64_t full;
  __half* const tile = room + (v == misaligned_box ? 8 : 0);
  if (threadIdx.x == 0) MBARRIER_INIT(&full, 1);
  matrix[threadIdx.x] = float(threadIdx.x);  // [write matrix]
  if (v == shared_fence_only) {
    PROXY_FENCE();
  } else {
    PTX("fence.proxy.async.global;" ::);
  }
  float sum = 0;
  for (int round = 0; round < 2; ++round) {
    __syncthreads();
    if (threadIdx.x == 0) {
      MBARRIER_EXPECT(&full, 2 * TILE);
      LOAD_BOX(tile, &in, v == odd_column ? 3 : 0, round * 16, &full);  // [load tile]
    }
    MBARRIER_WAIT(&full, round);
    sum += float(tile[threadIdx.x]);  // [read tile]
    if (v != no_read_fence) PROXY_FENCE();
  }
  c[threadIdx.x] = sum;
}

__device__ void load_and_show(const CUtensorMap* map, float* c) {
  __shared__ alignas(1024) __half tile[TILE];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    MBARRIER_INIT(&full, 1);
    MBARRIER_EXPECT(&full, sizeof tile);
    LOAD_BOX(tile, map, 0, 0, &full);  // [use map]
  }
  __syncwarp();
  MBARRIER_WAIT(&full, 0);
  for (int i = threadIdx.x; i < TILE; i += 32) c[i] = tile[i];
}

// One warp points a map at another matrix; or builds one from nothing, as Triton does.
__global__ void maps(Variant v, CUtensorMap* map, const __half* matrix, float* c) {
  __shared__ alignas(128) unsigned draft[32];
  if (v == from_zeros) {
    draft[threadIdx.x] = 0;
    __syncwarp();
#define REPLACE(field, operands) "tensormap.replace.tile." field " [%0], " operands ";"
#define WORD(field, operands) REPLACE(field ".shared::cta.b1024.b32", operands)
    if (threadIdx.x == 0) {
      PTX(REPLACE("global_address.shared::cta.b1024.b64", "%1") WORD("rank", "1") WORD("box_dim", "0, 64")
          WORD("box_dim", "1, 16") WORD("global_dim", "0, 384") WORD("global_dim", "1, 16")
          REPLACE("global_stride.shared::cta.b1024.b64", "0, 768") WORD("element_stride", "0, 1")
          WORD("element_stride", "1, 1") WORD("elemtype", "6") WORD("interleave_layout", "0") WORD("swizzle_mode", "3")
          WORD("fill_mode", "0")::"r"(address(draft)), "l"(matrix));
    }
    __syncwarp();
    PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;" ::"l"(map), "r"(address(draft)));
  } else if (threadIdx.x == 0) {
    PTX(REPLACE("global_address.global.b1024.b64", "%1")::"l"(map), "l"(matrix));  // [change map]
    if (v != no_release) PTX("fence.proxy.tensormap::generic.release.gpu;" ::);
  }
  if (v != no_acquire) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map));
  load_and_show(map, c);
}

__global__ void map_by_value(CUtensorMap map, float* c) { load_and_show(&map, c); }

// Each block loads half of a tile for both, and tells the other when it has read it.
__global__ void __cluster_dims__(2, 1, 1) multicast(Variant v, MAP half, float* c) {
  __shared__ alignas(1024) __half tile[TILE];
  __shared__ uint64_t full, done;
  const auto cluster = cooperative_groups::this_cluster();
  const int rank = blockIdx.x;
  if (threadIdx.x == 0) {
    MBARRIER_INIT(&full, 1);
    MBARRIER_INIT(&done, 32);
    PTX("fence.mbarrier_init.release.cluster;" ::);
  }
  PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::);
  if (threadIdx.x == 0) {
    MBARRIER_EXPECT(&full, sizeof tile);
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {0, %2}], [%3], 3;" ::
        "r"(address(tile + rank * TILE / 2)), "l"(&half), "r"(rank * 8), "r"(address(&full)));
  }
  MBARRIER_WAIT(&full, 0);
  for (int i = threadIdx.x; i < TILE; i += 32) c[rank * TILE + i] = tile[i];
  PTX("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r]; }" ::"r"(address(&done)), "r"(rank ^ 1));  // [tell peer]
  if (v != early_exit) MBARRIER_WAIT(&done, 0);
}

// One warp signals another twice. Only the answer between keeps it from getting ahead.
__global__ void signals(Variant v, float* c) {
  __shared__ uint64_t ping, pong;
  if (threadIdx.x == 0) {
    MBARRIER_INIT(&ping, 1);
    MBARRIER_INIT(&pong, 1);
  }
  __syncthreads();
  for (int round = 0; round < 2 && threadIdx.x == 0; ++round) {
    MBARRIER_WAIT(&ping, round);  // [wait ping]
    MBARRIER_ARRIVE(&pong);
    c[round] = 1;
  }
  for (int round = 0; round < 2 && threadIdx.x == 32; ++round) {
    MBARRIER_ARRIVE(&ping);  // [ping]
    if (v != laps) MBARRIER_WAIT(&pong, round);
  }
}

__half* random_matrix(size_t count, Random random) {
  __half* matrix;
  cudaMallocManaged(&matrix, count * sizeof *matrix);
  for (size_t i = 0; i < count; ++i) matrix[i] = random.between(-1000, 1000) * 0.0137f;
  return matrix;
}

int main(int argc, char** argv) {
  const std::string kernel = argv[1];
  Variant v = none;
  while (argc > 2 && strcmp(NAMES[v], argv[2]) != 0) v = Variant(v + 1);
  __half *a = random_matrix(64 * DEPTH, {1}), *b = random_matrix(16 * DEPTH, {2}), *scratch = random_matrix(24 * 64, {3});
  float* c;
  CUtensorMap* map;
  cudaMallocManaged(&c, 2 * TILE * sizeof *c);
  memset(c, 0, 2 * TILE * sizeof *c);
  cudaMalloc(&map, sizeof *map);
  const CUtensorMap map_b = map_of(b, 16, DEPTH, 16);
  cudaMemcpy(map, &map_b, sizeof *map, cudaMemcpyHostToDevice);

  if (kernel == "stages") stages<<<1, 160>>>(v, map_of(a, 64, DEPTH, 64), map_b, c);
  if (kernel == "tiles") tiles<<<1, v == three_warps ? 96 : 128>>>(v, a, b, c);
  if (kernel == "fragments") fragments<<<1, 128>>>(v, reinterpret_cast<uint4*>(a), b, c, 3);
  if (kernel == "stores") stores<<<1, 128>>>(v, map_of(scratch, 16, 64, 16), scratch, c);
  if (kernel == "loads") loads<<<1, 128>>>(v, map_of(scratch, v == past_allocation ? 32 : 24, 64, 16), scratch, c);
  if (kernel == "maps" && v != by_value) maps<<<1, 32>>>(v, map, a, c);
  if (kernel == "maps" && v == by_value) map_by_value<<<1, 32>>>(map_b, c);
  if (kernel == "multicast") multicast<<<2, 32>>>(v, map_of(b, 16, DEPTH, 8), c);
  if (kernel == "signals") signals<<<1, 64>>>(v, c);
  const cudaError_t status = cudaDeviceSynchronize();
  printf("%s %s: %s %08x\n", argv[1], NAMES[v], cudaGetErrorName(status), status ? 0 : hash(c, 2 * TILE * sizeof *c));
  for (void* each : {(void*)a, (void*)b, (void*)scratch, (void*)c, (void*)map}) cudaFree(each);
}
