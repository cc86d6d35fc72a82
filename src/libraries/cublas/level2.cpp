// Routines of a matrix and vectors. The triangular, symmetric and Hermitian ones differ mostly in how A is stored.
#include <fmt/core.h>

#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

// How a square matrix is stored, of which one triangle is used.
struct Square {
  enum class Storage : std::uint8_t { kFull, kBand, kPacked };

  Storage storage;
  Size n;
  Size k = 0;
  Size lda = 0;

  // How many arguments it takes beyond n and the pointer, before the pointer and after it.
  int before() const { return storage == Storage::kBand ? 1 : 0; }
  int after() const { return storage == Storage::kPacked ? 0 : 1; }
  const char* name() const { return storage == Storage::kPacked ? "AP" : "A"; }
  double elements() const { return storage == Storage::kBand ? 1.0 * n * (k + 1) : 0.5 * n * (n + 1); }

  Layout check(Fill uplo, int lda_position, bool with_diagonal = true) const {
    const bool lower = uplo == Fill::kLower;
    if (storage == Storage::kPacked) return vector_of({"n (n + 1) / 2", n * (n + 1) / 2});
    const Parameter leading(lda_position, "lda", lda);
    if (storage == Storage::kFull) return check_matrix({"n", n}, {"n", n}, leading).triangle(lower, with_diagonal);
    const Size skipped = with_diagonal ? 0 : 1;
    return check_matrix({"k + 1", k + 1}, {"n", n}, leading).only([lower, skipped, *this](Size column) {
      return lower ? std::pair(skipped, n - column) : std::pair(k - column, k + 1 - skipped);
    });
  }

  // BLAS's name: `kind`, a letter for the storage, and `operation`.
  std::string routine(char kind, char full, std::string_view operation) const {
    return fmt::format("{}{}{}", kind,
                       storage == Storage::kFull   ? full
                       : storage == Storage::kBand ? 'b'
                                                   : 'p',
                       operation);
  }
};
using Storage = Square::Storage;

// How the matrices of a batched gemv are found.
struct VectorBatches {
  Size count = 1;
  bool indirect = false;
  std::optional<std::array<Size, 3>> strides;

  Layout apply(const Layout& layout, int which) const {
    constexpr const char* kNames[] = {"strideA", "stridex", "stridey"};
    if (indirect) return layout.through_pointers({"batchCount", count});
    return strides ? layout.strided({"batchCount", count}, {kNames[which], (*strides)[which]}) : layout;
  }
};

void general_product(Type in, Type out, void* handle, Op trans, Size m, Size n, const void* alpha, const void* a,
                     Size lda, const void* x, Size incx, const void* beta, void* y, Size incy,
                     const VectorBatches& batches) {
  Routine routine(handle);
  check_option({0, "trans", trans}, 3);
  if (m <= 0 || n <= 0) return;
  const Layout layout = check_matrix({"m", m}, {"n", n}, {0, "lda", lda});
  if (batches.count < 0) fail(Code::kExecutionFailed, "batchCount is negative");
  if (batches.count == 0) return;
  const Dimension x_count = trans == Op::kNone ? layout.columns : layout.rows;
  const Dimension y_count = trans == Op::kNone ? layout.rows : layout.columns;
  const Type type = blas_type(in);
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand kept = routine.scalar("beta", type, beta);
  const bool indirect = batches.indirect;
  const Operand matrix = routine.reads_scaled(factor, indirect ? "Aarray" : "A", in, a, batches.apply(layout, 0));
  const Operand from = routine.reads_scaled(factor, indirect ? "xarray" : "x", in, x,
                                            batches.apply(vector_of(x_count, {"incx", incx}), 1));
  const Operand to = routine.updates_scaled(kept, indirect ? "yarray" : "y", out, y,
                                            batches.apply(vector_of(y_count, {"incy", incy}), 2));
  routine.submit(flops(type, 1.0 * m * n * batches.count), type, [=](const Operands& at) {
    for (Size batch = 0; batch < batches.count; ++batch) {
      const Matrix result = vector_at(out, at.at(to, batch), y_count.value, incy);
      if (at.value(factor) == 0.0) {
        scale(result, at.value(kept));
        continue;
      }
      // The vectors are copied, since BLAS takes no increment of zero here and cuBLAS does.
      const Converted wide(type, matrix_at(in, at.at(matrix, batch), layout));
      const Converted input(type, vector_at(in, at.at(from, batch), x_count.value, incx));
      const Temporary vector = gathered(type, input.data, x_count.value, input.increment(incx));
      const Converted sum(type, result);
      const Temporary output = gathered(type, sum.data, y_count.value, sum.increment(incy));
      cpu::call(type, "gemv", letter(trans), m, n, at[factor], wide.data, wide.leading, vector.data, 1, at[kept],
                output.data, 1);
      cpu::call(type, "copy", y_count.value, output.data, 1, sum.data, sum.increment(incy));
      sum.write_back();
    }
  });
}

