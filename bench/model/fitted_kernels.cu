// Ordinary kernels that the model was developed against. Most come in pairs: one has a fault, and the other is mended.
// An arrow and a shape's name, in a comment, mark the line at fault.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "timed.h"

namespace {

// ---- Layouts

struct Particle {
  float x, y, z, mass, vx, vy, vz, charge;
};

__global__ void drift_structures(Particle* particles) {
  Particle& particle = particles[thread_rank()];
  particle.x += 0.01F * particle.vx;  // <- drift_structures
}

__global__ void drift_arrays(float* x, const float* vx) { x[thread_rank()] += 0.01F * vx[thread_rank()]; }

constexpr int kRows = 32768, kColumns = 256;

__global__ void sum_rows_by_thread(float* sums, const float* matrix) {
  float sum = 0;
  for (int column = 0; column < kColumns; ++column) sum += matrix[thread_rank() * kColumns + column];  // <- sum_rows_by_thread
  sums[thread_rank()] = sum;
}

__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0U, value, distance);
  return value;
}

__global__ void sum_rows_by_warp(float* sums, const float* matrix) {
  const int row = thread_rank() / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int column = 0; column < kColumns; column += 32) sum += matrix[row * kColumns + column + lane];
  sum = warp_sum(sum);
  if (lane == 0) sums[row] = sum;
}

// ---- Shared memory

template <int kPitch>
__global__ void scan_own_row(float* out, const float* in) {
  __shared__ float rows[128][kPitch];
  for (int k = 0; k < 32; ++k) rows[k * 4 + threadIdx.x / 32][threadIdx.x % 32] = in[blockIdx.x * 4096 + k * 128 + threadIdx.x];
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < 32; ++k) rows[threadIdx.x][k] = sum += rows[threadIdx.x][k];  // <- scan_conflicted
  __syncthreads();
  for (int k = 0; k < 32; ++k) out[blockIdx.x * 4096 + k * 128 + threadIdx.x] = rows[k * 4 + threadIdx.x / 32][threadIdx.x % 32];
}

