// arithmetic MODE: bugs of numbers, indices and local variables, each at the line that is marked [MODE], and correct
// programs that resemble them. A mode whose name begins with "large" has a buffer of over 4 GiB, which it barely touches.
#include <cuda_fp16.h>
#include <mma.h>

#include <cmath>
#include <cstdio>
#include <string>

constexpr int kThreads = 64;
constexpr int kBlocks = 4;
constexpr int kCount = kThreads * kBlocks;
constexpr size_t kLarge = (size_t{1} << 32) + (1 << 24);

// The host passes these, so that nvcc folds nothing.
struct Numbers {
  float zero = 0, hundred = 100, minus_two = -2, half = 0.5F;
  int none = 0, eight = 8, ten = 10;
};

struct Job {
  Numbers n;
  float* in;  // kCount numbers between 0 and 1,000, of which few sums are exact
  float* out;
  float* other;
  char* bytes;  // 64 KiB, or kLarge
};

__device__ int rank() { return blockIdx.x * blockDim.x + threadIdx.x; }

// NaNs and infinities

__device__ __noinline__ float twice(float x) { return x + x; }

template <class T>
__device__ T warp_sum(T x) {
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(0xffffffff, x, step);
  return x;
}

__global__ void divide(Job j) {
  j.out[rank()] = (j.in[rank()] * j.n.zero) / j.n.zero;  // [zero-by-zero]
}

__global__ void pass_on(Job j) { j.other[rank()] = j.out[rank()] * j.n.zero + 1; }

__global__ void naive_softmax(Job j) {
  const float weight = expf(threadIdx.x == 5 ? j.n.hundred : 1);  // [exp-overflow]
  j.out[rank()] = weight / warp_sum(weight);                      // {inf-by-inf}
}

__global__ void math(Job j, int which) {
  double* const wide = reinterpret_cast<double*>(j.out);
  if (which == 0) *j.out = -logf(j.n.zero);                // [log-of-zero]
  if (which == 1) *j.out = logf(j.n.minus_two);            // [log-of-negative]
  if (which == 2) *j.out = sqrtf(j.n.minus_two);           // [root-of-negative]
  if (which == 3) *j.out = powf(j.n.minus_two, j.n.half);  // [power-of-negative]
  if (which == 4) *j.out = powf(j.n.hundred, j.n.hundred);  // [power-overflow]
  if (which == 5) *j.out = rsqrtf(j.n.zero);               // [normalised-zero]
  if (which == 6) *wide = log(double{j.n.zero});           // [double-log]
  if (which == 7) *wide = exp(10.0 * j.n.hundred);         // [double-exp]
  if (which == 8) *wide = pow(double{j.n.minus_two}, double{j.n.half});  // [double-power]
}

__global__ void halves(Job j, int which) {
  __half* const out = reinterpret_cast<__half*>(j.out);
  const __half2 pair = __floats2half2_rn(1, 3 * j.n.hundred);
  if (which == 0) out[rank()] = __float2half(j.n.hundred * 1000);               // [to-half]
  if (which == 1) reinterpret_cast<__half2*>(out)[rank()] = __hmul2(pair, pair);  // [half-pair]
  if (which == 2) atomicAdd(out, __high2half(pair));                            // [half-atomic]
}

__global__ void tensor_cores(Job j, float size) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, __half> c;
  fill_fragment(a, size);
  fill_fragment(b, j.n.hundred);
  fill_fragment(c, 0);
  mma_sync(c, a, b, c);  // [half-matrices]
  store_matrix_sync(reinterpret_cast<__half*>(j.out), c, 16, mem_row_major);
}

// Through a call, shared memory, a shuffle of a double and an atomic, from one thread.
__global__ void long_way(Job j, bool keep) {
  __shared__ float parts[kThreads];
  parts[threadIdx.x] = twice(1 / (threadIdx.x - 40 + j.n.zero));  // [long-way]
  __syncthreads();
  const float total = warp_sum<double>(parts[(threadIdx.x + 32) % kThreads]);
  if (threadIdx.x == 0) atomicAdd(j.out, keep || isfinite(total) ? total : 0);
}

// Late in a loop that is hot enough to be compiled.
__global__ void diverge(Job j) {
  float x = j.in[rank()];
  for (int step = 0; step < 20000 * j.n.ten; ++step) x = x * 1.0005F + j.n.half;  // [diverges]
  j.out[rank()] = x;
}

__global__ void guarded(Job j) {
  const int length = blockIdx.x * j.n.ten;
  const float score = threadIdx.x % 32 < length ? j.in[rank()] / 100 : -INFINITY;
  float top = score;
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, step));
  const float weight = expf(score - top);
  const float share = weight / warp_sum(weight);
  const float sigmoid = 1 / (1 + expf(j.n.hundred));
  const float slab = fminf(1 / j.n.zero, 5);
  const float entropy = j.n.zero > 0 ? j.n.zero * logf(j.n.zero) : 0;
  j.out[rank()] = (length > 0 ? share : 0) + sigmoid + slab + entropy + tanhf(j.n.hundred) + fmaxf(logf(j.n.zero), -100);
}

