// flags: -gencode arch=compute_100a,code=compute_100a
// Holds tcgen05 to the layouts of the PTX manual, which this file writes out again for the host. There is no recording
// from a card, so the numbers are small enough for every sum to be exact. Usage: layouts SECTION.
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "../hopper/random.h"
#include "tcgen05.h"

// Where things are: in tensor memory by columns, and in shared memory by bytes.
constexpr int SUMS = 0, A_CELLS = 256, METADATA = 264, SCALES_A = 272, SCALES_B = 280, COLUMNS = 288;
constexpr int TILE_B = 16384, TILE_BYTES = 3 * TILE_B;

struct BlockImage {
  uint32_t cells[128][COLUMNS];
  alignas(16) uint8_t tiles[TILE_BYTES];
};
struct Job {
  int form;
  uint64_t a, b, zero_columns;
  unsigned shape, lane, accumulates, disabled[8];
  BlockImage blocks[2];
  uint32_t registers[128][8];
};

#define SS " [%0], %1, %2, "
#define TS " [%0], [%4], %2, "
#define DENSE "%3, "
#define SPARSE "[%5], %3, "
#define SCALED "[%6], [%7], "
#define COMMON_FORMS(X, G)                                                         \
  X("mma" G ".kind::f16" SS DENSE "p")                                             \
  X("mma" G ".kind::f16" TS DENSE "p, 2")                                          \
  X("mma" G ".kind::f16.ashift" TS DENSE "p")                                      \
  X("mma" G ".kind::tf32.collector::a::discard" SS DENSE "p")                      \
  X("mma" G ".kind::f8f6f4" SS DENSE "p")                                          \
  X("mma" G ".kind::f8f6f4" TS DENSE "p")                                          \
  X("mma" G ".kind::i8" SS DENSE "p")                                              \
  X("mma.sp" G ".kind::f16" SS SPARSE "p")                                         \
  X("mma.sp" G ".kind::tf32" TS SPARSE "p")                                        \
  X("mma.sp" G ".kind::f8f6f4" SS SPARSE "p")                                      \
  X("mma.sp" G ".kind::i8" TS SPARSE "p")                                          \
  X("mma" G ".kind::mxf8f6f4.block_scale" SS DENSE SCALED "p")                     \
  X("mma" G ".kind::mxf4.block_scale.scale_vec::2X" TS DENSE SCALED "p")           \
  X("mma" G ".kind::mxf4nvf4.block_scale.block16" SS DENSE SCALED "p")             \
  X("mma.sp" G ".kind::mxf8f6f4.block_scale.scale_vec::1X" SS SPARSE SCALED "p")   \
  X("mma.sp" G ".kind::mxf4nvf4.block_scale.scale_vec::4X" SS SPARSE SCALED "p")   \
  X("cp" G ".128x256b [%4], %1")                                                   \
  X("cp" G ".128x128b.b8x16.b6x16_p32 [%4], %1")                                   \
  X("cp" G ".128x256b.b8x16.b4x16_p64 [%4], %1")                                   \
  X("cp" G ".4x256b [%4], %1")                                                     \
  X("cp" G ".64x128b.warpx2::02_13 [%4], %1")                                      \
  X("cp" G ".64x128b.warpx2::01_23 [%4], %1")                                      \
  X("cp" G ".32x128b.warpx4 [%4], %1")                                             \
  X("shift" G ".down [%4]")
#define SINGLE_FORMS(X)                                                  \
  COMMON_FORMS(X, ".cta_group::1")                                       \
  X("mma.cta_group::1.kind::f16" SS DENSE "{%10, %11, %12, %13}, p")     \
  X("mma.ws.cta_group::1.kind::f16" SS DENSE "p, %9")                    \
  X("mma.ws.cta_group::1.kind::i8.collector::b0::discard" TS DENSE "p")  \
  X("mma.ws.sp.cta_group::1.kind::f8f6f4" SS SPARSE "p")
#define PAIR_FORMS(X)              \
  COMMON_FORMS(X, ".cta_group::2") \
  X("mma.cta_group::2.kind::f16" SS DENSE "{%10, %11, %12, %13, %14, %15, %16, %17}, p")
