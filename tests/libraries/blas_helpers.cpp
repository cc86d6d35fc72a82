// flags: -lcublas
// cuBLAS's handles, modes and copies, and what it does in a stream that is busy or is being captured.
#include <cublasXt.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "blas_values.h"

#define SHOW(call) (std::printf("%s: %d\n", #call, int(call)), std::fflush(stdout))

namespace {

cublasHandle_t blas;
float* device;
const float one = 1;

template <class Value>
void setting(const char* name, cublasStatus_t (*set)(cublasHandle_t, Value),
             cublasStatus_t (*get)(cublasHandle_t, Value*), std::vector<int> values) {
  Value first{}, now{};
  get(blas, &first);
  std::printf("%s: starts as %d, null handle %d, null result %d;", name, int(first), set(nullptr, first),
              get(blas, nullptr));
  for (const int value : values) {
    const int status = set(blas, Value(value));
    get(blas, &now);
    std::printf(" %d:%d,%d", value, status, int(now));
  }
  set(blas, first);
  std::printf("\n");
}

void settings() {
  setting("pointer mode", cublasSetPointerMode, cublasGetPointerMode, {1, 2, -1});
  setting("atomics", cublasSetAtomicsMode, cublasGetAtomicsMode, {1, 2, -1});
  setting("math", cublasSetMathMode, cublasGetMathMode, {1, 2, 3, 4, 5, 7, 8, 11, 12, 16, 19, 32, -1});
  setting("multiprocessors", cublasSetSmCountTarget, cublasGetSmCountTarget, {8, 100000, -1});
  setting<cublasEmulationStrategy_t>("emulation", cublasSetEmulationStrategy, cublasGetEmulationStrategy,
                                     {1, 2, 3, -1});
  cudaStream_t stream = cudaStreamPerThread;
  SHOW(cublasGetStream(blas, &stream));
  SHOW(stream == nullptr);
  SHOW(cublasSetWorkspace(blas, device, 1024));
  SHOW(cublasSetWorkspace(blas, device + 1, 1024));
  SHOW(cublasSetWorkspace(blas, nullptr, 0));
  SHOW(cublasSetStream(blas, nullptr));
  int value = 0;
  SHOW(cublasGetVersion(nullptr, &value));
  SHOW(value / 10000);
  SHOW(cublasGetVersion(blas, nullptr));
  SHOW(cublasGetProperty(MAJOR_VERSION, &value));
  SHOW(value);
  SHOW(cublasGetProperty(libraryPropertyType(3), &value));
  SHOW(cublasGetCudartVersion() / 1000);
  SHOW(cublasLoggerConfigure(0, 0, 0, nullptr));
  for (int status = 0; status < 18; ++status) {
    std::printf("%s: %s\n", cublasGetStatusName(cublasStatus_t(status)), cublasGetStatusString(cublasStatus_t(status)));
  }
  SHOW(cublasDestroy(nullptr));
  SHOW(cublasSscal(nullptr, 4, &one, device, 1));
  SHOW(cudaGetLastError());
}

// B is on the device, and the other matrices are on the host.
template <class Element, class Gemm>
void extended_product(cublasXtHandle_t handle, cudaDataType type, Gemm gemm) {
  Element a[32], b[32], c[32];
  Random random(1);
  for (Element* matrix : {a, b, c}) {
    for (int i = 0; i < 32; ++i) put(type, matrix, i, random.small());
  }
  cudaMemcpy(device, b, sizeof b, cudaMemcpyHostToDevice);
  const int status = gemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 5, 4, 3, a + 30, a, 4, (Element*)device, 5, a + 31, c, 6);
  Hash hash;
  hash.add(type, c, 32);
  std::printf("Xt gemm %s: %d, %s\n", facts(type).name, status, hash.text().c_str());
}

void extended() {
  cublasXtHandle_t handle = nullptr;
  int first = 0, size = 0;
  SHOW(cublasXtCreate(&handle));
  SHOW(cublasXtDeviceSelect(handle, 1, &first));
  SHOW(cublasXtGetBlockDim(handle, &size));
  SHOW(size);
  SHOW(cublasXtSetBlockDim(handle, 0));
  SHOW(cublasXtSetBlockDim(handle, 64));
  extended_product<float>(handle, CUDA_R_32F, cublasXtSgemm);
  extended_product<double>(handle, CUDA_R_64F, cublasXtDgemm);
  extended_product<cuComplex>(handle, CUDA_C_32F, cublasXtCgemm);
  extended_product<cuDoubleComplex>(handle, CUDA_C_64F, cublasXtZgemm);
  SHOW(cublasXtDestroy(handle));
}

