"""How a launch is laid over the hardware's grid."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.gpu import grids
from tests.harness.gpus import bump, ints, on_all, on_some, same
from tests.launch.test_launching import COUNT

pytestmark = on_some

TINY = {"max_groups": (3, 2, 2), "max_threads": (8, 100, 100), "max_group_shape": (4, 2, 2)}


@on_all
def test_an_oversize_launch_is_run_in_pieces(twin):
    device, shape = twin(**TINY), (3, 4, 7, 19)
    out = device.zeros(tuple(extent + 1 for extent in shape), np.int32)
    COUNT[4][shape](out)
    same(out, np.pad(np.ones(shape, np.int32), (0, 1)))
    assert len(device._driver.launches) >= 18
    for groups, group in device._driver.launches:
        assert np.all(np.array([groups, np.multiply(groups, group), group]) <= [*TINY.values()])


def test_groups_in_pieces_know_their_place(twin):
    @lw.kernel(group=(1, 2, 1, 4))
    def places(out):
        number = 0
        for axis in (0, 1, 2, 3):
            number = (number * 10 + lw.group.id(axis)) * 10 + lw.group.thread(axis)
        out[lw.index4()] = number

    device, shape = twin(**TINY), (3, 4, 3, 20)
    out, expected = device.zeros(shape, np.int32), 0
    places[shape](out)
    for index, size in zip(np.indices(shape, np.int32), (1, 2, 1, 4), strict=True):
        expected = (expected * 10 + index // size) * 10 + index % size
    same(out, expected)
    assert len(device._driver.launches) == 3 * 2 * 3


@pytest.mark.only_on("opencl", "cuda", "rocm", "metal")
def test_more_rows_than_the_hardware_has_groups(gpu_device):
    out = gpu_device.zeros((70_001, 1), np.int32)
    COUNT[2].options(group=(1, 1))[out.shape](out)
    assert (out.numpy() == 1).all()


@pytest.mark.only_on("cuda", "rocm")
def test_more_than_2_to_the_32_threads(gpu_device):
    from tests.launch.test_launching import note_the_last

    out, size = np.zeros(4, np.int64), 2**32 + 2
    note_the_last.options(device=gpu_device)[size](size - 4, out)
    assert out.tolist() == [*range(size - 4, size)]


def test_the_group_option_is_a_hint_to_a_kernel_without_groups(twin):
    device = twin(max_group=32)
    x = device.array(ints(100))
    for group in (24, 128):
        bump.options(group=group)[100](x)
    same(x, ints(100) + 2)
    assert device._driver.launches == [((5, 1, 1), (24, 1, 1)), ((4, 1, 1), (32, 1, 1))]


def test_a_group_that_the_compiled_kernel_cannot_have(twin):
    @lw.kernel(group=64)
    def numbers(out):
        out[lw.index()] = lw.group.thread()

    for limits, complaint in (
        ({"max_group": 32}, "group of 64 threads.*twin can run only 32"),
        ({"max_group_shape": (16, 64, 64)}, r"\(64, 1, 1\) threads.*allows \(16, 64, 64\)"),
    ):
        with pytest.raises(lw.DeviceError, match=complaint):
            numbers.options(device=twin(**limits))[64](ints(64))
    kernel = numbers.options(device=twin())
    kernel[64](ints(64))
    with pytest.raises(ValueError, match=r"lw\.round_up\(65, 64\)"):
        kernel[65](ints(65))


@pytest.mark.parametrize("is_cpu", [False, True])
def test_a_chosen_group_is_allowed_full_and_not_wasteful(is_cpu):
    driver = SimpleNamespace(is_cpu=is_cpu, max_group_shape=(1024, 1024, 64))
    sizes = (1, 2, 3, 31, 64, 100, 1000, 1080, 4096, 1_000_003)
    for extents, limit in itertools.product(itertools.product(sizes, repeat=3), (1, 96, 1024)):
        group = grids.choose_group(extents, None, limit, driver)
        assert 1 <= math.prod(group) <= limit
        assert all(1 <= size < 2 * extent for size, extent in zip(group, extents, strict=True))
        assert group[2] <= 64
        if limit == 1024:
            assert math.prod(group) >= min(math.prod(extents), 64), extents
