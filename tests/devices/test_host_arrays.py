"""Host arrays that are passed to a GPU, and which device a launch runs on."""

import warnings
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import lanewise as lw
from lanewise.abi.facts import WIDE_BYTES, array_facts
from lanewise.devices.gpu import layouts
from lanewise.launch import gpu_launches
from tests.harness.gpus import add, bump, ints, on_all, on_some, same

pytestmark = on_some


@on_all
def test_host_arrays_and_buffers_in_one_launch(gpu_device):
    x, out = ints(1000), np.zeros(1000, np.int32)
    for scale in (2, 3):
        add[1000](x, gpu_device.array(scale * x), out)
        same(out, (scale + 1) * x)


@pytest.mark.parametrize("key", [np.s_[3:40], np.s_[::-1], np.s_[1::7], np.s_[::-40_000]], ids=str)
def test_views_keep_their_strides_and_their_neighbours(gpu_device, key):
    host, expected = ints(200_000), ints(200_000)
    bump.options(device=gpu_device)[len(host[key])](host[key])
    expected[key] += 1
    same(host, expected)


def test_an_unaligned_array(gpu_device):
    host = np.zeros(41, np.uint8)[1:].view(np.int32)
    host[...] = 255
    bump.options(device=gpu_device)[10](host)
    assert host.tolist() == [256] * 10


def test_overlapping_arrays_still_overlap(gpu_device):
    @lw.kernel(device=gpu_device)
    def relay(first, second, out):
        first[2] = 50
        out[0] = second[0]
        second[1] = 60
        out[1] = first[3]

    host, out = ints(8), ints(2)
    relay[1](host[:4], host[2:], out)
    assert (out.tolist(), host.tolist()) == ([50, 60], [0, 1, 50, 60, 4, 5, 6, 7])


def while_it_runs(device, monkeypatch, change):
    real = device._driver.finish
    monkeypatch.setattr(device._driver, "finish", lambda queue: (change(), real(queue)))


def test_only_the_written_elements_come_back(twin, monkeypatch):
    """Another thread may be writing to the rest."""
    device, x, both = twin(), ints(4), np.zeros(8, np.int32)
    while_it_runs(device, monkeypatch, lambda: (x.fill(-1), both[1::2].fill(-2)))
    add.options(device=device)[4](x, x, both[::2])
    assert (x.tolist(), both.tolist()) == ([-1] * 4, [0, -2, 2, -2, 4, -2, 6, -2])


def test_only_the_fields_of_a_view_come_back(twin, monkeypatch):
    @lw.kernel
    def total(records):
        records[lw.index()].c = records[lw.index()].a + 1

    device, records = twin(), np.ones(3, [(name, "i4") for name in "abc"])
    while_it_runs(device, monkeypatch, lambda: records["b"].fill(9))
    total.options(device=device)[3](records[["a", "c"]])
    assert records.tolist() == [(1, 9, 2)] * 3


def test_a_column_is_copied_without_its_matrix(twin):
    device, host = twin(), np.zeros((100, 100_000), np.int32)
    bump.options(device=device)[100](host[:, 5])
    assert host.sum() == host[:, 5].sum() == 100
    assert device._driver.used < host.nbytes / 4


def test_narrowed_strides_keep_the_facts_and_the_elements():
    rng, memory, narrower = np.random.default_rng(5), ints(200_000), 0
    for _ in range(2000):
        shape = rng.integers(1, 5, rng.integers(1, 4))
        strides = 4 * rng.choice([0, 1, 1, -1, 2, 3, 4, 12, -100, 1001, 5000], len(shape))
        array = as_strided(memory[100_000:], shape, strides)
        raw, narrow = layouts.host_array_like(array, layouts.compact_strides(array))
        narrow[...] = array
        assert np.array_equal(narrow, array)
        assert array_facts(narrow) == array_facts(array)
        assert narrow.flags.c_contiguous == array.flags.c_contiguous
        assert not np.any((np.array(narrow.strides) - strides) % WIDE_BYTES)
        narrower += len(raw) < np.ptp(array) * 4
    assert narrower > 500


