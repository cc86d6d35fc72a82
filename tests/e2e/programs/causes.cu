// flags: -rdc=true -lcublas
// Values with a history, for the debugger's `why`, and kernels that run long. The first argument chooses. Tests find
// lines by the words in their comments.
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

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

__global__ void long_sum(const float* data, float* out, int count) {
  __shared__ float first;
  int spent = count + 1;
  float sum = data[0] * spent;  // begin sum.
  float start = data[1] / sum;  // start.
  if (threadIdx.x == 0) first = sum;
  __syncthreads();
  for (int i = 0; i < count; ++i) {
    sum += data[i % 128];  // long sum.
  }
  finish(out, blockIdx.x == 0 ? sum + first : start);  // call finish.
}

__global__ void in_place(float* data, int count) {
  data[0] /= data[0];  // spoil.
  for (int i = 0; i < count; ++i) {
    data[i % 2] += i;  // in place.
  }
}

__global__ void square_matrix(const float* data, __half* narrow, float* out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half tile[256];
  for (int i = 8 * threadIdx.x; i < 8 * threadIdx.x + 8; ++i) {
    narrow[i] = __float2half(i == 37 ? data[i] * 1e4F : 1);  // overflow.
  }
  __pipeline_memcpy_async(tile + 8 * threadIdx.x, narrow + 8 * threadIdx.x, 16);  // stage.
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, tile, 16);  // load a.
  load_matrix_sync(b, tile, 16);  // load b.
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_row_major);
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
  cudaMalloc(&out, 2 * sizeof input);  // allocate.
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
  for (int i = 0; i < 20 && is("many"); ++i) {
    increment<<<1, 8>>>(data);
    cudaDeviceSynchronize();
  }
  if (is("managed")) {
    increment<<<1, 8>>>(shared);
    cudaDeviceSynchronize();
    shared[2] = 99;
    increment<<<1, 8>>>(shared);
  }
  if (is("long")) long_sum<<<2, 64>>>(data, out, 6000);
  if (is("in place")) in_place<<<1, 1>>>(data, 1000);
  if (is("matrix")) square_matrix<<<1, 32>>>(data, reinterpret_cast<__half*>(copy), out);
  if (is("library")) {
    cublasHandle_t blas;
    cublasCreate(&blas);
    const float one = 1, zero = 0;
    divide<<<2, 64>>>(data, 0);
    cublasSgemv(blas, CUBLAS_OP_T, 64, 1, &one, data + 64, 64, data, 1, &zero, out, 1);  // library.
    cublasDestroy(blas);
  }
  if (is("changed")) divide<<<2, 64>>>(data, 0), cudaMemcpy(out, data + 1, 4, cudaMemcpyDeviceToDevice);
  if (is("race")) late_race<<<2, 32>>>(data, 3000);
  float result = 0;
  cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);  // download.
  if (is("unset")) cudaMemcpy(input, out, 256, cudaMemcpyDeviceToHost);
  if (is("changed")) result = -7;
  std::printf("%g\n", result);  // end.
  for (float* each : {data, copy, out, shared}) cudaFree(each);
}
