// Bugs that look like harmless idioms, and idioms that look like bugs. `judged NAME` shows one at the lines marked with
// that name, and `judged NAME fixed` is its mended twin.
#include <fcntl.h>
#include <mma.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <vector>

constexpr int kWords = 1 << 18;
__device__ int flag;
__device__ int sink[1024];
__constant__ int gains[2];

__device__ void keep(int value) { atomicAdd(&sink[threadIdx.x], value); }
__device__ volatile int& as_volatile(int& word) { return word; }

// Volatile.

__global__ void counter(int* data, bool fixed) {
  if (fixed) atomicAdd(data, 1);
  if (!fixed) as_volatile(*data) = as_volatile(*data) + 1;  // counter
}

__global__ void claim(int* data, bool fixed) {
  if (fixed ? atomicExch(data, 1) : as_volatile(*data)) return;  // claim
  if (!fixed) as_volatile(*data) = 1;                            // claim
  keep(1);
}

__global__ void clear(int* data, bool fixed) {
  if (!fixed && blockIdx.x == 0) as_volatile(*data) = 0;  // clear
  atomicAdd(data, 1);                                     // clear
}

__global__ void unfenced_data(int* data, bool fixed) {
  if (blockIdx.x == 0) {
    as_volatile(*data) = 1;  // unfenced_data
    if (fixed) __threadfence();
    as_volatile(flag) = 1;
  } else {
    while (as_volatile(flag) == 0) continue;
    keep(as_volatile(*data));  // unfenced_data
  }
}

__global__ void chained_flags(int* data, bool) {
  int before = 0;
  if (blockIdx.x > 0) {
    before = as_volatile(data[blockIdx.x - 1]);
    while (before == 0) before = as_volatile(data[blockIdx.x - 1]);
  }
  as_volatile(data[blockIdx.x]) = before + 1;
}

__global__ void flag_read_again(int* data, bool) {
  if (blockIdx.x == 0 && threadIdx.x == 0) as_volatile(*data) = 5;
  while (threadIdx.x == 0 && as_volatile(*data) == 0) continue;
  __syncthreads();
  keep(as_volatile(*data));
}

__global__ void volatile_unlock(int* data, bool) {
  while (atomicCAS(&flag, 0, 1) != 0) continue;
  __threadfence();
  *data += 1;
  __threadfence();
  as_volatile(flag) = 0;
}

__global__ void atomic_poll(int*, bool) {
  if (blockIdx.x == 1) as_volatile(flag) = 1;
  while (blockIdx.x == 0 && atomicAdd(&flag, 0) == 0) continue;
}

// Reads beside an atomicCAS.

__global__ void read_decides(int* data, bool fixed) {
  const int seen = fixed ? 0 : *data;           // read_decides
  const int found = atomicCAS(data, 0, 1);      // read_decides
  keep(found + ((fixed ? found : seen) == 0));
}

__global__ void swap_ignored(int* data, bool fixed) {
  if (fixed) atomicAdd(data, 1);
  if (fixed) return;
  const int seen = *data;           // swap_ignored
  atomicCAS(data, seen, seen + 1);  // swap_ignored
}

__global__ void test_then_swap(int* data, bool) {
  if (*data == 0 && atomicCAS(data, 0, 1) == 0) keep(1);
}

__device__ void add_float(int* word, float value) {
  int old = *word;
  int assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, __float_as_int(value + __int_as_float(assumed)));
  } while (assumed != old);
}

__global__ void two_swap_loops(int* data, bool) {
  add_float(data, 1.0F);
  add_float(data, threadIdx.x);
}

// Within a warp or a block.

__global__ void matrix_load(int*, bool fixed) {
  __shared__ alignas(16) int tile[32];
  __shared__ int scales[32];
  tile[threadIdx.x] = threadIdx.x;
  scales[threadIdx.x] = threadIdx.x;  // matrix_load
  if (fixed) __syncwarp();
  int pair;
  const unsigned row = __cvta_generic_to_shared(&tile[threadIdx.x % 8 * 4]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(pair) : "r"(row) : "memory");
  keep(pair * scales[31 - threadIdx.x]);  // matrix_load
}

