"""An operator that is known not to be associative is refused, wherever operands are regrouped."""

import functools
import itertools
import math
import operator

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import reduce, scan
from tests.harness import devices

FLAWED = {
    "sub": operator.sub,
    "np.subtract": np.subtract,
    "truediv": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "pow": math.pow,
    "lt": operator.lt,
    "reversed difference": lambda a, b: b - a,
    "mean": lambda a, b: (a + b) / 2,
    "whole mean": lambda a, b: (a + b) // 2,
    "decay": lambda a, b: 0.9 * a + b,
    "digits": lambda a, b: a * 10 + b,
    "count": lambda a, b: a + 1,
    "sum of squares": lambda a, b: a + b * b,
    "square first": lambda a, b: b**2 + a,
    "count of tests": lambda a, b: a + (b > 0),
}
SOUND = [
    lambda a, b: a + b + 1,
    lambda a, b: a - (0 - b),
    lambda a, b: b,
    lambda a, b: (a + b) % 7,
    lambda a, b: a + b - a * b,
    lambda a, b: a if a > b else b,
    lambda a, b: a if a > 0 else b,
    lambda a, b: a * (a > 0) + b * (a <= 0),
]


@pytest.mark.parametrize("name", FLAWED)
def test_the_algorithms_refuse_it(name):
    op = FLAWED[name]
    assert any(op(op(a, b), c) != op(a, op(b, c)) for a, b, c in itertools.permutations((9, 5, 2)))
    out = np.zeros(5)
    with pytest.raises(ValueError, match="reduce: op is not associative"):
        reduce(np.arange(5), op)
    with pytest.raises(ValueError, match="scan: op is not associative"):
        scan(np.arange(5.0), op, out=out)
    assert not out.any()


def test_it_depends_on_the_items():
    flags = np.array([True, False, True, True])
    assert reduce(flags, operator.ne) == functools.reduce(operator.ne, flags)
    for items, op in ((np.arange(4), operator.ne), (np.zeros(4, lw.dtype(lw.vec2)), operator.sub)):
        with pytest.raises(ValueError, match="not associative"):
            reduce(items, op)


def test_look_alikes_are_taken():
    a = np.array([3, -1, 4, 2, 5])
    with lw.use("python"):
        assert [reduce(a, op) for op in SOUND] == [functools.reduce(op, a) for op in SOUND]


@lw.kernel(group=32)
def totals(collective, op, wrap, x, out):
    i = lw.index()
    out[i] = collective(wrap(x[i]), op).x if wrap is lw.vec2 else collective(x[i], op)


@pytest.mark.devices(*devices.HOSTS)
@pytest.mark.filterwarnings("ignore:.*compiled again")
def test_groups_and_warps_refuse_it(device):
    x, out, launch = np.arange(1, 33), np.zeros(32), totals.options(device=device)[32]
    collectives = itertools.cycle((lw.group.reduce, lw.group.scan, lw.warp.reduce, lw.warp.scan))
    for op, wrap in [*((op, None) for op in FLAWED.values()), (operator.sub, lw.vec2)]:
        with pytest.raises((lw.CompileError, ValueError), match="not associative"):
            launch(next(collectives), op, wrap, x, out)
    launch(lw.group.scan, SOUND[0], None, x, out)
    assert out.tolist() == [*itertools.accumulate(x, SOUND[0])]