void gemv(Type type, void* handle, Op trans, Size m, Size n, const void* alpha, const void* a, Size lda, const void* x,
          Size incx, const void* beta, void* y, Size incy) {
  general_product(type, type, handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, {});
}

// For the forms such as HSH, `type` is that of the scalars.
template <Type In = Type::kFloat, Type Out = In>
void gemv_batched(Type type, void* handle, Op trans, Size m, Size n, const void* alpha, const void* a, Size lda,
                  const void* x, Size incx, const void* beta, void* y, Size incy, Size count) {
  const bool mixed = In != Type::kFloat;
  general_product(mixed ? In : type, mixed ? Out : type, handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy,
                  {count, true});
}

template <Type In = Type::kFloat, Type Out = In>
void gemv_strided(Type type, void* handle, Op trans, Size m, Size n, const void* alpha, const void* a, Size lda,
                  long long stride_a, const void* x, Size incx, long long stride_x, const void* beta, void* y,
                  Size incy, long long stride_y, Size count) {
  const bool mixed = In != Type::kFloat;
  general_product(mixed ? In : type, mixed ? Out : type, handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy,
                  {count, false, std::array<Size, 3>{stride_a, stride_x, stride_y}});
}

void gbmv(Type type, void* handle, Op trans, Size m, Size n, Size kl, Size ku, const void* alpha, const void* a,
          Size lda, const void* x, Size incx, const void* beta, void* y, Size incy) {
  Routine routine(handle);
  check_option({1, "trans", trans}, 3);
  const Dimension rows = check_size({2, "m", m});
  const Dimension columns = check_size({3, "n", n});
  check_size({4, "kl", kl});
  check_size({5, "ku", ku});
  const Layout band = check_matrix({"kl + ku + 1", kl + ku + 1}, columns, {8, "lda", lda}).only([=](Size column) {
    return std::pair(ku - column, ku - column + m);
  });
  const Layout input = vector_of(trans == Op::kNone ? columns : rows, check_increment({10, "incx", incx}));
  const Layout output = vector_of(trans == Op::kNone ? rows : columns, check_increment({13, "incy", incy}));
  if (m == 0 || n == 0) return;
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand kept = routine.scalar("beta", type, beta);
  const Operand matrix = routine.reads_scaled(factor, "A", type, a, band);
  const Operand from = routine.reads_scaled(factor, "x", type, x, input);
  const Operand to = routine.updates_scaled(kept, "y", type, y, output);
  routine.submit(flops(type, 1.0 * n * (kl + ku + 1)), [=](const Operands& at) {
    cpu::call(type, "gbmv", letter(trans), m, n, kl, ku, at[factor], at[matrix], lda, at[from], incx, at[kept], at[to],
              incy);
  });
}

