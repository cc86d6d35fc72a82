// The general product in all its forms: typed or Ex; alone, strided, through pointers or in groups.
#include <fmt/core.h>

#include "libraries/cublas/arithmetic.h"
#include "libraries/cublas/compute_type.h"

namespace margay::libraries::cublas {
namespace {

struct Factor {
  const void* data;
  Type type;
  Size leading;
  Size stride = 0;
};

struct Gemm {
  enum class Batches : std::uint8_t { kNone, kStrided, kPointers };

  Op transa;
  Op transb;
  Size m;
  Size n;
  Size k;
  const void* alpha;
  Factor a;
  Factor b;
  const void* beta;
  Factor c;
  Compute compute;
  Batches batches = Batches::kNone;
  Size count = 1;
  int algorithm = -1;

  Type scalar_type() const { return is_complex(c.type) ? c.type : compute.accumulator; }

  Layout batched(const Layout& layout, const char* stride_name, Size stride) const {
    if (batches == Batches::kPointers) return layout.through_pointers({"batchCount", count});
    return batches == Batches::kStrided ? layout.strided({"batchCount", count}, {stride_name, stride}) : layout;
  }
};
using Batches = Gemm::Batches;

void check_types(const Gemm& gemm) {
  if (gemm.a.type != gemm.b.type || !gemm.compute.takes(gemm.a.type, gemm.c.type)) {
    fail(Code::kNotSupported, "the types of A, B and C and the compute type are not a combination that cuBLAS takes");
  }
  const bool in_words = gemm.a.leading % 4 == 0 && gemm.b.leading % 4 == 0;
  if (gemm.compute.accumulator == Type::kInt32 && !in_words) {
    fail(Code::kNotSupported, "in a product of integers, lda and ldb must be multiples of 4");
  }
}

void check_algorithm(int algorithm) {
  constexpr int kAutotune = 999;
  const bool known = (algorithm >= -1 && algorithm <= 23) || (algorithm >= 99 && algorithm <= 115);
  if (!known && algorithm != kAutotune) reject({18, "algo", algorithm}, "names no algorithm");
}

bool allows_tf32(const Handle& handle) {
  constexpr int kModeBits = 3;
  constexpr int kTensorOp = 1;
  constexpr int kTf32 = 3;
  return (handle.math_mode & kModeBits) == kTensorOp || (handle.math_mode & kModeBits) == kTf32;
}

void submit_gemm(void* handle, Gemm gemm) {
  Routine routine(handle);
  // Only the forms with a compute type count types and strides among their parameters.
  const bool counts_all = device::Call::current().name().starts_with("cublasGemm");
  const int types = counts_all ? 1 : 0;
  const int strides = counts_all && gemm.batches == Batches::kStrided ? 1 : 0;
  check_option({1, "transa", gemm.transa}, 3);
  check_option({2, "transb", gemm.transb}, 3);
  const Dimension m = check_size({3, "m", gemm.m});
  const Dimension n = check_size({4, "n", gemm.n});
  const Dimension k = check_size({5, "k", gemm.k});
  const Layout a_layout = check_matrix(gemm.transa, m, k, {8 + types, "lda", gemm.a.leading});
  const Layout b_layout = check_matrix(gemm.transb, k, n, {10 + (2 * types) + strides, "ldb", gemm.b.leading});
  const Layout c_layout = check_matrix(m, n, {13 + (3 * types) + (2 * strides), "ldc", gemm.c.leading});
  if (counts_all && gemm.count < 0) fail(Code::kExecutionFailed, "batchCount is negative");
  check_size({14, "batchCount", gemm.count});
  check_algorithm(gemm.algorithm);
  if (gemm.m == 0 || gemm.n == 0 || gemm.count == 0) return;
  check_types(gemm);

  const Operand alpha = routine.scalar("alpha", gemm.scalar_type(), gemm.alpha);
  const Operand beta = routine.scalar("beta", gemm.scalar_type(), gemm.beta);
  const bool multiplies =
      gemm.k > 0 && routine.pointer_mode() == PointerMode::kHost && load(gemm.scalar_type(), gemm.alpha) != 0.0;
  require(!multiplies || (gemm.a.data != nullptr && gemm.b.data != nullptr && gemm.c.data != nullptr),
          "A, B or C is null");
  const bool indirect = gemm.batches == Batches::kPointers;
  const Operand a = routine.reads_scaled(alpha, indirect ? "Aarray" : "A", gemm.a.type, gemm.a.data,
                                         gemm.batched(a_layout, "strideA", gemm.a.stride));
  const Operand b = routine.reads_scaled(alpha, indirect ? "Barray" : "B", gemm.b.type, gemm.b.data,
                                         gemm.batched(b_layout, "strideB", gemm.b.stride));
  const Operand c = routine.updates_scaled(beta, indirect ? "Carray" : "C", gemm.c.type, const_cast<void*>(gemm.c.data),
                                           gemm.batched(c_layout, "strideC", gemm.c.stride));
  gemm.compute.fast = gemm.compute.fast || (allows_tf32(routine.handle()) && !gemm.compute.pedantic);
  const bool tf32 = gemm.compute.rounds(gemm.a.type, gemm.m, gemm.n, gemm.k);
  routine.submit(flops(gemm.c.type, 1.0 * gemm.m * gemm.n * gemm.k * gemm.count), tf32 ? Type::kTf32 : gemm.a.type,
                 [=](const Operands& at) {
                   for (Size batch = 0; batch < gemm.count; ++batch) {
                     multiply(at.value(alpha), gemm.transa, matrix_at(gemm.a.type, at.at(a, batch), a_layout),
                              gemm.transb, matrix_at(gemm.b.type, at.at(b, batch), b_layout), at.value(beta),
                              matrix_at(gemm.c.type, at.at(c, batch), c_layout), tf32);
                   }
                 });
}

void gemm_strided(Type type, void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha,
                  const void* a, Size lda, long long stride_a, const void* b, Size ldb, long long stride_b,
                  const void* beta, void* c, Size ldc, long long stride_c, Size count) {
  submit_gemm(handle, {transa,
                       transb,
                       m,
                       n,
                       k,
                       alpha,
                       {a, type, lda, stride_a},
                       {b, type, ldb, stride_b},
                       beta,
                       {c, type, ldc, stride_c},
                       {real_of(type)},
                       Batches::kStrided,
                       count});
}

void gemm_batched(Type type, void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha,
                  const void* a, Size lda, const void* b, Size ldb, const void* beta, void* c, Size ldc, Size count) {
  submit_gemm(handle, {transa,
                       transb,
                       m,
                       n,
                       k,
                       alpha,
                       {a, type, lda},
                       {b, type, ldb},
                       beta,
                       {c, type, ldc},
                       {real_of(type)},
                       Batches::kPointers,
                       count});
}

void gemm(Type type, void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, const void* a,
          Size lda, const void* b, Size ldb, const void* beta, void* c, Size ldc) {
  submit_gemm(handle,
              {transa, transb, m, n, k, alpha, {a, type, lda}, {b, type, ldb}, beta, {c, type, ldc}, {real_of(type)}});
}

// `type` is that of the scalars.
void gemm_mixed(Type type, void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, const void* a,
                Type a_type, Size lda, const void* b, Type b_type, Size ldb, const void* beta, void* c, Type c_type,
                Size ldc) {
  if (!is_known(c_type) || blas_type(c_type) != type)
    fail(Code::kNotSupported, "the routine does not take a C of that type");
  submit_gemm(
      handle,
      {transa, transb, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}, {Type::kFloat}});
}

void submit_ex(void* handle, Gemm call, int compute, int algorithm, Batches batches = Batches::kNone, Size count = 1) {
  reject_fp8({call.a.type, call.b.type, call.c.type});
  call.compute = Compute::from(compute);
  call.algorithm = algorithm;
  call.batches = batches;
  call.count = count;
  submit_gemm(handle, call);
}

void gemm_ex(void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, const void* a, Type a_type,
             Size lda, const void* b, Type b_type, Size ldb, const void* beta, void* c, Type c_type, Size ldc,
             int compute, int algorithm) {
  submit_ex(handle, {transa, transb, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}},
            compute, algorithm);
}

