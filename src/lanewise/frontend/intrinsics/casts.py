"""Scalar constructors such as `lw.f32(x)`, and the other ways to name or change a type."""

from functools import partial
from typing import Any

import numpy as np

from lanewise.capture import paths
from lanewise.capture.arrays import describe_dtype
from lanewise.frontend import captures, complexes, kinds, protocols, times
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import (
    Alias,
    Complex,
    Element,
    ElementType,
    Number,
    Static,
    Time,
    Val,
    boolean,
    is_string,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Value
from lanewise.language import bits, structs
from lanewise.language.scalars import NUMPY_SCALARS, PYTHON_SCALARS, scalar_class, scalar_name

_ZERO = number(0)


def construct(
    frame: Frame, name: str, value: Val, imaginary: Val | None = None, *, checked: bool = True
) -> Val:
    """`T(value)` for the scalar type of this name."""
    if name == "bool":
        return boolean(conv.truth(frame, value))
    value = value.parts[0] if isinstance(value, Time) else value
    if name in PYTHON_SCALARS and imaginary is None:
        if own := protocols.call_method(frame, value, f"__{name}__"):
            return own
    if part := kinds.COMPLEX_PARTS.get(name):
        frame.note_kind(part)
        if imaginary is None:
            return complexes.convert(frame, value, part)
        parts = (conv.as_number(frame, given) for given in (value, imaginary))
        return Complex(conv.convert(frame, given, part) for given in parts)
    if imaginary is not None:
        raise frame.error(f"in a kernel, {name}() takes one argument")
    kind = kinds.BY_NAME[name]
    frame.note_kind(kind)
    if name == "float" and is_string(value):
        try:
            return number(float(value.obj))
        except ValueError as error:
            raise frame.error(str(error)) from None
    source = conv.as_number(frame, value, f"{name}()")
    if kind is kinds.INT and checked and (known := source.constant) is not None:
        if source.kind in (kind, kinds.U64):
            return number(int(known))
    return Number(conv.convert(frame, source, kind, checked=checked).ir, kind)


def item(frame: Frame, value: Val) -> Val:
    """Convert a scalar to Python's own type for it, as `value.item()` does."""
    if isinstance(value, Number):
        name = "float" if value.kind.is_float else "int" if value.kind.is_int else "bool"
        return construct(frame, name, value)
    return construct(frame, "complex", value)


def _constructor(name: str, frame: Frame, x: Val = _ZERO, y: Val | None = None, /) -> Val:
    if y is None and name in NUMPY_SCALARS and literals.has_axes(frame, x):
        return literals.as_array(frame, x, Element(np.dtype(scalar_class(name))))
    return construct(frame, name, x, y)


for _name in (*NUMPY_SCALARS, *PYTHON_SCALARS, "bf16"):
    intrinsic(_name)(partial(_constructor, _name))
# Unlike NumPy's, it never makes an array of a sequence.
intrinsic(bool)(lambda frame, x=_ZERO, /: construct(frame, "bool", x))


def element_type(frame: Frame, value: Val) -> Element:
    """Resolve a `dtype` argument: a scalar type, a struct, or a dtype."""
    if isinstance(value, ElementType):
        return value.element
    try:
        if not isinstance(value, Static) or value.obj is None:
            raise TypeError(f"{value.describe()} is not a type")
        dtype = paths.STEPS["layout"](value.obj, None)
        describe_dtype(dtype)
    except TypeError as error:
        raise frame.error(
            f"this needs an element type: {error}", "Name one such as lw.f32."
        ) from None
    if isinstance(value, Alias) or value.path is None:
        return captures.element_of(frame, dtype, None)
    return captures.element_of(frame, dtype, (*value.path, ("layout", None)))


def _scalar_type(frame: Frame, dtype: Val) -> str:
    name = scalar_name(dtype.obj) if isinstance(dtype, Static) else None
    name = name or scalar_name(element_type(frame, dtype).dtype.type)
    if name is None:
        raise frame.error("this needs a scalar type", "Name one such as lw.f32.")
    return name


def _as_time(frame: Frame, x: Val, dtype: Val) -> Val | None:
    if isinstance(dtype, Static) and scalar_name(dtype.obj):
        return None
    target = element_type(frame, dtype).dtype
    return times.cast(frame, x, target) if target.kind in "mM" else None


def cast(frame: Frame, x: Val, dtype: Val) -> Val:
    if time := _as_time(frame, x, dtype):
        return time
    return construct(frame, _scalar_type(frame, dtype), x, checked=False)


def convert(frame: Frame, x: Number | Complex, dtype: np.dtype[Any]) -> Val:
    """Cast to a type that the user need not have named."""
    name = scalar_name(dtype.type) or ""
    if part := kinds.COMPLEX_PARTS.get(name):
        return complexes.convert(frame, x, part)
    if name == "bool":
        return boolean(conv.truth(frame, x))
    return conv.convert(frame, conv.as_number(frame, x), kinds.BY_NAME[name], checked=False)


def bitcast(frame: Frame, x: Val, dtype: Val) -> Val:
    if isinstance(x, Number) and x.kind.type is types.I64 and (time := _as_time(frame, x, dtype)):
        return time
    name = _scalar_type(frame, dtype)
    source = conv.as_number(frame, x, "lw.bitcast")
    kind = kinds.BY_NAME.get(name)
    if kind is None or kind.type.size != source.kind.type.size:
        raise frame.error(
            f"lw.bitcast needs real types of one width, not {source.kind} and {name}",
            "Convert the value first, with lw.cast.",
        )
    frame.note_kind(kind)
    if source.kind is kinds.INT:
        source = conv.convert(frame, source, kinds.I64, checked=False)
    if kinds.BOOL in (kind, source.kind):
        return conv.convert(frame, source, kind)
    return Number(frame.emit(ops.BITCAST, source.ir, type=kind.type), kind)


intrinsic(bits.cast)(cast)
intrinsic(bits.bitcast)(bitcast)


def bits_of(frame: Frame, value: Value) -> Value:
    """Reinterpret a float as the integer of its bits. Anything else is kept."""
    if not value.type.is_float:
        return value
    return frame.emit(ops.BITCAST, value, type=types.integer(value.type.bits, signed=False))


def same_bits(frame: Frame, a: Number, b: Number) -> Number:
    return boolean(frame.emit(ops.EQ, bits_of(frame, a.ir), bits_of(frame, b.ir)))


@intrinsic(structs.dtype, np.dtype)
def _dtype(frame: Frame, cls: Val) -> Val:
    return ElementType(element_type(frame, cls))


def _of_types(function: Any, frame: Frame, *args: Val) -> Val:
    """Call a function of types alone, at compile time."""
    objects = [(a if isinstance(a, Static) else protocols.class_of(frame, a)).obj for a in args]
    try:
        return captures.constant(frame, function(*objects))
    except (TypeError, ValueError) as error:
        raise frame.error(f"{function.__name__}: {error}") from None


for _function in (np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast):
    intrinsic(_function)(partial(_of_types, _function))
