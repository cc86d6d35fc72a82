// Ordinary kernels that the model was not fitted to. Most come in pairs: one has a fault, and the other is mended.
// An arrow and a shape's name, in a comment, mark the line at fault.
#include <cuda_fp16.h>
#include <mma.h>

#include "../../examples/hopper.h"
#include "timed.h"

namespace {

constexpr int kMi = 1 << 20;

// ---- Layouts

template <bool kSwapped>
__global__ void blend(float* out, const float* a, const float* b) {
  const int fast = blockIdx.x * 32 + threadIdx.x, slow = blockIdx.y * 8 + threadIdx.y;
  const int at = kSwapped ? fast * 1536 + slow : slow * 1536 + fast;
  out[at] = 0.3F * a[at] + 0.7F * b[at];  // <- blend_by_columns
}

template <bool kChunks>
__global__ void clamp_all(int* values) {
  for (int k = 0; k < 32; ++k) {
    const int at = kChunks ? thread_rank() * 32 + k : k * gridDim.x * blockDim.x + thread_rank();
    values[at] = min(max(values[at], -99), 99);  // <- clamp_chunks
  }
}

constexpr int kPoints = 1 << 16, kFeatures = 32, kCentres = 16;

template <bool kByPoint>
__global__ void nearest_centre(int* labels, const float* points, const float* centres) {
  float best = INFINITY;
  int label = 0;
#pragma unroll 1
  for (int centre = 0; centre < kCentres; ++centre) {
    float distance = 0;
#pragma unroll 4
    for (int f = 0; f < kFeatures; ++f) {
      const float gap = points[kByPoint ? thread_rank() * kFeatures + f : f * kPoints + thread_rank()] - centres[centre * kFeatures + f];  // <- nearest_by_point
      distance += gap * gap;
    }
    if (distance < best) best = distance, label = centre;
  }
  labels[thread_rank()] = label;
}

// ---- Shared memory

template <int kPitch>
__global__ void gram(float* out, const float* in) {
  __shared__ float rows[32][kPitch];
  rows[threadIdx.y][threadIdx.x] = in[blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 32; ++k) sum += rows[threadIdx.y][k] * rows[threadIdx.x][k];  // <- gram_conflicted
  out[blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x] = sum;
}

template <int kPitch>
__global__ void turn_doubles(double* out, const double* in) {
  __shared__ double tile[32][kPitch];
  const std::size_t first = blockIdx.x * 1024;
  for (int row = threadIdx.y; row < 32; row += 8) tile[threadIdx.x][row] = in[first + row * 32 + threadIdx.x];  // <- turn_conflicted
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) out[first + row * 32 + threadIdx.x] = tile[row][threadIdx.x];
}

// ---- Divergence

template <int kGroup>
__global__ void shade(float* values) {
  float x = values[thread_rank()];
  const unsigned material = mix(thread_rank() / kGroup) % 3;
  if (material == 0) {  // <- shade_mixed
    for (int k = 0; k < 24; ++k) x = sqrtf(x + 1.5F);
  } else if (material == 1) {
    for (int k = 0; k < 24; ++k) x = 1 / (x + 1.5F);
  } else {
    for (int k = 0; k < 24; ++k) x = expf(-x);
  }
  values[thread_rank()] = x;
}

template <bool kSorted>
__global__ void stretch_keys(unsigned* keys) {
  unsigned key = keys[thread_rank()];
  const unsigned level = kSorted ? blockIdx.x % 32 : threadIdx.x % 32;
  for (unsigned round = 0; round < level * level / 4; ++round) key = mix(key + round);  // <- stretch_ragged
  keys[thread_rank()] = key;
}

// ---- Atomics

template <bool kPrivate>
__global__ void sum_by_key(float* sums, const unsigned* keys, const float* values, int count) {
  __shared__ float own[64];
  if (threadIdx.x < 64) own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_rank(); i < count; i += gridDim.x * blockDim.x) atomicAdd(&(kPrivate ? own : sums)[keys[i] % 64], values[i]);  // <- keyed_global
  __syncthreads();
  if (kPrivate && threadIdx.x < 64) atomicAdd(&sums[threadIdx.x], own[threadIdx.x]);
}

template <bool kPrivate>
__global__ void count_letters(unsigned* counts, const unsigned char* text, int length) {
  __shared__ unsigned own[32];
  if (threadIdx.x < 32) own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_rank(); i < length; i += gridDim.x * blockDim.x) atomicAdd(&(kPrivate ? own : counts)[text[i] % 26], 1);  // <- letters_global
  __syncthreads();
  if (kPrivate && threadIdx.x < 26) atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

// ---- Launch shapes

