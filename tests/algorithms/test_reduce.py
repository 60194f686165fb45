import array
import functools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import reduce
from lanewise.algorithms.reduce import LANES, LEAF, TILE
from tests.algorithms.support import (
    HUGE,
    SCALARS,
    SWEPT,
    Affine,
    Colour,
    affines,
    around,
    assert_same,
    compose,
    composed,
    numbers,
    peak_memory,
    sum_type,
)

pytestmark = pytest.mark.devices(*SWEPT)


def test_lengths(threads):
    a = numbers(HUGE, lw.i32)
    for n in [*around(LANES, LANES * LEAF, 3 * LANES * LEAF, TILE, 2 * TILE, LANES * TILE), HUGE]:
        assert_same(reduce(a[:n]), a[:n].sum())


def test_lengths_in_the_interpreter():
    with lw.use("python"):
        for n in [*around(LANES, LANES * LEAF), TILE + 1]:
            a = numbers(n, lw.i32)
            assert_same(reduce(a), a.sum())


def test_three_levels_of_tiles_and_an_index_past_31_bits():
    n = 2**31 + 5
    assert_same(reduce(np.broadcast_to(lw.u8(3), n)), lw.u64(3 * n))


@pytest.mark.parametrize("dtype", SCALARS)
def test_sums_of_every_type(on_device, dtype):
    a = numbers(300, dtype)
    assert_same(reduce(a), a.sum(dtype=sum_type(dtype)))
    assert_same(reduce(a[:0]), sum_type(dtype).type(0))


@pytest.mark.parametrize(
    "op, ufunc, dtype",
    [
        (min, np.minimum, lw.i8),
        (np.maximum, np.maximum, lw.u64),
        (operator.mul, np.multiply, lw.i32),
        (operator.xor, np.bitwise_xor, lw.u16),
        (operator.and_, np.bitwise_and, lw.bool),
        (lambda a, b: a + b, np.add, lw.u8),
    ],
)
def test_other_operators_keep_the_type(on_device, op, ufunc, dtype):
    a = numbers(100, dtype)
    a = a | 1 if op is operator.mul else a
    assert_same(reduce(a, op), ufunc.reduce(a, dtype=dtype))


def test_order_is_kept(threads):
    a = affines(3 * TILE + 1)
    expected = composed(a)
    for n in around(LEAF, 3 * LEAF, TILE, 3 * TILE)[1:]:
        assert reduce(a[:n], compose) == Affine(*expected[n - 1])


def test_structs_with_an_initial_value(on_device):
    a, initial = affines(70), Affine(3, 4)
    assert reduce(a, compose, initial=initial) == Affine(*composed(a, 3, 4)[-1])
    assert reduce(a[:0], compose, initial=initial) == initial


def test_vectors_add(on_device):
    rows = numbers(150, lw.f32).reshape(50, 3)
    assert reduce(rows.view(lw.dtype(lw.vec3))) == lw.vec3(*rows.sum(axis=0))


def test_plain_records_and_an_operator_that_gives_a_tuple(on_device):
    a = np.zeros(40, [("low", "i2"), ("high", "f8")])
    a["low"], a["high"] = numbers(40, lw.i16), np.arange(40)
    got = reduce(a, lambda p, q: (min(p.low, q.low), max(p.high, q.high)), initial=(0, 99.0))
    assert (got.low, got.high) == (a["low"].min(), 99.0)
    item, count = reduce(a, lambda p, q: (q[0], p[1] + q[1]), map=lambda p: (p, p.high * 0 + 1))
    assert (item.tolist(), count) == (a[-1].tolist(), 40)


def test_enum_members(on_device):
    a = np.array([1, 2, 1], lw.dtype(Colour))
    assert reduce(a, lambda p, q: q if q > p else p) is Colour.BLUE


def test_map_sets_the_type(on_device):
    a = np.array([-1.0, 0.5, 2.25] * 20, lw.f32)
    assert_same(reduce(a, map=lambda x: x if x > 0 else 0), lw.f32(55))
    assert_same(reduce(a, map=lambda x: x > 0), lw.i64(40))
    assert_same(reduce(np.full(50, 2**30, lw.i32), map=lw.i64, initial=1), lw.i64(50 * 2**30 + 1))
    assert reduce(a[:0], map=abs, initial=7) == 7
    assert reduce(a[:0], map=abs) == 0
    assert reduce(affines(0), map=lambda f: f.shift) == 0


class Moments(NamedTuple):
    count: int
    total: float


