"""The constructors of times and byte strings, and NumPy's functions of such scalars."""

from functools import partial

import numpy as np

from lanewise.frontend import byte_strings, calls, merging, times
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import intrinsic, of_arity, overload
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import (
    NONE,
    Bytes,
    Static,
    Time,
    Val,
    integer,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops


def _is_time(value: Val) -> bool:
    return isinstance(value, Time)


def _is_text(value: Val) -> bool:
    return isinstance(value, Bytes)


def _of_times(frame: Frame, ufunc: np.ufunc, *operands: Val) -> Val:
    return times.call(ufunc, frame, *operands)


intrinsic(np.isnat)(of_arity(1, _of_times, np.isnat))
for _ufunc in times.UFUNCS:
    overload(_ufunc, _is_time, of_arity(_ufunc.nin, _of_times, _ufunc))
for _name, _ufunc in {"add": np.add, **{k: x.ufunc for k, x in COMPARISONS.items()}}.items():
    overload(_ufunc, _is_text, partial(byte_strings.call, _name))


def _time(kind: str, frame: Frame, value: Val | None = None, unit: Val = NONE, /) -> Val:
    if not (is_static(unit, None) or is_string(unit)):
        raise frame.error("a unit must be a string that is known at compile time")
    try:
        dtype = np.dtype(f"{kind}8[{unit.obj}]" if is_string(unit) else f"{kind}8")
    except TypeError as error:
        raise frame.error(str(error)) from None
    if value is None or is_static(value, None):
        value = number(0) if value is None and kind == "m" else Static("NaT")
    if not isinstance(value, Time) and not is_string(value):
        value = conv.as_integer(frame, value, f"np.{dtype.type.__name__}()")
    return times.cast(frame, value, dtype)


intrinsic(np.datetime64)(partial(_time, "M"))
intrinsic(np.timedelta64)(partial(_time, "m"))


def _where(frame: Frame, condition: Val, x: Val, y: Val, /) -> Val:
    a, b = map(byte_strings.of_buffer, (x, y))
    chosen = merging.select(frame, conv.truth(frame, condition), a, b)
    if isinstance(a, Bytes) and isinstance(b, Bytes) and isinstance(chosen, Bytes):
        return Bytes([chosen.data, integer(frame.emit(ops.MAX, a.parts[1].ir, b.parts[1].ir))])
    common = merging.merged(frame, [a, b], "np.where")
    return times.cast(frame, chosen, common.tag) if isinstance(common, Time) else chosen


def _clip(
    frame: Frame, a: Val, a_min: Val = NONE, a_max: Val = NONE, *, min: Val = NONE, max: Val = NONE
) -> Val:
    limits = (np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)
    for ufunc, limit in limits:
        a = a if is_static(limit, None) else calls.call(frame, Static(ufunc), [a, limit])
    return a


overload(np.where, lambda value: _is_time(value) or _is_text(value), _where)
overload(np.clip, _is_time, _clip)


@intrinsic(bytes, np.bytes_)
def _bytes(frame: Frame, source: Val | None = None, /) -> Val:
    if source is None:
        return byte_strings.literal(frame, b"")
    if isinstance(source, Bytes):
        return source
    text = byte_strings.of(frame, source, "in a kernel, bytes()")
    return Bytes([allocation.copy(frame, text.data), text.parts[1]])


@intrinsic(ord)
def _ord(frame: Frame, character: Val, /) -> Val:
    if is_string(character) and len(character.obj) == 1:
        return number(ord(character.obj))
    if is_string(character):
        raise frame.error(f"ord() needs one character, not {character.obj!r}")
    text = byte_strings.of(frame, character, "ord()")
    length = text.data.parts[1]
    is_single = frame.emit(ops.EQ, length.ir, number(1).ir)
    frame.check(is_single, "TypeError", "ord() needs one byte, not {}", length, optional=False)
    return byte_strings.METHODS["__getitem__"](frame, text, number(0))
