#include "libraries/cublas/compute_type.h"

#include <fmt/core.h>

#include <cstdlib>

#include "device/context.h"
#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {

Compute Compute::from(int number) {
  constexpr std::pair<int, Compute> kComputeTypes[] = {
      {64, {Type::kHalf}},
      {65, {Type::kHalf, false, true}},
      {68, {Type::kFloat}},
      {69, {Type::kFloat, false, true}},
      {74, {Type::kFloat, true}},  // FAST_16F and FAST_16BF only allow those types; an H200 uses TF32 for both
      {75, {Type::kFloat, true}},
      {77, {Type::kFloat, true}},
      {78, {Type::kFloat, false, true}},  // emulated, and no less exact
      {70, {Type::kDouble}},
      {71, {Type::kDouble, false, true}},
      {79, {Type::kDouble}},
      {72, {Type::kInt32}},
      {73, {Type::kInt32, false, true}},
      {0, {Type::kFloat}},
      {1, {Type::kDouble}},
      {2, {Type::kHalf}},
      {4, {Type::kFloat}},
      {5, {Type::kDouble}},
      {10, {Type::kInt32}},
  };
  for (const auto& [each, compute] : kComputeTypes) {
    if (each == number) return compute;
  }
  fail(Code::kNotSupported, fmt::format("{} is no compute type", number));
}

bool Compute::takes(Type inputs, Type output) const {
  if (!is_known(inputs) || !is_known(output)) return false;
  switch (accumulator) {
    case Type::kHalf:
      return inputs == Type::kHalf && output == inputs;
    case Type::kInt32:
      return inputs == Type::kInt8 && output == Type::kInt32;
    case Type::kDouble:
      return real_of(inputs) == Type::kDouble && output == inputs;
    default:
      if (inputs == Type::kHalf || inputs == Type::kBfloat16) return output == inputs || output == Type::kFloat;
      return (real_of(inputs) == Type::kFloat || real_of(inputs) == Type::kInt8) && output == blas_type(inputs);
  }
}

bool Compute::rounds(Type inputs, Size m, Size n, Size k) const {
  constexpr unsigned kFirstWithTf32 = 80;
  static const bool kTurnedOff = [] {
    const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
    return setting != nullptr && std::string_view(setting) == "0";
  }();
  // A product with a vector does not use tensor cores.
  return fast && !kTurnedOff && real_of(inputs) == Type::kFloat && m > 1 && n > 1 && k > 1 &&
         device::current_context().device.card().capability >= kFirstWithTf32;
}

}  // namespace margay::libraries::cublas
