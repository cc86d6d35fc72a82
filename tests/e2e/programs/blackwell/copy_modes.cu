// flags: -gencode arch=compute_100a,code=compute_100a -lcuda
// Blackwell's modes, types and swizzles of bulk copies. Usage: copy_modes [arguments | FAULT].
// Prints what differs from the definitions in the PTX manual and in cuda.h. Nothing here was recorded on hardware.
#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "../hopper/random.h"

constexpr int kTileBytes = 10 << 10, kPitch = 256, kRows = 64;
constexpr unsigned char kUntouched = 0xee;
using Bytes = std::vector<unsigned char>;

unsigned char* tensor;
__managed__ unsigned char tile_image[kTileBytes];

enum Mode { kLoad, kStore, kGather, kScatter, kWide, kWide128, kMasked };

struct Copy {
  Mode mode;
  int bytes;  // that the mbarrier is told to expect
  int at[5];
  unsigned short halo, shift;
};

#define ISSUE(text)                                                                                                  \
  asm volatile("cp.async.bulk" text ";" ::"r"(shared), "l"(map), "r"(bar), "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), \
               "r"(c.at[3]), "r"(c.at[4]), "h"(c.halo), "h"(c.shift), "l"(global)                                    \
               : "memory")
#define LOADS ".shared::cta.global.mbarrier::complete_tx::bytes [%0], "
#define STORES ".global.shared::cta.bulk_group"

__global__ void copy(const CUtensorMap* map, Copy c, unsigned char* global) {
  __shared__ __align__(1024) unsigned char tile[kTileBytes];
  __shared__ unsigned long long barrier;
  const unsigned shared = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier);
  for (int i = threadIdx.x; i < kTileBytes; i += blockDim.x) tile[i] = tile_image[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar),
                 "r"(c.bytes));
    if (c.mode == kLoad) ISSUE(".tensor.2d" LOADS "[%1, {%3, %4}], [%2]");
    if (c.mode == kGather) ISSUE(".tensor.2d.tile::gather4" LOADS "[%1, {%3, %4, %5, %6, %7}], [%2]");
    if (c.mode == kWide) ISSUE(".tensor.4d.im2col::w" LOADS "[%1, {%3, %4, %5, %6}], [%2], {%8, %9}");
    if (c.mode == kWide128)
      ISSUE(
          ".tensor.3d.im2col::w::128.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], "
          "[%2], {%8, %9}");
    if (c.mode == kStore) ISSUE(".tensor.2d" STORES " [%1, {%3, %4}], [%0]");
    if (c.mode == kScatter) ISSUE(".tensor.2d.tile::scatter4" STORES " [%1, {%3, %4, %5, %6, %7}], [%0]");
    if (c.mode == kMasked) ISSUE(STORES ".cp_mask [%10], [%0], %3, %8");
    asm volatile(
        "{ .reg .pred p; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        "wait: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra wait; }" ::"r"(bar)
        : "memory");
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kTileBytes; i += blockDim.x) tile_image[i] = tile[i];
}

// To the padded 4-bit type, with a swizzle that moves 32 bytes at a time.
__global__ void change_map(CUtensorMap* map) {
  asm volatile(
      "tensormap.replace.tile.elemtype.global.b1024.b32 [%0], 14;"
      "tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [%0], 1;" ::"l"(map)
      : "memory");
}

CUtensorMap* map;
const cuuint32_t kSteps[] = {1, 1, 1, 1};
constexpr auto U8 = CU_TENSOR_MAP_DATA_TYPE_UINT8, B4 = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B,
               B4_PADDED = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, B6_PADDED = CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B;
constexpr auto PLAIN = CU_TENSOR_MAP_SWIZZLE_NONE, BY_64 = CU_TENSOR_MAP_SWIZZLE_64B,
               BY_128 = CU_TENSOR_MAP_SWIZZLE_128B, ATOM_32 = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
               FLIPPED = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B, ATOM_64 = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B;

