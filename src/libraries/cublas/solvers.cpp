// Batches of small factorisations and solves. An `info` for the whole call is on the host, and one for each matrix is
// on the device.
#include <algorithm>
#include <numeric>

#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

// LAPACK's routines branch on their data, so these calls are Jobs that allow no trial run.
Job solver_job(void* handle) {
  return Job(device::lookup<Handle>(handle)->stream);
}

// Runs `check`, and gives `info` the position of the parameter that it rejects, negated.
template <class Check>
auto checking(int* info, int position, Check check) {
  need(info) = -position;
  auto checked = check();
  *info = 0;
  return checked;
}

Layout pivots_layout(Size n, Dimension count) {
  return matrix_of({"n", n}, count, {nullptr, n});
}

// The first zero on the diagonal, counted from 1; or 0.
int first_zero_pivot(const Matrix& a) {
  for (Size i = 0; i < a.columns; ++i) {
    if (load(a.type, a.at(i, i)) == 0.0) return static_cast<int>(i + 1);
  }
  return 0;
}

// Brings up the row whose element in column `i` has the greatest modulus, and returns its number.
int swap_in_pivot(const Matrix& a, Size i) {
  Size best = i;
  for (Size row = i + 1; row < a.rows; ++row) {
    if (std::abs(load(a.type, a.at(row, i))) > std::abs(load(a.type, a.at(best, i)))) best = row;
  }
  cpu::call(a.type, "swap", a.columns, a.at(i, 0), a.leading, a.at(best, 0), a.leading);
  return static_cast<int>(best + 1);
}

// For what LAPACK does otherwise than cuBLAS: it always pivots, and takes the size of a complex number as |re| + |im|.
void factor_by_columns(const Matrix& a, int* pivots) {
  for (Size i = 0; i < a.rows; ++i) {
    if (pivots != nullptr) pivots[i] = swap_in_pivot(a, i);
    const Size rest = a.rows - i - 1;
    if (rest == 0 || (pivots != nullptr && load(a.type, a.at(i, i)) == 0.0)) continue;
    cpu::call(a.type, "trsm", 'R', 'U', 'N', 'N', rest, 1, Scalar(a.type, 1).data(), a.at(i, i), a.leading,
              a.at(i + 1, i), a.leading);
    cpu::call(a.type, is_complex(a.type) ? "geru" : "ger", rest, rest, Scalar(a.type, -1).data(), a.at(i + 1, i), 1,
              a.at(i, i + 1), a.leading, a.at(i + 1, i + 1), a.leading);
  }
}

// `pivots` may be null. They come from the program, and must not send LAPACK outside B.
void solve_factored(Op trans, const Matrix& lu, const int* pivots, const Matrix& b) {
  std::vector<int> rows(lu.rows);
  std::iota(rows.begin(), rows.end(), 1);
  for (Size i = 0; pivots != nullptr && i < lu.rows; ++i)
    rows[i] = std::clamp<int>(pivots[i], 1, static_cast<int>(lu.rows));
  int info = 0;
  cpu::call(lu.type, "getrs", letter(trans), lu.rows, b.columns, lu.data, lu.leading, rows.data(), b.data, b.leading,
            &info);
}

int invert_factored(const Matrix& lu, const int* pivots, const Matrix& inverse) {
  scale(inverse, 0);
  for (Size i = 0; i < lu.rows; ++i) store(inverse.type, inverse.at(i, i), 0, 1);
  solve_factored(Op::kNone, lu, pivots, inverse);
  return first_zero_pivot(lu);
}

void getrf_batched(Type type, void* handle, int n, void* a, int lda, int* pivots, int* info, int batches) {
  Job job = solver_job(handle);
  const Dimension order = check_size({-1, "n", n});
  const Layout layout = check_matrix(order, order, {-3, "lda", lda});
  const Dimension count = check_size({-6, "batchSize", batches});
  if (n == 0 || batches == 0) return;
  const Operand matrices = job.updates("Aarray", type, a, layout.through_pointers(count));
  const Operand swaps =
      pivots != nullptr ? job.writes("PivotArray", Type::kInt32, pivots, pivots_layout(n, count)) : Operand();
  const Operand infos = info != nullptr ? job.writes("infoArray", Type::kInt32, info, vector_of(count)) : Operand();
  job.submit(flops(type, 1.0 * n * n * n / 3 * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      const Matrix matrix = matrix_at(type, at.at(matrices, batch), layout);
      int* const rows = swaps ? at.as<int>(swaps) + (batch * n) : nullptr;
      if (swaps && !is_complex(type)) {
        cpu::lapacke(type, "getrf", n, n, matrix.data, lda, rows);
      } else {
        factor_by_columns(matrix, rows);
      }
      if (infos) at.as<int>(infos)[batch] = first_zero_pivot(matrix);
    }
  });
}

