// Products with symmetric, Hermitian and triangular matrices. `Kind` is 's' for symmetric and 'h' for Hermitian.
#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

template <char Kind>
void symm(Type type, void* handle, Side side, Fill uplo, Size m, Size n, const void* alpha, const void* a, Size lda,
          const void* b, Size ldb, const void* beta, void* c, Size ldc) {
  Routine routine(handle);
  check_option({1, "side", side}, 2);
  check_option({2, "uplo", uplo}, 2);
  const Dimension rows = check_size({3, "m", m});
  const Dimension columns = check_size({4, "n", n});
  const Dimension order = side == Side::kLeft ? rows : columns;
  const Layout a_layout = check_matrix(order, order, {7, "lda", lda}).triangle(uplo == Fill::kLower);
  const Layout b_layout = check_matrix(rows, columns, {9, "ldb", ldb});
  const Layout c_layout = check_matrix(rows, columns, {12, "ldc", ldc});
  if (m == 0 || n == 0) return;
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand kept = routine.scalar("beta", type, beta);
  const Operand square = routine.reads_scaled(factor, "A", type, a, a_layout);
  const Operand other = routine.reads_scaled(factor, "B", type, b, b_layout);
  const Operand sum = routine.updates_scaled(kept, "C", type, c, c_layout);
  routine.submit(flops(type, 1.0 * m * n * order.value), [=](const Operands& at) {
    cpu::call(type, Kind == 's' ? "symm" : "hemm", letter(side), letter(uplo), m, n, at[factor], at[square], lda,
              at[other], ldb, at[kept], at[sum], ldc);
  });
}

// C = alpha A A' + beta C; or with A B' for A A'; or with A B' + B A'.
enum class Update : std::uint8_t { kRankK, kVariation, kRank2K };

void clear_imaginary_diagonal(const Matrix& matrix) {
  for (Size i = 0; i < matrix.rows; ++i)
    store(matrix.type, matrix.at(i, i), 0, load(matrix.type, matrix.at(i, i)).real());
}

void rank_update(Type type, char kind, Update update, void* handle, Fill uplo, Op trans, Size n, Size k,
                 const void* alpha, const void* a, Size lda, const void* b, Size ldb, const void* beta, void* c,
                 Size ldc) {
  Routine routine(handle);
  const bool has_b = update != Update::kRankK;
  const bool hermitian = kind == 'h';
  check_option({1, "uplo", uplo}, 2);
  check_option({2, "trans", trans}, 3);
  const Dimension order = check_size({3, "n", n});
  const Dimension depth = check_size({4, "k", k});
  const Layout a_layout = check_matrix(trans, order, depth, {7, "lda", lda});
  const Layout b_layout = has_b ? check_matrix(trans, order, depth, {9, "ldb", ldb}) : a_layout;
  const Layout c_layout = check_matrix(order, order, {has_b ? 12 : 10, "ldc", ldc}).triangle(uplo == Fill::kLower);
  if (n == 0) return;
  const Operand factor = routine.scalar("alpha", hermitian && !has_b ? real_of(type) : type, alpha);
  const Operand kept = routine.scalar("beta", hermitian ? real_of(type) : type, beta);
  const Operand left = routine.reads_scaled(factor, "A", type, a, a_layout);
  const Operand right = has_b ? routine.reads_scaled(factor, "B", type, b, b_layout) : left;
  const Operand sum = routine.updates_scaled(kept, "C", type, c, c_layout);
  // cuBLAS takes either transpose for the one that suits the routine.
  const Op flipped = hermitian ? Op::kAdjoint : Op::kTranspose;
  const Op op = trans == Op::kNone ? trans : flipped;
  routine.submit(flops(type, (update == Update::kRank2K ? 1.0 : 0.5) * n * n * k), [=](const Operands& at) {
    const Matrix result = matrix_at(type, at[sum], c_layout);
    if (at[left] == nullptr) {
      scale(result, at.value(kept), c_layout.part);
    } else if (update == Update::kRankK) {
      cpu::call(type, hermitian ? "herk" : "syrk", letter(uplo), letter(op), n, k, at[factor], at[left], lda, at[kept],
                at[sum], ldc);
    } else if (update == Update::kRank2K) {
      cpu::call(type, hermitian ? "her2k" : "syr2k", letter(uplo), letter(op), n, k, at[factor], at[left], lda,
                at[right], ldb, at[kept], at[sum], ldc);
    } else {
      const Temporary whole(type, n, n);
      multiply(at.value(factor), op, matrix_at(type, at[left], a_layout), op == Op::kNone ? flipped : Op::kNone,
               matrix_at(type, at[right], b_layout), 0, whole);
      scale(result, at.value(kept), c_layout.part);
      for (Size column = 0; column < n; ++column) {
        const auto [first, end] = c_layout.part(column);
        cpu::call(type, "axpy", end - first, Scalar(type, 1).data(), whole.at(first, column), 1,
                  result.at(first, column), 1);
      }
    }
    if (hermitian) clear_imaginary_diagonal(result);
  });
}