void copies() {
  std::vector<float> host(64), back(64);
  for (int i = 0; i < 64; ++i) host[i] = float(i + 1);
  const auto show = [&] {
    cudaDeviceSynchronize();
    Hash hash;
    hash.add(CUDA_R_32F, back.data(), 64);
    std::printf("  %s\n", hash.text().c_str());
  };
  SHOW(cublasSetVector(8, 4, host.data(), 2, device, 3));
  SHOW(cublasGetVector(24, 4, device, 1, back.data(), 2));
  show();
  SHOW(cublasSetMatrix(3, 4, 4, host.data(), 5, device, 6));
  SHOW(cublasGetMatrix(5, 4, 4, device, 6, back.data(), 7));
  show();
  SHOW(cublasSetVectorAsync(8, 4, host.data() + 9, 1, device, 1, nullptr));
  SHOW(cublasGetVectorAsync(8, 4, device, 2, back.data(), 1, nullptr));
  show();
  SHOW(cublasSetMatrixAsync(3, 4, 4, host.data() + 20, 3, device, 4, nullptr));
  SHOW(cublasGetMatrixAsync(4, 4, 4, device, 4, back.data(), 4, nullptr));
  show();
  SHOW(cublasSetVector_64(8, 4, host.data(), 1, device, 1));
  SHOW(cublasSetVectorAsync_64(4, 4, host.data(), 3, device + 8, 1, nullptr));
  SHOW(cublasSetMatrix_64(2, 2, 4, host.data(), 9, device + 12, 2));
  SHOW(cublasSetMatrixAsync_64(2, 2, 4, host.data(), 7, device + 16, 2, nullptr));
  SHOW(cublasGetVector_64(6, 4, device, 1, back.data(), 1));
  SHOW(cublasGetVectorAsync_64(6, 4, device + 6, 1, back.data() + 6, 1, nullptr));
  SHOW(cublasGetMatrix_64(2, 2, 4, device + 12, 2, back.data() + 12, 2));
  SHOW(cublasGetMatrixAsync_64(2, 2, 4, device + 16, 2, back.data() + 16, 2, nullptr));
  show();
  SHOW(cublasSetVector(0, 4, nullptr, 1, nullptr, 1));
  SHOW(cublasSetVector(0, 0, host.data(), 1, device, 1));
  SHOW(cublasSetVector(-1, 4, host.data(), 1, device, 1));
  SHOW(cublasSetVector(4, 0, host.data(), 1, device, 1));
  SHOW(cublasSetVector(4, 4, host.data(), 0, device, 1));
  SHOW(cublasGetVector(4, 4, device, -1, back.data(), 1));
  SHOW(cublasSetMatrix(0, 4, 4, host.data(), 4, device, 4));
  SHOW(cublasSetMatrix(0, 4, 4, host.data(), 0, device, 0));
  SHOW(cublasSetMatrix(-1, 4, 4, host.data(), 4, device, 4));
  SHOW(cublasSetMatrix(4, 4, 4, host.data(), 3, device, 4));
  SHOW(cublasSetMatrix(4, 1, 4, host.data(), 3, device, 4));
  SHOW(cublasGetMatrix(4, 4, 4, device, 4, back.data(), 0));
}

