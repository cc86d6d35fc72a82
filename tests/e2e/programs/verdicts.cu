// flags: -rdc=true
// Programs in which a filter, an odd exit or a fork could lose a finding or invent one. The argument chooses one.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace forest {

template <class T>
__global__ void overrun(T* data) { data[100] = 1; }

__global__ void first_parent(int* data) { overrun<<<1, 1>>>(data); }
__global__ void second_parent(int* data) { overrun<<<1, 1>>>(data); }

}  // namespace forest

__global__ void use_twice(const int* unset, int* out) {
  const int value = *unset;
  if (value > 3) printf("large\n");  // first use
  out[value & 1] = 2;                // second use
}

__global__ void second_field(const float* unset, float2* out) { *out = make_float2(1, *unset * 2); }

__global__ void use(const int* data, int* out) {
  if (*data > 3) *out = 1;
}

__global__ void store(float* out) { *out = 1; }
__global__ void store(int* out) { store<<<1, 1>>>(reinterpret_cast<float*>(out)); }

__global__ void look_after_launch(volatile int* cell) {
  *cell = 0;
  store<<<1, 1>>>((float*)cell);
  printf("%s\n", *cell != 0 ? "child first" : "parent first");
}

static void fill_and_use_in_pieces(int* out) {
  constexpr int kPiece = 1 << 18;
  int* data = nullptr;
  cudaMallocManaged(&data, 3 * kPiece * sizeof *data);
  for (int* piece = data; piece < data + 3 * kPiece; piece += kPiece) {
    *piece = 1;
    use<<<1, 1>>>(piece, out);
    usleep(50000);
  }
  cudaFree(data);
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  if (mode == "fork" && fork() != 0) return wait(nullptr) < 0;
  int* data = nullptr;
  int* out = nullptr;
  cudaMalloc(&data, 16);
  cudaMallocManaged(&out, 16);
  if (mode == "parents") {
    forest::first_parent<<<1, 1>>>(data);
    forest::second_parent<<<1, 1>>>(data);
  }
  if (mode == "two-uses") use_twice<<<1, 1>>>(data, out);
  if (mode == "second-field") second_field<<<1, 1>>>(reinterpret_cast<float*>(data), reinterpret_cast<float2*>(out));
  if (mode == "pieces") fill_and_use_in_pieces(data);
  if (mode == "overloads") store<<<1, 1>>>(data);
  if (mode == "order") look_after_launch<<<1, 1>>>(data);
  if (mode == "abrupt") _exit(0);
  cudaDeviceSynchronize();
  cudaFree(out);
  if (mode != "fork") cudaFree(data);
}
