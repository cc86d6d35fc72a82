#include "libraries/cublas/arithmetic.h"

#include <algorithm>
#include <cstring>

namespace margay::libraries::cublas {
namespace {

// To the nearest, and to even in a tie, as was measured.
Temporary rounded_to_tf32(const Matrix& matrix) {
  constexpr std::uint32_t kDropped = 0x1fff;
  constexpr std::uint32_t kExponent = 0x7f800000;
  Temporary copy(matrix.type, matrix);
  auto* const words = static_cast<std::uint32_t*>(copy.data);
  const Size count = copy.rows * copy.columns * (is_complex(copy.type) ? 2 : 1);
  for (Size i = 0; i < count; ++i) {
    const std::uint32_t is_odd = (words[i] / (kDropped + 1)) & 1;
    if ((words[i] & kExponent) != kExponent) words[i] = (words[i] + (kDropped / 2) + is_odd) & ~kDropped;
  }
  return copy;
}

}  // namespace

Type blas_type(Type type) {
  const bool wide = size_of(real_of(type)) > (is_integer(type) ? 2 : 4);
  if (is_complex(type)) return wide ? Type::kComplexDouble : Type::kComplexFloat;
  return wide ? Type::kDouble : Type::kFloat;
}

void assign(const Matrix& to, const Matrix& from) {
  if (to.leading == to.rows && from.leading == to.rows) {
    convert(to.type, to.data, from.type, from.data, to.rows * to.columns);
    return;
  }
  for (Size column = 0; column < to.columns; ++column) {
    convert(to.type, to.at(0, column), from.type, from.at(0, column), to.rows);
  }
}

void scale(const Matrix& matrix, Number factor, const decltype(Layout::part)& part) {
  if (factor == 1.0) return;
  for (Size column = 0; column < matrix.columns; ++column) {
    const auto [first, end] = part ? part(column) : std::pair(Size{0}, matrix.rows);
    std::byte* const elements = matrix.at(0, column);
    for (Size row = first; row < end; ++row) {
      store(matrix.type, elements, row, factor == 0.0 ? 0.0 : factor * load(matrix.type, elements, row));
    }
  }
}

Temporary::Temporary(Type of_type, Size of_rows, Size of_columns)
    : Matrix{of_type, nullptr, of_rows, of_columns, std::max<Size>(of_rows, 1)},
      storage_(std::make_unique<std::byte[]>(of_rows * of_columns * size_of(of_type))) {
  data = storage_.get();
}

Temporary::Temporary(Type of_type, const Matrix& copied) : Temporary(of_type, copied.rows, copied.columns) {
  assign(*this, copied);
}

Converted::Converted(Type to_type, const Matrix& original) : Matrix(original), original_(original) {
  if (to_type == original.type) return;
  copy_ = std::make_unique<Temporary>(to_type, original);
  type = to_type;
  data = copy_->data;
  leading = copy_->leading;
}

void Converted::write_back() const {
  if (copy_) assign(original_, *copy_);
}

Temporary gathered(Type type, const void* x, Size count, Size increment) {
  Temporary vector(type, count, 1);
  cpu::call(type, "copy", count, x, increment, vector.data, 1);
  return vector;
}

Temporary transformed(Number factor, Op op, const Matrix& matrix) {
  const bool plain = op == Op::kNone;
  Temporary result(matrix.type, plain ? matrix.rows : matrix.columns, plain ? matrix.columns : matrix.rows);
  if (factor == 0.0) return result;
  cpu::call(matrix.type, "omatcopy", 'C', letter(plain || is_complex(matrix.type) ? op : Op::kTranspose), matrix.rows,
            matrix.columns, Scalar(matrix.type, factor).data(), matrix.data, matrix.leading, result.data,
            result.leading);
  return result;
}

void multiply(Number alpha, Op transa, const Matrix& a, Op transb, const Matrix& b, Number beta, const Matrix& c,
              bool tf32) {
  const Size k = transa == Op::kNone ? a.columns : a.rows;
  if (alpha == 0.0 || k == 0) {
    scale(c, beta);
  } else if (tf32) {
    multiply(alpha, transa, rounded_to_tf32(a), transb, rounded_to_tf32(b), beta, c);
  } else {
    const Type type = blas_type(c.type);
    const Converted left(type, a);
    const Converted right(type, b);
    const Converted sum(type, c);
    cpu::call(type, "gemm", letter(transa), letter(transb), c.rows, c.columns, k, Scalar(type, alpha).data(), left.data,
              left.leading, right.data, right.leading, Scalar(type, beta).data(), sum.data, sum.leading);
    sum.write_back();
  }
}

}  // namespace margay::libraries::cublas
