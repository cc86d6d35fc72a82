// flags: -rdc=true
// Values with a history, for the debugger's `why`, and kernels that run long. The first argument chooses. Tests find
// lines by the words in their comments.
#include <cuda_fp16.h>

#include <cstdio>
#include <cstring>

__device__ float bias = 0.5F;

__global__ void divide(float* data, float divisor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float below = i == 37 ? divisor : 1.0F;  // choose.
  data[i] = (data[i] - 37) / below;        // divide.
}

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) {
    value += __shfl_down_sync(0xffffffff, value, step);  // shuffle.
  }
  return value;
}

__global__ void reduce(const float* data, float* total) {
  __shared__ float partial[2];
  float sum = warp_sum(data[blockIdx.x * 64 + threadIdx.x]);  // load.
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;  // share.
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, partial[0] + partial[1]);  // add up.
}

__global__ void child(float* out, float given) {
  __half narrow = __float2half(given);   // narrow.
  out[0] = __half2float(narrow) + bias;  // widen.
}

__global__ void parent(float* out, float seed) {
  float large = seed * 1000;      // enlarge.
  child<<<1, 1>>>(out, large);  // pass on.
}

__global__ void half_filled(float* out) {
  __shared__ float cells[64];
  if (threadIdx.x < 48) cells[threadIdx.x] = 1;
  __syncthreads();
  float sum = 0;
  for (int turn = 0; turn < 3; ++turn) {
    sum += cells[turn == 1 ? threadIdx.x : 0];  // read unset.
  }
  out[threadIdx.x] = sum;  // keep unset.
}

__global__ void increment(float* data) {
  data[threadIdx.x] += 1;  // increment.
}

__device__ __noinline__ void finish(float* out, float sum) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;  // finish.
}

__global__ void long_sum(const float* data, float* out, int count, int stray) {
  __shared__ float first;
  int unused = count + 1;
  float sum = data[0] * unused;  // begin sum.
  if (threadIdx.x == 0) first = sum;
  __syncthreads();
  for (int i = 0; i < count; ++i) {
    sum += data[i == stray ? 128 : i % 128];  // long sum.
  }
  finish(out, sum + first);
}

__global__ void late_race(float* data, int count) {
  for (int i = 0; i < count; ++i) {
    data[(i == count - 7 ? 0 : blockIdx.x * 32) + threadIdx.x] = i;  // race.
  }
}

int main(int argc, char** argv) {
  const auto is = [&](const char* mode) { return argc > 1 && std::strcmp(argv[1], mode) == 0; };
  float input[128];
  for (int i = 0; i < 128; ++i) input[i] = i;
  float *data, *copy, *out, *shared;
  cudaMalloc(&data, sizeof input);
  cudaMalloc(&copy, sizeof input);
  cudaMalloc(&out, sizeof input);  // allocate.
  cudaMallocManaged(&shared, sizeof input);
  std::memcpy(shared, input, sizeof input);
  cudaMemcpy(data, input, sizeof input, cudaMemcpyHostToDevice);  // upload.
  if (is("reduce")) {
    divide<<<2, 64>>>(data, 0);  // launch divide.
    cudaMemcpy2D(copy, 256, data, 256, 256, 2, cudaMemcpyDeviceToDevice);  // copy.
    cudaMemset(out, 0, sizeof input);                                      // clear.
    reduce<<<2, 64>>>(copy, out);
  }
  if (is("nested")) parent<<<1, 1>>>(out, 70);  // launch parent.
  if (is("unset")) half_filled<<<1, 64>>>(out);
  for (int i = 0; i < 40 && is("many"); ++i) {
    increment<<<1, 8>>>(data);
    cudaDeviceSynchronize();
  }
  if (is("managed")) {
    increment<<<1, 8>>>(shared);
    cudaDeviceSynchronize();
    shared[2] = 99;
    increment<<<1, 8>>>(shared);
  }
  if (is("long") || is("stray")) long_sum<<<2, 64>>>(data, out, 3000, is("stray") ? 2500 : -1);
  if (is("race")) late_race<<<2, 32>>>(data, 3000);
  float result = 0;
  cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);  // download.
  if (is("unset")) cudaMemcpy(input, out, 256, cudaMemcpyDeviceToHost);
  std::printf("%g\n", result);  // end.
  for (float* each : {data, copy, out, shared}) cudaFree(each);
}
