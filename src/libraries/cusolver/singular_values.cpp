// Singular value decompositions. LAPACK's gesvd stands in for every method.
#include <cmath>

#include "libraries/cusolver/routine.h"

namespace margay::libraries::cusolver {
namespace {

int decompose(Type type, char job_u, char job_vt, Size m, Size n, void* a, Size lda, void* s, void* u, Size ldu,
              void* vt, Size ldvt) {
  std::vector<double> unconverged(std::min(m, n) + 1);
  return cpu::lapacke(type, "gesvd", job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, unconverged.data());
}

void gesvd(Type type, const void* handle, char job_u, char job_vt, Size m, Size n, void* of_a, Size lda, void* of_s,
           void* of_u, Size ldu, void* of_vt, Size ldvt, void* work, int /*lwork*/, void* /*rwork*/, int* info) {
  Routine routine(handle, type, info);
  const auto is_job = [](char job) { return std::string_view("ASON").find(job) != std::string_view::npos; };
  const bool has_u = job_u == 'A' || job_u == 'S';
  const bool has_vt = job_vt == 'A' || job_vt == 'S';
  routine.check(is_job(job_u), 1, "jobu is not A, S, O or N");
  routine.check(is_job(job_vt) && (job_u != 'O' || job_vt != 'O'), 2, "jobvt is not A, S, O or N, or both jobs are O");
  routine.check_size({"m", m}, 3);
  routine.check_size({"n", n}, 4);
  routine.check_leading({"lda", lda}, {"m", m}, 6);
  routine.check(m >= n, 0, "m is less than n, which gesvd does not support");
  if (has_u) routine.check_leading({"ldu", ldu}, {"m", m}, 9);
  if (has_vt) routine.check_leading({"ldvt", ldvt}, {"n", n}, 11);
  const Operand a = routine.updates({"A", of_a, {"lda", lda}}, {"m", m}, {"n", n});
  const Operand s = routine.writes_values("S", of_s, {"n", n});
  const Dimension kept = job_u == 'A' ? Dimension{"m", m} : Dimension{"n", n};
  const Operand u = has_u ? routine.writes({"U", of_u, {"ldu", ldu}}, {"m", m}, kept) : Operand();
  const Operand vt = has_vt ? routine.writes({"VT", of_vt, {"ldvt", ldvt}}, {"n", n}, {"n", n}) : Operand();
  if (n > 0) routine.workspace(work);
  routine.make_host_wait();
  routine.submit(12 * cube(m, n, n), [=](const Operands& at, Size) {
    return decompose(type, job_u, job_vt, m, n, at[a], lda, at[s], at[u], has_u ? ldu : 1, at[vt], has_vt ? ldvt : 1);
  });
}

// The decomposition as the other routines give it: with V and not its transpose, and perhaps only some of the vectors.
struct Decomposition {
  // Returns `info`. `residual`, if given, gets the norm of what the values that are kept leave out.
  int solve(const Operands& at, Size batch, double* residual = nullptr) const {
    const Size least = std::min(m, n);
    const bool full = u_columns > least || v_columns > least;
    const auto size = static_cast<Size>(size_of(type));
    const Size vt_rows = std::max<Size>(full ? n : least, 1);
    std::vector<std::byte> copy(m * n * size);
    std::vector<std::byte> all_u(u ? m * (full ? m : least) * size : 0);
    std::vector<std::byte> vt(v ? vt_rows * n * size : 0);
    std::vector<double> all_s(least);  // of either precision
    const Size rows = std::max<Size>(m, 1);
    cpu::lapacke(type, "lacpy", 'A', m, n, at.at(a, batch), lda, copy.data(), rows);
    const char job = !u ? 'N' : (full ? 'A' : 'S');
    const int info =
        decompose(type, job, job, m, n, copy.data(), rows, all_s.data(), all_u.data(), rows, vt.data(), vt_rows);

    const Type real = real_of(type);
    convert(real, at.at(s, batch), real, all_s.data(), values);
    if (u) cpu::lapacke(type, "lacpy", 'A', m, u_columns, all_u.data(), rows, at.at(u, batch), ldu);
    for (Size i = 0; v && i < n * v_columns; ++i) {
      const Size row = i % n;
      const Size column = i / n;
      store(type, at.at(v, batch), row + (column * ldv), std::conj(load(type, vt.data(), column + (row * vt_rows))));
    }
    if (residual == nullptr) return info;
    *residual = 0;
    for (Size i = values; i < least; ++i) *residual = std::hypot(*residual, load(real, all_s.data(), i).real());
    return info;
  }
  double flops() const { return 12 * cube(m, n, std::min(m, n)); }

