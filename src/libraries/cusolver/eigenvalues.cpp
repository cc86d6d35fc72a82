// Symmetric and Hermitian eigenvalues. LAPACK's divide and conquer stands in for every method, Jacobi's included.
#include <cstring>

#include "libraries/cusolver/routine.h"

namespace margay::libraries::cusolver {
namespace {

// The arguments that all of these routines have.
struct Eigenproblem {
  // `first` is the position of jobz, and `skipped` the number of arguments between it and uplo.
  Eigenproblem(Routine& routine, Type of_type, int jobz, int uplo, Size size, void* matrix, Size leading, void* values,
               void* work, int first = 1, int skipped = 0)
      : type(of_type),
        n(size),
        lda(leading),
        job(routine.vectors(jobz, first)),
        half(routine.triangle(uplo, first + skipped + 1)) {
    routine.check_size({"n", n}, first + skipped + 2);
    routine.check_leading({"lda", lda}, {"n", n}, first + skipped + 4);
    const Matrix whole = {"A", matrix, {"lda", lda}};
    const Layout triangle = routine.layout(whole, {"n", n}, {"n", n}).triangle(half == 'L');
    if (job == 'V') routine.job.reads("A", type, matrix, triangle);
    a = job == 'V' ? routine.writes(whole, {"n", n}, {"n", n}) : routine.job.updates("A", type, matrix, triangle);
    w = routine.writes_values("W", values, {"n", n});
    if (n > 0) routine.workspace(work);
  }

  int solve(const Operands& at, Size batch) const {
    return cpu::lapacke(type, is_complex(type) ? "heevd" : "syevd", job, half, n, at.at(a, batch), lda,
                        at.at(w, batch));
  }
  double flops() const { return cube(n, n, n) * (job == 'V' ? 4 : 4.0 / 3); }