#define QUOTE(text) text,
#define ISSUE(text)                                                                                                   \
  if (job->form == form++)                                                                                            \
    PTX("{ .reg .pred p; setp.ne.b32 p, %8, 0; tcgen05." text "; }" ::"r"(first + SUMS), "l"(a), "l"(b),              \
        "r"(job->shape), "r"(first + A_CELLS), "r"(first + METADATA), "r"(base + SCALES_A), "r"(base + SCALES_B),     \
        "r"(job->accumulates), "l"(job->zero_columns), "r"(off[0]), "r"(off[1]), "r"(off[2]), "r"(off[3]),            \
        "r"(off[4]), "r"(off[5]), "r"(off[6]), "r"(off[7]));

__device__ void fill_cells(unsigned base, const BlockImage& image) {
  for (int column = 0; column < COLUMNS; ++column) STORE(base + own_lanes() + column, image.cells[threadIdx.x][column]);
  WAIT_FOR_STORES();
}

__device__ void dump_cells(unsigned base, BlockImage& image) {
  for (int column = 0; column < COLUMNS; ++column) LOAD(image.cells[threadIdx.x][column], base + own_lanes() + column);
  WAIT_FOR_LOADS();
}

template <bool Pair>
__global__ void operate(Job* job) {
  extern __shared__ __align__(1024) uint4 tiles[];
  __shared__ uint64_t done;
  __shared__ unsigned base;
  BlockImage& image = job->blocks[blockIdx.x];
  if (threadIdx.x < 32) {
    if (Pair) ALLOCATE(2, &base, 512); else ALLOCATE(1, &base, 512);
  }
  if (threadIdx.x == 0) MBARRIER_INIT(&done, 1);
  for (int i = threadIdx.x; i < TILE_BYTES / 16; i += 128) tiles[i] = reinterpret_cast<uint4*>(image.tiles)[i];
  PROXY_FENCE();
  fenced_cluster_sync();
  fill_cells(base, image);
  fenced_cluster_sync();
  if (threadIdx.x == 0 && blockIdx.x == 0) {
    const uint64_t start = (address(tiles) & 0x3ffff) >> 4, a = job->a + start, b = job->b + start;
    const unsigned first = base + (job->lane << 16), *off = job->disabled;
    int form = 0;
    if (Pair) {
      PAIR_FORMS(ISSUE)
      COMMIT_TO(&done, 3);
    } else {
      SINGLE_FORMS(ISSUE)
      COMMIT(1, &done);
    }
  }
  MBARRIER_WAIT(&done, 0);
  FENCE_AFTER();
  dump_cells(base, image);
  fenced_cluster_sync();
  if (threadIdx.x < 32) {
    if (Pair) FREE(2, base, 512); else FREE(1, base, 512);
  }
}

#define EIGHT "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define TRANSFERS(X) X("32x32b.x8", "") X("16x64b.x8", "") X("16x128b.x4", "") X("16x256b.x2", "") X("16x32bx2.x8", ", 20")
#define BOTH(c, r) c(r[0]), c(r[1]), c(r[2]), c(r[3]), c(r[4]), c(r[5]), c(r[6]), c(r[7])
#define IN(r) "r"(r)
#define OUT(r) "=r"(r)
#define MOVE_AS(shape, second_half, pack, unpack)                                                                    \
  if (job->form == form++) {                                                                                         \
    PTX("tcgen05.ld.sync.aligned." shape pack ".b32 " EIGHT ", [%8]" second_half ";" : BOTH(OUT, r) : "r"(first + 3)); \
    WAIT_FOR_LOADS();                                                                                                \
    PTX("tcgen05.st.sync.aligned." shape unpack ".b32 [%8]" second_half ", " EIGHT ";" ::BOTH(IN, r), "r"(first + 103)); \
  }
#define MOVE(shape, second_half) MOVE_AS(shape, second_half, "", "") MOVE_AS(shape, second_half, ".pack::16b", ".unpack::16b")

