// A product of two square matrices of halves, by TMA and wgmma, or with -DMMA by ldmatrix and mma.sync. With -DPEER it
// is the CPU BLAS's SGEMM of the same numbers. Usage: PROGRAM SIZE, a multiple of 128.
#include <algorithm>
#include <string>
#include <vector>

#include "../host/measure.h"

namespace {

constexpr int kRuns = 4;

// Small integers over 8, so that every sum is exact and both sides must give the same bits.
std::vector<float> numbers(int size, unsigned seed) {
  std::vector<float> values(static_cast<std::size_t>(size) * size);
  for (float& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>(static_cast<int>(seed >> 26) - 32) / 8;
  }
  return values;
}

template <class Multiply>
double best_seconds(Multiply multiply) {
  multiply();
  double best = bench::seconds_for(multiply);
  for (int run = 1; run < kRuns; ++run) best = std::min(best, bench::seconds_for(multiply));
  return best;
}

}  // namespace

#ifdef PEER
#include <cblas.h>

// c is a times the transpose of b.
double multiply(int n, const std::vector<float>& a, const std::vector<float>& b, std::vector<float>& c) {
  return best_seconds([&] {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, n, 1, a.data(), n, b.data(), n, 0, c.data(), n);
  });
}

#else
#include "../../examples/hopper.h"
#include "report.h"

constexpr int kTile = 128;
constexpr int kStages = 3;
constexpr int kConsumers = 256;

struct Stage {
  __half a[kTile * 64];
  __half b[kTile * 64];
};

__device__ inline void add_product(float (&d)[64], const __half* a, const __half* b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,"
      "%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, %64, %65, 1, 1, 1, 0, 0;"
      : EIGHT_SUMS(d), EIGHT_SUMS(d + 8), EIGHT_SUMS(d + 16), EIGHT_SUMS(d + 24), EIGHT_SUMS(d + 32),
        EIGHT_SUMS(d + 40), EIGHT_SUMS(d + 48), EIGHT_SUMS(d + 56)
      : "l"(descriptor(a)), "l"(descriptor(b))
      : "memory");
}

__global__ void gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int n) {
  extern __shared__ __align__(1024) Stage stages[];
  __shared__ uint64_t full[kStages], empty[kStages];
  if (threadIdx.x < kStages) {
    MBARRIER_INIT(&full[threadIdx.x], 1);
    MBARRIER_INIT(&empty[threadIdx.x], kConsumers);
  }
  __syncthreads();
  if (threadIdx.x >= kConsumers) {
    for (int step = 0; threadIdx.x == kConsumers && step < n / 64; ++step) {
      const int s = step % kStages;
      MBARRIER_WAIT(&empty[s], (step / kStages + 1) % 2);
      MBARRIER_EXPECT(&full[s], sizeof(Stage));
      LOAD_BOX(stages[s].a, &a, step * 64, blockIdx.y * kTile, &full[s]);
      LOAD_BOX(stages[s].b, &b, step * 64, blockIdx.x * kTile, &full[s]);
    }
    return;
  }
  const int first_row = threadIdx.x / 128 * 64;
  float sums[64] = {};
  for (int step = 0; step < n / 64; ++step) {
    const int s = step % kStages;
    MBARRIER_WAIT(&full[s], step / kStages % 2);
    WGMMA_FENCE();
    for (int k = 0; k < 64; k += 16) add_product(sums, stages[s].a + first_row * 64 + k, stages[s].b + k);
    WGMMA_COMMIT();
    WGMMA_WAIT(sums, 0);
    MBARRIER_ARRIVE(&empty[s]);
  }
  write_sums(c + (blockIdx.y * kTile + first_row) * n + blockIdx.x * kTile, n, sums);
}

