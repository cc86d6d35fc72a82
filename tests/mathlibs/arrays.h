// What the programs here share: device arrays of any element type, and a short way to print what they hold.
//
// A number that starts with ~ depends on rounding, and is printed with the digits that should agree.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

using Complex = std::complex<double>;
using Values = std::vector<Complex>;

inline bool is_complex(cudaDataType type) {
  return type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F || type == CUDA_C_64F;
}

// Calls `use` with a zero of the type of an element, or of half of a complex one.
template <class Use>
void with_part(cudaDataType type, Use use) {
  if (type == CUDA_R_32F || type == CUDA_C_32F) use(0.0F);
  if (type == CUDA_R_64F || type == CUDA_C_64F) use(0.0);
  if (type == CUDA_R_16F || type == CUDA_C_16F) use(__half(0.0F));
  if (type == CUDA_R_16BF || type == CUDA_C_16BF) use(__nv_bfloat16(0.0F));
  if (type == CUDA_R_8I) use(int8_t{0});
  if (type == CUDA_R_32I) use(0);
  if (type == CUDA_R_64I) use(int64_t{0});
}

// Whole numbers from -4 to 4, in both parts.
inline Values noise(size_t count, unsigned seed) {
  const auto next = [&] { return int(((seed = seed * 1664525U + 1013904223U) >> 16) % 9) - 4.0; };
  Values values(count);
  for (Complex& value : values) value = {next(), next()};
  return values;
}

inline std::vector<char> encode(cudaDataType type, const Values& values) {
  std::vector<char> bytes;
  with_part(type, [&](auto zero) {
    std::vector<decltype(zero)> parts;
    for (const Complex& value : values) {
      parts.push_back(decltype(zero)(value.real()));
      if (is_complex(type)) parts.push_back(decltype(zero)(value.imag()));
    }
    bytes.assign(reinterpret_cast<char*>(parts.data()), reinterpret_cast<char*>(parts.data() + parts.size()));
  });
  return bytes;
}

struct Array {
  Array(cudaDataType type, const Values& values) : type(type), count(values.size()) {
    const std::vector<char> encoded = encode(type, values);
    bytes = encoded.size();
    cudaMalloc(&data, bytes);
    cudaMemcpy(data, encoded.data(), bytes, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
  }
  Array(cudaDataType type, size_t count, unsigned seed) : Array(type, noise(count, seed)) {}
  Array(const Array&) = delete;
  ~Array() { cudaFree(data); }

  template <class T>
  operator T*() const {
    return static_cast<T*>(data);
  }

  Values read() const {
    Values values(count);
    cudaDeviceSynchronize();
    with_part(type, [&](auto zero) {
      std::vector<decltype(zero)> parts(bytes / sizeof zero);
      cudaMemcpy(parts.data(), data, bytes, cudaMemcpyDeviceToHost);
      for (size_t i = 0; i < count; ++i) {
        values[i] = is_complex(type) ? Complex(double(parts[2 * i]), double(parts[2 * i + 1])) : double(parts[i]);
      }
    });
    return values;
  }

  cudaDataType type;
  size_t count;
  size_t bytes;
  void* data = nullptr;
};

// Device memory that nothing has set.
struct Workspace {
  explicit Workspace(size_t bytes) { cudaMalloc(&data, bytes); }
  Workspace(const Workspace&) = delete;
  ~Workspace() {
    cudaDeviceSynchronize();
    cudaFree(data);
  }
  template <class T>
  operator T*() const {
    return static_cast<T*>(data);
  }

  void* data = nullptr;
};

inline int digits_of(cudaDataType type) {
  if (type == CUDA_R_64F || type == CUDA_C_64F) return 9;
  if (type == CUDA_R_32F || type == CUDA_C_32F) return 4;
  return type == CUDA_R_16F || type == CUDA_C_16F ? 2 : 1;
}

// The norm, and two sums in which every element has a weight of its own.
inline void print(const Values& values, int digits) {
  double squares = 0;
  Complex sum;
  for (size_t i = 0; i < values.size(); ++i) {
    squares += std::norm(values[i]);
    sum += values[i] * std::polar(1.0, 0.7 * double(i) * double(i + 1));
  }
  const double norm = std::sqrt(squares);
  if (norm != 0) sum /= norm;
  printf(" [~%.*e ~%.*f ~%.*f]", digits, norm, digits, sum.real(), digits, sum.imag());
}

inline void print(const Array& array) {
  if (array.type != CUDA_R_32I && array.type != CUDA_R_64I) return print(array.read(), digits_of(array.type));
  printf(" [");
  for (const Complex& value : array.read()) printf(" %.0f", value.real());
  printf(" ]");
}

// For vectors that are defined only up to a sign or a phase.
struct Magnitudes {
  const Array& array;
};

inline void print(const Magnitudes& of) {
  Values values = of.array.read();
  for (Complex& value : values) value = std::abs(value);
  print(values, digits_of(of.array.type) - 1);
}

inline void print(long long number) {
  printf(" %lld", number);
}

template <class... Results>
void show(const char* what, int status, const Results&... results) {
  printf("%s: %d", what, status);
  (print(results), ...);
  printf("\n");
}

// Shows a call that gives no more than a status.
#define TRY(call) show(#call, call)

// Whether `call` waits for earlier work in `stream`.
inline bool waits(cudaStream_t stream, const std::function<void()>& call) {
  static std::atomic<bool> returned;
  static std::atomic<bool> gave_up;
  cudaDeviceSynchronize();
  returned = gave_up = false;
  const auto hold = [](void*) {
    for (int i = 0; i < 200 && !returned; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    gave_up = !returned;
  };
  cudaLaunchHostFunc(stream, hold, nullptr);
  call();
  returned = true;
  cudaDeviceSynchronize();
  return gave_up;
}

// The first call loads kernels, which may wait.
inline void show_waiting(const char* what, cudaStream_t stream, const std::function<int()>& call) {
  const int status = call();
  printf("%s: %d, waits %d\n", what, status, waits(stream, call));
}

// The same, and whether a graph can capture it.
inline void show_timing(const char* what, cudaStream_t stream, const std::function<int()>& call) {
  const int status = call();
  const bool waited = waits(stream, call);
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  const int in_capture = call();
  const bool captured = cudaStreamEndCapture(stream, &graph) == cudaSuccess;
  if (graph != nullptr) cudaGraphDestroy(graph);
  cudaGetLastError();
  printf("%s: %d, waits %d, in a capture %d, captured %d\n", what, status, waited, in_capture, captured);
}

// Captures `call`, and runs the graph `times` times.
inline int replay(cudaStream_t stream, int times, const std::function<int()>& call) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  const int status = call();
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) return -1;
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < times; ++i) cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
  return status;
}