template <char Kind>
void syrk(Type type, void* handle, Fill uplo, Op trans, Size n, Size k, const void* alpha, const void* a, Size lda,
          const void* beta, void* c, Size ldc) {
  rank_update(type, Kind, Update::kRankK, handle, uplo, trans, n, k, alpha, a, lda, nullptr, 0, beta, c, ldc);
}

template <char Kind, bool Gauss = false>
void syrk_ex(Type type, void* handle, Fill uplo, Op trans, Size n, Size k, const void* alpha, const void* a,
             Type a_type, Size lda, const void* beta, void* c, Type c_type, Size ldc) {
  reject_fp8({a_type, c_type});
  if (a_type != type || c_type != type) fail(Code::kNotSupported, "A and C must be of type CUDA_C_32F");
  if (Gauss && k == 0) fail(Code::kNotSupported, "k is 0");
  syrk<Kind>(type, handle, uplo, trans, n, k, alpha, a, lda, beta, c, ldc);
}

template <char Kind, Update Form>
void syr2k(Type type, void* handle, Fill uplo, Op trans, Size n, Size k, const void* alpha, const void* a, Size lda,
           const void* b, Size ldb, const void* beta, void* c, Size ldc) {
  rank_update(type, Kind, Form, handle, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

// The first eleven parameters of trmm and trsm.
struct TriangularProduct {
  Side side;
  Fill uplo;
  Op trans;
  Diagonal diag;
  Layout a_layout;
  Layout b_layout;

  TriangularProduct(Side on_side, Fill fill, Op op, Diagonal diagonal, Size m, Size n, Size lda, Size ldb)
      : side(on_side), uplo(fill), trans(op), diag(diagonal) {
    check_option({1, "side", side}, 2);
    check_option({2, "uplo", uplo}, 2);
    check_option({3, "trans", trans}, 3);
    check_option({4, "diag", diag}, 2);
    const Dimension rows = check_size({5, "m", m});
    const Dimension columns = check_size({6, "n", n});
    const Dimension order = side == Side::kLeft ? rows : columns;
    a_layout = check_matrix(order, order, {9, "lda", lda}).triangle(uplo == Fill::kLower, diag == Diagonal::kNonUnit);
    b_layout = check_matrix(rows, columns, {11, "ldb", ldb});
  }

  bool empty() const { return b_layout.rows.value == 0 || b_layout.columns.value == 0; }
  double products() const { return 0.5 * b_layout.rows.value * b_layout.columns.value * a_layout.rows.value; }

  // `a` is null if alpha is zero, or if all that A holds is a one.
  void apply(const char* routine, Number alpha, const void* a, const Matrix& b) const {
    if (a == nullptr) {
      scale(b, alpha);
      return;
    }
    cpu::call(b.type, routine, letter(side), letter(uplo), letter(trans), letter(diag), b.rows, b.columns,
              Scalar(b.type, alpha).data(), a, a_layout.leading.value, b.data, b.leading);
  }
};

void trmm(Type type, void* handle, Side side, Fill uplo, Op trans, Diagonal diag, Size m, Size n, const void* alpha,
          const void* a, Size lda, const void* b, Size ldb, void* c, Size ldc) {
  Routine routine(handle);
  const TriangularProduct product(side, uplo, trans, diag, m, n, lda, ldb);
  const Layout c_layout = check_matrix({"m", m}, {"n", n}, {13, "ldc", ldc});
  if (product.empty()) return;
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand triangle = routine.reads_scaled(factor, "A", type, a, product.a_layout);
  const Operand from = routine.reads_scaled(factor, "B", type, b, product.b_layout);
  const Operand to = routine.writes("C", type, c, c_layout);
  routine.submit(flops(type, product.products()), [=](const Operands& at) {
    const Matrix result = matrix_at(type, at[to], c_layout);
    if (at[from] != nullptr) assign(result, matrix_at(type, at[from], product.b_layout));
    product.apply("trmm", at.value(factor), at[triangle], result);
  });
}

void solve_triangular(Type type, void* handle, Side side, Fill uplo, Op trans, Diagonal diag, Size m, Size n,
                      const void* alpha, const void* a, Size lda, void* b, Size ldb, std::optional<Size> batches) {
  Routine routine(handle);
  const TriangularProduct product(side, uplo, trans, diag, m, n, lda, ldb);
  const Dimension count = check_size({12, "batchCount", batches.value_or(1)});
  if (product.empty() || count.value == 0) return;
  const auto batched = [&](const Layout& layout) { return batches ? layout.through_pointers(count) : layout; };
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand triangle = routine.reads_scaled(factor, "A", type, a, batched(product.a_layout));
  const Operand sides = routine.updates_scaled(factor, "B", type, b, batched(product.b_layout));
  routine.submit(flops(type, product.products() * count.value), [=](const Operands& at) {
    for (Size batch = 0; batch < count.value; ++batch) {
      product.apply("trsm", at.value(factor), at.at(triangle, batch),
                    matrix_at(type, at.at(sides, batch), product.b_layout));
    }
  });
}

void trsm(Type type, void* handle, Side side, Fill uplo, Op trans, Diagonal diag, Size m, Size n, const void* alpha,
          const void* a, Size lda, void* b, Size ldb) {
  solve_triangular(type, handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, std::nullopt);
}

void trsm_batched(Type type, void* handle, Side side, Fill uplo, Op trans, Diagonal diag, Size m, Size n,
                  const void* alpha, const void* a, Size lda, void* b, Size ldb, Size count) {
  solve_triangular(type, handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, count);
}

}  // namespace

void list_level3(Table& table) {
  table.add_sized<symm<'s'>, "cublas?symm_v2", "SDCZ">();
  table.add_sized<symm<'h'>, "cublas?hemm_v2", "CZ">();
  table.add_sized<syrk<'s'>, "cublas?syrk_v2", "SDCZ">();
  table.add_sized<syrk<'h'>, "cublas?herk_v2", "CZ">();
  table.add_sized<syrk_ex<'s'>, "cublas?syrkEx", "C">();
  table.add_sized<syrk_ex<'h'>, "cublas?herkEx", "C">();
  table.add_sized<syrk_ex<'s', true>, "cublas?syrk3mEx", "C">();
  table.add_sized<syrk_ex<'h', true>, "cublas?herk3mEx", "C">();
  table.add_sized<syr2k<'s', Update::kRank2K>, "cublas?syr2k_v2", "SDCZ">();
  table.add_sized<syr2k<'h', Update::kRank2K>, "cublas?her2k_v2", "CZ">();
  table.add_sized<syr2k<'s', Update::kVariation>, "cublas?syrkx", "SDCZ">();
  table.add_sized<syr2k<'h', Update::kVariation>, "cublas?herkx", "CZ">();
  table.add_sized<trmm, "cublas?trmm_v2", "SDCZ">();
  table.add_sized<trsm, "cublas?trsm_v2", "SDCZ">();
  table.add_sized<trsm_batched, "cublas?trsmBatched", "SDCZ">();
}

}  // namespace margay::libraries::cublas
