// The length of each row of a matrix. `margay profile examples/row_norms.cu before` finds that the loads are not
// coalesced, and `after` follows the advice. On a GPU, a second argument prints the kernel's median time.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

constexpr int kRows = 8192;
constexpr int kColumns = 1024;

// Each thread walks a row, so the lanes of a warp read 32 places that are far apart.
__global__ void norms_by_thread(float* norms, const float* matrix) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < kColumns; ++column) {
    const float element = matrix[row * kColumns + column];
    sum += element * element;
  }
  norms[row] = sqrtf(sum);
}

// Each warp walks a row, and its lanes read neighbours.
__global__ void norms_by_warp(float* norms, const float* matrix) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const int lane = threadIdx.x % 32;
  float sum = 0;
  for (int first = 0; first < kColumns; first += 32) {
    const float element = matrix[row * kColumns + first + lane];
    sum += element * element;
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (lane == 0) norms[row] = sqrtf(sum);
}

int main(int argc, char** argv) {
  const bool mended = argc > 1 && std::string(argv[1]) == "after";
  std::vector<float> host(kRows * kColumns);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = i % 7;
  float* matrix = nullptr;
  float* norms = nullptr;
  cudaMalloc(&matrix, host.size() * sizeof(float));
  cudaMalloc(&norms, kRows * sizeof(float));
  cudaMemcpy(matrix, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);

  cudaEvent_t start;
  cudaEvent_t stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  std::vector<float> times(argc > 2 ? 21 : 1);
  for (float& milliseconds : times) {
    cudaEventRecord(start);
    if (mended) {
      norms_by_warp<<<kRows * 32 / 256, 256>>>(norms, matrix);
    } else {
      norms_by_thread<<<kRows / 256, 256>>>(norms, matrix);
    }
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&milliseconds, start, stop);
  }

  cudaMemcpy(host.data(), norms, kRows * sizeof(float), cudaMemcpyDeviceToHost);
  std::printf("total %.1f\n", std::accumulate(host.begin(), host.begin() + kRows, 0.0));
  std::sort(times.begin(), times.end());
  if (times.size() > 1) std::printf("%.1f us\n", times[times.size() / 2] * 1000);
  cudaFree(matrix);
  cudaFree(norms);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
