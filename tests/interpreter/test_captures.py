"""The device runs copies of what leads to arrays, yet assignments reach the user's own objects."""

import sys

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import kernel

here = sys.modules[__name__]
calls, front, back = 0, np.zeros(3), np.ones(3)


class Counter:
    def read(self):
        return calls

    def bump(self):
        global calls
        calls += 1


def makes_an_array(out):
    global calls
    counter = Counter()
    calls += int(np.ones(1)[0])
    seen = counter.read()
    out[lw.index()] = seen


def captures_an_array(out):
    global calls
    calls += len(front) - 2
    out[lw.index()] = Counter().read()


def leaves_it_to_a_method(out):
    Counter().bump()
    out[lw.index()] = calls + np.zeros(1)[0]


def goes_through_the_module(out):
    here.calls += 1
    out[lw.index()] = calls + np.zeros(1)[0]


def assigns_last(out):
    global calls
    out[lw.index()] = lw.index() + len(front) - 2
    calls = lw.index() + 1


@pytest.mark.parametrize(
    "function",
    [
        makes_an_array,
        captures_an_array,
        leaves_it_to_a_method,
        goes_through_the_module,
        assigns_last,
    ],
)
def test_a_global_counter_is_kept(function, monkeypatch):
    monkeypatch.setattr(here, "calls", 0)
    kernel(function)[3](out := np.zeros(3))
    assert (out.tolist(), calls) == ([1, 2, 3], 3)


def test_arrays_that_change_places_stay_the_users_own_and_checked():
    pair, first, second = [front, back], front, back

    @kernel
    def swap(k):
        global front, back
        front, back = back, front
        pair[0], pair[1] = pair[1], pair[0]
        front[k]

    swap[1](0)
    assert front is pair[0] is second and back is pair[1] is first
    with pytest.raises(IndexError, match="count from the end"):
        swap[1](-1)
    assert front is first


def test_a_closure_is_shared_and_reaches_its_owner():
    total, sums = 0, np.zeros(2)

    def add(row):
        nonlocal sums
        sums = sums + row

    @kernel
    def count(a):
        nonlocal total
        add(a[lw.index()])
        total += np.ones(2) @ sums

    count[2](np.ones((2, 2)))
    assert (total, type(sums), sums.tolist()) == (6, np.ndarray, [2, 2])


def test_a_method_assigns_to_its_own_instance_and_finalises_no_other():
    class Log:
        def __init__(self):
            self.out, self.calls = np.zeros(2), 0

        @kernel
        def step(self):
            self.calls += 1
            self.out[lw.index()] = self.last = self.calls

    class Closing(Log):
        def __del__(self):
            self.out[:] = -1

    for log in (Log(), Closing()):
        log.step[2]()
        assert (log.calls, log.last, log.out.tolist()) == (2, 2, [1, 2])


def test_each_launch_decides_whether_a_record_is_stored_through():
    @kernel
    def swap(visit, a):
        p = a[0]
        visit(p)
        a[0] = a[1]
        a[1] = p

    def clear(p):
        p["x"] = 0

    a = np.array([(1,), (2,)], [("x", "i4")])
    swap[1](len, a)
    assert a["x"].tolist() == [2, 1]
    swap[1](clear, a)
    assert a["x"].tolist() == [1, 1]


def test_what_a_numba_function_changes_is_an_update():
    @pytest.importorskip("numba").njit
    def add(cells, k):
        cells[k % 2] += k

    kernel(lambda cells: add(cells, lw.index()))[5](cells := np.zeros(2))
    assert cells.tolist() == [6, 4]