// Infinities and NaNs that the program writes on purpose.
__global__ void sentinels(Job j) {
  const float x = j.in[rank()];
  const float values[] = {j.n.zero == 0 ? -INFINITY : x, threadIdx.x == j.n.none ? 0 : INFINITY, x + -INFINITY,
                          j.n.none == 0 ? NAN : x, j.n.none == 0 ? -INFINITY : 1 / j.n.zero,
                          j.n.zero > 0 ? logf(j.n.zero) : -INFINITY};
  for (int i = 0; i < 6; ++i) j.out[(i * kCount) + rank()] = values[i] * j.n.half;
}

// Atomic sums

__global__ void block_sum(Job j) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, j.in[rank()]);  // [shared-sum]
  __syncthreads();
  j.out[rank()] = sum;
}

__global__ void scatter(Job j) {
  atomicAdd(reinterpret_cast<int*>(j.other), 1);
  atomicAdd(&reinterpret_cast<double*>(j.out)[rank() % 5], j.in[rank()] / 3.0);  // [scattered-sums]
}

__global__ void fixed_sums(Job j) {
  __shared__ float by_turns;
  const float x = j.in[rank()];
  atomicAdd(&j.out[0], floorf(x));
  atomicAdd(&j.out[1], 0.1F);
  if (blockIdx.x < 2) atomicAdd(&j.out[2 + threadIdx.x], x);
  for (int i = 0; i < j.n.ten; ++i) atomicAdd(&j.out[kCount + rank()], j.in[i]);
  if (threadIdx.x == 0) by_turns = 0;
  for (int warp = 0; warp < kThreads / 32; ++warp) {
    __syncthreads();
    if (threadIdx.x / 32 == warp) atomicAdd(&by_turns, x);
  }
  int* const turn = reinterpret_cast<int*>(j.other);
  while (threadIdx.x == 0 && atomicAdd(turn, 0) != blockIdx.x) {}
  __syncthreads();
  if (threadIdx.x < 32) atomicAdd(&j.out[2 * kCount], x);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(turn, 1);
}

// Indices

__global__ void signed_rows(Job j, int row, int pitch) {
  const int offset = row * pitch + static_cast<int>(threadIdx.x);  // [large-signed]
  j.out[rank()] = j.bytes[offset];
}

__global__ void unsigned_sum(Job j, unsigned base, unsigned offset) {
  j.bytes[base + offset + rank()] = 1;  // [large-sum]
}

__global__ void strides(Job j, unsigned stride, int count) {
  unsigned at = rank();
#pragma unroll 1
  for (int i = 0; i < count; ++i, at += stride) j.bytes[at] = 1;  // [large-loop]
}

__global__ void shifted(Job j, unsigned page) {
  const unsigned start = page << 12;  // [large-shift]
  j.bytes[size_t{start} + rank()] = 1;
}

template <class T>
__global__ void resample(Job j, T first, T from, T to, bool by_constant) {
  const T scaled = (first + static_cast<T>(threadIdx.x)) * from;  // [rescaled] [rescaled-by-constant] [rescaled-signed]
  j.out[rank()] = by_constant ? j.bytes[scaled / 100000] : j.bytes[scaled / to];
}

__global__ void hashes(Job j, unsigned multiplier, unsigned step, unsigned size, int back) {
  const unsigned key = rank() + 2;
  const unsigned phase = (key + 3000) * step;
  const int mixed = static_cast<int>(key * multiplier) & 0x7fffffff;
  unsigned text = key;
  for (int i = 0; i < j.n.eight; ++i) text = text * 31 + i;
  const char* const row = j.bytes + 256;
  j.out[rank()] = row[key * multiplier >> 24] + row[key * 2654435761U >> 24] + row[phase >> 22] + row[phase % 1000] +
                  row[phase % size] + row[phase & 255] + row[mixed % 1000] + row[text % size] + row[text >> 24] +
                  row[key - 1] + row[key + back] + row[phase - (key + 2999) * step - step];
}

// Unset registers and local arrays

__global__ void unset_sum(Job j) {
  float sum;
  for (int i = 0; i < j.n.ten; ++i) sum += j.in[i];  // [unset-sum]
  j.out[rank()] = sum;
}

__global__ void unset_best(Job j) {
  float best;
  int where = 0;
  for (int i = 0; i < j.n.ten; ++i) {
    if (j.in[i] > best) {  // [unset-best]
      best = j.in[i];
      where = i;
    }
  }
  j.out[rank()] = where;
}

__global__ void set_in_time(Job j) {
  float previous, best, only_if_long;
  float rises = 0;
  if (j.n.ten > 5) only_if_long = j.in[0];
  for (int i = 0; i < j.n.ten; ++i) {
    const float x = j.in[i];
    if (i > 0 && x > previous) rises += x - previous;
    if (i == 0 || x > best) best = x;
    previous = x;
  }
  j.out[rank()] = rises + best + (j.n.eight > 5 ? only_if_long : 0);
}

