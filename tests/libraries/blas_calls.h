// Calls a cuBLAS routine by name, from a description of its arguments. All of them are integers or pointers, so one
// signature serves for every routine and for its _64 form.
#pragma once

#include <dlfcn.h>

#include <map>

#include "blas_values.h"

struct Argument {
  enum class Kind { kSize, kIncrement, kFixed, kChoice, kScalar, kResult, kHostResult, kArray, kPointers };
  enum class Fill { kSmall, kUnits, kDistinct, kPivots };
  // Stand for the routine's own type, and that of its parts.
  static constexpr cudaDataType kOwn = CUDA_R_4I, kReal = CUDA_C_4I;

  Argument(int size) : value(size) {}
  Argument(Kind of_kind, long number, cudaDataType of_type = kOwn) : kind(of_kind), value(number), type(of_type) {}

  Kind kind = Kind::kSize;
  long value = 0;  // of a choice, how many values are valid
  cudaDataType type = kOwn;
  Fill fill = Fill::kSmall;
  std::vector<Number> numbers;  // of a scalar
  bool poisoned = false;        // an array that holds only NaNs
  bool has_edges = true;        // false if what a wrong or zero value does is not defined
  bool spares_next = false;     // a scalar that, being zero, keeps the next array from being read
};
using Arguments = std::vector<Argument>;
using Kind = Argument::Kind;
constexpr cudaDataType kOwn = Argument::kOwn, kReal = Argument::kReal;

constexpr int kElements = 256, kBatches = 3, kStride = 80;

inline Argument increment(int value) {
  return {Kind::kIncrement, value};
}
inline Argument fixed(long value) {
  return {Kind::kFixed, value};
}
inline Argument choice(int values) {
  return {Kind::kChoice, values};
}
inline Argument scalar(std::vector<Number> numbers, cudaDataType type = kOwn) {
  Argument argument(Kind::kScalar, 0, type);
  argument.numbers = numbers;
  return argument;
}
inline Argument alpha(cudaDataType type = kOwn) {
  return scalar({{2, 1}}, type);
}
inline Argument beta(cudaDataType type = kOwn) {
  return scalar({{-1, 2}}, type);
}
inline Argument without_edges(Argument argument) {
  argument.has_edges = false;
  return argument;
}
inline Argument sparing(Argument argument) {
  argument.spares_next = true;
  return argument;
}
inline Argument result(cudaDataType type = kOwn) {
  return {Kind::kResult, 0, type};
}
inline Argument array(cudaDataType type = kOwn, Argument::Fill fill = Argument::Fill::kSmall,
                      Kind kind = Kind::kArray) {
  Argument argument(kind, 0, type);
  argument.fill = fill;
  return argument;
}
inline Argument pointers(cudaDataType type = kOwn, Argument::Fill fill = Argument::Fill::kSmall) {
  return array(type, fill, Kind::kPointers);
}

class Caller {
 public:
  Caller() {
    cublasCreate(&handle);
    cudaMalloc(&device_, kSlot * kSlots);
  }
  ~Caller() {
    cudaFree(device_);
    cublasDestroy(handle);
  }

  // A hash of all that the arguments point to afterwards, or the status if the call fails.
  std::string call(const std::string& name, cudaDataType own, Arguments arguments, bool on_device = false) {
    using L = long;
    using Routine = int(cublasHandle_t, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L);
    auto* routine = reinterpret_cast<Routine*>(dlsym(RTLD_DEFAULT, name.c_str()));
    std::vector<char> host(kSlot * kSlots), image;
    long w[22] = {};
    int slots = 0;
    for (size_t i = 0; i < arguments.size(); ++i) {
      Argument& each = arguments[i];
      each.type = each.type == kOwn ? own : each.type == kReal ? facts(own).real : each.type;
      w[i] = each.kind < Kind::kScalar ? each.value : prepare(each, host.data(), slots++, on_device);
    }
    cudaMemcpy(device_, host.data(), kSlot * slots, cudaMemcpyHostToDevice);
    cublasSetPointerMode(handle, on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
    const int status = routine(handle, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                               w[13], w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21]);
    if (status != 0) return "E" + std::to_string(status);
    image.resize(kSlot * slots);
    if (cudaMemcpy(image.data(), device_, image.size(), cudaMemcpyDeviceToHost) != cudaSuccess) return "fault";
    Hash hash;
    slots = 0;
    for (const Argument& each : arguments) {
      if (each.kind < Kind::kScalar) continue;
      char* slot = (is_on_host(each, on_device) ? host : image).data() + kSlot * slots++;
      hash.add(each.type, slot, each.kind < Kind::kArray ? 8 : kElements);
    }
    return hash.text();
  }

  cublasHandle_t handle = nullptr;

 private:
  static constexpr int kData = kElements * 16, kSlot = kData + 256, kSlots = 8;

  static bool is_on_host(const Argument& argument, bool on_device) {
    return argument.kind == Kind::kHostResult || (argument.kind < Kind::kArray && !on_device);
  }

  static Number element(const Argument& argument, Random& random, int index) {
    // Dividing by these is exact.
    const Number units[] = {1, -1, 2, 1, {0, 1}, {0, -1}};
    if (argument.poisoned) return {NAN, NAN};
    switch (argument.fill) {
      case Argument::Fill::kUnits:
        return units[random.below(facts(argument.type).real == argument.type ? 4 : 6)];
      case Argument::Fill::kDistinct:
        return {(random.below(2001) - 1000) / 256.0, (random.below(2001) - 1000) / 256.0};
      case Argument::Fill::kPivots:
        return 1 + index % 4 + random.below(4 - index % 4);
      default:
        return random.small();
    }
  }

  long prepare(const Argument& argument, char* host, int slot, bool on_device) {
    char* bytes = host + kSlot * slot;
    char* device = device_ + kSlot * slot;
    if (argument.kind < Kind::kArray) {
      for (size_t i = 0; i < argument.numbers.size(); ++i) put(argument.type, bytes, int(i), argument.numbers[i]);
      if (argument.kind != Kind::kScalar) put(argument.type, bytes, 0, 77);
      return long(is_on_host(argument, on_device) ? bytes : device);
    }
    std::vector<char>& made = arrays_[{slot, argument.type, int(argument.fill), argument.poisoned}];
    if (made.empty()) {
      made.resize(kData);
      Random random(slot + 1);
      for (int i = 0; i < kElements; ++i) put(argument.type, made.data(), i, element(argument, random, i));
    }
    std::memcpy(bytes, made.data(), kData);
    const int step = kStride * facts(argument.type).size;
    const char* batches[kBatches] = {device + 2 * step, device, device + step};
    std::memcpy(bytes + kData, batches, sizeof batches);
    return long(argument.kind == Kind::kPointers ? device + kData : device);
  }

  char* device_ = nullptr;
  std::map<std::vector<int>, std::vector<char>> arrays_;
};
