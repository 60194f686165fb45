"""Scratch memory on GPUs: it is enough, it is bounded, and no two threads share any."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import scratch
from lanewise.devices.gpu.device import GpuDevice
from tests import shim
from tests.families import CASES
from tests.harness import devices
from tests.passes.support import layout

on_one_gpu = pytest.mark.devices("cuda-shim", *devices.HARDWARE)
on_each_driver = pytest.mark.devices("opencl", "cuda-shim", "metal-shim", *devices.HARDWARE)


def total(count, value):
    """`count * value`, by way of an array."""
    own = np.empty(count, np.int32)
    for k in range(count):
        own[k] = value + k
    result = 0
    for k in range(count):
        result += own[count - 1 - k] - k
    return result


@lw.kernel
def by_argument(count, out):
    i = lw.index()
    out[i] = total(count, i)


@lw.kernel
def by_data(counts, out):
    i = lw.index()
    out[i] = total(counts[i], i)


@pytest.fixture
def small_device():
    """A new device, of whose memory a test may take the measure or set the size."""
    devices.present("cuda-shim")
    api, (driver, _) = shim.fresh("cuda-shim")
    device = GpuDevice(driver, "small")
    yield device, api.machine
    device._resources.close()


def held(device):
    """The size of the default stream's scratch memory."""
    block = device._resources.default_queue().scratch._block
    return block.size if block else 0


@pytest.mark.parametrize("case", [c for c in CASES if c.family == "scratch"], ids=lambda c: c.name)
def test_the_optimiser_leaves_the_familys_arrays_in_scratch_memory(case):
    assert layout(case.function, *case.arguments(), target="opencl").scratch


@on_each_driver
def test_a_launch_of_many_pieces_gives_each_thread_its_own(device):
    @lw.kernel(device=device)
    def both(count, counts, out):
        i, j, k = lw.index3()
        out[i, j, k] = total(counts[k], k) + total(count, i * 10_000 + j * 100 + k)

    counts, out = np.arange(67) % 5 * 100, np.zeros((3, 35, 67), np.int32)
    both[out.shape](40, counts, out)
    i, j, k = np.indices(out.shape)
    np.testing.assert_array_equal(out, counts * k + 40 * (i * 10_000 + j * 100 + k))


@on_each_driver
def test_groups_keep_their_arrays_across_a_barrier_and_fail_together(device):
    @lw.kernel(device=device, group=(2, 8), checks=False)
    def rotate(count, counts, out):
        i, j = lw.index2()
        tile, own = lw.group.shared((2, 8), lw.i32), np.full(count, i * 100 + j, np.int32)
        more = np.ones(counts[j], np.int32)
        own[i % count] += more[j % counts[j]] - 1  # so that both must be in memory
        more[i % counts[j]] = 1
        tile[i % 2, j % 8] = own[j % count]
        lw.group.barrier()
        out[i, j] = tile[i % 2, (j + 1) % 8] - own[0] + more[counts[j] - 1]

    counts, out = np.arange(1, 49), np.zeros((60, 48), np.int32)
    rotate[out.shape](33, counts, out)
    np.testing.assert_array_equal(out, np.broadcast_to(([2] * 7 + [-6]) * 6, out.shape))
    counts[11] = 2**27 + 1
    with pytest.raises(MemoryError, match=r"536,870,916 bytes.* 536,870,912 "):
        rotate[out.shape](33, counts, out)


@on_one_gpu
def test_one_thread_may_have_many_megabytes(device):
    out = np.zeros(2, np.int64)
    by_argument.options(device=device)[2](1 << 20, out)
    assert out.tolist() == [0, 1 << 20]
    by_data.options(device=device)[2](np.array([5, 1 << 21]), out)
    assert out.tolist() == [0, 1 << 21]


@on_one_gpu
def test_an_array_past_the_limit_is_an_error_that_gives_its_size(device):
    out = np.zeros(100, np.int64)
    with pytest.raises(MemoryError, match="4,294,967,296 bytes"):
        by_argument.options(device=device)[100](1 << 30, out)
    with pytest.raises(ValueError, match="negative"):
        by_argument.options(device=device)[100](-1, out)
    by_argument.options(device=device)[100](3, out)
    assert out.tolist() == [*range(0, 300, 3)]


