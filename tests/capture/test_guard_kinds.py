"""Each kind of guard tells objects apart, and survives the disk cache as plain data."""

import enum
import functools
import marshal
import math
from typing import NamedTuple, get_args

import numpy as np
import pytest

from lanewise.capture import guards
from lanewise.capture.guard_sets import GuardSet, inputs
from lanewise.capture.guards import Guard
from lanewise.compiler.artefact import _plain

FIRST, SECOND = (("argument", 0),), (("argument", 1),)


class Shade(enum.Enum):
    DARK = 1
    LIGHT = 2


class Span(NamedTuple):
    low: int


class Row(tuple):
    def first(self):
        return self[0]


class Settings:
    gain = 1


def hiding():
    (made := Settings()).gain = 2
    return made


def helper(x, by=1):
    return x + by


def element(layout):
    return np.zeros(1, [("a", layout)])[0]


# For each kind: whether it is passed at run time, a value, one that may stand for it, and one
# that may not.
SAMPLES = {
    guards.Scalar: (True, 1.0, 2.0, np.float32(1)),
    guards.Complex: (True, 1j, 2j, np.complex64(1j)),
    guards.Array: (True, np.zeros(2), np.ones(5), np.zeros((2, 1))),
    guards.Wrapped: (True, bytearray(2), memoryview(b"abc"), np.zeros(2, np.uint8)),
    guards.Member: (True, Shade.DARK, Shade.LIGHT, 1),
    guards.Number: (False, 0.0, float("0"), -0.0),
    guards.Text: (False, range(3), range(3), "range(0, 3)"),
    guards.Tuple: (False, (1, 2), (3, 4), Row((1, 2))),
    guards.TupleSubclass: (False, Row((1, 2)), Row((3, 4)), Row((1,))),
    guards.Table: (False, (*range(20),), (*range(20),), (*map(float, range(20)),)),
    guards.Struct: (False, Span(1), Span(2), (1,)),
    guards.Void: (False, element("f4"), element("f4"), element("i4")),
    guards.FixedMember: (False, Shade.DARK, Shade(1), Shade.LIGHT),
    guards.Dtype: (False, np.dtype([("a", "f4")]), element("f4").dtype, element("f4")),
    guards.Alias: (False, tuple[int], tuple[int], tuple[float]),
    guards.Named: (False, math.sin, math.sin, np.sin),
    guards.Module: (False, math, math, np),
    guards.Class: (False, Span, Span, Row),
    guards.Function: (False, helper, element, Row((1,)).first),
    guards.Code: (False, helper.__code__, helper.__code__.replace(), element.__code__),
    guards.Method: (False, Row((1,)).first, Row((2,)).first, Row.first),
    guards.Partial: (False, *(functools.partial(helper, **k) for k in ({"by": 1}, {"by": 2}, {}))),
    guards.Instance: (False, Settings(), Settings(), hiding()),
    guards.Unusable: (False, (x for x in ()), (x for x in "a"), [1]),
    guards.Time: (True, np.timedelta64(1, "s"), np.timedelta64(2, "s"), np.timedelta64(1, "m")),
}


def failures(guard, value):
    return [*GuardSet({FIRST: value}).failures([guard])]


def test_every_kind_is_in_the_union_and_has_its_own_tag():
    kinds = get_args(guards.Expected)
    assert {*kinds} == {*guards._Kind.__subclasses__()} == {*SAMPLES, guards.Same}
    assert len({kind.tag for kind in kinds}) == len(kinds)


@pytest.mark.parametrize("kind", SAMPLES, ids=lambda kind: kind.__name__)
def test_a_guard_tells_objects_apart_before_and_after_the_disk_cache(kind):
    dynamic, value, alike, unlike = SAMPLES[kind]
    made = GuardSet({FIRST: value}).add(FIRST, dynamic=dynamic)
    restored = Guard.restore(marshal.loads(marshal.dumps(_plain(made))))
    for guard in (made, restored):
        assert type(guard.expected) is kind
        assert not failures(guard, alike) and failures(guard, unlike)
        assert bool(inputs([guard])) == (kind in (guards.Scalar, guards.Array))


@pytest.mark.parametrize("built_with_one", [True, False])
def test_two_paths_must_go_on_leading_to_one_object_or_to_two(built_with_one):
    one, two = Settings(), Settings()
    aliased, apart = {FIRST: one, SECOND: one}, {FIRST: one, SECOND: two}
    built, other = (aliased, apart) if built_with_one else (apart, aliased)
    made = [*map(GuardSet(built).add, (FIRST, SECOND))]
    assert (made[1].expected == guards.Same(FIRST)) == built_with_one
    assert not [*GuardSet(built).failures(made)]
    assert [guard.path for guard, _ in GuardSet(other).failures(made)] == [SECOND]


def test_a_path_that_leads_nowhere_fails_with_nothing_found():
    guard = GuardSet({FIRST: Span(1)}).add((*FIRST, ("attr", "low")))
    assert failures(guard, Settings()) == [(guard, None)]