__global__ void integrate(float* partial, int steps) {
  float sum = 0;
  for (int i = thread_rank(); i < steps; i += gridDim.x * blockDim.x) sum += 4 / (1 + (i + 0.5F) * (i + 0.5F) * 1e-14F);
  partial[thread_rank()] = sum;
}

__global__ void row_maxima(float* maxima, const float* matrix, int rows) {
  __shared__ float partial[8];
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    float most = fmaxf(matrix[row * 512 + threadIdx.x], matrix[row * 512 + 256 + threadIdx.x]);
    for (int distance = 16; distance > 0; distance /= 2) most = fmaxf(most, __shfl_xor_sync(~0U, most, distance));
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = most;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (const float each : partial) most = fmaxf(most, each);
      maxima[row] = most;
    }
    __syncthreads();
  }
}

template <int kRoom>
__global__ void reverse_runs(int* out, const int* in) {
  __shared__ int run[kRoom];
  run[threadIdx.x] = in[thread_rank()];
  __syncthreads();
  out[thread_rank()] = run[blockDim.x - 1 - threadIdx.x];
}

__global__ void soften(float* values) {
  const float x = values[thread_rank()];
  values[thread_rank()] = x / (1 + fabsf(x));
}

// ---- Local memory

template <bool kUnrolled>
__global__ void median_of_16(float* out, const float* in) {
  float window[16];
  for (int k = 0; k < 16; ++k) window[k] = in[thread_rank() + k];
#pragma unroll(kUnrolled ? 16 : 1)
  for (int pass = 0; pass < 9; ++pass) {
#pragma unroll(kUnrolled ? 16 : 1)
    for (int k = 0; k < 15 - pass; ++k) {
      const float a = window[k], b = window[k + 1]; window[k] = fminf(a, b), window[k + 1] = fmaxf(a, b);  // <- median_in_local
    }
  }
  out[thread_rank()] = window[7];
}

template <bool kSelects>
__global__ void walk(float* out, const float* in) {
  float weights[8], sum = 0;
  for (int k = 0; k < 8; ++k) weights[k] = in[k * gridDim.x * blockDim.x + thread_rank()];
  unsigned state = thread_rank();
  for (int step = 0; step < 128; ++step) {
    state = state * 1664525 + 1013904223;
    const unsigned k = state >> 29;
    if (!kSelects) sum += weights[k];  // <- walk_in_local
    const float low = k & 2 ? (k & 1 ? weights[3] : weights[2]) : (k & 1 ? weights[1] : weights[0]);
    const float high = k & 2 ? (k & 1 ? weights[7] : weights[6]) : (k & 1 ? weights[5] : weights[4]);
    if (kSelects) sum += k & 4 ? high : low;
  }
  out[thread_rank()] = sum;
}

// ---- Precision

template <typename Real>
__global__ void potential(float* out, const float4* charges) {
  const float x = threadIdx.x, y = blockIdx.x;
  float sum = 0;
  for (int k = 0; k < 64; ++k) {
    const float4 charge = charges[k];
    sum += charge.w / sqrt((x - charge.x) * (x - charge.x) + (y - charge.y) * (y - charge.y) + Real(0.01));  // <- potential_double
  }
  out[thread_rank()] = sum;
}

template <typename Real>
__global__ void tone_map(float* pixels) {
  float x = pixels[thread_rank()];
  for (int k = 0; k < 24; ++k) x = x * Real(0.75) + Real(0.125) * (x * x);  // <- tone_double
  pixels[thread_rank()] = x;
}

// ---- Kernels with nothing to mend

__global__ void axpy_doubles(double2* y, const double2* x) {
  const double2 a = x[thread_rank()], b = y[thread_rank()];
  y[thread_rank()] = {3 * a.x + b.x, 3 * a.y + b.y};
}

__constant__ float taps[25];

__global__ void convolve(float* out, const float* in) {
  __shared__ float tile[20][36];
  for (int i = threadIdx.y * 32 + threadIdx.x; i < 20 * 36; i += 512) tile[i / 36][i % 36] = in[(blockIdx.y * 16 + i / 36) * 2048 + blockIdx.x * 32 + i % 36];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 25; ++k) sum += taps[k] * tile[threadIdx.y + k / 5][threadIdx.x + k % 5];
  out[(blockIdx.y * 16 + threadIdx.y) * 2048 + blockIdx.x * 32 + threadIdx.x] = sum;
}

__global__ void softmax_rows(float* out, const float* in) {
  const int first = thread_rank() / 32 * 256 + threadIdx.x % 32;
  float values[8], sum = 0;
  for (int k = 0; k < 8; ++k) sum += values[k] = __expf(in[first + 32 * k]);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  for (int k = 0; k < 8; ++k) out[first + 32 * k] = values[k] / sum;
}