template <bool kPacked>
__global__ void reduce_tree(float* sums, const float* in) {
  __shared__ float partial[256];
  partial[threadIdx.x] = in[thread_rank()];
  __syncthreads();
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    const unsigned distance = kPacked ? blockDim.x / 2 / step : step;
    if (kPacked ? threadIdx.x < distance : threadIdx.x % (2 * step) == 0) partial[threadIdx.x] += partial[threadIdx.x + distance];
    __syncthreads();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

constexpr int kSide = 1024, kDepth = 256;

// Each thread has a tile of 4 by 4 sums, and ptxas widens its shared loads.
__global__ void product_in_registers(float* c, const float* a, const float* b) {
  __shared__ __align__(16) float as[16][64], bs[16][64];
  const int x = threadIdx.x % 16 * 4, y = threadIdx.x / 16 * 4;
  float sums[4][4] = {};
  for (int first = 0; first < kDepth; first += 16) {
    for (int k = 0; k < 16; k += 4) {
      const int row = k + threadIdx.x / 64, column = threadIdx.x % 64;
      as[row][column] = a[(first + row) * kSide + blockIdx.y * 64 + column];
      bs[row][column] = b[(first + row) * kSide + blockIdx.x * 64 + column];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += as[k][y + i / 4] * bs[k][x + i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) {
    *reinterpret_cast<float4*>(&c[(blockIdx.y * 64 + y + i) * kSide + blockIdx.x * 64 + x]) = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
  }
}

template <int kPitch>
__global__ void product_on_tensor_cores(float* c, const __half* a, const __half* b) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half as[64][kPitch], bs[64][kPitch];
  const int top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;
  fragment<accumulator, 16, 16, 16, float> sums[4];
  for (auto& sum : sums) fill_fragment(sum, 0);
  for (int first = 0; first < 2 * kDepth; first += 64) {
    for (int k = 0; k < 4; ++k) {
      const int row = k * 16 + threadIdx.x / 8, column = threadIdx.x % 8 * 8;
      __pipeline_memcpy_async(&as[row][column], &a[(blockIdx.y * 64 + row) * 2 * kDepth + first + column], 16);
      __pipeline_memcpy_async(&bs[row][column], &b[(blockIdx.x * 64 + row) * 2 * kDepth + first + column], 16);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    for (int k = 0; k < 64; k += 16) {
      fragment<matrix_a, 16, 16, 16, __half, row_major> rows[2];
      fragment<matrix_b, 16, 16, 16, __half, col_major> columns[2];
      for (int i = 0; i < 2; ++i) load_matrix_sync(rows[i], &as[top + 16 * i][k], kPitch), load_matrix_sync(columns[i], &bs[left + 16 * i][k], kPitch);  // <- tensor_conflicted
      for (int i = 0; i < 4; ++i) mma_sync(sums[i], rows[i / 2], columns[i % 2], sums[i]);
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) store_matrix_sync(&c[(blockIdx.y * 64 + top + i / 2 * 16) * kSide + blockIdx.x * 64 + left + i % 2 * 16], sums[i], kSide, mem_row_major);
}

// ---- Divergence

__global__ void refine(float* out, const unsigned* passes) {
  float x = threadIdx.x;
  for (unsigned pass = passes[thread_rank()]; pass > 0; --pass) x = 0.5F * x + __sinf(x) * __cosf(x);  // <- refine_mixed
  out[thread_rank()] = x;
}

// ---- Atomics

__global__ void total_by_threads(float* total, const float* in) {
  atomicAdd(total, in[thread_rank()]);  // <- total_by_threads
}

__global__ void total_by_blocks(float* total, const float* in, int count) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = thread_rank(); i < count; i += gridDim.x * blockDim.x) sum += in[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = warp_sum(partial[threadIdx.x]);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// ---- Launch shapes

__global__ void scale(float* values) { values[thread_rank()] *= 1.5F; }

__global__ void hash_all(unsigned* values, int count) {
  for (int i = thread_rank(); i < count; i += gridDim.x * blockDim.x) values[i] = mix(mix(mix(values[i])));
}

// ---- Local memory

__global__ void mode_in_local(unsigned* out, const unsigned* in) {
  unsigned counts[16] = {}, most = 0;
  for (int k = 0; k < 32; ++k) {
    const unsigned word = in[k * gridDim.x * blockDim.x + thread_rank()];
    for (int nibble = 0; nibble < 4; ++nibble) ++counts[word >> 4 * nibble & 15];  // <- mode_in_local
  }
  for (const unsigned count : counts) most = max(most, count);
  out[thread_rank()] = most;
}

__global__ void mode_in_shared(unsigned* out, const unsigned* in) {
  __shared__ unsigned counts[16][256];
  unsigned most = 0;
  for (auto& row : counts) row[threadIdx.x] = 0;
  for (int k = 0; k < 32; ++k) {
    const unsigned word = in[k * gridDim.x * blockDim.x + thread_rank()];
    for (int nibble = 0; nibble < 4; ++nibble) ++counts[word >> 4 * nibble & 15][threadIdx.x];
  }
  for (auto& row : counts) most = max(most, row[threadIdx.x]);
  out[thread_rank()] = most;
}

// Launch bounds that ask for too many blocks make ptxas spill.
template <int kBlocks>
__global__ void __launch_bounds__(256, kBlocks) diffuse(float* out, int steps) {
  float cells[48], sum = 0;
  for (int i = 0; i < 48; ++i) cells[i] = threadIdx.x + i * i;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < 48; ++i) cells[i] += 0.25F * cells[(i + 7) % 48];  // <- diffuse_spilled
  }
  for (const float cell : cells) sum += cell;
  out[thread_rank()] = sum;
}

// ---- Precision

template <typename Real>
__global__ void decay(float* values) {
  float x = values[thread_rank()];
  for (int step = 0; step < 16; ++step) x = exp(Real(-0.5) * x) / (Real(1) + x);  // <- decay_double
  values[thread_rank()] = x;
}

// ---- Kernels with nothing to mend

__global__ void five_points(float* out, const float* in, int side) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, at = y * side + x;
  if (x > 0 && y > 0 && x + 1 < side && y + 1 < side) out[at] = 0.2F * (in[at] + in[at - 1] + in[at + 1] + in[at - side] + in[at + side]);
}

__global__ void resample(float* out, cudaTextureObject_t image) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int tap = 0; tap < 8; ++tap) sum += tex2D<float>(image, 0.9F * x + 0.7F * tap, 0.9F * y + 0.1F * x);
  out[y * kSide + x] = sum;
}

template <typename Kernel>
Launches tensor_product(Kernel kernel) {
  return launch(kernel, dim3(16, 16), 128, zeros<float>(kSide * kSide), zeros<__half>(2 * kSide * kDepth), zeros<__half>(2 * kSide * kDepth));
}

