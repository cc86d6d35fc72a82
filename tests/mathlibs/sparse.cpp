// flags: -lcusparse
// cuSPARSE's generic API in every format and type, its conversions, and its error statuses.
#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include <cstring>
#include <memory>

#include "arrays.h"

namespace {

constexpr auto kN = CUSPARSE_OPERATION_NON_TRANSPOSE, kT = CUSPARSE_OPERATION_TRANSPOSE;
constexpr auto kH = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr auto kCsr = CUSPARSE_FORMAT_CSR, kCsc = CUSPARSE_FORMAT_CSC, kCoo = CUSPARSE_FORMAT_COO;
constexpr auto kRows = CUSPARSE_ORDER_ROW, kColumns = CUSPARSE_ORDER_COL;
constexpr auto kZero = CUSPARSE_INDEX_BASE_ZERO, kOne = CUSPARSE_INDEX_BASE_ONE;
constexpr auto k32 = CUSPARSE_INDEX_32I, k64 = CUSPARSE_INDEX_64I;
constexpr cudaDataType F = CUDA_R_32F, INT = CUDA_R_32I;
constexpr cudaDataType kTypes[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};

cusparseHandle_t handle;
size_t size;

struct Style {
  cusparseFormat_t format = kCsr;
  cusparseIndexType_t index = k32;
  cusparseIndexBase_t base = kZero;
};
constexpr Style kStyles[] = {
    {kCsr, k32, kZero}, {kCsr, k64, kOne}, {kCsc, k32, kOne}, {kCoo, k32, kOne}, {kCoo, k64, kZero}};

// About half full, with a large diagonal.
struct Sparse {
  Sparse(cudaDataType type, int rows, int columns, Style style = {}, unsigned seed = 1, int batches = 1)
      : style(style) {
    const Values pattern = noise(rows * columns, seed);
    const bool by_column = style.format == kCsc;
    Values starts = {double(style.base)}, majors, minors, entries;
    for (int i = 0; i < (by_column ? columns : rows); ++i) {
      for (int j = 0; j < (by_column ? rows : columns); ++j) {
        const Complex value = pattern[by_column ? j * columns + i : i * columns + j];
        if (i != j && value.imag() < 1) continue;
        majors.emplace_back(i + style.base);
        minors.emplace_back(j + style.base);
        entries.push_back(i == j ? value + 9.0 : value);
      }
      starts.emplace_back(double(minors.size() + style.base));
    }
    nnz = int(entries.size());
    const auto repeat = [&](Values once, double scale) {
      Values all;
      for (int batch = 0; batch < batches; ++batch) {
        for (const Complex& value : once) all.push_back(value * (1 + scale * batch));
      }
      return all;
    };
    const cudaDataType index = style.index == k32 ? INT : CUDA_R_64I;
    major = std::make_unique<Array>(index, repeat(style.format == kCoo ? majors : starts, 0));
    minor = std::make_unique<Array>(index, repeat(minors, 0));
    values = std::make_unique<Array>(type, repeat(entries, 1));
    const auto create = by_column ? cusparseCreateCsc : cusparseCreateCsr;
    if (style.format == kCoo) {
      cusparseCreateCoo(&it, rows, columns, nnz, *major, *minor, *values, style.index, style.base, type);
    } else {
      create(&it, rows, columns, nnz, *major, *minor, *values, style.index, style.index, style.base, type);
    }
  }
  ~Sparse() { cusparseDestroySpMat(it); }

  // Gives the matrix new arrays for the number of entries that a call has found.
  void resize() {
    int64_t rows, columns, count;
    cusparseSpMatGetSize(it, &rows, &columns, &count);
    if (style.format == kCoo) major = std::make_unique<Array>(major->type, count, 1);
    minor = std::make_unique<Array>(minor->type, count, 1);
    values = std::make_unique<Array>(values->type, count, 1);
    const auto set = style.format == kCsr ? cusparseCsrSetPointers : cusparseCscSetPointers;
    (style.format == kCoo ? cusparseCooSetPointers : set)(it, *major, *minor, *values);
  }

