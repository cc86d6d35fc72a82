"""A user's suite, which test_pytest.py runs under margay. The tests named test_bug_... must fail, and only those."""

import pytest
import torch
import triton
import triton.language as tl
from torch import nn
from torch.testing import assert_close


@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1.0)


@pytest.mark.parametrize("size", [100, 101])
def test_bug_overrun(size):
    fill[(1,)](torch.empty(size, device="cuda"), BLOCK=128)


def test_no_overrun():
    out = torch.empty(128, device="cuda")
    fill[(1,)](out, BLOCK=128)
    assert out.sum() == 128


@triton.jit
def normalize(x, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(at)
    tl.store(at, row / tl.sum(row * row))


@pytest.mark.parametrize("columns", [8, 64])
def test_threads_with_copies_of_a_row_reduce_it_in_place(columns):
    source = torch.randn(16, columns)
    x = source.cuda()
    normalize[(16,)](x, BLOCK=columns)
    assert_close(x.cpu(), source / source.square().sum(1, keepdim=True))


@triton.jit
def halve_and_total(x, totals, rows, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    if tl.program_id(0) < rows:
        at = x + tl.program_id(0) * columns + column
        total += tl.load(at, mask=column < columns, other=0)
        tl.store(at, total / 2, mask=column < columns)
    tl.store(totals + tl.program_id(0) * columns + column, total, mask=column < columns)


def test_threads_with_copies_of_a_row_pass_a_branch():
    x, totals = torch.ones(3, 7, device="cuda"), torch.empty(4, 7, device="cuda")
    halve_and_total[(4,)](x, totals, 3, 7, BLOCK=8)
    assert (x.sum(), totals.sum()) == (10.5, 21)


@triton.jit
def scatter(out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i // 2, i)


def test_bug_one_store_writes_an_element_twice():
    scatter[(1,)](torch.empty(64, dtype=torch.int32, device="cuda"), BLOCK=128)


def test_the_card_is_the_default_one():
    assert "H100" in torch.cuda.get_device_name()


def test_halves_are_summed_in_32_bits():
    x = torch.tensor([[-1.0, 1.0]], dtype=torch.float16, device="cuda").repeat(8192, 1)
    weight = torch.ones(2, dtype=torch.float16, device="cuda", requires_grad=True)
    out, mean, _ = torch.native_layer_norm(x, [2], weight, None, 0)
    out.sum().backward()
    assert (out.dtype, mean.dtype, weight.grad.tolist()) == (torch.float16, torch.float32, [-8192, 8192])
    assert torch.mm(x.t(), x, out=x.new_empty(0))[0].tolist() == [8192, -8192]
    assert torch.mm(x.t(), x, out_dtype=torch.float32, out=torch.empty(2, 2, device="cuda"))[0, 0] == 8192


def test_an_operator_that_the_cpu_lacks_for_halves():
    x = torch.arange(8, dtype=torch.float16, device="cuda").view(1, 1, 2, 2, 2)
    assert_close(nn.functional.avg_pool3d(x, 2).cpu(), torch.full([1] * 5, 3.5, dtype=torch.float16))


def test_rms_norm_and_its_gradient_match_the_cpu():
    def differentiate(device):
        x = torch.arange(12.0, device=device).view(3, 4).requires_grad_()
        nn.RMSNorm(4, device=device)(x).sin().sum().backward()
        return x.grad.cpu()

    assert_close(differentiate("cuda"), differentiate("cpu"))


def use_in_side_stream(record):
    side = torch.cuda.Stream()
    x = torch.ones(64, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        doubled = x * 2
    if record:
        x.record_stream(side)
    del x
    torch.cuda.synchronize()
    assert doubled.sum() == 128


def test_bug_freed_without_record_stream():
    use_in_side_stream(record=False)


def test_record_stream():
    use_in_side_stream(record=True)


def test_streams_write_different_columns():
    table = torch.empty(8, 6, device="cuda")
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    for half, stream in zip(table.chunk(2, dim=1), streams, strict=True):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            half.fill_(1)
    torch.cuda.synchronize()
    assert table.sum() == 48


def half_filled():
    cache = torch.empty(8, 4, device="cuda")
    cache[:4] = 2
    return cache


def test_unset_elements_that_are_not_used():
    index = torch.tensor([0, 3], device="cuda")
    assert half_filled()[index].sum() == 16
    assert (half_filled() * 2)[:4].sum() == 64
    assert torch.cat([half_filled(), half_filled()])[8:12].sum() == 32
    assert half_filled().index_fill_(0, index + 4, 1)[7].sum() == 4
    ones = torch.ones(4, 4, device="cuda")
    assert torch.addmm(torch.empty_like(ones), ones, ones, beta=0).sum() == 64


def test_bug_unset_element_is_gathered():
    half_filled()[torch.tensor([0, 5], device="cuda")].sum().item()


def test_out_argument_is_resized():
    x = torch.arange(6.0, device="cuda")
    assert_close(torch.add(x, 1, out=torch.empty(0, device="cuda")).cpu(), torch.arange(1.0, 7))


def test_copies_change_type_and_layout():
    source = torch.arange(12.0).view(3, 4)
    assert_close(source.t().to("cuda", torch.float16).t().to("cpu", torch.float64), source.double())


def test_a_seed_repeats_and_leaves_the_cpus_sequence():
    def draw():
        torch.manual_seed(1)
        return torch.randn(5, device="cuda").cpu(), torch.randn(5, device="cuda").cpu(), torch.randn(5)

    first, second, on_cpu = draw()
    assert_close(draw(), (first, second, on_cpu))
    assert not first.equal(second)
    torch.manual_seed(1)
    assert on_cpu.equal(torch.randn(5))


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, lambda size, _: nn.TransformerEncoderLayer(size, 2, 16, dropout=0)])
def test_layer_and_its_gradient_match_the_cpu(layer):
    def differentiate(device):
        torch.manual_seed(0)
        model, x = layer(8, 8).to(device), torch.randn(5, 3, 8).to(device).requires_grad_()
        output = model(x)
        (output[0] if isinstance(output, tuple) else output).sin().sum().backward()
        return x.grad.cpu()

    assert_close(differentiate("cuda"), differentiate("cpu"), rtol=1e-4, atol=1e-4)
