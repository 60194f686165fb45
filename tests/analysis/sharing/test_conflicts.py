"""A conflict runs in order on the CPU, with one warning, and a GPU refuses it."""

import math
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.sharing.hazards import Sharing
from lanewise.launch import hazards
from tests.analysis.sharing.support import Case, N, case_id, cases, levels
from tests.harness import oracle

GRID = (12, 16)
CONFLICTS = cases(
    "a[i + 1] = a[i] + x[i]",
    "if i > 0: a[i] += a[i - 1]",
    "a[i] = a[i + 1]",
    "a[i] += a[i + half - 1]",
    "a[i] = a[half - 1 - i]",
    "a[i] = a[(i + 1) % half]",
    "a[i] = a[max(i - 1, 0)] + 1",
    "a[i] -= a[0]",
    "a[i], a[i ^ 1] = a[i ^ 1], a[i] + 1",
    "if i and x[i] > 0: a[i] = a[i - 1]",
    "if i and a[i] < a[i - 1]: a[i] = a[i - 1]",
    "if i % 2 == 0: a[i + 2] = a[i] + 1",
    "start = keys[0]\na[start + i + 1] = a[start + i] + 1",
    "a[0] += x[i]; b[i] = a[0]",
    "b[0] = x[i]; a[i] = b[0]",
    "b[i] = x[i]; b[i + 1] = keys[i]",
    "a[0] *= 3; a[0] += x[i]",
    "count = a[0] + 1; a[0] = count; f[0] += (w[i] - f[0]) / lw.f32(count)",
    "for k in range(4): a[i] += a[i + k]",
    "k = i\nwhile k > 0 and a[k - 1] > a[k]: a[k - 1], a[k] = a[k], a[k - 1]; k -= 1",
    "if x[i] > a[0]: a[0] = x[i]; b[0] = i",
    "if x[i] > a[keys[i]]: a[keys[i]] = x[i]; b[keys[i]] = i",
    "k = keys[i]\nif x[i] <= a[k]: return\nb[k] = i\na[k] = x[i]",
    "if w[i] > tallies[keys[i]].total: tallies[keys[i]] = Tally(0, w[i], i)",
    "k = i % 4\nif b[k] == 0: b[k] = x[i]; a[i] = 1",
    "k = keys[i]\nif b[k] == 0: b[k] = 1; a[k] = 0\na[k] += 1",
    "for k in range(3):\n    if i % (2 << k) == 0: a[i] += a[i + (1 << k)]",
    "k = keys[i]\nif x[i] > a[k] or (x[i] == a[k] and i < b[k]): a[k] = x[i]; b[k] = i",
    "k = keys[i]\nif b[k] == 0 or x[i] > a[k]: a[k] = x[i]; b[k] = i + 1",
    "k = keys[i]\nold = a[k]\na[k] = max(old, x[i])\nif x[i] > old: b[k] = i",
    "k = keys[i]\nif w[i] > f[k]: b[k] = i\nf[k] = max(f[k], w[i])",
    "k = keys[i]\nwon = x[i] > a[k]\na[k] = x[i] if won else a[k]\nb[k] = i if won else b[k]",
    "k = keys[i]\na[k], b[k] = max((a[k], b[k]), (x[i], lw.i32(i)))",
    "if a[0] < 40: b[a[0]] = x[i]; a[0] += 1",
    ("if 0 < i < 11 and 0 < j < 15: grid[i, j] = grid[i - 1, j] + grid[i, j + 1]", GRID),
    ("if i and j and (i + j) % 2: grid[i, j] += grid[i - 1, j - 1]", GRID),
    ("if j < 12: grid[i, j] = grid[j, i]", GRID),
    ("if i: a[i * n + j] += a[(i - 1) * n + j]", GRID),
    ("if j == 0: a[i] = 0\na[i] += grid[i, j]", GRID),
    ("if j: rows[i, j] += rows[i, j - 1]", (N, 3)),
    ("v = a[i + 1]\nlw.group.barrier()\na[i + 2] = v", N, 32),
    ("if i: grid[i, j] += grid[i - 1, max(j - 1, 0)] + lw.group.thread(1)", (4, 16), (2, 16)),
)


