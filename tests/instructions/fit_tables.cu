// Prints src/isa/special_function_tables.h, from what the device gives for every significand.
//
// In each segment the result is a truncation of constant + slope * x + curvature * truncated_square(x). Least squares
// finds the two integer coefficients. Every sample then confines the constant to an interval, and the fit fails unless
// these have a point in common, so a table that is printed reproduces all of the samples.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

enum Function { kReciprocal, kReciprocalRoot, kRoot, kPower, kLogarithm, kSine };

constexpr int kOffsets = 1 << 17;
constexpr int kConstantUnit = 1 << 13;

// The table's value is at least `least`, and less than `least + width`, in units of 2^-40.
struct Sample {
  double least;
  double width;
};

__device__ Sample evaluate(Function function, unsigned argument) {
  const float x = __uint_as_float(0x3f800000 + (function == kReciprocal ? argument / 2 : argument));
  const bool from_below = function == kLogarithm && x >= 1.5F;  // where the logarithm of x / 2 shows more bits
  const float radians = (argument + 0.5) * 0x1p-25 / 0.15915494F;
  float y = 0;
  if (function == kReciprocal) asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  if (function == kReciprocalRoot) asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  if (function == kRoot) asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  if (function == kPower) asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x - 1));
  if (function == kLogarithm) asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(from_below ? x / 2 : x));
  if (function == kSine) asm("sin.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(radians));
  const float last_place = __uint_as_float(__float_as_uint(y) & 0x7f800000) * 0x1p17F;
  const double width = fmaxf(last_place, function == kLogarithm ? 16 : 1);
  return {(y * 0x1p40) + (from_below ? 0x1p40 - width : 0), width};
}

__global__ void sample(Function function, unsigned segment, Sample* samples) {
  const unsigned offset = (blockIdx.x * blockDim.x) + threadIdx.x;
  samples[offset] = evaluate(function, (segment * kOffsets) + offset);
}

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "fit_tables: %s\n", message);
  std::exit(1);
}

int truncated_square(int x) {
  int square = 0;
  for (int bit = 10; bit < 17; ++bit) {
    if ((x >> bit) % 2 == 1) square += ((x % (1 << bit)) >> (18 - bit)) + (1 << ((2 * bit) - 19));
  }
  return square;
}

struct Fit {
  long slope;
  long curvature;
  long least;  // of the constant
  long beyond;

  long first_with(long bias) const { return least + ((bias - least) & (kConstantUnit - 1)); }
};

// Offset 0 is left out, because some functions are made exact at 1.
Fit fit_segment(const Sample* samples, int step) {
  long double n = 0, x = 0, s = 0, y = 0, xx = 0, xs = 0, ss = 0, xy = 0, sy = 0;
  for (int offset = step; offset < kOffsets; offset += step) {
    const long double square = truncated_square(offset);
    const long double value = samples[offset].least + (samples[offset].width / 2) - samples[step].least;
    n += 1, x += offset, s += square, y += value;
    xx += 1.0L * offset * offset, xs += offset * square, ss += square * square;
    xy += offset * value, sy += square * value;
  }
  xx -= x * x / n, xs -= x * s / n, ss -= s * s / n, xy -= x * y / n, sy -= s * y / n;
  const long double determinant = (xx * ss) - (xs * xs);
  Fit fit{std::lround(((xy * ss) - (sy * xs)) / determinant), std::lround(((sy * xx) - (xy * xs)) / determinant),
          INT64_MIN, INT64_MAX};
  for (int offset = step; offset < kOffsets; offset += step) {
    const long least = samples[offset].least - (fit.slope * offset) - (fit.curvature * truncated_square(offset));
    fit.least = std::max(fit.least, least);
    fit.beyond = std::min<long>(fit.beyond, least + samples[offset].width);
  }
  return fit;
}

void print_table(const char* name, Function function, unsigned segments, Sample* samples) {
  std::vector<Fit> fits;
  for (unsigned segment = 0; segment < segments; ++segment) {
    sample<<<kOffsets / 256, 256>>>(function, segment, samples);
    if (cudaDeviceSynchronize() != cudaSuccess) fail(cudaGetErrorString(cudaGetLastError()));
    fits.push_back(fit_segment(samples, function == kReciprocal ? 2 : 1));
  }
  long bias = 0;
  const auto admits_bias = [&](const Fit& fit) { return fit.first_with(bias) < fit.beyond; };
  while (!std::all_of(fits.begin(), fits.end(), admits_bias)) {
    if (++bias == kConstantUnit) fail("this device does not follow the model");
  }
  std::printf("\ninline constexpr Table<%u> %s = {%ld, {{", segments, name, bias);
  for (unsigned segment = 0; segment < segments; ++segment) {
    const Fit& fit = fits[segment];
    std::printf("%s {%ld, %ld, %ld},", segment % 4 == 0 ? "\n   " : "", (fit.first_with(bias) - bias) / kConstantUnit,
                fit.slope, fit.curvature);
  }
  std::printf("\n}}};\n");
}

int main() {
  Sample* samples = nullptr;
  if (cudaMallocHost(&samples, kOffsets * sizeof(Sample)) != cudaSuccess) fail("there is no device");
  std::printf("// Printed by tests/instructions/fit_tables.cu on an H100.\n// clang-format off\n");
  std::printf("#pragma once\n\n#include \"isa/special_function_segment.h\"\n\nnamespace margay::isa::sfu {\n");
  print_table("kReciprocal", kReciprocal, 128, samples);
  print_table("kReciprocalRoot", kReciprocalRoot, 128, samples);
  print_table("kRoot", kRoot, 128, samples);
  print_table("kPower", kPower, 64, samples);
  print_table("kLogarithm", kLogarithm, 64, samples);
  print_table("kSine", kSine, 64, samples);
  std::printf("\n}  // namespace margay::isa::sfu\n");
  cudaFreeHost(samples);
}
