// Races that the detector must still see after it has saved on history. The argument chooses one.
// flags: -rdc=true -lcudadevrt
#include <atomic>
#include <string>

// It has no semicolon, and no later line belongs to it.
#define FENCE() \
  asm volatile("membar.gl;" ::: "memory")

__global__ void child(int* cell) {
  *cell = 1;  // the child's write
}
__global__ void parent(int* cell) { child<<<1, 1>>>(cell); }
__global__ void idle() {}

__global__ void consult(int* table, int* sums, int readers) {
  const int block = blockIdx.x, i = threadIdx.x;
  if (block < readers) sums[block * 32 + i] = table[i];  // the early read
  if (block == readers) table[i] = 1;  // the write
  if (block > readers) sums[block * 32 + i] = 2 * table[i ^ 1];  // the late read
}

std::atomic<bool> may_start = false;

// The parent leaves no record itself, and so much idle work follows that such work is forgotten.
void family(int* cell, int* other, bool waits) {
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaLaunchHostFunc(first, [](void*) { while (!may_start) {} }, nullptr);
  parent<<<1, 1, 0, first>>>(cell);
  cudaMemsetAsync(other, 0, sizeof(int), second);
  may_start = true;
  for (int i = 0; i < 10000; ++i) idle<<<1, 1, 0, second>>>();
  cudaStreamSynchronize(second);
  if (waits) cudaStreamSynchronize(first);
  cudaMemsetAsync(cell, 0, sizeof(int), second);
}

int main(int, char** argv) {
  constexpr int kReaders = 3000;
  const std::string mode = argv[1];
  int *table, *sums;
  cudaMalloc(&table, 32 * sizeof(int));
  cudaMalloc(&sums, (kReaders + 2) * 32 * sizeof(int));
  cudaMemset(table, 0, 32 * sizeof(int));
  cudaDeviceSynchronize();
  if (mode == "table") {
    consult<<<kReaders + 2, 32>>>(table, sums, kReaders);
  } else {
    family(table, sums, mode == "awaited-family");
  }
  cudaDeviceSynchronize();
  cudaFree(table);
  cudaFree(sums);
}
