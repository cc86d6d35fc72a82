"""Kernels for the debugger's tests, chosen by the first argument. Tests find lines by the words in their comments."""

import sys

import numpy as np

if sys.argv[1] == "numba":
    from numba import cuda

    @cuda.jit(device=True, debug=True, opt=False)
    def halved(amount):
        return amount / 2  # halve.

    @cuda.jit(debug=True, opt=False)
    def scale(data, table):
        i = cuda.grid(1)
        half = halved(data[i])  # call.
        data[i] = half / table[1, 1]  # divide.

    data = cuda.to_device(np.arange(64, dtype=np.float32))  # upload.
    scale[2, 32](data, cuda.to_device(np.arange(6, dtype=np.float32).reshape(2, 3)))
    print(data.copy_to_host()[40])
else:
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def normalize(source, out, WIDTH: tl.constexpr):
        at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
        row = tl.load(source + at)  # load.
        total = tl.sum(row)  # sum.
        shares = row / total  # share.
        tl.store(out + at, shares)  # store.

    source = torch.ones(2, 128)
    source[1] = 0
    out = torch.empty(2, 128, device="cuda")
    normalize[(2,)](source.cuda(), out, WIDTH=128)  # launch.
    print(out.cpu()[1, 0].item())
