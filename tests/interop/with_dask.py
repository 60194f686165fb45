"""`lanewise.interop.dask` on Dask's threads. `cluster.py` has it on separate processes."""

import functools
import operator

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

import lanewise as lw
from lanewise.interop.dask import OFFSET, Output, map_blocks, map_overlap, reduce, scan
from lanewise.interop.dask.tasks import RemoteWork
from tests.interop.cluster import diffuse
from tests.interop.kernels import double

FIELD = np.random.default_rng(0).random((37, 101), np.float32)
ONES = da.ones((4, 6), chunks=2)


@pytest.mark.parametrize("chunks", [(10, 40), (37, 101), ((1, 0, 30, 6), (50, 1, 50))])
def test_a_stencil_gives_the_same_bits_as_one_launch_and_as_numpy(chunks):
    u, whole, expected = da.from_array(FIELD, chunks), FIELD, FIELD
    for _ in range(3):
        u = map_overlap(diffuse, u, Output(lw.f32), rate=0.23, depth=1)
        diffuse[FIELD.shape](whole, whole := np.empty_like(FIELD), 0.23)
        p = np.pad(expected, 1, "edge")
        around = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
        expected = expected + 0.23 * (around - 4 * expected)
    assert u.compute().tobytes() == whole.tobytes() == expected.tobytes()


@lw.kernel
def window(a, out, places, offset, reach):
    r, c = lw.index2()
    for i in range(max(r - reach, 0), min(r + reach + 1, a.shape[0])):
        for j in range(max(c - reach, 0), min(c + reach + 1, a.shape[1])):
            out[r, c] += a[i, j]
    places[r, c, 0], places[r, c, 1] = r + offset[0], c + offset[1]


@pytest.mark.parametrize(
    ("boundary", "modes", "reach"),
    [
        ("none", ["constant"] * 2, 9),  # more than the rows
        ("periodic", ["wrap"] * 2, 3),  # more than a chunk
        (("reflect", "nearest"), ["reflect", "nearest"], 2),
        ({-1: "periodic"}, ["constant", "wrap"], 1),
        (0, ["constant"] * 2, 2),
    ],
)
def test_boundaries_and_offsets(boundary, modes, reach):
    a = np.random.default_rng(1).integers(100, size=(7, 12))
    outputs = Output(lw.i64), Output(lw.i32, 2)
    lazy = da.from_array(a, (2, 5))
    sums, places = map_overlap(
        window, lazy, *outputs, OFFSET, reach, depth=reach, boundary=boundary
    )
    for axis, mode in enumerate(modes):
        a = ndimage.correlate1d(a, np.ones(2 * reach + 1), axis, mode=mode)
    assert (sums.shape, places.shape) == ((7, 12), (7, 12, 2))
    assert np.array_equal(sums.compute(), a)
    assert np.array_equal(places.compute(), np.moveaxis(np.indices(a.shape), 0, -1))


@lw.kernel
def push(positions: lw.Array2[lw.f64], kinds: lw.Array1[lw.i64], steps):
    i = lw.index()
    for axis in range(3):
        positions[i, axis] += steps[kinds[i], axis]


def test_unlike_chunks_and_ranks_an_update_and_a_whole_array():
    positions, kinds, steps = np.arange(30.0).reshape(10, 3), np.arange(10) % 2, np.eye(2, 3)
    lazy = da.from_array(positions, (4, 1)).persist()
    moved = map_blocks(push, Output(lazy), da.from_array(kinds, 3), steps)
    assert moved.chunks == ((4, 4, 2), (3,))
    assert np.array_equal(moved.compute(), positions + steps[kinds])
    assert np.array_equal(lazy.compute(), np.arange(30.0).reshape(10, 3))
    again, other = (
        map_blocks(push, Output(lazy), da.from_array(kinds, 3), steps * k) for k in (1, 2)
    )
    assert again.name == moved.name != other.name


def test_an_empty_array():
    empty = da.ones((0, 6), chunks=2)
    assert map_overlap(double, empty, Output(float), depth=1).compute().shape == (0, 6)
    assert reduce(empty).compute() == 0
    assert scan(da.ones(0)).compute().shape == (0,)


@lw.kernel
def scribble(a, out, table):
    (table[0] if isinstance(table, tuple) else table)[0, 0] = 5


@pytest.mark.parametrize("target", [ONES, np.ones((1, 1)), (np.ones((1, 1)),)])
def test_only_an_output_can_be_written(target):
    with pytest.raises(ValueError, match=r"writes to 'table.*read-only"):
        map_blocks(scribble, ONES, Output(float), target).compute()


def test_a_captured_array_reaches_a_worker_read_only():
    counts = np.zeros(1)

    def count():
        counts[0] = 1

    launch = lw.kernel(count)
    job = RemoteWork(lambda: launch[1]())
    with pytest.raises(ValueError, match="writes to 'counts'"):
        RemoteWork(*job.__reduce__()[1])()