__global__ void matrix_round_trip(int*, bool) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) float tile[256];
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = i;
  fragment<accumulator, 16, 16, 16, float> values;
  load_matrix_sync(values, tile, 16, mem_row_major);
  store_matrix_sync(tile, values, 16, mem_col_major);
  keep(tile[threadIdx.x * 8]);
}

__global__ void other_value_shuffled(int*, bool fixed) {
  __shared__ int ring[32];
  ring[threadIdx.x] = threadIdx.x;
  __syncwarp();
  const int next = ring[(threadIdx.x + 1) % 32];  // other_value_shuffled
  const int other = fixed ? __shfl_xor_sync(~0U, next, 1) : __shfl_xor_sync(~0U, threadIdx.x, 2);
  ring[threadIdx.x] = other;  // other_value_shuffled
  __syncwarp();
  keep(next + ring[0]);
}

__global__ void unused_load(int*, bool) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = 1;
  __syncthreads();
  const int seen = as_volatile(slot);
  if (threadIdx.x == 0) slot = seen + 1;
  __syncthreads();
  keep(slot);
}

__global__ void one_warp_uses_load(int*, bool fixed) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = 1;
  __syncthreads();
  const int seen = as_volatile(slot);  // one_warp_uses_load
  if (fixed) __syncthreads();
  if (threadIdx.x == 0) slot = seen + 1;  // one_warp_uses_load
  if (threadIdx.x == 77) keep(seen);
}

__global__ void broadcast(int*, bool fixed) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = 1;
  __syncthreads();
  keep(slot);  // broadcast
  if (fixed) __syncthreads();
  if (threadIdx.x == 0) slot = 2;  // broadcast
}

__global__ void many_lines(int*, bool) {
  __shared__ int rows[3][32];
  rows[0][threadIdx.x] = threadIdx.x;
  rows[1][threadIdx.x] = threadIdx.x;
  rows[2][threadIdx.x] = threadIdx.x;
  keep(rows[0][threadIdx.x ^ 1]);
  keep(rows[1][threadIdx.x ^ 2]);
  keep(rows[2][threadIdx.x ^ 4]);
}

// Locks.

__global__ void first_holder(int* data, bool fixed) {
  while (atomicCAS(&flag, 0, 1) != 0) continue;
  if (fixed || blockIdx.x != 0) __threadfence();
  *data += 1;  // first_holder
  __threadfence();
  atomicExch(&flag, 0);
}

__global__ void last_holder(int* data, bool fixed) {
  while (threadIdx.x == 0 && atomicExch(&flag, 1) != 0) continue;
  __threadfence();
  __syncthreads();
  data[threadIdx.x] += 1;  // last_holder
  if (fixed || blockIdx.x != gridDim.x - 1) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(&flag, 0);
}

// Block 0 has no need of the fence, since the others wait for it.
__global__ void holder_known_first(int* data, bool) {
  while (blockIdx.x != 0 && atomicAdd(&data[1], 0) == 0) continue;
  while (atomicCAS(&flag, 0, 1) != 0) continue;
  if (blockIdx.x != 0) __threadfence();
  *data += 1;
  __threadfence();
  atomicExch(&flag, 0);
  if (blockIdx.x == 0) atomicExch(&data[1], 1);
}

// The read-only path.

__global__ void running_sum(const int* __restrict__ in, int* __restrict__ out) {
  const int row = threadIdx.x * 4;
  for (int k = 1; k < 4; ++k) out[row + k] = in[row + k - 1] + in[row + k];  // running_sum
}

__global__ void read_back(int* data, bool fixed) {
  data[threadIdx.x] = 1;  // read_back
  __syncthreads();
  keep(fixed ? data[63 - threadIdx.x] : __ldg(&data[63 - threadIdx.x]));  // read_back
}

__global__ void rotate(const int* __restrict__ in, int* __restrict__ out) {
  const int x = in[2 * threadIdx.x];
  const int y = in[(2 * threadIdx.x) + 1];
  out[2 * threadIdx.x] = x - y;
  out[(2 * threadIdx.x) + 1] = x + y;
  out[64 + threadIdx.x] = 3 * in[64 + threadIdx.x];
}