void gemm_batched_ex(void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, const void* a,
                     Type a_type, Size lda, const void* b, Type b_type, Size ldb, const void* beta, void* c,
                     Type c_type, Size ldc, Size count, int compute, int algorithm) {
  submit_ex(handle, {transa, transb, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}},
            compute, algorithm, Batches::kPointers, count);
}

void gemm_strided_ex(void* handle, Op transa, Op transb, Size m, Size n, Size k, const void* alpha, const void* a,
                     Type a_type, Size lda, long long stride_a, const void* b, Type b_type, Size ldb,
                     long long stride_b, const void* beta, void* c, Type c_type, Size ldc, long long stride_c,
                     Size count, int compute, int algorithm) {
  submit_ex(handle,
            {transa,
             transb,
             m,
             n,
             k,
             alpha,
             {a, a_type, lda, stride_a},
             {b, b_type, ldb, stride_b},
             beta,
             {c, c_type, ldc, stride_c}},
            compute, algorithm, Batches::kStrided, count);
}

// All but the arrays of pointers are on the host, with an element for each group.
void gemm_grouped_ex(void* handle, const Op* transa, const Op* transb, const void* m, const void* n, const void* k,
                     const std::byte* alpha, void* const* a, Type a_type, const void* lda, void* const* b, Type b_type,
                     const void* ldb, const std::byte* beta, void* const* c, Type c_type, const void* ldc, Size groups,
                     const void* group_size, int compute) {
  if (Routine(handle).pointer_mode() != PointerMode::kHost) fail(Code::kNotSupported, "the pointer mode must be HOST");
  check_size({0, "group_count", groups});
  Size done = 0;
  for (Size group = 0; group < groups; ++group) {
    const auto of_group = [&](const void* array) {
      require(array != nullptr, "an array of sizes is null");
      return static_cast<Size>(load(integer_type(), array, group).real());
    };
    Gemm gemm = {(&need(transa))[group],
                 (&need(transb))[group],
                 of_group(m),
                 of_group(n),
                 of_group(k),
                 alpha,
                 {a + done, a_type, of_group(lda)},
                 {b + done, b_type, of_group(ldb)},
                 beta,
                 {c + done, c_type, of_group(ldc)},
                 Compute::from(compute),
                 Batches::kPointers,
                 of_group(group_size)};
    gemm.alpha = alpha + (group * size_of(gemm.scalar_type()));
    gemm.beta = beta + (group * size_of(gemm.scalar_type()));
    submit_gemm(handle, gemm);
    done += gemm.count;
  }
}

