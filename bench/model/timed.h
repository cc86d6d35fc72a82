// PROGRAM [SHAPE [REPEATS]]: lists the shapes, runs one once, or prints its median time between two events. The shape
// `all` takes each in turn.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

// Allocates and fills what it needs with copies and memsets, which the model leaves out, and returns what is timed.
using Launches = std::function<void()>;
using Shapes = std::map<std::string, std::function<Launches()>>;

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorName(status));
  std::exit(1);
}

template <typename T>
T* zeros(std::size_t count) {
  T* array = nullptr;
  check(cudaMalloc(&array, count * sizeof(T)));
  check(cudaMemset(array, 0, count * sizeof(T)));
  return array;
}

template <typename T, typename Element>
T* filled(std::size_t count, Element element) {
  std::vector<T> host(count);
  for (std::size_t i = 0; i < count; ++i) host[i] = element(i);
  T* array = zeros<T>(count);
  check(cudaMemcpy(array, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  return array;
}

__host__ __device__ inline unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352d;
  x = (x ^ (x >> 15)) * 0x846ca68b;
  return x ^ (x >> 16);
}

inline float* reals(std::size_t count) {
  return filled<float>(count, [](unsigned i) { return (mix(i) >> 8) / 16777216.F; });
}

inline cudaTextureObject_t filtered_texture(const float* square, int side) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  const std::size_t pitch = side * sizeof(float);
  cudaResourceDesc resource = {cudaResourceTypeArray};
  check(cudaMallocArray(&resource.res.array.array, &format, side, side));
  check(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, square, pitch, pitch, side, cudaMemcpyDeviceToDevice));
  cudaTextureDesc sampler = {};
  sampler.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  return texture;
}

template <typename... Parameters, typename... Arguments>
Launches launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  return [=] { kernel<<<grid, block>>>(arguments...); };
}

__device__ inline unsigned thread_rank() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

inline void time_shape(const Shapes::value_type& shape, int repeats) {
  const Launches launches = shape.second();
  std::vector<float> times(repeats);
  cudaEvent_t start;
  cudaEvent_t stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  for (float& milliseconds : times) {
    check(cudaDeviceSynchronize());
    check(cudaEventRecord(start));
    launches();
    check(cudaGetLastError());
    check(cudaEventRecord(stop));
    check(cudaDeviceSynchronize());
    check(cudaEventElapsedTime(&milliseconds, start, stop));
  }
  std::sort(times.begin(), times.end());
  if (repeats > 1) std::printf("%s\t%.1f\n", shape.first.c_str(), times[repeats / 2] * 1000);
}

inline int run_shape(int argc, char** argv, const Shapes& shapes) {
  const std::string wanted = argc > 1 ? argv[1] : "";
  if (wanted != "all" && shapes.count(wanted) == 0) {
    for (const auto& shape : shapes) std::puts(shape.first.c_str());
    return argc < 2 ? 0 : 2;
  }
  check(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 16384));
  for (const auto& shape : shapes) {
    if (wanted == "all" || wanted == shape.first) time_shape(shape, argc > 2 ? std::max(1, std::atoi(argv[2])) : 1);
  }
  check(cudaDeviceReset());
  return 0;
}