// Loads from column 3, and stores the same to column 103.
__global__ void transfer(Job* job) {
  __shared__ unsigned base;
  if (threadIdx.x < 32) ALLOCATE(1, &base, 512);
  __syncthreads();
  fill_cells(base, job->blocks[0]);
  const unsigned first = base + own_lanes() + (job->lane << 16);
  unsigned r[8] = {};
  int form = 0;
  TRANSFERS(MOVE)
  WAIT_FOR_STORES();
  for (int i = 0; i < 8; ++i) job->registers[threadIdx.x][i] = r[i];
  dump_cells(base, job->blocks[0]);
  __syncthreads();
  if (threadIdx.x < 32) FREE(1, base, 512);
}

Random dice{1};
Job job, expected, *on_device;
int wrong;

void start_job(int form) {
  job = {form};
  for (BlockImage& image : job.blocks) {
    for (auto& lane : image.cells) for (uint32_t& cell : lane) cell = dice.bits();
  }
}

void finish_job(const std::string& name, void (*kernel)(Job*), unsigned blocks) {
  cudaMemcpy(on_device, &job, sizeof job, cudaMemcpyHostToDevice);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, TILE_BYTES);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {blocks, 1, 1};
  const cudaLaunchConfig_t shape{blocks, 128, TILE_BYTES, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&shape, kernel, on_device);
  const cudaError_t status = cudaMemcpy(&job, on_device, sizeof job, cudaMemcpyDeviceToHost);
  if (status == cudaSuccess && std::memcmp(&job, &expected, sizeof job) == 0) return;
  std::printf("wrong: %s with descriptor %#x: %s\n", name.c_str(), job.shape, cudaGetErrorName(status));
  ++wrong;
}

int check_transfers() {
  for (int form = 0; form < 10; ++form) {
    start_job(form);
    const int shape = form / 2, step = form % 2 + 1;
    job.lane = shape == 0 ? 0 : dice.pick({0, 16});
    expected = job;
    for (int thread = 0; thread < 128; ++thread) {
      for (int i = 0, t = thread % 32; i < 8; ++i) {
        const int lanes[] = {t, t / 4 + t % 2 * 8, t / 4 + i % 2 * 8, t / 4 + i / 2 % 2 * 8, t % 16};
        const int columns[] = {i, 2 * i + t / 2 % 2, i / 2 * 4 + t % 4, i / 4 * 8 + t % 4 * 2 + i % 2, i};
        uint32_t* cell = expected.blocks[0].cells[thread - t + job.lane + lanes[shape]] + 3 + step * columns[shape];
        if (shape == 4) cell += t / 16 * 20;
        expected.registers[thread][i] = step == 1 ? cell[0] : (cell[0] & 0xffff) | cell[1] << 16;
        for (int part = 0; part < step; ++part) cell[100 + part] = step == 1 ? cell[0] : cell[part] & 0xffff;
      }
    }
    finish_job("transfer " + std::to_string(form), transfer, 1);
  }
  return 10;
}

struct Type {
  int number, exponent_bits, mantissa_bits;  // an integer has no exponent

  int bits() const { return 1 + exponent_bits + mantissa_bits; }
  double any() const {
    if (exponent_bits == 0) return dice.between(0, 255) - (number == 1 ? 128 : 0);
    return dice.pick({0.0, 0.5, 1.0, 1.5, 2.0, 3.0}) * dice.pick({1, -1});
  }
  uint32_t encode(double value) const {
    if (exponent_bits == 0 || value == 0) return int(value) & ((1ULL << bits()) - 1);
    const int bias = (1 << (exponent_bits - 1)) - 1, exponent = std::max(std::ilogb(value), 1 - bias);
    const uint32_t significand = std::ldexp(std::fabs(value), mantissa_bits - exponent);
    return uint32_t(value < 0) << (bits() - 1) | (((exponent + bias - 1) << mantissa_bits) + significand);
  }
};
constexpr Type F16{0, 5, 10}, BF16{1, 8, 7}, TF32{2, 8, 23}, F32{1, 8, 23}, S32{2, 0, 31}, U8{0, 0, 7}, S8{1, 0, 7};
constexpr Type E4M3{0, 4, 3}, E5M2{1, 5, 2}, E2M3{3, 2, 3}, E3M2{4, 3, 2}, E2M1{5, 2, 1}, NIBBLE{1, 2, 1};

