// With an argument, it writes past the end.
#include <cstdio>

__global__ void square(int* values, int count) {
  if (int(threadIdx.x) < count) values[threadIdx.x] = threadIdx.x * threadIdx.x;  // the write
}

int main(int count, char**) {
  int *values = nullptr, last = 0;
  cudaMalloc(&values, 8 * sizeof(int));
  square<<<1, 32>>>(values, 7 + count);
  cudaMemcpy(&last, values + 7, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(values);
  std::printf("%d\n", last);
}
