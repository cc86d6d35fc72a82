// flags: -lcusolver
// cuSOLVER's dense routines in every type, typed and X forms, with their error statuses.
#include <cusolverDn.h>

#include <tuple>

#include "arrays.h"

namespace {

constexpr int M = 6, N = 4, LD = 7, RHS = 2, BATCH = 2;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR, kNoVectors = CUSOLVER_EIG_MODE_NOVECTOR;

cusolverDnHandle_t handle;
cusolverDnParams_t params;
syevjInfo_t syevj;
gesvdjInfo_t gesvdj;
int lwork;
size_t on_device, on_host;

// The routine for type I of S, D, C and Z.
#define EITHER(real, complex) \
  std::get<I>(std::tuple(&cusolverDnS##real, &cusolverDnD##real, &cusolverDnC##complex, &cusolverDnZ##complex))
#define TYPED(name) EITHER(name, name)
constexpr cudaDataType kTypes[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};

// Noise with no ties for a pivot to choose between.
Values general(int columns, unsigned seed) {
  Values values = noise(LD * columns, seed);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= 1 + double(i % 13) / 64;
  return values;
}

// Either triangle describes a positive definite matrix, but not the same one.
Values definite(int count, unsigned seed) {
  Values values = general(N * count, seed);
  for (int i = 0; i < N * count; ++i) values[i * LD + i % N] = 20 + 5 * i;
  return values;
}

// The first rows of each column, which leaves out what a routine may have used as scratch.
void show_vectors(const Array& array, int rows, int columns) {
  const Values all = array.read();
  Values kept;
  for (int i = 0; i < rows * columns; ++i) kept.emplace_back(std::abs(all[i / rows * LD + i % rows]));
  printf("  vectors:");
  print(kept, digits_of(array.type) - 1);
  printf("\n");
}

struct Work : Workspace {
  Work() : Workspace(size_t(lwork) * 16) {}
};

// The four last arguments but one of an X routine.
#define BUFFERS Workspace(on_device), on_device, std::vector<char>(on_host + 1).data(), on_host

template <int I>
void factorizations() {
  constexpr cudaDataType T = kTypes[I];
  const Array info(CUDA_R_32I, 1, 3), infos(CUDA_R_32I, BATCH, 3);
  for (const auto uplo : {kLower, kUpper}) {
    const Array a(T, definite(1, 1)), x(T, definite(1, 2)), b(T, general(RHS, 3)), many(T, definite(BATCH, 4));
    TYPED(potrf_bufferSize)(handle, uplo, N, a, LD, &lwork);
    show("potrf", TYPED(potrf)(handle, uplo, N, a, LD, Work(), lwork, info), a, info);
    show("potrs", TYPED(potrs)(handle, uplo, N, RHS, a, LD, b, LD, info), b, info);
    TYPED(potri_bufferSize)(handle, uplo, N, a, LD, &lwork);
    show("potri", TYPED(potri)(handle, uplo, N, a, LD, Work(), lwork, info), a, info);
    cusolverDnXpotrf_bufferSize(handle, params, uplo, N, T, x, LD, T, &on_device, &on_host);
    show("Xpotrf", cusolverDnXpotrf(handle, params, uplo, N, T, x, LD, T, BUFFERS, info), x, info);
    show("Xpotrs", cusolverDnXpotrs(handle, params, uplo, N, RHS, T, x, LD, T, b, LD, info), b, info);
    const auto diag = uplo == kLower ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    cusolverDnXtrtri_bufferSize(handle, uplo, diag, N, T, x, LD, &on_device, &on_host);
    show("Xtrtri", cusolverDnXtrtri(handle, uplo, diag, N, T, x, LD, BUFFERS, info), x, info);

    const auto halves = [](const Array& array) {
      const auto start = double(uintptr_t(array.data));
      return Values{start, start + double(array.bytes / 2)};
    };
    const Array as(CUDA_R_64I, halves(many)), bs(CUDA_R_64I, halves(b));
    show("potrfBatched", TYPED(potrfBatched)(handle, uplo, N, as, LD, infos, BATCH), infos);
    show("potrsBatched", TYPED(potrsBatched)(handle, uplo, N, 1, as, LD, bs, LD, info, BATCH), b, info);
  }

  for (const auto& [m, n] : {std::pair(M, N), std::pair(N, M), std::pair(N, N)}) {
    const Array a(T, general(n, 5)), x(T, general(n, 6)), plain(T, definite(2, 7)), b(T, general(RHS, 8));
    const Array pivots(CUDA_R_32I, N, 1), wide_pivots(CUDA_R_64I, N, 1);
    TYPED(getrf_bufferSize)(handle, m, n, a, LD, &lwork);
    show("getrf", TYPED(getrf)(handle, m, n, a, LD, Work(), pivots, info), a, pivots, info);
    show("getrf unpivoted", TYPED(getrf)(handle, m, n, plain, LD, Work(), nullptr, info), plain, info);
    cusolverDnXgetrf_bufferSize(handle, params, m, n, T, x, LD, T, &on_device, &on_host);
    show("Xgetrf", cusolverDnXgetrf(handle, params, m, n, T, x, LD, wide_pivots, T, BUFFERS, info), x, wide_pivots,
         info);
    if (m != n) continue;
    for (const auto op : {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}) {
      show("getrs", TYPED(getrs)(handle, op, N, RHS, a, LD, pivots, b, LD, info), b, info);
      show("Xgetrs", cusolverDnXgetrs(handle, params, op, N, RHS, T, x, LD, wide_pivots, T, b, LD, info), b, info);
    }
    show("getrs unpivoted", TYPED(getrs)(handle, CUBLAS_OP_N, N, RHS, plain, LD, nullptr, b, LD, info), b, info);
  }

  const Array a(T, general(N, 9)), x(T, general(M, 10)), tau(T, N, 1), c(T, general(M, 11));
  cusolverDnXgeqrf_bufferSize(handle, params, N, M, T, x, LD, T, tau, T, &on_device, &on_host);
  show("Xgeqrf", cusolverDnXgeqrf(handle, params, N, M, T, x, LD, T, tau, T, BUFFERS, info), x, tau, info);
  TYPED(geqrf_bufferSize)(handle, M, N, a, LD, &lwork);
  show("geqrf", TYPED(geqrf)(handle, M, N, a, LD, tau, Work(), lwork, info), a, tau, info);
  for (const auto side : {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT}) {
    for (const auto op : {CUBLAS_OP_N, I < 2 ? CUBLAS_OP_T : CUBLAS_OP_C}) {
      const int m = side == CUBLAS_SIDE_LEFT ? M : 3 + op % 2, n = side == CUBLAS_SIDE_LEFT ? 3 + (op != 0) : M;
      EITHER(ormqr_bufferSize, unmqr_bufferSize)(handle, side, op, m, n, N, a, LD, tau, c, LD, &lwork);
      show("ormqr", EITHER(ormqr, unmqr)(handle, side, op, m, n, N, a, LD, tau, c, LD, Work(), lwork, info), c, info);
    }
  }
  EITHER(orgqr_bufferSize, ungqr_bufferSize)(handle, M, N, 3, a, LD, tau, &lwork);
  show("orgqr", EITHER(orgqr, ungqr)(handle, M, N, 3, a, LD, tau, Work(), lwork, info), a, info);
}

template <int I>
void eigenvalues() {
  constexpr cudaDataType T = kTypes[I], R = kTypes[I % 2];
  const Array info(CUDA_R_32I, 1, 3), infos(CUDA_R_32I, BATCH, 3), w(R, N, 1), ws(R, N * BATCH, 1);
  for (const auto& [job, uplo] :
       {std::pair(kVectors, kLower), std::pair(kVectors, kUpper), std::pair(kNoVectors, kLower)}) {
    const auto vectors = [job = job](const Array& a, int columns) {
      if (job == kVectors) show_vectors(a, N, columns);
    };
    const Array a(T, definite(1, 1)), b(T, definite(1, 2)), c(T, definite(1, 3)), d(T, definite(1, 4));
    EITHER(syevd_bufferSize, heevd_bufferSize)(handle, job, uplo, N, a, LD, w, &lwork);
    show("syevd", EITHER(syevd, heevd)(handle, job, uplo, N, a, LD, w, Work(), lwork, info), w, info);
    vectors(a, N);
    EITHER(syevj_bufferSize, heevj_bufferSize)(handle, job, uplo, N, b, LD, w, &lwork, syevj);
    show("syevj", EITHER(syevj, heevj)(handle, job, uplo, N, b, LD, w, Work(), lwork, info, syevj), w, info);
    vectors(b, N);
    cusolverDnXsyevd_bufferSize(handle, params, job, uplo, N, T, c, LD, R, w, T, &on_device, &on_host);
    show("Xsyevd", cusolverDnXsyevd(handle, params, job, uplo, N, T, c, LD, R, w, T, BUFFERS, info), w, info);
    vectors(c, N);
    const Array metric(T, definite(1, 5));
    const auto form = uplo == kLower ? CUSOLVER_EIG_TYPE_1 : CUSOLVER_EIG_TYPE_3;
    EITHER(sygvd_bufferSize, hegvd_bufferSize)(handle, form, job, uplo, N, d, LD, metric, LD, w, &lwork);
    show("sygvd", EITHER(sygvd, hegvd)(handle, form, job, uplo, N, d, LD, metric, LD, w, Work(), lwork, info), w, info);
    vectors(d, N);

    const Array e(T, definite(BATCH, 6)), f(T, definite(BATCH, 7));
    EITHER(syevjBatched_bufferSize, heevjBatched_bufferSize)(handle, job, uplo, N, e, LD, ws, &lwork, syevj, BATCH);
    const auto batched = EITHER(syevjBatched, heevjBatched);
    show("syevjBatched", batched(handle, job, uplo, N, e, LD, ws, Work(), lwork, infos, syevj, BATCH), ws, infos);
    vectors(e, N * BATCH);
    cusolverDnXsyevBatched_bufferSize(handle, params, job, uplo, N, T, f, LD, R, ws, T, &on_device, &on_host, BATCH);
    show("XsyevBatched",
         cusolverDnXsyevBatched(handle, params, job, uplo, N, T, f, LD, R, ws, T, BUFFERS, infos, BATCH), ws, infos);
    vectors(f, N * BATCH);

    const Array g(T, definite(1, 8)), h(T, definite(1, 9));
    int found = 0;
    int64_t wide_found = 0;
    const auto by_index = CUSOLVER_EIG_RANGE_I, by_value = CUSOLVER_EIG_RANGE_V;
    const auto show_some = [&](const char* what, int status, const Array& a, int count) {
      Values values = w.read();
      values.resize(count);
      show(what, status, count, Array(R, values), info);
      vectors(a, count);
    };
    EITHER(syevdx_bufferSize, heevdx_bufferSize)(handle, job, by_index, uplo, N, g, LD, 0, 0, 2, 3, &found, w, &lwork);
    int status =
        EITHER(syevdx, heevdx)(handle, job, by_index, uplo, N, g, LD, 0, 0, 2, 3, &found, w, Work(), lwork, info);
    show_some("syevdx", status, g, found);
    std::vector<char> low = encode(R, {24}), high = encode(R, {90});
    cusolverDnXsyevdx_bufferSize(handle, params, job, by_value, uplo, N, T, h, LD, low.data(), high.data(), 0, 0,
                                 &wide_found, R, w, T, &on_device, &on_host);
    status = cusolverDnXsyevdx(handle, params, job, by_value, uplo, N, T, h, LD, low.data(), high.data(), 0, 0,
                               &wide_found, R, w, T, BUFFERS, info);
    show_some("Xsyevdx", status, h, int(wide_found));
  }
}

template <int I>
void singular_values() {
  constexpr cudaDataType T = kTypes[I], R = kTypes[I % 2];
  const Array info(CUDA_R_32I, 1, 3), infos(CUDA_R_32I, BATCH, 3), s(R, N, 1), ss(R, N * BATCH, 1);
  const Array u(T, general(M * BATCH, 1)), v(T, general(M * BATCH, 2));
  const auto vectors = [&](int m, int n, int columns) {
    show_vectors(u, m, columns);
    show_vectors(v, n, columns);
  };
  for (const char* job : {"AA", "SS", "NN", "ON", "SO", "NS"}) {
    const Array a(T, general(N, job[0] + job[1])), x(T, general(N, job[0] * 2));
    const auto results = [&](const Array& from) {
      if (job[0] != 'N') show_vectors(job[0] == 'O' ? from : u, M, N);
      if (job[1] != 'N') show_vectors(job[1] == 'O' ? from : v, N, N);
    };
    TYPED(gesvd_bufferSize)(handle, M, N, &lwork);
    show(job, TYPED(gesvd)(handle, job[0], job[1], M, N, a, LD, s, u, LD, v, LD, Work(), lwork, nullptr, info), s,
         info);
    results(a);
    cusolverDnXgesvd_bufferSize(handle, params, job[0], job[1], M, N, T, x, LD, R, s, T, u, LD, T, v, LD, T, &on_device,
                                &on_host);
    show("Xgesvd",
         cusolverDnXgesvd(handle, params, job[0], job[1], M, N, T, x, LD, R, s, T, u, LD, T, v, LD, T, BUFFERS, info),
         s, info);
    results(x);
  }
  for (const auto& [m, n, economy] : {std::tuple(M, N, 0), std::tuple(M, N, 1), std::tuple(N, M, 1)}) {
    const Array a(T, general(n, 3 + economy)), x(T, general(n, 5 + economy));
    TYPED(gesvdj_bufferSize)(handle, kVectors, economy, m, n, a, LD, s, u, LD, v, LD, &lwork, gesvdj);
    show("gesvdj", TYPED(gesvdj)(handle, kVectors, economy, m, n, a, LD, s, u, LD, v, LD, Work(), lwork, info, gesvdj),
         s, info);
    vectors(m, n, N);
    // V is not transposed, so the product shows whether its phases match U's.
    const Values left = u.read(), right = v.read(), values = s.read();
    Values product(m * n);
    for (int i = 0; i < m * n * N; ++i) {
      const int k = i / (m * n), row = i % m, column = i / m % n;
      product[i % (m * n)] += left[k * LD + row] * values[k] * std::conj(right[k * LD + column]);
    }
    show("  product", 0, Array(T, product));
    double error;
    cusolverDnXgesvdp_bufferSize(handle, params, kVectors, economy, m, n, T, x, LD, R, s, T, u, LD, T, v, LD, T,
                                 &on_device, &on_host);
    show("Xgesvdp",
         cusolverDnXgesvdp(handle, params, kVectors, economy, m, n, T, x, LD, R, s, T, u, LD, T, v, LD, T, BUFFERS,
                           info, &error),
         s, info);
    vectors(m, n, N);
  }
  const Array a(T, general(N * BATCH, 7)), b(T, general(N * BATCH, 8));
  TYPED(gesvdjBatched_bufferSize)(handle, kVectors, N, N, a, LD, ss, u, LD, v, LD, &lwork, gesvdj, BATCH);
  show("gesvdjBatched",
       TYPED(gesvdjBatched)(handle, kVectors, N, N, a, LD, ss, u, LD, v, LD, Work(), lwork, infos, gesvdj, BATCH), ss,
       infos);
  vectors(N, N, N * BATCH);
  double residuals[BATCH];
  constexpr int kStride = LD * N;
  TYPED(gesvdaStridedBatched_bufferSize)(handle, kVectors, N, M, N, b, LD, kStride, ss, N, u, LD, kStride, v, LD,
                                         kStride, &lwork, BATCH);
  show("gesvdaStridedBatched",
       TYPED(gesvdaStridedBatched)(handle, kVectors, N, M, N, b, LD, kStride, ss, N, u, LD, kStride, v, LD, kStride,
                                   Work(), lwork, infos, residuals, BATCH),
       ss, infos);
  vectors(M, N, N * BATCH);
}

template <int I>
void routines() {
  printf("type %d\n", kTypes[I]);
  factorizations<I>();
  eigenvalues<I>();
  singular_values<I>();
}

// Shows a call's status with what it left in `info`, which held 77.
#define TRY_INFO(call)                                              \
  do {                                                              \
    const Array info(CUDA_R_32I, Values{77}), a(T, definite(2, 1)); \
    show(#call, call, info);                                        \
  } while (false)

void errors() {
  constexpr cudaDataType T = CUDA_R_32F;
  constexpr int kRoom = 1 << 22;
  const Array b(T, general(M, 2)), c(T, general(M, 2)), w(T, M, 1), pivots(CUDA_R_32I, Values{1, 2, 3, 4});
  const Workspace work(kRoom * 4);
  TRY_INFO(cusolverDnSpotrf(handle, kLower, N, Array(T, Values(LD * N, 1)), LD, work, kRoom, info));
  TRY_INFO(cusolverDnSgetrf(handle, N, N, Array(T, Values(LD * N, 1)), LD, work, pivots, info));
  TRY_INFO(cusolverDnSgetrf(handle, N, N, Array(T, Values(LD * N, 1)), LD, work, nullptr, info));
  TRY_INFO(cusolverDnSpotrf(handle, kLower, 0, a, LD, work, kRoom, info));
  TRY_INFO(cusolverDnSpotrf(handle, kLower, -1, a, LD, work, kRoom, info));
  TRY_INFO(cusolverDnSpotrf(handle, kLower, N, a, N - 1, work, kRoom, info));
  TRY_INFO(cusolverDnSpotrf(handle, cublasFillMode_t(5), N, a, LD, work, kRoom, info));
  TRY_INFO(cusolverDnSpotrf(handle, kLower, N, a, LD, work, 0, info));
  TRY_INFO(cusolverDnSpotrs(handle, kLower, N, -1, a, LD, b, LD, info));
  TRY_INFO(cusolverDnSpotrs(handle, kLower, N, 1, a, LD, b, 1, info));
  TRY_INFO(cusolverDnSgetrf(handle, 0, N, a, LD, work, pivots, info));
  TRY_INFO(cusolverDnSgetrs(handle, cublasOperation_t(9), N, 1, a, LD, pivots, b, LD, info));
  TRY_INFO(cusolverDnSgetrs(handle, CUBLAS_OP_N, N, 1, a, LD, pivots, b, 1, info));
  TRY_INFO(cusolverDnSgeqrf(handle, M, N, a, N, w, work, kRoom, info));
  TRY_INFO(cusolverDnSgeqrf(handle, M, N, a, LD, w, work, 0, info));
  TRY_INFO(cusolverDnSorgqr(handle, N, M, N, a, LD, w, work, kRoom, info));
  TRY_INFO(cusolverDnSorgqr(handle, M, N, M, a, LD, w, work, kRoom, info));
  TRY_INFO(cusolverDnSormqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, M, N, N, a, LD, w, b, LD, work, kRoom, info));
  TRY_INFO(cusolverDnSormqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_N, N, N, M, a, LD, w, b, LD, work, kRoom, info));
  TRY_INFO(cusolverDnSsyevd(handle, cusolverEigMode_t(4), kLower, N, a, LD, w, work, kRoom, info));
  TRY_INFO(cusolverDnSsyevd(handle, kVectors, kLower, N, a, 1, w, work, kRoom, info));
  TRY_INFO(cusolverDnSsyevd(handle, kVectors, kLower, N, a, LD, w, work, 0, info));
  TRY_INFO(cusolverDnSsyevd(handle, kVectors, kLower, 0, a, LD, w, work, kRoom, info));
  TRY_INFO(cusolverDnSgesvd(handle, 'A', 'A', N, M, a, LD, w, b, LD, c, LD, work, kRoom, nullptr, info));
  TRY_INFO(cusolverDnSgesvd(handle, 'X', 'A', M, N, a, LD, w, b, LD, c, LD, work, kRoom, nullptr, info));
  TRY_INFO(cusolverDnSgesvd(handle, 'O', 'O', M, N, a, LD, w, b, LD, c, LD, work, kRoom, nullptr, info));
  TRY_INFO(cusolverDnSgesvd(handle, 'A', 'A', M, N, a, LD, w, b, N, c, LD, work, kRoom, nullptr, info));
  TRY_INFO(cusolverDnSgesvd(handle, 'N', 'N', M, N, a, LD, w, nullptr, 1, nullptr, 1, work, kRoom, nullptr, info));
  TRY_INFO(cusolverDnSgesvdj(handle, kNoVectors, 0, M, N, a, LD, w, b, 1, c, 1, work, kRoom, info, gesvdj));
  TRY_INFO(cusolverDnSgesvdjBatched(handle, kVectors, 33, 1, a, 33, w, b, 33, c, 1, work, kRoom, info, gesvdj, 1));
  TRY_INFO(cusolverDnXpotrs(handle, params, kLower, N, 1, T, a, LD, CUDA_R_64F, b, LD, info));
  TRY_INFO(cusolverDnXpotrs(handle, params, kLower, N, 1, CUDA_R_16F, a, LD, CUDA_R_16F, b, LD, info));
  TRY_INFO(cusolverDnXpotrs(handle, nullptr, kLower, N, 1, T, a, LD, T, b, LD, info));
  TRY(cusolverDnSgesvd_bufferSize(handle, N, M, &lwork));
}

void settings_and_streams() {
  constexpr cudaDataType T = CUDA_R_32F;
  constexpr int kRoom = 1 << 22;
  cudaStream_t stream, got;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  TRY(cusolverDnSetStream(handle, stream));
  TRY(cusolverDnGetStream(handle, &got));
  show("same stream", 0, got == stream);
  cusolverDeterministicMode_t determinism;
  cusolverMathMode_t math;
  show("determinism", cusolverDnGetDeterministicMode(handle, &determinism), determinism);
  TRY(cusolverDnSetDeterministicMode(handle, CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS));
  show("math", cusolverDnGetMathMode(handle, &math), math);
  TRY(cusolverDnSetMathMode(handle, CUSOLVER_DEFAULT_MATH));
  TRY(cusolverDnSetAdvOptions(params, CUSOLVERDN_GETRF, CUSOLVER_ALG_0));
  TRY(cusolverDnXsyevjSetTolerance(syevj, 1e-7));
  TRY(cusolverDnXsyevjSetMaxSweeps(syevj, 50));
  TRY(cusolverDnXsyevjSetSortEig(syevj, 1));
  TRY(cusolverDnXgesvdjSetTolerance(gesvdj, 1e-7));
  TRY(cusolverDnXgesvdjSetMaxSweeps(gesvdj, 50));
  TRY(cusolverDnXgesvdjSetSortEig(gesvdj, 1));
  int number;
  TRY(cusolverGetVersion(&number));
  show("major version", cusolverGetProperty(MAJOR_VERSION, &number), number);

  const Array a(T, definite(2, 1)), b(T, general(M, 2)), c(T, general(M, 3)), w(T, M, 1);
  const Array pivots(CUDA_R_32I, N, 1), info(CUDA_R_32I, 1, 1);
  const Workspace work(kRoom * 4);
  const auto factor = [&] { return cusolverDnSpotrf(handle, kLower, N, a, LD, work, kRoom, info); };
  show("replayed", replay(stream, 1, factor), a);
  const auto timing = [&](const char* what, const std::function<int()>& call) { show_timing(what, stream, call); };
  timing("potrs", [&] { return cusolverDnSpotrs(handle, kLower, N, 1, a, LD, b, LD, info); });
  timing("potri", [&] { return cusolverDnSpotri(handle, kLower, N, a, LD, work, kRoom, info); });
  timing("potrf", factor);
  timing("getrf", [&] { return cusolverDnSgetrf(handle, N, N, c, LD, work, pivots, info); });
  timing("getrs", [&] { return cusolverDnSgetrs(handle, CUBLAS_OP_N, N, 1, c, LD, pivots, b, LD, info); });
  timing("geqrf", [&] { return cusolverDnSgeqrf(handle, M, N, c, LD, w, work, kRoom, info); });
  timing("ormqr", [&] {
    return cusolverDnSormqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_N, M, 1, N, c, LD, w, b, LD, work, kRoom, info);
  });
  timing("orgqr", [&] { return cusolverDnSorgqr(handle, M, N, N, c, LD, w, work, kRoom, info); });
  timing("syevjBatched",
         [&] { return cusolverDnSsyevjBatched(handle, kVectors, kLower, N, c, LD, w, work, kRoom, info, syevj, 1); });
  const Array u(T, general(M, 4));
  timing("gesvdjBatched", [&] {
    return cusolverDnSgesvdjBatched(handle, kVectors, M, N, c, LD, w, u, LD, b, LD, work, kRoom, info, gesvdj, 1);
  });
  std::vector<char> host(kRoom);
  timing("XsyevBatched", [&] {
    return cusolverDnXsyevBatched(handle, params, kVectors, kLower, N, T, u, LD, T, w, T, work, kRoom * 4, host.data(),
                                  kRoom, info, 1);
  });
  timing("syevd", [&] { return cusolverDnSsyevd(handle, kVectors, kLower, N, u, LD, w, work, kRoom, info); });
  timing("syevj", [&] { return cusolverDnSsyevj(handle, kVectors, kLower, N, u, LD, w, work, kRoom, info, syevj); });
  timing("gesvd",
         [&] { return cusolverDnSgesvd(handle, 'N', 'N', M, N, u, LD, w, c, LD, b, LD, work, kRoom, nullptr, info); });
  timing("gesvdj", [&] {
    return cusolverDnSgesvdj(handle, kVectors, 0, M, N, u, LD, w, c, LD, b, LD, work, kRoom, info, gesvdj);
  });
  const auto waiting = [&](const char* what, const std::function<int()>& call) { show_waiting(what, stream, call); };
  const Array metric(T, definite(1, 5));
  waiting("sygvd", [&] {
    return cusolverDnSsygvd(handle, CUSOLVER_EIG_TYPE_1, kVectors, kLower, N, c, LD, metric, LD, w, work, kRoom, info);
  });
  waiting("gesvda", [&] {
    return cusolverDnSgesvdaStridedBatched(handle, kVectors, N, N, N, a, LD, 0, w, 0, c, LD, 0, b, LD, 0, work, kRoom,
                                           info, nullptr, 1);
  });
  waiting("Xtrtri", [&] {
    return cusolverDnXtrtri(handle, kLower, CUBLAS_DIAG_NON_UNIT, N, T, metric, LD, work, kRoom * 4, host.data(), kRoom,
                            info);
  });
  waiting("a handle's life", [] {
    cusolverDnHandle_t other;
    cusolverDnCreate(&other);
    return cusolverDnDestroy(other);
  });
  cusolverDnSetStream(handle, nullptr);
  cudaStreamDestroy(stream);
}

}  // namespace

int main() {
  TRY(cusolverDnCreate(&handle));
  TRY(cusolverDnCreateParams(&params));
  TRY(cusolverDnCreateSyevjInfo(&syevj));
  TRY(cusolverDnCreateGesvdjInfo(&gesvdj));
  routines<0>();
  routines<1>();
  routines<2>();
  routines<3>();
  errors();
  settings_and_streams();
  TRY(cusolverDnDestroyGesvdjInfo(gesvdj));
  TRY(cusolverDnDestroySyevjInfo(syevj));
  TRY(cusolverDnDestroyParams(params));
  TRY(cusolverDnDestroy(handle));
}
