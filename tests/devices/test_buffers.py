"""A device's arrays: their views and copies, which mean the same on every device."""

import copy
import gc
import itertools
import pickle
import pydoc
import weakref

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.gpu import pinned, pool
from tests.harness.gpus import bump, ints, on_all, on_some, same

pytestmark = on_some

VIEWS = {
    "whole": lambda a: a[...],
    "row": lambda a: a[2],
    "column": lambda a: a[:, -1],
    "block": lambda a: a[1:3, 2:5],
    "steps": lambda a: a[::2, ::3],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "new axis": lambda a: a[None, 1, ..., None],
    "one item": lambda a: a[1, 2, ...],
    "empty": lambda a: a[3:1],
    "reshaped": lambda a: a.reshape(3, -1, 2)[:, 1:],
    "retyped": lambda a: a.view(np.uint32)[1:, 1:],
}


@lw.struct
class Particle:
    tag: lw.u8
    position: lw.vec3
    mass: lw.f32


@on_all
def test_a_round_trip(device):
    host = ints(5, 6)
    buffer = lw.device(device).array(host)
    assert (buffer.shape, buffer.dtype, buffer.strides) == ((5, 6), np.int32, (24, 4))
    assert (buffer.ndim, buffer.size, buffer.nbytes, len(buffer)) == (2, 30, 120, 5)
    host[...] = -1
    buffer.numpy()[...] = -2
    same(buffer, ints(5, 6))
    assert type(buffer.numpy()) is np.ndarray


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_read_and_written_as_numpys_is(device, view):
    device, host = lw.device(device), ints(5, 6)
    buffer = device.array(host)
    assert view(buffer).strides == view(host).strides
    same(view(buffer), view(host))
    same(device.array(view(host)), view(host))
    for value in (7, 0):
        view(buffer).fill(value)
        view(host).fill(value)
        same(buffer, host)
    for put in (np.asarray, device.array):
        view(host)[...] = np.random.default_rng(put is np.asarray).permuted(view(ints(5, 6))[None])[
            0
        ]
        view(buffer).copy_from(put(view(host)))
        same(buffer, host)


@on_all
def test_copies_between_views_that_overlap(device):
    host = ints(40)
    buffer = lw.device(device).array(host)
    for to, source in (np.s_[1:, :-1], np.s_[:-3, 3:], np.s_[::-1, :], np.s_[::2, 10:30]):
        buffer[to].copy_from(buffer[source])
        host[to] = host[source].copy()
        same(buffer, host)


def test_a_copy_of_more_axes_than_a_launch_has(device):
    host = ints(2, 3, 2, 3, 2, 3)
    buffer = lw.device(device).zeros(host.shape[::-1], np.int32)
    buffer.copy_from(lw.device(device).array(host).T)
    same(buffer, host.T)


def test_a_strided_copy_of_each_width_between_odd_places(gpu_device):
    host = np.random.default_rng(0).integers(0, 256, (5, 48), np.uint8)
    source = gpu_device.array(host)
    for start, width in itertools.product((0, 1, 4), (1, 2, 3, 4, 8, 24)):
        buffer, expected = gpu_device.zeros((9, 64), np.uint8), np.zeros((9, 64), np.uint8)
        to, given = np.s_[::-2, start : start + width], np.s_[:, 8 : 8 + width]
        buffer[to].copy_from(source[given])
        expected[to] = host[given]
        same(buffer, expected)


def test_with_the_jit_off_a_strided_copy_needs_the_cache(twin, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path))
    monkeypatch.setenv("LANEWISE_JIT", "0")
    with pytest.raises(lw.CompileError, match=r"a strided copy would .* LANEWISE_JIT is 0"):
        twin().array(ints(3, 4)).T.copy()
    for jit in ("1", "0"):
        monkeypatch.setenv("LANEWISE_JIT", jit)
        same(twin().array(ints(3, 4)).T.copy(), ints(3, 4).T)


def test_copies_of_nothing_reach_no_driver(twin):
    device = twin()
    empty = device.zeros((0, 3), np.int32)
    empty.copy_from(ints(0, 3))
    empty.T.fill(7)
    same(empty.copy(), ints(0, 3))
    assert not {"upload", "download", "copy", "clear"} & {*device._driver.calls}


