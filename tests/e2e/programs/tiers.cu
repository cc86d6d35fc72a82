// flags: -rdc=true
// Programs whose outcome must not depend on the tier. The argument chooses one.
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <string>

constexpr int kCount = 1000;

__global__ void overrun(int* data, int stride) {
  for (int pass = 0; pass < 2; ++pass) data[(blockIdx.x * blockDim.x + threadIdx.x) * stride] += pass;  // regular
}

__global__ void stray(int* data, const int* indices) {
  data[0] = data[indices[threadIdx.x]];  // scattered
}

// Each lane but one reads the element at `inside`.
template <class T>
__global__ void edge(int* data, const T* middle, int inside, int odd_one) {
  atomicAdd(&data[1], middle[threadIdx.x == 9 ? odd_one : inside]);  // before // after // bytes
}

// The first launch must leave the range test something to remember.
template <class T>
void step_over_edge(int* data, int inside, int outside) {
  for (const int index : {inside, outside}) edge<<<1, 32>>>(data, reinterpret_cast<T*>(data + 512), inside, index);
}

// Warps that leave early, wait at barriers, call the device runtime and run long, each in some blocks only.
__global__ void uneven(int* data) {
  __shared__ unsigned sums[160];
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  const unsigned warp = threadIdx.x / 32;
  sums[threadIdx.x] = block * threadIdx.x;
  if (block % 7 == 3 && warp == block % 4 + 1) return;
  unsigned sum = 0;
  for (unsigned pass = 0; pass < (block == 700 ? 5000 : block % 3); ++pass) {
    __syncthreads();
    sum += sums[threadIdx.x % 32];
    if (block % 11 == 5 && warp == 2) sum += cudaGetLastError() + 1;
    __syncthreads();
    if (warp == 0) sums[threadIdx.x] += pass;
    if (block % 5 == 1 && warp == 3) break;
  }
  atomicAdd(&data[1], sum);
  atomicAdd(&data[2], block);
}

__device__ __noinline__ int swap_with_neighbour(int* cells) {
  cells[threadIdx.x] = threadIdx.x + 100;
  __barrier_sync(0);
  return cells[threadIdx.x ^ 1];
}

// Half of the warp waits inside the call when the other half makes it.
__global__ void join_at_barrier(int* data, int passes) {
  __shared__ int cells[32];
  int got = 0;
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    if (threadIdx.x % 2 == pass) got = swap_with_neighbour(cells);
    data[32 + threadIdx.x] += pass;
  }
  atomicAdd(&data[1], got);
}

__global__ void leaf(int* data, int value) { atomicAdd(&data[1], value); }

__global__ void wait_for_slots(int* data) {
  for (int pass = 0; pass < 100; ++pass) {
    if ((threadIdx.x * threadIdx.x + pass) % 3 == 0) leaf<<<1, 1>>>(data, pass);
  }
}

__global__ void shared_overrun(int* data, int offset) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  __syncthreads();
  data[threadIdx.x] = tile[(threadIdx.x == 37) * offset];  // shared
}

__global__ void misaligned(int* data, int bytes) {
  reinterpret_cast<int*>(reinterpret_cast<char*>(data) + bytes)[threadIdx.x] = 1;  // misaligned
}

__constant__ int table[32];

__global__ void read_only(int* data, bool write) {
  int* target = write ? table : data;
  for (int pass = 0; pass < 2; ++pass) target[threadIdx.x] += pass;  // constant
}

__global__ void wait_for_ever(volatile int* flag) {
  __shared__ int count;
  atomicAdd(&count, 0);
  while (*flag == 0) {
  }
}

__device__ __noinline__ int look_up(const int* own, int index) {
  return own[index];  // callee
}

// The fault is in a function that compiled code has called before.
__global__ void overrun_in_callee(int* data, int last) {
  for (int pass = 0; pass <= last; pass += 1000) atomicAdd(&data[1], look_up(data + 64, threadIdx.x == 9 ? pass * pass : 0));
}

__global__ void guarded_overrun(int* data, int count) {
  const size_t address = __cvta_generic_to_global(data + (64 * threadIdx.x));
  for (const int limit : {16, count}) {
    asm volatile("{ .reg .pred p; setp.lt.s32 p, %1, %2; @p st.global.s32 [%0], 1; }" ::"l"(address),
                 "r"(threadIdx.x), "r"(limit));  // guarded
  }
}

__device__ __noinline__ int is_odd(int value) {
  if (value % 2 != 0) return printf("odd\n");  // argument
  return 0;
}

