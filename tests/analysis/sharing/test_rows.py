"""Statements on whole rows share what the same loops by hand would, and mind overlaps."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.sharing.hazards import Sharing
from tests.analysis.sharing.support import Case, N, levels
from tests.harness import devices, oracle

pytestmark = [pytest.mark.devices("cpu", "cuda-shim", *devices.HARDWARE)]
WIDE = 40  # too wide for registers


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-9, 10, shape).astype(np.int32)


def test_statements_on_a_threads_own_row_need_no_atomic(device):
    body = """
        u[i] = v[i] + 1
        u[i, :] *= 2
        u[i][v[i] > 0] = 0
        u[i, 1:-1] += v[i, 2:] - v[i, :-2]
        u[i, 1:] = u[i, :-1]
        v[i] = v[i, ::-1]
        b[3 * i : 3 * i + 3] += v[i, :3]
        a[p[i] : p[i + 1]] *= 2
        own = np.zeros(n, np.int32)
        own[keys[i]] += 1
        own += 1
        v[i, :n] -= own
        u[i][v[i] % 3] = u[i][v[i] % 3] + 1
        a[p[i] : p[i + 1]] = np.cumsum(a[p[i] : p[i + 1]])
        u[i, : keys[i]] = np.cumsum(u[i, : keys[i]] + v[i, : keys[i]])
    """
    case = Case(body, u=numbers(N, WIDE), v=numbers(N, WIDE, seed=1))
    case.check(device)
    assert case.levels() == {Sharing.NONE}


UPDATES = """
    cells[0, keys[i]] += v[i]
    cells[1, keys[i]] = cells[1, keys[i]] + v[i]
    cells[2, keys[i] if i % 3 else 0] = v[i] * 2 + cells[2, keys[i] if i % 3 else 0]
    np.maximum(most[bin_of(keys[i])], v[i] * (i % 97), out=most[bin_of(keys[i])])
    total += v[i] - v[i].min()
    cells[3, abs(v[i]) % 8] += v[i, ::-1, None]
    grid[v[i, :2], -1] -= 1
    grid[keys[i] : keys[i] + 3, i % 5 : i % 5 + 3] += v[i, :3, None] * v[i, :3]
