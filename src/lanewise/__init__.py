"""Lanewise: write a parallel kernel in plain Python, and run it on every SIMD lane and core."""

import importlib as _importlib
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
from lanewise.language.memory import load_streaming, local, offsetof, sizeof, store_streaming
from lanewise.language.structs import dtype, replace, struct
from lanewise.language.threads import index, index2, index3, index4
from lanewise.version import __version__

if _TYPE_CHECKING:
    from ml_dtypes import bfloat16 as bf16

    from lanewise.library import random
    from lanewise.library.matrices import mat2, mat3, mat4
    from lanewise.library.vectors import vec2, vec3, vec4
else:

    def __getattr__(name):
        """Import the heavier names on first use, to keep `import lanewise` light."""
        if name == "bf16":
            value = _importlib.import_module("lanewise.language.scalars").bfloat16()
        elif name == "random":
            value = _importlib.import_module("lanewise.library.random")
        elif name in ("vec2", "vec3", "vec4"):
            value = getattr(_importlib.import_module("lanewise.library.vectors"), name)
        elif name in ("mat2", "mat3", "mat4"):
            value = getattr(_importlib.import_module("lanewise.library.matrices"), name)
        else:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        globals()[name] = value
        return value