// Barriers.

#define HAND_OVER(gives, give, take) \
  if (gives) { give; __syncthreads(); } else { __syncthreads(); take; }

__global__ void macro_barriers(int*, bool fixed) {
  __shared__ int box[32];
  if (fixed) return;
  HAND_OVER(threadIdx.x < 32, box[threadIdx.x] = 1, keep(box[threadIdx.x - 32]));  // macro_barriers
}

__global__ void skipped_pass(int*, bool fixed) {
  for (int round = 0; round < gridDim.x + 8; ++round) {
    if (!fixed && threadIdx.x % 32 == 5 && round == 1) continue;
    __syncthreads();  // skipped_pass
    keep(round);
  }
}

__global__ void skipped_unrolled_pass(int*, bool fixed) {
#pragma unroll
  for (int round = 0; round < 3; ++round) {
    if (!fixed && threadIdx.x / 32 == round) continue;
    __syncthreads();  // skipped_unrolled_pass
    keep(round);
  }
}

__global__ void uneven_loops(int* data, bool) {
  for (int round = 0; round < gridDim.x + 2; ++round) {
    do keep(1);
    while (atomicAdd(&data[threadIdx.x], 1) % (threadIdx.x + 1) != 0);
    if (threadIdx.x < 64 + data[100]) __syncthreads();
  }
  for (int i = threadIdx.x; i < 500 + data[100]; i += blockDim.x) {
    keep(i);
    __syncthreads();
  }
}

// Unset data.

__global__ void swap_in_two_arms(const int* unset) {
  const int mine = unset[threadIdx.x];  // two_arms
  if (threadIdx.x % 2 == 0) {
    if (__shfl_xor_sync(~0U, mine, 1) > 10) keep(1);  // two_arms
  } else {
    __shfl_xor_sync(~0U, mine, 1);
    atomicMax(&flag, 1);
  }
}

__global__ void decay(int* state) { state[threadIdx.x] = (state[threadIdx.x] * 9) + 1; }  // left_at_free left_at_exit

// Streams and the host.

__global__ void fill(int* data) { data[threadIdx.x] = 1; }  // registered_result many_allocations saved_too_soon

__global__ void use(const int* data) { keep(data[threadIdx.x]); }  // large_upload small_upload then_large then_small

__global__ void amplify(int which) { keep(gains[which]); }  // constant

__global__ void produce(int* data, bool waits_first) {
  if (waits_first) cudaGridDependencySynchronize();
  keep(data[64 + threadIdx.x]);
  cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] = 1;  // dependent dependent_graph dependent_chain
}

__global__ void consume(int* data, bool waits, int other) {
  data[64 + threadIdx.x] = 2;
  if (waits) cudaGridDependencySynchronize();
  keep((data + other)[threadIdx.x]);  // dependent dependent_graph dependent_chain
}

struct Mailbox {
  int words[64];
  volatile int full;
};

