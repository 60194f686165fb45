"""The ROCm and Metal drivers, on their stand-ins."""

import ctypes
import gc
import itertools
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.targets import named
from lanewise.devices.gpu import metal, rocm
from lanewise.devices.gpu.device import GpuDevice
from lanewise.toolchains import hiprtc
from lanewise.toolchains import metal as metal_toolchain
from tests import shim
from tests.harness import devices
from tests.shim.hip_api import Hip
from tests.shim.metal_api import Metal, autorelease_pool

both = pytest.mark.parametrize("name", ["rocm-shim", "metal-shim"])


def fresh(name):
    devices.present(name)
    return shim.fresh(name)


def metal_api(**settings):
    devices.present("metal-shim")
    return metal_toolchain.Api(Metal(**settings), autorelease_pool)


@contextmanager
def pinned(driver, size):
    handle, address = driver.pin(size)
    yield np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)
    driver.unpin(handle)


def filled(driver, data):
    memory = driver.allocate(data.nbytes)
    with pinned(driver, data.nbytes) as host:
        host[:] = data
        driver.upload(driver.default_queue(), memory, 0, host.ctypes.data, data.nbytes)
        driver.finish(driver.default_queue())
    return memory


def contents(driver, memory, size, queue=None):
    queue = queue or driver.default_queue()
    with pinned(driver, size) as host:
        driver.download(queue, host.ctypes.data, memory, 0, size)
        driver.finish(queue)
        return host.tolist()


@both
@pytest.mark.parametrize("ordinal", [0, 1])
def test_copies_and_clears_take_any_offset_and_size(name, ordinal):
    driver = fresh(name)[1][ordinal]
    queue = driver.default_queue()
    for to, source, size in itertools.product((0, 1, 4), (32, 35), (1, 4, 7, 20)):
        expected, other = np.arange(1, 65, dtype=np.uint8), np.arange(100, 164, dtype=np.uint8)
        memory, second = filled(driver, expected), filled(driver, other)
        driver.copy(queue, memory, to, memory, source, size)
        expected[to : to + size] = expected[source : source + size]
        driver.clear(queue, memory, source, size)
        expected[source : source + size] = 0
        driver.copy(queue, second, source, memory, to, size)
        other[source : source + size] = expected[to : to + size]
        assert contents(driver, memory, 64) == expected.tolist()
        assert contents(driver, second, 64) == other.tolist()


@both
def test_a_long_copy_between_odd_offsets(name):
    driver, data = fresh(name)[1][0], np.random.default_rng(0).integers(0, 256, 70_001, np.uint8)
    source, to = filled(driver, data), driver.allocate(70_000)
    driver.copy(driver.default_queue(), to, 0, source, 1, 70_000)
    assert contents(driver, to, 70_000) == data[1:].tolist()


@both
def test_pinned_memory_is_copied_in_the_streams_order(name):
    driver = fresh(name)[1][0]
    queue, (handle, address) = driver.new_queue(), driver.pin(64)
    first, second = filled(driver, np.arange(32, dtype=np.uint8)), driver.allocate(32)
    driver.download(queue, address + 8, first, 0, 32)
    driver.upload(queue, second, 0, address + 8, 32)
    assert contents(driver, second, 32, queue) == [*range(32)]
    driver.unpin(handle)


@both
def test_a_stream_waits_for_anothers_event(name):
    driver = fresh(name)[1][0]
    one, other = driver.new_queue(), driver.new_queue()
    memory = filled(driver, np.ones(8, np.uint8))
    start = driver.record_event(one, timed=True)
    driver.clear(one, memory, 0, 8)
    end = driver.record_event(one, timed=True)
    assert not driver.reached(end)
    assert contents(driver, memory, 8, other) == [1] * 8
    driver.queue_after(other, end)
    assert contents(driver, memory, 8, other) == [0] * 8
    assert driver.reached(end)
    assert 0 < driver.seconds_between(start, end) < 60


@both
def test_a_download_has_arrived_once_a_later_event_is_reached(name):
    driver = fresh(name)[1][0]
    queue, memory = driver.new_queue(), filled(driver, np.arange(5, dtype=np.uint8))
    with pinned(driver, 5) as host:
        driver.download(queue, host.ctypes.data, memory, 0, 5)
        event = driver.record_event(queue, timed=False)
        assert any(driver.reached(event) for _ in range(1000))
        assert host.tolist() == [*range(5)]


@both
def test_exhausted_memory_is_a_memory_error_and_freeing_makes_room(name):
    api, (driver, _) = fresh(name)
    api.machine.capacity = 1000
    held = [driver.allocate(600)]
    for size in (600, 2**50, 2**70):
        with pytest.raises(MemoryError):
            driver.allocate(size)
    with pytest.raises(MemoryError):
        driver.pin(2000)
    driver.free(held.pop())
    assert contents(driver, filled(driver, np.ones(600, np.uint8)), 600) == [1] * 600


@both
def test_closing_a_device_releases_all_that_it_took(name):
    def double(x):
        x[lw.index()] *= 2

    api, (driver, _) = fresh(name)
    device = GpuDevice(driver, name)
    x, stream = device.array(np.arange(9, dtype=np.int32)), device.stream()
    lw.kernel(double, device=device, stream=stream)[9](x)
    stream.synchronize()
    assert x.numpy().tolist() == [*range(0, 18, 2)]
    del x, stream
    device._resources.close()
    gc.collect()
    assert (api.machine.allocations, api.machine.handles) == ({}, {})


