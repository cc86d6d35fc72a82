// What a routine's body needs around a call of the CPU's BLAS, which knows only S, D, C and Z.
#pragma once

#include <memory>

#include "libraries/cpu_blas.h"
#include "libraries/cublas/routine.h"

namespace margay::libraries::cublas {

// The narrowest of BLAS's types that holds all values of `type`.
Type blas_type(Type type);

// A number as BLAS takes it: by pointer, in the routine's type.
class Scalar {
 public:
  Scalar(Type type, Number value) { store(type, bytes_, 0, value); }
  void* data() { return bytes_; }

 private:
  alignas(double) std::byte bytes_[sizeof(Number)] = {};
};

// Elements in margay's own memory, by columns.
struct Matrix {
  Type type = Type::kFloat;
  void* data = nullptr;
  Size rows = 0;
  Size columns = 0;
  Size leading = 1;

  std::byte* at(Size row, Size column) const {
    return static_cast<std::byte*>(data) + ((row + (column * leading)) * static_cast<Size>(size_of(type)));
  }
};

inline Matrix matrix_at(Type type, void* data, const Layout& layout) {
  return {type, data, layout.rows.value, layout.columns.value, std::abs(layout.leading.value)};
}
inline Matrix vector_at(Type type, void* data, Size count, Size increment) {
  return {type, data, 1, count, std::abs(increment)};
}

// Between matrices of one shape, and of any types.
void assign(const Matrix& to, const Matrix& from);
// As BLAS treats beta: zero clears the elements, whatever they held. `part` is a Layout's.
void scale(const Matrix& matrix, Number factor, const decltype(Layout::part)& part = nullptr);

// A matrix of zeros that owns its elements.
class Temporary : public Matrix {
 public:
  Temporary(Type of_type, Size of_rows, Size of_columns);
  Temporary(Type of_type, const Matrix& copied);

 private:
  std::unique_ptr<std::byte[]> storage_;
};

// A matrix in another type: itself if it has that type, and a copy if not.
class Converted : public Matrix {
 public:
  Converted(Type to_type, const Matrix& original);

  // For a vector that had `original`.
  Size increment(Size original) const { return original < 0 ? -leading : leading; }
  void write_back() const;

 private:
  Matrix original_;
  std::unique_ptr<Temporary> copy_;
};

// A vector's elements side by side, in the order that the increment's sign gives them.
Temporary gathered(Type type, const void* x, Size count, Size increment);
// factor * op(matrix), in one of BLAS's types.
Temporary transformed(Number factor, Op op, const Matrix& matrix);

// C = alpha op(A) op(B) + beta C, for matrices of any types. With `tf32`, A and B are first rounded to that.
void multiply(Number alpha, Op transa, const Matrix& a, Op transb, const Matrix& b, Number beta, const Matrix& c,
              bool tf32 = false);

}  // namespace margay::libraries::cublas
