"""Plans tell arrays of every layout apart, and keep none of them alive."""

import gc
import sys
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import lanewise as lw
from lanewise.abi.facts import (
    ALIGNED,
    CHANNELS_SHIFT,
    COLUMNS,
    CONTIGUOUS,
    MAX_CHANNELS,
    SMALL,
    WIDE,
    alignment_facts,
    array_facts,
    widest_scalar,
)
from lanewise.abi.host_layout import ArrayFlag, Plan
from lanewise.capture.guards import Guard, expect
from lanewise.compiler.artefact import Artefact
from lanewise.launch.native import NativeLauncher, load
from lanewise.launch.plans import PlanWriter
from tests.capture.test_arrays import OnlyDLPack, copy2, increment


def holding(data):
    return lambda i: data[i]


class Holder:
    def __init__(self, data):
        self.data = data

    def __call__(self, i):
        return self.data[i]


@pytest.mark.parametrize(
    "wrap",
    [holding, Holder, lambda data: Holder(data).__call__],
    ids=["closure", "object", "method"],
)
def test_no_array_inside_an_argument_is_kept_alive(wrap):
    @lw.kernel
    def fetch(out, get):
        out[lw.index()] = get(lw.index())

    out = np.zeros(2)
    for value in (1.0, 2.0):
        data = np.full(2, value)
        fetch[2](out, wrap(data))
        assert out.tolist() == [value, value]
        alive = weakref.ref(data)
        del data
        gc.collect()
        assert alive() is None


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, OnlyDLPack])
def test_an_array_is_freed_at_once_even_after_compiling(wrap):
    @lw.kernel
    def clear(x):
        x[lw.index()] = 0

    gc.disable()
    try:
        for _ in range(2):
            data = np.ones(3)
            clear[3](wrap(data))
            alive = weakref.ref(data)
            del data
            assert alive() is None
    finally:
        gc.enable()


def test_a_rebound_global_array_is_not_kept_alive(write, load):
    module = load(
        write("table.py", "get = lw.kernel(lambda out: lw.store_streaming(out, 0, T[0]))")
    )
    module.T, out = np.ones(1), np.zeros(1)
    module.get[1](out)
    alive = weakref.ref(module.T)
    module.T = None
    gc.collect()
    assert (out[0], alive()) == (1, None)


