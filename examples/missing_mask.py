# The load is masked and the store is not. Try: margay check python missing_mask.py

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n))


x = torch.ones(1000, device="cuda")
out = torch.empty_like(x)
double[(triton.cdiv(1000, 256),)](x, out, 1000, BLOCK=256)
print(out.sum().item())
