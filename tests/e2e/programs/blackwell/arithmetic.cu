// flags: -gencode arch=compute_100a,code=compute_100a
// Stochastic rounding, and other arithmetic of sm_100a. The expected values come from the PTX manual, and from what
// owners of a B200 report of how two elements share random bits. Nothing here was recorded on hardware.
#include <cmath>
#include <cstdio>

struct Case {
  float a, b, e, f;
  unsigned random, expected;
};
__managed__ Case cases[8];
__managed__ unsigned results[32];
__managed__ __align__(32) float words[2][32][8];

#define ROUND(name, text)                                                                           \
  __global__ void name() {                                                                          \
    const Case c = cases[threadIdx.x];                                                              \
    asm(text : "=r"(results[threadIdx.x]) : "f"(c.a), "f"(c.b), "f"(c.e), "f"(c.f), "r"(c.random)); \
  }
ROUND(f16, "cvt.rs.f16x2.f32 %0, %1, %2, %5;")
ROUND(bf16, "cvt.rs.relu.satfinite.bf16x2.f32 %0, %1, %2, %5;")
ROUND(e4m3, "cvt.rs.satfinite.e4m3x4.f32 %0, {%1, %2, %3, %4}, %5;")
ROUND(e5m2, "cvt.rs.relu.satfinite.e5m2x4.f32 %0, {%1, %2, %3, %4}, %5;")
ROUND(e3m2, "cvt.rs.satfinite.e3m2x4.f32 %0, {%1, %2, %3, %4}, %5;")
ROUND(e2m3, "cvt.rs.satfinite.e2m3x4.f32 %0, {%1, %2, %3, %4}, %5;")
ROUND(e2m1, "{ .reg .b16 h; cvt.rs.satfinite.e2m1x4.f32 h, {%1, %2, %3, %4}, %5; cvt.u32.u16 %0, h; }")

void test(const char* name, void (*kernel)(), std::initializer_list<Case> given) {
  int count = 0;
  for (const Case& each : given) cases[count++] = each;
  kernel<<<1, count>>>();
  int wrong = cudaDeviceSynchronize() != cudaSuccess;
  for (int i = 0; i < count; ++i) wrong += results[i] != cases[i].expected;
  std::printf("%s: %d wrong\n", name, wrong);
}

// Each lane triples its first pair of words, and its last word becomes the largest size in the warp's third words.
__global__ void wide_accesses() {
  asm volatile(
      "{ .reg .f32 w<8>; .reg .b64 pair, twos; mov.b64 twos, 0x4000000040000000;"
      "ld.global.v8.f32 {w0, w1, w2, w3, w4, w5, w6, w7}, [%0];"
      "mov.b64 pair, {w0, w1}; fma.rn.f32x2 pair, pair, twos, pair; mov.b64 {w0, w1}, pair;"
      "redux.sync.max.abs.f32 w7, w2, -1; min.f32 w6, w5, w3, w4;"
      "st.global.v8.f32 [%1], {w0, w1, w2, w3, w4, w5, w6, w7}; }" ::"l"(words[0][threadIdx.x]),
      "l"(words[1][threadIdx.x])
      : "memory");
}

int main() {
  // A quarter of a last place is rounded up when the random bits are at least three quarters.
  test("f16", f16,
       {{1 + 0x1p-12f, -1 - 0x1p-12f, 0, 0, 0x17ff1800, 0x3c00bc01},
        {1, 0x1p-25f, 0, 0, 0x1fff1000, 0x3c000001},
        {65520, NAN, 0, 0, 0x10000000, 0x7c007fff},
        {65520, -0.0f, 0, 0, 0x0fff1fff, 0x7bff8000}});
  test("bf16", bf16, {{1 + 0x1p-9f, 1 + 0x1p-9f, 0, 0, 0xc000bfff, 0x3f813f80}, {INFINITY, -2, 0, 0, 0, 0x7f7f0000}});
  test("e4m3", e4m3,
       {{1.0625f, 1.0625f, 1.0625f, 1.0625f, 0x00018000, 0x39383839},
        {460, -INFINITY, NAN, 0x1p-10f, 0xffff8000, 0x7efe7f01}});
  test("e5m2", e5m2, {{1.125f, -1, 1e9f, 1.125f, 0x00017fff, 0x3d007b3c}});
  test("e3m2", e3m2, {{1.125f, -1.125f, NAN, 100, 0x80000000, 0x0c2d1f1f}});
  test("e2m3", e2m3, {{1.0625f, -1.0625f, 0.0625f, 7.5f, 0x00010001, 0x0928011f}});
  test("e2m1", e2m1, {{1.25f, 1.25f, 1.25f, 1.25f, 0x80000001, 0x2332}, {1.25f, 1.25f, -5, 5, 0x00800100, 0x32e7}});

  for (int i = 0; i < 32 * 8; ++i) words[0][i / 8][i % 8] = -i;
  wide_accesses<<<1, 32>>>();
  int wrong = cudaDeviceSynchronize() != cudaSuccess;
  for (int i = 0; i < 32 * 8; ++i) {
    const int expected[] = {-3 * i, -3 * i, -i, -i, -i, -i, 1 - i, 31 * 8 + 2};
    wrong += words[1][i / 8][i % 8] != expected[i % 8];
  }
  std::printf("wide accesses: %d wrong\n", wrong);
}
