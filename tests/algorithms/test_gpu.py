"""Each algorithm on every GPU, over several tiles, and what is particular to buffers."""

import functools
import itertools
import math
import operator
from typing import Literal

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import histogram, reduce, scan, select, sort
from tests.algorithms.support import SWEPT, Affine, affines, assert_same, compose, composed, numbers
from tests.harness import devices

# Several of the largest tiles, and part of another.
LENGTH = 3 * 8192 + 1234
ONE_GPU = pytest.mark.devices("cuda-shim", *devices.HARDWARE)
# One device that may wait for other groups, and one that may not and has the least of everything.
TWO_GPUS = pytest.mark.devices("cuda-shim", "metal-shim", *devices.HARDWARE)


def lengths(*sizes):
    return [1, 2, *(size + step for size in (*sizes, 2048, 4096, 8192) for step in (0, 1)), LENGTH]


def positive(x):
    return x > 0


def on(device, buffer):
    assert buffer.device is device
    return buffer.numpy()


def test_reduce(gpu):
    a = affines(LENGTH)
    expected, held = composed(a), gpu.array(a)
    for n in lengths(8, 256, 512):
        assert reduce(held[:n], compose) == Affine(*expected[n - 1])


def test_scan(gpu):
    a = affines(LENGTH)
    expected, held = composed(a), gpu.array(a)
    for n in lengths(64, 512):
        assert on(gpu, scan(held[:n], compose)).tolist() == expected[:n]


def test_select(gpu):
    a = numbers(LENGTH, lw.i32)
    a[100:9000], a[9000:18000] = 0, 1
    held = gpu.array(a)
    for n in lengths(16, 512):
        assert_same(on(gpu, select(held[:n], positive)), a[:n][a[:n] > 0])


def test_sort(gpu):
    for n in (2, 2048, 2 * 4864, LENGTH):
        a = (numbers(n, lw.i8) / 4).astype(lw.f16)
        a[5::7] = np.nan
        keys, values = gpu.array(a), gpu.array(np.arange(n, dtype=lw.u32))
        sort(keys, values, descending=True)
        order = np.argsort(-a, kind="stable")
        assert values.numpy().tolist() == order.tolist()
        assert_same(keys.numpy(), a[order])


def test_histogram(gpu):
    a = np.round(np.random.default_rng(0).standard_normal(LENGTH, lw.f32), 2)
    held, ends = gpu.array(a), (np.float64(-2), np.float64(3))  # so the edges are doubles
    for n in (1, 9, LENGTH):
        assert_same(on(gpu, histogram(held[:n], 100, ends)), np.histogram(a[:n], 100, ends)[0])


@TWO_GPUS
def test_exclusive_scans_in_place_and_from_host_to_buffer(gpu):
    a = numbers(LENGTH, lw.i32)
    expected = np.cumsum(a, dtype=lw.i32) - a + 7
    for n in lengths(4, 128, 1024):
        held = gpu.array(a[:n])
        assert scan(held, exclusive=True, initial=7, out=held) is held
        assert_same(held.numpy(), expected[:n])
    assert_same(scan(a, exclusive=True, initial=7, out=gpu.empty(n, lw.i32)).numpy(), expected)
    assert_same(scan(gpu.array(a), exclusive=True, initial=7, out=np.empty_like(a)), expected)


def join(left, right):
    assert left.stop == right.start, "not neighbours"
    assert right.stop <= LENGTH, "too far"
    return left.start, right.stop


def intervals(n):
    a = np.empty(n, [("start", "i4"), ("stop", "i4")])
    a["start"], a["stop"] = np.arange(n), np.arange(n) + 1
    return a


@TWO_GPUS
def test_an_operator_meets_only_neighbouring_stretches(gpu):
    a = intervals(LENGTH + 1)
    for n in lengths(8, 64, 512):
        assert reduce(a[:n], join).tolist() == (0, n)
    for n in (1, 64, 512, 4096, LENGTH):  # an exclusive scan has no use for its last item
        found = scan(a[LENGTH - n :], join, exclusive=True, initial=(0, LENGTH - n))
        assert found["stop"].tolist() == list(range(LENGTH - n, LENGTH + 1))


