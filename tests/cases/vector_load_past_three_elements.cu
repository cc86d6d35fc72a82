// An aligned load of four elements from an array of three. Compilers write such loads themselves, and only a use of
// the fourth is a bug.
// flags:
// expect: out-of-bounds
#include <cstdio>

__global__ void sum(const int* values, int* total) {
  int x, y, z, w = 0;
#ifdef FIXED
  asm("{ .reg .s32 spare; ld.global.v4.s32 {%0, %1, %2, spare}, [%3]; }" : "=r"(x), "=r"(y), "=r"(z) : "l"(values));
#else
  asm("ld.global.v4.s32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(values));  // <- here
#endif
  *total = x + y + z + w;
}

int main() {
  const int host[] = {1, 20, -300};
  int *values, *total, got = 0;
  cudaMalloc(&values, sizeof host);
  cudaMalloc(&total, sizeof got);
  cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
  sum<<<1, 1>>>(values, total);
  cudaMemcpy(&got, total, sizeof got, cudaMemcpyDeviceToHost);
  cudaFree(values);
  cudaFree(total);
  puts(got == -279 ? "ok" : "wrong");
  return got != -279;
}