__device__ __noinline__ void count_up(int* first, int* last) {
  for (int value = 0; first != last; ++first) *first = value++;  // [array-by-pointer] [before-array]
}

__global__ void arrays(Job j, int begin, int end) {
  int before[4] = {1, 2, 3, 4};
  int window[8];
  int after[2][3] = {};
  char text[3] = "ab";
  count_up(window + begin, window + end);
  count_up(after[0], after[0] + 3);
  count_up(&window[0], &window[8]);
  j.out[rank()] = before[j.n.none + 3] + (window + 8)[-1] + after[0][2] + after[1][j.n.none] + text[j.n.none + 1];
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  float in[kCount];
  for (int i = 0; i < kCount; ++i) in[i] = 1000.0F / (1 + i * 37 % 1013);
  Job j;
  cudaMalloc(&j.in, sizeof in);
  cudaMalloc(&j.out, 8 * sizeof in);
  cudaMalloc(&j.other, sizeof in);
  if (cudaMalloc(&j.bytes, mode.rfind("large", 0) == 0 ? kLarge : 1 << 16) != cudaSuccess) return 77;
  cudaMemcpy(j.in, in, sizeof in, cudaMemcpyHostToDevice);
  cudaMemset(j.out, 0, 8 * sizeof in);
  cudaMemset(j.other, 0, sizeof in);
  cudaMemset(j.bytes, 0, 1 << 16);

  int which = 0;
  for (const char* name : {"log-of-zero", "log-of-negative", "root-of-negative", "power-of-negative", "power-overflow",
                           "normalised-zero", "double-log", "double-exp", "double-power"}) {
    if (mode == name) math<<<1, 1>>>(j, which);
    ++which;
  }
  if (mode == "zero-by-zero") divide<<<kBlocks, kThreads>>>(j);
  if (mode == "exp-overflow") naive_softmax<<<kBlocks, kThreads>>>(j);
  if (mode == "to-half") halves<<<kBlocks, kThreads>>>(j, 0);
  if (mode == "half-pair") halves<<<kBlocks, kThreads>>>(j, 1);
  if (mode == "half-atomic") halves<<<kBlocks, kThreads>>>(j, 2);
  if (mode == "half-matrices") tensor_cores<<<1, 32>>>(j, 100);
  if (mode == "long-way") long_way<<<1, kThreads>>>(j, true);
  if (mode == "diverges") diverge<<<1, 32>>>(j);
  if (mode == "zero-by-zero" || mode == "normalised-zero") pass_on<<<kBlocks, kThreads>>>(j);
  if (mode == "shared-sum") block_sum<<<kBlocks, kThreads>>>(j);
  if (mode == "scattered-sums") scatter<<<kBlocks, kThreads>>>(j);
  if (mode == "large-signed") signed_rows<<<1, 32>>>(j, 40000, 65536);
  if (mode == "large-sum") unsigned_sum<<<1, 32>>>(j, 3U << 30, 1U << 30);
  if (mode == "large-loop") strides<<<1, 32>>>(j, (1U << 30) + 64, 5);
  if (mode == "large-shift") shifted<<<1, 32>>>(j, (1U << 20) + 1);
  if (mode == "rescaled") resample<unsigned><<<1, 32>>>(j, 90000, 60000, 100000, false);
  if (mode == "rescaled-by-constant") resample<unsigned><<<1, 32>>>(j, 90000, 60000, 100000, true);
  if (mode == "rescaled-signed") resample<int><<<1, 32>>>(j, 50000, 60000, 100000, true);
  if (mode == "unset-sum") unset_sum<<<1, 32>>>(j);
  if (mode == "unset-best") unset_best<<<1, 32>>>(j);
  if (mode == "array-by-pointer") arrays<<<1, 32>>>(j, 0, 10);
  if (mode == "before-array") arrays<<<1, 32>>>(j, -1, 8);
  if (mode == "correct" || mode == "large-correct") {
    fixed_sums<<<kBlocks, kThreads>>>(j);
    long_way<<<1, kThreads>>>(j, false);
    guarded<<<kBlocks, kThreads>>>(j);
    sentinels<<<kBlocks, kThreads>>>(j);
    tensor_cores<<<1, 32>>>(j, INFINITY);
    hashes<<<kBlocks, kThreads>>>(j, 0x7feb352d, 1500000, 1000, -2);
    resample<unsigned><<<1, 32>>>(j, 70000, 60000, 100000, true);
    set_in_time<<<1, 32>>>(j);
    arrays<<<1, 32>>>(j, 0, 8);
  }
  cudaMemcpy(in, j.out, sizeof in, cudaMemcpyDeviceToHost);
  printf("%g\n", in[0]);
  for (void* each : {static_cast<void*>(j.bytes), static_cast<void*>(j.in), static_cast<void*>(j.out), static_cast<void*>(j.other)})
    cudaFree(each);
}
