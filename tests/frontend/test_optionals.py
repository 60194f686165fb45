"""Values that are None on only some paths, against plain Python."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.data.support import launch, same_effect, same_results

pytestmark = pytest.mark.needs("cpu")

KEYS = np.arange(-2, 7)
ROWS = np.array([[3.0, 1, 2, 5], [-1, -2, -3, -4], [0, 7, -7, 0], [np.nan, 1, 4, 9]])[
    np.arange(19) % 4
]


class Point(NamedTuple):
    x: float
    y: float


def maybe(k):
    """None, zero or another number."""
    if k % 3:
        return int(k) - 1


def either_or(x, default=9):
    return default if x is None else x


def first_positive(row):
    for k, x in enumerate(row):
        if x > 0:
            return k, x
    return None


def test_what_none_is_valid_for():
    def uses(k):
        x, y = maybe(k), maybe(k // 2)
        tests = x is None, None is not x, x == None, x == 3, x != y, not x, bool(x)  # noqa: E711
        within = x in (0, 3), x in (None, 1), 3 in (x, y), (x, 1) == (y, 1)
        classes = isinstance(x, int), hasattr(x, "real")
        chosen = x or 7, x or y or -1, either_or(x and 5), either_or(default=4, x=y)
        return *tests, *within, *classes, *chosen, (lambda: either_or(x))()

    same_results("cpu", uses, KEYS)


def test_match():
    def kind(k):
        match maybe(k), maybe(k // 2):
            case None, None:
                return (0,)
            case 0 | None, int(y):
                return (10 + y,)
            case int() as x, _ if x > 2:
                return (x * 100,)
            case _, y:
                return (either_or(y) * 1000,)

    same_results("cpu", kind, KEYS)


def test_a_tested_variable_has_its_value():
    def narrowed(k):
        x, items = maybe(k), [1]
        if x is not None and x > 0:
            items = [x]
        if (y := maybe(k + 1)) is None:
            y = 2
        found = [z for n in range(k) if (z := maybe(n)) is not None]
        while x is not None:
            items[0] += sum((1, 2, 3, 4)[:2]) + [x][0]
            x = maybe(x + 2) if x < 3 else None
        return items[0], [y][0], sum(found)

    same_results("cpu", narrowed, KEYS)


@pytest.mark.devices("cpu", "cuda-shim")
def test_loops_and_results(device):
    def search(i, rows, out):
        best = previous = where = None
        for k, x in enumerate(rows[i]):
            if best is None or x < best:
                best, where = x, k
            if k > 0:
                out[i, 0] += abs(x - previous)
            previous = x
        out[i, 1], out[i, 2] = best * 2, rows[i, where]
        if found := first_positive(rows[i]):
            k, x = found
            out[i, 3] = k + x + found[1]
        point = Point(best, 1.0) if i % 2 else None
        out[i, 4] = point.x if i % 2 else math.sqrt(where)

    same_effect(device, search, ROWS, np.zeros((19, 5)), threads=19)


def work_space(row, wanted):
    return len(row), np.zeros(len(row)) if wanted else None, lw.local(2, lw.f64) if wanted else None


def accumulate(wanted, total, x):
    if wanted:
        total += x


@pytest.mark.devices("cpu", "cuda-shim", "opencl")
def test_arrays(device):
    def arrays(i, rows, out):
        wanted = rows[i, 0] >= 0
        n, made, local = work_space(rows[i], wanted)
        view, last = out[i] if i % 3 else None, None
        for k in range(n):
            accumulate(wanted, made, rows[i, k])
            if wanted:
                local[k % 2] = made[k]
            if i % 3:
                view[k] = rows[i, k] if last is None else last.sum()
            last = rows[i] * k if rows[i, k] > 0 else last
        if made is not None:
            out[i, 4] = made.sum() + local[0] - local[1]

    same_effect(device, arrays, ROWS, np.zeros((19, 5)), threads=19)


def test_a_conflict_is_found_through_an_array_that_may_be_none():
    def count(i, a):
        whole = a if i else None
        row = a[1]
        _, part = (1, row) if i else (0, None)
        if i:
            whole[0, i] = whole[0, i - 1] + 1
            part[i] = part[i - 1] + 2

    with pytest.warns(lw.KernelWarning, match="conflict"):
        same_effect("cpu", count, np.zeros((2, 40)), threads=40)


def test_get_and_next():
    squares = {1: 1, 2: 4}

    def look_up(k):
        own = {n: n * n for n in range(k)}
        found = squares.get(k), own.get(3), next((n for n in range(k) if n > 2), None)
        return either_or(found[0]), either_or(found[1]), either_or(found[2])

    same_results("cpu", look_up, KEYS)


def test_print(capsys):
    def show(i):
        print(maybe(i), (maybe(i + 1), 2))

    for i in range(3):
        show(i)
    wanted = capsys.readouterr().out
    launch("cpu", show)
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(wanted.splitlines())


def _row(i, a):
    return a[i] if i else None


def _four(i):
    return maybe(i), maybe(i + 1), maybe(i + 2), maybe(i + 3)


def _store(i, a):
    a[i, 0] = maybe(i)


@pytest.mark.parametrize(
    "use",
    [
        lambda i, a: maybe(i) + 1,
        lambda i, a: maybe(i) < 1,
        lambda i, a: math.sqrt(maybe(i)),
        lambda i, a: _row(i, a)[0],
        lambda i, a: _row(i, a).size,
        lambda i, a: [x for x in _row(i, a)],
        _store,
    ],
)
def test_none_raises_as_in_python(use):
    a = np.ones((3, 2), np.int64)
    with pytest.raises((TypeError, AttributeError)) as python:
        use(0, a)
    with pytest.raises(python.type, match="None"):
        launch("cpu", use, a)


@pytest.mark.devices("cuda-shim")
def test_a_missing_array_is_not_touched(device):
    def fill(i, a):
        row = _row(i, a)
        for k in range(2):
            row[k] += 1

    with pytest.raises(TypeError, match="not subscriptable"):
        launch(device, fill, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda i, a: [maybe(i)], "needs to know whether it has a value of type int or None"),
        (lambda i, a: a[: maybe(i)], "needs to know"),
        (lambda i, a: print(f"{maybe(i)}"), "needs to know"),
        (lambda i, a: a.sum(axis=0 if i else None), "cannot be both"),
        (lambda i, a: maybe(i) in range(3), "not None"),
        (lambda i, a: len((*_four(i), *_four(i + 1), *_four(i + 2))), "more than 8 values"),
        (lambda i, a: [1] if i else None, "cannot be both a list and None"),
    ],
)
def test_refusals(use, complaint):
    with pytest.raises(lw.CompileError, match=complaint):
        launch("cpu", use, np.ones((3, 2)))


def test_none_is_no_index_and_no_element():
    with pytest.raises(TypeError, match="not None"):
        launch("cpu", _store, np.ones((3, 2)))
    with pytest.raises(TypeError, match="an index"):
        launch("cpu", lambda i, a: a[maybe(i)], np.ones(3))