// Whether a call returns while earlier work in its stream has yet to finish.
template <class Call>
void waiting(const char* name, cudaStream_t stream, Call call) {
  call();  // the first use of a kernel loads it, which waits
  cudaStreamSynchronize(stream);
  static std::atomic<bool> returned, finished;
  returned = finished = false;
  const auto hold = [](void*) {
    for (int i = 0; i < 300 && !returned; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    finished = true;
  };
  cudaLaunchHostFunc(stream, hold, nullptr);
  call();
  std::printf("%s %s\n", name, finished ? "waits" : "returns at once");
  returned = true;
  cudaStreamSynchronize(stream);
}

void streams() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cublasSetStream(blas, stream);
  float *pinned = nullptr, value = 0, rotation[4] = {3, 4};
  float** table = nullptr;
  float* matrices[] = {device, device + 64};
  int info = 0;
  cudaMallocHost(&pinned, sizeof(float));
  cudaMalloc(&table, sizeof matrices);
  cudaMemcpy(table, matrices, sizeof matrices, cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  waiting("scal", stream, [&] { cublasSscal(blas, 4, &one, device, 1); });
  waiting("dot", stream, [&] { cublasSdot(blas, 4, device, 1, device, 1, &value); });
  waiting("dot to pinned memory", stream, [&] { cublasSdot(blas, 4, device, 1, device, 1, pinned); });
  waiting("empty dot", stream, [&] { cublasSdot(blas, 0, device, 1, device, 1, &value); });
  waiting("rotg", stream, [&] { cublasSrotg(blas, rotation, rotation + 1, rotation + 2, rotation + 3); });
  waiting("getrsBatched", stream,
          [&] { cublasSgetrsBatched(blas, CUBLAS_OP_N, 1, 1, table, 1, nullptr, table + 1, 1, &info, 1); });
  waiting("geqrfBatched", stream, [&] { cublasSgeqrfBatched(blas, 2, 2, table, 2, table + 1, &info, 1); });
  cublasHandle_t other = nullptr;
  waiting("create", stream, [&] {
    static cublasHandle_t earlier;
    cublasCreate(earlier == nullptr ? &earlier : &other);
  });
  cublasHandle_t doomed[2];
  cublasCreate(doomed);
  cublasCreate(doomed + 1);
  waiting("destroy", stream, [&, next = 0]() mutable { cublasDestroy(doomed[next++]); });
  cublasDestroy(other);

  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  SHOW(cublasSscal(blas, 4, &one, device, 1));
  SHOW(cublasSdot(blas, 4, device, 1, device, 1, &value));
  SHOW(cudaStreamEndCapture(stream, &graph));
  cudaGetLastError();
  cublasSetStream(blas, nullptr);
  cudaStreamDestroy(stream);
  cudaFree(table);
  cudaFreeHost(pinned);
}

void null_pointers() {
  float value = 0;
  SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 0, 4, 4, nullptr, nullptr, 4, nullptr, 4, nullptr, nullptr, 4));
  SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 0, &one, nullptr, 4, nullptr, 4, &one, device, 4));
  SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &value, nullptr, 4, nullptr, 4, &one, device, 4));
  SHOW(cublasSgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, 4, 4, &one, device, 4, &value, nullptr, 4, device + 16, 4));
  SHOW(cublasSgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, 4, 4, &one, device, 4, &value, nullptr, 4, device, 4));
  SHOW(cublasSgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, &one, device, 5, &value, nullptr, 4, device, 4));
  SHOW(cudaDeviceSynchronize());
  SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, nullptr, device, 4, device, 4, &one, device + 16, 4));
}

// Each of these is a bug.
void wrong_memory(int which) {
  float host[16] = {};
  if (which == 0) SHOW(cublasSetVector(4096, 4, std::vector<float>(4096).data(), 1, device, 1));
  if (which == 1) SHOW(cublasGetVector(4, 4, host, 1, host + 8, 1));
  if (which == 2) SHOW(cublasSscal(blas, 4, &one, host, 1));
  if (which == 3)
    SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, nullptr, 4, device, 4, &one, device, 4));
  if (which == 4) SHOW(cublasSdot(blas, 4, device, 1, device, 1, device + 8));
  if (which == 5) SHOW(cublasSscal(blas, 4, &one, (float*)((char*)device + 2), 1));
  SHOW(cudaDeviceSynchronize());
  SHOW(cublasSscal(blas, 4, &one, device, 1));
  SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, device, 4, device, 4, &one, device + 16, 4));
  SHOW(cublasGetVector(4, 4, device, 1, host, 1));
  cublasHandle_t other = nullptr;
  SHOW(cublasCreate(&other));
}

}  // namespace

int main(int argc, char** argv) {
  cudaMalloc(&device, 1024);
  cudaMemset(device, 0, 1024);
  cublasCreate(&blas);
  if (argc > 1) {
    wrong_memory(std::atoi(argv[1]));
  } else {
    settings();
    copies();
    streams();
    null_pointers();
    extended();
  }
  SHOW(cublasDestroy(blas));
  cudaFree(device);
}
