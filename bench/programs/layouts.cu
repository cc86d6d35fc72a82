// layouts LAYOUT MEGABYTES: one pass over a buffer, whose elements are dealt out to the threads in one of several ways.
// "-fresh" after a layout's name makes the kernel the first to write the buffer; otherwise it updates it.
#include <string>

#include "report.h"

constexpr unsigned kBlock = 256;
// Odd, so that multiplying by it permutes a power of two of indices.
constexpr unsigned kScatter = 2654435761U;

__global__ void pass(unsigned* words, unsigned count, unsigned chunk, unsigned factor, bool is_fresh, unsigned* counter) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned i = 0; i < chunk; ++i) {
    unsigned& word = words[(thread * chunk + i) * factor & (count - 1)];
    word = is_fresh ? i : word + i;
  }
  if (threadIdx.x == 0) atomicAdd(counter, kBlock * chunk);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string layout = argv[1];
  const unsigned count = std::stoul(argv[2]) * (1 << 20) / sizeof(unsigned);
  const unsigned chunk = layout.starts_with("chunks-") ? std::stoul(layout.substr(layout.find('-') + 1)) : 1;
  const bool is_fresh = layout.ends_with("-fresh");
  unsigned* words = nullptr;
  check(cudaMalloc(&words, count * sizeof *words));
  if (!is_fresh) check(cudaMemset(words, 0, count * sizeof *words));
  const int status = report(count, count, [&](unsigned* counter) {
    const unsigned factor = layout.starts_with("scattered") ? kScatter : 1;
    pass<<<count / chunk / kBlock, kBlock>>>(words, count, chunk, factor, is_fresh, counter);
  });
  check(cudaFree(words));
  return status;
}
