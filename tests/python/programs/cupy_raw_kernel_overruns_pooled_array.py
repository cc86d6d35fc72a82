# There is one difference fewer than there are samples, but the kernel is told to write as many. The pool hides it.
# expect: out-of-bounds
# says: out[i] = x[i + 1] - x[i];
import os

import cupy as cp
import numpy as np

FIXED = bool(os.environ.get("FIXED"))

differences = cp.RawKernel(
    r"""
extern "C" __global__ void differences(const float* x, float* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = x[i + 1] - x[i];
}
""",
    "differences",
)

samples = np.random.default_rng(0).random(200, dtype=np.float32)
x = cp.asarray(samples)
out = cp.empty(x.size - 1, cp.float32)
count = out.size if FIXED else x.size
differences((2,), (128,), (x, out, np.int32(count)))  # <- here

np.testing.assert_allclose(out.get(), np.diff(samples))
print("ok")
