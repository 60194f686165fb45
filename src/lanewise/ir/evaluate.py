"""Constant folding of the less obvious pure operations. Each takes the result type first."""

import math
import struct
from typing import Any

from lanewise.ir.types import BOOL, Type


def divide(_: Type, a: float, b: float) -> float:
    if b:
        return a / b
    return math.nan if a == 0 or a != a else math.copysign(math.inf, a) * math.copysign(1, b)


def shift_left(type_: Type, a: int, count: int) -> int:
    return a << count if 0 <= count < type_.bits else 0


def shift_right(type_: Type, a: int, count: int) -> int:
    return a >> (count if 0 <= count < type_.bits else type_.bits)


def convert(type_: Type, a: Any) -> Any:
    if type_ is BOOL:
        return a != 0
    if isinstance(a, float) and type_.is_int:
        return 0 if a != a else int(max(type_.low, min(a, type_.high)))
    if isinstance(a, int) and type_.is_float and type_.bits < 64 and abs(a) > 2**53:
        # A sticky low bit keeps the trip through a double from rounding twice.
        return math.copysign(abs(a) >> 11 << 11 | bool(abs(a) & 2047) << 11, a)
    return a


def bitcast(type_: Type, a: Any) -> Any:
    """Reinterpret a constant. Gives None where a Python float would not keep the bits."""
    if type_.bits < 32:
        return a if type_.is_int and isinstance(a, int) else None
    real, whole = ("<f", "<I") if type_.bits == 32 else ("<d", "<Q")
    if isinstance(a, float):
        if a != a:
            return None
        return a if type_.is_float else struct.unpack(whole, struct.pack(real, a))[0]
    if type_.is_int:
        return a
    (result,) = struct.unpack(real, struct.pack(whole, a % (1 << type_.bits)))
    return None if result != result else result