void gemm_grouped(Type type, void* handle, const Op* transa, const Op* transb, const void* m, const void* n,
                  const void* k, const std::byte* alpha, void* const* a, const void* lda, void* const* b,
                  const void* ldb, const std::byte* beta, void* const* c, const void* ldc, Size groups,
                  const void* group_size) {
  gemm_grouped_ex(handle, transa, transb, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c, type, ldc, groups,
                  group_size, static_cast<int>(type));
}

}  // namespace

void list_gemm(Table& table) {
  table.add_sized<gemm, "cublas?gemm_v2", "SDCZ">();
  table.add_sized<gemm, "cublas?gemm", "H">();
  table.add_sized<gemm, "cublas?gemm3m", "CZ">();
  table.add_sized<gemm_batched, "cublas?gemmBatched", "SDCZH">();
  table.add_sized<gemm_batched, "cublas?gemm3mBatched", "C">();
  table.add_sized<gemm_strided, "cublas?gemmStridedBatched", "SDCZH">();
  table.add_sized<gemm_strided, "cublas?gemm3mStridedBatched", "C">();
  table.add_sized<gemm_grouped, "cublas?gemmGroupedBatched", "SD">();
  table.add_sized<gemm_mixed, "cublas?gemmEx", "SC">();
  table.add_sized<gemm_mixed, "cublas?gemm3mEx", "C">();
  table.add_sized<gemm_ex, "cublasGemmEx">();
  table.add_sized<gemm_batched_ex, "cublasGemmBatchedEx">();
  table.add_sized<gemm_strided_ex, "cublasGemmStridedBatchedEx">();
  table.add_sized<gemm_grouped_ex, "cublasGemmGroupedBatchedEx">();
}

}  // namespace margay::libraries::cublas