__global__ void deliver(Mailbox* boxes, bool fixed) {
  boxes[blockIdx.x].words[threadIdx.x] = 1;  // host_fence
  __syncthreads();
  if (threadIdx.x != 0) return;
  fixed ? __threadfence_system() : __threadfence();
  __nanosleep(blockIdx.x * 500'000);
  boxes[blockIdx.x].full = 1;
}

struct Host {
  int* data = nullptr;
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  bool fixed = false;
};

volatile int host_sink;

void require(bool holds) {
  if (!holds) std::exit(1);
}

int* unset_words(const Host& h, int set_bytes) {
  int* words;
  cudaMalloc(&words, 128);
  cudaMemset(words, 0, h.fixed ? 128 : set_bytes);
  return words;
}

void two_arms(const Host& h) {
  int* const words = unset_words(h, 64);
  swap_in_two_arms<<<1, 32>>>(words);
  cudaFree(words);
}

void left_at_free(const Host& h) {
  int* const words = unset_words(h, 32);
  decay<<<1, 32>>>(words);
  cudaFree(words);  // left_at_free
}

void upload(const Host& h, int words, int later_words = 0) {
  const std::vector<int> source(words);
  cudaMemcpy(h.data, source.data(), words * sizeof(int), cudaMemcpyHostToDevice);  // large_upload small_upload then_large then_small
  if (h.fixed) cudaStreamSynchronize(nullptr);
  int* other = nullptr;
  cudaMalloc(&other, words * sizeof(int));
  cudaMemcpyAsync(other, source.data(), later_words * sizeof(int), cudaMemcpyHostToDevice, h.first);
  use<<<1, 32, 0, h.first>>>(h.data);
}

void constant(const Host& h) {
  static const int kGain = 3;
  amplify<<<2, 32, 0, h.first>>>(0);
  cudaMemcpyToSymbolAsync(gains, &kGain, 4, h.fixed ? 4 : 0, cudaMemcpyHostToDevice, h.second);  // constant
}

template <class... Arguments>
void launch_early(const Host& h, void (*kernel)(Arguments...), Arguments... arguments) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 32, 0, h.first, &early, 1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

void dependent(const Host& h) {
  produce<<<1, 32, 0, h.first>>>(h.data, false);
  launch_early(h, consume, h.data, h.fixed, 0);
  use<<<1, 32, 0, h.first>>>(h.data);
}

void dependent_graph(const Host& h) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(h.first, cudaStreamCaptureModeGlobal);
  dependent(h);
  cudaStreamEndCapture(h.first, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < 2; ++i) cudaGraphLaunch(executable, h.first);
}

// The third kernel may read the first's results at once, if the second has waited before its trigger.
void dependent_chain(const Host& h) {
  produce<<<1, 32, 0, h.first>>>(h.data, false);
  launch_early(h, produce, h.data + 128, h.fixed);
  launch_early(h, consume, h.data + 256, false, -256);
}

void host_fence(const Host& h) {
  Mailbox* boxes;
  cudaMallocHost(&boxes, 3 * sizeof(Mailbox));
  for (int box = 0; box < 3; ++box) boxes[box].full = 0;
  deliver<<<3, 64>>>(boxes, h.fixed);
  for (int box = 0; box < 3; ++box) {
    while (boxes[box].full == 0) continue;
    host_sink = boxes[box].words[5];  // host_fence
  }
  cudaFreeHost(boxes);
}

void registered(const Host& h, bool is_result) {
  std::vector<int> words(8192);
  cudaHostRegister(words.data(), words.size() * sizeof(int), cudaHostRegisterDefault);
  if (is_result) fill<<<1, 32, 0, h.first>>>(&words[4096]);
  if (!is_result) cudaMemcpyAsync(h.data, words.data(), 4 * words.size(), cudaMemcpyDefault, h.first);  // registered_source
  if (h.fixed) cudaStreamSynchronize(h.first);
  if (is_result) host_sink = words[4096];  // registered_result
  if (!is_result) words[4096] = 1;         // registered_source
  cudaStreamSynchronize(h.first);
  cudaHostUnregister(words.data());
}

