// flags: -lcublas
// The routines of cuBLAS that take types as arguments: which combinations each accepts, and how it rounds.
#include <functional>
#include <tuple>

#include "blas_calls.h"

namespace {

using T = cudaDataType;

const Argument incx = increment(2), incy = increment(3), N = fixed(CUBLAS_OP_N), transposed = fixed(CUBLAS_OP_T);

// Prints the combinations of up to three types that succeed, and counts the statuses of the others.
void sweep(Caller& caller, const std::string& name, const std::function<Arguments(T, T, T)>& arguments, int used = 3) {
  std::printf("%s", name.c_str());
  std::map<std::string, int> failures;
  const std::vector<TypeFacts> one = {kTypes[0]};
  for (const TypeFacts& first : kTypes) {
    for (const TypeFacts& second : used > 1 ? kTypes : one) {
      for (const TypeFacts& third : used > 2 ? kTypes : one) {
        const Arguments list = arguments(first.type, second.type, third.type);
        const std::string outcome = caller.call("cublas" + name, CUDA_R_32F, list);
        if (outcome[0] == 'E') {
          ++failures[outcome];
          continue;
        }
        std::printf(" %s,%s,%s=%s", first.name, used > 1 ? second.name : "", used > 2 ? third.name : "",
                    outcome.c_str());
        if (dlsym(RTLD_DEFAULT, ("cublas" + name + "_64").c_str()) == nullptr) continue;
        if (caller.call("cublas" + name + "_64", CUDA_R_32F, list) != outcome) std::printf("(not so in _64)");
      }
    }
  }
  for (const auto& [status, count] : failures) std::printf(" %s*%d", status.c_str(), count);
  std::printf("\n");
  std::fflush(stdout);
}

void vectors(Caller& caller) {
  for (const char* name : {"Nrm2Ex", "AsumEx"}) {
    sweep(caller, name, [](T x, T r, T e) -> Arguments { return {20, array(x), x, incx, result(r), r, e}; });
  }
  for (const char* name : {"DotEx", "DotcEx"}) {
    sweep(caller, name,
          [](T x, T r, T e) -> Arguments { return {20, array(x), x, incx, array(x), x, incy, result(r), r, e}; });
  }
  for (const char* name : {"IamaxEx", "IaminEx"}) {
    sweep(caller, name, [](T x, T, T) -> Arguments { return {20, array(x), x, incx, result(CUDA_R_32I)}; }, 1);
  }
  for (const char* name : {"CopyEx", "SwapEx"}) {
    sweep(caller, name, [](T x, T y, T) -> Arguments { return {20, array(x), x, incx, array(y), y, incy}; }, 2);
  }
  sweep(caller, "ScalEx", [](T x, T s, T e) -> Arguments { return {20, alpha(s), s, array(x), x, incx, e}; });
  sweep(caller, "AxpyEx",
        [](T x, T s, T e) -> Arguments { return {20, alpha(s), s, array(x), x, incx, array(x), x, incy, e}; });
  sweep(caller, "RotEx", [](T x, T s, T e) -> Arguments {
    return {20, array(x), x, incx, array(x), x, incy, scalar({2}, s), beta(s), s, e};
  });
  sweep(caller, "RotmEx", [](T x, T p, T e) -> Arguments {
    return {20, array(x), x, incx, array(x), x, incy, scalar({-1, 2, 3, 4, 5}, p), p, e};
  });
  sweep(caller, "RotgEx",
        [](T x, T s, T e) -> Arguments { return {scalar({3}, x), scalar({-4}, x), x, result(s), result(s), s, e}; });
  sweep(caller, "RotmgEx", [](T x, T p, T e) -> Arguments {
    return {
        scalar({2}, x), x, scalar({3}, x), x, scalar({4}, x), x, scalar({1}, x), x, scalar({9, 9, 9, 9, 9}, p), p, e};
  });
}

T scale_type(int compute, T c) {
  const bool complex = facts(c).real != c;
  if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) return CUDA_R_16F;
  if (compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC) return CUDA_R_32I;
  if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC) return complex ? CUDA_C_64F : CUDA_R_64F;
  if (compute < CUBLAS_COMPUTE_16F) return T(compute);
  return complex ? CUDA_C_32F : CUDA_R_32F;
}

Arguments gemm_ex(T in, T out, int compute) {
  const T s = scale_type(compute, out);
  return {transposed, N,  8,  4,       8,          alpha(s), array(in), in,      8,
          array(in),  in, 12, beta(s), array(out), out,      8,         compute, -1};
}

