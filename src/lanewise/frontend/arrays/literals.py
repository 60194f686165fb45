"""Makes an array of whatever NumPy would: a scalar, a range, or nested sequences."""

import functools
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import calls, captured, elements, iteration, protocols, views
from lanewise.frontend.arrays import allocation, assignment, broadcasting, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Array, Element, List, Range, Shaped, Static, Struct, Val
from lanewise.ir.nodes import FALSE, Value, i64

_RAGGED = "setting an array element with a sequence: its items have the shapes {} and {}"


def is_sequence(frame: Frame, value: Val) -> bool:
    """Whether NumPy takes a value for a sequence of items, whose number is known here."""
    if isinstance(value, Struct) and not protocols.is_tuple(value):
        return all(protocols.overrides(frame, value, f"__{name}__") for name in ("len", "getitem"))
    return protocols.is_tuple(value) or isinstance(value, List)


def is_array_like(frame: Frame, value: Val) -> bool:
    return isinstance(value, Shaped | Range) or captured.is_list(value) or is_sequence(frame, value)


def has_axes(frame: Frame, value: Val) -> bool:
    return value.rank > 0 if isinstance(value, Shaped) else is_array_like(frame, value)


def operand(frame: Frame, value: Val) -> Val:
    """Make an array of an operand of a ufunc, unless it is a scalar, which may be weak."""
    return as_array(frame, value) if is_array_like(frame, value) else value


def as_array(frame: Frame, value: Val, element: Element | None = None) -> Shaped:
    """`np.asarray(value, element)`"""
    if isinstance(value, Range):
        value = calls.call(frame, Static(np.arange), value.parts)
    if captured.is_list(value):
        return captured.as_array(frame, value, element)
    if not isinstance(value, Shaped):
        return _of_sequence(frame, value, element)
    if element is not None and element.dtype != value.element.dtype:
        return lazy.astype(frame, value, element)
    if isinstance(value, Array):
        return Array(value.parts, value.tag._replace(indexing=Indexing.NUMPY))
    return value


def _of_sequence(frame: Frame, value: Val, element: Element | None) -> Array:
    leaves: list[tuple[tuple[int, ...], Val]] = []
    has_records = element is not None and element.dtype.names is not None

    def measure(part: Val, index: tuple[int, ...]) -> list[Value]:
        if isinstance(part, Range) or captured.is_list(part):
            part = as_array(frame, part)
        inner = iteration.items(frame, part) if is_sequence(frame, part) else None
        if inner is None or (has_records and not any(is_sequence(frame, x) for x in inner)):
            leaves.append((index, part))
            return part.shape if isinstance(part, Shaped) else []
        first, *rest = [measure(row, (*index, k)) for k, row in enumerate(inner)] or [[]]
        for shape in rest:
            fits = broadcasting.same(frame, first, shape) if len(shape) == len(first) else FALSE
            broadcasting.check(frame, fits, "ValueError", _RAGGED, first, shape)
            if fits is FALSE:
                frame.stop()
        return [i64(len(inner)), *first]

    shape = measure(value, ())
    result = allocation.allocate(frame, shape, element or _common(frame, [v for _, v in leaves]))
    for index, leaf in leaves:
        target = functools.reduce(lambda row, k: views.row(frame, row, i64(k)), index, result)
        if isinstance(leaf, Shaped):
            assignment.fill(frame, target, leaf)
        else:
            elements.write(frame, target, leaf)
    return result


def _common(frame: Frame, values: list[Val]) -> Element:
    found = {v.element if isinstance(v, Shaped) else lazy.element_for(frame, v) for v in values}
    if len(found) == 1:
        return found.pop()
    dtypes: list[Any] = sorted((element.dtype for element in found), key=str)
    try:
        return Element(np.result_type(*dtypes or [float]))
    except TypeError:
        raise frame.error(f"an array cannot hold all of {', '.join(map(str, dtypes))}") from None