void getrs_batched(Type type, void* handle, Op trans, int n, int nrhs, const void* a, int lda, const int* pivots,
                   void* b, int ldb, int* info, int batches) {
  Job job = solver_job(handle);
  checking(info, 1, [&] { return check_option({0, "trans", trans}, 3); });
  const Dimension order = checking(info, 2, [&] { return check_size({0, "n", n}); });
  const Dimension sides = checking(info, 3, [&] { return check_size({0, "nrhs", nrhs}); });
  const Layout a_layout = checking(info, 5, [&] { return check_matrix(order, order, {0, "lda", lda}); });
  const Layout b_layout = checking(info, 8, [&] { return check_matrix(order, sides, {0, "ldb", ldb}); });
  if (n == 0 || nrhs == 0) return;
  if (batches < 0 || (batches == 0 && pivots != nullptr)) fail(Code::kExecutionFailed, "batchSize must be positive");
  if (batches == 0) return;
  const Dimension count = {"batchSize", batches};
  const Operand matrices = job.reads("Aarray", type, a, a_layout.through_pointers(count));
  const Operand swaps =
      pivots != nullptr ? job.reads("devIpiv", Type::kInt32, pivots, pivots_layout(n, count)) : Operand();
  const Operand solutions = job.updates("Barray", type, b, b_layout.through_pointers(count));
  job.submit(flops(type, 1.0 * n * n * nrhs * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      solve_factored(trans, matrix_at(type, at.at(matrices, batch), a_layout),
                     swaps ? at.as<int>(swaps) + (batch * n) : nullptr,
                     matrix_at(type, at.at(solutions, batch), b_layout));
    }
  });
}

void getri_batched(Type type, void* handle, int n, const void* a, int lda, const int* pivots, void* c, int ldc,
                   int* info, int batches) {
  Job job = solver_job(handle);
  const Dimension order = check_size({-1, "n", n});
  const Layout a_layout = check_matrix(order, order, {-3, "lda", lda});
  const Layout c_layout = check_matrix(order, order, {-6, "ldc", ldc});
  const Dimension count = check_size({-8, "batchSize", batches});
  if (n == 0 || batches == 0) return;
  const Operand matrices = job.reads("Aarray", type, a, a_layout.through_pointers(count));
  const Operand swaps =
      pivots != nullptr ? job.reads("PivotArray", Type::kInt32, pivots, pivots_layout(n, count)) : Operand();
  const Operand inverses = job.writes("Carray", type, c, c_layout.through_pointers(count));
  const Operand infos = job.writes("infoArray", Type::kInt32, info, vector_of(count));
  job.submit(flops(type, 1.0 * n * n * n * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      at.as<int>(infos)[batch] = invert_factored(matrix_at(type, at.at(matrices, batch), a_layout),
                                                 swaps ? at.as<int>(swaps) + (batch * n) : nullptr,
                                                 matrix_at(type, at.at(inverses, batch), c_layout));
    }
  });
}

void matinv_batched(Type type, void* handle, int n, const void* a, int lda, void* inverse, int lda_inv, int* info,
                    int batches) {
  constexpr int kLargestOrder = 32;
  Job job = solver_job(handle);
  const Dimension order = check_size({-1, "n", n});
  if (n > kLargestOrder) reject({-1, "n", n}, "must be at most 32");
  const Layout a_layout = check_matrix(order, order, {-3, "lda", lda});
  const Layout inverse_layout = check_matrix(order, order, {-5, "lda_inv", lda_inv});
  const Dimension count = check_size({-7, "batchSize", batches});
  if (n == 0 || batches == 0) return;
  const Operand matrices = job.reads("A", type, a, a_layout.through_pointers(count));
  const Operand inverses = job.writes("Ainv", type, inverse, inverse_layout.through_pointers(count));
  const Operand infos = job.writes("info", Type::kInt32, info, vector_of(count));
  job.submit(flops(type, 1.0 * n * n * n * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      const Temporary lu(type, matrix_at(type, at.at(matrices, batch), a_layout));
      std::array<int, kLargestOrder> pivots = {};
      cpu::lapacke(type, "getrf", n, n, lu.data, n, pivots.data());
      at.as<int>(infos)[batch] =
          invert_factored(lu, pivots.data(), matrix_at(type, at.at(inverses, batch), inverse_layout));
    }
  });
}

