// Each mode uses one thing that margay does not have, after printing "before".
// flags: -gencode arch=compute_90a,code=compute_90a
#include <cstdio>
#include <cstring>

__global__ void supported() {}

__global__ void store_to_all(unsigned* copies) {
  asm volatile("multimem.st.relaxed.gpu.global.u32 [%0], 0;" ::"l"(copies));
}

int main(int, char** words) {
  supported<<<1, 1>>>();
  cudaDeviceSynchronize();
  std::puts("before");
  if (std::strcmp(words[1], "instruction") == 0) store_to_all<<<1, 128>>>(nullptr);
  if (std::strcmp(words[1], "call") == 0) cudaGraphicsUnregisterResource(nullptr);
  cudaDeviceSynchronize();
  std::puts("after");
}
