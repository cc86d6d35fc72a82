// flags: -gencode arch=compute_100a,code=compute_100a
// Issues one tcgen05.mma with the operands that it is given, and prints its first sum.
// Usage: descriptors FORM INSTRUCTION_DESCRIPTOR TILE_DESCRIPTOR ELEMENTS CELLS SCALES_OF_B ZERO_COLUMNS
#include <cstdlib>

#include "tcgen05.h"

struct Operands {
  uint64_t form, instruction, tile;
  uint64_t elements;  // each word of the tiles
  uint64_t cells;     // each cell of A, of the metadata and of A's scale factors
  uint64_t scales_of_b, zero_columns;
};

#define FORM(qualifiers, operands)                                                                                    \
  if (x.form == form++)                                                                                               \
    PTX("{ .reg .pred p; setp.eq.b32 p, 1, 0; tcgen05.mma" qualifiers " [%0], " operands "; }" ::"r"(base), "l"(tile), \
        "r"(unsigned(x.instruction)), "r"(base + 480), "r"(base + 504), "l"(x.zero_columns));

__global__ void multiply(Operands x, float* sum) {
  __shared__ alignas(1024) unsigned tiles[10240];
  __shared__ uint64_t done;
  __shared__ unsigned base;
  if (threadIdx.x < 32) ALLOCATE(1, &base, 512);
  for (int i = threadIdx.x; i < 10240; i += 128) tiles[i] = x.elements;
  if (threadIdx.x == 0) MBARRIER_INIT(&done, 1);
  PROXY_FENCE();
  fenced_cluster_sync();
  for (int column = 480; column < 512; ++column)
    STORE(base + own_lanes() + column, unsigned(column < 504 ? x.cells : x.scales_of_b));
  WAIT_FOR_STORES();
  fenced_cluster_sync();
  if (threadIdx.x == 0) {
    const uint64_t tile = x.tile | 1 << 16 | 64ULL << 32 | (address(tiles) & 0x3ffff) >> 4;
    int form = 0;
    FORM(".cta_group::1.kind::f16", "%1, %1, %2, p")
    FORM(".cta_group::1.kind::tf32", "%1, %1, %2, p")
    FORM(".cta_group::1.kind::i8", "%1, %1, %2, p")
    FORM(".cta_group::1.kind::f16", "[%3], %1, %2, p")
    FORM(".cta_group::1.kind::f16.ashift", "[%3], %1, %2, p")
    FORM(".sp.cta_group::1.kind::f16", "%1, %1, [%3], %2, p")
    FORM(".sp.cta_group::1.kind::tf32", "%1, %1, [%3], %2, p")
    FORM(".sp.cta_group::1.kind::i8", "%1, %1, [%3], %2, p")
    FORM(".ws.cta_group::1.kind::f16", "%1, %1, %2, p, %5")
    FORM(".ws.sp.cta_group::1.kind::f16", "%1, %1, [%3], %2, p")
    FORM(".cta_group::1.kind::mxf8f6f4.block_scale", "%1, %1, %2, [%3], [%4], p")
    FORM(".cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::2X", "%1, %1, %2, [%3], [%4], p")
    COMMIT(1, &done);
  }
  MBARRIER_WAIT(&done, 0);
  FENCE_AFTER();
  unsigned value;
  LOAD(value, base + own_lanes());
  WAIT_FOR_LOADS();
  if (threadIdx.x == 0) *sum = __uint_as_float(value);
  fenced_cluster_sync();
  if (threadIdx.x < 32) FREE(1, base, 512);
}

int main(int, char** argv) {
  const auto number = [&](int index) -> uint64_t { return std::strtoull(argv[index], nullptr, 0); };
  float *on_device, sum = 0;
  cudaMalloc(&on_device, sizeof sum);
  multiply<<<1, 128>>>({number(1), number(2), number(3), number(4), number(5), number(6), number(7)}, on_device);
  const cudaError_t status = cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost);
  std::printf("%s %g\n", cudaGetErrorName(status), sum);
  cudaFree(on_device);
}