constexpr int kMi = 1 << 20;

}  // namespace

int main(int argc, char** argv) {
  const auto few_blocks = [] {
    unsigned* values = filled<unsigned>(2 * kMi, mix);
    return [=] { hash_all<<<16, 256>>>(values, 2 * kMi); };  // <- hash_few_blocks
  };
  const auto small_blocks = [] {
    float* values = reals(2 * kMi);
    return [=] { scale<<<2 * kMi / 32, 32>>>(values); };  // <- scale_small_blocks
  };
  return run_shape(argc, argv, {
      {"drift_structures", [] { return launch(drift_structures, 2 * kMi / 256, 256, zeros<Particle>(2 * kMi)); }},
      {"drift_arrays", [] { return launch(drift_arrays, 2 * kMi / 256, 256, reals(2 * kMi), reals(2 * kMi)); }},
      {"sum_rows_by_thread", [] { return launch(sum_rows_by_thread, kRows / 128, 128, zeros<float>(kRows), reals(kRows * kColumns)); }},
      {"sum_rows_by_warp", [] { return launch(sum_rows_by_warp, kRows / 8, 256, zeros<float>(kRows), reals(kRows * kColumns)); }},
      {"scan_conflicted", [] { return launch(scan_own_row<32>, 1024, 128, zeros<float>(4 * kMi), reals(4 * kMi)); }},
      {"scan_padded", [] { return launch(scan_own_row<33>, 1024, 128, zeros<float>(4 * kMi), reals(4 * kMi)); }},
      {"reduce_interleaved", [] { return launch(reduce_tree<false>, 8192, 256, zeros<float>(8192), reals(2 * kMi)); }},
      {"reduce_packed", [] { return launch(reduce_tree<true>, 8192, 256, zeros<float>(8192), reals(2 * kMi)); }},
      {"product_in_registers", [] { return launch(product_in_registers, dim3(16, 16), 256, zeros<float>(kMi), reals(kSide * kDepth), reals(kSide * kDepth)); }},
      {"tensor_conflicted", [] { return tensor_product(product_on_tensor_cores<64>); }},
      {"tensor_padded", [] { return tensor_product(product_on_tensor_cores<72>); }},
      {"refine_mixed", [] { return launch(refine, 2048, 256, zeros<float>(kMi), filled<unsigned>(kMi / 2, [](unsigned i) { return mix(i) % 8 == 0 ? 128 : 4; })); }},
      {"refine_sorted", [] { return launch(refine, 2048, 256, zeros<float>(kMi), filled<unsigned>(kMi / 2, [](unsigned i) { return mix(i / 32) % 8 == 0 ? 128 : 4; })); }},
      {"total_by_threads", [] { return launch(total_by_threads, 1024, 256, zeros<float>(1), reals(kMi / 4)); }},
      {"total_by_blocks", [] { return launch(total_by_blocks, 256, 1024, zeros<float>(1), reals(kMi / 4), kMi / 4); }},
      {"scale_small_blocks", small_blocks},
      {"scale_full_blocks", [] { return launch(scale, 2 * kMi / 256, 256, reals(2 * kMi)); }},
      {"hash_few_blocks", few_blocks},
      {"hash_full_grid", [] { return launch(hash_all, 1056, 256, filled<unsigned>(2 * kMi, mix), 2 * kMi); }},
      {"mode_in_local", [] { return launch(mode_in_local, 512, 256, zeros<unsigned>(kMi), filled<unsigned>(4 * kMi, mix)); }},
      {"mode_in_shared", [] { return launch(mode_in_shared, 512, 256, zeros<unsigned>(kMi), filled<unsigned>(4 * kMi, mix)); }},
      {"diffuse_spilled", [] { return launch(diffuse<8>, 1056, 256, zeros<float>(kMi), 32); }},
      {"diffuse_in_registers", [] { return launch(diffuse<4>, 1056, 256, zeros<float>(kMi), 32); }},
      {"decay_double", [] { return launch(decay<double>, 2048, 256, reals(kMi / 2)); }},
      {"decay_single", [] { return launch(decay<float>, 2048, 256, reals(kMi / 2)); }},
      {"five_points", [] { return launch(five_points, dim3(96, 384), dim3(32, 8), zeros<float>(9 * kMi), zeros<float>(9 * kMi), 3072); }},
      {"resample", [] { return launch(resample, dim3(64, 64), dim3(16, 16), zeros<float>(kMi), filtered_texture(reals(kMi), kSide)); }},
  });
}
