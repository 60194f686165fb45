"""Other libraries' arrays in host memory are used where they lie."""

import array
import ctypes
import mmap
import tracemalloc

import numpy as np
import pytest

import lanewise as lw


@lw.kernel
def increment(x):
    x[lw.index()] += 1


@lw.kernel
def copy2(source, target):
    i, j = lw.index2()
    target[i, j] = source[i, j]


class OnlyDLPack:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class OnlyInterface:
    def __init__(self, data):
        self.data, self.__array_interface__ = data, data.__array_interface__


class Subclass(np.ndarray):
    pass


OWNERS = {
    "bytearray": lambda: (owner := bytearray(4), owner),
    "array": lambda: (owner := array.array("f", [0] * 4), owner),
    "ctypes": lambda: (owner := (ctypes.c_int32 * 4)(), owner),
    "mmap": lambda: (owner := mmap.mmap(-1, 4), memoryview(owner)),
    "memoryview": lambda: (memoryview(data := np.zeros(8, "f4")[::-2]), data),
    "dlpack": lambda: (OnlyDLPack(data := np.zeros(8, "f4")[::2]), data),
    "interface": lambda: (OnlyInterface(data := np.zeros(4, "f4")), data),
    "subclass": lambda: ((data := np.zeros(4, "f4")).view(Subclass), data),
}


@pytest.mark.parametrize("kind", OWNERS)
def test_foreign_memory_is_written_in_place(device, kind):
    for size in (3, 2):
        owner, view = OWNERS[kind]()
        increment.options(device=device)[size](owner)
        increment.options(device=device)[1](owner)
        assert [*view] == [2, 1, size > 2, 0]


def test_a_buffer_may_change_between_launches(device):
    kernel, data = increment.options(device=device), bytearray(2)
    kernel[2](data)
    data.extend(bytes(5000))  # a BufferError if the launch still held it
    kernel[len(data)](data)
    assert data == b"\2\2" + b"\1" * 5000
    for code in "fdf":
        kernel[1](numbers := array.array(code, [0.5]))
        assert numbers[0] == 1.5


def test_an_array_that_cannot_be_shared(device):
    class Refusing(OnlyDLPack):
        def __dlpack__(self, **options):
            raise BufferError("it requires a gradient")

    class OnAGpu:
        __cuda_array_interface__ = property(lambda self: {"shape": (1,), "version": 3})

    with pytest.raises(TypeError, match=r"'x'.*requires a gradient"):
        increment.options(device=device)[1](Refusing(np.zeros(1)))
    with pytest.raises(TypeError, match=r"'x'.*cannot be shared without a copy"):
        increment.options(device=device)[1](OnAGpu())


def test_an_exporter_from_before_dlpack_1_is_not_written_to_silently(device):
    class Old(OnlyDLPack):
        def __dlpack__(self, stream=None):
            return self.data.__dlpack__()

    source, target = np.ones((1, 2)), np.zeros((1, 2))
    copy2.options(device=device)[1, 2](Old(source), target)
    assert target.tolist() == [[1, 1]]
    with pytest.raises(ValueError, match=r"'x'.*read-only"):
        increment.options(device=device)[1](Old(np.zeros(1)))


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, OnlyDLPack])
def test_a_launch_copies_nothing(wrap):
    data = np.zeros(1_000_000, "f4")[::-2]
    increment[1](wrap(data))
    tracemalloc.start()
    try:
        increment[len(data)](wrap(data))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < data.nbytes / 100
    assert data.sum() == len(data) + 1
