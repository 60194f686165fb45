"""Runs an exported library on a libcuda that hands its calls to the shim, which runs the kernels.

It must have a process to itself. The arguments are the stand-in, a scenario and its library.
"""

import atexit
import ctypes
import itertools
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import lanewise
from tests.shim.cuda_api import Cuda
from tests.shim.machine import FAULTS, check
from tests.shim.runtimes import INVALID_VALUE

DRIVER_HEADER = Path(lanewise.__file__).parent / "export/c/cuda_driver.h"
NAMES = [*re.findall(r"X\((cu\w+)", DRIVER_HEADER.read_text()), "cuMemAllocManaged"]
# Every argument is an integer or a pointer, so one prototype serves: the surplus is junk. Once
# Python has gone, calls are only listed.
SOURCE = """
#include <stdio.h>
int (*forward)(const char *, long *);
#define WORDS a, b, c, d, e, f, g, h, i, j, k
#define DEFINE(name) \\
    int name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, \\
             long k) { return forward ? forward(#name, (long[]){WORDS}) : puts(#name) < 0; }
""" + "".join(f"DEFINE({name})\n" for name in NAMES)

# By the numbers that cuda.h gives them.
DEVICE = {75: "COMPUTE_CAPABILITY_MAJOR", 76: "COMPUTE_CAPABILITY_MINOR"}
DEVICE |= dict(enumerate((f"MAX_{k}_DIM_{a}" for k in ("BLOCK", "GRID") for a in "XYZ"), 2))
DEVICE |= {16: "MULTIPROCESSOR_COUNT", 97: "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"}
FUNCTION = {0: "MAX_THREADS_PER_BLOCK", 1: "SHARED_SIZE_BYTES", 8: "MAX_DYNAMIC_SHARED_SIZE_BYTES"}
LEGACY_STREAM, LOW = 1, 2**32 - 1
BAD_ARGUMENT, DEVICE_ERROR, INDEX_ERROR = 1, 2, 3

api, calls, images, texts = Cuda(), Counter(), [], []


def _load(image):
    """The image is the target's name on a line of its own, then the source."""
    arch, _, source = ctypes.string_at(image).partition(b"\n")
    images.append(arch.decode())
    return api.cuModuleLoadData(source)


def _error_name(code, place):
    texts.append(ctypes.create_string_buffer(api.cuGetErrorName(code & LOW)[1]))
    ctypes.c_void_p.from_address(place).value = ctypes.addressof(texts[-1])
    return (0,)


def _device_pointer(attribute, address):
    check(attribute & LOW == 3, "the attribute is not the device pointer")
    found = api.machine.holding(address)
    return (0, address) if found and found.ordinal == api.ordinal else (INVALID_VALUE, None)


def _download(host, source, size):
    api.cuMemcpyDtoHAsync(host, source, size, LEGACY_STREAM)
    return api.cuStreamSynchronize(LEGACY_STREAM)


def _launch(function, *rest):
    *sizes, stream, parameters, extra = rest
    check(not extra, "the arguments are given twice")
    sizes = [size & LOW for size in sizes]
    return api.cuLaunchKernel(function, *sizes, stream or LEGACY_STREAM, parameters, extra)


