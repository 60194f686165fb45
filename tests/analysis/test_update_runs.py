import numpy as np
import pytest

import lanewise as lw
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.update_runs import find_update_runs
from tests.harness import oracle
from tests.passes.support import compiled, kernel


def update(k, name="add"):
    at = f"%at{k}: global = address %y, %n, i64(4), i64({k}), i64(4)"
    return f'{at}\n%old{k}: f32 = atomic ["{name}"] %at{k}, f32(1)'


def lengths(*lines, disjoint=False):
    body = kernel("\n".join(lines)).kernel.body
    return [*map(len, find_update_runs(body, Addresses(body, disjoint=disjoint)))]


def test_a_run_is_up_to_four_neighbours_of_one_kind_whose_old_values_are_unused():
    assert lengths(*map(update, range(7))) == [4, 3]
    assert lengths(update(0), update(2), update(1)) == []
    assert lengths(update(0), update(1, "max")) == []
    assert lengths(update(0), update(1), "store %x, %old1") == []


def test_an_update_waits_only_past_what_cannot_see_it():
    between = update(0), "%v: f32 = load %x", update(1)
    assert (lengths(*between), lengths(*between, disjoint=True)) == ([], [2])
    assert lengths(update(0), "%v: f32 = load %y", update(1), disjoint=True) == []
    assert lengths(update(0), "fence", update(1), disjoint=True) == []


def deposit(keys, items, grid):
    i = lw.index()
    if (key := keys[i]) != 3:
        for c in range(3):
            lw.atomic.add(grid, (key, c), items[i, c])


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("dtype", [lw.f32, lw.i64])
def test_components_go_as_one_vector_and_leave_their_neighbours(lanes, dtype, threads):
    keys, items = np.arange(9001) * 7 % 50, np.arange(3 * 9001, dtype=dtype).reshape(-1, 3) % 5
    expected, grid = np.ones((2, 50, 4), dtype)
    assert "load <3 x " in compiled(deposit, keys, items, grid, lanes=lanes).source
    oracle.run(deposit, len(keys), keys, items, expected)
    for count in (1, 3):
        threads(count)
        grid[...] = 1
        lw.kernel(deposit, lanes=lanes)[len(keys)](keys, items, grid)
        oracle.assert_same(grid, expected)
