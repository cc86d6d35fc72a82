// What cuBLAS adds to BLAS for sums, scaling and packing.
#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

void geam(Type type, void* handle, Op transa, Op transb, Size m, Size n, const void* alpha, const void* a, Size lda,
          const void* beta, const void* b, Size ldb, void* c, Size ldc) {
  Routine routine(handle);
  check_option({1, "transa", transa}, 3);
  check_option({2, "transb", transb}, 3);
  const Dimension rows = check_size({3, "m", m});
  const Dimension columns = check_size({4, "n", n});
  const Layout a_layout = check_matrix(transa, rows, columns, {7, "lda", lda});
  const Layout b_layout = check_matrix(transb, rows, columns, {10, "ldb", ldb});
  const Layout c_layout = check_matrix(rows, columns, {12, "ldc", ldc});
  if (m == 0 || n == 0) return;
  require(c != a || (transa == Op::kNone && lda == ldc), "C is A, so transa must be CUBLAS_OP_N and lda must be ldc");
  require(c != b || (transb == Op::kNone && ldb == ldc), "C is B, so transb must be CUBLAS_OP_N and ldb must be ldc");
  const Operand a_factor = routine.scalar("alpha", type, alpha);
  const Operand b_factor = routine.scalar("beta", type, beta);
  const Operand first = routine.reads_scaled(a_factor, "A", type, a, a_layout);
  const Operand second = routine.reads_scaled(b_factor, "B", type, b, b_layout);
  const Operand sum = routine.writes("C", type, c, c_layout);
  routine.submit(flops(type, 1.5 * m * n), [=](const Operands& at) {
    const Temporary result = transformed(at.value(a_factor), transa, matrix_at(type, at[first], a_layout));
    if (at[second] != nullptr) {
      const Temporary added = transformed(at.value(b_factor), transb, matrix_at(type, at[second], b_layout));
      cpu::call(type, "axpy", m * n, Scalar(type, 1).data(), added.data, 1, result.data, 1);
    }
    assign(matrix_at(type, at[sum], c_layout), result);
  });
}

void dgmm(Type type, void* handle, Side side, Size m, Size n, const void* a, Size lda, const void* x, Size incx,
          void* c, Size ldc) {
  Routine routine(handle);
  check_option({1, "mode", side}, 2);
  const Dimension rows = check_size({2, "m", m});
  const Dimension columns = check_size({3, "n", n});
  const Layout a_layout = check_matrix(rows, columns, {5, "lda", lda});
  const Layout c_layout = check_matrix(rows, columns, {9, "ldc", ldc});
  if (m == 0 || n == 0) return;
  const bool left = side == Side::kLeft;
  const Operand from = routine.reads("A", type, a, a_layout);
  const Operand factors = routine.reads("x", type, x, vector_of(left ? rows : columns, {"incx", incx}));
  const Operand to = routine.writes("C", type, c, c_layout);
  routine.submit(flops(type, 0.5 * m * n), [=](const Operands& at) {
    const Temporary diagonal = gathered(type, at[factors], left ? m : n, incx);
    const Matrix result = matrix_at(type, at[to], c_layout);
    assign(result, matrix_at(type, at[from], a_layout));
    // A diagonal matrix is a triangular one with no further band. It multiplies each column, or each row.
    for (Size i = 0; i < (left ? n : m); ++i) {
      cpu::call(type, "tbmv", 'U', 'N', 'N', diagonal.rows, 0, diagonal.data, 1,
                left ? result.at(0, i) : result.at(i, 0), left ? 1 : ldc);
    }
  });
}

void tpttr(Type type, void* handle, Fill uplo, int n, const void* packed, void* a, int lda) {
  Routine routine(handle);
  check_option({1, "uplo", uplo}, 2);
  const Dimension order = check_size({2, "n", n});
  const Layout layout = check_matrix(order, order, {5, "lda", lda}).triangle(uplo == Fill::kLower);
  if (n == 0) return;
  const Operand from = routine.reads("AP", type, packed, vector_of({"n (n + 1) / 2", order.value * (n + 1) / 2}));
  const Operand to = routine.writes("A", type, a, layout);
  routine.submit(0, [=](const Operands& at) {
    int info = 0;
    cpu::call(type, "tpttr", letter(uplo), n, at[from], at[to], lda, &info);
  });
}

void trttp(Type type, void* handle, Fill uplo, int n, const void* a, int lda, void* packed) {
  Routine routine(handle);
  check_option({1, "uplo", uplo}, 2);
  const Dimension order = check_size({2, "n", n});
  const Layout layout = check_matrix(order, order, {4, "lda", lda}).triangle(uplo == Fill::kLower);
  if (n == 0) return;
  const Operand from = routine.reads("A", type, a, layout);
  const Operand to = routine.writes("AP", type, packed, vector_of({"n (n + 1) / 2", order.value * (n + 1) / 2}));
  routine.submit(0, [=](const Operands& at) {
    int info = 0;
    cpu::call(type, "trttp", letter(uplo), n, at[from], lda, at[to], &info);
  });
}

}  // namespace

void list_extensions(Table& table) {
  table.add_sized<geam, "cublas?geam", "SDCZ">();
  table.add_sized<dgmm, "cublas?dgmm", "SDCZ">();
  table.add_typed<tpttr, "cublas?tpttr", "SDCZ">();
  table.add_typed<trttp, "cublas?trttp", "SDCZ">();
}

}  // namespace margay::libraries::cublas
