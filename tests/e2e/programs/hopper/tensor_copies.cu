// flags: -gencode arch=compute_90a,code=compute_90a -lcuda
// Tensor maps and their copies, on seeded cases. Usage: tensor_copies SECTION [FIRST CASE [verbose]].
// Each line has a case, the bytes that its mbarrier was told of, and a hash of the memory that it wrote. A case that
// faults ends the context, so the program starts itself again at the next.
#include <cuda.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "random.h"

constexpr int SHARED_BYTES = 16 << 10, GLOBAL_BYTES = 120 << 10;
constexpr int ELEMENT_BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4, 1, 1, 1, 1};

enum Operation { kLoad, kStore, kAdd, kMin, kMax, kInc, kDec, kAnd, kOr, kXor };
enum Field { kNoField, kAddress, kRank, kBox, kSize, kStride, kStep, kType, kInterleave, kSwizzle, kFill };

struct Copy {
  int operation, rank, im2col, shared_offset;
  int at[5];
  unsigned short offsets[3];
  int field;  // that the kernel replaces first
  uint64_t value;
};

#define OPERANDS                                                                                                    \
  ::"r"(tile), "l"(map), "r"(barrier), "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), "r"(c.at[3]), "r"(c.at[4]),        \
      "h"(c.offsets[0]), "h"(c.offsets[1]), "h"(c.offsets[2])                                                       \
      : "memory"
#define AT1 " [%1, {%3}]"
#define AT2 " [%1, {%3, %4}]"
#define AT3 " [%1, {%3, %4, %5}]"
#define AT4 " [%1, {%3, %4, %5, %6}]"
#define AT5 " [%1, {%3, %4, %5, %6, %7}]"
#define LOAD(n, mode, more)                                                                                         \
  if (c.rank == n)                                                                                                  \
  asm volatile("cp.async.bulk.prefetch.tensor." #n "d.L2.global" mode AT##n more ";"                                \
               "cp.async.bulk.tensor." #n "d.shared::cluster.global" mode ".mbarrier::complete_tx::bytes [%0]," AT##n \
               ", [%2]" more ";" OPERANDS)
