// flags: -rdc=true
// Work that must cost in proportion to its size, and no memory once it is done: growth MODE COUNT.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Each block waits for the one that started before it.
__global__ void chain(unsigned* next, unsigned* flags, unsigned* totals) {
  if (threadIdx.x == 0) {
    const unsigned block = atomicAdd(next, 1);
    unsigned before = 0;
    if (block > 0) {
      while (atomicAdd(flags + block - 1, 0) == 0) {}
      __threadfence();
      before = totals[block - 1];
    }
    totals[block] = before + 1;
    __threadfence();
    atomicExch(flags + block, 1);
  }
  __syncthreads();
}

__global__ void bump(unsigned* total) { atomicAdd(total, 1); }

__global__ void use_scratch(unsigned* scratch, unsigned* total) { atomicAdd(total, scratch[1] + 1); }

__global__ void tail(unsigned* total, int left) {
  ++*total;
  if (left > 1) tail<<<1, 1, 0, cudaStreamTailLaunch>>>(total, left - 1);
}

__global__ void wait_for_host(volatile unsigned* flag) {
  while (*flag == 0) {}
}

static void scan(unsigned* total, int count) {
  unsigned* cells = nullptr;
  cudaMalloc(&cells, (2 * count + 1) * sizeof *cells);
  cudaMemset(cells, 0, (2 * count + 1) * sizeof *cells);
  chain<<<count, 128>>>(cells, cells + 1, cells + 1 + count);
  cudaMemcpy(total, cells + 2 * count, sizeof *total, cudaMemcpyDeviceToDevice);
  cudaFree(cells);
}

static void borrow_scratch(unsigned* total, int count) {
  constexpr size_t kBytes = 1 << 20;
  for (int i = 0; i < count; ++i) {
    unsigned* scratch = nullptr;
    cudaMallocAsync(&scratch, kBytes, 0);
    cudaMemsetAsync(scratch, 0, kBytes);
    use_scratch<<<1, 1>>>(scratch, total);
    cudaFreeAsync(scratch, 0);
  }
}

static void borrow_behind_a_kernel_that_waits(unsigned* total, int count) {
  unsigned* flag = nullptr;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  wait_for_host<<<1, 1>>>(flag);
  borrow_scratch(total, count);
  *static_cast<volatile unsigned*>(flag) = 1;
  cudaFreeHost(flag);
}

// With `default_too`, every other launch is in the default stream, which is ordered with all the rest.
static void use_live_streams(unsigned* total, int count, bool default_too) {
  std::vector<cudaStream_t> streams(count);
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  for (int i = 0; i < count; ++i) {
    bump<<<1, 1, 0, default_too && i % 2 == 1 ? nullptr : streams[i]>>>(total);
    if (default_too && i % 16 == 0) cudaDeviceSynchronize();
  }
  cudaDeviceSynchronize();
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

static void use_brief_streams(unsigned* total, int count, bool waits) {
  for (int i = 0; i < count; ++i) {
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    bump<<<1, 1, 0, stream>>>(total);
    if (waits) cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  const int count = atoi(argv[2]);
  unsigned* total = nullptr;
  cudaMalloc(&total, sizeof *total);
  cudaMemset(total, 0, sizeof *total);
  if (mode == "scan") scan(total, count);
  if (mode == "scratch") borrow_scratch(total, count);
  if (mode == "blocked-scratch") borrow_behind_a_kernel_that_waits(total, count);
  for (int i = 0; mode == "launches" && i < count; ++i) bump<<<1, 1>>>(total);
  if (mode == "tails") tail<<<1, 1>>>(total, count);
  if (mode == "live-streams" || mode == "mixed-streams") use_live_streams(total, count, mode == "mixed-streams");
  if (mode == "brief-streams" || mode == "awaited-streams") use_brief_streams(total, count, mode == "awaited-streams");
  unsigned result = 0;
  cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(total);
  printf("%u\n", result);
}
