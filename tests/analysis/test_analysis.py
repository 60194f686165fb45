"""The analyses, on small IR."""

import itertools

import pytest

from lanewise.analysis.flow import Flow
from lanewise.analysis.intervals import TRANSFER
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uniformity import Uniformity, group_seed, vector_seed
from lanewise.ir import ops, types
from tests.compiler.support import find, module, named

# Counts, up to `limit`, the rounds in which a loaded value is positive.
COUNTING = """
%i: i64 = index [0]
%last: i64, %total: i64 = loop ^0 i64(0), i64(0) as (%k: i64, %hits: i64) {
  %more: bool = lt %k, STOP
  if ^1 %more {
    exit ^1
  } else {
    exit ^0 %k, %hits
  }
  %at: global = address %p, %i, i64(4)
  %x: i32 = load %at
  %positive: bool = lt i32(0), %x
  %one: i64 = convert %positive
  %sum: i64 = add %hits, %one
  %next: i64 = add %k, i64(1)
  continue ^0 %next, %sum
}
"""
PARAMS = "%limit: i64 [0, 1000], %p: global"


def counting(stop):
    return module(PARAMS, COUNTING.replace("STOP", stop))


@pytest.mark.parametrize("code", [c for c in TRANSFER if c.fold and c is not ops.CONVERT], ids=str)
def test_an_interval_holds_every_result(code):
    spans = [(-5, -2), (-3, 4), (0, 0), (0, 6), (1, 1), (2, 9)]
    for operands in itertools.product(spans, repeat=len(code.operands)):
        if interval := TRANSFER[code](*operands):
            for values in itertools.product(*(range(low, high + 1) for low, high in operands)):
                assert interval[0] <= code.fold(types.I64, *values) <= interval[1], values


def test_a_total_is_bounded_by_the_rounds_of_its_loop():
    made = counting("%limit")
    ranges = Ranges(made)
    assert ranges.of(named(made, "k")) == (0, 1000)
    assert ranges.of(named(made, "total")) == (0, 1000)


def test_a_sum_that_may_wrap_has_the_whole_range():
    made = module("%a: i8 [100, 120]", "%b: i8 = add %a, i8(10)\n%c: i8 = add %a, i8(7)")
    wraps, fits = find(made.kernel.body, "add")
    ranges = Ranges(made)
    assert (ranges.of(wraps), ranges.of(fits)) == ((-128, 127), (107, 127))


def test_a_result_says_nothing_of_the_arm_that_has_both_exits():
    body = """
    %small: bool = lt %n, i64(10)
    block ^0 {
      %found: bool = if ^1 %small {
        if ^2 %flag {
          exit ^1 bool(1)
        } else {
          exit ^2
        }
        exit ^1 bool(0)
      } else {
        exit ^0
      }
      if ^3 %found {
        %next: i64 = add %n, i64(1)
        exit ^3
      } else {
        exit ^3
      }
      exit ^0
    }
    """
    made = module("%n: i64 [0, 100], %flag: bool", body)
    low, high = Ranges(made).of(find(made.kernel.body, "add")[0])
    assert low <= 1 and high >= 10


def test_strides_follow_the_index():
    made = counting("%limit")
    body = made.kernel.body
    uniformity = Uniformity(body, vector_seed(1, 8))
    strides = [uniformity.stride(find(body, name)[0]) for name in ("index", "address", "load")]
    assert strides == [1, 4, None]
    assert [uniformity.stride(named(made, name)) for name in ("k", "hits", "last")] == [0, None, 0]
    assert not uniformity.reconvergence


def test_a_counter_is_uniform_among_the_lanes_still_in_a_divergent_loop():
    made = counting("%i")
    uniformity = Uniformity(made.kernel.body, vector_seed(1, 8))
    assert uniformity.is_uniform(named(made, "k"))
    assert uniformity.varies(named(made, "last"))


@pytest.mark.parametrize(("before", "complete"), [(True, True), (False, False)])
def test_a_barrier_is_complete_only_before_a_varying_exit(before, complete):
    leave = (
        "%i: i64 = index [0]\n%c: bool = lt %i, i64(3)\nif ^1 %c {\nexit ^0\n} else {\nexit ^1\n}"
    )
    inside = f"barrier\n{leave}" if before else f"{leave}\nbarrier"
    made = module("", f"block ^0 {{\n{inside}\nexit ^0\n}}", group=[8])
    assert (not Uniformity(made.kernel.body, group_seed).incomplete) == complete


def test_only_arguments_may_overlap_each_other():
    made = module("%p: global, %q: global", "%a: private = local [8]\n%b: private = local [8]")
    points_to = PointsTo(Flow(made.kernel.body))
    (p, q), (a, b) = made.kernel.params, made.kernel.body[:2]
    assert points_to.may_alias(p, q) and points_to.may_alias(a, a)
    assert not points_to.may_alias(a, b) and not points_to.may_alias(a, p)
