"""Large tuples whose rows are computed alike take a loop, and keep their meaning."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler.facade import make_portable
from lanewise.declaration.examples import example_request
from lanewise.ir import ops
from tests.harness import oracle

N = 9


def by_rows(a, b):
    columns = tuple(zip(*b, strict=True))
    return tuple(
        tuple(sum(x * y for x, y in zip(row, column, strict=True)) for column in columns)
        for row in a
    )


def by_indices(a, b):
    return tuple(
        tuple(sum(a[i][k] * b[k][j] for k in range(N)) for j in range(N)) for i in range(N)
    )


def from_the_end(a, b):
    """Only a constant index counts from the end of a tuple."""
    return tuple(by_rows((a[i - 1],), b)[0] for i in range(N))


def with_integers(a, b):
    """The rows differ in type."""
    return by_rows(((1,) * N, *a[1:]), b)


def kernel_of(product):
    def kernel(x, out):
        t = lw.index()
        m = tuple(tuple(float(x[t]) / (i * N + j + 1) for j in range(N)) for i in range(N))
        out[t] = sum((k + 1) * sum(row) for k, row in enumerate(product(m, m)))

    return kernel


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("product", "takes_a_loop"),
    [(by_rows, True), (by_indices, True), (from_the_end, False), (with_integers, False)],
)
def test_rows_that_are_alike_share_one_translation(device, product, takes_a_loop):
    kernel, x, (ours, theirs) = kernel_of(product), np.arange(20.0) - 3, np.zeros((2, 20))
    module = make_portable(example_request(lw.kernel(kernel)._declaration, (x, ours))).module
    assert (len(module.find(ops.MUL)) < 2 * N**2) is takes_a_loop
    if takes_a_loop:
        lw.kernel(kernel, device=device)[20](x, ours)
        oracle.run(kernel, 20, x, theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-13)  # Python 3.12's sum is compensated


@pytest.mark.devices("metal-shim")
def test_floats_pass_through_memory_on_a_device_without_doubles(device):
    kernel, x = kernel_of(by_rows), np.arange(20, dtype=np.float32)
    ours, theirs = np.zeros((2, 20), np.float32)
    lw.kernel(kernel, device=device)[20](x, ours)
    oracle.run(kernel, 20, x, theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
