"""Runs the CUDA driver module on the real cuda-bindings, over a libcuda that only takes notes.

It shows what reaches the C functions, which a stand-in for the bindings cannot. It must have a
process to itself. The argument is a library that hands `cuGetProcAddress_v2` over to this module.
"""

import ctypes
import struct
import sys

import pytest

import lanewise as lw
from lanewise.devices.gpu import cuda
from lanewise.devices.gpu.driver import Grid, Image

SOURCE = """
void *(*find)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    *function = find(name);
    if (status) *status = 0;
    return 0;
}
"""
CONTEXT, MEMORY, PINNED, STREAM, EVENT, MODULE, FUNCTION = (
    0x7F00 << 32 | n << 12 for n in range(7)
)
# By the numbers that cuda.h gives the attributes.
DEVICE = {1: 1024, 2: 1024, 3: 1023, 4: 64, 5: 2**31 - 1, 6: 65535, 7: 65534, 16: 132}
DEVICE |= {75: 9, 76: 0, 97: 227 << 10}
KERNEL = {0: 768, 1: 1024}
TEXT = ctypes.create_string_buffer(b"SOME_ERROR")
LOW = 2**32 - 1

# What each function writes through its first argument.
RESULTS = {
    "cuDriverGetVersion": ("i", lambda *_: 99000),
    "cuDeviceGetCount": ("i", lambda *_: 1),
    "cuDeviceGet": ("i", lambda *_: 0),
    "cuDeviceGetName": ("5s", lambda *_: b"H100"),
    "cuDeviceGetAttribute": ("i", lambda attribute, *_: DEVICE[attribute & LOW]),
    "cuDevicePrimaryCtxRetain": ("P", lambda *_: CONTEXT),
    "cuCtxGetCurrent": ("P", lambda *_: contexts[-1]),
    "cuCtxPopCurrent": ("P", lambda *_: contexts.pop()),
    "cuMemAlloc": ("P", lambda *_: MEMORY),
    "cuMemHostAlloc": ("P", lambda *_: PINNED),
    "cuStreamCreate": ("P", lambda *_: STREAM),
    "cuEventCreate": ("P", lambda *_: EVENT),
    "cuEventElapsedTime": ("f", lambda *_: 250.0),
    "cuModuleLoadData": ("P", lambda *_: MODULE),
    "cuModuleGetFunction": ("P", lambda *_: FUNCTION),
    "cuFuncGetAttribute": ("i", lambda attribute, *_: KERNEL[attribute & LOW]),
    "cuPointerGetAttribute": ("i", lambda attribute, *_: {9: 3}[attribute & LOW]),
}
calls, codes, contexts, callbacks, launched = {}, {}, [0], [], []


def _answer(name, *words):
    calls[name] = words
    if name in RESULTS:
        data = struct.pack(RESULTS[name][0], RESULTS[name][1](*words[1:]))
        ctypes.memmove(words[0], data, len(data))
    elif name in ("cuGetErrorName", "cuGetErrorString"):
        ctypes.c_void_p.from_address(words[1]).value = ctypes.addressof(TEXT)
    elif name in ("cuCtxSetCurrent", "cuCtxPushCurrent"):
        contexts.append(words[0])
    elif name == "cuLaunchKernel":
        first = ctypes.c_void_p.from_address(words[9]).value
        launched.append((contexts[-1], ctypes.string_at(first, 16)))
    return codes.get(name, 0)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def _find(name):
    """Every argument is an integer or a pointer, so one prototype serves: the surplus is junk."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 11)
    callbacks.append(prototype(lambda *words: _answer(name.decode(), *words)))
    return ctypes.cast(callbacks[-1], ctypes.c_void_p).value


def given(name, *expected):
    """None matches anything. Small numbers may be C's `int`, whose upper half is junk."""
    for word, wanted in zip(calls.pop(name), expected, strict=False):
        assert wanted is None or (word if wanted > LOW else word & LOW) == wanted, (name, wanted)


def check_discovery(driver):
    assert (driver.description, driver.target.arch, driver.compute_units) == ("H100", "sm_90", 132)
    assert (driver.target.max_shared, driver.target.max_group) == (227 << 10, 1024)
    assert driver.max_groups == (2**31 - 1, 65535, 65534)
    assert driver.max_group_shape == (1024, 1023, 64)
    assert driver.owner(MEMORY) == 3
    given("cuPointerGetAttribute", None, 9, MEMORY)
    assert "cuDevicePrimaryCtxRetain" not in calls


