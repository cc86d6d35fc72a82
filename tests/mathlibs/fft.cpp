// flags: -lcufft
// cuFFT's plans, layouts, types and error statuses.
#include <cufftXt.h>

#include <string>

#include "arrays.h"

namespace {

struct Precision {
  cudaDataType real, complex;
  cufftType c2c, r2c, c2r;
};
constexpr Precision kSingle = {CUDA_R_32F, CUDA_C_32F, CUFFT_C2C, CUFFT_R2C, CUFFT_C2R};
constexpr Precision kDouble = {CUDA_R_64F, CUDA_C_64F, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D};

// Runs a plan, and destroys it.
int execute(cufftHandle plan, cufftType type, const Array& in, const Array& out, int direction = CUFFT_FORWARD) {
  int status = 0;
  if (type == CUFFT_C2C) status = cufftExecC2C(plan, in, out, direction);
  if (type == CUFFT_Z2Z) status = cufftExecZ2Z(plan, in, out, direction);
  if (type == CUFFT_R2C) status = cufftExecR2C(plan, in, out);
  if (type == CUFFT_D2Z) status = cufftExecD2Z(plan, in, out);
  if (type == CUFFT_C2R) status = cufftExecC2R(plan, in, out);
  if (type == CUFFT_Z2D) status = cufftExecZ2D(plan, in, out);
  cudaDeviceSynchronize();
  cufftDestroy(plan);
  return status;
}

cufftHandle basic_plan(std::vector<int> n, cufftType type, int batch) {
  cufftHandle plan;
  if (n.size() == 1) {
    cufftPlan1d(&plan, n[0], type, batch);
  } else if (batch != 1) {
    cufftPlanMany(&plan, int(n.size()), n.data(), nullptr, 7, 7, nullptr, 7, 7, type, batch);
  } else if (n.size() == 2) {
    cufftPlan2d(&plan, n[0], n[1], type);
  } else {
    cufftPlan3d(&plan, n[0], n[1], n[2], type);
  }
  return plan;
}

void basic_layout(const Precision& p, const std::vector<int>& n, int batch) {
  size_t count = batch;
  printf("type %d, %d of", p.c2c, batch);
  for (const int length : n) {
    count *= length;
    printf(" %d", length);
  }
  printf("\n");
  const size_t rows = count / n.back();
  const size_t kept = n.back() / 2 + 1;
  const Array in(p.complex, count, 1), out(p.complex, count, 2), real(p.real, count, 3), back(p.real, count, 4);
  const Array half(p.complex, rows * kept, 5), padded(p.real, rows * kept * 2, 6);
  show("  forward", execute(basic_plan(n, p.c2c, batch), p.c2c, in, out), in, out);
  show("  inverse in place", execute(basic_plan(n, p.c2c, batch), p.c2c, in, in, CUFFT_INVERSE), in);
  show("  from real", execute(basic_plan(n, p.r2c, batch), p.r2c, real, half), real, half);
  show("  to real", execute(basic_plan(n, p.c2r, batch), p.c2r, half, back), back);
  show("  from real in place", execute(basic_plan(n, p.r2c, batch), p.r2c, padded, padded), padded);
  printf("  to real in place: %d", execute(basic_plan(n, p.c2r, batch), p.c2r, padded, padded));
  Values values = padded.read();
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i % (2 * kept) < size_t(n.back()) ? 1 : 0;
  print(values, digits_of(p.real));
  printf("\n");
}

void advanced_layouts(const Precision& p) {
  int n[] = {3, 4, 6}, wide[] = {3, 5, 8}, narrow[] = {4, 4, 7};
  cufftHandle plan;
  size_t size;
  for (int rank = 1; rank <= 3; ++rank) {
    const int skip = 3 - rank;
    const Array in(p.complex, 800, 1), out(p.complex, 800, 2), real(p.real, 800, 3), back(p.real, 800, 4);
    cufftPlanMany(&plan, rank, n + skip, wide + skip, 2, 250, narrow + skip, 3, 1, p.c2c, 3);
    show("strided", execute(plan, p.c2c, in, out), out);
    cufftCreate(&plan);
    cufftMakePlanMany(plan, rank, n + skip, wide + skip, 2, 250, narrow + skip, 1, 120, p.r2c, 3, &size);
    show("strided from real", execute(plan, p.r2c, real, out), out);
    long long n64[] = {3, 4, 6}, wide64[] = {3, 5, 8}, narrow64[] = {4, 4, 7};
    cufftCreate(&plan);
    cufftMakePlanMany64(plan, rank, n64 + skip, narrow64 + skip, 1, 120, wide64 + skip, 3, 1, p.c2r, 3, &size);
    show("strided to real", execute(plan, p.c2r, out, back), back);
  }
  const Array data(p.complex, 60, 1), out(p.complex, 60, 2);
  cufftPlanMany(&plan, 1, n + 2, n + 2, 10, 1, n + 2, 10, 1, p.c2c, 10);
  show("columns in place", execute(plan, p.c2c, data, data), data);
  cufftPlanMany(&plan, 1, n + 2, n + 2, 1, 2, n + 2, 1, 6, p.c2c, 10);
  show("overlapping windows", execute(plan, p.c2c, data, out), out);
  cufftPlanMany(&plan, 1, n + 2, n, 1, 6, n, 1, 6, p.c2c, 10);
  show("a first extent below n", execute(plan, p.c2c, data, out), out);
  show("no inembed", cufftPlanMany(&plan, 1, n + 2, nullptr, 2, 12, n + 2, 2, 12, p.c2c, 3));
  show("no onembed", cufftPlanMany(&plan, 1, n + 2, n + 2, 2, 12, nullptr, 2, 12, p.c2c, 3));
  show("no inembed, packed", cufftPlanMany(&plan, 1, n + 2, nullptr, 1, 6, n + 2, 1, 6, p.c2c, 3));
}

// As PyTorch and CuPy do it, with a work area of the program's own.
int extended(long long length, const Array& in, const Array& out, cudaDataType execution, int direction) {
  cufftHandle plan;
  size_t size = 0;
  cufftCreate(&plan);
  cufftSetAutoAllocation(plan, 0);
  int status =
      cufftXtMakePlanMany(plan, 1, &length, nullptr, 1, 1, in.type, nullptr, 1, 1, out.type, 2, &size, execution);
  const Workspace area(size);
  if (status == 0) status = cufftSetWorkArea(plan, area);
  if (status == 0) status = cufftXtExec(plan, in, out, direction);
  cudaDeviceSynchronize();
  cufftDestroy(plan);
  return status;
}

void extended_types() {
  const cudaDataType pairs[][2] = {
      {CUDA_R_32F, CUDA_C_32F}, {CUDA_R_64F, CUDA_C_64F}, {CUDA_R_16F, CUDA_C_16F}, {CUDA_R_16BF, CUDA_C_16BF}};
  for (const auto& [real_type, type] : pairs) {
    const Array in(type, 32, 1), out(type, 32, 2), real(real_type, 32, 3), half(type, 18, 4), other(CUDA_C_64F, 32, 5);
    show("Xt inverse", extended(16, in, out, type, CUFFT_INVERSE), out);
    show("Xt from real", extended(16, real, half, type, CUFFT_FORWARD), half);
    show("Xt to real", extended(16, half, real, type, CUFFT_INVERSE), real);
    show("Xt of 12", extended(12, in, out, type, CUFFT_FORWARD));
    show("Xt real to real", extended(16, real, real, type, CUFFT_FORWARD));
    show("Xt to double", extended(16, in, other, type, CUFFT_FORWARD));
    show("Xt executed as real", extended(16, in, out, real_type, CUFFT_FORWARD));
  }
}

void sizes_and_errors() {
  cufftHandle plan, other;
  size_t size;
  int n[] = {8, 8, 8, 8}, small[] = {8, 4};
  long long n64[] = {8, 8}, value = -1;
  const Array data(CUDA_C_32F, 1024, 1), out(CUDA_C_32F, 1024, 2);
  TRY(cufftEstimate1d(8, CUFFT_C2C, 1, &size));
  TRY(cufftEstimate2d(8, 8, CUFFT_R2C, &size));
  TRY(cufftEstimate3d(8, 8, 8, CUFFT_Z2D, &size));
  TRY(cufftEstimateMany(2, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 2, &size));
  TRY(cufftEstimate1d(0, CUFFT_C2C, 1, &size));
  TRY(cufftCreate(&plan));
  TRY(cufftGetSize1d(plan, 8, CUFFT_C2C, 1, &size));
  TRY(cufftGetSize2d(plan, 8, 8, CUFFT_C2C, &size));
  TRY(cufftGetSize3d(plan, 8, 8, 8, CUFFT_C2C, &size));
  TRY(cufftGetSizeMany(plan, 2, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 2, &size));
  TRY(cufftGetSizeMany64(plan, 2, n64, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 2, &size));
  TRY(cufftXtGetSizeMany(plan, 2, n64, nullptr, 1, 1, CUDA_C_32F, nullptr, 1, 1, CUDA_C_32F, 2, &size, CUDA_C_32F));
  TRY(cufftDestroy(plan));
  TRY(cufftCreate(&plan));
  TRY(cufftGetSize(plan, &size));
  TRY(cufftExecC2C(plan, data, out, CUFFT_FORWARD));
  TRY(cufftSetStream(plan, nullptr));
  TRY(cufftSetPlanPropertyInt64(plan, NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, 2));
  show("threads", cufftGetPlanPropertyInt64(plan, NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, &value), value);
  TRY(cufftResetPlanProperty(plan, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT));
  show("patient", cufftGetPlanPropertyInt64(plan, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, &value), value);
  TRY(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &size));
  TRY(cufftMakePlan1d(plan, 16, CUFFT_C2C, 1, &size));
  TRY(cufftDestroy(plan));
  TRY(cufftPlan1d(&plan, 8, CUFFT_C2C, 1));
  TRY(cufftGetSize(plan, &size));
  TRY(cufftExecC2C(plan, data, out, 0));
  show("a call of another type", cufftExecZ2Z(plan, data, out, CUFFT_INVERSE), out);
  show("a call with no direction", cufftExecR2C(plan, data, out), out);
  TRY(cufftDestroy(plan));
  TRY(cufftDestroy(plan));
  TRY(cufftExecC2C(plan, data, out, CUFFT_FORWARD));
  TRY(cufftSetStream(12345, nullptr));
  TRY(cufftCreate(&plan));
  TRY(cufftMakePlan2d(plan, 4, 8, CUFFT_R2C, &size));
  TRY(cufftExecR2C(plan, static_cast<float*>(data) + 1, out));
  TRY(cufftXtExec(plan, data, out, 0));
  TRY(cufftDestroy(plan));
  TRY(cufftCreate(&plan));
  TRY(cufftSetAutoAllocation(plan, 0));
  show("large", cufftMakePlan1d(plan, 1 << 20, CUFFT_C2C, 1, &size), size);
  TRY(cufftExecC2C(plan, data, out, CUFFT_FORWARD));
  TRY(cufftDestroy(plan));
  TRY(cufftCreate(&plan));
  TRY(cufftMakePlan3d(plan, 2, 4, 8, CUFFT_C2C, &size));
  show("made in 3D", execute(plan, CUFFT_C2C, data, out));
  TRY(cufftCreate(nullptr));
  TRY(cufftPlan1d(&other, 0, CUFFT_C2C, 1));
  TRY(cufftPlan1d(&other, -4, CUFFT_C2C, 1));
  TRY(cufftPlan1d(&other, 8, CUFFT_C2C, 0));
  TRY(cufftPlan1d(&other, 8, cufftType(3), 1));
  TRY(cufftPlanMany(&other, 0, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 4, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 2, n, small, 1, 64, n, 1, 64, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 2, n, n, 0, 64, n, 1, 64, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 2, n, n, -1, 64, n, 1, 64, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 2, n, n, 1, 0, n, 1, 64, CUFFT_C2C, 2));
  TRY(cufftPlanMany(&other, 2, n, n, 1, 0, n, 1, 0, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&other, 2, n, n, 1, -64, n, 1, 64, CUFFT_C2C, 2));
  int version;
  TRY(cufftGetVersion(&version));
  show("major version", cufftGetProperty(MAJOR_VERSION, &version), version);
  TRY(cufftGetProperty(libraryPropertyType(9), &version));
}

void streams() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const Array data(CUDA_C_32F, 16, 1);
  const cufftHandle plan = basic_plan({16}, CUFFT_C2C, 1);
  cufftSetStream(plan, stream);
  const auto transform = [&] { return cufftExecC2C(plan, data, data, CUFFT_FORWARD); };
  show_timing("transform", stream, transform);
  show("replayed", replay(stream, 3, transform), data);
  show_waiting("a plan's life", stream, [] { return cufftDestroy(basic_plan({16}, CUFFT_C2C, 1)); });
  cufftDestroy(plan);
  cudaStreamDestroy(stream);
}

}  // namespace

int main() {
  for (const Precision& p : {kSingle, kDouble}) {
    for (const int length : {1, 2, 15, 64, 97, 10007}) basic_layout(p, {length}, 3);
    basic_layout(p, {12, 10}, 1);
    basic_layout(p, {5, 7}, 2);
    basic_layout(p, {6, 1}, 1);
    basic_layout(p, {4, 3, 8}, 1);
    basic_layout(p, {2, 5, 3}, 3);
    advanced_layouts(p);
  }
  extended_types();
  streams();
  sizes_and_errors();
}
