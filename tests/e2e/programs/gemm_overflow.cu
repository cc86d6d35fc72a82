// flags: -lcublas
// gemm_overflow MODE: multiplies matrices twice, with inputs that overflow, that hold a NaN already, or that are fine.
#include <cublas_v2.h>

#include <cmath>
#include <string>
#include <vector>

constexpr int kSide = 8;

__global__ void subtract_first(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x] - in[0]; }

int main(int, char** argv) {
  const std::string mode = argv[1];
  std::vector<float> host(kSide * kSide, mode == "overflow" ? 1e20F : 2);
  if (mode == "given-nan") host[3] = NAN;
  const size_t bytes = host.size() * sizeof(float);
  float *a, *b, *c;
  for (float** each : {&a, &b, &c}) cudaMalloc(each, bytes);
  cudaMemcpy(a, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemset(b, 0xff, bytes);  // NaNs, which the product replaces

  cublasHandle_t handle;
  cublasCreate(&handle);
  const float one = 1, zero = 0;
  const cublasOperation_t plain = CUBLAS_OP_N;
  cublasSgemm(handle, plain, plain, kSide, kSide, kSide, &one, a, kSide, a, kSide, &zero, b, kSide);  // [first]
  cublasSgemm(handle, plain, plain, kSide, kSide, kSide, &one, b, kSide, a, kSide, &zero, c, kSide);
  subtract_first<<<1, kSide>>>(c, a);
  cudaDeviceSynchronize();
  cublasDestroy(handle);
  for (float* each : {a, b, c}) cudaFree(each);
}