// `kind` is 's' for symmetric and 'h' for Hermitian.
void symmetric_product(Type type, char kind, void* handle, Fill uplo, const Square& square, const void* alpha,
                       const void* a, const void* x, Size incx, const void* beta, void* y, Size incy) {
  Routine routine(handle);
  const auto position = [&](int packed) { return square.storage == Storage::kFull ? 0 : packed; };
  const int shift = square.before() + square.after();
  check_option({position(1), "uplo", uplo}, 2);
  const Size n = check_size({position(2), "n", square.n}).value;
  check_size({3, "k", square.k});
  const Layout layout = square.check(uplo, position(6));
  check_increment({position(6 + shift), "incx", incx});
  check_increment({position(9 + shift), "incy", incy});
  if (n == 0) return;
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand kept = routine.scalar("beta", type, beta);
  const Operand matrix = routine.reads_scaled(factor, square.name(), type, a, layout);
  const Operand from = routine.reads_scaled(factor, "x", type, x, x_layout(n, incx));
  const Operand to = routine.updates_scaled(kept, "y", type, y, y_layout(n, incy));
  routine.submit(flops(type, 2 * square.elements()), [=](const Operands& at) {
    const auto call = [&](auto... sizes_and_matrix) {
      cpu::call(type, square.routine(kind, kind == 's' ? 'y' : 'e', "mv"), letter(uplo), n, sizes_and_matrix...,
                at[from], incx, at[kept], at[to], incy);
    };
    if (square.storage == Storage::kFull) call(at[factor], at[matrix], square.lda);
    if (square.storage == Storage::kBand) call(square.k, at[factor], at[matrix], square.lda);
    if (square.storage == Storage::kPacked) call(at[factor], at[matrix]);
  });
}

template <char Kind>
void symv(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* a, Size lda, const void* x,
          Size incx, const void* beta, void* y, Size incy) {
  symmetric_product(type, Kind, handle, uplo, {Storage::kFull, n, 0, lda}, alpha, a, x, incx, beta, y, incy);
}
template <char Kind>
void sbmv(Type type, void* handle, Fill uplo, Size n, Size k, const void* alpha, const void* a, Size lda, const void* x,
          Size incx, const void* beta, void* y, Size incy) {
  symmetric_product(type, Kind, handle, uplo, {Storage::kBand, n, k, lda}, alpha, a, x, incx, beta, y, incy);
}
template <char Kind>
void spmv(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* a, const void* x, Size incx,
          const void* beta, void* y, Size incy) {
  symmetric_product(type, Kind, handle, uplo, {Storage::kPacked, n}, alpha, a, x, incx, beta, y, incy);
}

void triangular(Type type, bool solves, void* handle, Fill uplo, Op trans, Diagonal diag, const Square& square,
                const void* a, void* x, Size incx) {
  Routine routine(handle);
  check_option({1, "uplo", uplo}, 2);
  check_option({2, "trans", trans}, 3);
  check_option({3, "diag", diag}, 2);
  const Size n = check_size({4, "n", square.n}).value;
  check_size({5, "k", square.k});
  const Layout layout = square.check(uplo, 6 + square.before(), diag == Diagonal::kNonUnit);
  check_increment({7 + square.before() + square.after(), "incx", incx});
  if (n == 0) return;
  const Operand matrix = routine.reads(square.name(), type, a, layout);
  const Operand vector = routine.updates("x", type, x, x_layout(n, incx));
  routine.submit(flops(type, square.elements()), [=](const Operands& at) {
    if (at[matrix] == nullptr) return;  // there is only a diagonal of ones
    const auto call = [&](auto... stored) {
      cpu::call(type, square.routine('t', 'r', solves ? "sv" : "mv"), letter(uplo), letter(trans), letter(diag), n,
                stored..., at[vector], incx);
    };
    if (square.storage == Storage::kFull) call(at[matrix], square.lda);
    if (square.storage == Storage::kBand) call(square.k, at[matrix], square.lda);
    if (square.storage == Storage::kPacked) call(at[matrix]);
  });
}