__global__ void attract(float* out, const float4* bodies) {
  __shared__ float4 tile[256];
  const float4 own = bodies[thread_rank()];
  tile[threadIdx.x] = bodies[threadIdx.x];
  __syncthreads();
  float pull = 0;
  for (const float4 other : tile) {
    const float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
    const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01F);
    pull += other.w * dx * inverse * inverse * inverse;
  }
  out[thread_rank()] = pull;
}

__global__ void sharpen(float* out, cudaTextureObject_t image) {
  const float x = blockIdx.x * 32 + threadIdx.x + 0.5F, y = blockIdx.y * 8 + threadIdx.y + 0.5F;
  const float around = tex2D<float>(image, x - 1.5F, y) + tex2D<float>(image, x + 1.5F, y) + tex2D<float>(image, x, y - 1.5F) + tex2D<float>(image, x, y + 1.5F);
  out[static_cast<int>(y) * 1536 + static_cast<int>(x)] = 5 * tex2D<float>(image, x, y) - around;
}

__global__ void matrix_powers(float* out, const __half* in) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> sum;
  load_matrix_sync(a, in + thread_rank() / 32 * 256, 16);
  load_matrix_sync(b, in, 16);
  fill_fragment(sum, 0);
  for (int k = 0; k < 128; ++k) mma_sync(sum, a, b, sum);
  store_matrix_sync(out + thread_rank() / 32 * 256, sum, 16, mem_row_major);
}

__global__ void sum_by_bulk_copies(float* sums, const float* in) {
  __shared__ __align__(128) float piece[2048];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) MBARRIER_INIT(&full, 1);
  float sum = 0;
  for (int step = 0; step < 16; ++step) {
    __syncthreads();
    if (threadIdx.x == 0) {
      MBARRIER_EXPECT(&full, sizeof piece);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 8192, [%2];" ::"r"(address(piece)), "l"(in + (blockIdx.x * 16 + step) * 2048), "r"(address(&full)) : "memory");
    }
    MBARRIER_WAIT(&full, step % 2);
    for (int k = 0; k < 8; ++k) sum += piece[k * 256 + threadIdx.x];
  }
  sums[thread_rank()] = sum;
}

__global__ void look_up(float* out, const unsigned* indices, const float* table, unsigned size) { out[thread_rank()] = table[indices[thread_rank()] % size]; }

template <typename Kernel>
Launches keyed(Kernel kernel) {
  return launch(kernel, 528, 256, zeros<float>(64), filled<unsigned>(kMi, mix), reals(kMi), kMi);
}

template <typename Kernel>
Launches letters(Kernel kernel) {
  return launch(kernel, 528, 512, zeros<unsigned>(32), filled<unsigned char>(2 * kMi, mix), 2 * kMi);
}

float4* quads(std::size_t count) { return reinterpret_cast<float4*>(reals(4 * count)); }

}  // namespace