@on_one_gpu
def test_the_heap_is_for_all_the_threads_in_flight(device):
    @lw.kernel(device=device)
    def touch(counts, out):
        own = np.empty(counts[lw.index()], np.uint8)
        own[len(own) - 1] = 1
        out[lw.index()] = own[counts[0] - 1]

    counts, out = np.full(4100, scratch.HEAP_SHARE), np.zeros(4100, np.uint8)
    touch[4100](counts, out)
    assert out.all()
    with pytest.raises(MemoryError, match="262,145 bytes"):
        touch[4100](counts + 1, out)


@on_one_gpu
def test_an_array_may_keep_growing(device):
    @lw.kernel(device=device)
    def grow(counts, out):
        i, items = lw.index(), np.zeros(0, np.int64)
        while len(items) < counts[i]:
            longer = np.empty(len(items) + 1, np.int64)
            longer[: len(items)], longer[len(items)] = items, i
            items = longer
        out[i] = items.sum()

    counts, out = np.array([0, 700, 3, 900]), np.zeros(4, np.int64)
    grow[4](counts, out)
    np.testing.assert_array_equal(out, counts * np.arange(4))


@on_one_gpu
def test_streams_have_scratch_memory_of_their_own(device):
    streams, outs = [device.stream(), device.stream()], [device.zeros(70, np.int64) for _ in "ab"]
    for count, stream, out in zip((50, 60), streams, outs, strict=True):
        by_argument.options(stream=stream)[70](count, out)
    first, second = (stream._queue.scratch._block for stream in streams)
    assert first.memory != second.memory
    assert [out.numpy()[69] for out in outs] == [69 * 50, 69 * 60]


def test_memory_follows_the_threads_in_flight_and_is_given_back(small_device):
    (device, machine), sizes = small_device, []
    out, in_flight = device.zeros(40_000, np.int64), device.compute_units * scratch.THREADS_A_UNIT
    for threads in (1, in_flight, len(out)):
        by_argument[threads](16, out)
        sizes.append(held(device))
    assert sizes[0] < 2048 < 64 * in_flight < sizes[1] == sizes[2] < 80 * in_flight
    assert out.numpy().tolist() == [*range(0, 16 * len(out), 16)]
    assert held(device) == 0
    used = machine.used[0]
    by_argument[in_flight](16, out)
    assert machine.used[0] == used


def test_a_full_device_takes_back_what_streams_hold(small_device):
    device, machine = small_device
    counts, out = device.array(np.full(9, 3)), device.zeros(9, np.int64)
    by_data.options(stream=device.stream())[9](counts, out)
    machine.capacity = machine.used[0]
    assert len(device.empty(64 << 20, np.uint8)) == 64 << 20
    assert out.numpy().tolist() == [*range(0, 27, 3)]


def test_a_count_that_loops_bound_needs_no_heap(small_device):
    @lw.kernel
    def positives(rows, out):
        row = rows[lw.index()]
        places = [k for k in range(len(row)) if row[k] > 0]
        out[lw.index()] = np.flatnonzero(row > 0)[len(places) - 1] + places[0]

    device, rows = small_device[0], np.random.default_rng(0).normal(size=(40, 300))
    out = device.zeros(40, np.int64)
    positives[40](device.array(rows), out)
    assert 0 < held(device) < 1 << 20
    assert out.numpy().tolist() == [np.flatnonzero(row > 0)[[0, -1]].sum() for row in rows]


def test_a_device_with_little_room_runs_fewer_threads_at_once(small_device):
    device, machine = small_device
    machine.capacity, out = 50 << 20, np.zeros(300, np.int64)
    by_data.options(device=device)[300](np.full(300, 3), out)
    assert out.tolist() == [*range(0, 900, 3)]
    with pytest.raises(MemoryError, match="no room for 64"):
        by_argument.options(device=device)[300](1 << 24, out)


@pytest.mark.devices("spirv", "pocl", "rocm-shim", "metal-shim", *devices.HARDWARE)
def test_an_error_about_shapes_gives_every_extent(device):
    @lw.kernel(device=device)
    def add(sizes, out):
        n = sizes[lw.index()]
        first, second = np.ones((n, 2, 1, 3, n + 1, 2), np.int8), np.ones((2, n, 3, 3, 2), np.int8)
        out[lw.index()] = (first + second).sum()

    with pytest.raises(ValueError, match=r"\(3, ?2, ?1, ?3, ?4, ?2\).*\(2, ?3, ?3, ?3, ?2\)"):
        add[2](np.array([2, 3]), np.zeros(2, np.int32))
