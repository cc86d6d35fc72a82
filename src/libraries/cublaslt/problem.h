// A product as cuBLASLt's descriptors give it, checked. What is supported follows cuBLASLt 13.1 on an H200.
#pragma once

#include "libraries/cublas/arithmetic.h"
#include "libraries/cublas/compute_type.h"
#include "libraries/cublaslt/descriptors.h"

namespace margay::libraries::cublaslt {

// The elements of a matrix as they are stored. Fails if the layout is not a valid one.
Layout stored_layout(const MatrixLayout& matrix);
// One batch of it, by columns and in one of BLAS's types.
cublas::Temporary read_matrix(Type type, const MatrixLayout& matrix, void* data);
void write_matrix(const MatrixLayout& matrix, void* data, const cublas::Matrix& values);

struct Problem {
  // Fails as the heuristic and the product both do. C has D's layout if it has none.
  Problem(const MatmulDescription* description, const MatrixLayout* a_layout, const MatrixLayout* b_layout,
          const MatrixLayout* c_layout, const MatrixLayout* d_layout);

  MatmulDescription op;  // with the default types filled in
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout c;
  MatrixLayout d;
  cublas::Compute compute;
  Size m;
  Size n;
  Size k;

 private:
  void check_shapes() const;
  void check_types() const;
  void check_fp8() const;
  void check_scales() const;
  void check_epilogue();
  // Whether both factors have k as the dimension whose elements adjoin, which tensor cores want of narrow types.
  bool runs_along_k() const;
};

}  // namespace margay::libraries::cublaslt