void put_bits(void* bytes, int first, int count, uint32_t value) {
  for (int bit = first; bit < first + count; ++bit, value >>= 1) {
    uint8_t& byte = static_cast<uint8_t*>(bytes)[bit / 8];
    byte = (byte & ~(1 << bit % 8)) | (value & 1) << bit % 8;
  }
}

// A matrix in shared memory: rows of `span` bytes, in bricks that lie side by side.
struct Tile {
  int start, container, rows, row_bits, span, brick_rows;
  bool transposed;

  Tile(int start_, int container_, int outer, int inner, bool transposed_)
      : start(start_), container(container_), rows(transposed_ ? inner : outer),
        row_bits((transposed_ ? outer : inner) * container), transposed(transposed_) {
    const bool in_pairs = transposed && container == 32;
    span = in_pairs ? 128 : dice.pick({16, 32, 64, 128});
    brick_rows = in_pairs ? 4 : 8;
  }
  int beside() const { return brick_rows * span; }
  int below() const { return beside() * ((row_bits / 8 + span - 1) / span); }
  uint64_t descriptor() const {
    const bool swapped = transposed && span == 16;
    const uint64_t swizzle = brick_rows == 4 ? 1 : span == 128 ? 2 : span == 64 ? 4 : span == 32 ? 6 : 0;
    return start / 16 | uint64_t(swapped ? below() : beside()) / 16 << 16 |
           uint64_t(swapped ? beside() : below()) / 16 << 32 | 1ULL << 46 | swizzle << 61;
  }
  void put(BlockImage& image, int outer, int inner, int bits, uint32_t value) const {
    const int row = transposed ? inner : outer, along = transposed ? outer : inner, in_chunk = 128 / container;
    const int byte = along / in_chunk * 16;
    int chunk = start + row / brick_rows * below() + row % brick_rows * span + byte / span * beside() + byte % span;
    chunk ^= brick_rows == 4 ? chunk / 128 % 4 * 32 : chunk / 128 * 16 % span;
    put_bits(image.tiles + chunk, along % in_chunk * bits, bits, value);
  }
};

void expect_shift(int blocks) {
  for (int block = 0; block < blocks; ++block) {
    auto& cells = expected.blocks[block].cells;
    for (int lane = 0; lane < 127; ++lane) {
      if (lane % 32 != 31) std::memcpy(&cells[lane][A_CELLS], &cells[lane + 1][A_CELLS], 32);
    }
  }
}

void plan_copy(const std::string& text, int blocks) {
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  const int rows = std::atoi(text.c_str() + text.find('.', 3) + 1), bytes = has("256b") ? 32 : 16;
  const int bits = has("b6x16") ? 6 : has("b4x16") ? 4 : 8;
  const Tile tile(0, 8, rows, bytes, false);
  job.a = tile.descriptor();
  std::vector<uint8_t> values;
  for (int i = 0; i < blocks * rows * bytes; ++i) {
    values.push_back(dice.bits() % (1 << bits));
    tile.put(job.blocks[i / bytes / rows], i / bytes % rows, i % bytes, bits, values[i]);
  }
  expected = job;
  for (int i = 0; i < blocks * 128 * bytes; ++i) {
    const int block = i / bytes / 128, lane = i / bytes % 128;
    const int row = rows == 4 ? lane / 32 : has("01_23") ? lane / 64 * 32 + lane % 32 : lane % rows;
    if (rows == 4 && lane % 32 != 0) continue;
    const uint8_t value = values[(block * rows + row) * bytes + i % bytes];
    put_bits(&expected.blocks[block].cells[lane][A_CELLS], i % bytes * 8, 8, bits == 4 ? value << 2 : value);
  }
}

