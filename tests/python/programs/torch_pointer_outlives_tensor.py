# A table keeps the addresses of contiguous copies, which go back to the cache before the kernel reads them.
# expect: use-after-free
# says: keep a reference
import os

import torch
import triton
import triton.language as tl

FIXED = bool(os.environ.get("FIXED"))


@triton.jit
def peaks(table, out, SIZE: tl.constexpr):
    values = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    peak = tl.max(tl.load(values + tl.arange(0, SIZE)))  # <- here
    tl.store(out + tl.program_id(0), peak)


torch.manual_seed(0)
matrix = torch.randn(128, 3)
columns = matrix.cuda().unbind(1)
table = torch.empty(3, dtype=torch.int64, device="cuda")
out = torch.empty(3, device="cuda")
if FIXED:
    columns = [column.contiguous() for column in columns]
table.copy_(torch.tensor([column.contiguous().data_ptr() for column in columns]))
peaks[(3,)](table, out, SIZE=128)

torch.testing.assert_close(out.cpu(), matrix.amax(0))
print("ok")
