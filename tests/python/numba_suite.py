"""A user's suite for Numba and cuda-core, which test_pytest.py runs as it does suite.py."""

import numpy as np
import pytest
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


@pytest.mark.filterwarnings("error:.*Could not find source")
def test_numba_does_not_warn_of_lines_that_the_user_did_not_ask_for():
    double = vectorize(["int32(int32)"], target="cuda")(lambda x: 2 * x)
    assert double(np.arange(3, dtype=np.int32)).tolist() == [0, 2, 4]
