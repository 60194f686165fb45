import array

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import numpy_sort, sort
from lanewise.algorithms.radix import FEW
from lanewise.algorithms.sort import DIGITS, MIN_TILE, TILES_PER_UNIT
from tests.algorithms.support import (
    FLOATS,
    HUGE,
    INTEGERS,
    SWEPT,
    affines,
    around,
    assert_same,
    numbers,
    peak_memory,
)

pytestmark = pytest.mark.devices(*SWEPT)


@pytest.fixture(autouse=True)
def _radix_sort_alone(monkeypatch):
    monkeypatch.setattr(numpy_sort, "is_faster", lambda *_: False)


def check(keys, descending=False):
    """Sorts with positions as values, and compares with Python's stable sort."""
    plain = keys.tolist() if keys.dtype.kind in "biuf" else keys.astype(float).tolist()
    order = [i for i, key in enumerate(plain) if key == key]
    order.sort(key=plain.__getitem__, reverse=descending)
    order += [i for i, key in enumerate(plain) if key != key]
    expected, values = keys[order], np.arange(len(keys))
    assert sort(keys, values, descending=descending) is None
    assert values.tolist() == order
    assert_same(keys, expected)


def test_lengths(threads):
    for n in around(DIGITS, MIN_TILE, 2 * MIN_TILE, threads * TILES_PER_UNIT * MIN_TILE):
        keys = numbers(n, lw.u32)
        expected = np.sort(keys)
        sort(keys)
        assert_same(keys, expected)


def test_ten_million_keys():
    keys = numbers(HUGE, lw.i32)
    expected = np.sort(keys)
    sort(keys)
    assert_same(keys, expected)


@pytest.mark.parametrize("descending", [False, True])
def test_ties_keep_their_order_across_tiles(threads, descending):
    check(numbers(5 * MIN_TILE + 3, lw.i16), descending)


@pytest.mark.parametrize("dtype", [lw.bool, *INTEGERS])
def test_integer_keys(on_device, dtype):
    keys = np.tile(numbers(25, dtype), 2)
    if dtype is not lw.bool:
        keys[:3] = np.iinfo(dtype).max, 0, np.iinfo(dtype).min
    check(keys.copy())
    check(keys, descending=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_keys(on_device, dtype):
    special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 6e-8, -6e-8, 1e-40, -5e-324]
    keys = np.tile(np.append(special, np.random.default_rng(0).normal(0, 9, 15)), 2).astype(dtype)
    check(keys.copy())
    check(keys, descending=True)


@pytest.mark.parametrize("dtype", [lw.f16, lw.bf16])
def test_every_half_float(dtype):
    bits = np.random.default_rng(0).permutation(2**16).astype(lw.u16)
    with np.errstate(invalid="ignore"):
        check(bits.view(dtype))


@pytest.mark.parametrize("mask", [0, 0xFF, 0xFF0000, 0xFF00FF, 0xFFFFFF])
def test_bytes_that_all_keys_share(on_device, mask):
    check(numbers(50, lw.u32) & mask)


SPREADS = {
    "wide": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "narrow": lambda rng, n: rng.integers(0, 100, n),
    "equal": lambda rng, n: np.full(n, 7),
    "in the middle bits": lambda rng, n: rng.integers(0, 2**20, n) << 21,
    "in clusters": lambda rng, n: rng.integers(0, 3, n) << 60 | rng.integers(0, 2**30, n),
    "with one outlier": lambda rng, n: np.append(rng.integers(0, 2**12, n - 1), 2**62),
    "falling": lambda rng, n: np.arange(n, 0, -1),
    "of every size": lambda rng, n: rng.integers(0, 2**62, n) >> rng.integers(0, 62, n),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_however_the_keys_are_spread(threads, spread):
    for n in (*around(FEW), 700, 9 * MIN_TILE + 1):
        keys, values = SPREADS[spread](np.random.default_rng(n), max(n, 1)), np.arange(max(n, 1))
        order = np.argsort(keys, kind="stable")
        expected = keys[order]
        sort(keys, values)
        assert_same(keys, expected)
        assert_same(values, order)


def test_strides_leave_the_gaps_alone(on_device):
    table = numbers(120, lw.u32).reshape(40, 3) >> 8
    expected = table.copy()
    expected[::-1, 1:] = table[::-1, 1:][np.argsort(table[::-1, 1], kind="stable")]
    sort(table[::-1, 1], table[::-1, 2])
    assert_same(table, expected)


@pytest.mark.parametrize("values", [affines(50), numbers(50, lw.c128), numbers(50, lw.bool)])
def test_values_of_any_type(on_device, values):
    keys, values = numbers(50, lw.u8), values.copy()
    expected = values[np.argsort(keys, kind="stable")]
    sort(keys, values)
    assert_same(values, expected)


def test_keys_may_be_a_field_of_the_values(on_device):
    a = affines(50)
    expected = a[np.argsort(a["shift"], kind="stable")]
    sort(a["shift"], a)
    assert_same(a, expected)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [lw.i32, lw.u64, lw.f32, lw.f64])
def test_bare_keys_end_with_the_same_bits_whichever_sort_they_take(dtype, descending, monkeypatch):
    monkeypatch.setattr(numpy_sort, "is_faster", lambda *_: True)
    plain = np.random.default_rng(0).integers(0, 90, 600).astype(dtype)
    for odd in [0, -0.0, np.nan, -np.nan] if plain.dtype.kind == "f" else [0]:
        keys = plain.copy()
        keys[::14] = odd
        expected = keys.copy()
        check(expected[::2], descending)
        assert numpy_sort.attempt(keys[::2].copy(), descending) == (repr(odd) == "0")
        sort(keys[::2], descending=descending)
        assert keys.tobytes() == expected.tobytes()


def test_other_host_arrays(on_device):
    keys = array.array("I", [3, 1, 2])
    sort(keys)
    assert keys.tolist() == [1, 2, 3]


def test_memory():
    keys, values = numbers(1_000_000, lw.u32), np.arange(1_000_000)
    assert keys.nbytes <= peak_memory(lambda: sort(keys)) < 1.02 * keys.nbytes
    assert peak_memory(lambda: sort(keys, values)) < 1.01 * (keys.nbytes + values.nbytes)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        (lambda a: ([2, 1], a), TypeError, "keys must be an array"),
        (lambda a: (a.reshape(2, 2),), ValueError, "one axis"),
        (lambda a: (np.ones(4, complex), a), TypeError, "integers or floats"),
        (lambda a: (affines(4), a), TypeError, "sort by a field"),
        (lambda a: (b"dcba", a), ValueError, "keys is a read-only"),
        (lambda a: (a, b"abcd"), ValueError, "values is a read-only"),
        (lambda a: (a, np.ones(3)), ValueError, "4 keys, but 3 values"),
        (lambda a: (a, np.array(list("abcd"))), TypeError, "values has elements of type"),
        (lambda a: (a[1:], a[:-1]), ValueError, "keys and values overlap"),
        (lambda a: (a, np.ndarray(4, int, np.ones(1), strides=(0,))), ValueError, "each other"),
    ],
)
def test_bad_input_changes_nothing(arguments, error, message):
    a = np.array([4, 3, 2, 1])
    with pytest.raises(error, match=message):
        sort(*arguments(a))
    assert a.tolist() == [4, 3, 2, 1]
