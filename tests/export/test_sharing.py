"""An exported library tests each call for threads that share elements, as the launcher does."""

import ctypes

import numpy as np
import pytest

from tests.export.support import export, write

KERNELS = """
    @lw.kernel
    def step(x: lw.Array1[lw.i32], out: lw.Array1[lw.i32], by: int):
        i = lw.index()
        out[i + by] = x[i] + 1

    @lw.kernel
    def count(out: lw.Array1[lw.i32], n: int):
        out[lw.index() % n] += 1

    @lw.kernel
    def tick(out: lw.Array1[lw.i32]):
        out[0] += 1

    @lw.kernel(group=32)
    def rotate(out: lw.Array1[lw.i32], by: int):
        tile, t = lw.group.shared(32, lw.i32), lw.group.thread()
        tile[t] = t
        out[lw.index()] = tile[(t + by) % 32]

    @lw.kernel(signatures=[(np.zeros(3, np.int32),) * 2])
    def double(x, out):
        out[:] = 2 * x
"""
BAD_ARGUMENT = 1


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("shape", ctypes.c_int64), ("stride", ctypes.c_int64)]


def call(function, threads, *arguments):
    given = (
        ctypes.c_int64(a) if isinstance(a, int) else Array(a.ctypes.data, len(a), *a.strides)
        for a in (threads, *arguments)
    )
    return function(*given)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    export(write(folder / "shares.py", KERNELS), folder, "--target", "cpu:baseline")
    found = ctypes.CDLL(str(folder / "libshares.so"))
    found.shares_last_error.restype = ctypes.c_char_p
    return found


def test_a_conflict_runs_in_order_and_is_reported_once(library, capfd):
    x = np.zeros(200, np.int32)
    assert call(library.shares_step, 100, x, x, 100) == call(library.shares_step, 100, x, x, 0) == 0
    assert x.tolist() == [1] * 200 and not capfd.readouterr().err
    for _ in range(2):
        assert call(library.shares_step, 199, x, x, 1) == 0
    assert x.tolist() == [*range(1, 201)]
    assert capfd.readouterr().err.count("independent=True") == 1


@pytest.mark.parametrize("bins", [1, 7, 100_000])
def test_no_update_is_lost(library, bins):
    out = np.zeros(bins, np.int32)
    assert call(library.shares_count, 100_000, out, bins) == 0
    assert (out == np.bincount(np.arange(100_000) % bins)).all()


def test_a_kernel_for_one_thread_may_be_launched_on_many(library):
    out = np.zeros(1, np.int32)
    assert call(library.shares_tick, 1, out) == call(library.shares_tick, 100_000, out) == 0
    assert out[0] == 100_001


@pytest.mark.parametrize(("length", "shift"), [(3, 5), (3, 1), (4, 5), (1, 0), (50, 0), (50, 1)])
def test_an_assignment_suits_any_extent_and_overlap(library, length, shift):
    ours, theirs = np.arange(60, dtype=np.int32), np.arange(60, dtype=np.int32)
    assert call(library.shares_double, 1, ours[:length], ours[shift : shift + length]) == 0
    theirs[shift : shift + length] = 2 * theirs[:length]
    assert (ours == theirs).all()


def test_a_missing_barrier_is_refused(library):
    out = np.zeros(64, np.int32)
    assert call(library.shares_rotate, 64, out, 1) == BAD_ARGUMENT and not out.any()
    assert b"a barrier is missing in rotate" in library.shares_last_error()
    assert call(library.shares_rotate, 64, out, 32) == 0
    assert out.tolist() == [*range(32)] * 2
