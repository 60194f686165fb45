"""Numba's lists and dictionaries, whose items have one type, and its sets."""

import json
from typing import Any

import numpy as np

from lanewise.frontend import calls, captures, comprehensions
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, lists, storage
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.numba_callees import scalars, sets
from lanewise.frontend.values import NONE, Composite, Handle, Slice, Static, Tuple, Val, is_class
from lanewise.language.scalars import NUMPY_SCALARS, scalar_name

intrinsic(sets.Set)(lambda frame, *args: instances.construct(frame, Static(sets.Set), args, {}))


class _ArrayType(Composite):
    def describe(self) -> str:
        return "one of Numba's array types"


def array_type(element: Static, key: Val) -> Val | None:
    """`numba.int32[::1]` and its like. None for any other subscript."""
    axes = key.parts if isinstance(key, Tuple) else [key]
    is_scalar = scalar_name(element.obj) in NUMPY_SCALARS
    return _ArrayType(()) if is_scalar and all(isinstance(axis, Slice) for axis in axes) else None


def unified(frame: Frame, value: Val) -> Val:
    """Convert the numbers of a list that has just been written out to their common type."""
    items = storage.held(frame, value)
    if items and (given := scalars.dtypes_of(items)) and storage.is_list(value):
        common = np.result_type(*given)
        storage.hold(frame, value, [scalars.cast(frame, item, common) for item in items])
    return value


def typed_list(frame: Frame, _: Val, items: Val | None = None, /) -> Val:
    """`numba.typed.List(items)`"""
    made = storage.make(frame, ()) if items is None else comprehensions.as_list(frame, items)
    sample = storage.numbers_sample(frame, made)
    return made if sample is None else lists.of_type(frame, sample, made)


def empty_list(frame: Frame, _: Val, cls: Val, /, item_type: Val, allocated: Val = NONE) -> Val:
    """`numba.typed.List.empty_list(item_type)`"""
    return _list_of(frame, item_type)


def empty_dict(
    frame: Frame, _: Val, cls: Val, /, key_type: Val, value_type: Val, n_keys: Val = NONE
) -> Val:
    """`numba.typed.Dict.empty(key_type, value_type)`"""
    made = calls.call(frame, Static(dict), [])
    assert isinstance(made, Handle)
    instances.set_attribute(frame, made, "_keys", _list_of(frame, key_type))
    instances.set_attribute(frame, made, "_values", _list_of(frame, value_type))
    return made


def _list_of(frame: Frame, item_type: Val) -> Val:
    """Make an empty list. One of anything but numbers, or tuples of them, is a plain one."""
    if isinstance(item_type, _ArrayType):
        return storage.make(frame, ())
    if isinstance(item_type, Static) and calls.is_numbas(item_type.obj) and not is_class(item_type):
        declared = json.loads(captures.ask(frame, "numba type", item_type))
    else:
        declared = casts.element_type(frame, item_type).dtype.name
    sample = _sample(frame, declared)
    return storage.make(frame, ()) if sample is None else storage.declared(frame, sample)


def _sample(frame: Frame, declared: Any) -> Val | None:
    match declared:
        case str() if declared != "none":
            return captures.constant(frame, np.dtype(declared).type(0))
        case {"items": items}:
            parts = [part for item in items if (part := _sample(frame, item))]
            return Tuple(parts) if len(parts) == len(items) else None
    return None
