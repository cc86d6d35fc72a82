// Conversions between formats, sorting, and gathering and scattering vectors.
#include <climits>
#include <numeric>

#include "libraries/cusparse/operands.h"

namespace margay::libraries::cusparse {
namespace {

void check_same_matrix(const Sparse& sparse, const Dense& dense) {
  require(sparse.rows == dense.rows && sparse.columns == dense.columns, "the sparse and the dense sizes differ");
  if (sparse.type != dense.type) fail(Code::kNotSupported, "the sparse and the dense values differ in type");
}

template <class From, class To>
void conversion_size(const void* handle, const void* from, const void* to, int /*algorithm*/, std::size_t* size) {
  get<Handle>(handle);
  if constexpr (std::is_same_v<From, SparseMatrix>) {
    check_same_matrix(get<From>(from), get<To>(to));
    need(size) = 0;
  } else {
    check_same_matrix(get<To>(to), get<From>(from));
    need(size) = kBufferBytes;
  }
}

void to_dense(const void* handle, const void* of_a, const void* of_b, int /*algorithm*/, void* /*buffer*/) {
  const Sparse& a = get<SparseMatrix>(of_a);
  const Dense& b = get<DenseMatrix>(of_b);
  check_same_matrix(a, b);
  Job job(get<Handle>(handle).stream);
  const SparseOperand from(job, names_of('A', a.format), a);
  const DenseOperand to(job, "matB", b, Access::kWrite);
  job.allow_trial_run();
  job.submit(0, [=](const Operands& at) {
    const DenseView dense = to.view(at);
    for (Size i = 0; i < b.rows * b.columns; ++i) dense.set(i % b.rows, i / b.rows, 0);
    for (const Element& element : from.read(at)) dense.set(element.row, element.column, element.value);
  });
}

// The analysis counts the entries and writes the offsets, and the conversion writes the rest.
template <bool Analyse>
void to_sparse(const void* handle, const void* of_a, const void* of_b, int /*algorithm*/, void* buffer) {
  const Dense& a = get<DenseMatrix>(of_a);
  const Sparse& b = get<SparseMatrix>(of_b);
  check_same_matrix(b, a);
  Job job(get<Handle>(handle).stream);
  const DenseOperand from(job, "matA", a, Access::kRead);
  const Access major = Analyse && (b.format == Format::kCoo || b.major == nullptr) ? Access::kNone : Access::kWrite;
  const Access rest = Analyse ? Access::kNone : Access::kWrite;
  const SparseOperand to(job, names_of('B', b.format), b, {major, rest, rest});
  declare_buffer(job, "buffer", buffer);
  if (Analyse) job.make_host_wait();
  const auto count = std::make_shared<Size>(0);
  job.submit(0, [=](const Operands& at) {
    const DenseView dense = from.view(at);
    Elements elements;
    for (Size i = 0; i < a.rows * a.columns; ++i) {
      const Size row = b.format == Format::kCsc ? i % a.rows : i / a.columns;
      const Size column = b.format == Format::kCsc ? i / a.rows : i % a.columns;
      if (const Number value = dense.get(row, column); value != 0.0) elements.push_back({row, column, value});
    }
    to.write(at, elements);
    *count = std::ssize(elements);
  });
  if (Analyse) get<SparseMatrix>(of_b).nnz = *count;
}

// The older routines take a matrix as separate arguments, with indices of 32 bits.
Sparse pattern(Format format, Size m, Size n, Size nnz, void* major, void* minor, int base) {
  require(m >= 0 && n >= 0 && nnz >= 0, "a size or nnz is negative");
  require(nnz == 0 || (m > 0 && n > 0), "nnz is not zero, though the matrix is empty");
  check_base(base);
  return {format, m, n, nnz, major, minor, nullptr, IndexType::k32, base};
}

template <bool SizeOnly>
void csr_to_csc(const void* of_handle, int m, int n, int nnz, void* csr_values, void* csr_offsets, void* csr_columns,
                void* csc_values, void* csc_offsets, void* csc_rows, Type type, int with_values, int base,
                int /*algorithm*/, void* buffer) {
  const Handle& handle = get<Handle>(of_handle);
  Sparse csr = pattern(Format::kCsr, m, n, nnz, csr_offsets, csr_columns, base);
  Sparse csc = pattern(Format::kCsc, m, n, nnz, csc_offsets, csc_rows, base);
  require(is_known(type), "valType is not a type that cuSPARSE has");
  if (SizeOnly) {
    need(static_cast<std::size_t*>(buffer)) = kBufferBytes;
    return;
  }
  csr.type = csc.type = type;
  csr.values = csr_values;
  csc.values = csc_values;
  Job job(handle.stream);
  const SparseOperand from(job, {"csrRowPtr", "csrColInd", "csrVal"}, csr,
                           with_values != 0 ? SparseOperand::kRead : SparseOperand::kPattern);
  const SparseOperand to(job, {"cscColPtr", "cscRowInd", "cscVal"}, csc,
                         {Access::kWrite, Access::kWrite, with_values != 0 ? Access::kWrite : Access::kNone});
  declare_buffer(job, "buffer", buffer);
  job.make_host_wait_unless_capturing();
  job.allow_trial_run();
  job.submit(0, [=](const Operands& at) {
    Elements elements = from.read(at);
    sort_by_column(elements);
    to.write(at, elements);
  });
}

template <Format From, Format To>
void convert_rows(const void* handle, void* input, int nnz, int m, void* output, int base) {
  const auto name = [](Format format) { return format == Format::kCsr ? "csrRowPtr" : "cooRowInd"; };
  Job job(get<Handle>(handle).stream);
  const SparseOperand from(job, {name(From)}, pattern(From, m, 1, nnz, input, nullptr, base), {Access::kRead});
  const SparseOperand to(job, {name(To)}, pattern(To, m, 1, nnz, output, nullptr, base), {Access::kWrite});
  job.submit(0, [=](const Operands& at) { to.write(at, from.read(at)); });
}

void identity_permutation(const void* handle, int n, int* p) {
  require(n >= 0, "n is negative");
  Job job(get<Handle>(handle).stream);
  const Operand order = job.writes("p", Type::kInt32, p, vector_of({"n", n}));
  job.submit(0, [=](const Operands& at) { std::iota(at.as<int>(order), at.as<int>(order) + n, 0); });
}

void sort_size(const void* handle, int m, int n, int nnz, void* major, void* minor, std::size_t* size) {
  get<Handle>(handle);
  pattern(Format::kCoo, m, n, nnz, major, minor, 0);
  need(size) = kBufferBytes;
}

// The permutation moves with the indices, as their values.
void sort(const void* handle, ArrayNames names, Sparse matrix, int* permutation, void* buffer, bool by_column) {
  matrix.values = permutation;
  matrix.type = Type::kInt32;
  Job job(get<Handle>(handle).stream);
  const Access major = matrix.format == Format::kCoo ? Access::kUpdate : Access::kRead;
  const SparseOperand operand(job, names, matrix,
                              {major, Access::kUpdate, permutation != nullptr ? Access::kUpdate : Access::kNone});
  declare_buffer(job, "pBuffer", buffer);
  job.make_host_wait_unless_capturing();
  job.submit(0, [=](const Operands& at) {
    Elements elements = operand.read(at);
    (by_column ? sort_by_column : sort_by_row)(elements);
    operand.write(at, elements);
  });
}

template <bool ByColumn>
void sort_coo(const void* handle, int m, int n, int nnz, void* rows, void* columns, int* permutation, void* buffer) {
  // The call takes no base, so either is allowed for.
  const Sparse matrix = pattern(Format::kCoo, Size{m} + 1, Size{n} + 1, nnz, rows, columns, 0);
  sort(handle, {"cooRows", "cooCols", "P"}, matrix, permutation, buffer, ByColumn);
}

template <Format Of>
void sort_compressed(const void* handle, int m, int n, int nnz, const void* description, void* offsets, void* indices,
                     int* permutation, void* buffer) {
  const Sparse matrix = pattern(Of, m, n, nnz, offsets, indices, get<Description>(description).base);
  const ArrayNames names =
      Of == Format::kCsr ? ArrayNames{"csrRowPtr", "csrColInd", "P"} : ArrayNames{"cscColPtr", "cscRowInd", "P"};
  sort(handle, names, matrix, permutation, buffer, Of == Format::kCsc);
}

void exchange(const void* handle, const Sparse& x, const Dense& y, bool gathers) {
  check_same_matrix(x, y);
  Job job(get<Handle>(handle).stream);
  const SparseOperand sparse(job, {"", "vecX's indices", "vecX's values"}, x,
                             {Access::kNone, Access::kRead, gathers ? Access::kWrite : Access::kRead});
  const DenseOperand dense(job, "vecY", y, gathers ? Access::kRead : Access::kUpdate);
  job.allow_trial_run();
  job.submit(0, [=](const Operands& at) {
    const DenseView vector = dense.view(at);
    Elements elements = sparse.read(at);
    for (Element& element : elements) {
      if (gathers) {
        element.value = vector.get(element.row, 0);
      } else {
        vector.set(element.row, 0, element.value);
      }
    }
    sparse.write(at, elements);
  });
}

void gather(const void* handle, const void* y, const void* x) {
  exchange(handle, get<SparseVector>(x), get<DenseVector>(y), true);
}

void scatter(const void* handle, const void* x, const void* y) {
  exchange(handle, get<SparseVector>(x), get<DenseVector>(y), false);
}

}  // namespace

void list_conversions(Table& table) {
  using enum Format;
  table.add<conversion_size<SparseMatrix, DenseMatrix>, "cusparseSparseToDense_bufferSize">();
  table.add<to_dense, "cusparseSparseToDense">();
  table.add<conversion_size<DenseMatrix, SparseMatrix>, "cusparseDenseToSparse_bufferSize">();
  table.add<to_sparse<true>, "cusparseDenseToSparse_analysis">();
  table.add<to_sparse<false>, "cusparseDenseToSparse_convert">();
  table.add<csr_to_csc<true>, "cusparseCsr2cscEx2_bufferSize">();
  table.add<csr_to_csc<false>, "cusparseCsr2cscEx2">();
  table.add<convert_rows<kCoo, kCsr>, "cusparseXcoo2csr">();
  table.add<convert_rows<kCsr, kCoo>, "cusparseXcsr2coo">();
  table.add<identity_permutation, "cusparseCreateIdentityPermutation">();
  table.add<sort_size, "cusparseXcoosort_bufferSizeExt", "cusparseXcsrsort_bufferSizeExt",
            "cusparseXcscsort_bufferSizeExt">();
  table.add<sort_coo<false>, "cusparseXcoosortByRow">();
  table.add<sort_coo<true>, "cusparseXcoosortByColumn">();
  table.add<sort_compressed<kCsr>, "cusparseXcsrsort">();
  table.add<sort_compressed<kCsc>, "cusparseXcscsort">();
  table.add<gather, "cusparseGather">();
  table.add<scatter, "cusparseScatter">();
}

}  // namespace margay::libraries::cusparse
