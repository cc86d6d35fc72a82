// Sparse and dense matrices as the arguments of a job. Every format is read as a list of entries, and every type as a
// Number, so a routine is written once. Sums are therefore in double precision, and rounded when they are stored.
#pragma once

#include <vector>

#include "libraries/cusparse/descriptors.h"

namespace margay::libraries::cusparse {

// Rows and columns count from zero.
struct Element {
  Size row = 0;
  Size column = 0;
  Number value;
};
using Elements = std::vector<Element>;

enum class Access : std::uint8_t { kNone, kRead, kWrite, kUpdate };

// What the manual calls a sparse matrix's three arrays.
struct ArrayNames {
  const char* major;
  const char* minor;
  const char* values;
};
// For matA, matB or matC.
ArrayNames names_of(char matrix, Format format);

// The indices that are read must lie inside the matrix, or the job faults.
class SparseOperand {
 public:
  struct Accesses {
    Access major;
    Access minor;
    Access values;
  };
  static constexpr Accesses kRead = {Access::kRead, Access::kRead, Access::kRead};
  static constexpr Accesses kWrite = {Access::kWrite, Access::kWrite, Access::kWrite};
  static constexpr Accesses kPattern = {Access::kRead, Access::kRead, Access::kNone};
  static constexpr Accesses kNewValues = {Access::kRead, Access::kRead, Access::kUpdate};

  SparseOperand(Job& job, ArrayNames names, const Sparse& matrix, Accesses accesses = kRead);

  // In the order of storage. What has not been declared reads as zero.
  Elements read(const Operands& at, Op op = Op::kNone, Size batch = 0) const;
  // Writes the arrays that were declared for it. Unless the format is COO, the elements are in its order.
  void write(const Operands& at, const Elements& elements, Size batch = 0) const;

  Operand values() const { return values_; }

 private:
  Sparse matrix_;
  Accesses accesses_;
  Operand major_, minor_, values_;
};

// A dense matrix with an operation applied.
struct DenseView {
  Number get(Size row, Size column) const {
    const Number value = load(type, first, (row * row_stride) + (column * column_stride));
    return conjugate ? std::conj(value) : value;
  }
  void set(Size row, Size column, Number value) const {
    store(type, first, (row * row_stride) + (column * column_stride), value);
  }

  Type type;
  void* first;
  Size row_stride;
  Size column_stride;
  bool conjugate;
};

class DenseOperand {
 public:
  DenseOperand(Job& job, const char* name, const Dense& matrix, Access access);

  DenseView view(const Operands& at, Op op = Op::kNone, Size batch = 0) const;
  Operand values() const { return values_; }

 private:
  Dense matrix_;
  Operand values_;
};

// Real numbers stay real, even infinite ones.
inline Number times(Number left, Number right) {
  return left.imag() == 0 && right.imag() == 0 ? left.real() * right.real() : left * right;
}
inline Number over(Number left, Number right) {
  return left.imag() == 0 && right.imag() == 0 ? left.real() / right.real() : left / right;
}

// A zero beta hides even a NaN.
inline Number combine(Number alpha, Number product, Number beta, Number old) {
  return beta == 0.0 ? times(alpha, product) : times(alpha, product) + times(beta, old);
}

// Both keep the order of equals.
void sort_by_row(Elements& elements);
void sort_by_column(Elements& elements);
// Where each row starts among elements that are sorted by row, and where the last ends.
std::vector<Size> row_starts(const Elements& elements, Size rows);

struct Extent {
  Size rows;
  Size columns;
};
// Checks the operation, and gives the size of its result.
Extent extent_of(Op op, Size rows, Size columns, Type type);
template <class Matrix>
Extent extent_of(Op op, const Matrix& matrix) {
  return extent_of(op, matrix.rows, matrix.columns, matrix.type);
}
void check_product(Extent left, Extent right, Extent result);
// Of single or double precision, and all the same.
void check_uniform(std::initializer_list<Type> types);

// Margay needs no buffer. It asks for the least that the real library does, so that `check` sees what becomes of it.
inline constexpr Size kBufferBytes = 8;
void declare_buffer(Job& job, const char* name, void* buffer);

}  // namespace margay::libraries::cusparse