void many_allocations(const Host& h) {
  std::vector<int*> records(16'500);
  for (int*& record : records) cudaMallocManaged(&record, 128);
  fill<<<1, 32>>>(records.back());
  if (h.fixed) cudaDeviceSynchronize();
  host_sink = *records.back();  // many_allocations
  for (int* record : records) cudaFree(record);
}

// The kernel uses the first words of the buffer, and the files get the rest, or all of it.
void save(const Host& h, int from) {
  constexpr long kBytes = 1 << 16;
  int* managed;
  cudaMallocManaged(&managed, 2 * kBytes);
  cudaMemset(managed, 0, 2 * kBytes);
  char* const bytes = reinterpret_cast<char*>(managed + from);
  std::FILE* const file = std::tmpfile();
  fill<<<1, 32>>>(managed);
  if (h.fixed) cudaDeviceSynchronize();
  require(std::fwrite(bytes, 1, kBytes, file) == kBytes && std::fflush(file) == 0);  // saved_too_soon
  if (from != 0) {
    const iovec halves[] = {{bytes, kBytes / 2}, {bytes + (kBytes / 2), kBytes / 2}};
    require(pread(fileno(file), bytes, kBytes, 0) == kBytes && writev(fileno(file), halves, 2) == kBytes);
    require(std::ifstream("/dev/zero").read(bytes, kBytes).good());
  }
  cudaFree(managed);
}

struct Kernel {
  void (*function)(int*, bool);
  unsigned blocks;
  unsigned threads;
};

int main(int argc, char** argv) {
  const std::map<std::string, Kernel> kernels = {
      {"counter", {counter, 4, 1}},
      {"claim", {claim, 4, 1}},
      {"clear", {clear, 4, 1}},
      {"unfenced_data", {unfenced_data, 2, 1}},
      {"chained_flags", {chained_flags, 4, 1}},
      {"flag_read_again", {flag_read_again, 3, 96}},
      {"volatile_unlock", {volatile_unlock, 4, 40}},
      {"atomic_poll", {atomic_poll, 2, 1}},
      {"read_decides", {read_decides, 4, 1}},
      {"swap_ignored", {swap_ignored, 4, 1}},
      {"test_then_swap", {test_then_swap, 4, 1}},
      {"two_swap_loops", {two_swap_loops, 4, 40}},
      {"matrix_load", {matrix_load, 1, 32}},
      {"matrix_round_trip", {matrix_round_trip, 1, 32}},
      {"other_value_shuffled", {other_value_shuffled, 1, 32}},
      {"unused_load", {unused_load, 1, 96}},
      {"one_warp_uses_load", {one_warp_uses_load, 1, 96}},
      {"broadcast", {broadcast, 1, 96}},
      {"many_lines", {many_lines, 1, 32}},
      {"first_holder", {first_holder, 4, 1}},
      {"last_holder", {last_holder, 4, 64}},
      {"holder_known_first", {holder_known_first, 4, 1}},
      {"read_back", {read_back, 1, 64}},
      {"macro_barriers", {macro_barriers, 1, 64}},
      {"skipped_pass", {skipped_pass, 1, 64}},
      {"skipped_unrolled_pass", {skipped_unrolled_pass, 1, 64}},
      {"uneven_loops", {uneven_loops, 1, 64}},
  };
  const std::map<std::string, void (*)(const Host&)> scripts = {
      {"running_sum", [](const Host& h) { running_sum<<<1, 32>>>(h.data, h.data + (h.fixed ? 128 : 0)); }},
      {"rotate_in_place", [](const Host& h) { rotate<<<1, 32>>>(h.data, h.data); }},
      {"two_arms", two_arms},
      {"left_at_free", left_at_free},
      {"left_at_exit", [](const Host& h) { decay<<<1, 32>>>(unset_words(h, 32)); }},
      {"large_upload", [](const Host& h) { upload(h, kWords); }},
      {"small_upload", [](const Host& h) { upload(h, 1 << 14); }},
      {"then_large", [](const Host& h) { upload(h, kWords, kWords); }},
      {"then_small", [](const Host& h) { upload(h, kWords, 1); }},
      {"constant", constant},
      {"dependent", dependent},
      {"dependent_graph", dependent_graph},
      {"dependent_chain", dependent_chain},
      {"host_fence", host_fence},
      {"registered_result", [](const Host& h) { registered(h, true); }},
      {"registered_source", [](const Host& h) { registered(h, false); }},
      {"many_allocations", many_allocations},
      {"saved_too_soon", [](const Host& h) { save(h, 0); }},
      {"saved_beside_kernel", [](const Host& h) { save(h, 32); }},
  };

  Host h;
  h.fixed = argc > 2;
  cudaMalloc(&h.data, kWords * sizeof(int));
  cudaMemset(h.data, 0, kWords * sizeof(int));
  cudaStreamCreateWithFlags(&h.first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&h.second, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  if (const auto found = kernels.find(argv[1]); found != kernels.end()) {
    found->second.function<<<found->second.blocks, found->second.threads>>>(h.data, h.fixed);
  } else {
    scripts.at(argv[1])(h);
  }
  const cudaError_t status = cudaDeviceSynchronize();
  cudaFree(h.data);
  return status != cudaSuccess;
}
