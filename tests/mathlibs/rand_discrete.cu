// flags: -lcurand
// Kernels draw from the Poisson distributions that the host API makes.
#include <curand.h>
#include <curand_kernel.h>

#include <cstdio>

__global__ void draw(curandDiscreteDistribution_t distribution, unsigned* hash) {
  curandStatePhilox4_32_10_t state;
  curand_init(7, threadIdx.x, 0, &state);
  for (int i = 0; i < 100; ++i) atomicAdd(hash, curand_discrete(&state, distribution) * (i * 32 + threadIdx.x + 1));
}

int main() {
  unsigned* hash;
  cudaMallocManaged(&hash, sizeof *hash);
  for (const double lambda : {0.01, 1.0, 4.5, 37.0, 700.0, 1999.0, 2000.0, 2500.0, 400000.0}) {
    curandDiscreteDistribution_t distribution;
    const int made = curandCreatePoissonDistribution(lambda, &distribution);
    *hash = 0;
    draw<<<1, 32>>>(distribution, hash);
    const int ran = cudaDeviceSynchronize();
    printf("%g: %d %d %u %d\n", lambda, made, ran, *hash, curandDestroyDistribution(distribution));
  }
  cudaFree(hash);
}