  Style style;
  int nnz;
  std::unique_ptr<Array> major, minor, values;
  cusparseSpMatDescr_t it;
};

void print(const Sparse& matrix) {
  ::print(*matrix.major);
  ::print(*matrix.minor);
  ::print(*matrix.values);
}

struct Vector : Array {
  Vector(cudaDataType type, int count, unsigned seed) : Array(type, count, seed) {
    cusparseCreateDnVec(&it, count, data, type);
  }
  ~Vector() { cusparseDestroyDnVec(it); }
  cusparseDnVecDescr_t it;
};

struct Dense : Array {
  static constexpr int kLeading = 8, kStride = kLeading * kLeading;
  Dense(cudaDataType type, int rows, int columns, cusparseOrder_t order, unsigned seed)
      : Array(type, 2 * kStride, seed) {
    cusparseCreateDnMat(&it, rows, columns, kLeading, data, type, order);
  }
  ~Dense() { cusparseDestroyDnMat(it); }
  cusparseDnMatDescr_t it;
};

struct Scalars {
  explicit Scalars(cudaDataType type, Complex second = {-3, 2}) : bytes(encode(type, {{2, 1}, second})) {}
  std::vector<char> bytes;
  const void* alpha = bytes.data();
  const void* beta = bytes.data() + bytes.size() / 2;
};

int spmv(cusparseOperation_t op, const Sparse& a, const Vector& x, const Vector& y, cudaDataType compute) {
  const Scalars s(compute);
  constexpr auto kAlg = CUSPARSE_SPMV_ALG_DEFAULT;
  if (const int status = cusparseSpMV_bufferSize(handle, op, s.alpha, a.it, x.it, s.beta, y.it, compute, kAlg, &size))
    return status;
  const Workspace buffer(size);
  cusparseSpMV_preprocess(handle, op, s.alpha, a.it, x.it, s.beta, y.it, compute, kAlg, buffer);
  return cusparseSpMV(handle, op, s.alpha, a.it, x.it, s.beta, y.it, compute, kAlg, buffer);
}

int spmm(cusparseOperation_t op_a, cusparseOperation_t op_b, const Sparse& a, const Dense& b, const Dense& c,
         cudaDataType compute) {
  const Scalars s(compute);
  constexpr auto kAlg = CUSPARSE_SPMM_ALG_DEFAULT;
  if (const int status =
          cusparseSpMM_bufferSize(handle, op_a, op_b, s.alpha, a.it, b.it, s.beta, c.it, compute, kAlg, &size))
    return status;
  const Workspace buffer(size);
  cusparseSpMM_preprocess(handle, op_a, op_b, s.alpha, a.it, b.it, s.beta, c.it, compute, kAlg, buffer);
  return cusparseSpMM(handle, op_a, op_b, s.alpha, a.it, b.it, s.beta, c.it, compute, kAlg, buffer);
}

int sddmm(cusparseOperation_t op, const Dense& a, const Dense& b, const Sparse& c) {
  const Scalars s(a.type);
  constexpr auto kAlg = CUSPARSE_SDDMM_ALG_DEFAULT;
  if (const int status =
          cusparseSDDMM_bufferSize(handle, op, op, s.alpha, a.it, b.it, s.beta, c.it, a.type, kAlg, &size))
    return status;
  const Workspace buffer(size);
  cusparseSDDMM_preprocess(handle, op, op, s.alpha, a.it, b.it, s.beta, c.it, a.type, kAlg, buffer);
  return cusparseSDDMM(handle, op, op, s.alpha, a.it, b.it, s.beta, c.it, a.type, kAlg, buffer);
}

int spsv(cusparseOperation_t op, const Sparse& a, const Vector& x, const Vector& y, bool analyse = true) {
  const Scalars s(x.type);
  constexpr auto kAlg = CUSPARSE_SPSV_ALG_DEFAULT;
  cusparseSpSVDescr_t plan;
  cusparseSpSV_createDescr(&plan);
  int status = cusparseSpSV_bufferSize(handle, op, s.alpha, a.it, x.it, y.it, x.type, kAlg, plan, &size);
  const Workspace buffer(size);
  if (status == 0 && analyse)
    status = cusparseSpSV_analysis(handle, op, s.alpha, a.it, x.it, y.it, x.type, kAlg, plan, buffer);
  if (status == 0) status = cusparseSpSV_solve(handle, op, s.alpha, a.it, x.it, y.it, x.type, kAlg, plan);
  cusparseSpSV_destroyDescr(plan);
  return status;
}

int spsm(cusparseOperation_t op_a, cusparseOperation_t op_b, const Sparse& a, const Dense& b, const Dense& c) {
  const Scalars s(b.type);
  constexpr auto kAlg = CUSPARSE_SPSM_ALG_DEFAULT;
  cusparseSpSMDescr_t plan;
  cusparseSpSM_createDescr(&plan);
  int status = cusparseSpSM_bufferSize(handle, op_a, op_b, s.alpha, a.it, b.it, c.it, b.type, kAlg, plan, &size);
  const Workspace buffer(size);
  if (status == 0)
    status = cusparseSpSM_analysis(handle, op_a, op_b, s.alpha, a.it, b.it, c.it, b.type, kAlg, plan, buffer);
  if (status == 0) status = cusparseSpSM_solve(handle, op_a, op_b, s.alpha, a.it, b.it, c.it, b.type, kAlg, plan);
  cusparseSpSM_destroyDescr(plan);
  return status;
}

int spgemm(cusparseOperation_t op, const Sparse& a, const Sparse& b, Sparse& c, cusparseSpGEMMAlg_t alg) {
  const cudaDataType type = a.values->type;
  const Scalars s(type, 0);
  cusparseSpGEMMDescr_t plan;
  cusparseSpGEMM_createDescr(&plan);
  const auto step = [&](auto function, auto... rest) {
    return function(handle, op, kN, s.alpha, a.it, b.it, s.beta, c.it, type, alg, plan, rest...);
  };
  size_t first = 0, second = 0, third = 0;
  int64_t products = 0;
  int status = step(cusparseSpGEMM_workEstimation, &first, nullptr);
  const Workspace estimate(first);
  if (status == 0) status = step(cusparseSpGEMM_workEstimation, &first, estimate.data);
  if (status == 0 && alg == CUSPARSE_SPGEMM_ALG2) {
    show("products", cusparseSpGEMM_getNumProducts(plan, &products), products);
    step(cusparseSpGEMM_estimateMemory, 0.5F, &third, nullptr, nullptr);
    status = step(cusparseSpGEMM_estimateMemory, 0.5F, &third, Workspace(third).data, &second);
  } else if (status == 0) {
    status = step(cusparseSpGEMM_compute, &second, nullptr);
  }
  const Workspace product(second);
  if (status == 0) status = step(cusparseSpGEMM_compute, &second, product.data);
  if (status == 0) c.resize();
  if (status == 0) status = step(cusparseSpGEMM_copy);
  cusparseSpGEMM_destroyDescr(plan);
  return status;
}

void products(cudaDataType type, Style style) {
  const Sparse a(type, 5, 7, style), square(type, 6, 6, style, 2);
  for (const auto op : {kN, kT, kH}) {
    const int rows = op == kN ? 5 : 7, inner = 12 - rows;
    const Vector x(type, inner, 2), y(type, rows, 3), b(type, 6, 4), solution(type, 6, 5);
    show("SpMV", spmv(op, a, x, y, type), y);
    const Dense c(type, rows, 3, op == kT ? kRows : kColumns, 4), d(type, rows, 3, kRows, 5);
    show("SpMM", spmm(op, kN, a, Dense(type, inner, 3, kColumns, 6), c, type), c);
    show("SpMM by rows", spmm(op, is_complex(type) ? kH : kT, a, Dense(type, 3, inner, kRows, 7), d, type), d);

    auto fill = op == kT ? CUSPARSE_FILL_MODE_UPPER : CUSPARSE_FILL_MODE_LOWER;
    auto diagonal = style.index == k64 ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT;
    cusparseSpMatSetAttribute(square.it, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
    cusparseSpMatSetAttribute(square.it, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal);
    show("SpSV", spsv(op, square, b, solution), solution);
    const Dense solutions(type, 6, 3, kColumns, 8);
    const Dense right(type, op == kT ? 3 : 6, op == kT ? 6 : 3, op == kN ? kRows : kColumns, 9);
    show("SpSM", spsm(op, op == kT ? kT : kN, square, right, solutions), solutions);
  }
  show("SDDMM", sddmm(kN, Dense(type, 5, 3, kRows, 1), Dense(type, 3, 7, kColumns, 2), a), *a.values);
  show("SDDMM of transposes", sddmm(kT, Dense(type, 3, 5, kRows, 1), Dense(type, 7, 3, kRows, 2), a), *a.values);
  for (const auto alg : {CUSPARSE_SPGEMM_DEFAULT, CUSPARSE_SPGEMM_ALG2}) {
    Sparse c(type, 5, 4, style, 4);
    const int status = spgemm(kN, Sparse(type, 5, 3, style, 5), Sparse(type, 3, 4, style, 6), c, alg);
    printf("SpGEMM: %d", status);
    if (status == 0) print(c);
    printf("\n");
  }
}

void dense_conversions(cudaDataType type, Style style) {
  const Sparse a(type, 5, 7, style);
  const Dense dense(type, 5, 7, style.base == kOne ? kRows : kColumns, 1);
  cusparseSparseToDense_bufferSize(handle, a.it, dense.it, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &size);
  show("SparseToDense",
       cusparseSparseToDense(handle, a.it, dense.it, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, Workspace(size)), dense);
  Sparse b(type, 5, 7, style, 9);
  constexpr auto kAlg = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
  cusparseDenseToSparse_bufferSize(handle, dense.it, b.it, kAlg, &size);
  const Workspace buffer(size);
  const int analysed = cusparseDenseToSparse_analysis(handle, dense.it, b.it, kAlg, buffer);
  if (style.format != kCoo) show("offsets", analysed, *b.major);
  b.resize();
  printf("DenseToSparse: %d", cusparseDenseToSparse_convert(handle, dense.it, b.it, kAlg, buffer));
  print(b);
  printf("\n");
}

void mixed_types_and_batches() {
  constexpr cudaDataType H = CUDA_R_16F, B = CUDA_R_16BF, I8 = CUDA_R_8I, D = CUDA_R_64F, C = CUDA_C_32F;
  const cudaDataType mixes[][4] = {{H, H, H, F},
                                   {H, H, F, F},
                                   {B, B, B, F},
                                   {B, B, F, F},
                                   {I8, I8, INT, INT},
                                   {I8, I8, F, F},
                                   {F, C, C, C},
                                   {F, D, D, D},
                                   {F, F, F, D},
                                   {D, F, F, F},
                                   {H, H, H, H},
                                   {INT, INT, INT, INT},
                                   {CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, C}};
  for (const auto& [of_a, of_x, of_y, compute] : mixes) {
    printf("types %d %d %d %d\n", of_a, of_x, of_y, compute);
    const Sparse a(of_a, 5, 7);
    const Vector y(of_y, 5, 3);
    show("SpMV", spmv(kN, a, Vector(of_x, 7, 2), y, compute), y);
    const Dense c(of_y, 5, 2, kColumns, 4);
    show("SpMM", spmm(kN, kN, a, Dense(of_x, 7, 2, kColumns, 5), c, compute), c);
  }
  for (const auto format : {kCsr, kCoo}) {
    const Sparse a(F, 5, 7, {format}, 1, 2);
    const Dense b(F, 7, 3, kRows, 2), c(F, 5, 3, kRows, 3);
    cusparseDnMatSetStridedBatch(b.it, 2, Dense::kStride);
    cusparseDnMatSetStridedBatch(c.it, 2, Dense::kStride);
    show("one A for a batch", spmm(kN, kN, a, b, c, F), c);
    TRY(format == kCsr ? cusparseCsrSetStridedBatch(a.it, 2, 6, a.nnz) : cusparseCooSetStridedBatch(a.it, 2, a.nnz));
    show("a batch of A", spmm(kN, kN, a, b, c, F), c);
    TRY(format == kCsr ? cusparseCsrSetStridedBatch(a.it, 2, 0, 0) : cusparseCooSetStridedBatch(a.it, 2, 0));
    show("the same A throughout", spmm(kN, kN, a, b, c, F), c);
    show("one C for a batch", spmm(kN, kN, a, b, Dense(F, 5, 3, kRows, 2), F));
  }
}

void index_routines() {
  cusparseMatDescr_t description;
  cusparseCreateMatDescr(&description);
  for (const auto base : {kZero, kOne}) {
    const Sparse a(CUDA_C_32F, 5, 7, {kCsr, k32, base});
    const Array rows(INT, a.nnz, 1), starts(INT, 8, 1), values(CUDA_C_32F, a.nnz, 2), offsets(INT, 6, 1);
    for (const auto action : {CUSPARSE_ACTION_SYMBOLIC, CUSPARSE_ACTION_NUMERIC}) {
      const auto convert = [&](auto function, auto last) {
        return function(handle, 5, 7, a.nnz, *a.values, *a.major, *a.minor, values, starts, rows, values.type, action,
                        base, CUSPARSE_CSR2CSC_ALG1, last);
      };
      convert(cusparseCsr2cscEx2_bufferSize, &size);
      show("Csr2cscEx2", convert(cusparseCsr2cscEx2, Workspace(size).data), starts, rows, values);
    }
    show("csr2coo", cusparseXcsr2coo(handle, *a.major, a.nnz, 5, rows, base), rows);
    show("coo2csr", cusparseXcoo2csr(handle, rows, a.nnz, 5, offsets, base), offsets);

    const Vector y(CUDA_R_64F, 9, 1);
    const Array indices(INT, Values{7, 1, 4}), kept(CUDA_R_64F, 3, 2);
    cusparseSpVecDescr_t x;
    cusparseCreateSpVec(&x, 9, 3, indices, kept, k32, base, kept.type);
    const Vector other(CUDA_R_64F, 9, 3);
    show("Gather", cusparseGather(handle, y.it, x), kept);
    show("Scatter", cusparseScatter(handle, x, other.it), other);
    cusparseDestroySpVec(x);
  }
  const Array rows(INT, Values{2, 0, 1, 0, 2, 1}), columns(INT, Values{1, 2, 2, 0, 0, 1}), order(INT, 6, 1);
  show("identity", cusparseCreateIdentityPermutation(handle, 6, order), order);
  cusparseXcoosort_bufferSizeExt(handle, 3, 3, 6, rows, columns, &size);
  show("coosortByRow", cusparseXcoosortByRow(handle, 3, 3, 6, rows, columns, order, Workspace(size)), rows, columns,
       order);
  show("coosortByColumn", cusparseXcoosortByColumn(handle, 3, 3, 6, rows, columns, order, Workspace(size)), rows,
       columns, order);
  const Array starts(INT, Values{0, 3, 3, 6}), first(INT, Values{2, 0, 1, 1, 2, 0}),
      second(INT, Values{1, 2, 0, 2, 1, 0});
  cusparseXcsrsort_bufferSizeExt(handle, 3, 3, 6, starts, first, &size);
  show("csrsort", cusparseXcsrsort(handle, 3, 3, 6, description, starts, first, order, Workspace(size)), first, order);
  cusparseXcscsort_bufferSizeExt(handle, 3, 3, 6, starts, second, &size);
  show("cscsort", cusparseXcscsort(handle, 3, 3, 6, description, starts, second, order, Workspace(size)), second,
       order);

  csrilu02Info_t info;
  const auto factor = [&](auto buffer_size, auto analysis, auto ilu, const Sparse& a) {
    int bytes, pivot = 77;
    constexpr auto kPolicy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
    cusparseCreateCsrilu02Info(&info);
    buffer_size(handle, 6, a.nnz, description, *a.values, *a.major, *a.minor, info, &bytes);
    const Workspace buffer(bytes);
    analysis(handle, 6, a.nnz, description, *a.values, *a.major, *a.minor, info, kPolicy, buffer);
    const int status = ilu(handle, 6, a.nnz, description, *a.values, *a.major, *a.minor, info, kPolicy, buffer);
    const int singular = cusparseXcsrilu02_zeroPivot(handle, info, &pivot);
    if (singular == 0) show("csrilu02", status, *a.values);
    show("zeroPivot", singular, pivot);
    cusparseDestroyCsrilu02Info(info);
  };
  factor(cusparseScsrilu02_bufferSize, cusparseScsrilu02_analysis, cusparseScsrilu02, Sparse(F, 6, 6));
  factor(cusparseDcsrilu02_bufferSize, cusparseDcsrilu02_analysis, cusparseDcsrilu02, Sparse(CUDA_R_64F, 6, 6));
  cusparseSetMatIndexBase(description, kOne);
  factor(cusparseCcsrilu02_bufferSize, cusparseCcsrilu02_analysis, cusparseCcsrilu02,
         Sparse(CUDA_C_32F, 6, 6, {kCsr, k32, kOne}));
  const Sparse zeros(CUDA_C_64F, 6, 6, {kCsr, k32, kOne});
  cudaMemset(*zeros.values, 0, zeros.values->bytes);
  factor(cusparseZcsrilu02_bufferSize, cusparseZcsrilu02_analysis, cusparseZcsrilu02, zeros);

  TRY(cusparseSetMatType(description, CUSPARSE_MATRIX_TYPE_TRIANGULAR));
  TRY(cusparseSetMatFillMode(description, CUSPARSE_FILL_MODE_UPPER));
  TRY(cusparseSetMatDiagType(description, CUSPARSE_DIAG_TYPE_UNIT));
  TRY(cusparseSetMatIndexBase(description, cusparseIndexBase_t(2)));
  show("description", 0, cusparseGetMatType(description), cusparseGetMatFillMode(description),
       cusparseGetMatDiagType(description), cusparseGetMatIndexBase(description));
  TRY(cusparseDestroyMatDescr(description));
}

void descriptors() {
  const Sparse csr(F, 5, 7, {kCsr, k64, kOne}), csc(F, 5, 7, {kCsc}), coo(F, 5, 7, {kCoo});
  int64_t a = 0, b = 0, c = 0;
  void *p = nullptr, *q = nullptr, *r = nullptr;
  const void *cp = nullptr, *cq = nullptr, *cr = nullptr;
  cusparseIndexType_t index = k32, second = k32;
  cusparseIndexBase_t base = kZero;
  cudaDataType type = F;
  cusparseFormat_t format;
  cusparseOrder_t order;
  int count = 0;
  show("CsrGet", cusparseCsrGet(csr.it, &a, &b, &c, &p, &q, &r, &index, &second, &base, &type), a, b, c, index, second,
       base, type);
  show("pointers", 0, p == csr.major->data, q == csr.minor->data, r == csr.values->data);
  show("CscGet", cusparseConstCscGet(csc.it, &a, &b, &c, &cp, &cq, &cr, &index, &second, &base, &type), a, b, c, index,
       base);
  show("CooGet", cusparseCooGet(coo.it, &a, &b, &c, &p, &q, &r, &index, &base, &type), a, b, c, index, base);
  TRY(cusparseCooGet(csr.it, &a, &b, &c, &p, &q, &r, &index, &base, &type));
  TRY(cusparseCsrSetPointers(coo.it, *coo.major, *coo.minor, *coo.values));
  show("format", cusparseSpMatGetFormat(csc.it, &format), format);
  show("base", cusparseSpMatGetIndexBase(csr.it, &base), base);
  show("batches", cusparseSpMatGetStridedBatch(csr.it, &count), count);
  show("fill mode", cusparseSpMatGetAttribute(csr.it, CUSPARSE_SPMAT_FILL_MODE, &count, sizeof count), count);
  TRY(cusparseSpMatGetAttribute(csr.it, CUSPARSE_SPMAT_DIAG_TYPE, &count, 1));
  const Dense dense(F, 5, 7, kRows, 1);
  const Vector vector(F, 4, 1);
  show("DnMatGet", cusparseDnMatGet(dense.it, &a, &b, &c, &p, &type, &order), a, b, c, type, order);
  show("dense batches", cusparseDnMatGetStridedBatch(dense.it, &count, &a), count, a);
  show("DnVecGet", cusparseDnVecGet(vector.it, &a, &p, &type), a, type);
  cusparseSpVecDescr_t x;
  cusparseCreateSpVec(&x, 9, 3, *coo.minor, vector, k32, kOne, F);
  show("SpVecGet", cusparseSpVecGet(x, &a, &b, &p, &q, &index, &base, &type), a, b, index, base, type);
  show("SpVec base", cusparseSpVecGetIndexBase(x, &base), base);
  const auto round_trip = [&](auto set, auto get, auto descriptor) {
    const int status = set(descriptor, csc.values->data) + get(descriptor, &p);
    show("values", status, p == csc.values->data);
  };
  round_trip(cusparseSpVecSetValues, cusparseSpVecGetValues, x);
  round_trip(cusparseDnVecSetValues, cusparseDnVecGetValues, vector.it);
  round_trip(cusparseDnMatSetValues, cusparseDnMatGetValues, dense.it);
  round_trip(cusparseSpMatSetValues, cusparseSpMatGetValues, csr.it);
  cusparseDestroySpVec(x);

  cusparseSpMatDescr_t made;
  cusparseDnMatDescr_t made_dense;
  cusparseDnVecDescr_t made_vector;
  TRY(cusparseCreateCsr(&made, -1, 2, 1, p, p, p, k32, k32, kZero, F));
  TRY(cusparseCreateCsr(&made, 2, 2, 5, p, p, p, k32, k32, kZero, F));
  TRY(cusparseCreateCsr(&made, 2, 2, 1, p, nullptr, p, k32, k32, kZero, F));
  TRY(cusparseCreateCsr(&made, 2, 2, 0, nullptr, nullptr, nullptr, k32, k32, kZero, F));
  TRY(cusparseCreateCsr(&made, 2, 2, 1, p, p, p, k64, k32, kZero, F));
  TRY(cusparseCreateCsr(&made, 2, 2, 1, p, p, p, k32, k32, cusparseIndexBase_t(2), F));
  TRY(cusparseCreateCoo(&made, 2, 2, 1, p, p, p, cusparseIndexType_t(7), kZero, F));
  TRY(cusparseCreateDnMat(&made_dense, 4, 2, 3, p, F, kColumns));
  TRY(cusparseCreateDnMat(&made_dense, 4, 2, 4, nullptr, F, kColumns));
  TRY(cusparseCreateDnMat(&made_dense, 4, 2, 4, p, F, cusparseOrder_t(0)));
  TRY(cusparseCreateDnVec(&made_vector, -1, p, F));
  TRY(cusparseCreateDnVec(&made_vector, 3, nullptr, F));
  TRY(cusparseCreateSpVec(&x, 2, 3, p, p, k32, kZero, F));
  TRY(cusparseDnMatSetStridedBatch(dense.it, 0, 64));
  TRY(cusparseDestroySpMat(nullptr));
  TRY(cusparseDestroyDnVec(nullptr));
}

void streams_and_errors() {
  const Sparse a(F, 6, 6), wide(F, 5, 7);
  const Vector x(F, 6, 1), y(F, 6, 2);
  const Dense b(F, 6, 6, kColumns, 1), c(F, 6, 6, kColumns, 2);
  Sparse product(F, 6, 6);
  TRY(spmv(kN, wide, x, y, F));
  TRY(spmv(cusparseOperation_t(5), a, x, y, F));
  TRY(spmm(kN, kN, wide, b, c, F));
  TRY(spsv(kN, wide, x, y));
  TRY(spsv(kN, a, x, y, false));
  TRY(spgemm(kT, a, a, product, CUSPARSE_SPGEMM_DEFAULT));
  TRY(spgemm(kN, a, wide, product, CUSPARSE_SPGEMM_DEFAULT));
  const Sparse triangular(F, 6, 6);
  auto fill = CUSPARSE_FILL_MODE_UPPER;
  cusparseSpMatSetAttribute(triangular.it, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
  TRY(spmm(kN, kN, triangular, b, c, F));
  show("SpMV with a fill mode", spmv(kN, triangular, x, y, F), y);
  const Scalars s(F);
  const Workspace buffer(1 << 20), analysis(1 << 20);
  constexpr auto kAlg = CUSPARSE_SPMV_ALG_DEFAULT;
  TRY(cusparseSpMV(nullptr, kN, s.alpha, a.it, x.it, s.beta, y.it, F, kAlg, buffer));
  TRY(cusparseSpMV(handle, kN, nullptr, a.it, x.it, s.beta, y.it, F, kAlg, buffer));
  TRY(cusparseSpMV(handle, kN, s.alpha, nullptr, x.it, s.beta, y.it, F, kAlg, buffer));
  TRY(cusparseSpMV(handle, kN, s.alpha, a.it, x.it, s.beta, y.it, F, CUSPARSE_SPMV_COO_ALG1, buffer));
  TRY(cusparseSpMV(handle, kN, s.alpha, a.it, x.it, s.beta, y.it, F, kAlg, nullptr));
  TRY(cusparseSetPointerMode(handle, cusparsePointerMode_t(3)));
  for (int status = 0; status <= 12; ++status) {
    printf("%s: %s\n", cusparseGetErrorName(cusparseStatus_t(status)),
           cusparseGetErrorString(cusparseStatus_t(status)));
  }
  int number;
  TRY(cusparseGetVersion(handle, &number));
  show("major version", cusparseGetProperty(MAJOR_VERSION, &number), number);

  cudaStream_t stream, got;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  TRY(cusparseSetStream(handle, stream));
  TRY(cusparseGetStream(handle, &got));
  cusparsePointerMode_t mode;
  TRY(cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE));
  show("mode", cusparseGetPointerMode(handle, &mode), mode, got == stream);
  const Array alpha(F, Values{2}), beta(F, Values{1});
  const Sparse fresh(F, 6, 6);
  const auto multiply = [&] { return cusparseSpMV(handle, kN, alpha, fresh.it, x.it, beta, y.it, F, kAlg, buffer); };
  show_timing("SpMV", stream, multiply);
  show("replayed", replay(stream, 3, multiply), y);
  cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST);
  const auto timing = [&](const char* what, const std::function<int()>& call) { show_timing(what, stream, call); };
  timing("SpMM", [&] {
    return cusparseSpMM(handle, kN, kN, s.alpha, a.it, b.it, s.beta, c.it, F, CUSPARSE_SPMM_ALG_DEFAULT, buffer);
  });
  cusparseSpSVDescr_t plan;
  cusparseSpSV_createDescr(&plan);
  const auto step = [&](auto function, auto... rest) {
    return function(handle, kN, s.alpha, a.it, x.it, y.it, F, CUSPARSE_SPSV_ALG_DEFAULT, plan, rest...);
  };
  step(cusparseSpSV_bufferSize, &size);
  step(cusparseSpSV_analysis, analysis.data);
  timing("SpSV_solve", [&] { return step(cusparseSpSV_solve); });
  Values scaled = a.values->read();
  for (Complex& value : scaled) value *= 2;
  cudaMemcpy(*a.values, Array(F, scaled), a.values->bytes, cudaMemcpyDeviceToDevice);
  cudaDeviceSynchronize();
  show("solved with the values that were analysed", step(cusparseSpSV_solve), y);
  show("updated",
       cusparseSpSV_updateMatrix(handle, plan, *a.values, CUSPARSE_SPSV_UPDATE_GENERAL) + step(cusparseSpSV_solve), y);
  cusparseSpSV_destroyDescr(plan);
  timing("SparseToDense",
         [&] { return cusparseSparseToDense(handle, a.it, c.it, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, buffer); });
  const Array starts(INT, 7, 1), rows(INT, a.nnz, 1);
  timing("Csr2cscEx2", [&] {
    return cusparseCsr2cscEx2(handle, 6, 6, a.nnz, *a.values, *a.major, *a.minor, c, starts, rows, F,
                              CUSPARSE_ACTION_NUMERIC, kZero, CUSPARSE_CSR2CSC_ALG1, buffer);
  });
  timing("csr2coo", [&] { return cusparseXcsr2coo(handle, *a.major, a.nnz, 6, rows, kZero); });
  const auto waiting = [&](const char* what, const std::function<int()>& call) { show_waiting(what, stream, call); };
  const Array order(INT, a.nnz, 1);
  waiting("coosortByRow", [&] { return cusparseXcoosortByRow(handle, 6, 6, a.nnz, rows, *a.minor, order, buffer); });
  waiting("DenseToSparse_analysis", [&] {
    return cusparseDenseToSparse_analysis(handle, b.it, product.it, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, buffer);
  });
  cusparseSpSV_createDescr(&plan);
  step(cusparseSpSV_bufferSize, &size);
  waiting("SpSV_analysis", [&] { return step(cusparseSpSV_analysis, analysis.data); });
  cusparseSpSV_destroyDescr(plan);
  waiting("a handle's life", [] {
    cusparseHandle_t other;
    cusparseCreate(&other);
    return cusparseDestroy(other);
  });
  cusparseSetStream(handle, nullptr);
  cudaStreamDestroy(stream);
}

}  // namespace

int main() {
  TRY(cusparseCreate(&handle));
  for (const cudaDataType type : kTypes) {
    for (const Style& style : kStyles) {
      printf("type %d, format %d, indices %d from %d\n", type, style.format, style.index, style.base);
      products(type, style);
      dense_conversions(type, style);
    }
  }
  mixed_types_and_batches();
  index_routines();
  descriptors();
  streams_and_errors();
  TRY(cusparseDestroy(handle));
}