def test_map_to_tuples_and_structs(on_device):
    a = np.array([-1.0, 0.5, 2.25] * 20, lw.f32)
    got = reduce(
        a,
        lambda p, q: Moments(p.count + q.count, p.total + q.total),
        map=lambda x: Moments(1, x if x > 0 else 0),
    )
    assert (type(got), got) == (Moments, (60, 55.0))
    got = reduce(a, lambda p, q: (min(p[0], q[0]), max(p[1], q[1])), map=lambda x: (x, x))
    assert got == (-1.0, 2.25)
    k = np.arange(1, 40, 2, dtype=lw.u32)
    expected = Affine(*composed(np.stack([k, k], axis=1))[-1])
    assert reduce(k, compose, map=lambda x: Affine(x, x)) == expected
    wide = a.astype(lw.f64)
    assert reduce(wide, map=lambda x: lw.vec2(x, x / 2**200)).y == 35 / 2**200


def test_map_reads_a_field_and_a_captured_value(on_device):
    a = affines(50)
    for limit in (2**30, 2**31):
        assert reduce(a, map=lambda f: f.shift < limit) == (a["shift"] < limit).sum()  # noqa: B023


@pytest.mark.parametrize("op", [min, max])
def test_nan_is_treated_as_the_builtins_do(op):
    a = np.random.default_rng(0).standard_normal(2 * TILE + 40)
    a[TILE + 1], a[TILE + 2], a[1:LANES], a[TILE] = -99, 99, np.nan, np.nan
    assert_same(reduce(a, op), functools.reduce(op, a))
    assert_same(reduce(a[1:], op, initial=0.0), functools.reduce(op, a[1:], 0.0))
    assert math.isnan(reduce(a[1:], op))
    assert math.isnan(reduce(a, np.maximum))


@pytest.mark.parametrize("dtype", [lw.f32, lw.f64])
@pytest.mark.parametrize("op", [operator.add, lambda a, b: a + b], ids=["add", "lambda"])
def test_float_sums_are_as_accurate_as_numpys(dtype, op):
    for a in (np.full(3_000_001, 0.1, dtype), np.random.default_rng(0).random(3_000_001, dtype)):
        exact = math.fsum(a.tolist())
        allowed = abs(float(a.sum()) - exact) + float(np.spacing(dtype(exact)))
        assert abs(float(reduce(a, op)) - exact) <= allowed


def test_half_floats_do_not_stall():
    assert_same(reduce(np.ones(40_000, lw.f16)), lw.f16(40_000))


def test_float_sums_do_not_depend_on_the_threads(threads):
    a = np.random.default_rng(0).standard_normal(1_000_003, lw.f32)
    got = reduce(a)
    lw.set_threads(1)
    assert_same(got, reduce(a))


def test_any_rank_and_strides():
    cube = numbers(60 * 70 * 80, lw.i32).reshape(60, 70, 80)
    views = [cube, cube.T, cube[::-1, 3:, ::3], cube[:, 0, 0], cube[1, 2, 3, ...], cube[:, :0]]
    for a in [*views, cube.reshape(2, 30, 7, 10, 80)[:, :, :, 1:]]:
        assert_same(reduce(a), a.sum())


def test_any_rank_is_read_in_row_major_order():
    a = affines(3 * 5000).reshape(5000, 3)
    for view in (a.T, a[::-1, :2]):
        assert reduce(view, compose) == Affine(*composed(view.ravel())[-1])


def test_other_host_arrays(on_device):
    assert reduce(array.array("i", [1, 2, 3])) == 6
    assert reduce(b"\xff\xff") == 510


def test_memory():
    a = numbers(4_000_000, lw.u8)
    for view in (a, a.reshape(2000, 2000)[:, 1:]):
        assert peak_memory(functools.partial(reduce, view)) < view.nbytes / 100


def test_an_operators_error_surfaces(on_device):
    def checked(a, b):
        assert b < 50, "too large"
        return max(a, b)

    with pytest.raises(AssertionError, match="too large"):
        reduce(np.arange(60), checked)


@pytest.mark.parametrize(
    "arguments, options, error, message",
    [
        (([1, 2],), {}, TypeError, "np.asarray"),
        ((np.array(["a"]),), {}, TypeError, "reduce: a has elements of type"),
        ((np.ones(2, ">i4"),), {}, TypeError, "byte order"),
        ((np.ma.array([1]),), {}, TypeError, "masked"),
        ((np.ones(2), "sum"), {}, TypeError, "op must be a function"),
        ((np.ones(2),), {"map": 2}, TypeError, "map must be a function"),
        ((np.ones(2),), {"map": lambda x: None}, TypeError, "map must return a number"),
        ((np.ones(2),), {"map": lambda x: (x,) * 65}, TypeError, "too long a tuple"),
        ((np.ones(0), min), {}, ValueError, "needs initial"),
        ((affines(0), compose), {}, ValueError, "needs initial"),
        ((np.ones(2, lw.i32),), {"initial": 0.5}, TypeError, "initial must be i64"),
        ((np.ones(2, lw.u8), max), {"initial": 256}, OverflowError, "initial is 256"),
        ((affines(2), compose), {"initial": 1}, TypeError, "2 fields"),
    ],
)
def test_bad_input(arguments, options, error, message):
    with pytest.raises(error, match=message):
        reduce(*arguments, **options)
