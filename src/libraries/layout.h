// Which elements an argument of a library call names, and how that follows from the call's other arguments.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "libraries/types.h"

namespace margay::libraries {

// A size with the manual's name for it, for messages: {"lda", lda}. A fixed size has no name.
struct Dimension {
  const char* name = nullptr;
  Size value = 1;
};

// Column-major matrices, in elements. A vector is a matrix of one row, whose leading dimension is its increment.
struct Layout {
  Dimension rows;
  Dimension columns;
  Dimension leading;
  Dimension batches;
  Dimension stride = {nullptr, 0};  // from one batch to the next; may be zero or negative
  // The argument points to an array of `batches` pointers in device memory, not to the elements.
  bool indirect = false;
  // If only a part is used, such as a triangle: the first row of a column's part, and the row after its last.
  std::function<std::pair<Size, Size>(Size column)> part;

  Layout strided(Dimension count, Dimension distance) const;
  Layout through_pointers(Dimension count) const;
  Layout triangle(bool lower, bool with_diagonal = true) const;
  Layout only(std::function<std::pair<Size, Size>(Size column)> rows_of_column) const;

  // "m = 12 by k = 6 floats with lda = 12"
  std::string describe(Type type) const;
};

// As in BLAS, a negative increment names the same elements as a positive one.
Layout vector_of(Dimension count, Dimension increment = {});
Layout matrix_of(Dimension rows, Dimension columns, Dimension leading);

}  // namespace margay::libraries
