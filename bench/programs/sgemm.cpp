// One square SGEMM: through cuBLAS, or with -DDIRECT through the OpenBLAS that margay's stand-in uses.
#ifdef DIRECT
#include <cblas.h>
#else
#include <cublas_v2.h>
#include <cuda_runtime.h>
#endif

#include <algorithm>
#include <vector>

#include "../host/measure.h"

namespace {

constexpr int kOrder = 2048;
constexpr std::size_t kElements = std::size_t{kOrder} * kOrder;
constexpr int kRepeats = 5;

template <typename Multiply>
double best_seconds(Multiply multiply) {
  double best = bench::seconds_for(multiply);
  for (int repeat = 1; repeat < kRepeats; ++repeat) best = std::min(best, bench::seconds_for(multiply));
  return best;
}

}  // namespace

int main() {
  const std::vector<float> halves(kElements, 0.5F);
  std::vector<float> product(kElements);
#ifdef DIRECT
  const double seconds = best_seconds([&] {
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kOrder, kOrder, kOrder, 1, halves.data(), kOrder,
                halves.data(), kOrder, 0, product.data(), kOrder);
  });
#else
  cublasHandle_t blas = nullptr;
  float* a = nullptr;
  float* c = nullptr;
  const float one = 1;
  const float zero = 0;
  cublasCreate(&blas);
  cudaMalloc(&a, kElements * sizeof(float));
  cudaMalloc(&c, kElements * sizeof(float));
  cudaMemcpy(a, halves.data(), kElements * sizeof(float), cudaMemcpyHostToDevice);
  const double seconds = best_seconds([&] {
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, kOrder, kOrder, kOrder, &one, a, kOrder, a, kOrder, &zero, c, kOrder);
    cudaDeviceSynchronize();
  });
  cudaMemcpy(product.data(), c, kElements * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(a);
  cudaFree(c);
  cublasDestroy(blas);
#endif
  if (product != std::vector<float>(kElements, kOrder * 0.25F)) return 1;
  std::printf("{\"seconds\": %g, \"peak_bytes\": %lld}\n", seconds, bench::peak_bytes());
}