int main(int argc, char** argv) {
  constexpr int kImage = 1536 * 1536;
  const auto integrate_few = [] { return [partial = zeros<float>(kMi)] { integrate<<<8, 512>>>(partial, 8 * kMi); }; };  // <- integrate_few_blocks
  const auto maxima_few = [] { return [out = zeros<float>(8192), in = reals(4 * kMi)] { row_maxima<<<64, 256>>>(out, in, 8192); }; };  // <- maxima_few_blocks
  const auto reverse_roomy = [] { return [out = zeros<int>(2 * kMi), in = zeros<int>(2 * kMi)] { reverse_runs<12000><<<16384, 128>>>(out, in); }; };  // <- reverse_roomy
  const auto soften_narrow = [] { return [values = reals(kMi)] { soften<<<kMi / 16, 16>>>(values); }; };  // <- soften_narrow
  return run_shape(argc, argv, {
      {"blend_by_columns", [] { return launch(blend<true>, dim3(48, 192), dim3(32, 8), zeros<float>(kImage), reals(kImage), reals(kImage)); }},
      {"blend_by_rows", [] { return launch(blend<false>, dim3(48, 192), dim3(32, 8), zeros<float>(kImage), reals(kImage), reals(kImage)); }},
      {"clamp_chunks", [] { return launch(clamp_all<true>, 512, 256, filled<int>(4 * kMi, mix)); }},
      {"clamp_strided", [] { return launch(clamp_all<false>, 512, 256, filled<int>(4 * kMi, mix)); }},
      {"nearest_by_point", [] { return launch(nearest_centre<true>, kPoints / 128, 128, zeros<int>(kPoints), reals(kPoints * kFeatures), reals(512)); }},
      {"nearest_by_feature", [] { return launch(nearest_centre<false>, kPoints / 128, 128, zeros<int>(kPoints), reals(kPoints * kFeatures), reals(512)); }},
      {"gram_conflicted", [] { return launch(gram<32>, 1024, dim3(32, 32), zeros<float>(kMi), reals(kMi)); }},
      {"gram_padded", [] { return launch(gram<33>, 1024, dim3(32, 32), zeros<float>(kMi), reals(kMi)); }},
      {"turn_conflicted", [] { return launch(turn_doubles<32>, 1536, dim3(32, 8), zeros<double>(2 * kMi), zeros<double>(2 * kMi)); }},
      {"turn_padded", [] { return launch(turn_doubles<33>, 1536, dim3(32, 8), zeros<double>(2 * kMi), zeros<double>(2 * kMi)); }},
      {"shade_mixed", [] { return launch(shade<1>, 4096, 256, reals(kMi)); }},
      {"shade_grouped", [] { return launch(shade<32>, 4096, 256, reals(kMi)); }},
      {"stretch_ragged", [] { return launch(stretch_keys<false>, 4096, 128, filled<unsigned>(kMi, mix)); }},
      {"stretch_sorted", [] { return launch(stretch_keys<true>, 4096, 128, filled<unsigned>(kMi, mix)); }},
      {"keyed_global", [] { return keyed(sum_by_key<false>); }},
      {"keyed_private", [] { return keyed(sum_by_key<true>); }},
      {"letters_global", [] { return letters(count_letters<false>); }},
      {"letters_private", [] { return letters(count_letters<true>); }},
      {"integrate_few_blocks", integrate_few},
      {"integrate_full_grid", [] { return launch(integrate, 1056, 256, zeros<float>(kMi), 8 * kMi); }},
      {"maxima_few_blocks", maxima_few},
      {"maxima_full_grid", [] { return launch(row_maxima, 1056, 256, zeros<float>(8192), reals(4 * kMi), 8192); }},
      {"reverse_roomy", reverse_roomy},
      {"reverse_fitted", [] { return launch(reverse_runs<512>, 4096, 512, zeros<int>(2 * kMi), zeros<int>(2 * kMi)); }},
      {"soften_narrow", soften_narrow},
      {"soften_wide", [] { return launch(soften, kMi / 256, 256, reals(kMi)); }},
      {"median_in_local", [] { return launch(median_of_16<false>, 1024, 256, zeros<float>(kMi), reals(kMi)); }},
      {"median_in_registers", [] { return launch(median_of_16<true>, 1024, 256, zeros<float>(kMi), reals(kMi)); }},
      {"walk_in_local", [] { return launch(walk<false>, 1024, 256, zeros<float>(kMi), reals(2 * kMi)); }},
      {"walk_by_selects", [] { return launch(walk<true>, 1024, 256, zeros<float>(kMi), reals(2 * kMi)); }},
      {"potential_double", [] { return launch(potential<double>, 1024, 256, zeros<float>(kMi), quads(64)); }},
      {"potential_single", [] { return launch(potential<float>, 1024, 256, zeros<float>(kMi), quads(64)); }},
      {"tone_double", [] { return launch(tone_map<double>, 8192, 256, reals(2 * kMi)); }},
      {"tone_single", [] { return launch(tone_map<float>, 8192, 256, reals(2 * kMi)); }},
      {"axpy_doubles", [] { return launch(axpy_doubles, 16384, 256, zeros<double2>(4 * kMi), zeros<double2>(4 * kMi)); }},
      {"convolve", [] { return launch(convolve, dim3(64, 96), dim3(32, 16), zeros<float>(3 * kMi), reals(4 * kMi)); }},
      {"softmax_rows", [] { return launch(softmax_rows, 4096, 256, zeros<float>(8 * kMi), zeros<float>(8 * kMi)); }},
      {"attract", [] { return launch(attract, 1024, 256, zeros<float>(kMi), quads(kMi / 4)); }},
      {"sharpen", [] { return launch(sharpen, dim3(48, 192), dim3(32, 8), zeros<float>(kImage), filtered_texture(reals(kImage), 1536)); }},
      {"matrix_powers", [] { return launch(matrix_powers, 528, 128, zeros<float>(kMi), zeros<__half>(kMi)); }},
      {"sum_by_bulk_copies", [] { return launch(sum_by_bulk_copies, 128, 256, zeros<float>(kMi), reals(4 * kMi)); }},
      {"look_up_small_table", [] { return launch(look_up, 8192, 256, zeros<float>(2 * kMi), filled<unsigned>(2 * kMi, mix), reals(1024), 1024U); }},
      {"look_up_large_table", [] { return launch(look_up, 8192, 256, zeros<float>(2 * kMi), filled<unsigned>(2 * kMi, mix), zeros<float>(32 * kMi), 32U * kMi); }},
  });
}