@pytest.mark.parametrize("row", CONFLICTS, ids=case_id)
def test_the_cpu_gives_what_python_gives_and_warns_once(row):
    case = Case(*row)
    with pytest.warns(lw.KernelWarning) as seen:
        case.check("cpu")
        case.check("cpu")
    (warning,) = seen
    assert str(warning.message).count('File "') >= 2 and "independent=True" in str(warning.message)
    assert case.levels() == {Sharing.SERIAL}


@pytest.mark.devices("cuda-shim", "metal-shim")
@pytest.mark.dealt("cuda-shim", "metal-shim")
@pytest.mark.parametrize("row", CONFLICTS[::3], ids=case_id)
def test_a_gpu_refuses_before_anything_runs(gpu_device, row):
    case = Case(*row)
    given = [
        gpu_device.array(v) if isinstance(v, np.ndarray) else v for v in case.arguments.values()
    ]
    with pytest.raises(lw.RaceError, match="independent=True"):
        case.kernel(gpu_device)[case.shape](*given)
    left = [v if isinstance(v, int) else v.numpy() for v in given]
    oracle.assert_same(left, [*case.arguments.values()])


def test_the_warning_shows_both_lines():
    @lw.kernel
    def running_sum(a):
        i = lw.index()
        before = a[i]
        a[i + 1] += before

    a = np.ones(300_001)
    with pytest.warns(lw.KernelWarning, match=r"(?s)in order.*before = a\[i\].*a\[i \+ 1\] \+="):
        running_sum[300_000](a)
    assert (a == np.arange(1, 300_002)).all()


def test_a_failed_check_in_order_names_its_thread():
    with pytest.warns(lw.KernelWarning), pytest.raises(IndexError, match=r"thread \(11, 0\)"):
        Case("grid[i + 1, j] = grid[i, j]", GRID).launch("cpu")


def shift(x, out):
    i = lw.index()
    out[i] = x[i] + 1


OVERLAPS = {
    "ahead": lambda a: (a[:-1], a[1:]),
    "behind": lambda a: (a[1:], a[:-1]),
    "reversed": lambda a: (a[N - 1 :: -1], a),
    "strided": lambda a: (a, a[::2]),
    "bytes": lambda a: (a.view(np.uint8), a),
}


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize("views", OVERLAPS.values(), ids=OVERLAPS)
def test_arguments_that_overlap(views):
    kernel, given, expected = lw.kernel(shift), np.arange(2 * N), np.arange(2 * N)
    kernel[N](*views(np.arange(2 * N))[:1], views(np.arange(2 * N))[1])  # a plan for the easy case
    kernel[N](*views(given))
    oracle.run(shift, N, *views(expected))
    assert (given == expected).all()


@pytest.mark.devices("cuda-shim", "metal-shim", "opencl")
def test_buffers_that_overlap(gpu_device):
    kernel = lw.kernel(shift, device=gpu_device)
    a, b = (gpu_device.zeros(N + 4, np.int32) for _ in range(2))
    kernel[N](a[:N], b[4:])
    kernel[N](a[4:], a[4:])
    with pytest.raises(lw.RaceError):
        kernel[N](a[:N], a[4:])
    assert a.numpy().tolist() == b.numpy().tolist() == [0] * 4 + [1] * N


@pytest.mark.parametrize("threshold", [60, 0], ids=["interpreted", "compiled"])
def test_only_a_collision_in_this_launch_counts(monkeypatch, threshold):
    def fold(a, by, step):
        i = lw.index()
        a[step * i] += a[step * i + by]

    monkeypatch.setattr(hazards._tier_up, "threshold", threshold)
    hazards._hazard_kinds.cache_clear()
    kernel = lw.kernel(fold)
    for threads, by, step in np.ndindex(5, 7, 3):
        own = {(step + 1) * i for i in range(threads)}
        collides = by > 0 and any(place + by in own for place in own)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                kernel[threads](np.ones(40), by, step + 1)
            except lw.KernelWarning:
                assert collides, (threads, by, step)
            else:
                assert not collides, (threads, by, step)


