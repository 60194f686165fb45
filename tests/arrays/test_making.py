"""The functions that make an array, or pick elements, give what NumPy gives."""

import numpy as np
import pytest

from tests.arrays.support import agree, floats, integers
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]
N = 21


def test_filled_arrays(device):
    def f(m, n):
        blank, twin = np.empty((n, 2), np.int16), np.empty_like(m)
        blank.fill(3)
        twin[...] = m[0]
        return (
            *(blank, twin, np.zeros(n), np.ones((2, n), dtype=bool), np.full(n, m[0, 0])),
            *(np.full((n, 3), m[0]), np.full(2, 1.5, "i4"), np.zeros_like(m), np.zeros(m.shape)),
            *(np.ones_like(m, np.uint8), np.full_like(m[0], 2, shape=(n,)), np.zeros(2, complex)),
        )

    agree(device, f, floats(N, 2, 3, dtype=np.float32), integers(N, low=0, high=5))


def test_copies_and_views(device):
    def f(a, n):
        made = np.array(a), np.copy(a), a.copy(), a.astype(a.dtype), np.astype(a, np.float64)
        same = np.asarray(a), a.astype(a.dtype, copy=False), np.ascontiguousarray(a[::2])
        a[0] = 9
        return (
            *made,
            *same,
            *(np.array(((1, n), (a[1], 2))), np.array((a, a * 2)), np.array(n), np.array(())),
            *(np.array((True, n > 1)), np.asarray(range(n + 1)), np.array(a, np.int8, ndmin=2)),
        )

    agree(device, f, floats(N, 3, dtype=np.float32), integers(N, low=0, high=5))


def test_ranges(device):
    def f(x, n):
        points, step = np.linspace(x[0], 2, n + 2, retstep=True)
        return (
            *(np.arange(stop=n), np.arange(n, -3, -2), np.arange(x[0], 2, 0.3), points, step),
            *(np.arange(n, dtype=np.float32), np.arange(0, 1, 0.1, np.float32), np.arange(2.5)),
            *(np.linspace(0, 1, n), np.linspace(x[0], x[1], n, endpoint=False)),
            *(np.linspace(-5, 5, n, dtype=int), np.linspace(np.float32(0), np.float32(x[0]), 4)),
        )

    agree(device, f, floats(N, 2), integers(N, low=0, high=6))


def test_diagonals(device):
    def f(m, n):
        view = np.diag(m)
        m[0, 0] = 9
        return (
            *(np.eye(n), np.eye(2, n, n - 2, np.int8), np.identity(3), np.diag(m[0])),
            *(np.diag(m[0], n - 2), view, np.diag(m, n - 3)),
        )

    agree(device, f, floats(N, 2, 3), integers(N, low=0, high=7))


def test_positions_of_what_is_not_zero(device):
    def f(m):
        return (
            *(*np.nonzero(m), *m[0].nonzero(), *np.where(m > 1), np.argwhere(m < 0)),
            *(np.flatnonzero(m), np.where(m, 1.5, m[0]), np.angle(m), np.around(m / 4)),
        )

    agree(device, f, integers(N, 2, 3, low=-2, high=3), ulps=1)
