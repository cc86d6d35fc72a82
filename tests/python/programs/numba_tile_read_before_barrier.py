# A transpose reads its shared tile without waiting for the threads that fill it.
# expect: data-race
# says: cuda.syncthreads()
import os

import numpy as np
from numba import cuda, float32

FIXED = bool(os.environ.get("FIXED"))
TILE = 16


@cuda.jit
def transpose(matrix, out):
    tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    tile[y, x] = matrix[top + y, left + x]  # <- here
    if FIXED:
        cuda.syncthreads()
    out[left + y, top + x] = tile[x, y]  # <- here


matrix = np.random.default_rng(0).random((32, 48), dtype=np.float32)
out = cuda.device_array((48, 32), np.float32)
transpose[(3, 2), (TILE, TILE)](cuda.to_device(matrix), out)

np.testing.assert_array_equal(out.copy_to_host(), matrix.T)
print("ok")
