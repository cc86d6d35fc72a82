// Measures the constants of margay's cost model on a real card, and prints them as a profile's [timing] table:
//
//   nvcc -arch=native -rdc=true calibrate.cu -o calibrate && ./calibrate >> mine.toml
//
// It needs CUDA 12 or later and a card that has CDP2 and cooperative launch. Each constant comes from kernels that do
// one thing, most often as the slope between two sizes. src/card/timing.h says what each means.
#include <cooperative_groups.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

double cycles_per_us = 0;
int multiprocessors = 0;
unsigned* memory = nullptr;
constexpr unsigned kWords = 1 << 27;  // 512 MiB, several times any L2

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

template <typename Launches>
double median_us(Launches launches) {
  cudaEvent_t start;
  cudaEvent_t stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::vector<float> times(11);
  for (float& milliseconds : times) {
    check(cudaEventRecord(start));
    launches();
    check(cudaGetLastError());
    check(cudaEventRecord(stop));
    check(cudaDeviceSynchronize());
    check(cudaEventElapsedTime(&milliseconds, start, stop));
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] * 1000.0;
}

// The time that each further unit of size adds.
template <typename Launches>
double slope_us(int small, int large, Launches launches) {
  return (median_us([&] { launches(large); }) - median_us([&] { launches(small); })) / (large - small);
}

// Fits time = fixed + steady * n + warmup * (1 + 1/sqrt(2) + ... + 1/sqrt(n)) to three sizes.
struct Burst {
  double steady;
  double warmup;
};

template <typename Launches>
Burst burst_of(int middle, int large, Launches launches) {
  const double first = median_us([&] { launches(1); });
  const double middle_us = median_us([&] { launches(middle); }) - first;
  const double large_us = median_us([&] { launches(large); }) - first;
  const auto roots = [](int count) {
    double sum = 0;
    for (int k = 2; k <= count; ++k) sum += 1 / std::sqrt(k);
    return sum;
  };
  const double determinant = (middle - 1) * roots(large) - (large - 1) * roots(middle);
  return {(middle_us * roots(large) - large_us * roots(middle)) / determinant, ((middle - 1) * large_us - (large - 1) * middle_us) / determinant};
}

double print(const char* name, double value) {
  value = std::max(value, 0.0);
  std::printf("%s = %.3g\n", name, value);
  std::fflush(stdout);
  return value;
}

// ---- Launches

enum Stream { kImplicit, kNamed, kFireAndForget, kTail };

__device__ long long call_cycles;

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

__global__ void fan_out(unsigned launchers, int each, Stream kind, long long child_cycles) {
  if (blockIdx.x * blockDim.x + threadIdx.x >= launchers) return;
  cudaStream_t stream = kind == kFireAndForget ? cudaStreamFireAndForget : nullptr;
  if (kind == kNamed) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const long long start = clock64();
  for (int launch = 0; launch < each; ++launch) spin<<<1, 32, 0, stream>>>(child_cycles);
  if (threadIdx.x == 0) call_cycles = clock64() - start;
  if (kind == kNamed) cudaStreamDestroy(stream);
  if (cudaGetLastError() != cudaSuccess) __trap();
}

__global__ void chain(int depth, Stream kind) {
  if (depth > 0) chain<<<1, 1, 0, kind == kTail ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>(depth - 1, kind);
}

void fan(int launchers, int block, Stream kind, double child_us = 0) {
  fan_out<<<(launchers + block - 1) / block, block>>>(launchers, 1, kind, child_us * cycles_per_us);
}

double call_us(unsigned lanes, int each) {
  median_us([&] { fan_out<<<1, 32>>>(lanes, each, kFireAndForget, 0); });
  long long cycles = 0;
  check(cudaMemcpyFromSymbol(&cycles, call_cycles, sizeof cycles));
  return cycles / cycles_per_us / each;
}

template <typename Launch>
double repeated_us(Launch launch) {
  return slope_us(20, 200, [&](int count) {
    for (int index = 0; index < count; ++index) launch();
  });
}

