// flags: -gencode arch=compute_120a,code=compute_120a --extended-lambda
// mma with .kind, and ldmatrix and stmatrix on bytes. Prints what differs from the definitions in the PTX manual, which
// the host works out. Nothing here was recorded on hardware.
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstring>

#include "../hopper/random.h"

struct Lane {
  unsigned a[4], b[4], sums[4], metadata, scales_a, scales_b;
};
struct Selectors {
  unsigned short byte_a, lane_a, byte_b, lane_b;
};
__managed__ Lane lanes[32];

#define MMA(spelling, operands)                                                                                    \
  [](Selectors s) {                                                                                                \
    run<<<1, 32>>>([=] __device__(Lane & l) {                                                                      \
      asm volatile("mma" spelling operands ";"                                                                     \
                   : "+r"(l.sums[0]), "+r"(l.sums[1]), "+r"(l.sums[2]), "+r"(l.sums[3])                            \
                   : "r"(l.a[0]), "r"(l.a[1]), "r"(l.a[2]), "r"(l.a[3]), "r"(l.b[0]), "r"(l.b[1]), "r"(l.b[2]),    \
                     "r"(l.b[3]), "r"(l.metadata), "r"(l.scales_a), "h"(s.byte_a), "h"(s.lane_a), "r"(l.scales_b), \
                     "h"(s.byte_b), "h"(s.lane_b));                                                                \
    });                                                                                                            \
  }
#define DENSE(shape) ".sync.aligned." shape ".row.col.kind::"
#define SPARSE(shape) ".sp::ordered_metadata" DENSE(shape)
#define SINGLES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"
#define HALVES " {%0, %1}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1}"
#define SPARSE_SINGLES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0"
#define SPARSE_HALVES " {%0, %1}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1}, %12, 0"
#define SCALES ", %13, {%14, %15}, %16, {%17, %18}"

template <class Step>
__global__ void run(Step step) {
  step(lanes[threadIdx.x]);
}

struct Format {
  int exponent_bits, mantissa_bits, shift = 0;

  double value(unsigned bits) const {
    bits >>= shift;
    const int mantissa = bits & ((1 << mantissa_bits) - 1),
              exponent = bits >> mantissa_bits & ((1 << exponent_bits) - 1);
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const double size =
        std::ldexp(mantissa + (exponent ? 1 << mantissa_bits : 0), std::max(exponent, 1) - bias - mantissa_bits);
    return bits >> (exponent_bits + mantissa_bits) & 1 ? -size : size;
  }
};
constexpr Format E5M2{5, 2}, E4M3{4, 3}, E3M2{3, 2}, E2M3{2, 3}, E2M1{2, 1}, E2M1_IN_BYTE{2, 1, 2};

struct Product {
  const char* name;
  int width;  // of an element's container
  Format a, b;
  bool sparse, in_half;
  int scales;
  bool scales_are_e4m3;
  void (*launch)(Selectors);
};

unsigned field(const unsigned* words, int index, int width) {
  return words[index * width / 32] >> (index * width % 32) & ((1u << width) - 1);
}

void fill_lanes(const Product& product, Random& random) {
  // Without the top bit of their exponent, 8-bit floats are finite and small. The padding of others is left random.
  const auto mask = [](Format format) { return format.exponent_bits > 3 ? 0xbfbfbfbf : ~0u; };
  for (Lane& lane : lanes) {
    lane = {};
    for (int i = 0; i < 4; ++i) {
      lane.a[i] = random.bits() & mask(product.a);
      lane.b[i] = random.bits() & mask(product.b);
      const float sum = random.between(-9, 9);
      const __half2 pair = __floats2half2_rn(sum, -sum / 2);
      std::memcpy(&lane.sums[i], product.in_half ? static_cast<const void*>(&pair) : &sum, 4);
      for (unsigned* scales : {&lane.scales_a, &lane.scales_b})
        *scales = *scales << 8 | (product.scales_are_e4m3 ? random.between(0x28, 0x48) : random.between(124, 130));
    }
    for (int i = 0; i < 8; ++i) lane.metadata = lane.metadata << 4 | random.pick({4, 8, 9, 12, 13, 14});
  }
}

double sum_in(const Product& product, int row, int column) {
  const unsigned* sums = lanes[row % 8 * 4 + column / 2].sums;
  const int index = row / 8 * 2 + column % 2;
  return product.in_half ? __half2float(reinterpret_cast<const __half*>(sums)[index])
                         : reinterpret_cast<const float*>(sums)[index];
}