def test_no_reference_leaks_on_any_path():
    captured, foreign, out = np.ones(4), bytearray(4), np.zeros(4)

    @lw.kernel
    def add(out, foreign, big: lw.u64, factor: float = 1.0):
        i = lw.index()
        out[i] += captured[i] * factor + foreign[i] + big % 2

    big, factor, shape = 2**63 + 1, float("1.5"), tuple([4])

    def launches():
        add[shape](out, foreign, big, factor)
        add[shape](out, foreign, big, factor=factor)
        for arguments in ((5, out, foreign, big), (4, out, foreign, factor), (-1, out, foreign, 1)):
            with pytest.raises((IndexError, TypeError, ValueError)):
                add[arguments[0]](*arguments[1:])

    def counts():
        # The interpreter's attribute cache keeps up to a few thousand names alive.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        gc.collect()
        gc.collect()  # without a GIL, the memory of what one collection clears is freed by the next
        watched = (captured, foreign, out, out.dtype, big, factor, shape, add.__wrapped__)
        return [sys.getrefcount(obj) for obj in watched]

    launches()
    before, blocks = counts(), sys.getallocatedblocks()
    for _ in range(300):
        launches()
    assert counts() == before
    assert sys.getallocatedblocks() - blocks < 200


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def in_records(values):
    records = np.zeros(values.shape, [("tag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


LAYOUTS = (
    np.copy,
    np.asfortranarray,
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    lambda a: np.pad(a, 1)[1:-1, 1:-1],
    unaligned,
    in_records,
)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_layouts_change_between_launches(dtype):
    rng = np.random.default_rng(2)
    for _ in range(200):
        values = rng.integers(1, 200, rng.choice([1, 3, 4, 19], 2)).astype(dtype)
        source, target = (rng.choice(LAYOUTS)(a) for a in (values, np.zeros_like(values)))
        if rng.random() < 0.2:
            values = source = np.broadcast_to(source[:, :1], source.shape)
        copy2[values.shape](source, target)
        np.testing.assert_array_equal(target, values)


def test_one_array_object_changes_between_launches():
    data = np.zeros(8, np.int32)
    increment[8](data)
    data.dtype = np.int16
    increment[16](data)
    assert data.view(np.int32).tolist() == [2 + 2**16] * 8


def test_more_kinds_of_argument_than_the_launcher_keeps_plans_for(compilations):
    @lw.kernel
    def ones(x):
        x[lw.index()] = 1

    for _ in range(2):
        for dtype in "bBhHiIlLfd":
            for step in (1, 2):
                data = np.zeros(6, dtype)
                ones[3](data[::step])
                assert data.nonzero()[0].tolist() == [0, step, 2 * step]
    assert len(compilations) <= 20


def test_integers_change_size_between_launches():
    @lw.kernel
    def affine(out, a, b):
        out[lw.index()] = (a * lw.index() + b) // 3

    out, edges = np.zeros(40, np.int64), (5, 2**30 - 1, 2**30, 1 - 2**30, -(2**31), 2**55, -1)
    for a in edges:
        for b in edges:
            affine[40](out, a, b)
            assert out.tolist() == [(a * i + b) // 3 for i in range(40)]


def test_an_array_of_more_than_2_to_the_31_elements():
    @lw.kernel
    def note(x, step, out):
        out[lw.index()] = x[lw.index() * step] + len(x)

    out = np.zeros(3, np.int64)
    for size in (30, 2**33):
        note[3](np.broadcast_to(np.int64(7), size), size // 3, out)
        assert out.tolist() == [size + 7] * 3


class AlignmentWriter(PlanWriter):
    def array_flags(self, dtype):
        return ArrayFlag.ALIGNMENT * widest_scalar(dtype)


def launcher_accepts(data, facts, writer=PlanWriter):
    """Runs a plan for these facts on an empty shape, so the array's memory is never touched."""
    path = (("argument", 0),)
    guard = Guard(path, expect(data, dynamic=True), True)
    artefact = Artefact(*[None] * len(Artefact._fields))._replace(
        guards=(guard,), facts=(facts,), written=(False,), lanes=1, cost=0
    )
    writer = writer({path: data}, 1)
    writer.guard_all(artefact)
    assert load()
    (launcher := NativeLauncher()).plans = [writer.finish({Plan.SMALL_GRID: 1}, (1,), None)]
    return launcher.call(0, data) is None


def test_the_native_launcher_finds_the_same_facts_as_python():
    rng, seen = np.random.default_rng(3), set()
    counts = range(2, MAX_CHANNELS + 1)
    channels = [CONTIGUOUS | n << CHANNELS_SHIFT for n in counts]
    every = [f | small for f in (0, COLUMNS, CONTIGUOUS, *channels) for small in (0, SMALL)]
    for _ in range(1500):
        size, rank = int(rng.choice([1, 2, 4, 8])), rng.integers(0, 5)
        shape = rng.choice([*range(MAX_CHANNELS + 2), 1000], rank)
        if rank and rng.random() < 0.3:
            shape[rng.integers(rank)] = rng.choice([2**28, 2**30 - 1, 2**30])
        steps = [size, size, -size, 0, 1, 3 * size, 2**29, 2**30 - size, -(2**30), 2**45]
        strides = rng.choice(steps, rank)
        if rank > 1 and rng.random() < 0.5:
            strides[-2:] = shape[-1] * size, size
        try:
            data = as_strided(np.zeros(1, f"u{size}"), shape.tolist(), strides.tolist())
        except ValueError:  # too large even for NumPy
            continue
        accepted = [facts for facts in every if launcher_accepts(data, facts)]
        expected = [array_facts(data)]
        assert accepted == expected, (shape, strides, size)
        seen.update(accepted)
    assert seen == set(every)


def test_the_native_launcher_finds_the_same_alignment_as_python():
    rng, seen, memory = np.random.default_rng(4), set(), np.zeros(4096, np.uint8)
    every = (0, ALIGNED, WIDE, ALIGNED | WIDE)
    for _ in range(600):
        dtype, rank = np.dtype(rng.choice(["u1", "f2", "f4", "c8", "i2,f8"])), rng.integers(0, 4)
        strides = rng.choice([dtype.itemsize, dtype.itemsize, 0, 1, 4, 8, 16, -16, 48], rank)
        offset = 2048 + rng.choice([0, 0, 0, 1, 2, 4, 8]) - memory.ctypes.data % 16
        data = np.ndarray(rng.integers(1, 5, rank), dtype, memory, offset, strides)
        others = array_facts(data)
        accepted = [f for f in every if launcher_accepts(data, others | f, AlignmentWriter)]
        assert accepted == [alignment_facts(data)], (data.shape, strides, offset, dtype)
        seen.update(accepted)
    assert len(seen) == 3