"""


@pytest.mark.parametrize("width", [3, WIDE])
def test_shared_rows_are_updated_atomically(device, width):
    # The same few rows over and over, so that plain Python can give the sum of many threads.
    repeats, period = 200 if device == "cpu" else 1, 3 * 5 * 97
    given = {"keys": abs(numbers(period)) % 8, "v": numbers(period, width)}
    shared = {"cells": (4, 8, width), "most": (8, width), "total": (width,), "grid": (12, 16)}
    shared = {name: np.zeros(shape, np.int32) for name, shape in shared.items()}
    expected = Case(UPDATES, period, **given, **shared).in_python()
    tiled = {name: np.concatenate([array] * repeats) for name, array in given.items()}
    case = Case(UPDATES, period * repeats, **tiled, **shared)
    found = case.launch(device)
    for name in shared:
        oracle.assert_same(found[name], expected[name] * (1 if name == "most" else repeats), name)
    assert case.levels() == {Sharing.USUAL}


def test_a_row_that_is_stored_back_in_step_is_an_update(device):
    body = """
        def doubled(row):
            return row * 2

        c = keys[i]
        new = v[i] + cells[0, c]
        cells[0, c] = new
        old = cells[1, c].copy()
        cells[1, c] = np.maximum(old, v[i])
        cells[2, c] = doubled(cells[2, c]) // 2 + v[i]
        a[v[i]] = v[i, ::-1] + a[v[i]] + 2 * v[i]
    """
    case = Case(body, cells=numbers(3, 8, WIDE), v=abs(numbers(N, WIDE)))
    case.check(device)
    assert case.levels() == {Sharing.USUAL}


@pytest.mark.parametrize(
    "body",
    [
        "c = keys[i]; new = grid[c] + x[i]; grid[c] = new; b[i] = new[0]",
        "c = bin_of(x[i]); grid[c, :c] = np.cumsum(grid[c, :c] + a[:c])",
        "grid[keys[i]] = grid[keys[i], ::-1]",
        "grid.flat[keys[i : i + 1]] += 1",
        "m = grid[i % 12] > 4; a[:16][m] = a[:16][m] + 1",
    ],
)
def test_any_other_copy_of_a_shared_row_that_is_stored_back_is_a_conflict(device, body):
    if device == "cpu":
        with pytest.warns(lw.KernelWarning, match="(?s)copies.*stores back.*in place"):
            Case(body).check(device)
    else:
        with pytest.raises(lw.RaceError, match="stores back"):
            Case(body).launch(device)


@pytest.mark.devices("cpu")
def test_a_copy_that_goes_to_another_row_is_no_conflict(device):
    body = """
        u[pairs[i, 0]] = u[pairs[i, 1], ::-1]
        v[perm[i], one] = v[perm[i], one - 1, ::-1]
    """
    pairs = np.random.default_rng(0).permutation(2 * N).reshape(N, 2)
    case = Case(body, u=numbers(2 * N, 3), v=numbers(N, 2, 3), pairs=pairs)
    case.check(device)
    assert case.levels() == {Sharing.NONE}


@pytest.mark.devices("cpu")
def test_a_number_that_is_computed_from_a_row_is_no_copy_of_it(device):
    body = "row = u[perm[i]]; error = (row * v[i]).sum(); row += error * v[i]"
    case = Case(body, u=numbers(N, 3) * 1.0, v=numbers(N, 3, seed=1))
    case.check(device)
    assert case.levels() == {Sharing.USUAL}


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("body", ["u[i] += 1", "new = u[i] + 1; u[i] = new"])
def test_a_row_whose_elements_are_one_cannot_be_updated(device, body):
    repeated = np.lib.stride_tricks.as_strided(numbers(N), (N, 3), (4, 0))
    with pytest.raises(ValueError, match="stride is 0"):
        Case(body, u=repeated).kernel(device)[N](repeated)


@pytest.mark.devices("cpu")
def test_a_temporary_may_be_made_before_the_one_that_fills_it(device):
    body = "late = np.empty_like(v[i]); early = v[i] + 1; late[:] = early * 2; u[i] = late"
    Case(body, u=numbers(N, WIDE), v=numbers(N, WIDE, seed=1)).check(device)


def assign(a, b, out):
    i = lw.index()
    out[i] = a[i] * 2 + b[i]


def through_a_name(a, b, out):
    i = lw.index()
    doubled = a[i] * 2
    out[i] = doubled + b[i]


def stored_back(a, b, out):
    i = lw.index()
    new = out[i] + a[i] * b[i]
    out[i] = new


# Views of one array, and whether a thread stores an element that it has yet to load.
OVERLAPS = [
    (lambda m, w: (m[:, :w], m[:, w : 2 * w], m[:, 2 * w : 3 * w]), False),
    (lambda m, w: (m[:, :w], m[:, w : 2 * w], m[:, :w]), False),
    (lambda m, w: (m[:, 1 : w + 1], m[:, :w], m[:, :w]), False),
    (lambda m, w: (m[:, :w], m[:, 2 * w : 3 * w], m[:, 1 : w + 1]), True),
    (lambda m, w: (m[:, w : 2 * w], m[:, :w], m[:, :w][:, ::-1]), True),
    (lambda m, w: (m[:, :1], m[:, w : 2 * w], m[:, :w]), True),
]


@pytest.mark.parametrize(
    ("function", "width", "independent"),
    [
        (assign, 3, False),
        (assign, WIDE, True),
        (through_a_name, WIDE, False),
        (stored_back, WIDE, True),
    ],
)
def test_arguments_that_overlap_are_read_first(device, function, width, independent):
    kernel = lw.kernel(function, device=device, independent=independent)
    for views, _ in OVERLAPS:
        ours, theirs = numbers(20, 3 * width + 1), numbers(20, 3 * width + 1)
        kernel[20](*views(ours, width))
        oracle.run(function, 20, *views(theirs, width))
        oracle.assert_same(ours, theirs)


def test_only_a_store_before_a_load_takes_the_variant_with_a_temporary():
    def add(a, b, out):
        out[lw.index()] = a[lw.index()] + b[lw.index()]

    for views, needs_temporary in OVERLAPS[:4]:
        lw.kernel(add)[20](*views(numbers(20, 3 * WIDE), WIDE))
        assert levels(add) == {Sharing.NONE, *[Sharing.ALL] * needs_temporary}


@pytest.mark.parametrize("function", [assign, through_a_name])
@pytest.mark.parametrize("target", ["cpu:avx2", "cuda:sm_90"])
def test_an_assignment_is_one_loop_with_no_memory_of_its_own(function, target):
    text = lw.kernel(function).compile(*[lw.Array2[lw.f32]] * 3, target=target).ir()
    assert text.count("loop ^") == 1 and "private" not in text


def test_views_of_a_shared_array_that_a_branch_makes_may_overlap(device):
    body = """
        if n > 0:
            tile, t = lw.group.shared((8, 16), lw.i32), lw.group.thread()
            tile[t] = v[i, :16]
            tile[t, 1:] = tile[t, :-1]
            v[i, :16] = tile[t]
    """
    v = numbers(N, WIDE)
    found = Case(body, N, 8, v=v).launch(device)["v"]
    v[:, 1:16] = v[:, :15]
    oracle.assert_same(found, v)