def test_a_source_is_broadcast_and_converted(device):
    device = lw.device(device)
    buffer = device.empty((3, 4), np.float32)
    for source in (ints(4), ints(3, 1), ints(1, 4).astype("f4"), np.array(2, "f4")):
        for put in (np.asarray, device.array):
            buffer.fill(0)
            buffer.copy_from(put(source))
            same(buffer, np.broadcast_to(source, (3, 4)).astype("f4"))
    buffer[1] = [4, 3, 2, 1]
    buffer[2, 1:] = 9
    same(buffer, [[2, 2, 2, 2], [4, 3, 2, 1], [2, 9, 9, 9]])


def test_a_source_that_does_not_fit(device):
    device = lw.device(device)
    buffer = device.array(ints(2, 3))
    for put in (np.asarray, device.array):
        with pytest.raises(ValueError, match=r"shape \(3, 2\).*shape \(2, 3\)"):
            buffer.copy_from(put(ints(3, 2)))
        with pytest.raises(TypeError, match=r"float32.*int32"):
            buffer.copy_from(put(np.ones((2, 3), "f4")))
    with pytest.raises(OverflowError):
        buffer.fill(2**40)
    with pytest.raises(TypeError, match="masked array"):
        buffer.copy_from(np.ma.array(ints(2, 3)))
    same(buffer, ints(2, 3))


def test_arrays_of_structs(device):
    buffer, host = lw.device(device).zeros(4, Particle), np.zeros(4, lw.dtype(Particle))
    assert buffer.dtype == host.dtype
    buffer[1:].fill(Particle(3, lw.vec3(1.0, 2.0, 3.0), 0.5))
    buffer["position"]["y"][::2].fill(-0.0)
    host[1:] = (3, (1, 2, 3), 0.5)
    host["position"]["y"][::2] = -0.0
    same(buffer, host)
    assert np.signbit(buffer["position"]["y"].numpy()).tolist() == [True, False, True, False]


def test_a_kernel_takes_a_buffer_of_structs(device):
    @lw.kernel(device=device)
    def weigh(particles: lw.Array1[Particle], scale: lw.f32):
        i = lw.index()
        particles[i].mass = particles[i].position.dot(particles[i].position) * scale

    buffer = lw.device(device).zeros(3, Particle)
    buffer["position"].fill(lw.vec3(1.0, 2.0, 2.0))
    for scale, mass in ((0.1, np.float32(9) * np.float32(0.1)), (-np.inf, -np.inf)):
        weigh[3](buffer, scale)
        assert buffer.numpy()["mass"].tolist() == [mass] * 3


def test_a_launch_does_not_keep_its_buffer(gpu_device):
    buffer = gpu_device.array(ints(4))
    lw.kernel(bump.__wrapped__)[4](buffer)
    alive = weakref.ref(buffer)
    del buffer
    assert alive() is None


def test_a_launch_writes_through_a_view(device):
    buffer, host = lw.device(device).array(ints(5, 6)), ints(5, 6)
    for key in (np.s_[1], np.s_[2, 1:], np.s_[::-2, 3]):
        bump.options(device=device)[len(buffer[key])](buffer[key])
        host[key] += 1
    same(buffer, host)


@pytest.mark.only_on("cpu", "python")
def test_the_hosts_buffers_compute_as_plain_arrays(device):
    buffer = lw.device(device).array(ints(3))
    assert (type(buffer.sum()), type(buffer + 1)) == (np.int64, np.ndarray)
    assert repr(buffer) == repr(ints(3))
    buffer += 1
    same(buffer.numpy(), ints(3) + 1)