void plan_product(const std::string& text, int blocks) {
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  const bool sparse = has(".sp"), stationary = has(".ws"), in_cells = has("[%4]"), nibbles = has("mxf4");
  const int scales = has("mxf4nvf4") ? 4 : nibbles ? 2 : has("mxf8") ? 1 : 0;
  const auto any_type = [&] {
    if (has("f8f6f4")) return dice.pick({E4M3, E5M2, E2M3, E3M2, E2M1});
    return nibbles ? NIBBLE : has("tf32") ? TF32 : has("i8") ? dice.pick({U8, S8}) : dice.pick({F16, BF16});
  };
  const Type a = any_type(), b = a.bits() == 16 ? a : any_type();
  const bool may_be_half = scales == 0 && (has("f8f6f4") || a.mantissa_bits == 10) && !has("p, 2");
  const Type d = has("i8") ? S32 : may_be_half ? dice.pick({F16, F32}) : F32;
  const int container = nibbles ? 4 : std::max(a.bits(), 8), stored = 256 / container, depth = stored * (sparse ? 2 : 1);
  const bool all_lanes = has("ashift") || (scales != 0 && (blocks == 1 || sparse));
  const int rows = stationary ? dice.pick({32, 64, 128}) : all_lanes ? 128 : dice.pick({64, 128});
  const int n = stationary ? dice.pick({64, 128}) : dice.pick({32, 64, 96, 256});
  const bool half = rows == 64 && !stationary && (blocks == 1 || sparse);
  const int width = half ? n : n * rows / 128, negates = has("i8") ? 0 : dice.between(0, 3);
  const int shift = has("%9") ? dice.between(0, 16) : 0;
  const Tile tile_a(0, container, rows, stored, !nibbles && !in_cells && dice.one_in(2));
  const Tile tile_b(TILE_B, container, n / blocks + shift, depth, !nibbles && !has("%9") && dice.one_in(2));
  const int selector = sparse && container > 8 ? dice.between(0, 1) : 0;
  const int byte_a = scales ? dice.between(0, 3) / scales * scales : 0, byte_b = scales ? dice.between(0, 3) / scales * scales : 0;
  const bool powers = scales != 4 || dice.one_in(2);
  job.a = tile_a.descriptor();
  job.b = tile_b.descriptor();
  job.lane = half ? dice.pick({0, 16}) : 0;
  job.accumulates = !dice.one_in(4);
  job.shape = selector | sparse << 2 | (scales ? byte_b : d.number) << 4 | a.number << 7 | b.number << 10 | negates << 13 |
              tile_a.transposed << 15 | tile_b.transposed << 16 | n / 8 << 17 | (scales && powers) << 23 |
              rows * blocks / 16 << 24 | byte_a << 29;
  if (has("%10")) for (unsigned& word : job.disabled) word = dice.bits();
  // The manual's last example: spans of 4 used columns and 3 unused, from these places.
  const int into_spans[] = {4, 5, 2, 1};
  if (has("%9")) job.zero_columns = 0x01020100 | 3ULL << 32 | 1ULL << 39 | 2ULL << 40 | 3ULL << 48 | uint64_t(shift) << 56;

  const auto any_scale = [&](uint32_t& cell, int byte) {
    const double scale = powers ? dice.pick({0.5, 1.0, 2.0}) : dice.pick({0.5, 1.5, 2.0});
    put_bits(&cell, 8 * byte, 8, powers ? 127 + std::ilogb(scale) : E4M3.encode(scale));
    return scale;
  };
  std::vector<std::vector<double>> of_b(n + shift);
  for (int column = 0; column < n + shift; ++column) {
    const int block = blocks == 1 ? 0 : column / (n / 2);
    for (int k = 0; k < depth; ++k) {
      of_b[column].push_back(b.any());
      tile_b.put(job.blocks[block], column - block * n / 2, k, b.bits(), b.encode(of_b[column][k]));
    }
  }
  struct Sum {
    int block, lane, column;
    double value;
  };
  std::vector<Sum> sums;
  for (int block = 0; block < blocks; ++block) {
    BlockImage& image = job.blocks[block];
    std::vector<double> in_tile(rows * stored);
    for (int i = 0; i < rows * stored; ++i) tile_a.put(image, i / stored, i % stored, a.bits(), a.encode(in_tile[i] = a.any()));
    // Each lane has its own row of A in tensor memory, and each quarter its own scales of B.
    std::vector<double> scales_b(width * 4, 1);
    for (int lane = 0; lane < 128; ++lane) {
      for (int i = 0; lane % 32 == 0 && i < width * scales; ++i)
        scales_b[i] = any_scale(image.cells[lane + i / scales % 32][SCALES_B + i / scales / 32], byte_b + i % scales);
      if (half && lane % 32 / 16 * 16 != job.lane) continue;
      const int row = half ? lane / 32 * 16 + lane % 16 : lane % rows, first_column = half ? 0 : lane / rows * width;
      std::vector<double> of_a(depth), scales_a(4, 1);
      for (int i = 0; i < scales; ++i) scales_a[i] = any_scale(image.cells[lane][SCALES_A + row / 32], byte_a + i);
      const int in_group = container == 32 ? 1 : container == 4 ? 4 : 2;
      for (int k = 0, code = 0; k < stored; ++k) {
        const double value = in_cells ? a.any() : in_tile[row * stored + k];
        put_bits(&image.cells[lane][A_CELLS], k * container, container, a.encode(value) << (container - a.bits() == 4 ? 2 : 0));
        const int group = k / in_group, member = k % in_group;
        if (sparse && member == 0) {
          code = container == 32 ? dice.pick({4, 14}) : dice.pick({4, 8, 12, 9, 13, 14});
          if (container <= 8) put_bits(&image.cells[lane][METADATA], 4 * group, 4, code);
          else put_bits(&image.cells[lane / 16 * 16 + group / 4 * 8 + lane % 8][METADATA + selector], lane / 8 % 2 * 16 + group % 4 * 4, 4, code);
        }
        const int place = container == 32 ? code == 14 : container == 4 ? (code >> member / 2 * 2 & 3) * 2 + member % 2 : code >> member * 2 & 3;
        of_a[sparse ? 2 * in_group * group + place : k] = value;
      }
      for (int column = 0; column < width; ++column) {
        const double before = dice.between(-8, 8);
        image.cells[lane][SUMS + column] = d.encode(before);
        double sum = 0;
        for (int k = 0; k < depth; ++k) {
          const int scale = k * scales / depth;
          sum += of_a[k] * scales_a[scale] * of_b[first_column + column + shift][k] * scales_b[column * scales + scale];
        }
        if (has("%9") && (into_spans[first_column / width] + column) % 7 >= 4) sum = 0;
        sum = (negates == 1 || negates == 2 ? -sum : sum) + job.accumulates * before / (has("p, 2") ? 4 : 1);
        if ((job.disabled[4 * block + lane / 32] >> lane % 32 & 1) == 0) sums.push_back({block, lane, column, sum});
      }
    }
  }
  expected = job;
  for (const Sum& sum : sums) expected.blocks[sum.block].cells[sum.lane][SUMS + sum.column] = d.encode(sum.value);
  if (has("ashift")) expect_shift(blocks);
}

int check_operations(const std::vector<std::string>& forms, int blocks, int rounds) {
  int count = 0;
  for (size_t form = 0; form < forms.size(); ++form) {
    const std::string& text = forms[form];
    for (int round = 0; round < (text[0] == 'm' ? rounds : 1); ++round, ++count) {
      start_job(form);
      if (text[0] == 'm') plan_product(text, blocks);
      if (text[0] == 'c') plan_copy(text, blocks);
      if (text[0] == 's') expected = job, expect_shift(blocks);
      finish_job(text, blocks == 2 ? operate<true> : operate<false>, blocks);
    }
  }
  return count;
}

int main(int argc, char** argv) {
  const std::string section = argv[1];
  const int rounds = argc > 2 ? std::atoi(argv[2]) : 4;
  cudaMalloc(&on_device, sizeof job);
  int count = 0;
  if (section == "transfers") count = check_transfers();
  if (section == "single") count = check_operations({SINGLE_FORMS(QUOTE)}, 1, rounds);
  if (section == "pairs") count = check_operations({PAIR_FORMS(QUOTE)}, 2, rounds);
  cudaFree(on_device);
  std::printf("%d of %d wrong\n", wrong, count);
}
