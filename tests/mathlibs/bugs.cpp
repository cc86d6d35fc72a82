// flags: -lcurand -lcufft -lcusparse -lcusolver
// Mistakes in calls of the math libraries: `bugs NAME` makes one, and `bugs NAME fixed` does not.
// A comment with the name marks each line that its report must show.
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include <cstring>
#include <map>
#include <string>

#include "arrays.h"

namespace {

constexpr cudaDataType F = CUDA_R_32F, C = CUDA_C_32F, INT = CUDA_R_32I;
constexpr float kOne = 1, kZero = 0;
bool fixed;

struct Stream {
  Stream() { cudaStreamCreateWithFlags(&it, cudaStreamNonBlocking); }
  ~Stream() { cudaStreamDestroy(it); }
  cudaStream_t it;
};

void fetch(const void* from, size_t bytes) {
  std::vector<char> host(bytes);
  cudaMemcpy(host.data(), from, bytes, cudaMemcpyDeviceToHost);
}

void with_generator(const std::function<void(curandGenerator_t)>& use) {
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
  use(generator);
  cudaDeviceSynchronize();
  curandDestroyGenerator(generator);
}

void rand_bytes_for_count(curandGenerator_t generator) {
  const Workspace numbers(400);
  curandGenerateUniform(generator, numbers, fixed ? 100 : 400);  // rand-bytes-for-count
}

void rand_into_host(curandGenerator_t generator) {
  static float host[100];
  const Workspace device(sizeof host);
  curandGenerateUniform(generator, fixed ? static_cast<float*>(device) : host, 100);  // rand-into-host
}

void rand_wrong_stream(curandGenerator_t generator) {
  const Stream stream;
  const Workspace numbers(400), copy(400);
  if (fixed) curandSetStream(generator, stream.it);
  curandGenerateUniform(generator, numbers, 100);                            // rand-wrong-stream
  cudaMemcpyAsync(copy, numbers, 400, cudaMemcpyDeviceToDevice, stream.it);  // rand-wrong-stream
}

void rand_odd_count(curandGenerator_t generator) {
  const Workspace numbers(400);
  curandGenerateNormal(generator, numbers, fixed ? 100 : 99, 0, 1);  // rand-odd-count
}

void fft_unpadded() {
  cufftHandle plan;
  const Array image(F, fixed ? 8 * 10 : 8 * 8, 1);
  cufftPlan2d(&plan, 8, 8, CUFFT_R2C);
  cufftExecR2C(plan, image, image);  // fft-unpadded
  cudaDeviceSynchronize();
  cufftDestroy(plan);
}

// The unset half of the batch does no harm to the other.
void fft_unset_batch() {
  cufftHandle plan;
  const Workspace signals(2 * 128);
  cudaMemset(signals, 0, 128);
  cufftPlan1d(&plan, 16, CUFFT_C2C, 2);
  cufftExecC2C(plan, signals, signals, CUFFT_FORWARD);  // fft-unset-batch
  fetch(signals, fixed ? 128 : 2 * 128);
  cufftDestroy(plan);
}

void fft_input_reused() {
  cufftHandle plan;
  const Array spectrum(C, 8 * 5, 1), copy(C, 8 * 5, 1), image(F, 8 * 8, 2);
  cufftPlan2d(&plan, 8, 8, CUFFT_C2R);
  cufftExecC2R(plan, fixed ? copy : spectrum, image);  // fft-input-reused
  fetch(spectrum, spectrum.bytes);
  fetch(image, image.bytes);
  cufftDestroy(plan);
}

void fft_shared_work_area() {
  constexpr int kLength = 65536;
  const Stream streams[2];
  const Array signals[2] = {{C, kLength, 1}, {C, kLength, 2}};
  size_t size;
  cufftEstimate1d(kLength, CUFFT_C2C, 1, &size);
  const Workspace areas[2] = {Workspace(size), Workspace(size)};
  cufftHandle plans[2];
  for (int i = 0; i < 2; ++i) {
    cufftHandle& plan = plans[i];
    cufftCreate(&plan);
    cufftSetAutoAllocation(plan, 0);
    cufftMakePlan1d(plan, kLength, CUFFT_C2C, 1, &size);
    cufftSetWorkArea(plan, areas[fixed ? i : 0]);
    cufftSetStream(plan, streams[i].it);
    cufftExecC2C(plan, signals[i], signals[i], CUFFT_FORWARD);  // fft-shared-work-area
  }
  for (const cufftHandle plan : plans) cufftDestroy(plan);
}

// A matrix of 3 by 3 whose middle column is empty, and its product with a vector.
struct Product {
  Product(const Values& starts, const Values& indices) : offsets(INT, starts), columns(INT, indices) {
    cusparseCreate(&handle);
    cusparseCreateCsr(&a, 3, 3, 3, offsets, columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_BASE_ZERO, F);
    cusparseCreateDnVec(&x, 3, input, F);
    cusparseCreateDnVec(&y, 3, output, F);
    cudaMemset(input, 0, 4);
    cudaMemset(static_cast<float*>(input) + 2, 0, 4);
  }
  Product() : Product({0, 1, 2, 3}, {0, 2, 2}) {}
  ~Product() {
    cusparseDestroyDnVec(x);
    cusparseDestroyDnVec(y);
    cusparseDestroySpMat(a);
    cusparseDestroy(handle);
  }

