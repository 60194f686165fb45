"""DLPack's capsules, for memory on a GPU, in both directions.

A deleter may be called from any thread, with an exception pending, or after Python has ended, which
no `ctypes` callback survives. So none is written here. NumPy makes the capsules that go out, for an
array that only describes the memory, and they are then corrected to name the device. A capsule that
comes in is kept as it is, unused, so that its own destructor calls the deleter.
"""

import ctypes
import functools
import operator
import struct
from typing import Any, NamedTuple, cast

import numpy as np

from lanewise.abi.buffers import DeviceView
from lanewise.language.scalars import bfloat16

DEVICE_TYPES = {"cuda": 2, "rocm": 10, "opencl": 4, "spirv": 4, "metal": 8}
# The kinds whose memory can be shared, and the number of the default stream of each.
DEFAULT_STREAMS = {"cuda": 1, "rocm": 0}
VERSION = (1, 0)
HOST = (1, 0)
_NO_STREAM = -1
_NUMPY_HAS_VERSIONS = not np.__version__.startswith("2.0.")

_LEGACY_NAME, _VERSIONED_NAME = b"dltensor", b"dltensor_versioned"
# DLManagedTensorVersioned begins with its version, context, deleter and flags, before the tensor.
_PREFIX = struct.Struct("IIPPQ")
_FLAGS_AT = 24
_READ_ONLY, _COPIED = 1, 2
# DLTensor: data, device type and id, rank, type code, bits and lanes, shape, strides, offset.
_TENSOR = struct.Struct("PiiiBBHPPQ")
_DEVICE_AT, _CODE_AT = 8, 20
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BITS = {"i": (8, 16, 32, 64), "u": (8, 16, 32, 64), "f": (16, 32, 64), "c": (64, 128), "b": (8,)}
_BFLOAT = 4
_MAX_RANK = 64


@functools.cache
def _capsule_function(name: str, result: Any) -> Any:
    """Look a function up at its first use, since only CPython has `pythonapi`."""
    kind = ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)
    return kind((f"PyCapsule_{name}", ctypes.pythonapi))


def _contents(capsule: object, name: bytes) -> int:
    """The address that a capsule of this name holds, or 0 for any other object."""
    is_valid = _capsule_function("IsValid", ctypes.c_int)(capsule, name)
    return int(is_valid and _capsule_function("GetPointer", ctypes.c_void_p)(capsule, name))


class Tensor(NamedTuple):
    """An array in a GPU's memory, as its library describes it."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...] | None
    owner: object
    readonly: bool


def consumer_stream(stream: Any, kind: str, name: str) -> int | None:
    """The stream that a consumer has named to `__dlpack__`, or None for the default."""
    number = _NO_STREAM if stream is None else operator.index(stream)
    if number < _NO_STREAM or (kind == "rocm" and number in (1, 2)):
        raise ValueError(f"{number} is not a stream of {name}")
    return None if number in (_NO_STREAM, 0) else number


def pack(
    array: Any, owner: object, place: tuple[int, int], max_version: Any, *, copied: bool
) -> Any:
    """A capsule that says that the array is on the device `place`, and keeps `owner` alive."""
    is_bfloat = array.dtype.name == "bfloat16"
    array = array.view(np.uint16 if is_bfloat else array.dtype, DeviceView)
    array.owner = owner  # the capsule holds the array
    if array.dtype.kind not in _BITS:
        raise BufferError(f"DLPack has no elements of type {array.dtype}; share a view of a field")
    if max_version is not None and max_version[0] >= VERSION[0] and _NUMPY_HAS_VERSIONS:
        capsule = array.__dlpack__(max_version=VERSION)
        start = _contents(capsule, _VERSIONED_NAME)
        ctypes.c_uint64.from_address(start + _FLAGS_AT).value |= _COPIED * copied
        tensor = start + _PREFIX.size
    else:
        capsule = array.__dlpack__()
        tensor = _contents(capsule, _LEGACY_NAME)
    (ctypes.c_int32 * 2).from_address(tensor + _DEVICE_AT)[:] = list(place)
    if not array.size and place != HOST:
        ctypes.c_size_t.from_address(tensor).value = 0
    if is_bfloat:
        ctypes.c_uint8.from_address(tensor + _CODE_AT).value = _BFLOAT
    return capsule


@functools.cache
def _dtype(code: int, bits: int, lanes: int) -> np.dtype[Any]:
    if (code, bits, lanes) == (_BFLOAT, 16, 1):
        return np.dtype(cast("type[np.generic]", bfloat16()))
    if lanes == 1 and bits in _BITS.get(kind := _KINDS.get(code, ""), ()):
        return np.dtype(f"{kind}{bits // 8}")
    raise BufferError(
        f"kernels lack its type of element (DLPack's code {code}, {lanes}x{bits} bits)"
    )


def _numbers(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}q", ctypes.string_at(address, 8 * count)) if count else ()


def unpack(value: Any, place: tuple[int, int], stream: int) -> Tensor:
    """Read an array that must be at `place`. Its producer makes `stream` wait for its work."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    flags = 0
    if start := _contents(capsule, _VERSIONED_NAME):
        major, minor, _, _, flags = _PREFIX.unpack(ctypes.string_at(start, _PREFIX.size))
        if major != VERSION[0]:
            raise BufferError(f"it uses DLPack {major}.{minor}, and only version 1 is understood")
        tensor = start + _PREFIX.size
    elif not (tensor := _contents(capsule, _LEGACY_NAME)):
        raise BufferError("its __dlpack__ did not give an unused DLPack capsule")
    fields = _TENSOR.unpack(ctypes.string_at(tensor, _TENSOR.size))
    data, kind, ordinal, rank, code, bits, lanes, shape, strides, offset = fields
    if (kind, ordinal) != place:
        raise BufferError(f"its capsule is of DLPack's device {(kind, ordinal)}, not {place}")
    if not 0 <= rank <= _MAX_RANK or (rank and not shape):
        raise BufferError("its capsule has no valid shape")
    dtype = _dtype(code, bits, lanes)
    steps = tuple(step * dtype.itemsize for step in _numbers(strides, rank)) if strides else None
    # Writes to a copy would be lost.
    readonly = bool(flags & (_READ_ONLY | _COPIED))
    return Tensor(data + offset, _numbers(shape, rank), dtype, steps, capsule, readonly)
