"""What array code becomes: arrays in registers, and loops that run as those by hand do."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers
from tests.harness import devices, oracle
from tests.passes.support import CUDA, F1, F2, compiled, explained

on_quick_devices = pytest.mark.devices(*devices.QUICK)


def eliminate(a, x):
    """Gaussian elimination with pivoting, as users write it."""
    a, x, n = a.copy(), x.copy(), len(x)
    for k in range(n):
        p = k + np.argmax(np.abs(a[k:, k]))
        for j in range(n):
            a[k, j], a[p, j] = a[p, j], a[k, j]
        x[k], x[p] = x[p], x[k]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            a[i, k:] -= factor * a[k, k:]
            x[i] -= factor * x[k]
    return a, x


@on_quick_devices
@pytest.mark.may_use_64_bits
def test_arrays_in_registers_give_what_numpy_does(device):
    def f(a, x, rounds):
        upper, y = eliminate(a, x)
        for _ in range(rounds):
            if y[0] > 0:
                y[1:] = y[:-1]
                continue
            y *= upper[0]
            if y[1] < -1:
                break
        return upper, y, y.view(np.int64)

    agree(device, f, floats(21, 4, 4), floats(21, 4), integers(21, low=0, high=5))


@pytest.mark.parametrize("target", ["cpu:avx2", CUDA])
def test_explain_says_where_each_array_is(target):
    def solve(a, x):
        x[lw.index()] = eliminate(a[lw.index()], x[lw.index()])[1]

    def places(n):
        made = compiled(solve, np.zeros((99, n, n)), np.zeros((99, n)), target=target)
        notes = made.explain().partition("a.copy(), x.copy()")[2].splitlines()[1]
        return [word in notes for word in ("registers", "local memory", "scratch")], made.ir()

    in_registers, text = places(3)
    assert in_registers == [True, False, False] and "private" not in text
    assert places(40)[0] == [False, False, True]


def test_a_window_is_vector_loads_away_from_the_edges():
    def blur(a, out):
        i, j = lw.index2()
        out[i, j] = a[i : i + 3, j : j + 3].mean()

    assert "vector load, vector store" in explained(blur, F2, F2)
    a, (ours, theirs) = floats(9, 37, dtype=np.float32), np.zeros((2, 9, 37), np.float32)
    lw.kernel(blur)[a.shape](a, ours)
    oracle.run(blur, a.shape, a, theirs)
    oracle.assert_same(ours, theirs)


def test_slices_of_rows_run_along_the_rows():
    def product(a, b, out, n):
        i = lw.index()
        twice = 2 * a[i, :n]
        out[i, :n] = twice * b[i, 1 : n + 1]
        out[i, :n] += twice

    assert "product: 1 lane," in explained(product, F2, F2, F2, int)


@pytest.mark.parametrize("width", [8, 12])
def test_a_short_row_is_vectors_unless_its_arguments_overlap(width):
    def shift(a, out):
        i = lw.index()
        out[i] = a[i] + 1
        out[i, 0] = a[i, 1]

    ours, theirs = (floats(9, 2 * width) for _ in range(2))
    assert "!alias.scope" in compiled(shift, ours[:, :width], ours[:, width:], lanes=1).source
    for start in (width, 0, 1):
        lw.kernel(shift, lanes=1)[9](ours[:, :width], ours[:, start : start + width])
        oracle.run(shift, 9, theirs[:, :width], theirs[:, start : start + width])
    oracle.assert_same(ours, theirs)


def test_the_partial_sums_of_a_row_are_loaded_in_blocks():
    def total(a, out):
        out[lw.index()] = a[lw.index()].sum()

    # Only the few items that are left over from the blocks are gathered, from one place.
    source = compiled(total, F2, F1, target="cpu:avx512").source
    assert len(re.findall(r"call <\d+ x float> @llvm.masked.gather", source)) <= 1
    assert "load <4 x i32>" in source


@on_quick_devices
@pytest.mark.may_use_64_bits
def test_an_index_that_repeats_is_updated_once(device):
    def f(x, m, few, many):
        x[few] += few
        x[many] *= many
        m[few[:, None], few[:2] % 3] -= np.arange(2)
        m[many, ::2] += many[:, None]
        x[x > 0] -= x[x > 0][::-1]
        return x

    indices = integers(9, 4, low=-3, high=3), integers(9, 40)
    agree(device, f, integers(9, 10), integers(9, 10, 3), *indices)