void products(Caller& caller) {
  // The last few are data types, as programs of CUDA 10 gave.
  for (const int compute : {64, 65, 68, 69, 74, 75, 77, 78, 70, 71, 72, 73, 0, 1, 2}) {
    std::printf("compute %d: ", compute);
    sweep(caller, "GemmEx", [&](T in, T out, T) { return gemm_ex(in, out, compute); }, 2);
  }
  for (const int compute : {64, 68, 77, 70, 72}) {
    std::printf("compute %d: ", compute);
    sweep(
        caller, "GemmBatchedEx",
        [&](T in, T out, T) -> Arguments {
          const T s = scale_type(compute, out);
          return {
              transposed,    N,   8, 4,        8,       alpha(s), pointers(in), in, 8, pointers(in), in, 12, beta(s),
              pointers(out), out, 8, kBatches, compute, -1};
        },
        2);
    std::printf("compute %d: ", compute);
    sweep(
        caller, "GemmStridedBatchedEx",
        [&](T in, T out, T) -> Arguments {
          const T s = scale_type(compute, out);
          return {transposed, N,  8, 4,       8,          alpha(s), array(in), in,      8,        kStride, array(in),
                  in,         12, 0, beta(s), array(out), out,      8,         kStride, kBatches, compute, -1};
        },
        2);
  }
  for (const char* name : {"SgemmEx", "CgemmEx", "Cgemm3mEx"}) {
    sweep(caller, name, [&](T in, T out, T) { return gemm_ex(in, out, name[0] == 'S' ? CUDA_R_32F : CUDA_C_32F); }, 2);
  }
  for (const char* name : {"CsyrkEx", "CherkEx"}) {
    const T s = name[1] == 's' ? CUDA_C_32F : CUDA_R_32F;
    sweep(
        caller, name,
        [&](T in, T, T) -> Arguments {
          return {0, N, 8, 4, alpha(s), array(in), in, 8, beta(s), array(CUDA_C_32F), CUDA_C_32F, 8};
        },
        1);
  }
}

// One argument of cublasGemmEx at a time, by position.
void edges(Caller& caller) {
  const std::pair<int, int> changes[] = {{1, 0},   {2, 1},    {3, 7},  {4, 3},   {5, 7},  {9, 9},   {12, 13},
                                         {16, 9},  {11, 1},   {8, 99}, {17, 99}, {18, 5}, {18, 30}, {18, 99},
                                         {18, -2}, {18, 200}, {1, 7},  {3, -1},  {9, 4},  {12, 4},  {16, 4}};
  for (const auto& [in, out, compute] : {std::tuple(CUDA_R_8I, CUDA_R_32I, 72), std::tuple(CUDA_R_8I, CUDA_R_32F, 68),
                                         std::tuple(CUDA_R_16F, CUDA_R_16F, 68)}) {
    std::printf("GemmEx %s to %s:", facts(in).name, facts(out).name);
    for (const auto& [position, value] : changes) {
      Arguments arguments = gemm_ex(in, out, compute);
      arguments[position - 1].value = value;
      std::printf(" %d=%d:%s", position, value, caller.call("cublasGemmEx", CUDA_R_32F, arguments).c_str());
    }
    std::printf("\n");
  }
}

void complaints(Caller& caller) {
  const T f = CUDA_R_32F;
  const auto each_wrong = [&](const std::string& name, const Arguments& right, std::vector<int> positions) {
    for (const int position : positions) {
      Arguments arguments = right;
      arguments[position - 1].value = -2;
      std::printf("%s %d: %s\n", name.c_str(), position, caller.call("cublas" + name, f, arguments).c_str());
    }
  };
  each_wrong("SgemmEx", gemm_ex(f, f, f), {3, 9, 12, 16});
  each_wrong("GemmBatchedEx",
             {N, N, 4, 4, 4, alpha(), pointers(), f, 4, pointers(), f, 4, beta(), pointers(), f, 4, kBatches, 68, -1},
             {3, 9, 12, 16, 17});
  each_wrong("GemmStridedBatchedEx", {N, N, 4, 4,      4,       alpha(), array(), f,       4,        0,  array(),
                                      f, 4, 0, beta(), array(), f,       4,       kStride, kBatches, 68, -1},
             {3, 9, 13, 18, 20});
}

// Multiplies numbers that narrower types cannot hold by an identity matrix.
void rounding(cublasHandle_t handle, const char* name, int compute, cublasMath_t math, int columns) {
  constexpr int kSize = 128;
  const float probes[] = {0x1.0018p0f, 0x1.002p0f, 0x1.0028p0f, 0x1.006p0f,
                          0x1.01p0f,   0x1.018p0f, 0x1.03p0f,   -0x1.0038p20f};
  std::vector<float> a(kSize * kSize), b(kSize * kSize), c(8);
  std::copy(probes, probes + 8, a.begin());
  for (int i = 0; i < kSize; ++i) b[i * kSize + i] = 1;
  float* device = nullptr;
  cudaMalloc(&device, 3 * a.size() * sizeof(float));
  float *A = device, *B = A + a.size(), *C = B + a.size();
  cublasSetVector(int(a.size()), sizeof(float), a.data(), 1, A, 1);
  cublasSetVector(int(b.size()), sizeof(float), b.data(), 1, B, 1);
  const float one = 1, zero = 0;
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
  cublasSetMathMode(handle, math);
  if (compute == 0) {
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSize, columns, kSize, &one, A, kSize, B, kSize, &zero, C, kSize);
  } else {
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSize, columns, kSize, &one, A, CUDA_R_32F, kSize, B, CUDA_R_32F,
                 kSize, &zero, C, CUDA_R_32F, kSize, cublasComputeType_t(compute), CUBLAS_GEMM_DEFAULT);
  }
  cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);
  cublasGetVector(8, sizeof(float), C, 1, c.data(), 1);
  std::printf("%s, %d columns:", name, columns);
  for (const float value : c) std::printf(" %a", value);
  std::printf("\n");
  cudaFree(device);
}

