"""Makes an array of whatever NumPy would: a scalar, a range, or nested sequences."""

import functools
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import (
    calls,
    captured,
    elements,
    iteration,
    merging,
    protocols,
    tuples,
    views,
)
from lanewise.frontend.arrays import allocation, assignment, broadcasting, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.values import (
    Array,
    Element,
    Handle,
    Number,
    Range,
    Shaped,
    Static,
    Struct,
    Tuple,
    Val,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Const, Value, i64

_RAGGED = "setting an array element with a sequence: its items have the shapes {} and {}"


def is_sequence(frame: Frame, value: Val) -> bool:
    """Whether NumPy takes a value for a sequence of items, whose number is known here."""
    if isinstance(value, Struct) and not protocols.is_tuple(value):
        return all(protocols.overrides(frame, value, f"__{name}__") for name in ("len", "getitem"))
    return protocols.is_tuple(value) or storage.held(frame, value) is not None


def is_array_like(frame: Frame, value: Val) -> bool:
    return (
        isinstance(value, Shaped | Range)
        or captured.is_list(value)
        or storage.is_list(value)
        or is_sequence(frame, value)
    )


def has_axes(frame: Frame, value: Val) -> bool:
    return value.rank > 0 if isinstance(value, Shaped) else is_array_like(frame, value)


def is_record(frame: Frame, value: Val, dtype: np.dtype[Any]) -> bool:
    """Whether a value has the fields of one record of a type, and so is not a row of them."""
    if dtype.names is None or not isinstance(value, Struct | Tuple):
        return False
    if isinstance(value, Struct) and value.tag.names == dtype.names:
        return True
    return (
        protocols.is_tuple(value)
        and len(value.parts) == len(dtype.names)
        and all(_fits_field(frame, part, dtype[k]) for k, part in enumerate(value.parts))
    )


def _fits_field(frame: Frame, value: Val, dtype: np.dtype[Any]) -> bool:
    if isinstance(value, Shaped):
        return value.rank <= dtype.ndim
    if is_record(frame, value, dtype.base):
        return True
    if not is_array_like(frame, value):
        return not isinstance(value, Struct)
    items = iteration.items(frame, value) if is_sequence(frame, value) else []
    inner = np.dtype((dtype.base, dtype.shape[1:]))
    return dtype.ndim > 0 and all(_fits_field(frame, item, inner) for item in items)


def operand(frame: Frame, value: Val) -> Val:
    """Make an array of an operand of a ufunc, unless it is a scalar, which may be weak."""
    return as_array(frame, value) if is_array_like(frame, value) else value


def as_array(frame: Frame, value: Val, element: Element | None = None) -> Shaped:
    """`np.asarray(value, element)`"""
    if isinstance(value, Range):
        value = calls.call(frame, Static(np.arange), value.parts)
    if isinstance(value, Struct):
        value = protocols.call_method(frame, value, "__array__") or value
    if captured.is_list(value):
        return captured.as_array(frame, value, element)
    if storage.is_list(value) and not is_sequence(frame, value):
        return _of_list(frame, value, element)
    if not isinstance(value, Shaped):
        return _of_sequence(frame, value, element)
    if element is not None and element.dtype != value.element.dtype:
        return lazy.astype(frame, value, element)
    if isinstance(value, Array):
        return Array(value.parts, value.tag._replace(indexing=Indexing.NUMPY))
    return value


def _of_sequence(frame: Frame, value: Val, element: Element | None) -> Array:
    leaves: list[tuple[tuple[int, ...], Val]] = []
    fields = element and element.dtype.names

    def measure(part: Val, index: tuple[int, ...]) -> list[Value]:
        if isinstance(part, Range) or captured.is_list(part):
            part = as_array(frame, part)
        elif storage.is_list(part) and not is_sequence(frame, part):
            part = _of_list(frame, part, element)
        if not is_sequence(frame, part) or (element and is_record(frame, part, element.dtype)):
            leaves.append((index, part))
            return part.shape if isinstance(part, Shaped) else []
        inner = iteration.items(frame, part)
        if fields and isinstance(part, Tuple) and inner and isinstance(inner[0], Number):
            raise frame.error(
                f"{part.describe()} is not a record of this type",
                f"Give a value for each of the fields {', '.join(fields)}.",
            )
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


def _of_list(frame: Frame, xs: Handle, element: Element | None) -> Array:
    """Make an array of a list that is not held. If it is empty, so is each axis not known."""
    size, samples = storage.length(frame, xs), []
    with frame.arm([]):
        samples.append(as_array(frame, storage.sample(frame, xs), element))
    if not samples:  # no such item can be converted
        with frame.arm([]):
            samples.append(as_array(frame, number(0.0), element))
    (sample,) = samples
    element = element or sample.element
    known = [n if isinstance(n, Const) else i64(0) for n in sample.shape]

    def row(at: Value) -> Shaped:
        return as_array(frame, storage.get(frame, xs, at), element)

    inner = known
    if known != sample.shape:
        sides = (lambda: tuples.integers(row(i64(0)).shape)), (lambda: tuples.integers(known))
        found = merging.branch(frame, frame.emit(ops.LT, i64(0), size), *sides)
        inner = [extent.ir for extent in found.parts]
    result = allocation.allocate(frame, [size, *inner], element)

    def store(index: list[Value]) -> None:
        target = views.row(frame, result, index[0])
        if not inner:
            elements.write(frame, target, storage.get(frame, xs, index[0]))
            return
        source = row(index[0])
        fits = broadcasting.same(frame, inner, source.shape)
        broadcasting.check(frame, fits, "ValueError", _RAGGED, inner, source.shape)
        assignment.fill(frame, target, source)

    lazy.for_each(frame, [size], store)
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
