// `races NAME` has a race at the lines marked with that name, and `races NAME fixed` has none.
// flags: -rdc=true -lcudadevrt
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <unistd.h>

#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>
#include <map>
#include <string>
#include <thread>

namespace cg = cooperative_groups;
#pragma nv_diag_suppress static_var_with_dynamic_init

constexpr int kWords = 4096;
__device__ int flag;
__device__ int sink[kWords];
__managed__ int managed_total;

__device__ void keep(int value) { atomicAdd(&sink[threadIdx.x], value); }

__global__ void barrier(int*, bool fixed) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;  // barrier
  if (fixed) __syncthreads();
  keep(tile[63 - threadIdx.x]);  // barrier
}

__global__ void bytes(int* data, bool fixed) {
  char* const letters = reinterpret_cast<char*>(data);
  if (blockIdx.x == 0) letters[5] = 1;                                       // bytes
  if (blockIdx.x == 1) reinterpret_cast<short*>(data)[fixed ? 3 : 2] = 1027;  // bytes
  if (blockIdx.x == 2) letters[fixed ? 4 : 3] = 1;
}

__global__ void lanes(int*, bool fixed) {
  __shared__ int slots[32];
  slots[threadIdx.x] = threadIdx.x;  // lanes
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  keep(slots[threadIdx.x ^ (fixed ? 8 : 16)]);  // lanes
}

__global__ void shuffle(int*, bool fixed) {
  __shared__ int slots[32];
  slots[threadIdx.x] = threadIdx.x;  // shuffle
  const int other = __shfl_xor_sync(~0U, threadIdx.x, 1);
  if (fixed) __syncwarp();
  keep(slots[other]);  // shuffle
}

__global__ void one_store(int* data, bool fixed) {
  data[fixed ? threadIdx.x : threadIdx.x / 2] = threadIdx.x;  // one_store
}

__global__ void named_barrier(int*, bool fixed) {
  __shared__ int value;
  const int warp = threadIdx.x / 32;
  if (threadIdx.x == (fixed ? 0 : 64)) value = blockDim.x;  // named_barrier
  if (warp == 0) asm volatile("bar.arrive 1, 64;" ::: "memory");
  if (warp == 1) asm volatile("bar.sync 1, 64;" ::: "memory");
  if (warp == 1) keep(value);  // named_barrier
}

__global__ void early_exit(int*, bool fixed) {
  __shared__ int slots[96];
  slots[threadIdx.x] = threadIdx.x;  // early_exit
  if (threadIdx.x >= 32) return;
  if (fixed) __syncthreads();
  keep(slots[threadIdx.x + 64]);  // early_exit
}

__global__ void fence_scope(int* data, bool fixed) {
  if (blockIdx.x == 0) {
    *data = 1;  // fence_scope
    fixed ? __threadfence() : __threadfence_block();
    atomicExch(&flag, 1);
  } else {
    while (atomicAdd(&flag, 0) == 0) continue;
    __threadfence();
    keep(*data);  // fence_scope
  }
}

__global__ void volatile_flag(int* data, bool fixed) {
  volatile int* const ready = &flag;
  if (blockIdx.x == 0) {
    *data = 1;  // volatile_flag
    __threadfence();
    *ready = 1;
  } else {
    while (*ready == 0) continue;
    if (fixed) __threadfence();
    keep(*data);  // volatile_flag
  }
}

__global__ void shared_flag(int*, bool fixed) {
  __shared__ int value;
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    value = blockDim.x;  // shared_flag
    if (fixed) __threadfence_block();
    ready = 1;
  } else if (threadIdx.x == 0) {
    while (ready == 0) continue;
    __threadfence_block();
    keep(value);  // shared_flag
  }
}