template <class Int>
void grouped(cublasHandle_t handle, const char* name, T type, int compute) {
  const TypeFacts& own = facts(type);
  std::vector<char> host(9 * kStride * own.size), scalars(64);
  Random random(5);
  for (int i = 0; i < 9 * kStride; ++i) put(type, host.data(), i, random.small());
  const T scale = compute == 0 ? type : scale_type(compute, type);
  for (int i = 0; i < 4; ++i) put(scale, scalars.data(), i, i - 1.0);
  char *data = nullptr, **table = nullptr, *pointers[9];
  cudaMalloc(&data, host.size());
  cudaMalloc(&table, sizeof pointers);
  for (int i = 0; i < 9; ++i) pointers[i] = data + i * kStride * own.size;
  cudaMemcpy(data, host.data(), host.size(), cudaMemcpyHostToDevice);
  cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice);
  const cublasOperation_t transa[] = {CUBLAS_OP_N, CUBLAS_OP_T}, transb[] = {CUBLAS_OP_T, CUBLAS_OP_N};
  const Int m[] = {5, 8}, n[] = {4, 3}, k[] = {3, 8}, ld[] = {8, 8}, sizes[] = {1, 2};
  const char* alphas = scalars.data() + 2 * facts(scale).size;
  auto* routine = reinterpret_cast<int (*)(...)>(dlsym(RTLD_DEFAULT, name));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
  const int status = compute == 0 ? routine(handle, transa, transb, m, n, k, alphas, table, ld, table + 3, ld,
                                            scalars.data(), table + 6, ld, Int{2}, sizes)
                                  : routine(handle, transa, transb, m, n, k, alphas, table, type, ld, table + 3, type,
                                            ld, scalars.data(), table + 6, type, ld, Int{2}, sizes, compute);
  cudaMemcpy(host.data(), data, host.size(), cudaMemcpyDeviceToHost);
  Hash hash;
  hash.add(type, host.data(), 9 * kStride);
  std::printf("%s %s: status %d, %s\n", name, own.name, status, hash.text().c_str());
  cudaFree(data);
  cudaFree(table);
}

}  // namespace

int main() {
  Caller caller;
  for (const int columns : {128, 1}) {
    rounding(caller.handle, "default", 0, CUBLAS_DEFAULT_MATH, columns);
    rounding(caller.handle, "tf32 mode", 0, CUBLAS_TF32_TENSOR_OP_MATH, columns);
    rounding(caller.handle, "tensor mode", 0, CUBLAS_TENSOR_OP_MATH, columns);
    rounding(caller.handle, "32F in tf32 mode", CUBLAS_COMPUTE_32F, CUBLAS_TF32_TENSOR_OP_MATH, columns);
    rounding(caller.handle, "pedantic in tf32 mode", CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_TF32_TENSOR_OP_MATH, columns);
    rounding(caller.handle, "fast tf32", CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_DEFAULT_MATH, columns);
    rounding(caller.handle, "fast tf32 in pedantic mode", CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_PEDANTIC_MATH, columns);
    rounding(caller.handle, "fast half", CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_DEFAULT_MATH, columns);
    rounding(caller.handle, "fast bfloat16", CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_DEFAULT_MATH, columns);
  }
  grouped<int>(caller.handle, "cublasSgemmGroupedBatched", CUDA_R_32F, 0);
  grouped<int>(caller.handle, "cublasDgemmGroupedBatched", CUDA_R_64F, 0);
  grouped<int>(caller.handle, "cublasGemmGroupedBatchedEx", CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  grouped<long>(caller.handle, "cublasSgemmGroupedBatched_64", CUDA_R_32F, 0);
  grouped<long>(caller.handle, "cublasDgemmGroupedBatched_64", CUDA_R_64F, 0);
  grouped<long>(caller.handle, "cublasGemmGroupedBatchedEx_64", CUDA_R_16F, CUBLAS_COMPUTE_32F);
  products(caller);
  edges(caller);
  complaints(caller);
  vectors(caller);
}