void geqrf_batched(Type type, void* handle, int m, int n, void* a, int lda, void* tau, int* info, int batches) {
  Job job = solver_job(handle);
  const Dimension rows = checking(info, 1, [&] { return check_size({0, "m", m}); });
  const Dimension columns = checking(info, 2, [&] { return check_size({0, "n", n}); });
  const Layout layout = checking(info, 4, [&] { return check_matrix(rows, columns, {0, "lda", lda}); });
  const Dimension count = checking(info, 7, [&] { return check_size({0, "batchSize", batches}); });
  if (m == 0 || n == 0 || batches == 0) return;
  const Operand matrices = job.updates("Aarray", type, a, layout.through_pointers(count));
  const Operand scales =
      job.writes("TauArray", type, tau, vector_of({"min(m, n)", std::min(m, n)}).through_pointers(count));
  job.submit(flops(type, 1.0 * m * n * std::min(m, n) * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch)
      cpu::lapacke(type, "geqrf", m, n, at.at(matrices, batch), lda, at.at(scales, batch));
  });
}

void gels_batched(Type type, void* handle, Op trans, int m, int n, int nrhs, void* a, int lda, void* c, int ldc,
                  int* info, int* each_info, int batches) {
  Job job = solver_job(handle);
  if (trans != Op::kNone) fail(Code::kNotSupported, "trans must be CUBLAS_OP_N");
  const Dimension rows = checking(info, 2, [&] { return check_size({0, "m", m}); });
  const Dimension columns = checking(info, 3, [&] { return check_size({0, "n", n}); });
  const Dimension sides = checking(info, 4, [&] { return check_size({0, "nrhs", nrhs}); });
  const Layout a_layout = checking(info, 6, [&] { return check_matrix(rows, columns, {0, "lda", lda}); });
  const Layout c_layout = checking(info, 8, [&] { return check_matrix(rows, sides, {0, "ldc", ldc}); });
  const Dimension count = checking(info, 11, [&] { return check_size({0, "batchSize", batches}); });
  if (m == 0 || n == 0 || batches == 0) return;
  if (m < n) fail(Code::kNotSupported, "m is less than n, so the systems are underdetermined");
  const Operand matrices = job.updates("Aarray", type, a, a_layout.through_pointers(count));
  const Operand solutions = job.updates("Carray", type, c, c_layout.through_pointers(count));
  const Operand infos =
      each_info != nullptr ? job.writes("devInfoArray", Type::kInt32, each_info, vector_of(count)) : Operand();
  job.submit(flops(type, 1.0 * m * n * (n + nrhs) * batches), [=](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      void* const matrix = at.at(matrices, batch);
      if (nrhs == 0) {
        cpu::lapacke(type, "geqrf", m, n, matrix, lda, Temporary(type, n, 1).data);
      } else {
        cpu::lapacke(type, "gels", 'N', m, n, nrhs, matrix, lda, at.at(solutions, batch), ldc);
      }
      if (infos) at.as<int>(infos)[batch] = first_zero_pivot(matrix_at(type, matrix, a_layout));
    }
  });
}

}  // namespace

void list_solvers(Table& table) {
  table.add_typed<getrf_batched, "cublas?getrfBatched", "SDCZ">();
  table.add_typed<getrs_batched, "cublas?getrsBatched", "SDCZ">();
  table.add_typed<getri_batched, "cublas?getriBatched", "SDCZ">();
  table.add_typed<matinv_batched, "cublas?matinvBatched", "SDCZ">();
  table.add_typed<geqrf_batched, "cublas?geqrfBatched", "SDCZ">();
  table.add_typed<gels_batched, "cublas?gelsBatched", "SDCZ">();
}

}  // namespace margay::libraries::cublas
