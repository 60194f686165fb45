"""A slice's attributes, and an iterator that goes on after `next`, against Python and Numba."""

import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.data.support import launch, same_effect, same_results

pytestmark = pytest.mark.needs("cpu")

BOUNDS = [*map(np.array, zip(*itertools.product((-9, -2, 3, 9), (-1, 2), (-2, 1)), strict=True))]


def test_a_slice_has_its_bounds():
    def read(a, b, c):
        full, open_ = slice(a, b, c), slice(b)
        missing = open_.start is None, open_.step is None
        clamped = *full.indices(5), *open_.indices(0), *slice(None, None, c).indices(b + 1)
        return full.start, full.stop, full.step, open_.stop, *missing, *clamped

    same_results("cpu", read, *BOUNDS)


def test_a_slice_in_numba_has_no_missing_bound():
    @pytest.importorskip("numba").njit
    def read(a, b, c):
        stepped, narrow = slice(None, None, c), slice(np.int8(a), None)
        bounds = stepped.start, stepped.stop, narrow.start, narrow.stop, narrow.step, slice(b).start
        return bounds + stepped.indices(4) + slice(a, b, c).indices(5)

    same_results("cpu", read, *BOUNDS)


def test_next_leaves_the_rest():
    def rest(i, a, out):
        places = np.ndindex(a[:i].shape)
        next(places, (0, 0))
        for row, column in places:
            out[i, 0] += a[row, column]
        pairs = enumerate(zip(a[i], reversed(range(9)), strict=False), 5)
        out[i, 1] = next(pairs)[0] * next(pairs)[1][0]
        out[i, 2] = sum(k * x + y for k, (x, y) in pairs)
        mixed = iter((1, (2, i), (3, 4.5, 6)))
        out[i, 3] = next(mixed) + sum(sum(items) for items in mixed)
        short = iter(range(i))
        out[i, 4] = next(short, 7) + 10 * next(short, 8) + 100 * len(list(short))

    same_effect("cpu", rest, np.arange(12.0).reshape(3, 4), np.zeros((3, 5)))


def _in_a_loop(i, a):
    items = iter(a)
    next(items)
    while next(items) < i:
        pass


def _on_one_path(i, a):
    items = iter(a)
    if i:
        next(items)
    a[i] = sum(items)


def _of_a_list(i, a):
    items = iter([i, 1])
    a[i] = next(items) + next(items)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (_in_a_loop, lw.CompileError, "only once"),
        (_of_a_list, lw.CompileError, "only once"),
        (_on_one_path, lw.CompileError, "an iterator after 1 next"),
        (lambda i, a: slice(i).indices(i - 1), ValueError, "length should not be negative"),
        (lambda i, a: slice(0, 1, i).indices(3), ValueError, "step cannot be zero"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        launch("cpu", function, np.arange(4))
