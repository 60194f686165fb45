"""`LANEWISE_JIT=0`, which makes a launch fail where it would have compiled."""

import os
from typing import Any

from lanewise.capture.arrays import (
    Indexing,
    as_indexed,
    indexing_of,
    is_array,
    layout_of,
    on_device,
)
from lanewise.capture.paths import Path
from lanewise.capture.requests import Parameter
from lanewise.errors import CompileError
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import element_class

_NO_BUNDLE = "Its package has no bundle; `lanewise build` makes one"
_ON, _OFF = ("", "1", "true", "yes", "on"), ("0", "false", "no", "off")


def is_on() -> bool:
    text = os.environ.get("LANEWISE_JIT", "")
    if (word := text.strip().lower()) not in _ON + _OFF:
        raise ValueError(f"LANEWISE_JIT must be 0 or 1, not {text!r}")
    return word in _ON


def _type(value: Any) -> str:
    if is_array(value):
        array = layout_of(value)
        cls = element_class(array.dtype)
        element = cls.__name__ if cls else scalar_name(array.dtype.type) or array.dtype
        text = f"Array{array.ndim}[{element}]"
        is_usual = on_device(value) or indexing_of(as_indexed(value).dtype) is Indexing.NUMPY
        return text if is_usual else f"{type(value).__name__} as {text}"
    if type(value) is tuple:
        return f"tuple[{', '.join(map(_type, value))}]"
    if value is None or hasattr(value, "__name__"):
        return getattr(value, "__name__", "None")
    return scalar_name(type(value)) or type(value).__name__


def signature(parameters: tuple[Parameter, ...], roots: dict[Path, Any]) -> str:
    """As in `(a: float, x: Array1[f32], n=4)`, where `n` is a `Const`."""
    parts = []
    for position, (name, constant, cast) in enumerate(parameters):
        value = roots[(("argument", position),)]
        shown = constant and not is_array(value) and not hasattr(value, "__name__")
        parts.append(f"{name}={value!r}" if shown else f"{name}: {cast or _type(value)}")
    return f"({', '.join(parts)})"


def refusal(kernel: str, where: str, reason: str) -> CompileError:
    """`kernel` is its name and its signature. There is no `reason` if there is no bundle."""
    reason = reason or _NO_BUNDLE
    return CompileError(
        f"{kernel} would have to be compiled for {where}, but LANEWISE_JIT is 0\n  {reason}."
    )