  Type type;
  Size n, lda;
  char job, half;
  Operand a, w;
};

void solve_all(Routine& routine, const Eigenproblem& problem) {
  routine.submit(problem.flops(), [=](const Operands& at, Size batch) { return problem.solve(at, batch); });
}

// Also syevj, whose further parameter only tunes its iteration.
void syevd(Type type, const void* handle, int jobz, int uplo, Size n, void* a, Size lda, void* w, void* work,
           int /*lwork*/, int* info) {
  Routine routine(handle, type, info);
  const Eigenproblem problem(routine, type, jobz, uplo, n, a, lda, w, work);
  routine.make_host_wait();
  solve_all(routine, problem);
}

void syev_batched(Type type, const void* handle, int jobz, int uplo, Size n, void* a, Size lda, void* w, void* work,
                  int /*lwork*/, int* info, const void* /*params*/, Size batches) {
  Routine routine(handle, type, info, batches);
  solve_all(routine, Eigenproblem(routine, type, jobz, uplo, n, a, lda, w, work));
}

// Finds all the eigenvalues, and moves those that were asked for to the front.
template <class Real, class Count>
void syevdx(Type type, const void* handle, int jobz, int range, int uplo, Size n, void* a, Size lda, Real vl, Real vu,
            Size il, Size iu, Count* found, void* w, void* work, int /*lwork*/, int* info) {
  constexpr int kAll = 1001;  // as cusolverEigRange_t
  constexpr int kByIndex = 1002;
  constexpr int kByValue = 1003;
  Routine routine(handle, type, info);
  routine.check(range >= kAll && range <= kByValue, 2, "range is not a cusolverEigRange_t");
  const Eigenproblem problem(routine, type, jobz, uplo, n, a, lda, w, work, 1, 1);
  routine.check(range != kByValue || vl < vu, 8, "vu is not above vl");
  routine.check(range != kByIndex || (il >= 1 && il <= std::max<Size>(n, 1)), 9, "il is not from 1 to n");
  routine.check(range != kByIndex || (iu >= std::min(il, n) && iu <= n), 10, "iu is not from il to n");
  routine.make_host_wait();
  const Type count_type = sizeof(Count) == sizeof(int) ? Type::kInt32 : Type::kInt64;
  const Operand count = routine.job.result("meig", count_type, found, PointerMode::kHost);
  routine.submit(problem.flops(), [=](const Operands& at, Size) {
    const int result = problem.solve(at, 0);
    const Type real = real_of(type);
    const auto up_to = [&](double limit) {
      Size index = 0;
      while (index < n && load(real, at[problem.w], index).real() <= limit) ++index;
      return index;
    };
    const Size first = range == kByValue ? up_to(vl) : (range == kByIndex ? il - 1 : 0);
    const Size end = range == kByValue ? up_to(vu) : (range == kByIndex ? iu : n);
    const std::size_t column = lda * size_of(type);
    for (Size i = first; i < end; ++i) {
      store(real, at[problem.w], i - first, load(real, at[problem.w], i));
      auto* vectors = at.as<std::byte>(problem.a);
      if (problem.job == 'V') std::memmove(vectors + ((i - first) * column), vectors + (i * column), n * size_of(type));
    }
    *at.as<Count>(count) = static_cast<Count>(end - first);
    return result;
  });
}

// The bounds travel in floating-point registers, so they do not count among the parameters before lwork.
using SyevdxSize = SizeAfter<10>;

void sygvd(Type type, const void* handle, int form, int jobz, int uplo, Size n, void* a, Size lda, void* of_b, Size ldb,
           void* w, void* work, int /*lwork*/, int* info) {
  Routine routine(handle, type, info);
  routine.check(form >= 1 && form <= 3, 1, "itype is not a cusolverEigType_t");
  const Eigenproblem problem(routine, type, jobz, uplo, n, a, lda, w, work, 2);
  routine.check_leading({"ldb", ldb}, {"n", n}, 8);
  const Layout triangle = matrix_of({"n", n}, {"n", n}, {"ldb", ldb}).triangle(problem.half == 'L');
  const Operand b = routine.job.updates("B", type, of_b, triangle);
  routine.make_host_wait();
  routine.submit(problem.flops() + (2 * cube(n, n, n)), [=](const Operands& at, Size) {
    return cpu::lapacke(type, is_complex(type) ? "hegvd" : "sygvd", form, problem.job, problem.half, n, at[problem.a],
                        lda, at[b], ldb, at[problem.w]);
  });
}

void x_syevd(const void* handle, const void* /*params*/, int jobz, int uplo, Size n, Type type, void* a, Size lda,
             Type real, void* w, Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/,
             std::size_t /*on_host*/, int* info) {
  syevd(common_type({type, compute}, real), handle, jobz, uplo, n, a, lda, w, work, 0, info);
}

void x_syev_batched(const void* handle, const void* params, int jobz, int uplo, Size n, Type type, void* a, Size lda,
                    Type real, void* w, Type compute, void* work, std::size_t /*on_device*/, void* /*host_work*/,
                    std::size_t /*on_host*/, int* info, Size batches) {
  syev_batched(common_type({type, compute}, real), handle, jobz, uplo, n, a, lda, w, work, 0, info, params, batches);
}

void x_syevdx(const void* handle, const void* /*params*/, int jobz, int range, int uplo, Size n, Type type, void* a,
              Size lda, const void* vl, const void* vu, Size il, Size iu, Size* found, Type real, void* w, Type compute,
              void* work, std::size_t /*on_device*/, void* /*host_work*/, std::size_t /*on_host*/, int* info) {
  common_type({type, compute}, real);
  const auto bound = [&](const void* pointer) { return pointer != nullptr ? load(real, pointer).real() : 0; };
  syevdx(type, handle, jobz, range, uplo, n, a, lda, bound(vl), bound(vu), il, iu, found, w, work, 0, info);
}

template <auto Function, auto Query, Name Real, Name Complex, Name RealQuery, Name ComplexQuery>
void add_both(Table& table) {
  table.add_typed<Function, Real, "SD", int>();
  table.add_typed<Function, Complex, "CZ", int>();
  table.add_typed<Query, RealQuery, "SD">();
  table.add_typed<Query, ComplexQuery, "CZ">();
}

}  // namespace

void list_eigenvalues(Table& table) {
  add_both<syevd, SizeAfter<6>::typed, "cusolverDn?syevd", "cusolverDn?heevd", "cusolverDn?syevd_bufferSize",
           "cusolverDn?heevd_bufferSize">(table);
  add_both<syevd, SizeAfter<6>::typed, "cusolverDn?syevj", "cusolverDn?heevj", "cusolverDn?syevj_bufferSize",
           "cusolverDn?heevj_bufferSize">(table);
  add_both<syev_batched, SizeAfter<6>::typed, "cusolverDn?syevjBatched", "cusolverDn?heevjBatched",
           "cusolverDn?syevjBatched_bufferSize", "cusolverDn?heevjBatched_bufferSize">(table);
  add_both<sygvd, SizeAfter<9>::typed, "cusolverDn?sygvd", "cusolverDn?hegvd", "cusolverDn?sygvd_bufferSize",
           "cusolverDn?hegvd_bufferSize">(table);
  table.add_typed<syevdx<float, int>, "cusolverDn?syevdx", "S", int>();
  table.add_typed<syevdx<double, int>, "cusolverDn?syevdx", "D", int>();
  table.add_typed<syevdx<float, int>, "cusolverDn?heevdx", "C", int>();
  table.add_typed<syevdx<double, int>, "cusolverDn?heevdx", "Z", int>();
  table.add_typed<SyevdxSize::typed, "cusolverDn?syevdx_bufferSize", "SD">();
  table.add_typed<SyevdxSize::typed, "cusolverDn?heevdx_bufferSize", "CZ">();
  table.add<x_syevd, "cusolverDnXsyevd">();
  table.add<x_syev_batched, "cusolverDnXsyevBatched">();
  table.add<x_syevdx, "cusolverDnXsyevdx">();
  table.add<SizeAfter<10>::extended, "cusolverDnXsyevd_bufferSize", "cusolverDnXsyevBatched_bufferSize">();
  table.add<SizeAfter<16>::extended, "cusolverDnXsyevdx_bufferSize">();
}

}  // namespace margay::libraries::cusolver