@pytest.mark.parametrize("threshold", [60, 0], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("test", ["rate > 2.5", "rate <= -2.0", "rate", "rate == limit"])
@pytest.mark.devices("cpu", "cuda-shim")
def test_a_float_argument_can_rule_a_collision_out(monkeypatch, compiled_device, test, threshold):
    monkeypatch.setattr(hazards._tier_up, "threshold", threshold)
    hazards._hazard_kinds.cache_clear()
    case = Case(f"if {test}: a[i + 1] = a[i]", rate=0.0, limit=-2.0)
    kernel = case.kernel(compiled_device)
    for rate in (0.0, 3.0, -0.0, 2.5, -2.0, math.nan, -math.inf, -1.0, math.inf):
        given, collides = case.arguments | {"rate": rate}, False
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                kernel[N](*given.values())
            except (lw.KernelWarning, lw.RaceError):
                collides = True
        assert collides == bool(eval(test, given)), rate


def test_many_fields_of_arguments_that_overlap():
    def rotate(x, out):
        i = lw.index()
        out[i] = (x[i, 7], x[i, 0], x[i, 1], x[i, 2], x[i, 3], x[i, 4], x[i, 5], x[i, 6])

    kernel, given, expected = lw.kernel(rotate), *np.arange(8 * 9).reshape(9, 8)[None].repeat(2, 0)
    kernel[9](given, given)
    oracle.run(rotate, 9, expected, expected)
    with pytest.warns(lw.KernelWarning):
        kernel[8](given[:-1], given[1:])
    oracle.run(rotate, 8, expected[:-1], expected[1:])
    assert (given == expected).all()


def test_independent_threads_are_not_ordered_or_refused(device):
    def relax(d, k):
        i, j = lw.index2()
        d[i, j] = min(d[i, j], d[i, k] + d[k, j])

    d = np.random.default_rng(0).integers(1, 99, (9, 9)).astype(np.int32) * (
        1 - np.eye(9, dtype=np.int32)
    )
    expected, kernel = d.copy(), lw.kernel(relax, device=device, independent=True)
    for k in range(9):
        kernel[d.shape](d, k)
        expected = np.minimum(expected, expected[:, k, None] + expected[k])
    assert (d == expected).all() and levels(relax) <= {Sharing.NONE}


TILE = "s, t = lw.group.shared(32, lw.i32), lw.group.thread()\n"
MISSING = cases(
    TILE + "s[t] = x[i]\nb[i] = s[31 - t]",
    TILE + "if t == 0: s[0] = x[i]\nb[i] = s[0]",
    TILE + "s[t] = 0\ns[0] += 1\nlw.group.barrier()\nb[i] = s[0]",
    TILE + "for k in range(n):\n    s[t] = x[i] + k\n    lw.group.barrier()\n    b[i] += s[31 - t]",
    TILE
    + "s[t] = x[i]\nlw.group.barrier()\nh = 16\n"
    + "while h:\n    if t < h: s[t] += s[t + h]\n    h //= 2\nb[i] = s[t]",
    "t = lw.group.thread()\na[i] = a[i - t + 31 - t]",
)


@pytest.mark.devices("cpu", "python", "cuda-shim")
@pytest.mark.parametrize("row", MISSING, ids=lambda row: case_id((row[0].removeprefix(TILE),)))
def test_a_missing_barrier_is_an_error_everywhere(device, row):
    with pytest.raises(lw.RaceError, match="barrier"):
        Case(*row, N, 32).launch(device)


def test_a_barrier_that_every_launch_misses_is_found_without_one():
    case = Case(*MISSING[0], N, 32)
    with pytest.raises(lw.RaceError, match="barrier"):
        case.kernel("cpu").compile(*case.arguments.values(), target="cuda:sm_90")


def test_warps_cannot_run_in_order():
    with pytest.raises(lw.RaceError, match="warp operations"):
        Case("a[i + 32] = lw.warp.first(a[i])", N, 32).launch("cpu")


def test_fences_order_accesses(compiled_device):
    body = """
    b[i] = x[i]
    lw.atomic.fence()
    if lw.atomic.add(b, 96, 1) == 95:
        lw.atomic.fence()
        for k in range(96):
            a[0] += b[k]
    """
    Case(body).check(compiled_device)