// Gives the result, and a bound on its terms.
std::pair<double, double> expected_sum(const Product& product, Selectors s, int row, int column) {
  const int run = 32 / product.width, stored = 8 * run, depth = product.sparse ? 2 * stored : stored;
  const auto scale = [&](unsigned word, int byte) {
    const unsigned bits = word >> 8 * byte & 255;
    return product.scales_are_e4m3 ? E4M3.value(bits) : std::ldexp(1.0, int(bits) - 127);
  };
  double sum = sum_in(product, row, column), bound = std::fabs(sum);
  for (int j = 0; j < stored; ++j) {
    int k = j;
    if (product.sparse) {
      const int per_unit = 8 / product.width, unit = j / per_unit;
      const unsigned metadata = lanes[row % 8 * 4 + row / 8 + unit / 16 * 2].metadata;
      k = (unit / 2 * 4 + field(&metadata, unit % 16, 2)) * per_unit + j % per_unit;
    }
    const unsigned a = field(&lanes[row % 8 * 4 + j / run % 4].a[row / 8 + j / (4 * run) * 2], j % run, product.width);
    const unsigned b = field(&lanes[column * 4 + k / run % 4].b[k / (4 * run)], k % run, product.width);
    double term = product.a.value(a) * product.b.value(b);
    if (product.scales != 0) {
      const int block = k * product.scales / depth;
      term *= scale(lanes[row % 8 * 4 + 2 * s.lane_a + row / 8].scales_a, s.byte_a + block);
      term *= scale(lanes[column * 4 + s.lane_b].scales_b, s.byte_b + block);
    }
    sum += term;
    bound += std::fabs(term);
  }
  return {sum, bound};
}

int try_product(const Product& product, Random& random) {
  fill_lanes(product, random);
  const auto byte = [&] { return static_cast<unsigned short>(product.scales * random.between(0, 3) % 4); };
  const Selectors selectors{byte(), (unsigned short)random.between(0, 1), byte(), (unsigned short)random.between(0, 3)};
  std::pair<double, double> expected[16 * 8];
  for (int i = 0; i < 16 * 8; ++i) expected[i] = expected_sum(product, selectors, i / 8, i % 8);
  product.launch(selectors);
  if (cudaDeviceSynchronize() != cudaSuccess) return 16 * 8;
  int wrong = 0;
  for (int i = 0; i < 16 * 8; ++i) {
    const double allowed = expected[i].second * (product.in_half ? 0x1p-10 : 0x1p-22);
    wrong += !(std::fabs(sum_in(product, i / 8, i % 8) - expected[i].first) <= allowed);
  }
  return wrong;
}

void products(const Selectors* chosen) {
  const Product all[] = {
      {"e3m2 e2m3", 8, E3M2, E2M3, false, false, 0, false, MMA(DENSE("m16n8k32") "f8f6f4.f32.e3m2.e2m3.f32", SINGLES)},
      {"halves", 8, E2M1_IN_BYTE, E4M3, false, true, 0, false,
       MMA(DENSE("m16n8k32") "f8f6f4.f16.e2m1.e4m3.f16", HALVES)},
      {"mxf8f6f4", 8, E5M2, E2M1_IN_BYTE, false, false, 1, false,
       MMA(DENSE("m16n8k32") "mxf8f6f4.block_scale.scale_vec::1X.f32.e5m2.e2m1.f32.ue8m0", SINGLES SCALES)},
      {"mxf4", 4, E2M1, E2M1, false, false, 2, false,
       MMA(DENSE("m16n8k64") "mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", SINGLES SCALES)},
      {"nvf4", 4, E2M1, E2M1, false, false, 4, true,
       MMA(DENSE("m16n8k64") "mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", SINGLES SCALES)},
      {"sparse halves", 8, E4M3, E2M3, true, true, 0, false,
       MMA(SPARSE("m16n8k64") "f8f6f4.f16.e4m3.e2m3.f16", SPARSE_HALVES)},
      {"sparse mxf8f6f4", 8, E3M2, E5M2, true, false, 1, false,
       MMA(SPARSE("m16n8k64") "mxf8f6f4.block_scale.f32.e3m2.e5m2.f32.ue8m0", SPARSE_SINGLES SCALES)},
      {"sparse mxf4", 4, E2M1, E2M1, true, false, 2, false,
       MMA(SPARSE("m16n8k128") "mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0", SPARSE_SINGLES SCALES)},
      {"sparse nvf4", 4, E2M1, E2M1, true, false, 4, true,
       MMA(SPARSE("m16n8k128") "mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", SPARSE_SINGLES SCALES)},
  };
  if (chosen != nullptr) all[3].launch(*chosen), cudaDeviceSynchronize();
  Random random{1};
  for (const Product& product : all) {
    int wrong = 0;
    for (int round = 0; round < 8; ++round) wrong += try_product(product, random);
    std::printf("%s: %d wrong\n", product.name, wrong);
  }

  // Infinities of B meet only the zeros that are not stored, and row 0 has a scale that is NaN.
  const Product& sparse = all[6];
  fill_lanes(sparse, random);
  for (Lane& lane : lanes) {
    lane.metadata = 0x44444444;
    for (unsigned& b : lane.b) b = b & 0xffff | 0x7c7c0000;
  }
  lanes[0].scales_a = 0xff;
  sparse.launch({});
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; i < 16 * 8; ++i)
    wrong += i < 8 ? !std::isnan(sum_in(sparse, 0, i)) : !std::isfinite(sum_in(sparse, i / 8, i % 8));
  std::printf("infinities and NaNs: %d wrong\n", wrong);
}