#define STORE(n, mode) \
  if (c.rank == n) asm volatile("cp.async.bulk.tensor." #n "d.global.shared::cta" mode ".bulk_group" AT##n ", [%0];" OPERANDS)
#define REDUCE(which, name) \
  if (c.operation == which) \
  asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta." name ".tile.bulk_group" AT2 ", [%0];" OPERANDS)
#define REPLACE(which, name, operands)                                                                       \
  if (c.field == which)                                                                                      \
  asm volatile("tensormap.replace.tile." name " [%0], " operands ";" ::"l"(map), "l"(c.value), "r"(unsigned(c.value)) \
               : "memory")

__device__ void replace(const CUtensorMap* map, const Copy& c) {
  REPLACE(kAddress, "global_address.global.b1024.b64", "%1");
  REPLACE(kRank, "rank.global.b1024.b32", "%2");
  REPLACE(kBox, "box_dim.global.b1024.b32", "1, %2");
  REPLACE(kSize, "global_dim.global.b1024.b32", "0, %2");
  REPLACE(kStride, "global_stride.global.b1024.b64", "0, %1");
  REPLACE(kStep, "element_stride.global.b1024.b32", "1, %2");
#define CONSTANT(which, name, n) if (c.value == n) REPLACE(which, name ".global.b1024.b32", #n)
#define FOUR(which, name, a, b, c, d) CONSTANT(which, name, a); CONSTANT(which, name, b); CONSTANT(which, name, c); CONSTANT(which, name, d)
  FOUR(kType, "elemtype", 0, 1, 2, 3);
  FOUR(kType, "elemtype", 4, 5, 6, 7);
  FOUR(kType, "elemtype", 8, 9, 10, 11);
  CONSTANT(kType, "elemtype", 12);
  FOUR(kSwizzle, "swizzle_mode", 0, 1, 2, 3);
  CONSTANT(kInterleave, "interleave_layout", 1);
  CONSTANT(kFill, "fill_mode", 1);
  asm volatile("fence.proxy.tensormap::generic.release.gpu;"
               "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

__device__ bool phase_has_ended(unsigned barrier) {
  unsigned ended;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
               : "=r"(ended) : "r"(barrier) : "memory");
  return ended;
}

// Polls until the copy has surely ended, and then expects its bytes a few at a time until the phase completes.
__device__ int count_bytes(unsigned barrier) {
  for (int i = 0; i < 20 && !phase_has_ended(barrier); ++i) __nanosleep(50000);
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
  for (int bytes = 0; bytes <= SHARED_BYTES; bytes += 2) {
    if (phase_has_ended(barrier)) return bytes;
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], 2;" ::"r"(barrier) : "memory");
  }
  return -1;
}

__global__ void copy(const CUtensorMap* map, Copy c, uint4* image, int* bytes) {
  __shared__ alignas(1024) uint4 shared[SHARED_BYTES / 16];
  __shared__ uint64_t full;
  const unsigned tile = __cvta_generic_to_shared(shared) + c.shared_offset, barrier = __cvta_generic_to_shared(&full);
  for (int i = threadIdx.x; i < SHARED_BYTES / 16; i += blockDim.x) shared[i] = image[i];
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    if (c.field != kNoField) replace(map, c);
    if (c.operation == kLoad && c.im2col) {
      LOAD(3, ".im2col", ", {%8}");
      LOAD(4, ".im2col", ", {%8, %9}");
      LOAD(5, ".im2col", ", {%8, %9, %10}");
    } else if (c.operation == kLoad) {
      LOAD(1, "", ""); LOAD(2, "", ""); LOAD(3, ".tile", ""); LOAD(4, "", ""); LOAD(5, "", "");
    } else if (c.operation == kStore && c.im2col) {
      STORE(3, ".im2col_no_offs"); STORE(4, ".im2col_no_offs"); STORE(5, ".im2col_no_offs");
    } else if (c.operation == kStore) {
      STORE(1, ""); STORE(2, ""); STORE(3, ".tile"); STORE(4, ""); STORE(5, "");
    }
    REDUCE(kAdd, "add"); REDUCE(kMin, "min"); REDUCE(kMax, "max"); REDUCE(kInc, "inc");
    REDUCE(kDec, "dec"); REDUCE(kAnd, "and"); REDUCE(kOr, "or"); REDUCE(kXor, "xor");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    *bytes = c.operation == kLoad ? count_bytes(barrier) : 0;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < SHARED_BYTES / 16; i += blockDim.x) image[i] = shared[i];
}

struct Case {
  int type = 1, rank = 2, im2col = 0, interleave = 0, swizzle = 0, promotion = 0, fill = 0, offset = 0;
  cuuint64_t sizes[6] = {64, 8, 2, 2, 2, 2}, strides[5] = {128, 1024, 2048, 4096, 8192};
  cuuint32_t box[6] = {16, 4, 1, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1};  // of im2col, channels and pixels
  int lower[3] = {}, upper[3] = {};
  bool has_numbers = false;  // otherwise each two bytes hold their own index
  Copy copy = {kLoad, 2};

  CUresult encode(CUtensorMap* map, char* global) const {
    const auto t = CUtensorMapDataType(type);
    const auto i = CUtensorMapInterleave(interleave);
    const auto s = CUtensorMapSwizzle(swizzle);
    const auto p = CUtensorMapL2promotion(promotion);
    const auto f = CUtensorMapFloatOOBfill(fill);
    if (!im2col) return cuTensorMapEncodeTiled(map, t, rank, global + offset, sizes, strides, box, steps, i, s, p, f);
    return cuTensorMapEncodeIm2col(map, t, rank, global + offset, sizes, strides, lower, upper, box[0], box[1], steps, i, s, p, f);
  }

