"""The OpenCL driver by itself, on hand-written source."""

import ctypes
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.launches import Layout
from lanewise.devices.gpu import opencl
from lanewise.devices.gpu.driver import Grid, Image
from lanewise.toolchains import build

pytestmark = pytest.mark.only_on("opencl", "pocl")

ADD = "kernel void entry(global long *a, long at, long n) { a[at + get_global_id(0)] += n; }"
DIVIDE = """kernel void entry(global float4 *a) {
    float4 v = a[get_global_id(0)];
    a[get_global_id(0)].zw = (float2)(v.x / v.y, sqrt(v.x));
}"""


@pytest.fixture
def driver(gpu_device):
    made = opencl.discover("opencl")[gpu_device._driver.ordinal]
    yield made
    made.close()


def loaded(driver, source, words=(), symbol="entry"):
    binary, layout = build.build(source, driver.target), Layout(None, (0,), words, (), ())
    return driver.load(Image(binary, symbol, layout))


def uploaded(driver, host):
    memory = driver.allocate(host.nbytes)
    driver.upload(driver.default_queue(), memory, 0, host.ctypes.data, host.nbytes)
    driver.finish(driver.default_queue())
    return memory


def downloaded(driver, memory, like):
    host = np.empty_like(like)
    driver.download(driver.default_queue(), host.ctypes.data, memory, 0, host.nbytes)
    driver.finish(driver.default_queue())
    return host


def test_a_device_that_is_said_to_divide_exactly_does(driver):
    if not driver.target.exact_division:
        pytest.skip("the device's division is approximate")
    host = np.random.default_rng(0).integers(1 << 23, 255 << 23, (1 << 16, 4), np.uint32).view("f4")
    memory = uploaded(driver, host)
    loaded(driver, DIVIDE).launch(
        driver.default_queue(), Grid((1024, 1, 1), (64, 1, 1)), 0, b"", [memory]
    )
    with np.errstate(all="ignore"):
        expected = np.stack([host[:, 0] / host[:, 1], np.sqrt(host[:, 0])], 1)
    normal = expected >= np.finfo("f4").tiny
    assert np.array_equal(downloaded(driver, memory, host)[:, 2:][normal], expected[normal])


def test_threads_that_share_a_kernel_keep_their_own_arguments(driver):
    program, host = loaded(driver, ADD, (0, 1)), np.zeros(4, np.int64)

    def work(number):
        queue, memory = driver.new_queue(), uploaded(driver, host)
        for step in range(200):
            words = struct.pack("2q", step // 50, number + step % 2)
            program.launch(queue, Grid((1, 1, 1), (1, 1, 1)), 0, words, [memory])
        driver.finish(queue)
        return downloaded(driver, memory, host).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[50 * n + 25] * 4 for n in range(4)]


@pytest.mark.parametrize(("offset", "size"), [(0, 64), (16, 32), (4, 24), (3, 17), (8, 0)])
def test_clearing_any_stretch(driver, offset, size):
    host = np.ones(64, np.uint8)
    memory = uploaded(driver, host)
    driver.clear(driver.default_queue(), memory, offset, size)
    host[offset : offset + size] = 0
    assert np.array_equal(downloaded(driver, memory, host), host)


def test_pinned_memory_as_a_stage(driver):
    host = np.arange(256, dtype=np.uint8)
    memory, (handle, address) = uploaded(driver, host), driver.pin(256)
    driver.download(driver.default_queue(), address, memory, 128, 128)
    driver.upload(driver.default_queue(), memory, 0, address, 128)
    assert downloaded(driver, memory, host).tolist() == [*range(128, 256)] * 2
    assert ctypes.string_at(address, 128) == bytes(range(128, 256))
    driver.unpin(handle)


def test_memory_runs_out_when_it_is_asked_for(driver):
    with pytest.raises(MemoryError):
        driver.allocate(1 << 60)
    driver._room = 3000
    first = driver.allocate(2000)
    with pytest.raises(MemoryError):
        driver.allocate(2000)
    driver.free(first)
    assert driver.allocate(3000).size == 3000


def test_errors_name_the_call_and_leave_the_driver_working(driver):
    host, queue = np.zeros(1, np.int64), driver.default_queue()
    memory, program = uploaded(driver, host), loaded(driver, ADD, (0, 1))
    with pytest.raises(lw.DeviceError, match="clCreateKernel gave INVALID_KERNEL_NAME"):
        loaded(driver, ADD, symbol="absent")
    with pytest.raises(lw.DeviceError, match="clEnqueueCopyBuffer gave INVALID_VALUE"):
        driver.copy(queue, memory, 0, driver.allocate(64), 0, 64)
    with pytest.raises(lw.DeviceError, match="clEnqueueReadBuffer gave INVALID_VALUE"):
        driver.download(queue, host.ctypes.data, memory, 8, 8)
    with pytest.raises(lw.DeviceError, match="clEnqueueNDRangeKernel gave INVALID_WORK"):
        program.launch(queue, Grid((1, 1, 1), (1 << 20, 1, 1)), 0, bytes(16), [memory])
    program.launch(queue, Grid((1, 1, 1), (1, 1, 1)), 0, struct.pack("2q", 0, 7), [memory])
    assert downloaded(driver, memory, host)[0] == 7


@pytest.mark.needs("opencl", "pocl")
def test_discovery_puts_pocl_last_and_leaves_no_setting_behind(python):
    script = """
import os
from lanewise.devices.gpu import opencl
found = opencl.discover("opencl")
print(len(found) > 1, "Portable" in found[-1].description, "OCL_ICD_FILENAMES" in os.environ)
"""
    assert python("-c", script) == f"True True {'OCL_ICD_FILENAMES' in os.environ}"


@pytest.mark.needs("opencl")
def test_a_home_folder_that_cannot_be_written_and_ctrl_c(python, write):
    """pyopencl would keep a database there, and drivers bring compilers that catch signals."""
    script = """
        import signal

        @lw.kernel(device="opencl")
        def number(a):
            a[lw.index()] = lw.index()

        number[3](a := np.zeros(3, np.int32))
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print(a)
    """
    main = write("main.py", script)
    assert python(main, env={"HOME": main, "XDG_CACHE_HOME": main}) == "[0 1 2]"