// Row r of the matrices lies at 31 - r, and only the bytes that hold elements are ever written. What a lane holds is
// tripled, since a check reports unset bytes that reach the host only if they were computed with.
__managed__ unsigned char rows[32][16];
__managed__ unsigned char held[32][16];

#define LOAD(spelling, results, bytes)                                                       \
  [] {                                                                                       \
    run<<<1, 32>>>([] __device__(Lane&) {                                                    \
      __shared__ __align__(16) unsigned char tile[32][16];                                   \
      for (int i = 0; i < bytes; ++i) tile[31 - threadIdx.x][i] = rows[threadIdx.x][i];      \
      __syncwarp();                                                                          \
      unsigned r[4] = {};                                                                    \
      asm volatile("ldmatrix.sync.aligned." spelling " " results ", [%4];"                   \
                   : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3])                          \
                   : "l"(tile[31 - threadIdx.x])                                             \
                   : "memory");                                                              \
      for (int i = 0; i < 16; ++i) held[threadIdx.x][i] = (r[i / 4] >> i % 4 * 8 & 255) * 3; \
    });                                                                                      \
  }

unsigned element_of(int row, int column, int width) {
  unsigned value = 0;
  for (int bit = 0; bit < width; ++bit)
    value |= (rows[row][(column * width + bit) / 8] >> (column * width + bit) % 8 & 1) << bit;
  return value;
}

void loads() {
  const struct {
    const char* name;
    int width, registers;
    bool transposed;
    void (*launch)();
  } all[] = {
      {"m16n16 b8", 8, 4, true, LOAD("m16n16.x2.trans.b8", "{%0, %1, %2, %3}", 16)},
      {"m16n16 b6", 6, 2, true, LOAD("m16n16.x1.trans.b8x16.b6x16_p32", "{%0, %1}", 12)},
      {"m16n16 b4", 4, 4, true, LOAD("m16n16.x2.trans.b8x16.b4x16_p64", "{%0, %1, %2, %3}", 8)},
      {"m8n16 b6", 6, 4, false, LOAD("m8n16.x4.b8x16.b6x16_p32", "{%0, %1, %2, %3}", 12)},
      {"m8n16 b4", 4, 1, false, LOAD("m8n16.x1.b8x16.b4x16_p64", "{%0}", 8)},
  };
  Random random{2};
  for (const auto& load : all) {
    for (int i = 0; i < 32 * 16; ++i) rows[i / 16][i % 16] = random.bits();
    load.launch();
    cudaDeviceSynchronize();
    int wrong = 0;
    // A quad holds a row of the matrix in each register, four columns to a lane.
    for (int row = 0; row < 8 * load.registers; ++row) {
      for (int column = 0; column < 16; ++column) {
        const unsigned expected = load.transposed ? element_of(row / 16 * 16 + column, row % 16, load.width)
                                                  : element_of(row, column, load.width);
        wrong += held[row % 8 * 4 + column / 4][row / 8 * 4 + column % 4] != expected * 3 % 256;
      }
    }
    std::printf("%s: %d wrong\n", load.name, wrong);
  }
}

// Each register is a 16 by 8 matrix, held as an accumulator would be, and each of its columns becomes a row.
void store() {
  run<<<1, 32>>>([] __device__(Lane&) {
    __shared__ __align__(16) unsigned char tile[16][16];
    unsigned r[2] = {};
    for (int i = 0; i < 8; ++i) {
      const int row = threadIdx.x / 4 + i / 2 % 2 * 8, column = threadIdx.x % 4 * 2 + i % 2;
      r[i / 4] |= ((i / 4 * 8 + column) * 16 + row) << i % 4 * 8;
    }
    asm volatile("stmatrix.sync.aligned.m16n8.x2.trans.b8 [%0], {%1, %2};" ::"l"(tile[threadIdx.x % 16]), "r"(r[0]),
                 "r"(r[1])
                 : "memory");
    __syncwarp();
    for (int i = 0; i < 16; ++i) held[threadIdx.x][i] = tile[threadIdx.x % 16][i];
  });
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; i < 256; ++i) wrong += held[i / 16][i % 16] != i;
  std::printf("m16n8 b8: %d wrong\n", wrong);
}

// Four digits give the selectors of one more product, which has two scale factors for each row.
int main(int argc, char** argv) {
  const auto digit = [&](int index) -> unsigned short { return argc > 1 ? argv[1][index] - '0' : 0; };
  const Selectors chosen{digit(0), digit(1), digit(2), digit(3)};
  products(argc > 1 ? &chosen : nullptr);
  loads();
  store();
}
