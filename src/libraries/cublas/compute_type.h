// cublasComputeType_t, and the types of matrices that go with each.
#pragma once

#include "libraries/cublas/routine.h"

namespace margay::libraries::cublas {

struct Compute {
  Type accumulator = Type::kFloat;  // half, float, double or int
  bool fast = false;                // float inputs may be rounded
  bool pedantic = false;            // and here they may not, whatever the math mode

  // Fails unless `number` is a cublasComputeType_t, or the cudaDataType that CUDA 10 took for one.
  static Compute from(int number);

  bool takes(Type inputs, Type output) const;
  // Whether a product of these sizes rounds its inputs to TF32.
  bool rounds(Type inputs, Size m, Size n, Size k) const;
};

}  // namespace margay::libraries::cublas
