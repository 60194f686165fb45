import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.compiler.support import stage
from tests.passes.support import (
    F1,
    check,
    check_bounds,
    counted,
    find,
    leaves_alone,
    outermost,
    run,
    when,
)

PASS = "hoist_checks"


def window(before=""):
    body = f"""
    {before}
    %at: i64 = add %k, %n
    {check_bounds("%at", "%x_extent0")}
    %p: global = address %x, %at, i64(4)
    store %p, f32(0)
    """
    return counted("i64(0)", "%y_extent0", body)


def test_an_index_that_follows_the_counter_is_checked_before_the_loop():
    after = run(PASS, window())
    assert outermost(after, "check", "loop") == ["check", "loop"]
    assert not find(find(after, "loop"), "check")


@pytest.mark.parametrize(
    "before",
    [
        when("%c", "exit ^count"),
        check("%c", "ValueError", optional=False),
        'print ["", [], "", false]',
    ],
    ids=["a break", "another error", "a print"],
)
def test_a_loop_that_may_do_something_else_first_keeps_its_check(before):
    assert leaves_alone(PASS, window(f"%c: bool = load %y\n{before}"))


def test_a_check_that_some_rounds_skip_stays():
    body = "%c: bool = load %y\n" + when("%c", check_bounds("%k", "%x_extent0"))
    assert leaves_alone(PASS, counted("i64(0)", "%n", body))


def test_a_counted_loop_checks_its_indices_before_it_starts():
    def window(x, out, n: int):
        i = lw.index()
        total = lw.f32(0)
        for k in range(n):
            total += x[i + k]
        out[i] = total

    (loop,) = find(stage(window, F1, F1, int, name="optimised"), "loop")
    assert not find(loop.regions[0], "check")


@pytest.mark.parametrize("step", [1, -1])
def test_an_index_that_runs_against_the_counter_fails_where_python_would(step):
    def backwards(x, out, top: int, start: int, stop: int):
        for k in range(start, stop, step):
            out[0] += x[top - k]

    x, kernel = np.arange(10, dtype=np.float32), lw.kernel(backwards, independent=True)
    for top, start, stop in itertools.product((3, 9, 12), (-2, 0, 9), (-3, -1, 4, 10)):
        indices, out = [top - k for k in range(start, stop, step)], np.zeros(1, np.float32)
        if wrong := [index for index in indices if not 0 <= index < len(x)]:
            with pytest.raises(IndexError, match=f"index {wrong[0]} "):
                kernel[1](x, out, top, start, stop)
        else:
            kernel[1](x, out, top, start, stop)
            assert out[0] == x[indices].sum()


def test_an_index_that_runs_against_the_counter_is_checked_before_the_loop():
    body = "%at: i64 = sub %n, %k\n" + check_bounds("%at", "%x_extent0")
    assert outermost(run(PASS, counted("i64(0)", "%n", body)), "check") == ["check"]
    assert leaves_alone(PASS, counted("i64(0)", "%n", body.replace("sub %n,", "mul %k,")))
