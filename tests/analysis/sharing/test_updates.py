"""An update is atomic unless its element is provably the thread's own."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.sharing.hazards import Sharing
from tests.analysis.sharing.support import Case, N, case_id, cases, levels
from tests.harness import oracle

DEVICES = pytest.mark.devices("cpu", "cuda-shim", "metal-shim", "opencl", "spirv")
DEALT = pytest.mark.dealt("cuda-shim", "metal-shim", "opencl", "spirv")

SHARED = cases(
    "a[0] += x[i]",
    "a[0] = a[0] + 1",
    "a[0] = x[i] + a[0] - keys[i] + 2",
    "f[keys[i]] -= w[i]",
    "a[keys[i]] = a[keys[i]] + 1",
    "a[bin_of(x[i])] = a[bin_of(x[i])] + 1",
    "a[i % 10] += 1",
    "a[i % n] ^= x[i]",
    "a[i // 3] |= x[i]",
    "a[lw.u8(i) * 64] += 1",
    "a[keys[i]] *= x[i] | 1",
    "a[keys[i]] = a[keys[i]] * 3 + 1",
    "a[keys[i]] += a[keys[i]] // 4",
    "a[keys[i]] = max(a[keys[i]], x[i])",
    "f[keys[i]] = min(w[i], f[keys[i]])",
    "if w[i] > f[0]: f[0] = w[i]",
    "if x[i] % 2 == 0 and x[i] > a[keys[i]]: a[keys[i]] = x[i]",
    "if a[keys[i]] >= x[i]: return\na[keys[i]] = x[i]",
    "if a[0] % 2: a[0] += 3\nelse: a[0] += 1",
    "if a[keys[i]] < 10: a[keys[i]] += 1",
    "if a[keys[i]] < 10: a[keys[i]] = 10; b[0] = 1",
    "a[keys[i]] = math.gcd(a[keys[i]], 2 * x[i])",
    "t = a[0]\nfor k in range(keys[i]): t += k\na[0] = t",
    "t = a[0]\nif x[i] > 0: a[0] = t + 2",
    "t = a[0]\nfor k in range(4):\n    if k == keys[i]: a[0] = t + k; break",
    "t = a[0]\nfor k in range(t % 2 + 3):\n    if k < 2: continue\n    a[0] = t + 1; break",
    "; ".join(f"a[3 * i + {k}] += {k + 1}" for k in range(5)),
    "; ".join(f"k = b[{k}]; b[{k}] = k + 1; a[k + {k}] = 0" for k in range(6)),
    "k = a[0]; a[0] = k + 1; b[k] = 1",
    "k = a[0]; b[k] = 1; a[0] = k + 1",
    "k = a[keys[i]]; a[keys[i]] += 1; b[keys[i] * 32 + k] = 7",
    "k = a[0]; b[k] = 1; a[0] = k + 1 + k % 2",
    "u, v = keys[i], 8 + keys[i] % 3\na[u], a[v] = a[u] + x[i], a[v] * 3",
    "k, v = i % 3, i * 7 % 11\na[k], b[k] = min(a[k], v), max(b[k], v)",
    "u, v = keys[i], 8 + keys[i] % 3\ns, t = a[u], b[v]\nif x[i] > 0: a[u] = s + 1\nb[v] = t + 1",
    """
    t = tallies[keys[i]]
    if x[i] > 0: tallies[keys[i]] = lw.replace(t, count=t.count + 1)
    else: tallies[keys[i]] = lw.replace(t, label=t.label + 1)
    """,
    """
    found = 0
    for k in range(8):
        if a[k] >= 50: continue
        a[k] += 1
        found += 1
    b[i] = found // 9
    """,
    "t = 0\nfor k in range(8): t += a[k]; a[k] = a[k] * 3 % 7\nb[i] = t < 0",
    "if lw.u32(i) + lw.u32(4294967280 + n // 2) < 3: a[0] += 1",
    "h = lw.u32(x[i])\nif h + lw.u32(30) < h: a[0] += 1",
    "if lw.i64(lw.u32(x[i])) != x[i]: a[0] += 1",
    "bump(a[3:], keys[i], x[i])",
    "bump(grid[:, 2], keys[i], x[i])",
    "(a if x[i] > 0 else b)[keys[i]] += 1",
    "for k in range(3): a[i + k] += x[i]",
    "a[i] += 1; a[i + 1] += 2",
    "a[i] += 1; lw.atomic.add(a, keys[i], 1)",
    "rows[keys[i]] = lw.vec3(rows[keys[i]]) + lw.vec3(w[i], 1, 0)",
    "v = lw.vec3(rows[0])\nif x[i] > 0: rows[0] = lw.vec3(max(v.x, w[i]), v.y + 1, min(v.z, w[i]))",
    "tallies[keys[i]].count += 1; tallies[keys[i]].total += w[i]",
    "t = tallies[keys[i]]\ntallies[keys[i]] = lw.replace(t, count=t.count + 1, total=t.total + 2)",
    "for k in range(p[2 * (i % 8)], p[2 * (i % 8) + 1]): a[k] += 1",
    ("a[i] += grid[i, j]", (12, 16)),
    ("a[j] += grid[i, j]", (12, 16)),
    ("a[i + j] += 1", (12, 16)),
    ("f[i] = max(f[i], lw.f32(grid[i, j]))", (12, 16)),
    ("a[lw.group.thread()] += 1", N, 32),
    ("a[lw.group.id()] += x[i]", N, 32),
    (
        """
        h, t = lw.group.shared(32, lw.i32), lw.group.thread()
        h[t] = 0
        lw.group.barrier()
        h[keys[i]] += 1
        h[8 + keys[i]] = max(h[8 + keys[i]], x[i])
        lw.group.barrier()
        b[i] = h[t]
        """,
        N,
        32,
    ),
    "a[:: keys[i] % 2 + 1][keys[i]] += 1",
)


@DEVICES
@DEALT
@pytest.mark.parametrize("row", SHARED, ids=case_id)
def test_no_update_is_lost(compiled_device, row):
    case = Case(*row)
    case.check(compiled_device)
    assert case.levels() <= {Sharing.USUAL, Sharing.UNPROVEN}


TYPES = [
    lw.bool,
    lw.i8,
    lw.u8,
    lw.i16,
    lw.u16,
    lw.u32,
    lw.i64,
    lw.u64,
    lw.f16,
    lw.f64,
    lw.c64,
    lw.c128,
]


@DEVICES
@DEALT
@pytest.mark.may_use_64_bits
@pytest.mark.parametrize("element", TYPES, ids=lambda cls: cls.__name__)
def test_every_type_of_element(compiled_device, element):
    ones, totals = np.ones(N, element), np.zeros(11, element)[1:]
    Case("totals[keys[i] + 1] += ones[i]", totals=totals, ones=ones).check(compiled_device)


@DEVICES
@pytest.mark.parametrize("element", [lw.u8, lw.i16])
def test_narrow_elements_beside_each_other(compiled_device, element):
    body = """
    h, t = lw.group.shared(33, small.dtype), lw.group.thread()
    h[t] = 0
    lw.group.barrier()
    h[1:][keys[i]] += 1
    lw.group.barrier()
    small[t] = max(small[t], h[t])
    """
    Case(body, N, 32, small=np.zeros(35, element)[3:]).check(compiled_device)


def test_a_thread_that_stores_twice_to_one_element(compiled_device):
    Case("u, v = perm[i], perm[i + 0 * one]\na[u], a[v] = a[u] + 1, a[v] + 5").check(
        compiled_device
    )


def test_an_exchange_gives_each_old_value_once(compiled_device):
    left = Case("b[i] = a[0]; a[0] = i", a=np.full(1, -1, np.int32)).launch(compiled_device)
    assert sorted([*left["b"][:N], left["a"][0]]) == list(range(-1, N))


def test_many_threads_on_every_core():
    @lw.kernel
    def tally(keys, counts, greatest, total):
        i = lw.index()
        counts[keys[i]] += 1
        if i > greatest[keys[i]]:
            greatest[keys[i]] = i
        total[0] = (total[0] + i) % 1000003

    keys = np.random.default_rng(0).integers(0, 50_000, 600_000)
    counts, greatest, total = np.zeros(50_000, int), np.zeros(50_000, int), np.zeros(1, int)
    tally[len(keys)](keys, counts, greatest, total)
    expected = np.zeros(50_000, int)
    np.maximum.at(expected, keys, np.arange(len(keys)))
    assert (counts == np.bincount(keys, minlength=50_000)).all() and (greatest == expected).all()
    assert total[0] == sum(range(len(keys))) % 1000003


@pytest.mark.parametrize("shape", [(3, 70_001), (70_001, 3), (301, 1000)])
def test_sums_of_rows(shape):
    @lw.kernel
    def sum_rows(a, s):
        i, j = lw.index2()
        s[i] += a[i, j]

    a, s = np.random.default_rng(0).integers(0, 99, shape).astype(float), np.ones(shape[0])
    sum_rows[shape](a, s)
    assert (s == 1 + a.sum(axis=1)).all()


BY_LAUNCH = [
    ("a[i * n + j] += 1", (12, 16), {"n": 16}, {"n": 15}),
    ("a[(i + 5) % n] += 1", N, {"n": N}, {"n": N - 1}),
    ("a[i * one] += 1", N, {"one": 2}, {"one": 0}),
    ("a[i >> one] += 1", N, {"one": 0}, {"one": 1}),
    ("a[i & n] += 1", N, {"n": 127}, {"n": 63}),
    ("for k in range(i, len(a), n): a[k] += 1", N, {"n": N}, {"n": 48}),
    ("for k in range(3): a[i * n + k] += 1", N, {"n": 3}, {"n": 2}),
    ("if i < n: a[0] += 1", N, {"n": 1}, {"n": 2}),
]


@pytest.mark.parametrize(
    ("body", "shape", "own", "shared"), BY_LAUNCH, ids=[r[0] for r in BY_LAUNCH]
)
def test_the_launch_decides_whether_an_element_is_shared(body, shape, own, shared):
    case = Case(body, shape, **own)
    kernel = case.kernel("cpu")
    for scalars, count in ((own, 1), (shared, 2), (own, 2)):
        given, expected = (
            (case.arguments | scalars | {"a": case.arguments["a"].copy()}) for _ in range(2)
        )
        kernel[shape](*given.values())
        oracle.run(case.function, shape, *expected.values())
        assert (given["a"] == expected["a"]).all()
        assert len(case.levels()) == count and Sharing.NONE in case.levels()


def test_updates_through_arrays_that_overlap(compiled_device):
    def bump(first, second, keys):
        i = lw.index()
        first[i] += 1
        second[keys[i]] += 2

    keys, a = np.arange(N, dtype=np.int32) % 8, np.zeros(N, np.int32)
    lw.kernel(bump, device=compiled_device)[N](a, a, keys)
    assert (a == 1 + 2 * np.bincount(keys, minlength=N)).all()
    assert levels(bump) == {Sharing.ALL}


def test_an_array_that_overlaps_itself():
    @lw.kernel
    def bump(a):
        a[lw.index()] += 1

    cell = np.zeros(1, int)
    bump[1000](np.lib.stride_tricks.as_strided(cell, (1000,), (0,)))
    assert cell[0] == 1000


def _packed():
    return np.zeros(8, [("tag", "u1"), ("count", "i4")])


WIDE = [
    ("z[keys[i]] *= 1j", {"z": np.ones(8, np.complex64)}),
    ("t = tallies[keys[i]]\ntallies[keys[i]] = Tally(t.label + 1, t.total, t.count + 2)", {}),
    (
        "t = lw.local(3, lw.i32)\nt[keys[i] % 3] = a[keys[i]]\na[keys[i]] = t[0] + t[1] + t[2] + 1",
        {},
    ),
    ("packed['count'][keys[i]] += 1", {"packed": _packed()}),
]


@pytest.mark.parametrize(
    ("body", "arguments"), WIDE, ids=["complex", "struct", "local", "misaligned"]
)
def test_what_no_atomic_can_do_runs_in_order(body, arguments):
    case = Case(body, **arguments)
    case.check("cpu")
    assert case.levels() == {Sharing.SERIAL}


@pytest.mark.devices("cuda-shim", "opencl")
@pytest.mark.parametrize(
    ("body", "arguments"), WIDE, ids=["complex", "struct", "local", "misaligned"]
)
def test_a_gpu_refuses_what_no_atomic_can_do(gpu_device, body, arguments):
    with pytest.raises(lw.RaceError, match="independent=True"):
        Case(body, **arguments).launch(gpu_device)


@pytest.mark.only_on("metal-shim", "metal")
def test_a_device_without_wide_atomics_refuses_only_a_shared_update(gpu_device):
    Case("wide[i] += 1", wide=np.zeros(N, np.int64)).check(gpu_device)
    with pytest.raises(lw.RaceError, match=r"(?s)no atomics on 64 bits.*independent=True"):
        Case("wide[0] += 1", wide=np.zeros(N, np.int64)).launch(gpu_device)


def test_independent_threads_get_no_atomics():
    case = Case("a[perm[i]] += x[i]")
    case.check("cpu", independent=True)
    for independent in (False, True):
        compiled = case.kernel("cpu", independent=independent).compile(*case.arguments.values())
        assert ("atomic" in compiled.ir()) is not independent
        assert ("independent=True" in compiled.explain()) is not independent
