"""Kernels whose threads share nothing that changes stay silent, parallel and without atomics."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.sharing.hazards import Sharing
from tests.analysis.sharing.support import Case, N, case_id, cases

GRID = (12, 16)
AROUND = "grid[i, j] += grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]"
INSIDE = "0 < i < grid.shape[0] - 1 and 0 < j < grid.shape[1] - 1"

OWN = cases(
    "a[i] += x[i]",
    "a[i] += a[i + half]",
    "a[2 * i] += a[2 * i + 1]; a[2 * i + 1] -= 1",
    "a[len(a) - 1 - i] += a[i]",
    "a[i // 8 * 16 + i % 8] += 1",
    "a[i // n * 2 * n + i % n] += a[i // n * 2 * n + i % n + n]",
    "a[(i + 7) % half] += 1",
    "a[(i + 7) % len(a)] += 1",
    "a[i << one] += 1",
    "a[(i >> 3 << 4) | (i & 7)] += 1",
    "a[i ^ 5] += 1",
    "a[i ^ (n + 5)] += 1",
    "a[lw.i32(i) * 2] += 1",
    "grid[i // n, i % n] += 1",
    "grid[i % 12, i // 12] += 1",
    "rows[i, keys[i] % 3] += 1",
    "for k in range(1, 4): rows[i, ::k] += 1",
    "a[4 * i + keys[i] % 4] += 1",
    "a.reshape(-1, 4)[i, keys[i] // 2] += 1",
    "row = a[4 * i : 4 * i + 4]\nfor k in range(1, len(row)): row[k] += row[k - 1]",
    "for k in range(i, len(a), lw.grid.size(0)): a[k] += 1",
    "k = i\nwhile k < len(a): a[k] += 1; k += lw.grid.size(0)",
    "for k in range(4 * i, min(4 * i + 4, len(a))): a[k] += 1",
    "for k in range(p[i], p[i + 1]): a[k] += x[i]",
    "if x[i] > 0:\n    for k in range(p[i] + 1, p[i + 1]): a[k] += a[k - 1]",
    "row = a[p[i] : p[i + 1]]\nfor k in range(len(row)): row[k] *= 2",
    "for k in range(keys[i] // 2): b[4 * i + k] = k; a[i] += b[4 * i + k]",
    "k = 0\nwhile x[(i + k) % 96] > 12 and k < 3: b[4 * i + k] = a[4 * i + k]; k += 1",
    "if i % 2 == one: a[i] = a[i - 1] + a[i + 1]",
    "if i % (2 * n) == 0: a[i] += a[i + n]",
    "if i & n == 0: a[i] += a[i + n]",
    "if i < i ^ n and a[i] > a[i ^ n]: a[i], a[i ^ n] = a[i ^ n], a[i]",
    "if i < i ^ 7: u, v = a[i], a[i ^ 7]; a[i], a[i ^ 7] = u + v, u - v",
    ("u, v = perm[2 * i], perm[2 * i + 1]\na[u], a[v] = a[v], a[u]", N // 2),
    ("u, v = perm[2 * i], perm[2 * i + 1]\ns, t = a[u], a[v]\na[u], a[v] = s + t, s - t", N // 2),
    ("u, v = perm[2 * i], perm[2 * i + 1]\nif a[u] > a[v]: a[u], a[v] = a[v], a[u]", N // 2),
    (
        "u, v = perm[2 * i], perm[2 * i + 1]\na[u], a[v] = min(a[u], a[v]), max(a[u], a[v])",
        N // 2,
    ),
    (
        "u, v = perm[2 * i], perm[2 * i + 1]\nf[u], f[v] = min(f[u], f[v]), max(f[u], f[v])",
        N // 2,
    ),
    "if i == 0: a[0] = a[half - 2]\nelif i == half - 1: a[i] = a[1]",
    "if i == 0:\n    for k in range(half): a[keys[k]] += 1",
    "start = keys[0]\na[start + i] += 1",
    "h = keys[0]\nif i < h: a[i] += a[i + h]",
    ("; ".join(f"a[i + {k} * n] += {k}" for k in range(20)), 16),
    ("; ".join(f"a[6 * i + {k}] += {k}" for k in range(6)), 64),
    "b[perm[i]] = x[i]",
    "if x[i] > 0: b[0] = 1",
    "if x[i] > 0: b[0] = 1\nif x[i] < -3: b[0] = 1",
    "b[i] = 1; b[i + 1] = 1",
    "t = tallies[i]\ntallies[i] = lw.replace(t, count=t.count + tallies[(i + 1) % 96].label)",
    "source, sink = (a, b) if one else (b, a)\nsink[i] += source[i + 1]",
    ("for k in range(1, half): a[k] += a[k - 1]; a[keys[k]] += 1", 1),
    ("if a[keys[i]] < 20: a[keys[i]] = 20; b[keys[i]] = i", 1),
    ("a[i * n + j] += grid[i, j]", GRID),
    ("a[i * grid.shape[1] + j] += 1", GRID),
    ("if i & (n + 5): a[i * n + j] += 1", GRID),
    ("if j < 16: a[i << 4 | j] += 1", GRID),
    ("if j == 0: a[i] += grid[i, j]", GRID),
    (f"if {INSIDE} and (i + j) % 2 == one: {AROUND}", GRID),
    (f"if {INSIDE} and (i ^ j) & 1: {AROUND}", GRID),
    (f"if {INSIDE} and i % 2 != j % 2: {AROUND}", GRID),
    (f"if {INSIDE} and (i + j) & 1: k = i * n + j; a[k] += a[k - 1] + a[k + n]", GRID),
    ("if i < j < 12: grid[i, j], grid[j, i] = grid[j, i], grid[i, j]", GRID),
    ("if i > one and j > one: grid[i, j] -= grid[i, one] * grid[one, j]", GRID),
    (
        "k = n - i\nif i and 0 < k < 16: grid[i, k] += grid[i - 1, k] + grid[i, k - 1]",
        12,
    ),
    (
        """
        s, t = lw.group.shared(32, lw.i32), lw.group.thread()
        s[t] = x[i]
        step = 1
        while step < 32:
            lw.group.barrier()
            k = step * (2 * t + 2) - 1
            if k < 32:
                s[k] += s[k - step]
            step *= 2
        lw.group.barrier()
        b[i] = s[t]
        """,
        N,
        32,
    ),
    (
        """
        s, t = lw.group.shared((2, 32), lw.i32), lw.group.thread()
        s[0, t] = x[i]
        for k in range(5):
            lw.group.barrier()
            s[1 - k % 2, t] = s[k % 2, t] + s[k % 2, t ^ 1 << k]
        b[i] = s[1, t]
        """,
        N,
        32,
    ),
    ("g = lw.group.id()\nfor k in range(p[g] + lw.group.thread(), p[g + 1], 32): a[k] += 1", N, 32),
    ("t = lw.group.thread()\nv = a[i - t + 31 - t]\nlw.group.barrier()\na[i] = v", N, 32),
)


@pytest.mark.devices("cpu", "cuda-shim", "rocm-shim")
@pytest.mark.dealt("cuda-shim", "rocm-shim")
@pytest.mark.parametrize("row", OWN, ids=case_id)
def test_no_alarm_and_no_atomic(compiled_device, row):
    case = Case(*row)
    case.check(compiled_device)
    assert case.levels() == {Sharing.NONE}
    if case.shape != 1 and compiled_device == "cpu":
        optimised = case.kernel("cpu").compile(*case.arguments.values()).ir()
        assert "atomic" not in optimised


def test_an_active_list_is_silent_and_parallel(compiled_device):
    case = Case("k = perm[i]\nf[k] = f[k] * 0.5 + w[k] + 0.1\nb[k] = i")
    case.check(compiled_device)
    assert case.levels() == {Sharing.USUAL}


@pytest.mark.parametrize("guard", ["True", "x[i] > 0"])
def test_offsets_that_fall_are_an_error(compiled_device, guard):
    offsets, x = np.array([0, 4, 0, 4], np.int32), np.array([1, 0, 1], np.int32)
    case = Case(f"if {guard}:\n    for k in range(p[i], p[i + 1]): a[k] += 1", 3, p=offsets, x=x)
    with pytest.raises(lw.RaceError, match=r"(?s)fall from 4 to 0.*independent=True"):
        case.launch(compiled_device)


def test_offsets_past_the_last_row_may_be_anything(compiled_device):
    body = "if i < n:\n    for k in range(p[i], p[i + 1]): a[k] += 1"
    Case(body, 4, p=np.array([0, 2, 4, 0, 0], np.int32), n=2).check(compiled_device)


VIEWS = {
    "the same": lambda a: (a, a),
    "halves": lambda a: (a[:N], a[N:]),
    "odd and even": lambda a: (a[::2], a[1::2]),
    "columns": lambda a: (a.reshape(-1, 4)[:, 0], a.reshape(-1, 4)[:, 3]),
    "past the launch": lambda a: (a, a[N:]),
}


@pytest.mark.parametrize("views", VIEWS.values(), ids=VIEWS)
def test_arguments_that_overlap_without_a_conflict(compiled_device, views):
    @lw.kernel(device=compiled_device)
    def double(x, out):
        i = lw.index()
        out[i] = 2 * x[i]

    given, expected = np.arange(4 * N), np.arange(4 * N)
    double[N](*views(given))
    x, out = views(expected)
    out[:N] = 2 * x[:N]
    assert (given == expected).all()