// Eight warps, each with 64 by 32 of a tile's sums.
__global__ void gemm_by_mma(const __half* a, const __half* b, float* c, int n) {
  __shared__ alignas(16) __half tiles[2][kTile][64 + 8];
  const int lane = threadIdx.x % 32, row = threadIdx.x / 128 * 64, column = threadIdx.x / 32 % 4 * 32;
  const __half* const factors[] = {a + blockIdx.y * kTile * n, b + blockIdx.x * kTile * n};
  const auto load = [](unsigned (&to)[4], const __half* from) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(from))));
  };
  float sums[4][4][4] = {};
  for (int start = 0; start < n; start += 64) {
    for (int f = 0; f < 2; ++f) {
      for (int i = threadIdx.x; i < kTile * 8; i += 256) {
        *reinterpret_cast<uint4*>(&tiles[f][i / 8][i % 8 * 8]) =
            *reinterpret_cast<const uint4*>(factors[f] + i / 8 * n + start + i % 8 * 8);
      }
    }
    __syncthreads();
    for (int k = 0; k < 64; k += 16) {
      unsigned of_a[4][4], of_b[2][4];
      for (int i = 0; i < 4; ++i) load(of_a[i], &tiles[0][row + 16 * i + lane % 16][k + lane / 16 * 8]);
      for (int j = 0; j < 2; ++j) load(of_b[j], &tiles[1][column + 16 * j + lane % 16][k + lane / 16 * 8]);
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) {
          float* const d = sums[i][j];
          asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
              : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
              : "r"(of_a[i][0]), "r"(of_a[i][1]), "r"(of_a[i][2]), "r"(of_a[i][3]), "r"(of_b[j / 2][j % 2]),
                "r"(of_b[j / 2][j % 2 + 2]));
        }
      }
    }
    __syncthreads();
  }
  float* const corner = c + (blockIdx.y * kTile + row + lane / 4) * n + blockIdx.x * kTile + column + lane % 4 * 2;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      for (int e = 0; e < 4; ++e) corner[(16 * i + e / 2 * 8) * n + 8 * j + e % 2] = sums[i][j][e];
    }
  }
}

__half* on_device(const std::vector<float>& values) {
  const std::vector<__half> halves(values.begin(), values.end());
  __half* copy = nullptr;
  check(cudaMalloc(&copy, halves.size() * sizeof(__half)));
  check(cudaMemcpy(copy, halves.data(), halves.size() * sizeof(__half), cudaMemcpyHostToDevice));
  return copy;
}

double multiply(int n, const std::vector<float>& a, const std::vector<float>& b, std::vector<float>& c) {
  __half* const device_a = on_device(a);
  __half* const device_b = on_device(b);
  float* device_c = nullptr;
  check(cudaMalloc(&device_c, c.size() * sizeof(float)));
  check(cudaFuncSetAttribute(gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, kStages * sizeof(Stage)));
  const double seconds = best_seconds([&] {
#ifdef MMA
    gemm_by_mma<<<dim3(n / kTile, n / kTile), 256>>>(device_a, device_b, device_c, n);
#else
    gemm<<<dim3(n / kTile, n / kTile), kConsumers + 32, kStages * sizeof(Stage)>>>(
        map_of(device_a, n, n, kTile), map_of(device_b, n, n, kTile), device_c, n);
#endif
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  });
  check(cudaMemcpy(c.data(), device_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost));
  check(cudaFree(device_a));
  check(cudaFree(device_b));
  check(cudaFree(device_c));
  return seconds;
}
#endif

int main(int /*argc*/, char** argv) {
  const int n = std::stoi(argv[1]);
  std::vector<float> c(static_cast<std::size_t>(n) * n);
  const double seconds = multiply(n, numbers(n, 1), numbers(n, 2), c);
  unsigned long long digest = 0;
  for (const float sum : c) digest = digest * 1000003 + static_cast<long long>(sum * 64);
  std::printf("{\"seconds\": %g, \"digest\": \"%llx\", \"peak_bytes\": %lld}\n", seconds, digest, bench::peak_bytes());
}