// The unset value reaches its use as an argument, after calls with set ones.
__global__ void pass_unset(int* data, const int* unset, int passes) {
  for (int pass = 0; pass < passes; ++pass) data[1] += is_odd(pass == passes - 1 ? *unset : 2 * pass);
}

__device__ __noinline__ int add_to(int* cell, int amount) { return *cell += amount; }
__device__ __noinline__ int add_twice(int* cell, int amount) { return add_to(cell, amount) * 3 + add_to(cell, amount); }

// The arguments are alike in all lanes at first. `change` says what becomes of them after that.
__global__ void change_arguments(int* data, int change) {
  int own = threadIdx.x;
  int sum = 0;
#pragma unroll 1
  for (int pass = 0; pass < 6; ++pass) {
    const bool late = pass >= 3;
    int* const global = data + 64 + (change == 1 ? 2 * threadIdx.x + blockIdx.x : 0);
    const int amount = late && change == 0 ? threadIdx.x : pass;
    if (change != 2 || !late || threadIdx.x + blockIdx.x == 0) sum += add_twice(late && change > 0 ? global : &own, amount);
  }
  atomicAdd(&data[1], sum + own);
}

// The deepest call needs the interpreter, when none of those above it has had to have a frame.
__device__ __noinline__ int descend(int depth, int value) {
  if (depth == 0) return value % 29 == 0 ? cudaGetLastError() + 7 : value;
  return descend(depth - 1, value * 3 + 1) * 5 + depth;  // recursion
}

__global__ void recurse(int* data, int deepest) {
  for (const int depth : {5, 5, 3, deepest}) atomicAdd(&data[1], descend(depth, threadIdx.x + depth));
}

struct Record {
  unsigned char bytes[7];
  signed char sign;
  short halves[3];
  int word;
};

// The fields of a record share one test, and its narrow ones share words, which a store in between must not outdate.
__global__ void read_fields(int* data, int odd_one) {
  Record* const records = reinterpret_cast<Record*>(data + 900);
  const int own = threadIdx.x == 9 ? odd_one : threadIdx.x * 7 % 20;
  if (threadIdx.x >= 20) return;
  Record& record = records[own];
  for (unsigned i = 0; i < 7; ++i) record.bytes[i] = own * 37 + i * 11;  // fields
  record.halves[2] = -own;
  asm volatile("" ::: "memory");
  int sum = record.bytes[0] + record.bytes[3] * 3 + record.bytes[6] * 5 + record.halves[2] * 7;
  record.bytes[1] = sum;
  record.sign = -sum;
  asm volatile("" ::: "memory");
  atomicAdd(&data[1], sum + record.bytes[1] * 11 + record.bytes[2] * 13 + record.sign * 17 + record.word);
}

struct Link {
  Link* next;
  int value;
};

// Each lane has a list of its own on the heap. At the end one of them may follow a link that it has freed.
__global__ void walk_lists(int* data, bool frees) {
  Link* head = nullptr;
  for (int i = 0; i < 3 + threadIdx.x % 4; ++i) head = new Link{head, static_cast<int>(threadIdx.x) * 10 + i};
#pragma unroll 1
  for (int pass = 0; pass < 4; ++pass) {
    if (frees && pass == 3 && threadIdx.x == 9) delete head->next;
    for (Link* link = head; link != nullptr; link = link->next) link->value += pass;
  }
  while (head != nullptr) {
    atomicAdd(&data[1], head->value);
    Link* const next = head->next;
    delete head;
    head = next;
  }
}

__shared__ int* own_cells[32];

// It has no frame of its own, and reaches into its caller's.
__device__ __noinline__ void bump_own_cell() {
  int* const cells = own_cells[threadIdx.x];
  __builtin_assume(__isLocal(cells));
  cells[threadIdx.x % 4] += 1;
}

__global__ void lend_stack(int* data, int passes) {
  int cells[4] = {};
  own_cells[threadIdx.x] = cells;
  for (int pass = 0; pass < passes; ++pass) bump_own_cell();
  atomicAdd(&data[1], cells[0] + cells[1] + cells[2] + cells[3]);
}

// Every block reads the same half of the table, so that most reads are subsumed, and then one block reads a word more.
__global__ void consult(const int* words, int* sink, int last_block) {
  int sum = 0;
  for (int pass = 0; pass < 16; ++pass) sum += words[(threadIdx.x * 7 + pass * 31) % 500];
  if (blockIdx.x == last_block / 2 && threadIdx.x == 3) sum += words[900];  // subsumed
  if (sum == 1) *sink = sum;
}

__global__ void update(int* words, int index) { words[index] = 0; }