@both
def test_threads_share_a_stream(name):
    driver, seen = fresh(name)[1][1], {}

    def work(number):
        data = np.full(7, number, np.uint8)
        seen[number] = {n for _ in range(30) for n in contents(driver, filled(driver, data), 7)}

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == {number: {number} for number in range(4)}


def test_rocm_asks_the_device_for_its_lanes():
    found = [rocm.drivers(Hip("gfx1030", lanes), "")[0].target for lanes in (32, 64)]
    assert [(target.arch, target.warp_size) for target in found] == [
        ("gfx1030", n) for n in (32, 64)
    ]


def test_rocm_leaves_the_threads_device_and_last_error_as_they_were():
    api, (_, second) = fresh("rocm-shim")
    queue = second.new_queue()
    assert not second.reached(second.record_event(queue, timed=False))
    with pytest.raises(MemoryError):
        second.allocate(2**50)
    api.failures["hipStreamSynchronize"] = 700
    with pytest.raises(lw.DeviceError, match=r"hipStreamSynchronize .*hipErrorIllegalAddress"):
        second.finish(queue)
    assert (api.hipGetDevice(), api.hipGetLastError()) == ((0, 0), (0,))


def test_rocm_lets_a_release_fail_quietly_as_cuda_does():
    api, (driver, _) = fresh("rocm-shim")
    memory = driver.allocate(8)
    api.failures["hipFree"] = 700
    driver.free(memory)
    assert (api.failures, api.hipGetLastError()) == ({}, (0,))


def test_rocm_says_why_it_has_no_device(monkeypatch):
    with pytest.raises(lw.DeviceError, match="gfx803, and Lanewise needs gfx900"):
        rocm.drivers(Hip("gfx803", 64), "")
    empty = Hip("gfx942", 64)
    empty.count = 0
    with pytest.raises(lw.DeviceError, match=r"no AMD GPU.*render"):
        rocm.drivers(empty, "")
    monkeypatch.setitem(sys.modules, "rocm.bindings.hip", None)
    with pytest.raises(lw.DeviceError, match="pip install hip-python"):
        rocm.load_api()


def test_hiprtc_is_found_by_rocm_path_and_its_version_follows_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(hiprtc, "_ROOTS", ("ROCM_PATH",))
    monkeypatch.setattr(hiprtc, "_SYSTEM", ())
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setenv("LD_LIBRARY_PATH", "")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(lw.DeviceError, match="set ROCM_PATH"):
        hiprtc.version()
    (tmp_path / "lib").mkdir()
    (library := tmp_path / "lib" / "libhiprtc.so.6").write_text("one")
    before = hiprtc.version()
    library.write_text("another")
    assert hiprtc.version() != before
    with pytest.raises(lw.DeviceError, match="cannot be loaded"):
        hiprtc.build("", named("rocm"))


def test_metal_has_shuffles_and_float_adds_only_where_the_gpu_does():
    apple, older = (driver.target for driver in fresh("metal-shim")[1])
    assert (apple.shuffles, apple.float_adds) == (True, ("f32 global",))
    assert (older.shuffles, older.float_adds) == (False, ())


def test_metal_reports_a_failed_command_buffer_once():
    api, (driver, _) = fresh("metal-shim")
    memory = filled(driver, np.ones(4, np.uint8))
    api.failure = "Caused GPU Timeout Error"
    driver.clear(driver.default_queue(), memory, 0, 4)
    with pytest.raises(lw.DeviceError, match="GPU Timeout"):
        driver.finish(driver.default_queue())
    assert contents(driver, memory, 4) == [1] * 4


def test_metal_says_why_it_has_no_device(monkeypatch):
    api = metal_api()
    api.metal.count = 0
    with pytest.raises(lw.DeviceError, match="finds no GPU"):
        metal.drivers(api, "")
    monkeypatch.setitem(sys.modules, "Metal", None)
    with pytest.raises(lw.DeviceError, match="pip install pyobjc-framework-Metal"):
        metal_toolchain.load_api()
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(lw.DeviceError, match="needs macOS"):
        metal.discover("metal")


def test_metal_sees_a_write_through_an_array_that_is_passed_three_times():
    def kernel(a, other, b, c):
        i = lw.index()
        a[i] = 1
        b[i] += other[i]
        c[i] *= 3

    device = devices.present("metal-shim")
    x, other = device.zeros(9, np.int32), device.array(np.arange(8, dtype=np.int32))
    lw.kernel(kernel, device=device)[8](x[1:], other, x[1:], x[1:])
    assert x.numpy().tolist() == [0, *(3 * (1 + i) for i in range(8))]


def test_metals_fence_makes_memory_coherent_and_needs_a_recent_system():
    def plain(x):
        x[0] = 1

    def fenced(x):
        x[0] = 1
        lw.atomic.fence()

    x, target, old = np.zeros(1, np.int32), named("metal"), metal_api(recent=False)
    plain, fenced = (lw.kernel(f).compile(x, target="metal").source for f in (plain, fenced))
    assert ("coherent(device)" in plain, "coherent(device)" in fenced) == (False, True)
    assert metal_toolchain.build(plain, target, old) == plain.encode()
    assert metal_toolchain.build(fenced, target, metal_api()) == fenced.encode()
    with pytest.raises(lw.CompileError, match=r"fence\(\) needs macOS 15"):
        metal_toolchain.build(fenced, target, old)
    with pytest.raises(lw.CompileError, match=r"(?s)Metal's compiler refused.*nonsense"):
        metal_toolchain.build(plain + "nonsense;", target, old)
