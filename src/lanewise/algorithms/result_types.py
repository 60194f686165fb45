"""Finds the element type that holds a function's results.

A call on the host cannot tell: `x if x > 0 else 0` gives an `int` there for some items, and always
`x`'s type in compiled code. So a kernel reports the types that it sees.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise.algorithms import arguments, elements, layout
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import DType
from lanewise.algorithms.operators import Function
from lanewise.devices import registry
from lanewise.interpreter.elements import StructuredItem
from lanewise.language import structs
from lanewise.language.scalars import NUMPY_SCALARS, PYTHON_SCALARS, scalar_name
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.threads import index
from lanewise.launch.kernel import kernel

_TYPES = (*NUMPY_SCALARS.values(), np.longlong, np.ulonglong, bool, *PYTHON_SCALARS.values())
_SINGLES: dict[DType, DType] = {np.dtype("f8"): np.dtype("f4"), np.dtype("c16"): np.dtype("c8")}
# The most numbers and structs that a result may hold in its tuples.
MAX_LEAVES = 64


def _is_tuple(value: Any) -> bool:
    """Whether a value is a tuple, and not the python device's item of a structured array."""
    return isinstance(value, tuple) and not isinstance(value, StructuredItem)


def _note(value: Any, seen: Any, leaf: int) -> int:
    if _is_tuple(value):
        for item in value:
            leaf = _note(item, seen, leaf)
        return leaf
    if leaf >= MAX_LEAVES:
        raise TypeError("map returns too long a tuple; return a struct with an lw.Fixed field")
    for number, cls in enumerate(_TYPES):
        if type(value) is cls:
            seen[leaf, number] = True
    return leaf + 1


@kernel
def _note_types(items: Any, function: Function, seen: Any, is_number: Any) -> None:
    value = function(items[index()])
    _note(value, seen, 0)
    is_number[0] = not _is_tuple(value)


def mapped_dtype(what: str, function: Function, a: Any) -> DType:
    """Find the type of `function(item)`, for an array that is not empty."""
    device = arguments.gpu_for(what, a) or registry.in_use.get() or registry.default_device()
    items = a.reshape(-1) if device.kind == "python" else layout.first_item(a)
    seen, is_number = np.zeros((MAX_LEAVES, len(_TYPES)), bool), np.zeros(1, bool)
    _note_types[len(items)](items, function, seen, is_number)
    doubles = device._target is None or device._target.doubles
    leaves = (_promoted(row, doubles) for row in seen)
    if is_number[0] and seen[0].any():
        return _dtype(what, None, leaves)
    with np.errstate(all="ignore"):  # only the host can name the classes in a result
        return _dtype(what, function(elements.first(items)), leaves)


def _promoted(seen: NDArray, doubles: bool) -> DType | None:
    examples = [_TYPES[number](0) for number in np.flatnonzero(seen)]
    if not examples:
        return None
    found = np.result_type(*examples)
    return found if doubles else _SINGLES.get(found, found)


def _dtype(what: str, value: Any, leaves: Iterator[DType | None]) -> DType:
    """Find the type that holds `value`. `leaves` has the kernel's type for each part of a tuple."""
    cls, names = type(value), structs.field_names(type(value))
    if isinstance(value, tuple):
        labels = names or [f"f{k}" for k in range(len(value))]
        parts = zip(labels, value, strict=True)
        return _struct(cls, [(label, _dtype(what, part, leaves)) for label, part in parts])
    if (found := next(leaves, None)) is not None:
        return found
    if isinstance(value, np.void):
        return np.dtype((np.void, value.dtype))
    if names is None and scalar_name(cls) is None and not hasattr(cls, "__members__"):
        raise TypeError(f"{what} must return a number, a tuple or a struct, not {cls.__name__}")
    if names is None or not getattr(cls, "__parameters__", ()):
        return structs.dtype(cls)
    return _struct(cls, [(name, _dtype(what, getattr(value, name), iter(()))) for name in names])


def _struct(cls: type, fields: list[tuple[str, DType]]) -> DType:
    return np.dtype(fields, align=True, metadata=structs.metadata_for(cls))
