"""A user's suite for Numba and cuda-core, which test_pytest.py runs as it does suite.py."""

import numpy as np
import pytest
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from numba import cuda, vectorize
from numba.cuda.core import config


def test_numba_links_halves():
    @cuda.jit
    def halve(x):
        x[0] = cuda.fp16.hmul(x[0], np.float16(0.5))

    x = cuda.to_device(np.array([3], np.float16))
    halve[1, 1](x)
    assert x.copy_to_host()[0] == 1.5


def test_numba_links_its_allocator(monkeypatch):
    @cuda.jit
    def reverse(x):
        old = x.copy()
        for i in range(len(x)):
            x[i] = old[len(x) - 1 - i]

    monkeypatch.setattr(config, "CUDA_ENABLE_NRT", True)
    x = cuda.to_device(np.arange(3))
    reverse[1, 1](x)
    assert x.copy_to_host().tolist() == [2, 1, 0]


def test_numba_takes_a_type_that_it_cannot_describe():
    @cuda.jit
    def count(out, tuples):
        out[0] = len(tuples)

    out = cuda.device_array(1, np.int32)
    count[1, 1](out, ((), ()))
    assert out[0] == 2


@pytest.mark.filterwarnings("error:.*Could not find source")
def test_numba_does_not_warn_of_lines_that_the_user_did_not_ask_for():
    @vectorize(["int32(int32)"], target="cuda")
    def double(x):
        return 2 * x

    assert double(np.arange(3, dtype=np.int32)).tolist() == [0, 2, 4]


def count_with_cuda_core(threads):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    source = 'extern "C" __global__ void count(int* out) { out[threadIdx.x] = threadIdx.x; }'
    kernel = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("count")
    buffer = device.allocate(4 * 30, stream=stream)
    launch(stream, LaunchConfig(grid=1, block=threads), kernel, buffer)
    stream.sync()
    interface = {"shape": (30,), "typestr": "<i4", "data": (int(buffer.handle), False), "version": 3}
    assert cuda.from_cuda_array_interface(interface).copy_to_host().tolist() == list(range(30))
    buffer.close(stream)


def test_cuda_core():
    count_with_cuda_core(threads=30)


def test_bug_overrun_in_cuda_core():
    count_with_cuda_core(threads=32)
