// Prints a hash of each approximate instruction's results, over every segment of its table and every exponent. Each is
// a kernel of its own, so that compiled code has it inline.
#include <cstdio>
#include <initializer_list>

constexpr unsigned kBlocks = 64, kThreads = 128, kSteps = 32;

// With `second` the same in a whole warp, or not.
#define SWEEP(name, text)                                                                        \
  __global__ void name(unsigned* hash) {                                                         \
    unsigned sum = 0;                                                                            \
    _Pragma("unroll 1") for (unsigned step = 0; step < kSteps; ++step) {                         \
      const unsigned alike = (blockIdx.x * kSteps + step) * 2097143u;                            \
      const unsigned own = alike + threadIdx.x * 16411u;                                         \
      const unsigned pairs[3][2] = {{own, own * 2654435761u}, {own * 40503u, alike}, {alike, alike << 8}}; \
      for (const auto& pair : pairs) {                                                           \
        float result;                                                                            \
        asm(text ";" : "=f"(result) : "f"(__uint_as_float(pair[0])), "f"(__uint_as_float(pair[1]))); \
        sum = sum * 31 + __float_as_uint(result);                                                \
      }                                                                                          \
    }                                                                                            \
    atomicAdd(hash, sum * (2 * threadIdx.x + 1));                                                \
  }

SWEEP(reciprocal, "rcp.approx.f32 %0, %1")
SWEEP(root, "sqrt.approx.ftz.f32 %0, %1")
SWEEP(reciprocal_root, "rsqrt.approx.f32 %0, %1")
SWEEP(power, "ex2.approx.f32 %0, %1")
SWEEP(logarithm, "lg2.approx.ftz.f32 %0, %1")
SWEEP(sine, "sin.approx.f32 %0, %1")
SWEEP(quick_quotient, "div.approx.ftz.f32 %0, %1, %2")
SWEEP(full_quotient, "div.full.f32 %0, %1, %2")

int main() {
  unsigned* hash = nullptr;
  cudaMallocManaged(&hash, sizeof *hash);
  for (const auto kernel : {reciprocal, root, reciprocal_root, power, logarithm, sine, quick_quotient, full_quotient}) {
    *hash = 0;
    kernel<<<kBlocks, kThreads>>>(hash);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::printf("%08x\n", *hash);
  }
  cudaFree(hash);
}