def test_the_same_large_array_at_every_launch(gpu_device, monkeypatch):
    monkeypatch.setattr(gpu_launches, "LARGE_BYTES", 4000)
    kernel, large, small = lw.kernel(bump.__wrapped__, device=gpu_device), ints(1000), ints(999)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for make in (lambda: small, large.copy):
            for _ in range(2 * gpu_launches.REPEATS):
                kernel[1](make())
        assert not caught
        for _ in range(3 * gpu_launches.REPEATS):
            kernel[1](large[:])
    assert [warning.category for warning in caught] == [lw.KernelWarning]
    assert f"'x' (3.9 KiB), to {gpu_device.name} at every launch" in str(caught[0].message)


class Pair(NamedTuple):
    step: int
    data: object


@lw.kernel
def bump_nested(pairs):
    pairs[0].data[lw.index()] += pairs[0].step


def bump_captured(data):
    @lw.kernel
    def kernel():
        data[lw.index()] += 1

    return kernel


CALLS = {
    "argument": lambda x, **options: bump.options(**options)[4](x),
    "keyword": lambda x, **options: bump.options(**options)[4](x=x),
    "nested": lambda x, **options: bump_nested.options(**options)[4]((Pair(1, x),)),
    "captured": lambda x, **options: bump_captured(x).options(**options)[4](),
}


@pytest.mark.parametrize("default", ["cpu", "python"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_launch_runs_where_its_buffers_are(gpu_device, twin, call, default):
    other = twin()
    every = [ints(4), gpu_device.array(ints(4)), other.array(ints(4))]
    with lw.use(default):
        for data in every * 2:
            call(data)
    for data in every:
        same(data, ints(4) + 2)
    assert len(other._driver.launches) == 2


@pytest.mark.parametrize("host", ["cpu", "python"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_buffer_cannot_go_to_a_host_device(gpu_device, call, host):
    buffer = gpu_device.array(ints(4))
    call(ints(4), device=host)
    complaint = rf"told to run on {host}, but '.*(x|data)' is on {gpu_device.name}.*\.numpy\(\)"
    with pytest.raises(lw.DeviceError, match=complaint):
        call(buffer, device=host)
    same(buffer, ints(4))


def test_buffers_of_two_devices(gpu_device, twin):
    other = twin()
    here, there = gpu_device.array(ints(4)), other.array(ints(4))
    add[4](here, here, here)
    with pytest.raises(lw.DeviceError, match=f"'x' is on {gpu_device.name} and 'out' is on twin"):
        add[4](here, here, there)
    for options in ({"device": other}, {"stream": other.stream()}):
        with pytest.raises(lw.DeviceError, match=f"run on twin, but 'x' is on {gpu_device.name}"):
            bump.options(**options)[4](here)
    with lw.use(other):
        bump[4](here)
    same(here, 2 * ints(4) + 1)


@pytest.mark.only_on("cpu", "python")
def test_an_array_of_a_device_that_cannot_be_shared(device):
    class OnVulkan:
        __dlpack__ = None

        def __dlpack_device__(self):
            return 7, 0

    for call in CALLS.values():
        with pytest.raises((TypeError, lw.CompileError), match=r"(x|data)'? cannot be shared"):
            call(OnVulkan(), device=device)


def test_a_rebound_buffer_is_seen(gpu_device):
    @lw.kernel
    def kernel():
        data[lw.index()] += 1

    every = [gpu_device.array(ints(4) * k) for k in range(3)]
    for data in every:
        kernel[len(data)]()
    same(np.array([buffer.numpy() for buffer in every]), np.outer(ints(3), ints(4)) + 1)


def test_a_buffer_is_checked_against_its_annotation(gpu_device):
    @lw.kernel
    def typed(x: lw.Array1[lw.f32]):
        x[0] = 1

    with pytest.raises(TypeError, match=r"'x' must be a 1-D array of f32.*2-D array of i32"):
        typed[1](gpu_device.array(ints(2, 2)))


def test_buffers_of_many_types_are_no_reason_to_warn(compilations, twin):
    """Each has a key of its own in the cache, as host arrays have."""
    device = twin()
    kernel = lw.kernel(lambda x: None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for dtype in "bBhHiIlLef" * 2:
            kernel[0](device.empty(1, dtype))
    assert len(compilations) <= 10
