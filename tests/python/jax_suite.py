"""A user's suite for JAX, which test_pytest.py runs as it does suite.py."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas
from jax.experimental.pallas import triton

X = np.linspace(-1, 1, 64 * 64, dtype=np.float32).reshape(64, 64)


def test_gradient_of_a_product():
    gradient = jax.jit(jax.grad(lambda weights: jnp.sin(X @ weights / 64).sum()))(X)
    assert gradient.device.platform == "gpu"
    np.testing.assert_allclose(gradient, X.T @ np.cos(X @ X / 64) / 64, atol=1e-2)


def double_with_pallas(size):
    def kernel(x, out):
        block = pallas.dslice(pallas.program_id(0) * 128, 128)
        out[block] = 2 * x[block]

    x = X.ravel()[:size]
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    call = pallas.pallas_call(kernel, out_shape=shape, grid=(2,), compiler_params=triton.CompilerParams())
    np.testing.assert_array_equal(call(x), 2 * x)


def test_pallas():
    double_with_pallas(256)


def test_pallas_through_mosaic():
    def kernel(x, out):
        out[...] = 2 * x[...]

    np.testing.assert_array_equal(
        pallas.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(X.shape, X.dtype))(X), 2 * X
    )


def test_bug_overrun_in_pallas():
    double_with_pallas(200)