  Type type;
  Size m, n, lda, ldu, ldv;
  Size values, u_columns, v_columns;
  Operand a, s, u, v;
};

// `first` is the position of m among the call's arguments.
void submit_decomposition(Routine& routine, Type type, int jobz, bool economy, Size m, Size n, const Matrix& a, void* s,
                          const Matrix& u, const Matrix& v, void* work, int first) {
  const bool vectors = routine.vectors(jobz, 1) == 'V';
  routine.check_size({"m", m}, first);
  routine.check_size({"n", n}, first + 1);
  routine.check_leading(a.leading, {"m", m}, first + 3);
  routine.check_leading(u.leading, {"m", m}, first + 6);
  routine.check_leading(v.leading, {"n", n}, first + 8);
  const Dimension least = {"min(m, n)", std::min(m, n)};
  const Dimension u_columns = economy ? least : Dimension{"m", m};
  const Dimension v_columns = economy ? least : Dimension{"n", n};
  const Decomposition problem = {type,
                                 m,
                                 n,
                                 a.leading.value,
                                 u.leading.value,
                                 v.leading.value,
                                 least.value,
                                 u_columns.value,
                                 v_columns.value,
                                 routine.updates(a, {"m", m}, {"n", n}),
                                 routine.writes_values("S", s, least),
                                 vectors ? routine.writes(u, {"m", m}, u_columns) : Operand(),
                                 vectors ? routine.writes(v, {"n", n}, v_columns) : Operand()};
  if (least.value > 0) routine.workspace(work);
  routine.submit(problem.flops(), [=](const Operands& at, Size batch) { return problem.solve(at, batch); });
}

void gesvdj(Type type, const void* handle, int jobz, int economy, Size m, Size n, void* a, Size lda, void* s, void* u,
            Size ldu, void* v, Size ldv, void* work, int /*lwork*/, int* info) {
  Routine routine(handle, type, info);
  routine.make_host_wait(Code::kExecutionFailed);
  submit_decomposition(routine, type, jobz, economy != 0, m, n, {"A", a, {"lda", lda}}, s, {"U", u, {"ldu", ldu}},
                       {"V", v, {"ldv", ldv}}, work, 3);
}

void gesvdj_batched(Type type, const void* handle, int jobz, Size m, Size n, void* a, Size lda, void* s, void* u,
                    Size ldu, void* v, Size ldv, void* work, int /*lwork*/, int* info, const void* /*params*/,
                    Size batches) {
  Routine routine(handle, type, info, batches);
  routine.check(m <= 32, 2, "m is more than 32");
  routine.check(n <= 32, 3, "n is more than 32");
  submit_decomposition(routine, type, jobz, false, m, n, {"A", a, {"lda", lda}}, s, {"U", u, {"ldu", ldu}},
                       {"V", v, {"ldv", ldv}}, work, 2);
}

// The strides are 64 bits wide, so this has the call's own parameters.
void gesvda(Type type, const void* handle, int jobz, int rank, int m, int n, void* a, int lda, Size stride_a, void* s,
            Size stride_s, void* u, int ldu, Size stride_u, void* v, int ldv, Size stride_v, void* work, int /*lwork*/,
            int* info, double* residuals, int batches) {
  Routine routine(handle, type, info, batches);
  const bool vectors = routine.vectors(jobz, 1) == 'V';
  routine.check(rank >= 1 && rank <= n, 2, "rank is not from 1 to n");
  routine.check(m >= n, 3, "m is less than n");
  routine.check_leading({"lda", lda}, {"m", m}, 6);
  routine.check(stride_a >= Size{lda} * n, 7, "strideA is less than lda times n");
  if (vectors) routine.check_leading({"ldu", ldu}, {"m", m}, 11);
  if (vectors) routine.check_leading({"ldv", ldv}, {"n", n}, 14);
  Job& job = routine.job;
  const Dimension count = {"batchSize", batches};
  const Dimension kept = {"rank", rank};
  Decomposition problem = {type, m, n, lda, ldu, ldv, rank, rank, rank};
  problem.a =
      job.reads("A", type, a, matrix_of({"m", m}, {"n", n}, {"lda", lda}).strided(count, {"strideA", stride_a}));
  problem.s = job.writes("S", real_of(type), s, vector_of(kept).strided(count, {"strideS", stride_s}));
  if (vectors) {
    problem.u = job.writes("U", type, u, matrix_of({"m", m}, kept, {"ldu", ldu}).strided(count, {"strideU", stride_u}));
    problem.v = job.writes("V", type, v, matrix_of({"n", n}, kept, {"ldv", ldv}).strided(count, {"strideV", stride_v}));
  }
  routine.workspace(work);
  const Operand norms =
      residuals != nullptr ? job.result("h_R_nrmF", Type::kDouble, residuals, PointerMode::kHost, batches) : Operand();
  routine.submit(problem.flops(), [=](const Operands& at, Size batch) {
    return problem.solve(at, batch, norms ? at.as<double>(norms) + batch : nullptr);
  });
}

void x_gesvd(const void* handle, const void* /*params*/, char job_u, char job_vt, Size m, Size n, Type type, void* a,
             Size lda, Type real, void* s, Type type_u, void* u, Size ldu, Type type_vt, void* vt, Size ldvt,
             Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/,
             int* info) {
  gesvd(common_type({type, type_u, type_vt, compute}, real), handle, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt,
        work, 0, nullptr, info);
}

void x_gesvdp(const void* handle, const void* /*params*/, int jobz, int economy, Size m, Size n, Type type, void* a,
              Size lda, Type real, void* s, Type type_u, void* u, Size ldu, Type type_v, void* v, Size ldv,
              Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/,
              int* info, double* perturbation) {
  gesvdj(common_type({type, type_u, type_v, compute}, real), handle, jobz, economy, m, n, a, lda, s, u, ldu, v, ldv,
         work, 0, info);
  // The real method may disturb a matrix that is nearly singular, and LAPACK's does not.
  if (perturbation != nullptr) *perturbation = 0;
}

}  // namespace

void list_singular_values(Table& table) {
  table.add_typed<gesvd, "cusolverDn?gesvd", "SDCZ", int>();
  table.add_typed<gesvdj, "cusolverDn?gesvdj", "SDCZ", int>();
  table.add_typed<gesvdj_batched, "cusolverDn?gesvdjBatched", "SDCZ", int>();
  table.add_typed<gesvda, "cusolverDn?gesvdaStridedBatched", "SDCZ">();
  table.add<x_gesvd, "cusolverDnXgesvd">();
  table.add<x_gesvdp, "cusolverDnXgesvdp">();

  table.add_typed<SizeAfter<2>::typed, "cusolverDn?gesvd_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<11>::typed, "cusolverDn?gesvdj_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<10>::typed, "cusolverDn?gesvdjBatched_bufferSize", "SDCZ">();
  table.add_typed<SizeAfter<15>::typed, "cusolverDn?gesvdaStridedBatched_bufferSize", "SDCZ">();
  table.add<SizeAfter<17>::extended, "cusolverDnXgesvd_bufferSize", "cusolverDnXgesvdp_bufferSize">();
}

}  // namespace margay::libraries::cusolver