@TWO_GPUS
def test_a_failure_in_one_tile_does_not_leave_the_others_waiting(gpu):
    a = intervals(LENGTH)
    a["stop"][10] = 0
    with pytest.raises(AssertionError, match="not neighbours"):
        scan(a, join, exclusive=True, initial=(0, 0))
    wanted, places = np.ones(5, bool), np.zeros(LENGTH, lw.i32)
    places[10] = 5
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        select(places, functools.partial(operator.getitem, wanted))
    assert len(select(places, positive)) == 1


@TWO_GPUS
@pytest.mark.parametrize("op", [min, max])
def test_nan_is_treated_as_the_builtins_do(gpu, op):
    a = np.random.default_rng(0).standard_normal(LENGTH, lw.f32)
    a[16::16], a[8193], a[8194] = np.nan, -99, 99
    for items in (a, a[16:]):
        expected = np.array(list(itertools.accumulate(items, op)))
        assert_same(scan(items, op), expected)
        assert_same(reduce(items, op), expected[-1])


@TWO_GPUS
def test_float_sums_are_accurate(gpu):
    n = 1_000_001
    for a in (np.full(n, 0.1, lw.f32), np.random.default_rng(0).random(n, lw.f32)):
        exact, held = math.fsum(a.tolist()), gpu.array(a)
        allowed = abs(float(a.sum()) - exact) + float(np.spacing(lw.f32(exact)))
        assert abs(float(reduce(held)) - exact) <= allowed
        assert np.abs(scan(held).numpy() / np.cumsum(a, dtype=float) - 1).max() < 3 * 2.0**-23


@ONE_GPU
def test_buffers_of_any_rank_and_strides(gpu):
    cube = numbers(20 * 30 * 16, lw.i32).reshape(20, 30, 16)
    held = gpu.array(cube)
    for view in (lambda a: a, lambda a: a.T, lambda a: a[::-1, 1:, ::3], lambda a: a[..., ::2]):
        a, buffer = view(cube), view(held)
        assert_same(reduce(buffer), a.sum())
        assert_same(select(buffer, positive).numpy(), a[a > 0])
        assert_same(histogram(buffer, 9).numpy(), np.histogram(a, 9)[0])
    assert reduce(held[1, 2, 3]) == cube[1, 2, 3]
    assert reduce(held[:, :0]) == 0
    assert select(held[:, :0], positive).shape == scan(held[0, 0, :0]).shape == (0,)
    assert histogram(held[:, :0], 2).numpy().tolist() == [0, 0]


@ONE_GPU
def test_buffers_that_overlap(gpu):
    a = numbers(LENGTH, lw.i32)
    held = gpu.array(a)
    scan(held[:-1], out=held[1:])
    assert_same(held.numpy()[1:], np.cumsum(a[:-1], dtype=lw.i32))
    with pytest.raises(ValueError, match="keys and values overlap"):
        sort(held[1:], held[:-1])

    table = numbers(3 * 5000, lw.u16).reshape(-1, 3)
    held = gpu.array(table)
    sort(held[::-1, 1], held[::-1, 2])
    table[::-1, 1:] = table[::-1, 1:][np.argsort(table[::-1, 1], kind="stable")]
    assert_same(held.numpy(), table)

    items = affines(5000)
    held = gpu.array(items)
    sort(held["shift"], held)
    assert_same(held.numpy(), items[np.argsort(items["shift"], kind="stable")])


@lw.struct
class Wide:
    """Too large for a group to hold one for each thread in 32 KiB."""

    counts: lw.Fixed[lw.i32, Literal[66]]


@pytest.mark.devices("metal-shim", *devices.HARDWARE)
def test_large_items(gpu):
    a = numbers(300 * 66, lw.i32).view(lw.dtype(Wide))
    counts = a["counts"].copy()
    assert reduce(a, lambda p, q: q if q.counts[0] > p.counts[0] else p) == Wide(
        tuple(counts[counts[:, 0].argmax()])
    )
    assert_same(select(a, lambda p: p.counts[1] > 0), a[counts[:, 1] > 0])
    sort(counts[:, 2].copy(), a)
    assert_same(a["counts"], counts[np.argsort(counts[:, 2], kind="stable")])


