"""Lists, dictionaries and sets in a Numba function, against Numba itself."""

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, integers, launch

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.needs("cpu")


@numba.njit
def lists(a):
    narrow, written = numba.typed.List.empty_list(numba.int8), [a[0], 0.5]
    for x in a:
        if x > -5:
            narrow.append(x * 40)
    total = 0
    for k in range(len(narrow)):
        total += narrow[k - 1] * k
    halves = numba.typed.Dict.empty(numba.int64, numba.float32)
    for x in a:
        halves[x] = x / 3
    return total, written[0], halves[a[0]]


def test_a_list_or_a_dictionary_has_one_type():
    agree("cpu", lists, integers(9, 40))


@numba.njit
def sets(a, b):
    seen, other = set(a), set(b)
    grown = set()
    for x in b:
        grown.add(x * 16)
    grown.discard(b[0] * 16)
    order = 0
    for found in (seen & other, seen | other, seen - other, grown):
        for x in found:
            order = order * 31 + x
    return order, len(seen), b[0] in seen


def test_a_set_keeps_numbas_order():
    a, b = integers(9, 20, low=-40, high=99), integers(9, 50, low=-40, high=99)
    a[:, 0] = -(2**62)
    agree("cpu", sets, a, b)


def test_a_set_of_floats_has_no_order():
    keys = np.array([[0.0, -0.0, 1.5, 1.5, 2.0]])
    counts = numba.njit(lambda a: len(set(a)))
    agree("cpu", counts, keys)
    with pytest.raises(lw.CompileError, match="items of a set"):
        launch("cpu", numba.njit(lambda a: [*set(a)]), keys)


def test_a_set_keeps_the_largest_unsigned_integers():
    @numba.njit
    def largest(a):
        seen = set()
        for x in a:
            seen.add(x)
        return np.asarray(max(seen))

    agree("cpu", largest, np.array([[5, 2**63 + 1]], np.uint64))


@numba.njit
def assigned(a):
    held, counts, singles, grown = [0, 0], [0] * len(a), [np.float32(x) for x in a], [0]
    held[1] = a[0] / 4
    for k in range(len(a)):
        counts[k] += a[k] / 4
        singles[k] *= 0.1
        grown[k] += 0.25
        grown.append(a[k] / 2)
    return held[1], sum(counts), singles[-1], grown[0]


def test_an_item_that_is_assigned_takes_the_type_of_its_list():
    agree("cpu", assigned, integers(9, 40))


@numba.njit
def tails(a):
    parts = numba.typed.List.empty_list(numba.int32[::1])
    for k in range(len(a)):
        parts.append(a[k:].astype(np.int32))
    return parts[-2]


def test_an_array_type_can_be_written_inside():
    agree("cpu", tails, integers(5, 4))
