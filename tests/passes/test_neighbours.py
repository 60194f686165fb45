"""Transposes are tiled and channels are folded however they are spelt, with NumPy's results."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.passes.support import explained

# Where a thread reads, of its indices and the launch's extents; NumPy applies it to whole grids.
TRANSPOSES = {
    "plain": lambda i, j, _n, _m: (j, i),
    "shifted": lambda i, j, _n, _m: (j + 1, i + 1),
    "flipped": lambda i, j, n, _m: (j, n - 1 - i),
    "both flipped": lambda i, j, n, m: (m - 1 - j, n - 1 - i),
    "stretched": lambda i, j, _n, _m: (2 * j, i),
    "periodic": lambda i, j, n, m: ((j + 5) % m, (i + 7) % n),
}


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(1).integers(1, 100, shape).astype(dtype)


@pytest.mark.parametrize("place", TRANSPOSES.values(), ids=TRANSPOSES)
def test_a_transpose_is_tiled(place):
    def load(a, out):
        i, j = lw.index2()
        out[i, j] = a[place(i, j, *out.shape)]

    def store(a, out):
        i, j = lw.index2()
        a[place(i, j, *out.shape)] = -out[i, j]

    a, out = numbers(150, 70), numbers(67, 75)
    assert "tiles" in explained(load, a, out) and "tiles" in explained(store, a, out)
    at, expected = place(*np.indices(out.shape), *out.shape), a.copy()
    lw.kernel(load)[out.shape](a, out)
    assert np.array_equal(out, a[at])
    expected[at] = -out
    lw.kernel(store)[out.shape](a, out)
    assert np.array_equal(a, expected)


@pytest.mark.parametrize("place", TRANSPOSES.values(), ids=TRANSPOSES)
def test_a_large_transpose_prefetches_the_next_tile(place):
    @lw.kernel
    def load(a, out):
        i, j = lw.index2()
        out[i, j] = a[place(i, j, *out.shape)]

    a, out = np.arange(2200 * 1101.0).reshape(2200, 1101), np.zeros((1100, 1099))
    assert "llvm.prefetch" in load.compile(a, out).source
    load[out.shape](a, out)
    assert np.array_equal(out, a[place(*np.indices(out.shape), *out.shape)])


def test_a_view_a_flat_array_and_a_test_of_the_edge_are_tiled():
    def view(a, out):
        i, j = lw.index2()
        if j > 0:
            out[i, j] = a.T[i, j - 1]

    def flat(a, out):
        i, j = lw.index2()
        if j > 0:
            out[i, j] = a[(j - 1) * len(out) + i]

    a = numbers(70, 35)
    for function, given in ((view, a), (flat, a.ravel())):
        out = np.zeros((35, 70), np.float32)
        lw.kernel(function)[out.shape](given, out)
        assert np.array_equal(out[:, 1:], a.T[:, :-1]) and not out[:, 0].any()
        assert "tiles" in explained(function, given, out)


def test_rows_that_are_only_shifted_or_flipped_are_not_tiled():
    def mirror(a, out):
        i, j = lw.index2()
        out[i, j] = a[i + 1, out.shape[1] - 1 - j]

    assert "tiles" not in explained(mirror, numbers(40, 40), numbers(39, 40))


@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0), (2, 0, 1)])
def test_a_transpose_of_three_axes_is_tiled_along_the_contiguous_one(order):
    first, second, third = order

    def permute(a, out):
        at = lw.index3()
        out[at] = a[at[first], at[second], at[third]]

    out = np.zeros((35, 67, 41), np.float32)
    a = numbers(*(out.shape[axis] for axis in order))
    lw.kernel(permute)[out.shape](a, out)
    assert np.array_equal(out.transpose(order), a)
    schedule = lw.kernel(permute).compile(a, out)._compilation.lowered.schedule
    assert schedule.tile_rows > 1 and schedule.tile_axis == third


@pytest.mark.filterwarnings("ignore:threads of")
def test_a_shifted_transpose_onto_itself_runs_in_order():
    def shifted(a, out):
        i, j = lw.index2()
        out[i, j] = a[j + 1, i + 1]

    expected, actual = numbers(41, 41), numbers(41, 41)
    oracle.run(shifted, (40, 40), expected, expected)
    lw.kernel(shifted)[40, 40](actual, actual)
    assert np.array_equal(actual, expected)


# A thread's test, of its column, its channel, its value and its pixel's mask.
TESTS = {
    "edge": lambda x, _c, _v, _m: x > 0,
    "channel": lambda _x, c, _v, _m: c < 2,
    "value": lambda _x, _c, v, _m: v > 50,
    "mask": lambda _x, _c, _v, m: m,
}


def under_if(a, mask, out, test):
    y, x, c = lw.index3()
    if test(x, c, a[y, x, c], mask[y, x]):
        out[y, x, c] = 2 * a[y, x, c]


def under_else(a, mask, out, test):
    y, x, c = lw.index3()
    if not test(x, c, a[y, x, c], mask[y, x]):
        out[y, x, c] = 7
    else:
        out[y, x, c] = 2 * a[y, x, c]


def after_return(a, mask, out, test):
    y, x, c = lw.index3()
    if not test(x, c, a[y, x, c], mask[y, x]):
        return
    out[y, x, c] = 2 * a[y, x, c]


def masks(*shape):
    """Its first row is all on, its second all off, and the rest are mixed."""
    mask = numbers(*shape) > 50
    mask[0], mask[1] = True, False
    return mask


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
@pytest.mark.parametrize(
    ("function", "dtype"), [(under_if, "u1"), (under_else, "f4"), (after_return, "f4")]
)
def test_channels_under_a_condition_are_folded(function, dtype, test):
    a, mask = numbers(4, 101, 3, dtype=dtype), masks(4, 101)
    holds = test(np.arange(101)[:, None], np.arange(3), a, mask[..., None])
    assert "a whole row of 3" in explained(function, a, mask, a, test)
    for out in (np.zeros_like(a), a):
        expected = np.where(holds, 2 * a, 7 if function is under_else else out)
        lw.kernel(function)[a.shape](a, mask, out, test)
        assert np.array_equal(out, expected)


def masked(a, mask, out):
    x, c = lw.index2()
    if mask[x]:
        out[x, c] = 2 * a[x, c]


@pytest.mark.parametrize("target", ["cpu:avx2", "cpu:avx512", "cpu:neon"])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_test_of_the_pixel_is_shared_and_its_channels_move_together(dtype, target):
    a = numbers(50, 3, dtype=dtype)
    text = explained(masked, a, a[:, 0] > 0, a, target=target, lanes=16)
    assert "a whole row of 3" in text and "interleaved load" in text and "interleaved store" in text
    assert "overlaps" not in text


def test_a_long_row_with_a_few_columns_under_a_test_is_not_folded():
    def first_columns(a, out):
        i, j = lw.index2()
        a[i, j] += 1
        if j < 3:
            out[i, j] = a[i, j]

    assert "whole row" not in explained(first_columns, numbers(50, 100), numbers(50, 3))


@pytest.mark.filterwarnings("ignore:threads of")
@pytest.mark.parametrize("shift", [1, 3])
def test_masked_channels_of_overlapping_arguments_keep_the_order_of_threads(shift):
    def views():
        items = numbers(303)
        return items[:300].reshape(-1, 3), masks(10, 10).ravel(), items[shift:][:300].reshape(-1, 3)

    expected, actual = views(), views()
    oracle.run(masked, (100, 3), *expected)
    lw.kernel(masked)[100, 3](*actual)
    oracle.assert_same(actual, expected)


@pytest.mark.skipif(sys.platform == "win32", reason="it uses mprotect")
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_pixel_that_is_masked_off_is_not_touched(dtype):
    """The image runs into a page that faults, at a pixel where no vector begins."""
    page, size = mmap.PAGESIZE, 3 * np.dtype(dtype).itemsize
    memory = np.frombuffer(mmap.mmap(-1, 2 * page), np.uint8)
    image = memory[page - 70 * size : page + 130 * size].view(dtype).reshape(200, 3)
    image[:70] = before = numbers(70, 3, dtype=dtype)
    address = ctypes.c_void_p(memory.ctypes.data + page)
    assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    lw.kernel(masked)[200, 3](image, np.arange(200) < 70, image)
    assert np.array_equal(image[:70], 2 * before)


def test_fields_that_arithmetic_tells_apart_are_one_wide_access():
    def swap(a, out):
        i = lw.index()
        out[2 * i], out[2 * i + 1] = a[1 + i * 2], a[(i + 1) * 2 - 2]

    a, out = numbers(202), np.zeros(202, np.float32)
    lw.kernel(swap)[101](a, out)
    assert np.array_equal(out.reshape(-1, 2), a.reshape(-1, 2)[:, ::-1])
    assert "interleaved load" in (text := explained(swap, a, out)) and "interleaved store" in text


@pytest.mark.parametrize("item", ["i2", "f4"])
def test_a_masked_store_leaves_the_other_fields_of_a_packed_struct(item):
    def swap(a, mask, out):
        i = lw.index()
        if mask[i]:
            out[i].p, out[i].q = a[i].q, a[i].p

    dtype = np.dtype([("tag", "u1"), ("p", item), ("gap", item), ("q", item), ("end", "u1", 3)])
    a, out = numbers(2, 100 * dtype.itemsize, dtype="u1").view(dtype)
    mask, expected = masks(10, 10).ravel(), out.copy()
    expected["p"][mask], expected["q"][mask] = a["q"][mask], a["p"][mask]
    lw.kernel(swap)[100](a, mask, out)
    assert out.tobytes() == expected.tobytes()


def test_totals_are_kept_apart_in_tiles_whose_rows_are_not_consecutive():
    def totals(a, rows, planes):
        i, j, k = lw.index3()
        rows[i, j] += a[k, j, i]
        planes[j] += a[k, j, i]

    a, rows, planes = numbers(41, 5, 35, dtype="i4"), np.zeros((35, 5), "i4"), np.zeros(5, "i4")
    assert "tiles" in explained(totals, a, rows, planes)
    lw.kernel(totals)[a.T.shape](a, rows, planes)
    assert np.array_equal(rows, a.T.sum(2)) and np.array_equal(planes, a.T.sum((0, 2)))
