// Kernels whose counts can be worked out by hand, and launches of each kind. The argument picks one.
// flags: -rdc=true
#include <cooperative_groups.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <string>

__device__ unsigned total;

// Lane n makes n % 4 + 1 passes, so a warp makes four, with 32, 24, 16 and 8 lanes.
__global__ void uneven_loop() {
  asm volatile("{\n.reg .u32 n;\n.reg .pred p;\nmov.u32 n, %tid.x;\nand.b32 n, n, 3;\nagain:\nsetp.ne.u32 p, n, 0;\nsub.u32 n, n, 1;\n@p bra again;\n}");
}

__global__ void meet_and_add() {
  __syncthreads();                             // first barrier
  if (threadIdx.x < 40) atomicAdd(&total, 1);  // the atomic
  __syncthreads();
}

__global__ void sync_grid(int times) {
  for (int time = 0; time < times; ++time) cooperative_groups::this_grid().sync();  // the grid sync
}

template <int kKind>
__global__ void leaf(unsigned* word) {
  if (threadIdx.x == 0) atomicAdd(word, 1);
}

__global__ void family(int levels) {
  if (threadIdx.x != 5) return;
  leaf<0><<<2, 64>>>(&total);  // "</script><img src=x onerror=alert(1)>" & <!-- stay text
  leaf<1><<<1, 32, 0, cudaStreamFireAndForget>>>(&total);
  leaf<2><<<1, 2000>>>(&total);  // refused
  if (levels > 1) family<<<1, 32, 0, cudaStreamTailLaunch>>>(levels - 1);  // the tail launch
}

__global__ void faulting_child() { leaf<0><<<1, 1>>>(nullptr); }

__global__ void many(int count) {
  for (int launch = 0; launch < count; ++launch) leaf<0><<<1, 32, 0, cudaStreamFireAndForget>>>(&total);
}

__global__ void grind(int rounds) {
  unsigned sum = 0;
  for (int round = 0; round < rounds; ++round) sum += (round ^ threadIdx.x) * (round >> 3);  // the long loop
  total = sum;
}

// No pass can start before the last has ended.
__global__ void iterate(int rounds) {
  unsigned value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) value = value * value + 1;
  total = value;
}

__global__ void in_implicit_stream() { grind<<<1, 32>>>(20000); }  // the implicit stream

__global__ void halve(int levels) {
  if (levels == 0 || blockIdx.y != 1 || threadIdx.x != 3) return;
  halve<<<dim3(1, 2), 32, 0, cudaStreamFireAndForget>>>(levels - 1);  // the left half
  halve<<<dim3(1, 2), 64, 0, cudaStreamFireAndForget>>>(levels - 1);  // the right half
}

__device__ float values[1 << 20];

__global__ void scale_every(int stride) { values[(blockIdx.x * blockDim.x + threadIdx.x) * stride] *= 2; }  // the stride

__device__ __noinline__ int twice(int value) { return 2 * value; }
__device__ __noinline__ int one() { return total + 1; }

// Calls, a switch, a local array and barriers, so that compiled code is left and entered in every way.
__global__ void mixed_flow(int rounds) {
  int window[64] = {};
  for (int round = 0; round < rounds; ++round) {
    switch ((threadIdx.x + round) % 5) {
      case 0: window[threadIdx.x % 64] += twice(round); break;
      case 1: window[round % 64] += one(); break;
      case 2: continue;
      default: values[threadIdx.x * (round % 3)] += 0;
    }
    if (round % 16 == 0) __syncwarp(__activemask());
  }
  __syncthreads();
  values[threadIdx.x] = window[rounds % 64];
}

__global__ void only_calls() { values[threadIdx.x] = twice(threadIdx.x); }

namespace a_library::with_a_long_namespace {
template <int kThreads, typename Key>
struct tuning_policy_for_this_architecture {};

template <typename Policy, typename Value>
__global__ void agent_entry() {
  values[threadIdx.x] += Value(1);
}

template <int... kThreads>
void launch_agents() {
  (agent_entry<tuning_policy_for_this_architecture<kThreads, long>, float><<<1, kThreads>>>(), ...);
  agent_entry<tuning_policy_for_this_architecture<32, long>, double><<<1, 32>>>();
}
}  // namespace a_library::with_a_long_namespace

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  int number = argc > 2 ? std::atoi(argv[2]) : 3;
  void* arguments[] = {&number};
  nvtxRangePushA("all \"of\" it");
  if (mode == "counters") {
    uneven_loop<<<3, 64>>>();
    meet_and_add<<<5, 96>>>();
    cudaLaunchCooperativeKernel(sync_grid, 4, 64, arguments);
  }
  if (mode == "family" || mode == "crash") family<<<1, 32>>>(number);  // from the host
  if (mode == "fault") faulting_child<<<1, 1>>>();
  if (mode == "many") many<<<1, 1>>>(number);
  if (mode == "implicit") in_implicit_stream<<<1, 32>>>();
  if (mode == "grind") grind<<<1, 32>>>(number);
  if (mode == "iterate") iterate<<<1, 32>>>(number);
  if (mode == "halve") halve<<<dim3(1, 2), 32>>>(number);  // the root
  if (mode == "stride" || mode == "stride-and-more") scale_every<<<128, 256>>>(number);
  if (mode == "stride-and-more") grind<<<1, 32>>>(1000);
  if (mode == "flow") mixed_flow<<<3, 80>>>(number);
  if (mode == "calls") only_calls<<<1, 32>>>();
  if (mode == "templates") a_library::with_a_long_namespace::launch_agents<32, 64, 96>();
  if (mode == "streams") {
    for (int index = 0; index < 4; ++index) {
      cudaStream_t stream = nullptr;
      if (number != 0) cudaStreamCreate(&stream);
      grind<<<1, 32, 0, stream>>>(100000);
    }
  }
  cudaDeviceSynchronize();
  nvtxRangePop();
  if (mode == "crash") std::abort();
}
