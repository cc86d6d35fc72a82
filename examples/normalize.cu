// Three kernels in a row, of which the last finds a NaN. docs/debugging.md asks the debugger why.
#include <cstdio>
#include <initializer_list>

constexpr int kRows = 4;
constexpr int kColumns = 8;

// Scales each row so that it adds up to 1.
__global__ void normalize(const float* counts, float* shares) {
  const float* row = counts + blockIdx.x * kColumns;
  float total = 0;
  for (int i = 0; i < kColumns; ++i) total += row[i];
  shares[blockIdx.x * kColumns + threadIdx.x] = row[threadIdx.x] / total;
}

__global__ void blend(const float* shares, float* blended) {
  int i = threadIdx.x;
  blended[i] = 0.75F * shares[i] + 0.25F * shares[kColumns + i];
}

__global__ void score(const float* blended, float* scores) {
  float value = blended[threadIdx.x];
  scores[threadIdx.x] = value * value;
}

int main() {
  float input[kRows][kColumns] = {{1, 2, 3, 4}, {}, {5, 5}, {8}};
  float *counts, *shares, *blended, *scores;
  for (float** each : {&counts, &shares, &blended, &scores}) cudaMalloc(each, sizeof input);
  cudaMemcpy(counts, input, sizeof input, cudaMemcpyHostToDevice);
  normalize<<<kRows, kColumns>>>(counts, shares);
  cudaDeviceSynchronize();
  blend<<<1, kColumns>>>(shares, blended);
  cudaDeviceSynchronize();
  score<<<1, kColumns>>>(blended, scores);
  float first = 0;
  cudaMemcpy(&first, scores, sizeof first, cudaMemcpyDeviceToHost);
  std::printf("the first score is %g\n", first);
  for (float* each : {counts, shares, blended, scores}) cudaFree(each);
}
