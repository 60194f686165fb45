"""Counted loops become general ones, with a flag only where a step could wrap."""

import pytest

from lanewise.ir import types
from lanewise.ir.nodes import Trips
from tests.passes.support import counted, find, kernel, leaves_alone, run, text

PASS = "lower_counted_loops"
FILL = "%at: global = address %x, %k, i64(4)\nstore %at, f32(0)"


def lowered(stop, step, body=FILL):
    module = kernel(counted("i64(0)", stop, body, step=step), "x: f32[1], n: i64, m: i64")
    (loop,) = find(run(PASS, module), "loop")
    return loop


def test_the_loop_then_carries_and_tests_its_counter():
    after = run(PASS, counted("i64(2)", "%n", "%next: f32 = neg %total", "f32(1)"))
    assert text(after) == text("""
    %sum: f32 = loop ^loop [null, false] i64(2), f32(1.0) as (%k: i64, %total: f32) {
      %more: bool = lt %k, %n
      if ^guard %more {
        exit ^guard
      } else {
        exit ^loop %total
      }
      %following: i64 = add %k, i64(1)
      %next: f32 = neg %total
      continue ^loop %following, %next
    }""")


@pytest.mark.parametrize(
    ("stop", "step", "has_flag"),
    [
        ("%n", "i64(1)", False),
        ("%n", "i64(-1)", False),
        ("%x_extent0", "i64(7)", False),
        ("%x_extent0", "%x_extent0", False),
        ("%n", "%m", True),
        (f"i64({2**63 - 1})", f"i64({2**62})", True),
        (f"i64({-(2**63)})", f"i64({-(2**62) - 1})", True),
    ],
)
def test_only_a_step_that_may_wrap_needs_a_flag(stop, step, has_flag):
    carried = [param.type for param in lowered(stop, step).params]
    assert carried == [types.I64, types.BOOL][: 1 + has_flag]


def test_the_back_end_is_told_of_the_trips():
    assert lowered("i64(10)", "i64(3)").attr == Trips(len(range(0, 10, 3)), True)
    assert lowered("%n", "i64(1)", "store %x, f32(0)").attr == Trips(None, False)


def test_a_general_loop_stays():
    assert leaves_alone(PASS, "loop ^0 {\nfence\ncontinue ^0\n}")