  void print() const {
    const auto list = [](const char* name, const auto* values, int count) {
      for (int i = 0; i < count; ++i) printf("%s%lld", i ? "," : name, static_cast<long long>(values[i]));
    };
    printf("op %d type %d il %d sw %d fill %d", copy.operation, type, interleave, swizzle, fill);
    list(" sizes ", sizes, rank), list(" strides ", strides, rank - 1), list(" box ", box, im2col ? 2 : rank);
    list(" steps ", steps, rank), list(" at ", copy.at, copy.rank);
    if (im2col) list(" lower ", lower, rank - 2), list(" upper ", upper, rank - 2), list(" offsets ", copy.offsets, rank - 2);
    printf(" to %d", copy.shared_offset);
    if (copy.field) printf(" field %d=%d", copy.field, int(copy.value));
  }
};

Case random_tile(Random& random, int operation, int interleave) {
  Case c;
  c.type = random.between(0, 9), c.interleave = interleave;
  c.rank = c.copy.rank = random.between(interleave ? 3 : 1, 5);
  c.swizzle = interleave == 2 ? 1 : random.between(0, 3);
  c.fill = c.type >= 6 && random.one_in(2);
  c.copy.operation = operation, c.copy.shared_offset = random.one_in(3) ? 128 * random.between(0, 7) : 0;
  const int size = ELEMENT_BYTES[c.type], unit = 16 / size, before = operation == kLoad ? -1 : 0;
  const int units = c.swizzle == 0 ? random.between(1, 6) : random.one_in(4) ? random.between(1, 1 << c.swizzle) : 1 << c.swizzle;
  c.box[0] = units * unit, c.sizes[0] = random.between(unit, 9 * unit), c.copy.at[0] = unit * random.between(before, 2);
  if (interleave) c.box[0] = unit * (c.type == 0 ? 1 : random.between(1, 2)), c.sizes[0] = random.between(3, 9), c.copy.at[0] = random.between(before, 2);
  if (random.one_in(6)) c.steps[0] = random.between(2, 3);
  uint64_t stride = interleave ? c.sizes[0] * 16 * interleave : (c.sizes[0] * size + 31) / 16 * 16;
  for (int i = 1; i < c.rank; ++i) {
    c.strides[i - 1] = stride;
    c.sizes[i] = random.between(2, i == 1 ? 9 : 3), c.box[i] = random.between(1, i == 1 ? 6 : 2);
    c.steps[i] = random.one_in(4) ? random.between(2, 3) : 1;
    c.copy.at[i] = random.one_in(2) ? 0 : random.between(before, c.sizes[i] - 1);
    stride *= c.sizes[i];
  }
  return c;
}

Case random_im2col(Random& random, int operation, int interleave) {
  Case c = random_tile(random, operation, interleave);
  c.im2col = c.copy.im2col = 1;
  c.rank = c.copy.rank = random.between(3, 5);
  c.box[1] = random.between(1, 40), c.steps[0] = 1;
  uint64_t stride = interleave ? c.sizes[0] * 16 * interleave : (c.sizes[0] * ELEMENT_BYTES[c.type] + 31) / 16 * 16;
  for (int i = 1; i < c.rank; ++i) {
    c.strides[i - 1] = stride;
    stride *= c.sizes[i] = random.between(3, 4);
    c.steps[i] = random.one_in(4) ? 2 : 1, c.copy.at[i] = random.between(0, 1);
  }
  if (interleave) c.copy.at[0] = 0, c.steps[0] = random.between(1, 2);
  for (int i = 0; i < c.rank - 2; ++i) {
    const int dimension = interleave ? i : i + 1, loads = operation == kLoad;
    c.lower[i] = random.between(loads ? -2 : 0, 1), c.upper[i] = random.between(-1, loads);
    c.copy.at[dimension] = random.between(c.lower[i], c.sizes[dimension] - 1 + c.upper[i]);
    c.copy.offsets[i] = loads ? random.between(0, 2) : 0;
  }
  return c;
}

Case of_type(int type, int operation) {
  Case c;
  c.type = type, c.copy.operation = operation, c.has_numbers = true;
  c.box[0] = 128 / ELEMENT_BYTES[type], c.sizes[0] = c.box[0], c.box[1] = c.sizes[1] = 32;
  return c;
}

