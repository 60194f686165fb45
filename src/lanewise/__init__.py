"""Lanewise: write a parallel kernel in plain Python, and run it on every SIMD lane and core."""

import importlib as _importlib
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING as _TYPE_CHECKING

from numpy import bool_ as bool
from numpy import complex64 as c64
from numpy import complex128 as c128
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import float64 as f64
from numpy import int8 as i8
from numpy import int16 as i16
from numpy import int32 as i32
from numpy import int64 as i64
from numpy import uint8 as u8
from numpy import uint16 as u16
from numpy import uint32 as u32
from numpy import uint64 as u64

from lanewise.declaration.shapes import round_up
from lanewise.devices.base import Device
from lanewise.devices.registry import device, devices, use
from lanewise.devices.threads import set_threads
from lanewise.errors import CompileError, DeviceError, KernelWarning, RaceError
from lanewise.language import atomic, grid, group, warp
from lanewise.language.annotations import Array, Array1, Array2, Array3, Array4, Const, Fixed
from lanewise.language.bits import (
    bit_reverse,
    bitcast,
    cast,
    clz,
    ctz,
    fma,
    mulhi,
    popcount,
    rotl,
    rotr,
    rsqrt,
)
from lanewise.language.native import native
from lanewise.language.storage import load_streaming, local, offsetof, sizeof, store_streaming
from lanewise.language.structs import dtype, replace, struct
from lanewise.language.threads import index, index2, index3, index4
from lanewise.launch.kernel import kernel
from lanewise.support.forks import LOCK as _LOCK
from lanewise.version import __version__

# Pickles name these two, and must open wherever the private modules move.
device.__module__ = kernel.__module__ = __name__

# `bf16` is left out, since `from lanewise import *` must not need ml_dtypes.
__all__ = [
    "Array",
    "Array1",
    "Array2",
    "Array3",
    "Array4",
    "CompileError",
    "Const",
    "Device",
    "DeviceError",
    "Fixed",
    "KernelWarning",
    "RaceError",
    "__version__",
    "algorithms",
    "atomic",
    "bit_reverse",
    "bitcast",
    "bool",
    "c64",
    "c128",
    "cast",
    "clz",
    "ctz",
    "device",
    "devices",
    "dtype",
    "f16",
    "f32",
    "f64",
    "fma",
    "grid",
    "group",
    "i8",
    "i16",
    "i32",
    "i64",
    "index",
    "index2",
    "index3",
    "index4",
    "kernel",
    "load_streaming",
    "local",
    "mat2",
    "mat3",
    "mat4",
    "mulhi",
    "native",
    "offsetof",
    "popcount",
    "profile",
    "random",
    "replace",
    "rotl",
    "rotr",
    "round_up",
    "rsqrt",
    "set_threads",
    "sizeof",
    "store_streaming",
    "struct",
    "u8",
    "u16",
    "u32",
    "u64",
    "use",
    "vec2",
    "vec3",
    "vec4",
    "warp",
]

if _TYPE_CHECKING:
    import ml_dtypes as _ml_dtypes

    from lanewise import algorithms
    from lanewise.launch.profiles import profile
    from lanewise.library import random
    from lanewise.library.matrices import mat2, mat3, mat4
    from lanewise.library.vectors import vec2, vec3, vec4

    bf16 = _ml_dtypes.bfloat16
else:

    def _import(name: str) -> _ModuleType:
        with _LOCK:
            return _importlib.import_module(name)

    def __getattr__(name: str) -> object:
        """Import the heavier names on first use, to keep `import lanewise` light."""
        if name == "bf16":
            value = _import("lanewise.language.scalars").bfloat16()
        elif name == "algorithms":
            value = _import("lanewise.algorithms")
        elif name == "profile":
            value = _import("lanewise.launch.profiles").profile
        elif name == "random":
            value = _import("lanewise.library.random")
        elif name in ("vec2", "vec3", "vec4"):
            value = getattr(_import("lanewise.library.vectors"), name)
        elif name in ("mat2", "mat3", "mat4"):
            value = getattr(_import("lanewise.library.matrices"), name)
        else:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        globals()[name] = value
        return value
