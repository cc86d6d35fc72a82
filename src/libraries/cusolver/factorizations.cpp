// Cholesky, LU and QR factorisations, and what uses their factors.
#include <climits>
#include <numeric>

#include "libraries/cusolver/routine.h"

namespace margay::libraries::cusolver {
namespace {

// The batched routines take arrays of pointers.
Layout pointed_to(const Layout& layout, std::optional<Size> batches) {
  return batches ? layout.through_pointers({"batchSize", *batches}) : layout;
}

// Runs potrf or potri on a triangle.
void in_triangle(const char* name, Routine& routine, Type type, int uplo, Size n, void* pointer, Size lda,
                 std::optional<Size> batches = {}) {
  const char half = routine.triangle(uplo, 1);
  routine.check_size({"n", n}, 2);
  routine.check_leading({"lda", lda}, {"n", n}, 4);
  const Layout layout = matrix_of({"n", n}, {"n", n}, {"lda", lda}).triangle(half == 'L');
  const Operand a = routine.job.updates(batches ? "Aarray" : "A", type, pointer, pointed_to(layout, batches));
  routine.submit(cube(n, n, n) / 3, [=](const Operands& at, Size batch) {
    return cpu::lapacke(type, name, half, n, at.at(a, batch), lda);
  });
}

template <Name Called>
void cholesky(Type type, const void* handle, int uplo, Size n, void* a, Size lda, void* work, int /*lwork*/,
              int* info) {
  Routine routine(handle, type, info);
  if (n > 0) routine.workspace(work);
  in_triangle(Called.text, routine, type, uplo, n, a, lda);
}

void potrf_batched(Type type, const void* handle, int uplo, Size n, void* a, Size lda, int* info, Size batches) {
  Routine routine(handle, type, info, batches);
  in_triangle("potrf", routine, type, uplo, n, a, lda, batches);
}

void solve_by_cholesky(Type type, const void* handle, int uplo, Size n, Size nrhs, void* of_a, Size lda, void* of_b,
                       Size ldb, int* info, std::optional<Size> batches) {
  Routine routine(handle, type, info);
  const char half = routine.triangle(uplo, 1);
  routine.check_size({"n", n}, 2);
  routine.check_size({"nrhs", nrhs}, 3);
  routine.check_leading({"lda", lda}, {"n", n}, 5);
  routine.check_leading({"ldb", ldb}, {"n", n}, 7);
  routine.check(!batches || nrhs == 1, 3, "nrhs is not 1");
  routine.check_size({"batchSize", batches.value_or(1)}, 9);
  const Layout factor = matrix_of({"n", n}, {"n", n}, {"lda", lda}).triangle(half == 'L');
  const Layout right = matrix_of({"n", n}, {"nrhs", nrhs}, {"ldb", ldb});
  const Operand a = routine.job.reads(batches ? "Aarray" : "A", type, of_a, pointed_to(factor, batches));
  const Operand b = routine.job.updates(batches ? "Barray" : "B", type, of_b, pointed_to(right, batches));
  const Size count = batches.value_or(1);
  routine.submit(2 * cube(n, n, nrhs * count), [=](const Operands& at, Size) {
    for (Size i = 0; i < count; ++i) cpu::lapacke(type, "potrs", half, n, nrhs, at.at(a, i), lda, at.at(b, i), ldb);
    return 0;
  });
}

void potrs(Type type, const void* handle, int uplo, Size n, Size nrhs, void* a, Size lda, void* b, Size ldb,
           int* info) {
  solve_by_cholesky(type, handle, uplo, n, nrhs, a, lda, b, ldb, info, {});
}

void potrs_batched(Type type, const void* handle, int uplo, Size n, Size nrhs, void* a, Size lda, void* b, Size ldb,
                   int* info, Size batches) {
  solve_by_cholesky(type, handle, uplo, n, nrhs, a, lda, b, ldb, info, batches);
}

void trtri(const void* handle, int uplo, int unit, Size n, Type type, void* of_a, Size lda, void* work,
           std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/, int* info) {
  Routine routine(handle, common_type({type}), info);
  const char half = routine.triangle(uplo, 1);
  routine.check(unit == 0 || unit == 1, 2, "diag is not a cublasDiagType_t");
  routine.check_size({"n", n}, 3);
  routine.check_leading({"lda", lda}, {"n", n}, 6);
  const Layout layout = matrix_of({"n", n}, {"n", n}, {"lda", lda});
  routine.job.reads("A", type, of_a, layout.triangle(half == 'L', unit == 0));
  const Operand a = routine.job.writes("A", type, of_a, layout.triangle(half == 'L'));
  if (n > 0) routine.workspace(work);
  routine.submit(cube(n, n, n) / 3, [=](const Operands& at, Size) {
    // Unlike LAPACK, the real routine stores a unit diagonal.
    for (Size i = 0; unit != 0 && i < n; ++i) store(type, at[a], i * (lda + 1), 1);
    return cpu::lapacke(type, "trtri", half, unit == 0 ? 'N' : 'U', n, at[a], lda);
  });
}

// LAPACK has no LU without pivoting, so this is its column-by-column form in terms of BLAS.
int factor_unpivoted(Type type, Size m, Size n, std::byte* a, Size lda) {
  const auto element = [&](Size row, Size column) { return a + ((row + (column * lda)) * Size(size_of(type))); };
  Number minus_one;
  Number reciprocal;
  store(type, &minus_one, 0, -1);
  int info = 0;
  for (Size k = 0; k < std::min(m, n); ++k) {
    const Number pivot = load(type, element(k, k));
    if (pivot == 0.0 && info == 0) info = static_cast<int>(k) + 1;
    store(type, &reciprocal, 0, pivot == 0.0 ? 1 : 1.0 / pivot);
    cpu::call(type, "scal", m - k - 1, &reciprocal, element(k + 1, k), 1);
    cpu::call(type, is_complex(type) ? "geru" : "ger", m - k - 1, n - k - 1, &minus_one, element(k + 1, k), 1,
              element(k, k + 1), lda, element(k + 1, k + 1), lda);
  }
  return info;
}

template <Type Pivot>
void getrf(Type type, const void* handle, Size m, Size n, void* of_a, Size lda, void* work, void* of_pivots,
           int* info) {
  Routine routine(handle, type, info);
  routine.check_size({"m", m}, 1);
  routine.check_size({"n", n}, 2);
  routine.check_leading({"lda", lda}, {"m", m}, 4);
  const Size count = std::min(m, n);
  const Operand a = routine.updates({"A", of_a, {"lda", lda}}, {"m", m}, {"n", n});
  const Operand pivots =
      of_pivots != nullptr ? routine.job.writes("ipiv", Pivot, of_pivots, vector_of({"min(m, n)", count})) : Operand();
  if (count > 0) routine.workspace(work);
  routine.submit(cube(m, n, count) - (cube(count, count, count) / 3), [=](const Operands& at, Size) {
    if (!pivots) return factor_unpivoted(type, m, n, at.as<std::byte>(a), lda);
    std::vector<int> rows(count);
    const int result = cpu::lapacke(type, "getrf", m, n, at[a], lda, rows.data());
    convert(Pivot, at[pivots], Type::kInt32, rows.data(), count);
    return result;
  });
}

template <Type Pivot>
void getrs(Type type, const void* handle, int op, Size n, Size nrhs, void* of_a, Size lda, void* of_pivots, void* of_b,
           Size ldb, int* info) {
  // This routine leaves `info` alone when it turns a call down.
  Routine arguments(handle, type, nullptr);
  arguments.check(op >= 0 && op <= 2, 1, "trans is not a cublasOperation_t");
  arguments.check_size({"n", n}, 2);
  arguments.check_size({"nrhs", nrhs}, 3);
  arguments.check_leading({"lda", lda}, {"n", n}, 5);
  arguments.check_leading({"ldb", ldb}, {"n", n}, 8);
  Routine routine(handle, type, info);
  const Operand a = routine.reads({"A", of_a, {"lda", lda}}, {"n", n}, {"n", n});
  const Operand b = routine.updates({"B", of_b, {"ldb", ldb}}, {"n", n}, {"nrhs", nrhs});
  const Operand pivots =
      of_pivots != nullptr ? routine.job.reads("ipiv", Pivot, of_pivots, vector_of({"n", n})) : Operand();
  if (pivots) routine.job.holds_indices(pivots, 1, {"n", n});
  routine.submit(2 * cube(n, n, nrhs), [=](const Operands& at, Size) {
    std::vector<int> rows(n);
    std::iota(rows.begin(), rows.end(), 1);
    if (pivots) convert(Type::kInt32, rows.data(), Pivot, at[pivots], n);
    return cpu::lapacke(type, "getrs", "NTC"[op], n, nrhs, at[a], lda, rows.data(), at[b], ldb);
  });
}

void geqrf(Type type, const void* handle, Size m, Size n, void* of_a, Size lda, void* of_tau, void* work, int /*lwork*/,
           int* info) {
  Routine routine(handle, type, info);
  routine.check_size({"m", m}, 1);
  routine.check_size({"n", n}, 2);
  routine.check_leading({"lda", lda}, {"m", m}, 4, Code::kExecutionFailed);  // as on an H200
  const Size count = std::min(m, n);
  const Operand a = routine.updates({"A", of_a, {"lda", lda}}, {"m", m}, {"n", n});
  const Operand tau = routine.job.writes("tau", type, of_tau, vector_of({"min(m, n)", count}));
  if (count > 0) routine.workspace(work);
  routine.submit(2 * (cube(m, n, count) - (cube(count, count, count) / 3)), [=](const Operands& at, Size) {
    return count == 0 ? 0 : cpu::lapacke(type, "geqrf", m, n, at[a], lda, at[tau]);
  });
}

// Reflectors lie below the diagonal.
Layout reflectors_of(Dimension rows, Size k, Size lda) {
  return matrix_of(rows, {"k", k}, {"lda", lda}).triangle(true, false);
}

void orgqr(Type type, const void* handle, Size m, Size n, Size k, void* of_a, Size lda, void* of_tau, void* work,
           int /*lwork*/, int* info) {
  Routine routine(handle, type, info);
  routine.check_size({"m", m}, 1);
  routine.check(n >= 0 && n <= m, 2, "n is not from 0 to m");
  routine.check(k >= 0 && k <= n, 3, "k is not from 0 to n");
  routine.check_leading({"lda", lda}, {"m", m}, 5);
  routine.job.reads("A", type, of_a, reflectors_of({"m", m}, k, lda));
  const Operand a = routine.writes({"A", of_a, {"lda", lda}}, {"m", m}, {"n", n});
  const Operand tau = routine.job.reads("tau", type, of_tau, vector_of({"k", k}));
  if (n > 0) routine.workspace(work);
  routine.submit(2 * cube(m, n, k), [=](const Operands& at, Size) {
    return cpu::lapacke(type, is_complex(type) ? "ungqr" : "orgqr", m, n, k, at[a], lda, at[tau]);
  });
}

void ormqr(Type type, const void* handle, int side, int op, Size m, Size n, Size k, void* of_a, Size lda, void* of_tau,
           void* of_c, Size ldc, void* work, int /*lwork*/, int* info) {
  Routine routine(handle, type, info);
  const Dimension order = side == 0 ? Dimension{"m", m} : Dimension{"n", n};
  routine.check(side == 0 || side == 1, 1, "side is not a cublasSideMode_t");
  routine.check(op == 0 || op == (is_complex(type) ? 2 : 1), 2,
                "trans must be N, or else T for a real type and C for a complex one");
  routine.check_size({"m", m}, 3);
  routine.check_size({"n", n}, 4);
  routine.check(k >= 0 && k <= order.value, 5, "k is not from 0 to the order of Q");
  routine.check_leading({"lda", lda}, order, 7);
  routine.check_leading({"ldc", ldc}, {"m", m}, 10);
  const Operand a = routine.job.reads("A", type, of_a, reflectors_of(order, k, lda));
  const Operand tau = routine.job.reads("tau", type, of_tau, vector_of({"k", k}));
  const Operand c = routine.updates({"C", of_c, {"ldc", ldc}}, {"m", m}, {"n", n});
  if (m > 0 && n > 0) routine.workspace(work);
  routine.submit(4 * cube(m, n, k), [=](const Operands& at, Size) {
    // LAPACK borrows the diagonal, which other work may be reading.
    const Size rows = std::max<Size>(order.value, 1);
    const auto size = static_cast<Size>(size_of(type));
    std::vector<std::byte> copy(rows * k * size);
    for (Size column = 0; column < std::min(k, rows - 1); ++column) {
      std::copy_n(at.as<std::byte>(a) + (((column * lda) + column + 1) * size), (rows - column - 1) * size,
                  &copy[((column * rows) + column + 1) * size]);
    }
    return cpu::lapacke(type, is_complex(type) ? "unmqr" : "ormqr", "LR"[side], "NTC"[op], m, n, k, copy.data(), rows,
                        at[tau], at[c], ldc);
  });
}

void x_potrf(const void* handle, const void* /*params*/, int uplo, Size n, Type type, void* a, Size lda, Type compute,
             void* work, std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/, int* info) {
  cholesky<"potrf">(common_type({type, compute}), handle, uplo, n, a, lda, work, 0, info);
}

void x_potrs(const void* handle, const void* /*params*/, int uplo, Size n, Size nrhs, Type type, void* a, Size lda,
             Type type_b, void* b, Size ldb, int* info) {
  potrs(common_type({type, type_b}), handle, uplo, n, nrhs, a, lda, b, ldb, info);
}

void x_getrf(const void* handle, const void* /*params*/, Size m, Size n, Type type, void* a, Size lda, void* pivots,
             Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/,
             int* info) {
  getrf<Type::kInt64>(common_type({type, compute}), handle, m, n, a, lda, work, pivots, info);
}

void x_getrs(const void* handle, const void* /*params*/, int op, Size n, Size nrhs, Type type, void* a, Size lda,
             void* pivots, Type type_b, void* b, Size ldb, int* info) {
  getrs<Type::kInt64>(common_type({type, type_b}), handle, op, n, nrhs, a, lda, pivots, b, ldb, info);
}

void x_geqrf(const void* handle, const void* /*params*/, Size m, Size n, Type type, void* a, Size lda, Type type_tau,
             void* tau, Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/,
             std::size_t /*on_host*/, int* info) {
  geqrf(common_type({type, type_tau, compute}), handle, m, n, a, lda, tau, work, 0, info);
}

}  // namespace

void list_factorizations(Table& table) {
  table.add_typed<cholesky<"potrf">, "cusolverDn?potrf", "SDCZ", int>();
  table.add_typed<cholesky<"potri">, "cusolverDn?potri", "SDCZ", int>();
  table.add_typed<potrs, "cusolverDn?potrs", "SDCZ", int>();
  table.add_typed<potrf_batched, "cusolverDn?potrfBatched", "SDCZ", int>();
  table.add_typed<potrs_batched, "cusolverDn?potrsBatched", "SDCZ", int>();
  table.add_typed<getrf<Type::kInt32>, "cusolverDn?getrf", "SDCZ", int>();
  table.add_typed<getrs<Type::kInt32>, "cusolverDn?getrs", "SDCZ", int>();
  table.add_typed<geqrf, "cusolverDn?geqrf", "SDCZ", int>();
  table.add_typed<orgqr, "cusolverDn?orgqr", "SD", int>();
  table.add_typed<orgqr, "cusolverDn?ungqr", "CZ", int>();
  table.add_typed<ormqr, "cusolverDn?ormqr", "SD", int>();
  table.add_typed<ormqr, "cusolverDn?unmqr", "CZ", int>();
  table.add<x_potrf, "cusolverDnXpotrf">();
  table.add<x_potrs, "cusolverDnXpotrs">();
  table.add<x_getrf, "cusolverDnXgetrf">();
  table.add<x_getrs, "cusolverDnXgetrs">();
  table.add<x_geqrf, "cusolverDnXgeqrf">();
  table.add<trtri, "cusolverDnXtrtri">();

  table.add_typed<SizeAfter<4>::typed, "cusolverDn?potrf_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<4>::typed, "cusolverDn?potri_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<4>::typed, "cusolverDn?getrf_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<4>::typed, "cusolverDn?geqrf_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<6>::typed, "cusolverDn?orgqr_bufferSize", "SD">();
  table.add_typed<SizeAfter<6>::typed, "cusolverDn?ungqr_bufferSize", "CZ">();
  table.add_typed<SizeAfter<10>::typed, "cusolverDn?ormqr_bufferSize", "SD">();
  table.add_typed<SizeAfter<10>::typed, "cusolverDn?unmqr_bufferSize", "CZ">();
  table.add<SizeAfter<6>::extended, "cusolverDnXtrtri_bufferSize">();
  table.add<SizeAfter<7>::extended, "cusolverDnXpotrf_bufferSize", "cusolverDnXgetrf_bufferSize">();
  table.add<SizeAfter<9>::extended, "cusolverDnXgeqrf_bufferSize">();
}

}  // namespace margay::libraries::cusolver
