// Products of a sparse and a dense matrix: SpMV, SpMM and SDDMM.
#include <fmt/core.h>

#include "libraries/cusparse/operands.h"

namespace margay::libraries::cusparse {
namespace {

// Each routine has three calls, which check the same arguments.
enum class Phase : std::uint8_t { kBufferSize, kPreprocess, kCompute };

// The manual's table of types for C = A B.
void check_types(Type a, Type b, Type c, Type compute, bool is_vector) {
  const auto is = [&](Type of_a, Type of_b, Type of_c, Type of_compute) {
    return a == of_a && b == of_b && c == of_c && compute == of_compute;
  };
  using enum Type;
  const bool to_float = (a == kHalf || a == kBfloat16 || a == kInt8) && is(a, a, kFloat, kFloat);
  const bool narrow = (a == kHalf || a == kBfloat16) && is(a, a, a, kFloat);
  const bool narrow_complex = (a == kComplexHalf || a == kComplexBfloat16) && is(a, a, a, kComplexFloat);
  const bool real_matrix = is_complex(b) && real_of(b) == a && size_of(a) >= sizeof(float) && is(a, b, b, b);
  if (to_float || narrow || narrow_complex || real_matrix || is(kInt8, kInt8, kInt32, kInt32)) return;
  if (is_vector && is(kFloat, kDouble, kDouble, kDouble)) return;
  check_uniform({a, b, c, compute});
}

void check_whole(const Sparse& matrix) {
  if (matrix.upper != 0 || matrix.unit != 0)
    fail(Code::kNotSupported, "the matrix has been given a fill mode or a unit diagonal");
}

void check_same_batches(int a, int b, int c) {
  if (a != b || b != c) fail(Code::kInvalidValue, fmt::format("the matrices have {}, {} and {} batches", a, b, c));
}

void accumulate(const Elements& a, const DenseView& b, const DenseView& c, Extent size, Number alpha, Number beta) {
  std::vector<Number> sums;
  for (Size column = 0; column < size.columns; ++column) {
    sums.assign(size.rows, 0);
    for (const Element& element : a) sums[element.row] += times(element.value, b.get(element.column, column));
    for (Size row = 0; row < size.rows; ++row) c.set(row, column, combine(alpha, sums[row], beta, c.get(row, column)));
  }
}

void multiply(Phase step, const Handle& handle, Op op_a, Op op_b, const void* alpha_pointer, const Sparse& a,
              const Dense& b, const void* beta_pointer, const Dense& c, Type compute, void* buffer) {
  const Extent size = {c.rows, c.columns};
  check_product(extent_of(op_a, a), extent_of(op_b, b), size);
  check_types(a.type, b.type, c.type, compute, c.is_vector);
  check_same_batches(a.batches, b.batches, c.batches);
  check_whole(a);
  const bool needs_buffer = c.is_vector && a.format == Format::kCsr && op_a == Op::kNone && a.nnz != 0;
  if (step == Phase::kBufferSize) need(static_cast<std::size_t*>(buffer)) = needs_buffer ? kBufferBytes : 0;
  if (step != Phase::kCompute) return;
  require(buffer != nullptr || !needs_buffer, "externalBuffer is null");

  Job job(handle.stream);
  const Operand alpha = job.scalar("alpha", compute, alpha_pointer, handle.pointer_mode);
  const Operand beta = job.scalar("beta", compute, beta_pointer, handle.pointer_mode);
  const SparseOperand left(job, names_of('A', a.format), a);
  const DenseOperand right(job, b.is_vector ? "vecX" : "matB", b, Access::kRead);
  const DenseOperand result(job, c.is_vector ? "vecY" : "matC", c, Access::kUpdate);
  job.unread_if_zero(result.values(), beta);
  if (needs_buffer) declare_buffer(job, "externalBuffer", buffer);
  job.allow_trial_run();
  job.submit(2.0 * double(a.nnz) * double(c.columns) * c.batches, compute, [=](const Operands& at) {
    for (int batch = 0; batch < c.batches; ++batch) {
      accumulate(left.read(at, op_a, batch), right.view(at, op_b, batch), result.view(at, Op::kNone, batch), size,
                 at.value(alpha), at.value(beta));
    }
  });
}

template <Phase Which>
void spmv(const void* handle, Op op, const void* alpha, const void* a, const void* x, const void* beta, const void* y,
          Type compute, int algorithm, void* buffer) {
  const Sparse& matrix = get<SparseMatrix>(a);
  const bool for_coo = algorithm == 1 || algorithm == 4;  // as cusparseSpMVAlg_t
  const bool for_compressed = algorithm == 2 || algorithm == 3;
  require(algorithm == 0 || (matrix.format == Format::kCoo ? for_coo : for_compressed),
          "alg is not for the matrix's format");
  multiply(Which, get<Handle>(handle), op, Op::kNone, alpha, matrix, get<DenseVector>(x), beta, get<DenseVector>(y),
           compute, buffer);
}

template <Phase Which>
void spmm(const void* handle, Op op_a, Op op_b, const void* alpha, const void* a, const void* b, const void* beta,
          const void* c, Type compute, int /*algorithm*/, void* buffer) {
  multiply(Which, get<Handle>(handle), op_a, op_b, alpha, get<SparseMatrix>(a), get<DenseMatrix>(b), beta,
           get<DenseMatrix>(c), compute, buffer);
}

template <Phase Which>
void sddmm(const void* of_handle, Op op_a, Op op_b, const void* alpha_pointer, const void* of_a, const void* of_b,
           const void* beta_pointer, const void* of_c, Type compute, int /*algorithm*/, void* buffer) {
  const Handle& handle = get<Handle>(of_handle);
  const Dense& a = get<DenseMatrix>(of_a);
  const Dense& b = get<DenseMatrix>(of_b);
  const Sparse& c = get<SparseMatrix>(of_c);
  if (c.format != Format::kCsr) fail(Code::kNotSupported, "matC is not in the CSR format");
  const Size inner = extent_of(op_a, a).columns;
  check_product(extent_of(op_a, a), extent_of(op_b, b), {c.rows, c.columns});
  check_types(a.type, b.type, c.type, compute, false);
  // One A or one B may serve the whole batch.
  check_same_batches(a.batches == 1 ? c.batches : a.batches, b.batches == 1 ? c.batches : b.batches, c.batches);
  if (Which == Phase::kBufferSize) need(static_cast<std::size_t*>(buffer)) = 0;
  if (Which != Phase::kCompute) return;

  Job job(handle.stream);
  const Operand alpha = job.scalar("alpha", compute, alpha_pointer, handle.pointer_mode);
  const Operand beta = job.scalar("beta", compute, beta_pointer, handle.pointer_mode);
  const DenseOperand left(job, "matA", a, Access::kRead);
  const DenseOperand right(job, "matB", b, Access::kRead);
  const SparseOperand result(job, names_of('C', c.format), c, SparseOperand::kNewValues);
  job.unread_if_zero(result.values(), beta);
  job.allow_trial_run();
  job.submit(2.0 * double(c.nnz) * double(inner) * c.batches, compute, [=](const Operands& at) {
    for (int batch = 0; batch < c.batches; ++batch) {
      const DenseView rows = left.view(at, op_a, batch);
      const DenseView columns = right.view(at, op_b, batch);
      Elements elements = result.read(at, Op::kNone, batch);
      for (Element& element : elements) {
        Number sum;
        for (Size k = 0; k < inner; ++k) sum += times(rows.get(element.row, k), columns.get(k, element.column));
        element.value = combine(at.value(alpha), sum, at.value(beta), element.value);
      }
      result.write(at, elements, batch);
    }
  });
}

}  // namespace

void list_products(Table& table) {
  using enum Phase;
  table.add<spmv<kBufferSize>, "cusparseSpMV_bufferSize">();
  table.add<spmv<kPreprocess>, "cusparseSpMV_preprocess">();
  table.add<spmv<kCompute>, "cusparseSpMV">();
  table.add<spmm<kBufferSize>, "cusparseSpMM_bufferSize">();
  table.add<spmm<kPreprocess>, "cusparseSpMM_preprocess">();
  table.add<spmm<kCompute>, "cusparseSpMM">();
  table.add<sddmm<kBufferSize>, "cusparseSDDMM_bufferSize">();
  table.add<sddmm<kPreprocess>, "cusparseSDDMM_preprocess">();
  table.add<sddmm<kCompute>, "cusparseSDDMM">();
}

}  // namespace margay::libraries::cusparse
