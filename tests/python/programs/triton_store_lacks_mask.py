# The loads are masked and the store is not, so the last program writes past the output, into the allocator's slack.
# expect: out-of-bounds
# says: mask=offsets < n
import os

import torch
import triton
import triton.language as tl

FIXED = bool(os.environ.get("FIXED"))


@triton.jit
def leaky_relu(x, out, n, BLOCK: tl.constexpr, FIXED: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, mask=i < n, other=0.0)
    value = tl.where(value > 0, value, 0.01 * value)
    if FIXED:
        tl.store(out + i, value, mask=i < n)
    else:
        tl.store(out + i, value)  # <- here


torch.manual_seed(0)
x = torch.randn(1000)
out = torch.empty(1000, device="cuda")
leaky_relu[(triton.cdiv(1000, 256),)](x.cuda(), out, 1000, BLOCK=256, FIXED=FIXED)

torch.testing.assert_close(out.cpu(), torch.nn.functional.leaky_relu(x))
print("ok")
