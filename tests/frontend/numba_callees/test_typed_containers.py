"""A `numba.typed.List` or `Dict` from outside the kernel, against Python and Numba themselves."""

import collections

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch import planner
from tests.data.support import launch

numba = pytest.importorskip("numba")
pytestmark = [pytest.mark.needs("cpu"), pytest.mark.filterwarnings("ignore:.*unsafe cast")]

List, Dict = numba.typed.List, numba.typed.Dict


def listed(type_, items):
    made = List.empty_list(type_)
    for item in items:
        made.append(item)
    return made


def singles(*items):
    return listed(numba.float32, map(np.float32, items))


def agrees(function, *arguments):
    """`function(i, *arguments)` gives the numbers that it gives in Python."""

    def keep(i, out, *arguments):
        for k, result in enumerate(function(i, *arguments)):
            out[i, k] = result

    wanted = np.array([function(i, *arguments) for i in range(3)], float)
    for device in ("cpu", "python"):
        launch(device, keep, got := np.zeros_like(wanted), *arguments)
        np.testing.assert_array_equal(got, wanted, device)


@numba.njit
def product(xs):
    result = xs[-1]
    for x in xs:
        result *= x
    return result + np.asarray(xs)[0] * xs[0]


@numba.njit
def same(xs):
    return xs


def test_items_are_pythons_numbers_in_a_kernel_and_keep_their_type_in_numba():
    def both(i, xs, rows):
        return (
            *(xs[i] * xs[0], np.array(xs)[i] * xs[1], np.array(xs[1:])[0] * xs[1], max(xs) * xs[0]),
            *(product(xs), product(xs[i:]), same(xs)[i] * xs[0]),
            *(rows[i][0] * rows[0][0], product(rows[i]), product(rows[2]), len(rows[i])),
            *(0.1 in xs, 0.7 in rows[i], xs.index(0.7), isinstance(xs, list), bool(xs)),
        )

    rows = List([singles(0.3), singles(0.7, 1.1), singles(1.3, 1.7, 1.9)])
    agrees(both, singles(0.1, 0.7, 1.3, 0.5), rows)


@numba.njit
def squares(d, key):
    total = d[key] * d[key]
    for value in d.values():
        total += value * value
    return total, d.get(9, 1) * d[key]


def test_a_dictionary_converts_its_keys():
    def both(i, d):
        return *squares(d, i), d[256 + i] * d[1], i + 1 in d, dict(d)[i] * d[1]

    d = Dict.empty(numba.uint8, numba.float32)
    for k in (2, 0, 1):
        d[np.uint8(k)] = np.float32(k + 0.1)
    agrees(both, d)


Weighted = collections.namedtuple("Weighted", "weight row")


@numba.njit
def weighted(named, key):
    total = named[key].weight * named["b"].weight
    for _, (weight, row) in named.items():
        total += weight * weight * np.float32(len(row))
    return total


def test_strings_tuples_and_arrays_in_a_captured_dictionary():
    named = Dict()
    for k, key in enumerate("ab"):
        named[key] = Weighted(np.float32(k + 0.3), np.arange(k + 3.0))
    agrees(lambda i: (weighted(named, "a"), named["b"].row[i] * named["a"][0], "c" in named))


@numba.njit
def ragged():
    return List([np.zeros(n) for n in range(1, 4)])  # no Python object holds these arrays


def test_launches_see_changes_and_need_no_new_plan(monkeypatch):
    scales, wide = singles(2), Dict()
    wide[0] = (1.0,) * 20

    @lw.kernel
    def fill(rows, xs):
        i = lw.index()
        rows[i][i] = sum(xs) * scales[-1] + wide[0][i]

    fill[3](ragged(), singles(1))
    monkeypatch.delattr(planner.Planner, "add_plan")
    for n in (0, 1, 70):
        rows, xs = ragged(), singles(*range(n))
        for scale in (3, 5):
            scales.append(np.float32(scale))
            wide[0] = (float(scale),) * 20
            fill[3](rows, xs)
            assert [row[-1] for row in rows] == [sum(xs) * scale + scale] * 3


def test_another_type_of_item_is_another_variant():
    for xs in (singles(0.1, 0.7), List([0.1, 0.7]), singles(0.3)):
        agrees(lambda i, xs: (xs[0] * xs[-1], product(xs)), xs)


def test_compiling_needs_an_example():
    @lw.kernel
    def first(xs, out):
        out[0] = xs[0]

    with pytest.raises(TypeError, match=r"for 'xs', a .*List needs an example"):
        first.compile(List[float], lw.Array1[float])


def _store(i, xs):
    xs[i] = 1


@numba.njit
def _append(i, xs):
    xs.append(1.0)


@numba.njit(["f4(ListType(f4))", "f8(ListType(f8))"])
def _first(xs):
    return xs[0]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (_store, lw.CompileError, "cannot change .* which is a List from outside"),
        (_append, lw.CompileError, "cannot change .* which is a List from outside"),
        (lambda i, xs: xs[1:].pop(), lw.CompileError, "cannot change part of a list"),
        (lambda i, xs: xs == [i], lw.CompileError, "cannot compare a numba.typed.List"),
        (lambda i, xs: [i] == xs[1:], lw.CompileError, "cannot compare a numba.typed.List"),
        (lambda i, xs: isinstance(xs[1:], list), lw.CompileError, "cannot tell the class"),
        (lambda i, xs: xs.copy(), lw.CompileError, r"Use list\(x\)"),
        (lambda i, xs: _first(xs), lw.CompileError, "cannot choose among _first's signatures"),
        (lambda i, xs: xs[i], IndexError, "index 2 is out of range"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        launch("cpu", function, List([0.1, 0.7]))


@numba.njit
def copies(xs, x):
    made, table = List.empty_list(numba.uint8), Dict.empty(numba.int64, numba.uint8)
    made.append(x)
    outer, whole, part, new = xs.copy(), made.copy(), made[:], List(np.zeros(2, np.uint8))
    outer[0] = outer[0] + outer[1]
    whole.append(x)
    part.append(x)
    new.append(x)
    other = table.copy()
    other[1] = x
    return outer[0], whole[1], part[1], new[2], other[1], len(table), len(made)


def test_a_copy_keeps_the_type_of_the_items():
    agrees(lambda i, xs: copies(xs, 300 + i), listed(numba.uint8, [np.uint8(200)] * 2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda i, xs, d: i / 2 in xs, "among the items, which are integers"),
        (lambda i, xs, d: d[i / 2], "keys, which are integers"),
        (lambda i, xs, d: i in d.keys(), "key in d"),  # noqa: SIM118
        (lambda i, xs, d: np.array(xs), "depends on their values"),
    ],
)
def test_what_would_differ_from_python_is_refused(function, message):
    table = Dict.empty(numba.int64, numba.int64)
    table[1] = 2
    with pytest.raises(lw.CompileError, match=message):
        launch("cpu", function, listed(numba.uint64, [np.uint64(1)]), table)