void calibrate_launches() {
  const double host = print("host_launch_us", repeated_us([] { spin<<<1, 32>>>(0); }));
  const double latency = print("host_latency_us", median_us([] { spin<<<1, 32>>>(0); }) - host);
  constexpr double kLongUs = 20;
  print("host_gap_us", repeated_us([] { spin<<<1, 32>>>(kLongUs * cycles_per_us); }) - kLongUs);
  const double runtime = print("device_runtime_us", repeated_us([] { chain<<<1, 1>>>(0, kTail); }) - host);

  const double call = print("launch_call_us", call_us(1, 64));
  print("launch_lane_us", (call_us(32, 1) - call_us(1, 1)) / 31);
  // A level of nesting is a call, a start and a completion. Nothing tells the last two apart.
  const double level = slope_us(20, 200, [](int depth) { chain<<<1, 1>>>(depth, kFireAndForget); });
  print("child_latency_us", (level - call) / 2);
  print("child_completion_us", (level - call) / 2);
  print("first_child_us", median_us([] { chain<<<1, 1>>>(1, kFireAndForget); }) - host - latency - runtime - level);
  print("tail_latency_us", slope_us(20, 200, [](int depth) { chain<<<1, 1>>>(depth, kTail); }) - call);

  const Burst unordered = burst_of(128, 8192, [](int count) { fan(count, 32, kFireAndForget); });
  print("fire_and_forget_interval_us", unordered.steady);
  print("launch_warmup_us", unordered.warmup);
  print("named_interval_us", slope_us(2048, 8192, [](int count) { fan(count, 64, kNamed); }));
  print("implicit_interval_us", slope_us(2048, 8192, [](int count) { fan(count, 8, kImplicit); }));
  const Burst ordered = burst_of(32, 1024, [](int count) { fan(count, 1024, kImplicit); });
  print("stream_gap_us", ordered.steady);
  print("stream_warmup_us", ordered.warmup);
  constexpr double kChildUs = 500;
  print("ordered_grids", std::round(kChildUs / slope_us(256, 1024, [](int count) { fan(count, 1, kImplicit, kChildUs); })));
}

// ---- Latencies

enum Operation { kBranch, kArithmetic, kDouble, kSpecial, kDivide, kBarrier, kFence, kShared, kChase, kHeap };
constexpr int kUnrolled = 32;

__device__ unsigned chased_to;

// Each operation waits for the one before.
template <Operation kOperation>
__global__ void repeat(unsigned* words, int rounds) {
  __shared__ unsigned cell[1];
  cell[0] = 0;
  unsigned index = kOperation == kChase ? chased_to : rounds / (1 << 30);
  float single = rounds;
  double wide = rounds;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < kUnrolled; ++step) {
      if (kOperation == kBranch && step == 0) single = single * single + 1;
      if (kOperation == kArithmetic) single = single * single + 1;
      if (kOperation == kDouble) wide = wide * wide + 1;
      if (kOperation == kSpecial) single = __sinf(single);
      if (kOperation == kDivide) single = 1.7F / single;
      if (kOperation == kBarrier) __syncthreads();
      if (kOperation == kFence) words[1] = step;
      if (kOperation == kFence) __threadfence();
      if (kOperation == kShared) index = static_cast<volatile unsigned*>(cell)[index];
      if (kOperation == kChase) index = words[index];
      if (kOperation == kHeap) free(malloc(64));
    }
  }
  if (kOperation == kChase) chased_to = index;
  if (index + single + wide == -1) words[1] = 0;
}

template <Operation kOperation>
double cycles_each(int rounds = 1000, int blocks = 1, int threads = 1) {
  return slope_us(rounds, 2 * rounds, [&](int count) { repeat<kOperation><<<blocks, threads>>>(memory, count); }) * cycles_per_us / kUnrolled;
}

constexpr unsigned kLineWords = 32;

// One cycle through all the lines, in an order that no prefetcher follows.
__global__ void link_lines(unsigned* words, unsigned lines) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  words[line * kLineWords] = (line * 1664525 + 1013904223) % lines * kLineWords;
  chased_to = 0;
}

double chase_cycles(unsigned lines) {
  link_lines<<<lines / 128, 128>>>(memory, lines);
  return cycles_each<kChase>(200);
}

__global__ void meet(int times) {
  for (int time = 0; time < times; ++time) cooperative_groups::this_grid().sync();
}

void calibrate_latencies() {
  print("arithmetic_cycles", cycles_each<kArithmetic>());
  print("double_cycles", cycles_each<kDouble>());
  print("special_cycles", cycles_each<kSpecial>());
  print("divide_cycles", cycles_each<kDivide>());
  // A pass of the loop is an addition, a comparison and the branch.
  print("branch_cycles", cycles_each<kBranch>() * kUnrolled - 2 * cycles_each<kArithmetic>());
  print("barrier_cycles", cycles_each<kBarrier>(1000, 1, 32));
  print("fence_cycles", cycles_each<kFence>(50));
  print("shared_cycles", cycles_each<kShared>());
  print("l1_cycles", chase_cycles(128));
  print("l2_cycles", chase_cycles(8192));
  print("dram_cycles", chase_cycles(kWords / kLineWords));
  print("grid_sync_us", slope_us(100, 1000, [](int times) {
          void* arguments[] = {&times};
          check(cudaLaunchCooperativeKernel(meet, 1, 256, arguments));
        }));
  print("heap_call_us", cycles_each<kHeap>(1) / 2 / cycles_per_us);
}

