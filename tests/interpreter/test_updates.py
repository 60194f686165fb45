"""An update is no race, and what only looks like one still is."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.interpreter.support import grouped, kernel
from tests.language.support import Snippet, row_id

THREADS = 12
DEFINITIONS = """
@lw.struct
class Pair:
    x: lw.i32
    y: lw.i32

    def bumped(self, v):
        return lw.replace(self, x=self.x + v)

def get(a, j):
    return a[j]

def put(a, j, value):
    a[j] = value

def add(a, j, v):
    a[j] += v

def beats(v, a, j):
    if v > a[j]:
        return True
    return False

def raise_to(a, j, v):
    if v <= a[j]:
        return
    a[j] = v

def apply(a, j, function):
    a[j] = function(a[j])
"""


def prepared(body):
    """Each of three keys has threads whose `v` is a new greatest, and threads whose is not."""
    arguments = {
        "a": np.arange(THREADS, dtype=lw.i32) % 5,
        "b": np.zeros(THREADS, lw.i32),
        "out": np.zeros(THREADS, lw.i32),
        "rows": np.ones((3, 2), lw.f32),
        "raw": np.zeros(3, [("x", lw.i32), ("y", lw.i32)]),
    }
    start = "j, v, p = i % 3, i * 7 % 11, raw.view(lw.dtype(Pair))\n"
    return Snippet(start + body, arguments, DEFINITIONS)


UPDATES = [
    *(f"a[j] {operator}= v + 1" for operator in ("+", "-", "*", "//", "%", "|", "&", "^", ">>")),
    "a[j] = a[j] + v",
    "a[j] = max(a[j], v)",
    "a[j] = a[j] * a[j] % 7 + b[i]",
    "a[j] = v if v > a[j] else a[j]",
    "if v > a[j]:\n    a[j] = v",
    "if v > a[j]:\n    a[j] = v\nout[i] = v",
    "if v > a[j]:\n    a[j] += 1\nelse:\n    a[j] -= 1",
    "if (old := a[j]) < v:\n    a[j] = v\nout[i] = old",
    "better = False\nif v > a[j]:\n    better = True\nif better:\n    a[j] = v",
    "if v < a[j] - 100:\n    a[j] = v\na[j] += 1",
    "old = a[j]\nif v % 2:\n    a[j] = old + v\nout[i] = v",
    "k = b[0]\nb[0] = k + 1\nif k < 9:\n    out[k] = v",
    "for k in range(5):\n    if v + k > a[(j + k) % 4]:\n        a[(j + k) % 4] = v + k",
    "for k in range(5):\n    if v + k <= a[k]:\n        continue\n    a[k] = v + k\nout[i] = 1",
    "x = a[j]\nfor k in range(3):\n    x += k\na[j] = x",
    "match a[j]:\n    case 0:\n        a[j] = 5\n    case 1:\n        a[j] = 0",
    "t = lw.local(1, lw.i32)\nt[0] = a[j]\na[j] = t[0] + 1",
    "add(a, j, v)",
    "put(a, j, get(a, j) + v)",
    "put(value=get(a, j) + v, a=a, j=j)",
    "if beats(v, a, j):\n    put(a, j, v)",
    "raise_to(a, j, v)\nout[i] = v",
    "apply(a, j, lambda x: x + v)",
    "x = a[j]\ndef finish():\n    a[j] = x + 1\nfinish()",
    "lw.store_streaming(a, j, lw.load_streaming(a, j) + 1)",
    "a[1:][j] += v",
    "a[::-1][j] = a[11 - j] + v",
    "a.view(lw.u8)[j] += 1",
    "rows[j][1] += v",
    "rows[j] = lw.vec2(rows[j]) + lw.vec2(v, 1)",
    "x, y = rows[j]\nrows[j] = x + 1, y * 2",
    "x, y = rows[j]\nrows[j, 0] = x + 1\nrows[j, 1] = y + v",
    "a[j], b[j] = min(a[j], v), max(b[j], v)",
    "raw['y'][j] += v",
    "a[j] += 1\nlw.atomic.add(a, (j + 1) % 3, v)\nlw.atomic.load(a, 0)",
    "if v > a[j]:\n    a[j] = v\nlw.atomic.max(a, 0, 4)",
]


@pytest.mark.parametrize("body", UPDATES, ids=row_id)
def test_an_update_is_no_race(body):
    actual, expected = prepared(body), prepared(body)
    actual.launch("python", THREADS)
    oracle.run(expected.function, THREADS, *expected.arguments.values())
    oracle.assert_same([*actual.arguments.values()], [*expected.arguments.values()], "argument")


@pytest.mark.parametrize(
    ("body", "combine"),
    [
        ("p[j].x += v", sum),
        ("p[j].x = p[j].x + v + p[j].y", sum),
        ("q = p[j]\np[j].x = q.x + q.y + v", sum),
        ("q = p[j]\np[j].y = q.y * 2\np[j].x = q.x + v + b[i]", sum),
        ("p[j] = p[j].bumped(v)", sum),
        ("if v > p[j].x:\n    p[j].x = v", max),
        ("q = p[j]\nif v > q.x:\n    p[j].x = v", max),
    ],
    ids=row_id,
)
def test_an_update_of_a_field_is_no_race(body, combine):
    snippet = prepared(body)
    snippet.launch("python", THREADS)
    totals = [combine(i * 7 % 11 for i in range(j, THREADS, 3)) for j in range(3)]
    assert snippet.arguments["raw"].tolist() == [(total, 0) for total in totals]


RACES = [
    # An update against a plain load or a plain store.
    "a[j] += v\nout[i] = a[j]",
    "out[i] = a[j]\na[j] += v",
    "add(a, j, v)\nout[i] = get(a, j)",
    "if i == 0:\n    a[0] = 1\nelse:\n    a[0] += 1",
    "if i == 11:\n    a[0] = 1\nelse:\n    a[0] += 1",
    "if i == 11:\n    a[0] = 99\nelif v > a[0] + 50:\n    a[0] = v",
    "x = a[0]\nif i == 5:\n    a[0] = x + 1\nout[i] = x",
    "if a[0] > 3:\n    out[i] = 1\nlw.atomic.add(a, 0, 1)",
    # The store does not depend on the load, or something lies between them.
    "x = a[j]\na[j] = v\nout[i] = x",
    "x = a[j]\nx = v\na[j] = x",
    "x = get(a, j)\nput(a, j, v)",
    "k = b[0]\nout[k] = v\nb[0] = k + 1",
    "x = a[j]\nlw.atomic.fence()\na[j] = x + 1",
    "a[j] += lw.atomic.add(b, 0, 1)",
    # Butterflies and swaps.
    "a[j], a[5] = a[5], a[j]",
    "x, y = a[i], a[0]\na[i] = x + y\na[0] = x - y",
    "if a[j] < a[4]:\n    a[j], a[4] = a[4], a[j]",
    # An arg-max by key, where the other store is the thread's own.
    "if v > a[j]:\n    a[j] = v\n    out[i] = 1",
    "if v > a[j]:\n    out[i] = 1\n    a[j] = v",
    "if v <= a[j]:\n    return\na[j] = v\nput(out, i, 1)",
    "if v > a[j]:\n    a[j] = v\nelse:\n    out[i] = 1",
    "if v > a[j]:\n    a[j] = v\n    lw.atomic.add(b, 0, 1)",
    # Recurrences and stencils in place.
    "if i:\n    a[i] += a[i - 1]",
    "a[i] = a[i] + a[min(i + 1, 11)]",
    "a[i] = a[0] + 1",
    "if a[0] < 9:\n    a[i] = 7",
    "a[i] = sum(a)",
    "total = 0\nfor k in range(12):\n    total += a[k]\na[i] = total",
    "for _ in range(2):\n    a[i] = sum(get(a, k) for k in range(12))",
]


@pytest.mark.parametrize("body", RACES, ids=row_id)
def test_any_other_conflict_is_a_race_unless_it_is_declared_harmless(body):
    with pytest.raises(lw.RaceError, match=r"(?s)data race on [ab]\[.*independent=True"):
        prepared(body).launch("python", THREADS)
    actual, expected = prepared(body), prepared(body)
    actual.launch("python", THREADS, independent=True)
    oracle.run(expected.function, THREADS, *expected.arguments.values())
    oracle.assert_same([*actual.arguments.values()], [*expected.arguments.values()], "argument")


@pytest.mark.parametrize("dtype", [lw.bool, lw.i8, lw.u16, lw.u64, lw.f16, lw.f64, lw.c64])
def test_every_type_of_element_may_be_updated(dtype):
    @kernel
    def total(a, x):
        a[0] = a[0] + x[lw.index()]

    a, x = np.zeros(1, dtype), np.arange(9).astype(dtype)
    total[9](a, x)
    assert a[0] == x.sum(dtype=dtype)


@pytest.mark.parametrize("missing", [None, "first", "second"])
def test_updates_of_shared_memory_need_barriers_only_around_them(missing):
    @grouped(8)
    def histogram(keys, totals):
        counts, t = lw.group.shared(8, lw.i32), lw.group.thread()
        counts[t] = 0
        if missing != "first":
            lw.group.barrier()
        counts[keys[lw.index()]] += 1
        if missing != "second":
            lw.group.barrier()
        totals[t] += counts[t]

    keys, totals = np.arange(24) ** 2 % 7, np.zeros(8, int)
    if missing:
        with pytest.raises(lw.RaceError, match=r"(?s)counts\[.*barrier"):
            histogram[24](keys, totals)
    else:
        histogram[24](keys, totals)
        assert totals.tolist() == np.bincount(keys, minlength=8).tolist()


def test_a_warp_operation_between_the_load_and_the_store_makes_a_race():
    @grouped(4)
    def total(a):
        a[0] += lw.warp.first(1)

    with pytest.raises(lw.RaceError):
        total[4](np.zeros(1, int))


def test_floyd_warshall_runs_in_place_when_declared_independent():
    @kernel
    def relax(d, k):
        i, j = lw.index2()
        d[i, j] = min(d[i, j], d[i, k] + d[k, j])

    expected = np.random.default_rng(0).integers(1, 50, (6, 6)) * (1 - np.eye(6, dtype=int))
    d = expected.copy()
    with pytest.raises(lw.RaceError):
        relax[d.shape](d.copy(), 2)
    for k in range(6):
        relax.options(independent=True)[d.shape](d, k)
        expected = np.minimum(expected, expected[:, k, None] + expected[k])
    assert d.tolist() == expected.tolist()


def test_independent_does_not_excuse_uninitialised_shared_memory():
    @lw.kernel(device="python", group=4, independent=True)
    def read(out, k):
        tile = lw.group.shared(2, lw.i32)
        tile[0] = lw.index()
        out[lw.index()] = tile[k]

    out = np.zeros(4, int)
    read[4](out, 0)
    assert out.tolist() == [0, 1, 2, 3]
    with pytest.raises(lw.RaceError, match="uninitialised"):
        read[4](out, 1)