@TWO_GPUS
@pytest.mark.parametrize(
    "dtype, bins, ends",
    [
        (lw.i8, 1000, (-300, 100.5)),
        (lw.i32, 7, (-0.5, 2.0**40)),
        (lw.i32, 20_000, (-(2**31), 2**30)),
        (lw.u64, 5, (lw.u64(2**63 - 2**20), lw.u64(2**63 + 2**20))),
        (lw.i64, 3, (-1e30, 1e19)),
        (lw.i16, 3, (40_000, 50_000)),
        (lw.f32, 50, (np.float64(-1e39), np.float64(1e39))),
        (lw.f32, 50, (0, 1e-36)),
        (lw.f32, 300_000, (-1, 1)),
    ],
)
def test_histograms_at_the_limits_of_a_type(gpu, dtype, bins, ends):
    edges = np.linspace(*map(float, ends), bins + 1)[:: bins // 500 + 1]
    if dtype is lw.f32:
        with np.errstate(over="ignore"):
            near = edges.astype(dtype)
        a = np.concatenate([near, *(np.nextafter(near, dtype(way)) for way in (-np.inf, np.inf))])
        a = a[(abs(a) >= 2.0**-126) | (a == 0)]  # Metal may flush the rest
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        steps = (-1025, -1024, -513, -512, -1, 0, 1, 512, 513, 1024, 1025)
        a = np.array([min(max(int(e) + k, low), high) for e in edges for k in steps], dtype)
    assert_same(histogram(a, bins, ends), np.histogram(a, bins, ends)[0])


@pytest.mark.only_on("metal-shim", "metal")
def test_without_doubles(gpu):
    a = numbers(100, lw.i8)
    assert_same(reduce(a, map=lambda x: 0.5 if x > 0 else 0.0), lw.f32((a > 0).sum() / 2))
    keys = np.random.default_rng(0).standard_normal(100)
    expected = np.sort(keys)
    with pytest.raises(lw.CompileError, match="f64"):
        reduce(keys)
    sort(keys)  # which reads only bits
    assert_same(keys, expected)


class Foreign:
    """Another library's array."""

    def __init__(self, buffer):
        self.__dlpack__, self.__dlpack_device__ = buffer.__dlpack__, buffer.__dlpack_device__


@pytest.mark.only_on("cuda", "rocm")
def test_foreign_arrays(gpu_device):
    a = numbers(LENGTH, lw.i32)
    held = gpu_device.array(a)
    foreign = Foreign(held)
    assert_same(reduce(foreign), a.sum())
    assert_same(on(gpu_device, select(foreign, positive)), a[a > 0])
    sort(foreign)
    assert scan(foreign, out=foreign) is foreign
    assert_same(held.numpy(), np.cumsum(np.sort(a), dtype=lw.i32))


@pytest.mark.devices(*SWEPT)
def test_a_buffer_gives_a_buffer_on_every_device(on_device):
    a = lw.device(on_device).array(np.array([2, -1, 3], lw.i32))
    assert scan(a).numpy().tolist() == [2, 1, 4]
    assert select(a, positive).numpy().tolist() == [2, 3]
    assert histogram(a, 2, (-1, 3)).numpy().tolist() == [1, 2]
    assert type(scan(a.numpy())) is type(select(a.numpy(), positive)) is np.ndarray


@ONE_GPU
def test_the_arrays_choose_the_device(gpu_device):
    with lw.use("cpu"):
        assert on(gpu_device, scan(gpu_device.array(np.ones(3, lw.i32)))).tolist() == [1, 2, 3]


@pytest.mark.needs("cuda-shim", "metal-shim")
def test_arrays_on_two_devices_are_refused():
    a, b = (devices.resolve(name).zeros(4, lw.i32) for name in ("cuda-shim", "metal-shim"))
    with pytest.raises(lw.DeviceError, match="sort: the arrays are on two devices"):
        sort(a, b)
    with pytest.raises(lw.DeviceError, match="scan: the arrays are on two devices"):
        scan(a, out=b)
