"""General loops that run through a range become counted ones."""

import pytest

from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Trips, i64
from tests.passes.support import F1, compiled, find, leaves_alone, run, text, when

PASS = "recognise_counted_loops"


def while_loop(test="%more: bool = lt %k, %n", step="add %k, i64(1)", limit="%limit"):
    return f"""%last: i64 = loop ^0 i64(3), %n as (%k: i64, %limit: i64) {{
      {test}
      {when("%more", "", "exit ^0 %k")}
      %at: global = address %x, %k, i64(4)
      store %at, %limit
      %next: i64 = {step}
      %less: i64 = add %limit, i64(-1)
      continue ^0 %next, {limit}
    }}
    store %y, %last"""


def test_a_stop_that_never_changes_is_computed_before_the_loop():
    test = "%stop: i64 = neg %n\n%more: bool = lt %k, %stop"
    assert text(run(PASS, while_loop(test, limit="%less"))) == text("""
    %stop: i64 = neg %n
    %last: i64 = loop ^loop %n as (%limit: i64) {
      %k: i64, %more: bool = range i64(3), %stop, i64(1)
      if ^guard %more {
        exit ^guard
      } else {
        exit ^loop %k
      }
      %at: global = address %x, %k, i64(4)
      store %at, %limit
      %less: i64 = add %limit, i64(-1)
      continue ^loop %less
    }
    store %y, %last""")


@pytest.mark.parametrize(
    ("test", "step"), [("lt %n, %k", -1), ("lt %k, %x_extent0", 4), ("lt i64(-9), %k", -2)]
)
def test_other_steps_count_where_they_cannot_wrap(test, step):
    after = run(PASS, while_loop(f"%more: bool = {test}", f"add %k, i64({step})"))
    assert counter_of(*find(after, "loop")).step is i64(step)


@pytest.mark.parametrize(
    "loop",
    [
        while_loop("%more: bool = lt %k, %limit", limit="%less"),
        while_loop(step=f"add %k, i64({2**62})"),
    ],
    ids=["the stop moves", "the step may wrap"],
)
def test_a_loop_that_counts_through_no_range_stays_general(loop):
    (after,) = find(run(PASS, loop), "loop")
    assert (counter_of(after), after.attr) == (None, Trips(None, True))


@pytest.mark.parametrize("step", ["mul %k, i64(2)", "add %k, i64(-1)", "add %k, %n"])
def test_a_loop_that_does_not_count_towards_its_stop_stays(step):
    assert leaves_alone(PASS, while_loop(step=step, limit="%less"))


def test_a_while_loop_is_optimised_as_its_for_loop_is():
    def with_for(x: F1, y: F1):
        for k in range(len(y) - 1):
            x[0] = max(x[0], y[k + 1], x[k])

    def with_while(x: F1, y: F1):
        k = 0
        while k < len(y) - 1:
            x[0] = max(x[0], y[k + 1], x[k])
            k += 1

    for function in (with_for, with_while):
        optimised = compiled(function, independent=True).ir("optimised")
        assert " = range " in optimised
        assert "check" not in optimised.partition(" = range ")[2]
