// Elements of any cudaDataType, and hashes of them. Inputs are small integers, so sums are exact in any order.
#pragma once

#include <cublas_v2.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

using Number = std::complex<double>;

struct TypeFacts {
  cudaDataType type;
  const char* name;
  int size;
  cudaDataType real = type;
};

inline const std::vector<TypeFacts> kTypes = {
    {CUDA_R_32F, "f32", 4},
    {CUDA_R_64F, "f64", 8},
    {CUDA_C_32F, "c32", 8, CUDA_R_32F},
    {CUDA_C_64F, "c64", 16, CUDA_R_64F},
    {CUDA_R_16F, "f16", 2},
    {CUDA_R_16BF, "bf16", 2},
    {CUDA_R_8I, "i8", 1},
    {CUDA_R_32I, "i32", 4},
    {CUDA_C_8I, "ci8", 2, CUDA_R_8I},
    {CUDA_R_8F_E4M3, "e4m3", 1},
    {CUDA_R_8F_E5M2, "e5m2", 1},
};

inline const TypeFacts& facts(cudaDataType type) {
  const TypeFacts* found = kTypes.data();
  while (found->type != type) ++found;
  return *found;
}

template <class Use>
void with_element(cudaDataType real, void* array, int index, Use use) {
  if (real == CUDA_R_32F) use(static_cast<float*>(array)[index]);
  if (real == CUDA_R_64F) use(static_cast<double*>(array)[index]);
  if (real == CUDA_R_16F) use(static_cast<__half*>(array)[index]);
  if (real == CUDA_R_16BF) use(static_cast<__nv_bfloat16*>(array)[index]);
  if (real == CUDA_R_8I) use(static_cast<std::int8_t*>(array)[index]);
  if (real == CUDA_R_32I) use(static_cast<int*>(array)[index]);
  if (real == CUDA_R_8F_E4M3) use(static_cast<__nv_fp8_e4m3*>(array)[index]);
  if (real == CUDA_R_8F_E5M2) use(static_cast<__nv_fp8_e5m2*>(array)[index]);
}

inline void put(cudaDataType type, void* array, int index, Number value) {
  const cudaDataType real = facts(type).real;
  const auto set = [&](int at, double part) {
    with_element(real, array, at, [&](auto& element) { element = std::decay_t<decltype(element)>(float(part)); });
  };
  set(real == type ? index : 2 * index, value.real());
  if (real != type) set(2 * index + 1, value.imag());
}

inline double part_at(cudaDataType real, void* array, int index) {
  double value = 0;
  with_element(real, array, index, [&](auto& element) { value = float(element); });
  return value;
}

class Hash {
 public:
  void add(std::uint32_t word) { state_ = (state_ ^ word) * 16777619U + (state_ >> 15); }

  // To a sixteenth, with edges between the values that small sums and quotients have.
  void add(cudaDataType type, void* array, int count) {
    const cudaDataType real = facts(type).real;
    for (int i = 0; i < count * (real == type ? 1 : 2); ++i) {
      const double value = part_at(real, array, i);
      add(std::isfinite(value) ? std::uint32_t(std::int64_t(std::floor(value * 16 + 0.3719))) : 0x7fc00000);
    }
  }

  std::string text() const {
    char digits[8];
    std::snprintf(digits, sizeof digits, "%04x", (state_ ^ (state_ >> 16)) & 0xffff);
    return digits;
  }

 private:
  std::uint32_t state_ = 2166136261U;
};

class Random {
 public:
  explicit Random(unsigned seed) : state_(seed * 2654435761U) {}

  int below(int limit) { return int(((state_ = state_ * 1664525U + 1013904223U) >> 12) % limit); }
  Number small() { return {double(below(7) - 3), double(below(5) - 2)}; }

 private:
  unsigned state_;
};
