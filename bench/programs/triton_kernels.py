"""Times a Triton kernel on DEVICE, checks its result against PyTorch's, and prints the seconds of the best launch.

usage: triton_kernels.py DEVICE launch|softmax|matmul
"""

import sys
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl

# The sizes of the checks in Triton's tutorials, but for fewer rows, since its interpreter takes milliseconds for each.
SOFTMAX_SHAPE = (256, 781)
MATMUL_SIZE = 512
# One of the tiles that the tutorial's autotuner tries.
TILE, TILE_DEPTH = 128, 32
LAUNCHES = 4


@triton.jit
def softmax_kernel(out, x, columns, block: tl.constexpr):  # type: ignore[no-untyped-def]
    column = tl.arange(0, block)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, weights / tl.sum(weights, axis=0), mask=column < columns)


@triton.jit
def matmul_kernel(out, a, b, size, tile: tl.constexpr, depth: tl.constexpr):  # type: ignore[no-untyped-def]
    row = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    column = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, depth):
        k = start + tl.arange(0, depth)
        total = tl.dot(tl.load(a + row * size + k[None, :]), tl.load(b + k[:, None] * size + column), total)
    tl.store(out + row * size + column, total.to(tl.float16))


def best_seconds(launch: Callable[[], object], out: torch.Tensor, expected: torch.Tensor, launches: int) -> float:
    seconds = []
    for _ in range(launches):
        start = time.perf_counter()
        launch()
        result = out.cpu()
        seconds.append(time.perf_counter() - start)
    if not torch.allclose(result.float(), expected, rtol=1e-2, atol=1e-5 if out.dtype == torch.float32 else 1e-2):
        sys.exit("the kernel and PyTorch give different results")
    return min(seconds)


def softmax(device: str, rows: int, columns: int, launches: int) -> float:
    source = torch.randn(rows, columns)
    x, out = source.to(device), torch.empty(rows, columns, device=device)
    block = triton.next_power_of_2(columns)
    return best_seconds(lambda: softmax_kernel[(rows,)](out, x, columns, block), out, source.softmax(1), launches)


def matmul(device: str) -> float:
    sources = (torch.rand(2, MATMUL_SIZE, MATMUL_SIZE) - 0.5).half()
    a, b = sources.to(device)
    out = torch.empty_like(a)
    kernel = matmul_kernel[(MATMUL_SIZE // TILE, MATMUL_SIZE // TILE)]
    expected = sources[0].float() @ sources[1].float()
    return best_seconds(lambda: kernel(out, a, b, MATMUL_SIZE, TILE, TILE_DEPTH), out, expected, LAUNCHES)


CASES: dict[str, Callable[[str], float]] = {
    "launch": lambda device: softmax(device, rows=1, columns=100, launches=1),
    "softmax": lambda device: softmax(device, *SOFTMAX_SHAPE, LAUNCHES),
    "matmul": matmul,
}

if __name__ == "__main__":
    print(CASES[sys.argv[2]](sys.argv[1]))
