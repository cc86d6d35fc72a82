// flags: -lcublas
// Mistakes in calls of cuBLAS, and correct uses that resemble them. The argument names one.
#include <cublas_v2.h>

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr int N = 8;
constexpr cublasOperation_t kPlain = CUBLAS_OP_N;
const float one = 1, zero = 0;
cublasHandle_t blas;
std::vector<void*> allocations;

template <class T = float>
T* unset(int count) {
  void* pointer = nullptr;
  cudaMalloc(&pointer, count * sizeof(T));
  allocations.push_back(pointer);
  return static_cast<T*>(pointer);
}

template <class T>
T* on_device(const std::vector<T>& values) {
  T* pointer = unset<T>(int(values.size()));
  cudaMemcpy(pointer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return pointer;
}

float* ones(int count) {
  return on_device(std::vector<float>(count, 1));
}

void print(const float* values, int count) {
  std::vector<float> host(count);
  cudaMemcpy(host.data(), values, count * sizeof(float), cudaMemcpyDeviceToHost);
  std::printf("%g\n", host.back());
}

cudaStream_t side_stream() {
  cudaStream_t stream = nullptr;
  cudaDeviceSynchronize();
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

// The last column of B is not set, and so neither is that of the product.
float* product_with_padding() {
  float *b = unset(N * N), *c = unset(N * N);
  cudaMemcpy(b, ones(N * N), N * (N - 1) * sizeof(float), cudaMemcpyDeviceToDevice);
  cublasSgemm(blas, kPlain, kPlain, N, N, N, &one, ones(N * N), N, b, N, &zero, c, N);  // unset-column
  return c;
}

void batched(float* const* a) {
  float** c = on_device<float*>({unset(N * N), unset(N * N)});
  cublasSgemmBatched(blas, kPlain, kPlain, N, N, N, &one, a, N, a, N, &zero, c, N, 2);  // host-array short-batch
}

const std::map<std::string, std::function<void()>> kCases = {
    {"overrun",
     [] {
       float *a = ones(N * 4), *b = ones(N * N), *c = ones(N * N);
       cublasSgemm(blas, kPlain, kPlain, N, N, 6, &one, a, N, b, N, &zero, c, N);  // overrun
     }},
    {"freed",
     [] {
       float* x = ones(N);
       cudaFree(x);
       allocations.pop_back();
       cublasSscal(blas, N, &one, x, 1);  // freed
     }},
    {"host-array",
     [] {
       static float* const kOnHost[] = {ones(N * N), ones(N * N)};
       batched(kOnHost);
     }},
    {"short-batch", [] { batched(on_device<float*>({ones(N * N), ones(N)})); }},
    {"host-scalar",
     [] {
       cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
       cublasSscal(blas, N, &one, ones(N), 1);  // host-scalar
     }},
    {"device-scalar",
     [] {
       cublasSscal(blas, N, ones(1), ones(N), 1);  // device-scalar
     }},
    {"misaligned",
     [] {
       cublasSscal(blas, 2, &one, (float*)((char*)ones(N) + 2), 1);  // misaligned
     }},
    {"long-copy",
     [] {
       cublasSetVector(2 * N, sizeof(float), std::vector<float>(2 * N).data(), 1, unset(N), 1);  // long-copy
     }},
    {"unset-column", [] { print(product_with_padding(), N * N); }},
    {"unset-sum",
     [] {
       float sum = 0;
       cublasSasum(blas, N, unset(N), 1, &sum);  // unset-sum
     }},
    {"wrong-stream",
     [] {
       float *x = ones(N), *y = ones(N);
       cudaMemsetAsync(x, 0, N * sizeof(float), side_stream());
       cublasSaxpy(blas, N, &one, x, 1, y, 1);  // wrong-stream
     }},
    {"short-lda",
     [] {
       cublasSgemv(blas, kPlain, N, N, &one, ones(N * N), 4, ones(N), 1, &zero, ones(N), 1);  // short-lda
     }},
    {"padding", [] { print(product_with_padding(), N * (N - 1)); }},
    {"triangle",
     [] {
       float *c = unset(N * N), *y = unset(N);
       cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, kPlain, N, N, &one, ones(N * N), N, &zero, c, N);
       cublasSsymv(blas, CUBLAS_FILL_MODE_LOWER, N, &one, c, N, ones(N), 1, &zero, y, 1);
       print(y, N);
     }},
    {"zero-on-device",
     [] {
       float* y = unset(N);
       cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
       cublasSgemv(blas, kPlain, N, N, ones(1), ones(N * N), N, ones(N), 1, on_device<float>({0}), y, 1);
       print(y, N);
     }},
    {"interleaved",
     [] {
       float* x = ones(2 * N);
       const cudaStream_t stream = side_stream();
       cublasSscal(blas, N, &zero, x, 2);
       cublasSetStream(blas, stream);
       cublasSscal(blas, N, &zero, x + 1, 2);
       cudaDeviceSynchronize();
       print(x, 2 * N);
     }},
    {"unimplemented", [] { cublasGetLoggerCallback(nullptr); }},
};

}  // namespace

int main(int /*count*/, char** words) {
  cublasCreate(&blas);
  kCases.at(words[1])();
  cublasDestroy(blas);
  for (void* pointer : allocations) cudaFree(pointer);
}