// ---- Throughput

constexpr int kThreads = 256;

__global__ void multiply(float* out, int rounds) {
  float values[8] = {1, 2, 3, 4, 5, 6, 7, static_cast<float>(threadIdx.x)};
  const float addend = out[0];
#pragma unroll 16
  for (int round = 0; round < rounds; ++round) {
    for (float& value : values) value = value * value + addend;
  }
  for (const float value : values) {
    if (value == -1) out[0] = value;
  }
}

// Past L1, a word at a time: in order, or each in a line of its own.
__global__ void read_words(unsigned* words, unsigned count, unsigned stride, int each) {
  unsigned sum = 0;
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 0; step < each; ++step, at += gridDim.x * blockDim.x) sum += __ldcg(&words[(at * stride) & (count - 1)]);
  if (sum == 1) words[0] = sum;
}

// One lane of each warp, so that nothing combines them.
template <typename T>
__global__ void add_to_one(T* cell, int each) {
  for (int step = 0; step < each && threadIdx.x % 32 == 0; ++step) atomicAdd(cell, T(1));
}

template <typename T>
double atomic_cycles() {
  constexpr int kBlocks = 1024;
  const auto launch = [](int each) { add_to_one<<<kBlocks, kThreads>>>(reinterpret_cast<T*>(memory), each); };
  return slope_us(8, 32, launch) * cycles_per_us / (kBlocks * kThreads / 32);
}

void calibrate_throughput() {
  const int blocks = 32 * multiprocessors;
  const double threads = static_cast<double>(blocks) * kThreads;
  const double round_us = slope_us(512, 2048, [&](int rounds) { multiply<<<blocks, kThreads>>>(reinterpret_cast<float*>(memory), rounds); });
  print("instructions_per_cycle", 8 * threads / 32 / multiprocessors / (round_us * cycles_per_us));
  print("block_dispatch_ns", 1000 * slope_us(100000, 1000000, [](int count) { spin<<<count, 32>>>(0); }));

  unsigned cached_words = 1;
  while (16 * cached_words < static_cast<unsigned>(attribute(cudaDevAttrL2CacheSize))) cached_words *= 2;
  const double scattered_us = slope_us(16, 64, [&](int each) { read_words<<<blocks, kThreads>>>(memory, cached_words / 2, 0x9e3779b1, each); });
  print("l2_transactions_per_cycle", threads / multiprocessors / (scattered_us * cycles_per_us));
  const double streaming_us = slope_us(64, 256, [&](int each) { read_words<<<blocks, kThreads>>>(memory, kWords, 1, each); });
  const double peak_bytes_per_us = 2.0 * attribute(cudaDevAttrMemoryClockRate) / 1000 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  print("dram_efficiency", threads * sizeof(unsigned) / streaming_us / peak_bytes_per_us);
  const double random_us = slope_us(16, 64, [&](int each) { read_words<<<blocks, kThreads>>>(memory, kWords, 0x9e3779b1, each); });
  constexpr int kTransactionWords = 16;
  print("scattered_dram_cost", random_us / kTransactionWords / streaming_us);

  print("atomic_cycles", atomic_cycles<unsigned>());
  print("float_atomic_cycles", atomic_cycles<float>());
  print("heap_interval_us", cycles_each<kHeap>(1, 8, 128) / 2 / cycles_per_us / (8 * 128));
}

// ---- The units of a multiprocessor

enum Unit { kL1Lines, kConstant, kTexture, kSharedFloatAtomic, kTensorCore };

__constant__ unsigned constants[kUnrolled * 32];

// Each operation is free of the others, unless `chained`. `zero` keeps ptxas from moving them out of the loop.
template <Unit kUnit, bool kChained>
__global__ void use_unit(const unsigned* words, float* out, cudaTextureObject_t texture, unsigned zero, int rounds) {
  __shared__ float cells[kThreads];
  cells[threadIdx.x] = 0;
  __syncthreads();
  const unsigned lane = threadIdx.x % 32;
  float sums[4][4] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < kUnrolled; ++step) {
      float* const sum = sums[kChained ? 0 : step % 4];
      const unsigned at = step * 32 + round * zero;
      if (kUnit == kL1Lines) sum[0] += __uint_as_float(words[at + lane * 1025]);  // each in its own line and bank
      if (kUnit == kConstant) sum[0] += __uint_as_float(constants[at + lane]);
      if (kUnit == kTexture && kChained) sum[0] = tex1Dfetch<float>(texture, __float_as_int(sum[0]));
      if (kUnit == kTexture && !kChained) sum[0] += tex1Dfetch<float>(texture, at + lane);
      if (kUnit == kSharedFloatAtomic) atomicAdd(&cells[threadIdx.x / 8], 1);
#if __CUDA_ARCH__ >= 800
      if (kUnit == kTensorCore) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) : "r"(zero));
      }