std::vector<Case> cases_of(const std::string& section) {
  Random random{hash(section.data(), section.size())};
  std::vector<Case> cases;
  const auto add = [&](auto change) { change(cases.emplace_back()); };
  for (int i = 0; i < 120; ++i) {
    if (section == "tiles") cases.push_back(random_tile(random, i % 3 == 2, 0));
    if (section == "interleaved" && i < 36) cases.push_back(random_tile(random, i % 3 == 2, 1 + i % 2));
    if (section == "im2col" && i < 60) cases.push_back(random_im2col(random, i % 3 == 2, 0));
    if (section == "interleaved_im2col" && i < 24) cases.push_back(random_im2col(random, i % 3 == 2, 1 + i % 2));
  }
  for (int type = 0; type <= 12; ++type) {
    for (int operation = kLoad; operation <= kXor; ++operation) {
      if (section == (operation <= kStore ? "types" : "reduce" + std::to_string(operation - kAdd))) cases.push_back(of_type(type, operation));
    }
    if (section == "types" && type >= 6) add([&](Case& c) { c = of_type(type, kLoad), c.fill = 1, c.copy.at[1] = 30; });
    if (section == "replace") add([&](Case& c) { c = of_type(7, kLoad), c.fill = type >= 6, c.box[0] = c.sizes[0] = 16, c.copy.at[1] = 1, c.copy.field = kType, c.copy.value = type; });
  }
  if (section == "replace") {
    const int changes[][2] = {{kAddress, 256}, {kRank, 0},    {kBox, 7},     {kSize, 8},    {kStride, 256}, {kStep, 2},
                              {kSwizzle, 0},   {kSwizzle, 1}, {kSwizzle, 2}, {kSwizzle, 3}, {kFill, 1},     {kSize, 0}};
    for (const auto& change : changes) {
      add([&](Case& c) { c.type = 6, c.copy.at[1] = 5, c.copy.field = change[0], c.copy.value = change[1], c.copy.rank = change[0] == kRank ? 1 : 2; });
    }
    add([](Case& c) { c.rank = c.copy.rank = 3, c.box[0] = 8, c.copy.field = kInterleave, c.copy.value = 1; });
  }
  if (section == "faults") {
    add([](Case& c) { c.copy.shared_offset = 16; });
    add([](Case& c) { c.copy.shared_offset = 64, c.copy.operation = kStore; });
    add([](Case& c) { c.copy.at[0] = 3; });
    add([](Case& c) { c.copy.at[0] = 4, c.copy.operation = kStore; });
    add([](Case& c) { c.copy.at[0] = -8, c.copy.operation = kStore; });
    add([](Case& c) { c.copy.at[1] = -1, c.copy.operation = kStore; });
    add([](Case& c) { c.copy.at[1] = -1, c.copy.operation = kAdd, c.type = 6; });
    add([](Case& c) { c.copy.rank = 3; });
    add([](Case& c) { c.copy.rank = 1; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.copy.im2col = 1; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.im2col = 1; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.im2col = c.copy.im2col = 1, c.copy.at[1] = -1; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.im2col = c.copy.im2col = 1, c.copy.at[1] = 8; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.im2col = c.copy.im2col = 1, c.lower[0] = -1, c.copy.operation = kStore; });
    add([](Case& c) { c.rank = c.copy.rank = 3, c.im2col = c.copy.im2col = 1, c.upper[0] = 1, c.copy.operation = kStore; });
  }
  return cases;
}

