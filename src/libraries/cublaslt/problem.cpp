#include "libraries/cublaslt/problem.h"

#include <fmt/core.h>

#include "device/context.h"

namespace margay::libraries::cublaslt {
namespace {

using D = MatmulDescription;

bool is_fp8(Type type) {
  return type == Type::kE4m3 || type == Type::kE5m2;
}

void support(bool condition, const char* reason_if_not) {
  if (!condition) fail(Code::kNotSupported, reason_if_not);
}

bool has_aligned_columns(const MatrixLayout& matrix, Size bytes) {
  return matrix.leading * static_cast<Size>(size_of(matrix.type)) % bytes == 0;
}

cublas::Matrix as_stored(const MatrixLayout& matrix, void* data) {
  return {matrix.type, data, matrix.by_rows() ? matrix.columns : matrix.rows,
          matrix.by_rows() ? matrix.rows : matrix.columns, matrix.leading};
}

}  // namespace

Layout stored_layout(const MatrixLayout& matrix) {
  if (!matrix.by_rows() && matrix.order != MatrixLayout::Order::kColumns) unsupported("a tiled order of elements");
  if (matrix.plane_offset != 0) unsupported("a planar complex matrix");
  require(matrix.rows >= 0 && matrix.columns >= 0 && matrix.batches >= 0, "a layout has a negative size");
  const Dimension rows = {"ROWS", matrix.rows};
  const Dimension columns = {"COLS", matrix.columns};
  const Dimension adjoining = matrix.by_rows() ? columns : rows;
  if (matrix.leading < adjoining.value) {
    fail(Code::kInvalidValue, fmt::format("a layout has LD = {}, which is less than {} = {}", matrix.leading,
                                          adjoining.name, adjoining.value));
  }
  const Layout layout = matrix_of(adjoining, matrix.by_rows() ? rows : columns, {"LD", matrix.leading});
  const Dimension count = {"BATCH_COUNT", matrix.batches};
  if (matrix.through_pointers != 0) return layout.through_pointers(count);
  return matrix.batches == 1 ? layout : layout.strided(count, {"STRIDED_BATCH_OFFSET", matrix.stride});
}

cublas::Temporary read_matrix(Type type, const MatrixLayout& matrix, void* data) {
  if (!matrix.by_rows()) return {type, as_stored(matrix, data)};
  return cublas::transformed(1, Op::kTranspose, cublas::Converted(type, as_stored(matrix, data)));
}

void write_matrix(const MatrixLayout& matrix, void* data, const cublas::Matrix& values) {
  if (matrix.by_rows()) {
    assign(as_stored(matrix, data), cublas::transformed(1, Op::kTranspose, values));
  } else {
    assign(as_stored(matrix, data), values);
  }
}

Problem::Problem(const D* description, const MatrixLayout* a_layout, const MatrixLayout* b_layout,
                 const MatrixLayout* c_layout, const MatrixLayout* d_layout)
    : op(need(description)),
      a(need(a_layout)),
      b(need(b_layout)),
      c(need(c_layout != nullptr ? c_layout : d_layout)),
      d(need(d_layout)),
      compute(cublas::Compute::from(op.compute)),
      m(op.transa == Op::kNone ? a.rows : a.columns),
      n(op.transb == Op::kNone ? b.columns : b.rows),
      k(op.transa == Op::kNone ? a.columns : a.rows) {
  check_shapes();
  check_types();
  check_scales();
  check_epilogue();
}

void Problem::check_shapes() const {
  constexpr int kFull = 2;
  cublas::check_option({0, "TRANSA", op.transa}, 3);
  cublas::check_option({0, "TRANSB", op.transb}, 3);
  cublas::check_option({0, "POINTER_MODE", op.pointer_mode}, 5);
  support(op.transc == Op::kNone, "C cannot be transposed");
  if (op.fill_mode != kFull) unsupported("a fill mode");
  for (const MatrixLayout* matrix : {&a, &b, &c, &d}) {
    stored_layout(*matrix);
    require(matrix->batches == d.batches, "the four layouts must have the same batch count");
  }
  const Size b_rows = op.transb == Op::kNone ? b.rows : b.columns;
  if (b_rows != k || c.rows != m || c.columns != n || d.rows != m || d.columns != n) {
    fail(Code::kInvalidValue, fmt::format("op(A) is {} by {}, op(B) is {} by {}, C is {} by {} and D is {} by {}", m, k,
                                          b_rows, n, c.rows, c.columns, d.rows, d.columns));
  }
}

bool Problem::runs_along_k() const {
  return (op.transa != Op::kNone) != a.by_rows() && (op.transb == Op::kNone) != b.by_rows();
}

void Problem::check_types() const {
  const bool to_int8 = compute.accumulator == Type::kInt32 && a.type == Type::kInt8 && d.type == Type::kInt8;
  support(op.pointer_mode <= 1 || (to_int8 && op.pointer_mode == D::kAlphaVector),
          "that pointer mode is not for these types");
  if (is_fp8(a.type)) {
    check_fp8();
    return;
  }
  support(to_int8 || compute.takes(a.type, d.type), "the types of A and D do not suit the compute type");
  require(b.type == a.type && c.type == d.type, "B must have the type of A, and C that of D");
  const Type scale_type = to_int8 ? Type::kFloat : is_complex(d.type) ? d.type : compute.accumulator;
  support(op.scale_type == scale_type, "the scale type does not suit the compute type");
  if (compute.accumulator != Type::kInt32) return;
  support(has_aligned_columns(a, 4) && has_aligned_columns(b, 4) && has_aligned_columns(d, 4),
          "in a product of integers, leading dimensions must be multiples of 4 bytes");
  support(!to_int8 || d.by_rows() || runs_along_k(), "for a result of int8, A must be transposed and B must not");
}

void Problem::check_fp8() const {
  constexpr unsigned kFirstWithFp8 = 89;
  support(device::current_context().device.card().capability >= kFirstWithFp8, "this device has no fp8");
  support(compute.accumulator == Type::kFloat && !compute.pedantic && op.scale_type == Type::kFloat,
          "fp8 needs CUBLAS_COMPUTE_32F and scales of type float");
  support(is_fp8(b.type) && (a.type == Type::kE4m3 || b.type == Type::kE4m3), "A and B must be fp8, and not both e5m2");
  const bool narrow_c = c.type == Type::kHalf || c.type == Type::kBfloat16;
  const bool suits_inputs = d.type == Type::kE4m3 || (d.type == Type::kE5m2 && a.type != b.type);
  support(is_fp8(d.type) ? narrow_c && suits_inputs : d.type == c.type && (narrow_c || c.type == Type::kFloat),
          "the types of C and D do not suit those of A and B");
  support(runs_along_k(), "for fp8, A must be transposed and B must not");
  for (const MatrixLayout* matrix : {&a, &b, &c, &d}) {
    support(has_aligned_columns(*matrix, 16), "for fp8, leading dimensions must be multiples of 16 bytes");
  }
}

void Problem::check_scales() const {
  for (const int mode : {op.a_scale_mode, op.b_scale_mode}) {
    if (mode != 0 && mode != D::kScaleVector) unsupported("scales for blocks of a matrix");
  }
  if (op.c_scale_mode != 0 || op.d_scale_mode != 0 || op.aux_scale_mode != 0 || op.d_out_scale != nullptr) {
    unsupported("scales for blocks of a matrix");
  }
  require(is_fp8(a.type) || (op.a_scale == nullptr && op.b_scale == nullptr && op.c_scale == nullptr),
          "only a product of fp8 takes scales");
  require(is_fp8(d.type) || (op.d_scale == nullptr && op.d_amax == nullptr), "only a D of fp8 has a scale and an amax");
}

void Problem::check_epilogue() {
  Type usual_bias = d.type == Type::kInt8 ? Type::kFloat : d.type;
  if (is_fp8(a.type)) usual_bias = c.type == Type::kHalf ? Type::kHalf : Type::kBfloat16;
  if (op.bias_type == kDefaultType) op.bias_type = usual_bias;
  if (op.aux_type == kDefaultType) op.aux_type = is_fp8(d.type) ? c.type : d.type;
  if (!op.has(~1U)) return;

  support(d.type != Type::kInt32 && !is_complex(d.type), "these types take no epilogue");
  if (d.type == Type::kInt8 && op.has(D::kAuxiliary)) unsupported("an auxiliary matrix for a result of int8");
  support(!d.by_rows() || !op.has(D::kBias | D::kWritesBias | D::kAuxiliary),
          "this epilogue needs D stored by columns");
  if (op.has(D::kBias | D::kWritesBias)) {
    require(op.bias_type == usual_bias || (is_fp8(a.type) && is_known(op.bias_type)),
            "the bias must have the type of D");
  }
  if (op.has(D::kBiasGradientOfA | D::kBiasGradientOfB)) {
    support(size_of(a.type) > 1, "types of one byte take no gradient of A or B");
    support(op.has(D::kBiasGradientOfA) ? op.transa == Op::kNone : op.transb != Op::kNone,
            "BGRADA needs an A that is not transposed, and BGRADB a B that is");
  }
  if (op.has(D::kAuxiliary)) {
    require(op.aux_leading >= m, "EPILOGUE_AUX_LD is less than the number of rows of D");
    require(!op.has_mask() || op.aux_leading % 128 == 0,
            "for a mask of bits, EPILOGUE_AUX_LD must be a multiple of 128");
  }
}

}  // namespace margay::libraries::cublaslt
