# The grid is rounded down, so the last partial sum is never written, and PyTorch adds it in all the same.
# expect: uninitialized-read
# says: use zeros
import os

import torch
import triton
import triton.language as tl

FIXED = bool(os.environ.get("FIXED"))


@triton.jit
def sum_squares(x, partial, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(partial + tl.program_id(0), tl.sum(value * value))


torch.manual_seed(0)
n = 1100
x = torch.randn(n)
partial = torch.empty(triton.cdiv(n, 256), device="cuda")  # <- here
programs = triton.cdiv(n, 256) if FIXED else n // 256
sum_squares[(programs,)](x.cuda(), partial, n, BLOCK=256)
total = partial.sum()  # <- here

torch.testing.assert_close(total.cpu(), x.square().sum(), rtol=1e-5, atol=1e-3)
print("ok")