template <bool Solves>
void trmv(Type type, void* handle, Fill uplo, Op trans, Diagonal diag, Size n, const void* a, Size lda, void* x,
          Size incx) {
  triangular(type, Solves, handle, uplo, trans, diag, {Storage::kFull, n, 0, lda}, a, x, incx);
}
template <bool Solves>
void tbmv(Type type, void* handle, Fill uplo, Op trans, Diagonal diag, Size n, Size k, const void* a, Size lda, void* x,
          Size incx) {
  triangular(type, Solves, handle, uplo, trans, diag, {Storage::kBand, n, k, lda}, a, x, incx);
}
template <bool Solves>
void tpmv(Type type, void* handle, Fill uplo, Op trans, Diagonal diag, Size n, const void* a, void* x, Size incx) {
  triangular(type, Solves, handle, uplo, trans, diag, {Storage::kPacked, n}, a, x, incx);
}

template <bool Conjugate>
void ger(Type type, void* handle, Size m, Size n, const void* alpha, const void* x, Size incx, const void* y, Size incy,
         void* a, Size lda) {
  Routine routine(handle);
  const Dimension rows = check_size({1, "m", m});
  const Dimension columns = check_size({2, "n", n});
  const Layout column = vector_of(rows, check_increment({5, "incx", incx}));
  const Layout row = vector_of(columns, check_increment({7, "incy", incy}));
  const Layout layout = check_matrix(rows, columns, {9, "lda", lda});
  if (m == 0 || n == 0) return;
  const Operand factor = routine.scalar("alpha", type, alpha);
  const Operand left = routine.reads_scaled(factor, "x", type, x, column);
  const Operand right = routine.reads_scaled(factor, "y", type, y, row);
  const Operand matrix = routine.updates("A", type, a, layout);
  routine.submit(flops(type, 1.0 * m * n), [=](const Operands& at) {
    const char* name = !is_complex(type) ? "ger" : Conjugate ? "gerc" : "geru";
    cpu::call(type, name, m, n, at[factor], at[left], incx, at[right], incy, at[matrix], lda);
  });
}

// Of rank two if there is an `incy`.
void symmetric_update(Type type, char kind, void* handle, Fill uplo, const Square& square, const void* alpha,
                      const void* x, Size incx, const void* y, std::optional<Size> incy, void* a) {
  Routine routine(handle);
  check_option({1, "uplo", uplo}, 2);
  const Size n = check_size({2, "n", square.n}).value;
  check_increment({5, "incx", incx});
  if (incy) check_increment({7, "incy", *incy});
  const Layout layout = square.check(uplo, incy ? 9 : 7);
  if (n == 0) return;
  const Operand factor = routine.scalar("alpha", kind == 'h' && !incy ? real_of(type) : type, alpha);
  const Operand first = routine.reads_scaled(factor, "x", type, x, x_layout(n, incx));
  const Operand second = incy ? routine.reads_scaled(factor, "y", type, y, y_layout(n, *incy)) : Operand();
  const Operand matrix = routine.updates(square.name(), type, a, layout);
  routine.submit(flops(type, (incy ? 2 : 1) * square.elements()), [=](const Operands& at) {
    if (at.value(factor) == 0.0) return;
    const std::string name = square.routine(kind, kind == 's' ? 'y' : 'e', incy ? "r2" : "r");
    if (!incy) {
      cpu::call(type, name, letter(uplo), n, at[factor], at[first], incx, at[matrix], square.lda);
    } else if (kind == 'h' || !is_complex(type)) {
      cpu::call(type, name, letter(uplo), n, at[factor], at[first], incx, at[second], *incy, at[matrix], square.lda);
    } else {
      // BLAS has no complex syr2.
      cpu::call(type, "syr2k", letter(uplo), 'N', n, 1, at[factor], gathered(type, at[first], n, incx).data, n,
                gathered(type, at[second], n, *incy).data, n, Scalar(type, 1).data(), at[matrix], square.lda);
    }
  });
}