@on_all
def test_copies_larger_than_the_pinned_memory(gpu_device):
    host = np.random.default_rng(0).integers(0, 2**31, 3 * pinned.HALF // 4 + 1001, np.int32)
    small = [gpu_device.array(host[k : k + 300_000]) for k in range(9)]
    buffer = gpu_device.array(host)
    assert np.array_equal(buffer.numpy(), host)
    for k, part in enumerate(small):
        assert np.array_equal(part.numpy(), host[k : k + 300_000])


def test_reading_a_column_does_not_copy_the_matrix(twin, monkeypatch):
    device, host, sizes = twin(), ints(300, 1000), []
    buffer, real = device.array(host), device._driver.download
    monkeypatch.setattr(device._driver, "download", lambda *a: (sizes.append(a[-1]), real(*a)))
    same(buffer[:, 7], host[:, 7])
    assert sum(sizes) < 3000


def test_copies_between_devices(gpu_device, twin):
    there, here = twin().array(ints(4, 6)), gpu_device.zeros((6, 4), np.int32)
    here.copy_from(there.T)
    same(here, ints(4, 6).T)
    same(gpu_device.array(there), ints(4, 6))
    on_host = lw.device("cpu").array(there)
    on_host[0].copy_from(there[3])
    same(on_host, ints(4, 6)[[3, 1, 2, 3]])


@pytest.mark.parametrize(
    "read", [np.asarray, np.sum, list, bool, float, lambda b: ints(1) + b, lambda b: b[0] != 0]
)
def test_python_cannot_read_a_buffer_by_accident(gpu_device, read):
    with pytest.raises(TypeError, match=r"\.numpy\(\) copies it"):
        read(gpu_device.zeros(1))


@pytest.mark.parametrize("key", [[0, 1], np.arange(2), np.ones(3, bool), True, 1.0, (0, [1]), 3])
def test_an_index_that_cannot_give_a_view(gpu_device, key):
    with pytest.raises(IndexError):
        gpu_device.zeros((3, 3))[key]


def test_looking_at_a_buffer_reads_no_element(gpu_device):
    buffer = gpu_device.zeros((2, 3), np.float32)
    assert repr(buffer) == f"<lanewise buffer (2, 3) float32 on {gpu_device.name}>"
    layout = buffer._view
    assert {repr(layout), str(layout), f"{layout}"} == {"<layout (2, 3) float32 (12, 4)>"}
    assert "numpy" in pydoc.render_doc(type(buffer))
    with pytest.raises(ValueError, match=r"contiguous.*\.copy\(\)"):
        buffer.T.reshape(6)


@pytest.mark.only_on("opencl", "cuda", "rocm", "metal")
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copied_buffer_has_its_own_memory(gpu_device, duplicate):
    buffer = gpu_device.array(ints(4))
    other = duplicate(buffer)
    buffer.fill(0)
    assert other.device is gpu_device
    same(other, ints(4))


@pytest.mark.parametrize(
    ("shape", "dtype", "error", "complaint"),
    [
        (-1, "f4", ValueError, "negative"),
        (2.5, "f4", TypeError, "integer"),
        (3, "O", TypeError, "numbers, times, byte strings and structs"),
        (3, ">f4", TypeError, "byte order"),
        (2**50, "f4", MemoryError, "out of memory.*4096 TiB"),
        ((2**40, 2**40), "f4", lw.DeviceError, "out of memory"),
    ],
)
def test_a_buffer_that_cannot_be_made(gpu_device, shape, dtype, error, complaint):
    with pytest.raises(error, match=complaint):
        gpu_device.empty(shape, dtype)
    same(gpu_device.zeros(2), np.zeros(2))


def test_the_pool_reuses_memory_without_waiting(twin):
    device = twin()
    for size in range(1000, 1020):
        device.array(ints(size))
    assert device._driver.calls.count("allocate") == 1
    assert "finish" not in device._driver.calls
    same(device.zeros(1010, np.int32), np.zeros(1010, np.int32))


def test_a_view_keeps_its_memory(gpu_device):
    view = gpu_device.array(ints(100))[50:]
    gpu_device.zeros(100, np.int32)
    same(view, ints(100)[50:])


def test_exhausted_memory(twin):
    device = twin(room=1 << 20)
    kept = device.array(ints(1000))
    garbage = [device.empty(400_000, np.uint8)]
    garbage.append(garbage)
    gc.disable()
    try:
        del garbage
        device.empty(500_000, np.uint8)
        most = device.empty((1 << 20) - 5000, np.uint8)
    finally:
        gc.enable()
    with pytest.raises(
        lw.DeviceError, match=r"twin is out of memory.*97\.7 KiB.*take 1023\.\d KiB"
    ):
        device.empty(100_000, np.uint8)
    del most
    same(device.zeros(100_000, np.uint8), np.zeros(100_000, np.uint8))
    same(kept, ints(1000))


def test_idle_memory_is_bounded(twin, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_ALLOWANCE", 1 << 16)
    device, sizes = twin(), [int(1.1**k) for k in range(60, 146)]
    for size in sizes:
        device.empty(size, np.uint8)
    assert device._driver.used < 4 * max(sizes) < sum(sizes) / 2