# What each writes through its first argument, how many others it has, and what it does.
INT, WORD = ctypes.c_int, ctypes.c_uint64
FUNCTIONS = {
    "cuGetErrorName": (None, 2, _error_name),
    "cuInit": (None, 1, lambda flags: api.cuInit(flags & LOW)),
    "cuDeviceGet": (INT, 1, lambda ordinal: api.cuDeviceGet(ordinal & LOW)),
    "cuDeviceGetAttribute": (
        INT,
        2,
        lambda a, d: api.cuDeviceGetAttribute(DEVICE[a & LOW], d & LOW),
    ),
    "cuDevicePrimaryCtxRetain": (WORD, 1, lambda d: api.cuDevicePrimaryCtxRetain(d & LOW)),
    "cuDevicePrimaryCtxRelease_v2": (None, 1, lambda d: api.cuDevicePrimaryCtxRelease(d & LOW)),
    "cuCtxGetCurrent": (WORD, 0, api.cuCtxGetCurrent),
    "cuCtxGetDevice": (INT, 0, lambda: (0, api.ordinal)),
    "cuCtxPushCurrent_v2": (None, 1, api.cuCtxPushCurrent),
    "cuCtxPopCurrent_v2": (WORD, 0, api.cuCtxPopCurrent),
    "cuPointerGetAttribute": (WORD, 2, _device_pointer),
    "cuMemAlloc_v2": (WORD, 1, api.cuMemAlloc),
    "cuMemAllocManaged": (WORD, 1, api.cuMemAlloc),
    "cuMemFree_v2": (None, 1, api.cuMemFree),
    "cuMemcpyHtoD_v2": (None, 3, lambda *a: api.cuMemcpyHtoDAsync(*a, LEGACY_STREAM)),
    "cuMemcpyDtoH_v2": (None, 3, _download),
    "cuMemsetD8_v2": (None, 3, lambda a, v, n: api.cuMemsetD8Async(a, v & 255, n, LEGACY_STREAM)),
    "cuModuleLoadData": (WORD, 1, _load),
    "cuModuleGetFunction": (WORD, 2, lambda m, n: api.cuModuleGetFunction(m, ctypes.string_at(n))),
    "cuModuleUnload": (None, 1, api.cuModuleUnload),
    "cuFuncGetAttribute": (INT, 2, lambda a, f: api.cuFuncGetAttribute(FUNCTION[a & LOW], f)),
    "cuFuncSetAttribute": (
        None,
        3,
        lambda f, a, value: api.cuFuncSetAttribute(f, FUNCTION[a & LOW], value & LOW),
    ),
    "cuLaunchKernel": (None, 11, _launch),
    "cuStreamSynchronize": (None, 1, lambda s: api.cuStreamSynchronize(s or LEGACY_STREAM)),
}


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
def _forward(name, words):
    """An exception goes to stderr, which fails the test."""
    calls[name.decode()] += 1
    result, count, function = FUNCTIONS[name.decode()]
    code, *value = function(*words[bool(result) : bool(result) + count])
    if result and not code:
        result.from_address(words[0]).value = value[0]
    return code


def close(library):
    assert ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle)) == 0


def checks(library):
    """Closing the library gives back all that it took, and the program's own memory is left."""
    assert library.main() == 0
    assert calls["cuMemcpyHtoD_v2"] == 2 and set(images) == {"sm_90"}
    close(library)
    assert calls["cuModuleUnload"] == calls["cuModuleLoadData"] > 10 and not api.machine.handles
    assert len(api.machine.allocations) == api.retained[0] == calls["cuMemAllocManaged"]


class Grid(ctypes.Structure):
    _fields_ = [("data", WORD), ("shape", ctypes.c_int64 * 4), ("strides", ctypes.c_int64 * 4)]


def on_device(ordinal, shape):
    size = 8 * int(np.prod(shape))
    address = api.allocate(size, ordinal)
    array = np.frombuffer((ctypes.c_char * size).from_address(address), np.int64).reshape(shape)
    array[...] = 0
    return array, Grid(address, shape, array.strides)


def call(function, shape, grid):
    return function(*map(ctypes.c_int64, shape), grid)


def numbered(shape):
    return np.tensordot([1000, 100, 10, 1], np.indices(shape), 1) + 5