template <char Kind>
void syr(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* x, Size incx, void* a, Size lda) {
  symmetric_update(type, Kind, handle, uplo, {Storage::kFull, n, 0, lda}, alpha, x, incx, nullptr, {}, a);
}
template <char Kind>
void spr(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* x, Size incx, void* a) {
  symmetric_update(type, Kind, handle, uplo, {Storage::kPacked, n}, alpha, x, incx, nullptr, {}, a);
}
template <char Kind>
void syr2(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* x, Size incx, const void* y,
          Size incy, void* a, Size lda) {
  symmetric_update(type, Kind, handle, uplo, {Storage::kFull, n, 0, lda}, alpha, x, incx, y, incy, a);
}
template <char Kind>
void spr2(Type type, void* handle, Fill uplo, Size n, const void* alpha, const void* x, Size incx, const void* y,
          Size incy, void* a) {
  symmetric_update(type, Kind, handle, uplo, {Storage::kPacked, n}, alpha, x, incx, y, incy, a);
}

}  // namespace

void list_level2(Table& table) {
  table.add_sized<gemv, "cublas?gemv_v2", "SDCZ">();
  table.add_sized<gemv_batched<>, "cublas?gemvBatched", "SDCZ">();
  table.add_sized<gemv_batched<Type::kHalf>, "cublasH?HgemvBatched", "S">();
  table.add_sized<gemv_batched<Type::kHalf, Type::kFloat>, "cublasH?SgemvBatched", "S">();
  table.add_sized<gemv_batched<Type::kBfloat16>, "cublasT?TgemvBatched", "S">();
  table.add_sized<gemv_batched<Type::kBfloat16, Type::kFloat>, "cublasT?SgemvBatched", "S">();
  table.add_sized<gemv_strided<>, "cublas?gemvStridedBatched", "SDCZ">();
  table.add_sized<gemv_strided<Type::kHalf>, "cublasH?HgemvStridedBatched", "S">();
  table.add_sized<gemv_strided<Type::kHalf, Type::kFloat>, "cublasH?SgemvStridedBatched", "S">();
  table.add_sized<gemv_strided<Type::kBfloat16>, "cublasT?TgemvStridedBatched", "S">();
  table.add_sized<gemv_strided<Type::kBfloat16, Type::kFloat>, "cublasT?SgemvStridedBatched", "S">();
  table.add_sized<gbmv, "cublas?gbmv_v2", "SDCZ">();
  table.add_sized<symv<'s'>, "cublas?symv_v2", "SDCZ">();
  table.add_sized<symv<'h'>, "cublas?hemv_v2", "CZ">();
  table.add_sized<sbmv<'s'>, "cublas?sbmv_v2", "SD">();
  table.add_sized<sbmv<'h'>, "cublas?hbmv_v2", "CZ">();
  table.add_sized<spmv<'s'>, "cublas?spmv_v2", "SD">();
  table.add_sized<spmv<'h'>, "cublas?hpmv_v2", "CZ">();
  table.add_sized<trmv<false>, "cublas?trmv_v2", "SDCZ">();
  table.add_sized<trmv<true>, "cublas?trsv_v2", "SDCZ">();
  table.add_sized<tbmv<false>, "cublas?tbmv_v2", "SDCZ">();
  table.add_sized<tbmv<true>, "cublas?tbsv_v2", "SDCZ">();
  table.add_sized<tpmv<false>, "cublas?tpmv_v2", "SDCZ">();
  table.add_sized<tpmv<true>, "cublas?tpsv_v2", "SDCZ">();
  table.add_sized<ger<false>, "cublas?ger_v2", "SD">();
  table.add_sized<ger<false>, "cublas?geru_v2", "CZ">();
  table.add_sized<ger<true>, "cublas?gerc_v2", "CZ">();
  table.add_sized<syr<'s'>, "cublas?syr_v2", "SDCZ">();
  table.add_sized<syr<'h'>, "cublas?her_v2", "CZ">();
  table.add_sized<spr<'s'>, "cublas?spr_v2", "SD">();
  table.add_sized<spr<'h'>, "cublas?hpr_v2", "CZ">();
  table.add_sized<syr2<'s'>, "cublas?syr2_v2", "SDCZ">();
  table.add_sized<syr2<'h'>, "cublas?her2_v2", "CZ">();
  table.add_sized<spr2<'s'>, "cublas?spr2_v2", "SD">();
  table.add_sized<spr2<'h'>, "cublas?hpr2_v2", "CZ">();
}

}  // namespace margay::libraries::cublas