def check_memory(driver):
    assert (driver.allocate(5 << 32), driver.pin(6 << 32)) == (MEMORY, (PINNED, PINNED))
    given("cuMemAlloc", None, 5 << 32)
    given("cuMemHostAlloc", None, 6 << 32, 1)
    driver.upload(1, MEMORY, 8, PINNED, 5 << 32)
    given("cuMemcpyHtoDAsync", MEMORY + 8, PINNED, 5 << 32, 1)
    driver.download(STREAM, PINNED, MEMORY, 8, 24)
    given("cuMemcpyDtoHAsync", PINNED, MEMORY + 8, 24, STREAM)
    driver.copy(STREAM, MEMORY, 64, MEMORY, 8, 24)
    given("cuMemcpyDtoDAsync", MEMORY + 64, MEMORY + 8, 24, STREAM)
    driver.clear(STREAM, MEMORY, 8, 24)
    given("cuMemsetD8Async", MEMORY + 8, 0, 24, STREAM)
    driver.free(MEMORY)
    given("cuMemFree", MEMORY)
    driver.unpin(PINNED)
    given("cuMemFreeHost", PINNED)


def check_streams(driver):
    assert driver.new_queue() == STREAM
    event = driver.record_event(STREAM, timed=False)
    given("cuEventCreate", None, 2)
    given("cuEventRecord", EVENT, STREAM)
    driver.queue_after(1, event)
    given("cuStreamWaitEvent", 1, EVENT, 0)
    assert driver.reached(event) is True and driver.seconds_between(event, event) == 0.25
    codes["cuEventQuery"] = 600
    assert driver.reached(event) is False
    driver.await_event(event)
    given("cuEventSynchronize", EVENT)
    driver.destroy_event(event)
    given("cuEventDestroy", EVENT)
    driver.finish(STREAM)
    given("cuStreamSynchronize", STREAM)
    driver.destroy_queue(STREAM)
    given("cuStreamDestroy", STREAM)


def check_launches(driver):
    image, words = Image(b"a\0b", "k", None), bytes(range(16))
    program = driver.load(image)
    assert ctypes.string_at(calls["cuModuleLoadData"][1], 3) == b"a\0b" and program.max_group == 768
    program.launch(STREAM, Grid((2**31 - 1, 2, 3), (4, 5, 6)), 47 << 10, words, ())
    given("cuLaunchKernel", FUNCTION, 2**31 - 1, 2, 3, 4, 5, 6, 47 << 10, STREAM, None, 0)
    assert "cuFuncSetAttribute" not in calls
    contexts.append(another := CONTEXT + 1)
    program.launch(1, Grid((1, 1, 1), (1, 1, 1)), (47 << 10) + 1, words, ())
    given("cuFuncSetAttribute", FUNCTION, 8, 226 << 10)
    assert launched == [(CONTEXT, words)] * 2 and contexts.pop() == another
    program.unload()
    given("cuModuleUnload", MODULE)


def check_errors(driver):
    codes.update(cuMemAlloc=2, cuStreamSynchronize=700, cuMemFree=700, cuModuleLoadData=209)
    codes.update(cuStreamCreate=400, cuPointerGetAttribute=1, cuInit=100)
    for size in (1, 1 << 70):
        with pytest.raises(MemoryError):
            driver.allocate(size)
    with pytest.raises(lw.DeviceError, match=r"cuStreamSynchronize gave SOME_ERROR.*restarts"):
        driver.finish(1)
    with pytest.raises(lw.DeviceError, match="update NVIDIA's driver"):
        driver.load(Image(b"a", "k", None))
    with pytest.raises(lw.DeviceError, match="cuStreamCreate gave SOME_ERROR: SOME_ERROR"):
        driver.new_queue()
    with pytest.raises(lw.DeviceError, match="no NVIDIA GPU here"):
        cuda.drivers(driver.api, "")
    assert driver.owner(MEMORY) is None
    driver.free(MEMORY)
    driver.close()
    given("cuDevicePrimaryCtxRelease", 0)
    with pytest.raises(lw.DeviceError, match="closed"):
        driver.finish(1)


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    ctypes.c_void_p.in_dll(library, "find").value = ctypes.cast(_find, ctypes.c_void_p).value
    (found,) = cuda.discover("cuda")
    for check in (check_discovery, check_memory, check_streams, check_launches, check_errors):
        check(found)
    print("checked")
