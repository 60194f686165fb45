"""Rows that are taken apart, which needs their lengths at compile time."""

import math

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch
from tests.harness import devices

pytestmark = [pytest.mark.devices("cpu"), pytest.mark.may_use_64_bits]
ORIGIN = np.array([1.0, 2.0, 3.0])


@pytest.mark.devices(*devices.QUICK)
def test_a_row_may_be_starred_or_made_a_tuple(device):
    def spread(a, grid, cell):
        return lw.vec3(*(a * 2)), math.dist(a, a * a), grid[tuple(cell)], grid[(*cell,)]

    agree(device, spread, floats(5, 3), floats(5, 4, 2), integers(5, 2, low=0, high=2), ulps=2)


def test_so_may_a_matrix_and_a_captured_vector(device):
    def spread(m):
        return max(*ORIGIN), np.add(*m)

    agree(device, spread, floats(5, 2, 3))


def test_each_length_gets_its_own_code(device):
    @lw.kernel(device=device)
    def lengths(a, out):
        out[lw.index()] = math.hypot(*a[lw.index()])

    for shape in [(4, 2), (4, 3), (9, 2), (4, 5), (4, 3)]:
        a, out = floats(*shape), np.zeros(shape[0])
        lengths[len(a)](a, out)
        np.testing.assert_allclose(out, np.linalg.norm(a, axis=1))


@pytest.mark.devices(*devices.QUICK)
def test_an_atomic_takes_a_row(device):
    @lw.kernel(device=device)
    def gather(a, sums):
        lw.atomic.add(sums, 0, a[lw.index()] * 2)
        lw.atomic.add(sums, 1, 1)

    a, sums = integers(50, 3, dtype=np.int32), np.zeros((2, 3), np.int32)
    gather[50](a, sums)
    np.testing.assert_array_equal(sums, [2 * a.sum(axis=0), [50] * 3])


@pytest.mark.parametrize(
    ("function", "length"), [(lambda a: max(*a), 33), (lambda a: max(*a[a > 0]), 3)]
)
def test_a_long_row_or_one_from_data_is_refused(device, function, length):
    with pytest.raises(lw.CompileError, match="number of items here must be known"):
        launch(device, function, floats(2, length))


def test_the_code_checks_what_it_assumed():
    @lw.kernel
    def lengths(a, out):
        out[lw.index()] = math.hypot(*a[lw.index()])

    assert "compiled for an extent of" in lengths.compile(floats(4, 3), floats(4)).ir("portable")
