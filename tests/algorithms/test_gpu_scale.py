"""What shows only with many tiles, or with groups that run at the same time."""

import operator
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.algorithms import arguments, histogram, reduce, scan, select, sort
from lanewise.algorithms.gpu import sort as gpu_sort
from lanewise.algorithms.gpu import steps, tiling
from tests.algorithms.support import Affine, affines, assert_same, compose, composed, numbers
from tests.harness import devices

REAL = pytest.mark.only_on(*devices.HARDWARE)


def positive(x):
    return x > 0


def check_all(n):
    a = numbers(n, lw.i32)
    assert_same(reduce(a), a.sum())
    assert_same(scan(a), np.cumsum(a))
    assert_same(scan(a, out=np.empty_like(a)), np.cumsum(a, dtype=lw.i32))
    assert_same(select(a, positive), a[a > 0])
    assert_same(histogram(a, 300, (-(2**30), 2**31)), np.histogram(a, 300, (-(2**30), 2**31))[0])
    keys, values = a >> 12, np.arange(n, dtype=lw.i32)
    order = np.argsort(keys, kind="stable")
    sort(keys, values)
    assert_same(values, order.astype(lw.i32))
    assert_same(keys, a[order] >> 12)


@pytest.mark.devices("cuda-shim", "rocm64-shim", "metal-shim", *devices.HARDWARE)
def test_three_levels_of_tiles(gpu, monkeypatch):
    monkeypatch.setattr(tiling, "THREADS", gpu.warp_size)
    monkeypatch.setattr(tiling, "MAX_ITEMS", 1)
    a = affines(gpu.warp_size**3 + 70 * gpu.warp_size + 5)
    expected = composed(a)
    assert scan(a, compose).tolist() == expected
    assert reduce(a, compose) == Affine(*expected[-1])


@pytest.mark.parametrize("threads", [5], indirect=True)
def test_groups_that_run_at_once_on_the_processor(threads, monkeypatch):
    """The shims run one group at a time, so there no group ever waits for another."""
    monkeypatch.setattr(arguments, "gpu_for", lambda *_: lw.device("cpu"))
    check_all(1_000_003)
    a = np.random.default_rng(0).standard_normal(1_000_003, lw.f32)
    first = scan(a)
    lw.set_threads(1)
    assert_same(scan(a), first)


@pytest.mark.devices("cuda-shim", *devices.HARDWARE)
def test_a_sort_adds_up_the_counts_of_unfinished_tiles(gpu):
    @lw.kernel(group=256)
    def look_back(board, tile, found):
        found[lw.index()] = gpu_sort._look_back(board, tile)

    counts = numbers(20 * 256, lw.u8).reshape(20, 256).astype(lw.u32)
    final = numbers(20 * 256, lw.u8, seed=1).reshape(20, 256) < 30
    final[0] = True
    board = np.zeros((21, 256), lw.u32)
    board[1:] = np.where(final, counts.cumsum(axis=0) << 2 | 2, counts << 2 | 1)
    found = np.zeros(256, lw.u32)
    for tile in range(1, 21):
        look_back[256](board.ravel(), tile, found)
        assert_same(found, counts[:tile].sum(axis=0, dtype=lw.u32))


@pytest.mark.devices("cuda-shim", "metal-shim", *devices.HARDWARE)
def test_a_sort_with_the_counters_of_a_huge_array(gpu, monkeypatch):
    monkeypatch.setattr(gpu_sort, "_counter", lambda _: np.dtype(np.uint64))
    keys = numbers(20_000, lw.u16)
    expected = np.sort(keys)
    sort(keys)
    assert_same(keys, expected)


@pytest.mark.devices("metal-shim", *devices.HARDWARE)
def test_a_count_carries_into_its_upper_half(gpu):
    @lw.kernel
    def add(halves, counts):
        steps.add_wide(halves, 1, counts[lw.index()])

    totals, counts = np.zeros(2, lw.u64), numbers(1000, lw.u32)
    add[1000](totals.view(lw.u32), counts)
    assert totals.tolist() == [0, sum(counts.tolist())]


def test_nvrtc_merges_accesses_and_keeps_items_in_registers():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        devices.require("nvrtc", str(error))
    from lanewise.algorithms.gpu.reduce import _fold_tiles
    from lanewise.algorithms.gpu.scan import _scan_tiles
    from lanewise.algorithms.gpu.select import _pack_tiles

    def accesses(kernel, *values):
        source = kernel.options(group=256).compile(*values, target="cuda:sm_90").source
        program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])[1]
        assert not nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"])[0]
        ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
        nvrtc.nvrtcDestroyProgram(program)
        assert b".local" not in ptx
        return [len(re.findall(rb"%b\.global(\.nc)?\.v4" % way, ptx)) for way in (b"ld", b"st")]

    a, counts, board, add = *(np.zeros(64, t) for t in (lw.f32, lw.u32, lw.u64)), operator.add
    assert accesses(_fold_tiles, a, a, add, None, 16) == [4, 0]
    assert min(accesses(_scan_tiles, a, a, a, board, None, add, add, False, 8, 4)) >= 8
    assert accesses(_pack_tiles, a, a, counts, board, positive, 16) == [4, 0]


@REAL
def test_many_millions_of_items(gpu):
    check_all(20_000_003)


@REAL
def test_float_results_repeat(gpu):
    a = gpu.array(np.random.default_rng(0).standard_normal(30_000_001, lw.f32))
    total, totals = reduce(a), scan(a).numpy()
    for _ in range(5):
        assert_same(reduce(a), total)
        assert_same(scan(a).numpy(), totals)


@lw.kernel
def _remainders(a):
    a[lw.index()] = lw.index() % 251


@REAL
def test_more_items_than_32_bits_count(gpu):
    rounds = 2**32 // 251 + 1000
    try:
        a, spare = gpu.empty((2, 251 * rounds), lw.u8)
        gpu.empty(a.size, lw.u8)
    except MemoryError:
        pytest.skip("this needs 13 GB of the GPU's memory")
    _remainders[a.size](a)
    assert reduce(a) == rounds * sum(range(251))
    assert histogram(a, 1, (0, 251)).numpy().tolist() == [a.size]
    assert scan(a, max, out=spare)[-3:].numpy().tolist() == [250] * 3
    assert scan(a, out=spare)[-1].numpy() == rounds * sum(range(251)) % 256
    assert select(a, lambda x: x < 255).size == a.size
    assert select(a, positive)[-251:].numpy().tolist() == [250, *range(1, 251)]
    sort(a)
    assert a[::rounds].numpy().tolist() == a[rounds - 1 :: rounds].numpy().tolist() == [*range(251)]
