// Conjugate gradients on a sparse matrix in double precision, with dot products by shuffles and atomics.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

constexpr int kSide = 48, kRows = kSide * kSide * kSide, kSteps = 120;
using Doubles = std::vector<double>;

struct Matrix {
  std::vector<int> starts{0}, columns;
  Doubles values;
};

// The Laplacian of a cube.
Matrix make_matrix() {
  Matrix matrix;
  const auto add = [&](int column, double value) { matrix.columns.push_back(column), matrix.values.push_back(value); };
  for (int row = 0; row < kRows; ++row) {
    add(row, 6.01);
    for (const int stride : {1, kSide, kSide * kSide}) {
      if (row / stride % kSide > 0) add(row - stride, -1);
      if (row / stride % kSide < kSide - 1) add(row + stride, -1);
    }
    matrix.starts.push_back(matrix.columns.size());
  }
  return matrix;
}

__global__ void multiply(double* y, const int* starts, const int* columns, const double* values, const double* x) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  double sum = 0;
  for (int at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

__global__ void dot(double* total, const double* a, const double* b) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kRows; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void combine(double* y, double of_y, double of_x, const double* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = of_y * y[i] + of_x * x[i];
}

// Gives the squared residual.
template <class Multiply, class Dot, class Combine>
double solve(double* x, double* r, double* p, double* q, Multiply multiply, Dot dot, Combine combine) {
  double residual = dot(r, r);
  for (int step = 0; step < kSteps; ++step) {
    multiply(q, p);
    const double before = residual, alpha = before / dot(p, q);
    combine(x, 1, alpha, p);
    combine(r, 1, -alpha, q);
    residual = dot(r, r);
    combine(p, residual / before, 1, r);
  }
  return residual;
}

template <class T>
T* on_device(const std::vector<T>& values) {
  T* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

double on_gpu(const Matrix& matrix, const Doubles& b) {
  int *starts = on_device(matrix.starts), *columns = on_device(matrix.columns);
  double *values = on_device(matrix.values), *total = on_device(Doubles(1));
  double *x = on_device(Doubles(kRows)), *r = on_device(b), *p = on_device(b), *q = on_device(b);
  const double residual = solve(
      x, r, p, q, [&](double* y, double* v) { multiply<<<kRows / 256, 256>>>(y, starts, columns, values, v); },
      [&](double* u, double* v) {
        double sum = 0;
        cudaMemset(total, 0, sizeof sum);
        dot<<<32, 256>>>(total, u, v);
        cudaMemcpy(&sum, total, sizeof sum, cudaMemcpyDeviceToHost);
        return sum;
      },
      [](double* y, double of_y, double of_v, double* v) { combine<<<kRows / 256, 256>>>(y, of_y, of_v, v); });
  cudaFree(starts), cudaFree(columns);
  for (double* each : {values, total, x, r, p, q}) cudaFree(each);
  return residual;
}

double on_cpu(const Matrix& matrix, const Doubles& b) {
  Doubles x(kRows), r = b, p = b, q = b;
  return solve(
      x.data(), r.data(), p.data(), q.data(),
      [&](double* y, double* v) {
        for (int row = 0; row < kRows; ++row) {
          double sum = 0;
          for (int at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at)
            sum += matrix.values[at] * v[matrix.columns[at]];
          y[row] = sum;
        }
      },
      [](double* u, double* v) {
        double sum = 0;
        for (int i = 0; i < kRows; ++i) sum += u[i] * v[i];
        return sum;
      },
      [](double* y, double of_y, double of_v, double* v) {
        for (int i = 0; i < kRows; ++i) y[i] = of_y * y[i] + of_v * v[i];
      });
}

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "gpu" && mode != "cpu") return fputs("usage: solver gpu|cpu\n", stderr), 2;
  Doubles b(kRows);
  for (unsigned i = 0; i < kRows; ++i) b[i] = (i * 2654435761u >> 24) / 256.0;
  const double residual = (mode == "gpu" ? on_gpu : on_cpu)(make_matrix(), b);
  if (!(residual < 1e-3)) return printf("wrong: the squared residual is %g\n", residual), 1;
  puts("ok");
}