CUresult tiled(CUtensorMapDataType type, cuuint64_t width, cuuint32_t box_width, cuuint32_t box_rows,
               CUtensorMapSwizzle swizzle, int offset = 0, cuuint64_t pitch = kPitch) {
  const cuuint64_t sizes[] = {width, kRows};
  const cuuint32_t box[] = {box_width, box_rows};
  return cuTensorMapEncodeTiled(map, type, 2, tensor + offset, sizes, &pitch, box, kSteps,
                                CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

// Pixels of 64 bytes: four images of 4 by 8, or one row of 200.
CUresult wide(int rank, int lower, int upper, cuuint32_t pixels, CUtensorMapIm2ColWideMode mode,
              CUtensorMapSwizzle swizzle = BY_64) {
  const cuuint64_t sizes[] = {64, rank == 4 ? 8u : 200u, rank == 4 ? 4u : 1u, 4},
                   strides[] = {64, rank == 4 ? 512u : 12800u, 2048};
  return cuTensorMapEncodeIm2colWide(map, U8, rank, tensor, sizes, strides, lower, upper, 64, pixels, kSteps,
                                     CU_TENSOR_MAP_INTERLEAVE_NONE, mode, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                     CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

// The manual's tables: for each line of 128 bytes, the chunk of the row that each place gets.
int chunk_at(CUtensorMapSwizzle swizzle, int line, int place) {
  static const char* const k64[] = {"01234567", "10325476", "23016745", "32107654"};
  static const char* const kAtom32[] = {"01234567", "23016745", "45670123", "67452301"};
  static const char* const kAtom64[] = {"01234567", "45670123"};
  if (swizzle == PLAIN) return place;
  if (swizzle == BY_128) return place ^ line % 8;
  return (swizzle == BY_64 ? k64[line % 4] : swizzle == ATOM_64 ? kAtom64[line % 2] : kAtom32[line % 4])[place] - '0';
}

// Where a byte of the swizzled tile would be without the swizzle.
int unswizzled(CUtensorMapSwizzle swizzle, int at) {
  const int flip = swizzle == FLIPPED && at / 128 % 2 == 1 ? 8 : 0;
  return at / 128 * 128 + chunk_at(swizzle, at / 128, at / 16 % 8) * 16 + (at % 16 ^ flip);
}

// `byte_at` gives each of the first `bytes` of the tile, as it would be without the swizzle.
void test_load(const char* name, Copy c, CUtensorMapSwizzle swizzle, int bytes,
               const std::function<int(int)>& byte_at) {
  std::memset(tile_image, kUntouched, kTileBytes);
  copy<<<1, 128>>>(map, c, nullptr);
  int wrong = cudaDeviceSynchronize() != cudaSuccess;
  for (int at = 0; at < kTileBytes; ++at) {
    const int plain = unswizzled(swizzle, at);
    wrong += tile_image[at] != (plain < bytes ? byte_at(plain) : kUntouched);
  }
  std::printf("%s: %d wrong\n", name, wrong);
}

// `change` does to the tensor what the store should.
void test_store(const char* name, Copy c, const std::function<void(Bytes&)>& change) {
  Random random{3};
  for (unsigned char& byte : tile_image) byte = random.bits();
  Bytes expected(tensor, tensor + kPitch * kRows);
  change(expected);
  copy<<<1, 128>>>(map, c, tensor);
  int wrong = cudaDeviceSynchronize() != cudaSuccess;
  for (int at = 0; at < kPitch * kRows; ++at) wrong += tensor[at] != expected[at];
  std::printf("%s: %d wrong\n", name, wrong);
}

int byte_of(int row, int column, int row_bytes = kPitch) {
  return row >= 0 && row < kRows && column < row_bytes ? tensor[row * kPitch + column] : 0;
}

void rows_and_swizzles() {
  const Copy gather{kGather, 512, {144, 9, -1, 2, 64}};
  tiled(U8, 256, 128, 1, BY_128);
  test_load("gather", gather, BY_128, 512, [&](int at) { return byte_of(gather.at[1 + at / 128], 144 + at % 128); });
  const Copy scatter{kScatter, 0, {32, 7, 70, 0, 3}};
  tiled(U8, 256, 64, 1, PLAIN);
  test_store("scatter", scatter, [&](Bytes& bytes) {
    for (const int row : {0, 2, 3}) std::memcpy(&bytes[scatter.at[1 + row] * kPitch + 32], tile_image + row * 64, 64);
  });
  for (const auto swizzle : {ATOM_32, FLIPPED, ATOM_64}) {
    tiled(U8, 256, 128, 8, swizzle);
    test_load("atoms", {kLoad, 1024, {16, 60}}, swizzle, 1024,
              [](int at) { return byte_of(60 + at / 128, 16 + at % 128); });
  }
  test_store("mask", {kMasked, 0, {64}, 0x80f1}, [](Bytes& bytes) {
    for (int at = 0; at < 64; ++at) bytes[at] = 0x80f1 >> at % 16 & 1 ? tile_image[at] : bytes[at];
  });
}

// The mbarrier counts the bytes of the tensor, and not the padding.
void packed_types() {
  tiled(B4, 200, 128, 4, BY_64);
  test_load("b4", {kLoad, 256, {96, 1}}, BY_64, 256, [](int at) { return byte_of(1 + at / 64, 48 + at % 64, 100); });
  const auto padded = [](int payload) {
    return [=](int at) {
      return at % 16 < payload ? byte_of(62 + at / 128, (8 + at / 16 % 8) * payload + at % 16) : kUntouched;
    };
  };
  tiled(B4_PADDED, 256, 128, 4, PLAIN);
  test_load("padded b4", {kLoad, 4 * 64, {128, 62}}, PLAIN, 512, padded(8));
  tiled(B6_PADDED, 256, 128, 4, BY_128);
  test_load("padded b6", {kLoad, 4 * 96, {128, 62}}, BY_128, 512, padded(12));
  change_map<<<1, 1>>>(map);
  cudaDeviceSynchronize();
  test_load("changed map", {kLoad, 4 * 64, {128, 62}}, ATOM_32, 512, padded(8));
  tiled(B6_PADDED, 256, 128, 2, PLAIN);
  test_store("b6 store", {kStore, 0, {128, 5}}, [](Bytes& bytes) {
    for (int bit = 0; bit < 2 * 128 * 6; ++bit) {
      unsigned char& byte = bytes[(5 + bit / 768) * kPitch + 96 + bit % 768 / 8];
      byte = byte & ~(1 << bit % 8) | (tile_image[bit / 6] >> bit % 6 & 1) << bit % 8;
    }
  });
}

void wide_im2col() {
  // W runs from -1 to 6 before the shift of 2. It starts at 5 in row 3 of image 1, and goes on in image 2.
  const int w[] = {7, 8, 1, 2, 3, 4};
  wide(4, -1, -1, 4, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W);
  test_load("im2col::w", {kWide, 6 * 64, {0, 5, 3, 1}, 2, 2}, BY_64, 6 * 64, [&](int at) {
    const int pixel = at / 64;
    return w[pixel] < 8 ? tensor[(pixel < 2 ? 1 : 2) * 2048 + 3 * 512 + w[pixel] * 64 + at % 64] : 0;
  });
  const int halos[] = {32, 64, 96, 128, 33, 65, 97, 129};
  wide(3, 0, 0, 0, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128);
  test_load("im2col::w::128", {kWide128, 136 * 64, {0, 10, 0}, 2, 0}, BY_64, 136 * 64,
            [&](int at) { return tensor[(10 + (at / 64 < 128 ? at / 64 : halos[at / 64 - 128])) * 64 + at % 64]; });
}

void arguments() {
  const auto show = [](const char* name, CUresult result) { std::printf("%s: %d\n", name, result); };
  show("b4", tiled(B4, 64, 32, 1, PLAIN));
  show("atoms", tiled(U8, 256, 128, 1, ATOM_64));
  show("wide", wide(3, -32768, 32767, 1024, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W));
  show("odd size", tiled(B4, 63, 32, 1, PLAIN));
  show("short row", tiled(B4, 64, 16, 1, PLAIN));
  show("padded size", tiled(B6_PADDED, 192, 128, 1, PLAIN));
  show("padded box", tiled(B4_PADDED, 256, 64, 1, PLAIN));
  show("padded address", tiled(B4_PADDED, 256, 128, 1, PLAIN, 16));
  show("padded stride", tiled(B6_PADDED, 256, 128, 1, PLAIN, 0, 208));
  show("padded narrow swizzle", tiled(B4_PADDED, 256, 128, 1, BY_64));
  show("padded flip", tiled(B6_PADDED, 256, 128, 1, FLIPPED));
  show("padded b4 atoms", tiled(B4_PADDED, 256, 128, 1, ATOM_64));
  show("row past atoms", tiled(U8, 256, 256, 1, ATOM_32));
  show("wide unswizzled", wide(3, 0, 0, 8, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, PLAIN));
  show("wide empty", wide(4, 4, -4, 8, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W));
  show("wide pixels", wide(4, 0, 0, 1025, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W));
}

void fault(const std::string& name) {
  Copy c{};
  if (name == "tall_box") tiled(U8, 256, 64, 2, PLAIN), c = {kGather, 256};
  if (name == "padded_start") tiled(B4_PADDED, 256, 128, 1, PLAIN), c = {kLoad, 64, {64}};
  if (name == "padded_store") tiled(B4_PADDED, 256, 128, 1, PLAIN), c = {kStore};
  if (name == "long_halo") wide(3, 0, 0, 0, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128), c = {kWide128, 0, {}, 32};
  copy<<<1, 128>>>(map, c, nullptr);
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

int main(int count, char** words) {
  cudaMallocManaged(&tensor, kPitch * kRows);
  cudaMallocManaged(&map, sizeof *map);
  Random random{4};
  for (int at = 0; at < kPitch * kRows; ++at) tensor[at] = random.bits();
  if (count == 1) {
    rows_and_swizzles();
    packed_types();
    wide_im2col();
  } else if (std::string(words[1]) == "arguments") {
    arguments();
  } else {
    fault(words[1]);
  }
  cudaFree(tensor);
  cudaFree(map);
}