@pytest.mark.parametrize(
    ("args", "options", "error", "complaint"),
    [
        ((ONES, Output(ONES[1:])), {}, ValueError, r"'a' has the shape \(4, 6\).*cannot line up"),
        ((ONES[ONES[:, 0] > 0], Output(float)), {}, ValueError, "compute_chunk_sizes"),
        ((da.ma.masked_equal(ONES, 1), Output(float)), {}, TypeError, "masked array; pass"),
        ((ONES.astype(object), Output(float)), {}, TypeError, "ragged"),
        ((xr.DataArray(ONES), Output(float)), {}, TypeError, r"pass its \.data"),
        ((np.ones((4, 6)), Output(ONES)), {}, ValueError, "each block would get all of it"),
        ((FIELD, Output(float)), {}, TypeError, "no argument is a Dask array"),
        ((ONES, ONES), {}, TypeError, r"no result: pass Output\(dtype\)"),
        ((Output(ONES),), {}, TypeError, "missing 1 required"),
        ((ONES, Output(float)), {"rank": 3}, ValueError, "rank is 3"),
        ((ONES, Output(float)), {"depth": -1}, ValueError, "whole number"),
        ((ONES, Output(float)), {"depth": (1,)}, ValueError, "has 1 items"),
        ((ONES, Output(float)), {"depth": {2: 1}}, ValueError, "names axis 2"),
        ((ONES, Output(float)), {"boundary": "wrap"}, ValueError, "periodic"),
        ((ONES, Output(float)), {"depth": 5, "boundary": 0}, ValueError, "more than the extent 4"),
    ],
)
def test_mistakes_are_refused_at_the_call(args, options, error, complaint):
    with pytest.raises(error, match=complaint):
        map_overlap(double, *args, **{"depth": 1} | options)


def test_a_wrong_type_is_refused_at_the_call_or_else_by_the_block():
    with pytest.raises(TypeError, match="'u' must be a 2-D array of f32"):
        map_blocks(diffuse, ONES, Output(lw.f32), 0.1)
    mislabelled = map_blocks(double, ONES.map_blocks(np.sqrt, dtype=int), Output(int))
    with pytest.raises(TypeError, match="array of int64 has a block of float64"):
        mislabelled.compute(scheduler="sync")  # on threads, other blocks would outlive this test


def test_tasks_take_one_core_each_and_give_the_rest_back(monkeypatch):
    monkeypatch.delenv("LANEWISE_THREADS", raising=False)
    cores = lw.device("cpu").compute_units
    task = dask.delayed(RemoteWork(lambda: lw.device("cpu").compute_units), name="units")
    assert [task().compute(scheduler=name) for name in ("threads", "sync")] == [1, cores]
    assert lw.device("cpu").compute_units == cores


def then(f, g):
    """Composes affine maps that are packed in an integer, so it does not commute."""
    return (f >> 8) * (g >> 8) % 251 << 8 | ((f & 255) * (g >> 8) + (g & 255)) % 251


MAPS = np.random.default_rng(2).integers(1, 251, (2, 66)).T @ [256, 1]


def test_reduce():
    lazy = da.from_array(MAPS.reshape(6, 11), ((2, 0, 4), 3))
    assert reduce(lazy).compute() == MAPS.sum()
    assert reduce(lazy, map=lambda x: x % 7, initial=5).compute() == (MAPS % 7).sum() + 5
    assert reduce(lazy, then, initial=515).compute() == functools.reduce(then, MAPS, 515)


@pytest.mark.parametrize("exclusive", [False, True])
def test_scan(exclusive):
    lazy = da.from_array(MAPS, ((0, 1, 5, *[6] * 10),))
    running = [515]
    for item in MAPS:
        running.append(then(running[-1], item))
    found = scan(lazy, then, exclusive=exclusive, initial=515).compute()
    assert found.tolist() == (running[:-1] if exclusive else running[1:])
    assert np.array_equal(
        scan(lazy, exclusive=exclusive).compute(), np.cumsum(MAPS) - exclusive * MAPS
    )


def test_small_types_are_summed_in_wider_ones():
    large = da.full(9, 2**30, dtype=np.int32, chunks=4)
    assert reduce(large).compute() == 9 * 2**30
    assert scan(large).compute().tolist() == [k * 2**30 for k in range(1, 10)]
    total = reduce(da.full(300, 255, dtype=np.uint8, chunks=7)).compute()
    assert (total, type(total)) == (76500, np.uint64)
    halves = da.from_array(np.float16([60000, 60000, -60000, -60000, 1]), 2)
    total = reduce(halves).compute()
    assert (total, type(total)) == (1, np.float16)
    assert scan(halves).compute().tolist() == [60000, np.inf, 60000, 0, 1]


@pytest.mark.parametrize("values", [[np.nan, 3, 1, 2], [3, 4, np.nan, 1], [3, 4, np.nan, np.nan]])
def test_min_treats_nan_as_the_builtin_does(values):
    lazy = da.from_array(np.array(values), 2)
    np.testing.assert_equal(reduce(lazy, min).compute(), min(values))
    np.testing.assert_equal(scan(lazy, min).compute(), [min(values[:k]) for k in (1, 2, 3, 4)])


@pytest.mark.parametrize(
    ("call", "error", "complaint"),
    [
        (lambda: reduce(FIELD), TypeError, "must be a Dask array"),
        (lambda: reduce(ONES, "sum"), TypeError, "op must be a function"),
        (lambda: reduce(ONES[:0], max).compute(), ValueError, "empty"),
        (lambda: scan(ONES), ValueError, "one axis"),
        (lambda: scan(ONES[0], operator.sub, exclusive=True), TypeError, "needs initial"),
        (lambda: scan(ONES[0], operator.sub), ValueError, "not associative"),
        (lambda: reduce(ONES, operator.sub), ValueError, "not associative"),
        (lambda: reduce(ONES, operator.sub, map=abs).compute(), ValueError, "not associative"),
        (lambda: scan(da.arange(3), initial=0.5), TypeError, "initial must be i64"),
        (lambda: Output(FIELD), TypeError, "a type or a Dask array"),
    ],
)
def test_other_mistakes(call, error, complaint):
    with pytest.raises(error, match=complaint):
        call()
