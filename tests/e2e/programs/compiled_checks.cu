// compiled_checks MODE WRONG: kernels whose accesses compiled code checks by itself, or stops announcing. Each has a bug
// if WRONG is 1, which comes only after the same instructions have run without one.
#include <string>

constexpr int kWords = 4096;
constexpr int kPasses = 4;

// Its extra is 1 in the last pass of a wrong run, and otherwise 0.
#define EACH_PASS(extra) _Pragma("unroll 1") for (int pass = 1, extra = 0; pass <= kPasses; extra = ++pass == kPasses ? wrong : 0)

template <class T>
__device__ __noinline__ int sum_own_array(int set, int read) {
  T own[16];
#pragma unroll 1
  for (int i = 0; i < set; ++i) own[i] = i;
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < read; ++i) sum += own[(i + threadIdx.x) % read];  // unset_word // unset_byte // own_overrun
  return sum;
}

template <class T>
__global__ void read_own_array(int* data, int length, int wrong) {
  EACH_PASS(extra) data[sum_own_array<T>(length, length + extra) % kWords + kWords * (threadIdx.x + 1)] = 1;
}

__device__ __noinline__ void fill(int* array, int count) {
#pragma unroll 1
  for (int i = 0; i < count; ++i) array[i] = i;  // callers_overrun
}

// The pointer is of global memory at times, so the callee's accesses stay generic.
__global__ void fill_callers_array(int* data, int wrong) {
  int own[8];
  EACH_PASS(extra) fill(wrong > 1 ? data : own, 8 + extra);
  data[threadIdx.x] = own[threadIdx.x % 8];
}

__global__ void gather_shared(int* data, int wrong) {
  __shared__ int first[32];
  __shared__ int second[32];
  first[threadIdx.x] = second[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  int sum = 0;
  EACH_PASS(extra) sum += first[threadIdx.x * threadIdx.x % 31 + (threadIdx.x == 20) * 32 * extra];  // shared_overrun
  data[threadIdx.x] = sum + second[sum % 32];
}

__global__ void count_in_shared(int* data, int wrong) {
  __shared__ int bins[64];
  bins[threadIdx.x] = 0;
  __syncthreads();
  EACH_PASS(extra) data[32 * atomicAdd(&bins[threadIdx.x * 7 % 32 + 32 * extra], 1) + threadIdx.x] = 1;  // shared_atomic
}

__global__ void shuffle_from_absent(int* data, int wrong) {
  if (threadIdx.x >= 16) return;
  EACH_PASS(extra) data[16 * __shfl_xor_sync(0xffff, pass, 1 + 15 * extra) + threadIdx.x] = 1;  // shuffle
}

// All of `data` is set when the load first runs.
__global__ void spoil_after_reading(int* data, const int* unset, int wrong) {
  EACH_PASS(extra) {
    if (extra != 0) data[threadIdx.x] = unset[threadIdx.x];  // spoilt
    __syncthreads();
    data[kWords + 32 * data[threadIdx.x ^ 1] + threadIdx.x] = pass;
    __syncthreads();
  }
}

// Each element has a thread of its own, so that the race is with one of many records in its cell.
template <class T>
__global__ void scatter(T* data, int wrong) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned index = thread == kWords - 1 && wrong != 0 ? kWords * 3 / 4 : thread;
  data[index * 1237 % kWords] = static_cast<T>(thread);  // scattered_words // scattered_bytes
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  const int wrong = std::stoi(argv[2]);
  int* data = nullptr;
  int* unset = nullptr;
  cudaMalloc(&data, 64 * kWords * sizeof *data);
  cudaMemset(data, 0, 64 * kWords * sizeof *data);
  cudaMalloc(&unset, 32 * sizeof *unset);
  if (mode == "unset_word") read_own_array<int><<<1, 32>>>(data, 9, wrong);
  if (mode == "unset_byte") read_own_array<char><<<1, 32>>>(data, 9, wrong);
  if (mode == "own_overrun") read_own_array<int><<<1, 32>>>(data, 16, wrong);
  if (mode == "callers_overrun") fill_callers_array<<<1, 32>>>(data, wrong);
  if (mode == "shared_overrun") gather_shared<<<1, 32>>>(data, wrong);
  if (mode == "shared_atomic") count_in_shared<<<1, 32>>>(data, wrong);
  if (mode == "shuffle") shuffle_from_absent<<<1, 32>>>(data, wrong);
  if (mode == "spoilt") spoil_after_reading<<<1, 32>>>(data, unset, wrong);
  if (mode == "scattered_words") scatter<<<kWords / 64, 64>>>(data, wrong);
  if (mode == "scattered_bytes") scatter<<<kWords / 64, 64>>>(reinterpret_cast<char*>(data), wrong);
  const cudaError_t status = cudaDeviceSynchronize();
  cudaFree(data);
  cudaFree(unset);
  return status;
}