__global__ void relaxed(int* data, bool fixed) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(flag);
  if (blockIdx.x == 1) {
    *data = 1;  // relaxed
    ready.store(1, fixed ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else {
    while (ready.load(cuda::memory_order_acquire) == 0) continue;
    keep(*data);  // relaxed
  }
}

__global__ void lock(int* data, bool fixed) {
  while (atomicCAS(&flag, 0, 1) != 0) continue;
  __threadfence();
  *data += 1;  // lock
  if (fixed) __threadfence();
  atomicExch(&flag, 0);
}

// Every thread fences, one takes the ticket, and the last block resets it with a plain store.
__global__ void last_block(int* data, bool fixed) {
  __shared__ bool last;
  data[(blockIdx.x * blockDim.x) + threadIdx.x] = 1;  // last_block
  __threadfence();
  if (fixed) __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(&flag, 1) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  __threadfence();
  for (unsigned i = threadIdx.x; i < gridDim.x * blockDim.x; i += blockDim.x) keep(data[i]);  // last_block
  if (threadIdx.x == 0) flag = 0;
}

__global__ void total_too_soon(int* data, bool fixed) {
  atomicAdd(data, 1);  // total_too_soon
  __syncthreads();
  if (!fixed && blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) data[1] = data[0];  // total_too_soon
}

__global__ void __cluster_dims__(2) cluster(int*, bool fixed) {
  __shared__ int slots[64];
  const cg::cluster_group group = cg::this_cluster();
  group.sync();
  slots[threadIdx.x] = threadIdx.x;  // cluster
  fixed ? group.sync() : __syncthreads();
  keep(group.map_shared_rank(slots, group.block_rank() ^ 1)[threadIdx.x]);  // cluster
  group.sync();
}

__global__ void async_copy(int* data, bool fixed) {
  __shared__ int slots[32];
  __pipeline_memcpy_async(&slots[threadIdx.x], &data[threadIdx.x], sizeof(int));  // async_copy
  __pipeline_commit();
  if (fixed) __pipeline_wait_prior(0);
  keep(slots[threadIdx.x]);  // async_copy
}

__global__ void mbarrier(int*, bool fixed) {
  __shared__ int slots[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> meeting;
  if (threadIdx.x == 0) init(&meeting, blockDim.x);
  __syncthreads();
  if (fixed) slots[threadIdx.x] = threadIdx.x;
  auto token = meeting.arrive();
  if (!fixed) slots[threadIdx.x] = threadIdx.x;  // mbarrier
  meeting.wait(std::move(token));
  keep(slots[63 - threadIdx.x]);  // mbarrier
}

__global__ void fill(int* data) {
  data[threadIdx.x] = threadIdx.x + 1;  // child streams_copy graph host_read
}

__global__ void use(const int* data) {
  keep(data[threadIdx.x]);  // launch_too_soon graph host_write
}

__global__ void child(int* data, bool fixed) {
  fill<<<1, 32>>>(data);
  if (fixed) use<<<1, 32, 0, cudaStreamTailLaunch>>>(data);
  if (!fixed) keep(data[3]);  // child
}

__global__ void launch_too_soon(int* data, bool fixed) {
  data[threadIdx.x] = 1;  // launch_too_soon
  if (fixed) __syncthreads();
  if (threadIdx.x == 0) use<<<1, 64>>>(data);
}

__global__ void release(int* data) { free(data); }

__global__ void device_free(int*, bool fixed) {
  int* const buffer = static_cast<int*>(malloc(32 * sizeof(int)));
  fill<<<1, 32>>>(buffer);
  release<<<1, 1, 0, fixed ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>(buffer);
}

__global__ void same_value(int* data, bool) { *data = 7; }

__global__ void swap_loop(int* data, bool) {
  int old = *data;
  for (int guess = old + 1; guess != old;) {
    guess = old;
    old = atomicCAS(data, guess, max(guess, static_cast<int>(threadIdx.x)));
  }
}

// Thousands of blocks read one word and then publish, so no reader can stand for another.
__global__ void many_readers(int* data, bool) {
  keep(*data);
  __threadfence();
  if (threadIdx.x == 0) atomicAdd(&flag, 1);
}

// Which block stores last depends on the schedule, and nothing races.
__global__ void last_wins(int* data, bool) { atomicExch(data, blockIdx.x); }

// The race is there only when block 1 takes the lock first.
__global__ void lock_order(int* data, bool) {
  if (blockIdx.x == 0) *data = 1;  // lock_order
  while (atomicCAS(&flag, 0, 1) != 0) continue;
  __threadfence();
  atomicExch(&flag, 0);
  if (blockIdx.x == 1) keep(*data);  // lock_order
}

struct Holder {
  int* data;
};

__global__ void fill_through(Holder* holder) { holder->data[threadIdx.x] = 1; }  // host_pointer

__global__ void count() { atomicAdd(&managed_total, 1); }  // host_variable

__global__ void signal_host(int* result, volatile int* done, bool fixed) {
  *result = 1;  // host_poll
  if (fixed) __threadfence_system();
  *done = 1;
}

__global__ void count_for_system(int* total) { atomicAdd_system(total, 1); }

struct Host {
  int* data = nullptr;
  int* pinned = nullptr;
  int* managed = nullptr;
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaEvent_t event = nullptr;
  bool fixed = false;

  void second_waits_if_fixed() const {
    cudaEventRecord(event, first);
    if (fixed) cudaStreamWaitEvent(second, event);
  }
};

volatile int host_sink;

void streams_copy(const Host& h) {
  fill<<<1, 32, 0, h.first>>>(h.data);
  h.second_waits_if_fixed();
  cudaMemcpyAsync(h.pinned, h.data + 31, 64, cudaMemcpyDeviceToHost, h.second);  // streams_copy
}

void two_copies(const Host& h) {
  cudaMemset2DAsync(h.data, 64, 1, 16, 8, h.first);                      // two_copies
  cudaMemset2DAsync(h.data + (h.fixed ? 4 : 3), 64, 2, 16, 8, h.second);  // two_copies
}

void graph(const Host& h) {
  cudaGraph_t captured;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(h.first, cudaStreamCaptureModeGlobal);
  cudaEventRecord(h.event, h.first);
  cudaStreamWaitEvent(h.second, h.event);
  fill<<<1, 32, 0, h.first>>>(h.data);
  h.second_waits_if_fixed();
  use<<<1, 32, 0, h.second>>>(h.data);
  cudaEventRecord(h.event, h.second);
  cudaStreamWaitEvent(h.first, h.event);
  cudaStreamEndCapture(h.first, &captured);
  cudaGraphInstantiate(&executable, captured);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(executable, h.first);
}

void free_async(const Host& h) {
  int* buffer;
  cudaMallocAsync(&buffer, 128, h.first);
  fill<<<1, 32, 0, h.first>>>(buffer);
  h.second_waits_if_fixed();
  usleep(50'000);
  cudaFreeAsync(buffer, h.second);
}

void host_read(const Host& h) {
  fill<<<1, 32, 0, h.first>>>(h.managed);
  usleep(50'000);
  cudaStreamSynchronize(h.fixed ? h.first : h.second);
  host_sink = h.managed[32];
  host_sink = h.managed[31];  // host_read
}

void host_write(const Host& h) {
  use<<<1, 32>>>(h.pinned);
  host_sink = h.pinned[0];
  h.pinned[h.fixed ? 32 : 31] = 1;  // host_write
}

void host_pointer(const Host& h) {
  auto* const holder = reinterpret_cast<Holder*>(h.pinned);
  holder->data = h.managed;
  fill_through<<<1, 32>>>(holder);
  if (h.fixed) cudaDeviceSynchronize();
  host_sink = h.managed[0];  // host_pointer
}

void host_variable(const Host& h) {
  count<<<2, 32>>>();
  if (h.fixed) cudaDeviceSynchronize();
  host_sink = managed_total;  // host_variable
}

void host_reuses_source(const Host& h) {
  cudaMemcpyAsync(h.data, h.pinned, 256, cudaMemcpyHostToDevice, h.first);  // host_reuses_source
  cudaEventRecord(h.event, h.first);
  while (h.fixed && cudaEventQuery(h.event) == cudaErrorNotReady) continue;
  h.pinned[7] = 1;  // host_reuses_source
}

void host_poll(const Host& h) {
  volatile int* const done = h.pinned + 1;
  signal_host<<<1, 1>>>(h.pinned, done, h.fixed);
  while (*done == 0) continue;
  host_sink = h.pinned[0];  // host_poll
}

void host_function(const Host& h) {
  fill<<<1, 32, 0, h.first>>>(h.managed);
  cudaLaunchHostFunc(h.first, [](void* data) { ++*static_cast<int*>(data); }, h.managed);
  use<<<1, 32, 0, h.first>>>(h.managed);
}

void system_atomics(const Host& h) {
  count_for_system<<<4, 64>>>(h.managed);
  const auto count_on_host = [&] {
    for (int i = 0; i < 64; ++i) __atomic_fetch_add(h.managed, 1, __ATOMIC_RELAXED);
  };
  std::thread other(count_on_host);
  count_on_host();
  other.join();
}

struct Kernel {
  void (*function)(int*, bool);
  unsigned blocks;
  unsigned threads;
};

int main(int argc, char** argv) {
  const std::map<std::string, Kernel> kernels = {
      {"barrier", {barrier, 2, 64}},
      {"bytes", {bytes, 3, 1}},
      {"lanes", {lanes, 1, 32}},
      {"shuffle", {shuffle, 1, 32}},
      {"one_store", {one_store, 1, 32}},
      {"named_barrier", {named_barrier, 1, 96}},
      {"early_exit", {early_exit, 1, 96}},
      {"fence_scope", {fence_scope, 2, 1}},
      {"volatile_flag", {volatile_flag, 2, 1}},
      {"shared_flag", {shared_flag, 1, 64}},
      {"relaxed", {relaxed, 2, 1}},
      {"lock", {lock, 4, 40}},
      {"last_block", {last_block, 8, 64}},
      {"total_too_soon", {total_too_soon, 4, 64}},
      {"cluster", {cluster, 4, 64}},
      {"async_copy", {async_copy, 1, 32}},
      {"mbarrier", {mbarrier, 1, 64}},
      {"child", {child, 1, 1}},
      {"launch_too_soon", {launch_too_soon, 1, 64}},
      {"device_free", {device_free, 1, 1}},
      {"same_value", {same_value, 64, 64}},
      {"swap_loop", {swap_loop, 4, 64}},
      {"many_readers", {many_readers, 4096, 512}},
      {"last_wins", {last_wins, 8, 1}},
      {"lock_order", {lock_order, 2, 1}},
  };
  const std::map<std::string, void (*)(const Host&)> scripts = {
      {"streams_copy", streams_copy},
      {"two_copies", two_copies},
      {"graph", graph},
      {"free_async", free_async},
      {"host_read", host_read},
      {"host_write", host_write},
      {"host_pointer", host_pointer},
      {"host_variable", host_variable},
      {"host_reuses_source", host_reuses_source},
      {"host_poll", host_poll},
      {"host_function", host_function},
      {"system_atomics", system_atomics},
  };

  Host h;
  h.fixed = argc > 2;
  cudaMalloc(&h.data, kWords * sizeof(int));
  cudaMallocHost(&h.pinned, kWords * sizeof(int));
  cudaMallocManaged(&h.managed, kWords * sizeof(int));
  cudaMemset(h.data, 0, kWords * sizeof(int));
  for (int i = 0; i < kWords; ++i) h.pinned[i] = h.managed[i] = 0;
  cudaStreamCreate(&h.first);
  cudaStreamCreate(&h.second);
  cudaEventCreate(&h.event);

  const std::string name = argv[1];
  if (const auto found = kernels.find(name); found != kernels.end()) {
    found->second.function<<<found->second.blocks, found->second.threads>>>(h.data, h.fixed);
  } else {
    scripts.at(name)(h);
  }
  const cudaError_t status = cudaDeviceSynchronize();
  cudaMemcpy(h.pinned, h.data, sizeof(int), cudaMemcpyDeviceToHost);
  if (name == "last_wins") std::printf("block %d\n", h.pinned[0]);
  cudaFree(h.data);
  cudaFree(h.managed);
  cudaFreeHost(h.pinned);
  return status != cudaSuccess;
}