// The status of each encoder, as one argument at a time goes through its edges.
void try_arguments(char* global) {
  setbuf(stdout, nullptr);
  for (int kind = 0; kind < 6; ++kind) {
    Case good;
    good.im2col = kind / 3, good.interleave = kind % 3, good.swizzle = kind % 3 == 2, good.rank = 4;
    const auto sweep = [&](const char* name, std::initializer_list<long long> values, auto change) {
      printf("%s il %d %s:", good.im2col ? "im2col" : "tiled", good.interleave, name);
      for (const long long value : values) {
        Case c = good;
        change(c, value);
        CUtensorMap map;
        printf(" %lld=%d", value, c.encode(&map, global));
      }
      printf("\n");
    };
#define SWEEP(statement, ...) sweep(#statement, {__VA_ARGS__}, [&](Case& c, long long v) { statement; })
    SWEEP(c.type = v, 0, 8, 12, 13, 14, 15, 16);
    SWEEP(c.rank = v, 0, 1, 2, 3, 5, 6);
    SWEEP(c.offset = v, 8, 16, 32);
    SWEEP(c.sizes[0] = v, 0, 1, 65, 1ll << 32, (1ll << 32) + 1);
    SWEEP(c.sizes[3] = v, 0, 1ll << 32, (1ll << 32) + 1);
    SWEEP(c.strides[1] = v, 0, 8, 16, 32, (1ll << 40) - 32, 1ll << 40);
    SWEEP(c.box[0] = v, 0, 1, 4, 8, 12, 24, 256, 264);
    SWEEP(c.box[1] = v, 0, 256, 257, 1024, 1025);
    SWEEP((c.box[0] = 256, c.box[1] = 228, c.box[2] = v), 1, 2, 3, 256);
    SWEEP((c.box[0] = 256, c.box[1] = v), 454, 455, 456, 457, 512, 1024);
    SWEEP((c.box[1] = 256, c.box[2] = v), 28, 29, 57, 58, 256);
    SWEEP((c.box[1] = 256, c.box[2] = v, c.steps[1] = 2), 28, 29, 57, 58, 256);
    SWEEP((c.box[0] = 256, c.box[1] = 228, c.box[2] = v, c.steps[2] = 2), 4, 5, 6);
    SWEEP((c.box[0] = 256, c.box[1] = 256, c.box[2] = 256, c.steps[3] = v), 1, 2);
    SWEEP(c.steps[0] = v, 0, 8, 9);
    SWEEP(c.steps[3] = v, 0, 8, 9);
    SWEEP(c.interleave = v, 3);
    SWEEP(c.swizzle = v, 0, 1, 2, 3, 4, 5, 6, 7);
    SWEEP((c.swizzle = 1, c.box[0] = v), 8, 16, 24);
    SWEEP((c.swizzle = 3, c.box[0] = v), 64, 72);
    SWEEP(c.promotion = v, 3, 4);
    SWEEP((c.fill = 1, c.type = v), 0, 5, 6, 12);
    SWEEP((c.fill = v, c.type = 6), 2);
    if (!good.im2col) continue;
    SWEEP(c.lower[0] = v, -129, -128, 7, 8, 9, 63, 64);
    SWEEP(c.upper[1] = v, -8, -7, -3, -2, -1, 127, 128);
    SWEEP((c.rank = 3, c.lower[0] = v), -32769, -32768);
    SWEEP((c.rank = 5, c.upper[2] = v), 15, 16);
  }
}

// Each may crash the driver, so it is a run of its own.
void try_pointer(char* global, int which) {
  alignas(64) char room[256];
  const auto at = [&](int offset) { return reinterpret_cast<CUtensorMap*>(room + offset); };
  Case c;
  c.encode(at(0), global);
  if (which < 3) printf("map at %d: %d\n", 8 << which, c.encode(at(8 << which), global));
  if (which == 3) printf("null map: %d\n", c.encode(nullptr, global));
  if (which == 4) printf("null tensor: %d\n", c.encode(at(0), nullptr));
  if (which == 5) printf("replace misaligned: %d\n", cuTensorMapReplaceAddress(at(0), global + 8));
  if (which == 6) printf("replace with null: %d\n", cuTensorMapReplaceAddress(at(0), nullptr));
  if (which == 7) printf("replace in null: %d\n", cuTensorMapReplaceAddress(nullptr, global));
  if (which == 8) {
    printf("rank 1 with no strides: %d\n",
           cuTensorMapEncodeTiled(at(0), CUtensorMapDataType(1), 1, global, c.sizes, nullptr, c.box, c.steps, {}, {}, {}, {}));
  }
}

