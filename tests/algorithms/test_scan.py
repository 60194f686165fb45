import array
import itertools
import operator

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import scan
from lanewise.algorithms.reduce import LANES, TILE
from tests.algorithms.support import (
    HUGE,
    SCALARS,
    SWEPT,
    Affine,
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


def shifted(totals, first):
    return np.concatenate([np.array([first], totals.dtype), totals])[:-1]


def test_lengths(threads):
    a = numbers(HUGE, lw.i32)
    totals = np.cumsum(a)
    for n in [*around(LANES, TILE, 2 * TILE, (LANES + 1) * TILE), HUGE]:
        assert_same(scan(a[:n]), totals[:n])
        assert_same(scan(a[:n], exclusive=True, initial=7), shifted(totals[:n] + 7, 7))


def test_lengths_in_the_interpreter():
    with lw.use("python"):
        for n in [*around(LANES), TILE + 1]:
            a = numbers(n, lw.i32)
            assert_same(scan(a), np.cumsum(a))


def test_three_levels_of_tiles():
    n = TILE * (TILE + 2) + 1
    out = scan(np.broadcast_to(lw.u8(1), n), out=np.empty(n, lw.u8))
    assert (out[:-1].reshape(-1, 256) == np.arange(1, 257).astype(lw.u8)).all()
    assert out[-1] == 1


@pytest.mark.parametrize("dtype", SCALARS)
def test_sums_of_every_type(on_device, dtype):
    a = numbers(70, dtype)
    assert_same(scan(a), np.cumsum(a, dtype=sum_type(dtype)))


@pytest.mark.parametrize(
    "op, ufunc, dtype, identity",
    [
        (operator.add, np.add, lw.f32, 0),
        (max, np.maximum, lw.i8, -128),
        (np.minimum, np.minimum, lw.f32, np.inf),
        (operator.mul, np.multiply, lw.u64, 1),
        (operator.and_, np.bitwise_and, lw.u16, 0xFFFF),
        (operator.or_, np.bitwise_or, lw.bool, False),
    ],
)
def test_exclusive_scans_start_from_the_identity(on_device, op, ufunc, dtype, identity):
    a = numbers(40, dtype)
    expected = shifted(ufunc.accumulate(a, dtype=dtype), identity)
    assert_same(scan(a, op, exclusive=True), expected)


def test_order_is_kept(threads):
    a = affines(3 * TILE + 2)
    expected = composed(a)
    for n in around(TILE, TILE + 1, 3 * TILE + 1):
        assert scan(a[:n], compose).tolist() == expected[:n]


def test_structs_with_an_initial_value(on_device):
    a = affines(40 if on_device == "python" else 2 * TILE + 3)
    expected = composed(a, 3, 4)
    assert scan(a, compose, initial=Affine(3, 4)).tolist() == expected
    assert scan(a, compose, exclusive=True, initial=Affine(3, 4), out=a) is a
    assert a.tolist() == [(3, 4), *expected[:-1]]


def test_filling_forward_in_place(on_device):
    a = numbers(40 if on_device == "python" else 2 * TILE + 3, lw.i8) // 100

    def latest(x, y):
        return y if y != 0 else x

    expected = list(itertools.accumulate(a, latest))
    assert scan(a, latest, out=a).tolist() == expected


def test_nan_is_treated_as_the_builtins_do():
    a = np.random.default_rng(0).standard_normal(3 * TILE)
    a[TILE : TILE + 2], a[TILE + 2] = np.nan, -99
    for items in (a, a[TILE:]):
        assert_same(scan(items, min), np.array(list(itertools.accumulate(items, min))))


def test_infinity_and_negative_zero_pass_through_a_sum(on_device):
    a = np.array([-0.0] * 20 + [1.0] * 20 + [np.inf] + [1.0] * 40)
    assert_same(scan(a), np.cumsum(a))


@pytest.mark.parametrize("dtype", [lw.f32, lw.f64])
def test_float_sums_do_not_drift(dtype):
    n, item = 3_000_001, dtype(0.1)
    exact = np.arange(1, n + 1, dtype=np.longdouble) * item
    assert np.abs(scan(np.full(n, item)) / exact - 1).max() < 3 * np.finfo(dtype).eps


def test_float_sums_do_not_depend_on_the_threads(threads):
    a = np.random.default_rng(0).standard_normal(1_000_003, lw.f32)
    got = scan(a)
    lw.set_threads(1)
    assert_same(got, scan(a))


@pytest.mark.parametrize(
    "source, target",
    [
        (np.s_[:], np.s_[:]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[::2], np.s_[1::2]),
    ],
)
def test_out_may_overlap_a(threads, source, target):
    a = numbers(6 * TILE + 2, lw.i32)
    expected = a.copy()
    expected[target] = shifted(np.cumsum(a[source], dtype=lw.i32), 0)
    scan(a[source], exclusive=True, out=a[target])
    assert_same(a, expected)


def test_out_sets_the_type_of_the_sum(on_device):
    a = np.full(40, 2**30, lw.i32)
    assert_same(scan(a, out=np.empty(40, lw.i64)), np.cumsum(a))
    assert_same(scan(a, out=np.empty(40, lw.i32)), np.cumsum(a, dtype=lw.i32))
    small = numbers(40, lw.u8)
    expected = np.cumsum(small, dtype=lw.u8)
    assert_same(scan(small, out=small), expected)


def test_other_host_arrays(on_device):
    a = array.array("i", [1, 2, 3])
    assert scan(a, out=a) is a
    assert a.tolist() == [1, 3, 6]


def test_memory():
    a = numbers(4_000_000, lw.i32)
    out = np.empty_like(a)
    assert peak_memory(lambda: scan(a, out=out)) < a.nbytes / 100
    assert peak_memory(lambda: scan(a, out=a)) < a.nbytes / 100
    assert 2 * a.nbytes <= peak_memory(lambda: scan(a)) < 2 * a.nbytes * 1.01


def test_an_operators_error_surfaces(on_device):
    def checked(a, b):
        assert b < 50, "too large"
        return max(a, b)

    with pytest.raises(AssertionError, match="too large"):
        scan(np.arange(60), checked)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"a": np.ones((2, 2))}, ValueError, "one axis"),
        ({"op": None}, TypeError, "op must be a function"),
        ({"op": lambda a, b: b, "exclusive": True}, TypeError, "needs initial"),
        ({"initial": 0.5}, TypeError, "initial must be i32"),
        ({"out": np.ones(3, lw.i32)}, ValueError, "out has 3 items, but a has 4"),
        ({"out": np.ones(4, lw.i16)}, TypeError, "out has items of type int16"),
        ({"out": np.broadcast_to(lw.i32(0), 4)}, ValueError, "read-only"),
        ({"out": [0] * 4}, TypeError, "out must be an array"),
        ({"op": lambda a, b: hex(a)}, lw.CompileError, "test_scan.py"),
    ],
)
def test_bad_input_changes_nothing(options, error, message):
    out = np.full(4, 9, lw.i32)
    with pytest.raises(error, match=message):
        scan(**{"a": np.ones(4, lw.i32), "out": out} | options)
    assert out.tolist() == [9] * 4