#endif
    }
  }
  if (sums[0][0] + sums[1][0] + sums[2][0] + sums[3][0] + cells[threadIdx.x] == -1) *out = 0;
}

// Of a multiprocessor, for each operation of a warp.
template <Unit kUnit, bool kChained = false>
double unit_cycles(cudaTextureObject_t texture = 0) {
  const int blocks = kChained ? 1 : 4 * multiprocessors;
  const int warps = kChained ? 1 : 4 * kThreads / 32;
  const auto launch = [&](int rounds) {
    use_unit<kUnit, kChained><<<blocks, kChained ? 32 : kThreads>>>(memory, reinterpret_cast<float*>(memory), texture, 0, rounds);
  };
  return slope_us(32, 160, launch) * cycles_per_us / kUnrolled / warps;
}

__global__ void copy_in_bulk(const unsigned* words, int rounds) {
#if __CUDA_ARCH__ >= 900
  __shared__ __align__(128) unsigned line[kLineWords];
  __shared__ unsigned long long full;
  const unsigned to = __cvta_generic_to_shared(line);
  const unsigned barrier = __cvta_generic_to_shared(&full);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
  for (int round = 0; round < rounds; ++round) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(barrier));
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];" ::"r"(to), "l"(words + round * kLineWords), "r"(barrier) : "memory");
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), "r"(round % 2) : "memory");
  }
#endif
}

__global__ void do_nothing() {}

void calibrate_units() {
  check(cudaMemset(memory, 0, kWords * sizeof(unsigned)));
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<float>(), 1 << 16};
  const cudaTextureDesc sampler = {};
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  print("texture_cycles", unit_cycles<kTexture, true>(texture));
  print("texture_interval_cycles", unit_cycles<kTexture>(texture));
  check(cudaDestroyTextureObject(texture));
  print("l1_lines_per_cycle", 32 / unit_cycles<kL1Lines>());
  print("constant_interval_cycles", unit_cycles<kConstant>() / 32);
  print("shared_float_atomic_cycles", unit_cycles<kSharedFloatAtomic>() / 8);

  const int capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  if (capability >= 80) {
    // The data sheets' multiply-adds of halves in a cycle of one multiprocessor.
    const double peak = capability == 80 ? 1024 : capability == 90 ? 2048 : capability / 10 == 10 ? 4096 : 512;
    print("mma_cycles", unit_cycles<kTensorCore, true>());
    print("mma_efficiency", 16 * 8 * 16 / peak / unit_cycles<kTensorCore>());
  }
  if (capability >= 90) print("bulk_copy_cycles", slope_us(32, 160, [](int rounds) { copy_in_bulk<<<1, 1>>>(memory, rounds); }) * cycles_per_us);

  // So much shared memory that a multiprocessor holds one block.
  const int most_shared = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(do_nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared));
  print("block_start_cycles", slope_us(8, 72, [&](int waves) { do_nothing<<<waves * multiprocessors, kThreads, most_shared>>>(); }) * cycles_per_us);
}

// ---- Copies by the host

void calibrate_copies() {
  constexpr int kSmall = 4 << 20;
  constexpr int kLarge = 64 << 20;
  std::vector<char> pageable(kLarge);
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, kLarge));
  const auto there_and_back = [](void* host, int bytes) {
    check(cudaMemcpyAsync(memory, host, bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpyAsync(host, memory, bytes, cudaMemcpyDeviceToHost));
  };
  print("copy_latency_us", median_us([&] { there_and_back(pinned, 4); }) / 2);
  print("pinned_bytes_per_ns", 2e-3 / slope_us(kSmall, kLarge, [&](int bytes) { there_and_back(pinned, bytes); }));
  print("pageable_bytes_per_ns", 2e-3 / slope_us(kSmall, kLarge, [&](int bytes) { there_and_back(pageable.data(), bytes); }));
  check(cudaFreeHost(pinned));
}

}  // namespace

int main() {
  cycles_per_us = attribute(cudaDevAttrClockRate) / 1000.0;
  multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  check(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 16384));
  check(cudaMalloc(&memory, kWords * sizeof(unsigned)));
  check(cudaMemset(memory, 0, kWords * sizeof(unsigned)));
  std::puts("\n[timing] # measured by calibrate.cu\ncalibrated = true");
  calibrate_launches();
  calibrate_latencies();
  calibrate_throughput();
  calibrate_units();
  calibrate_copies();
  check(cudaFree(memory));
}