// Any bits, but often with the least or the greatest exponent of one type or another.
uint16_t random_half_word(Random& random) {
  const uint16_t bits = random.bits();
  return bits & random.pick({0xffff, 0xffff, 0xffff, 0x807f, 0x80ff, 0x8000, 0xf000, 0x0003}) | (random.one_in(16) ? 0x7f80 : 0);
}

// As runs of consecutive or of equal values.
void print_changes(const std::vector<uint16_t>& before, const std::vector<uint16_t>& after) {
  for (size_t i = 0, end; i < after.size(); i = end) {
    end = i + 1;
    if (before[i] == after[i]) continue;
    const int step = end < after.size() && after[end] == after[i] + 1;
    while (end < after.size() && before[end] != after[end] && after[end] == after[end - 1] + step) ++end;
    printf(" %zu:%x%c%zu", 2 * i, after[i], step ? '+' : '*', 2 * (end - i));
  }
}

int main(int argc, char** argv) {
  const std::string section = argv[1];
  char* global;
  uint4* image;
  int* bytes;
  CUtensorMap* map_on_device;
  cudaMalloc(&global, GLOBAL_BYTES), cudaMalloc(&image, SHARED_BYTES), cudaMalloc(&bytes, 4), cudaMalloc(&map_on_device, 128);
  if (section == "arguments") try_arguments(global);
  if (section == "pointer") try_pointer(global, atoi(argv[2]));
  const std::vector<Case> cases = cases_of(section);
  for (size_t index = argc > 2 ? atoi(argv[2]) : 0; index < cases.size(); ++index) {
    Case c = cases[index];
    c.print();
    CUtensorMap map;
    if (const CUresult status = c.encode(&map, global + 512)) {
      printf(": refused with %d\n", status);
      continue;
    }
    cuTensorMapReplaceAddress(&map, global);
    Random random{index};
    std::vector<uint16_t> tensor(GLOBAL_BYTES / 2), tile(SHARED_BYTES / 2);
    for (size_t i = 0; i < tensor.size(); ++i) tensor[i] = c.has_numbers && i < 4096 ? random_half_word(random) : i + 1;
    for (size_t i = 0; i < tile.size(); ++i) tile[i] = c.has_numbers ? random_half_word(random) : 0xe000 + i;
    cudaMemcpy(global, tensor.data(), GLOBAL_BYTES, cudaMemcpyHostToDevice);
    cudaMemcpy(image, tile.data(), SHARED_BYTES, cudaMemcpyHostToDevice);
    cudaMemcpy(map_on_device, &map, sizeof map, cudaMemcpyHostToDevice);
    if (c.copy.field == kAddress) c.copy.value += reinterpret_cast<uint64_t>(global);
    copy<<<1, 128>>>(map_on_device, c.copy, image, bytes);
    if (const cudaError_t status = cudaDeviceSynchronize()) {
      printf(": %s\n", cudaGetErrorName(status));
      fflush(stdout);
      execl(argv[0], argv[0], argv[1], std::to_string(index + 1).c_str(), argc > 3 ? argv[3] : nullptr, nullptr);
    }
    const bool loads = c.copy.operation == kLoad;
    std::vector<uint16_t> written(loads ? tile.size() : tensor.size());
    int count;
    cudaMemcpy(written.data(), loads ? static_cast<void*>(image) : global, 2 * written.size(), cudaMemcpyDeviceToHost);
    cudaMemcpy(&count, bytes, 4, cudaMemcpyDeviceToHost);
    printf(": %d bytes, %08x", count, hash(written.data(), 2 * written.size()));
    if (argc > 3) printf(" |"), print_changes(loads ? tile : tensor, written);
    printf("\n");
    fflush(stdout);
  }
  cudaFree(global), cudaFree(image), cudaFree(bytes), cudaFree(map_on_device);
}