  void compute(const float* alpha = &kOne, const float* beta = &kZero) const {
    constexpr auto kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    cusparseSpMV(handle, kPlain, alpha, a, x, beta, y, F, CUSPARSE_SPMV_ALG_DEFAULT, buffer);  // sparse
  }

  Array offsets, columns, values{F, 3, 1};
  Workspace input{12}, output{12}, buffer{1024};
  cusparseHandle_t handle;
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x, y;
};

void sparse_indices_from_one() {
  Product({0, 1, 2, 3}, fixed ? Values{0, 2, 2} : Values{1, 3, 3}).compute();
}

void sparse_short_offsets() {
  Product(fixed ? Values{0, 1, 2, 3} : Values{0, 1, 2}, {0, 2, 2}).compute();
}

void sparse_falling_offsets() {
  Product(fixed ? Values{0, 1, 2, 3} : Values{0, 2, 1, 3}, {0, 2, 2}).compute();
}

void sparse_adds_to_unset() {
  const Product product;
  if (!fixed) cudaMemset(product.input, 0, 12);  // the fix also shows that an unused element may be unset
  product.compute(&kOne, fixed ? &kZero : &kOne);
  fetch(product.output, 12);
}

void sparse_pointer_mode() {
  const Product product;
  const Array alpha(F, Values{2}), beta(F, Values{0});
  if (fixed) cusparseSetPointerMode(product.handle, CUSPARSE_POINTER_MODE_DEVICE);
  product.compute(alpha, beta);
  cudaDeviceSynchronize();
}

void sparse_stale_descriptor() {
  const Product product;
  cusparseSpMatSetValues(product.a, Array(F, 3, 2));
  if (fixed) cusparseSpMatSetValues(product.a, product.values);
  product.compute();
}

struct System {
  System() { cusolverDnCreate(&handle); }
  ~System() { cusolverDnDestroy(handle); }

  cusolverDnHandle_t handle;
  Array a{F, Values{4, 1, 2, 1, 5, 3, 2, 3, 9}}, b{F, 3, 1}, info{INT, 1, 1};
};

void solver_lwork_as_bytes() {
  const System s;
  int lwork;
  cusolverDnSgetrf_bufferSize(s.handle, 3, 3, s.a, 3, &lwork);
  const Workspace work(fixed ? lwork * sizeof(float) : lwork), pivots(12);
  cusolverDnSgetrf(s.handle, 3, 3, s.a, 3, work, pivots, s.info);  // solver-lwork-as-bytes
}

void solver_info_on_host() {
  const System s;
  static int info;
  int* const where = fixed ? static_cast<int*>(s.info) : &info;
  cusolverDnSpotrs(s.handle, CUBLAS_FILL_MODE_LOWER, 3, 1, s.a, 3, s.b, 3, where);  // solver-info-on-host
  cudaDeviceSynchronize();
}

void solver_pivots_from_zero() {
  const System s;
  const Array pivots(INT, fixed ? Values{1, 2, 3} : Values{0, 1, 2});
  cusolverDnSgetrs(s.handle, CUBLAS_OP_N, 3, 1, s.a, 3, pivots, s.b, 3, s.info);  // solver-pivots-from-zero
  cudaDeviceSynchronize();
}

void solver_wrong_triangle() {
  const System s;
  const Workspace lower(36), values(12), work(1 << 20);
  for (int i = 0; i < 3; ++i) {
    cudaMemcpy(static_cast<float*>(lower) + 4 * i, static_cast<float*>(s.a) + 4 * i, 12 - 4 * i,
               cudaMemcpyDeviceToDevice);
  }
  const auto uplo = fixed ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  constexpr auto kJob = CUSOLVER_EIG_MODE_VECTOR;
  cusolverDnSsyevd(s.handle, kJob, uplo, 3, lower, 3, values, work, 1 << 18, s.info);  // solver-wrong-triangle
  fetch(values, 12);
  fetch(lower, 36);
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, std::function<void()>> bugs = {
      {"rand-bytes-for-count", [] { with_generator(rand_bytes_for_count); }},
      {"rand-into-host", [] { with_generator(rand_into_host); }},
      {"rand-wrong-stream", [] { with_generator(rand_wrong_stream); }},
      {"rand-odd-count", [] { with_generator(rand_odd_count); }},
      {"fft-unpadded", fft_unpadded},
      {"fft-unset-batch", fft_unset_batch},
      {"fft-input-reused", fft_input_reused},
      {"fft-shared-work-area", fft_shared_work_area},
      {"sparse-indices-from-one", sparse_indices_from_one},
      {"sparse-short-offsets", sparse_short_offsets},
      {"sparse-falling-offsets", sparse_falling_offsets},
      {"sparse-adds-to-unset", sparse_adds_to_unset},
      {"sparse-pointer-mode", sparse_pointer_mode},
      {"sparse-stale-descriptor", sparse_stale_descriptor},
      {"solver-lwork-as-bytes", solver_lwork_as_bytes},
      {"solver-info-on-host", solver_info_on_host},
      {"solver-pivots-from-zero", solver_pivots_from_zero},
      {"solver-wrong-triangle", solver_wrong_triangle},
  };
  fixed = count > 2;
  bugs.at(words[1])();
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