void race_with_table(int* data, int index) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  consult<<<200, 64, 0, streams[0]>>>(data, nullptr, 199);
  update<<<1, 1, 0, streams[1]>>>(data, index);
  cudaDeviceSynchronize();
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

// Each thread takes a lock, notes its turn and launches a child.
__global__ void take_turns(int* data) {
  while (atomicCAS(&data[0], 0, 1) != 0) {
  }
  __threadfence();
  volatile int* order = &data[2];
  *order = *order * 31 + blockIdx.x * blockDim.x + threadIdx.x;
  __threadfence();
  atomicExch(&data[0], 0);
  __syncthreads();
  if (threadIdx.x % 16 == 0) leaf<<<1, 3>>>(data, threadIdx.x);
}

// It ends when the host says so, which the host does once it has seen the kernel compiled.
__global__ void until_told(volatile int* stop, int* data) {
  unsigned state = threadIdx.x;
  while (*stop == 0) {
    for (int i = 0; i < 10000; ++i) state = state * 5 + (state >> 3);
  }
  data[threadIdx.x] = static_cast<int>(state);
}

volatile sig_atomic_t child_signals = 0;

void long_launch(int* data) {
  std::signal(SIGCHLD, [](int) { child_signals = 1; });
  int* stop = nullptr;
  cudaMallocHost(&stop, sizeof *stop);
  *stop = 0;
  until_told<<<1, 32>>>(stop, data);
  std::getchar();
  *stop = 1;
  cudaDeviceSynchronize();
  std::printf("signals %d, children %d\n", child_signals, wait(nullptr) != -1 || errno != ECHILD);
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  int* data = nullptr;
  cudaMalloc(&data, kCount * sizeof *data);
  cudaMemset(data, 0, kCount * sizeof *data);
  int indices[32] = {};
  indices[21] = 1 << 14;
  if (mode == "regular") overrun<<<4, 100>>>(data, 3);
  if (mode == "scattered") {
    cudaMemcpy(data + 32, indices, sizeof indices, cudaMemcpyHostToDevice);
    stray<<<1, 32>>>(data, data + 32);
  }
  if (mode == "before") step_over_edge<int>(data, -512, -513);
  if (mode == "after") step_over_edge<int>(data, kCount - 513, 512);
  if (mode == "bytes") step_over_edge<signed char>(data, 4 * (kCount - 512) - 1, 2048);
  if (mode == "uneven") uneven<<<dim3(37, 41), 160>>>(data);
  if (mode == "join") join_at_barrier<<<1, 32>>>(data, 2);
  if (mode == "slots") {
    cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 32);
    wait_for_slots<<<2, 64>>>(data);
  }
  if (mode == "shared") shared_overrun<<<1, 64>>>(data, 1000);
  if (mode == "misaligned" || mode == "constant") {
    for (const int wrong : {0, 1}) {
      if (mode == "misaligned") misaligned<<<1, 32>>>(data, 2 * wrong);
      if (mode == "constant") read_only<<<1, 32>>>(data, wrong != 0);
    }
  }
  if (mode == "callee") overrun_in_callee<<<1, 32>>>(data, 2000);
  if (mode == "guarded") guarded_overrun<<<1, 32>>>(data, 17);
  if (mode == "argument") {
    int* unset = nullptr;
    cudaMalloc(&unset, sizeof *unset);
    pass_unset<<<1, 1>>>(data, unset, 4);
    cudaFree(unset);
  }
  if (mode.find("change") == 0) change_arguments<<<2, 32>>>(data, mode.back() - '0');
  if (mode == "nested" || mode == "recursion") recurse<<<3, 32>>>(data, mode == "nested" ? 9 : 60);
  if (mode == "record" || mode == "fields") {
    for (const int odd_one : {3, mode == "record" ? 3 : 25}) read_fields<<<1, 32>>>(data, odd_one);
  }
  if (mode == "lists" || mode == "freed") walk_lists<<<1, 32>>>(data, mode == "freed");
  if (mode == "frameless") lend_stack<<<1, 32>>>(data, 5);
  if (mode == "table") race_with_table(data, std::stoi(argv[2]));
  if (mode == "deadlock") wait_for_ever<<<2, 64>>>(data);
  if (mode == "turns") take_turns<<<3, 48>>>(data);
  if (mode == "long") long_launch(data);
  const cudaError_t status = cudaDeviceSynchronize();
  int results[3] = {};
  cudaMemcpy(results, data, sizeof results, cudaMemcpyDeviceToHost);
  if (mode != "long") std::printf("%s %d %d\n", cudaGetErrorName(status), results[1], results[2]);
  cudaFree(data);
}
