"""Loops that count mean what they do in Python, at the ends of their integers too."""

import itertools

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.devices("cpu", "cuda-shim")

TOP = 2**63 - 1
ENDS = [-TOP - 1, -TOP + 2, -(2**62), -5, 0, 4, 2**62, TOP - 3, TOP]
STEPS = [-TOP - 1, -(2**62), -3, -1, 1, 2, 2**62 + 1, TOP]
ROUNDS = 6  # a longer loop breaks


def visit(start, stop, step, out):
    """Note the number of rounds, the variable after the loop, and whether the loop ran out."""
    k, rounds = 7, 0
    for k in range(start, stop, step):
        if rounds == ROUNDS:
            break
        rounds += 1
        if k % 2:
            continue
        k //= 4
    else:
        out[2] = 1
    out[0], out[1] = rounds, k


def in_python(function, rows):
    expected = np.zeros((len(rows), 3), np.int64)
    for row, out in zip(rows, expected, strict=True):
        function(*row, out)
    return expected.tolist()


def test_a_range_of_each_threads_own(compiled_device):
    @lw.kernel(device=compiled_device)
    def each(rows, out):
        i = lw.index()
        visit(int(rows[i, 0]), int(rows[i, 1]), int(rows[i, 2]), out[i])

    rows = [*itertools.product(ENDS, ENDS, STEPS)]
    each[len(rows)](np.array(rows), out := np.zeros((len(rows), 3), np.int64))
    assert out.tolist() == in_python(visit, rows)


@pytest.mark.parametrize("step", [-(2**62), -1, 2])
def test_a_constant_step(compiled_device, step):
    @lw.kernel(device=compiled_device)
    def each(rows, out, step: lw.Const):
        i = lw.index()
        visit(int(rows[i, 0]), int(rows[i, 1]), step, out[i])

    rows = [*itertools.product(ENDS, ENDS, [step])]
    each[len(rows)](np.array(rows), out := np.zeros((len(rows), 3), np.int64), step)
    assert out.tolist() == in_python(visit, rows)


def count_with_while(start, stop, out):
    k, rounds = start, 0
    while k < stop:
        rounds += 1
        k += 1
        if rounds == ROUNDS:
            break
    else:
        out[2] = 1
    out[0], out[1] = rounds, k


def test_a_while_loops_counter_is_left_at_its_stop(compiled_device):
    @lw.kernel(device=compiled_device)
    def each(rows, out):
        i = lw.index()
        count_with_while(int(rows[i, 0]), int(rows[i, 1]), out[i])

    rows = [*itertools.product(ENDS, ENDS)]
    each[len(rows)](np.array(rows), out := np.zeros((len(rows), 3), np.int64))
    assert out.tolist() == in_python(count_with_while, rows)


def test_a_while_loops_narrow_counter_still_wraps(compiled_device):
    def wrap_round(start, stop, out):
        k = lw.i8(start)
        while k < lw.i8(stop):
            out[0] += 1
            k = lw.i8(k + lw.i8(7))
        out[1] = k

    @lw.kernel(device=compiled_device)
    def each(rows, out):
        i = lw.index()
        wrap_round(rows[i, 0], rows[i, 1], out[i])

    rows = [*itertools.product([-128, 3, 120], [-100, 121, 126, 127])]
    each[len(rows)](np.array(rows, np.int8), out := np.zeros((len(rows), 3), np.int64))
    with np.errstate(over="ignore"):
        assert out.tolist() == in_python(wrap_round, rows)


def backwards(start, stop, step, out):
    pairs = zip(reversed(range(start, stop, step)), range(ROUNDS), strict=False)
    for rounds, (k, _) in enumerate(pairs, 1):
        out[0], out[1] = rounds, k


def test_a_range_that_is_reversed_zipped_and_enumerated(compiled_device):
    @lw.kernel(device=compiled_device)
    def each(rows, out):
        i = lw.index()
        backwards(int(rows[i, 0]), int(rows[i, 1]), int(rows[i, 2]), out[i])

    every = itertools.product(ENDS, ENDS, STEPS)
    rows = [(a, b, step) for a, b, step in every if abs(b - a) // abs(step) < TOP]  # has a len()
    each[len(rows)](np.array(rows), out := np.zeros((len(rows), 3), np.int64))
    assert out.tolist() == in_python(backwards, rows)