def devices(library):
    library.small_last_error.restype = ctypes.c_char_p
    api.max_groups, shape = (2**31 - 1, 2, 3), (4, 70, 10, 6)
    array, grid = on_device(0, shape)
    assert not calls

    # A failure on the way is reported, and the next call takes up where it stopped.
    for name in ("cuInit", "cuMemAlloc", "cuModuleLoadData", "cuLaunchKernel"):
        api.failures[name] = 2
        assert call(library.small_plain, shape, grid) == DEVICE_ERROR
        pattern = f"CUDA's {name}.* gave CUDA_ERROR_OUT_OF_MEMORY .2.: the GPU is out of memory"
        assert re.fullmatch(pattern, library.small_last_error().decode())
    assert not array.any() and api.contexts == []

    # The grid is too small for these, so they run in pieces.
    for function in (library.small_plain, library.small_grouped):
        array[...], before = 0, calls["cuLaunchKernel"]
        assert call(function, shape, grid) == 0 and (array == numbered(shape)).all()
        assert calls["cuLaunchKernel"] > before + 1

    def caller(ordinal):
        """On the thread's own device, whose context is left as it was."""
        api.cuCtxSetCurrent(context := api.cuDevicePrimaryCtxRetain(ordinal)[1])
        own, own_grid = on_device(ordinal, (1, 2, 3, 4))
        assert call(library.small_plain, (1, 2, 3, 5), own_grid) == INDEX_ERROR
        own[...] = 0
        assert call(library.small_plain, own.shape, own_grid) == 0
        assert (own == numbered(own.shape)).all() and api.contexts == [context]
        assert call(library.small_plain, (1, 1, 1, 1), grid) == (BAD_ARGUMENT if ordinal else 0)

    with ThreadPoolExecutor(4) as pool:
        [*pool.map(caller, itertools.islice(itertools.cycle([0, 1]), 8))]
    assert set(images) == {"sm_90", "sm_75"} and calls["cuMemcpyHtoD_v2"] == 2

    if not os.fork():
        refused = call(library.small_plain, shape, grid) == DEVICE_ERROR
        before = calls.total()
        close(library)
        os._exit(not (refused and calls.total() == before))
    assert os.wait()[1] == 0
    print(calls["cuModuleLoadData"] - 1, "modules", flush=True)


def conflicts(library):
    library.small_last_error.restype = ctypes.c_char_p
    array, grid = on_device(0, (2, 1, 1, 8))
    assert call(library.small_onward, (1, 1, 1, 7), grid) == BAD_ARGUMENT and not array.any()
    assert b"cuda cannot run them in order" in library.small_last_error()
    assert call(library.small_onward, (2, 1, 1, 1), grid) == 0
    assert array[:, 0, 0, 1].tolist() == [1, 1] and array.sum() == 2
    close(library)


def scratch(library):
    """Launches are cut to fit, in less memory where the device has little, and give it back."""
    library.making_last_error.restype = ctypes.c_char_p
    array, grid = on_device(0, shape := (2, 4, 35, 66))
    for capacity in (40 << 20, 1 << 30):
        api.machine.capacity = capacity
        for function in (library.making_plain, library.making_grouped):
            array[...], before = np.arange(66) % 5, calls["cuLaunchKernel"]
            assert call(function, shape, grid) == 0 and calls["cuLaunchKernel"] > before + 1
            assert (array == numbered(shape) * (66 + np.arange(66) % 5)).all()
    array[...] = 0
    array[1, 2, 3, 4] = 1 << 27
    assert call(library.making_plain, shape, grid) > DEVICE_ERROR
    assert b"1,073,741,824 bytes" in library.making_last_error()
    close(library)
    assert len(api.machine.allocations) == 1


def generations(library):
    """Each GPU gets the cubin of its generation, or else PTX."""
    from tests.shim.cuda_api import _DEVICES

    path, (_, grid) = library._name, on_device(0, (1, 1, 1, 1))
    for major, minor in ((7, 0), (7, 5), (8, 9), (9, 0), (13, 0)):
        _DEVICES[0].update(COMPUTE_CAPABILITY_MAJOR=major, COMPUTE_CAPABILITY_MINOR=minor)
        library.small_last_error.restype = ctypes.c_char_p
        failed = call(library.small_plain, (1, 1, 1, 1), grid)
        print(library.small_last_error().decode() if failed else images[-1])
        close(library)
        library = ctypes.CDLL(path)
    assert api.retained == [0, 0]


if __name__ == "__main__":
    hook = ctypes.c_void_p.in_dll(ctypes.CDLL(sys.argv[1]), "forward")
    hook.value = ctypes.cast(_forward, ctypes.c_void_p).value
    atexit.register(setattr, hook, "value", None)
    globals()[sys.argv[2]](ctypes.CDLL(sys.argv[3]))
    assert not FAULTS
