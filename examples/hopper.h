// Tensor maps, mbarriers and warpgroup products, as thin wrappers over PTX.
// Build with -gencode arch=compute_90a,code=compute_90a -lcuda.
#pragma once
#include <cuda.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// Of a row-major matrix of halves, moved in swizzled boxes of 64 columns.
inline CUtensorMap map_of(const __half* matrix, unsigned rows, unsigned columns, unsigned box_rows) {
  const cuuint64_t sizes[] = {columns, rows};
  const cuuint64_t pitch[] = {columns * sizeof(__half)};
  const cuuint32_t box[] = {64, box_rows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  const CUresult status =
      cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, const_cast<__half*>(matrix), sizes, pitch, box,
                             steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    std::printf("no tensor map: %d\n", status);
    std::exit(1);
  }
  return map;
}

__device__ inline unsigned address(const void* shared) {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared));
}

// Of a tile whose rows hold 64 halves, with the 128-byte swizzle.
__device__ inline uint64_t descriptor(const void* tile) {
  return (address(tile) & 0x3ffff) >> 4 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62;
}

// These are macros so that a report shows the line that uses one.
#define MBARRIER_INIT(barrier, arrivals) \
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(barrier)), "r"(arrivals) : "memory")
#define MBARRIER_ARRIVE(barrier) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(barrier)) : "memory")
#define MBARRIER_EXPECT(barrier, bytes)                                                                          \
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(barrier)), "r"(unsigned(bytes)) \
               : "memory")
#define MBARRIER_WAIT(barrier, parity)                                                                           \
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"( \
                   address(barrier)),                                                                            \
               "r"(parity)                                                                                       \
               : "memory")

#define LOAD_BOX(tile, map, column, row, barrier)                                                                      \
  asm volatile(                                                                                                        \
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"( \
          address(tile)),                                                                                              \
      "l"(map), "r"(column), "r"(row), "r"(address(barrier))                                                           \
      : "memory")

#define WGMMA_FENCE() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define WGMMA_COMMIT() asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")
#define EIGHT_SUMS(d) \
  "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3]), "+f"((d)[4]), "+f"((d)[5]), "+f"((d)[6]), "+f"((d)[7])
#define WGMMA_WAIT(d, pending) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" : EIGHT_SUMS(d)::"memory")
// Adds a (64 by 16) times the transpose of b (16 by 16) to the eight sums of each thread.
#define WGMMA(d, a, b)                                                                                                \
  asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;" \
               : EIGHT_SUMS(d)                                                                                        \
               : "l"(descriptor(a)), "l"(descriptor(b))                                                               \
               : "memory")

// Writes a warpgroup's sums, of 64 rows, to a row-major matrix.
template <int Count>
__device__ void write_sums(float* matrix, int columns, const float (&sums)[Count]) {
  const int thread = threadIdx.x % 128;
  const int row = thread / 32 * 16 + thread % 32 / 4;
  const int column = thread % 4 * 2;
#pragma unroll
  for (int i = 0; i < Count; ++i) matrix[(row + i / 2 % 2 * 8) * columns + column + i / 4 * 8 + i % 2] = sums[i];
}
