"""Sends a call of a NumPy function, or of an array's method, to what implements it."""

import functools
import inspect
import operator
from collections.abc import Hashable, Mapping, Sequence
from types import BuiltinMethodType
from typing import Any

import numpy as np

from lanewise.capture.ownership import is_users
from lanewise.frontend import calls
from lanewise.frontend.arrays import (
    advice,
    arguments,
    compile_time,
    literals,
    meanings,
    ufuncs,
    vectors,
)
from lanewise.frontend.arrays.arguments import Callee
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts, registry
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import Static, Tuple, Val
from lanewise.library import arrays as table
from lanewise.library.arrays.primitives import COMPILE_TIME

# Python's functions that use an expression at once, so that it needs no memory.
_FUSED = (abs, len, sum, min, max, any, all, pow, isinstance)


@functools.cache
def _names() -> dict[Any, str]:
    """By NumPy's function, its name in the table. An older release lacks a few."""
    present = (name for name in table.FUNCTIONS if hasattr(np, name.partition(".")[0]))
    return {operator.attrgetter(name)(np): name for name in present}


def call(frame: Frame, callee: Any, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val | None:
    """Translate a call that works on whole arrays. None for any other."""
    is_hashable = isinstance(callee, Hashable)
    if is_users(type(callee)) or not is_hashable:
        return None
    if callee in COMPILE_TIME:
        return compile_time.call(frame, callee, args, kwargs)
    if isinstance(callee, BuiltinMethodType) and isinstance(ufunc := callee.__self__, np.ufunc):
        if callee.__name__ not in table.UFUNC_METHODS or not registry.knows(ufunc):
            return None
        own = Callee(advice.spelt(callee), callee, table.ufunc_method(callee.__name__), 1)
        return _enter(frame, own, [Static(ufunc), *args], kwargs)
    if (result := vectors.call(frame, callee, args, kwargs)) is not None:
        return result
    name = _names().get(callee)
    if name is None and not isinstance(callee, np.ufunc):
        return None
    has_arrays = any(literals.is_array_like(frame, x) for x in (*args, *kwargs.values()))
    if registry.knows(callee) and not has_arrays:
        return None
    if name is not None:
        return _enter(frame, Callee(f"np.{name}", callee, table.function(name)), args, kwargs)
    return ufuncs.call(frame, callee, args, kwargs) if registry.knows(callee) else None


def _enter(frame: Frame, callee: Callee, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    """Call kernel code of the table."""
    meanings.note(frame, f"{callee.title}()", [*args, *kwargs.values()])
    args, kwargs, out = arguments.matched(frame, callee, args, kwargs)
    if frame.definition.semantics.names_types:
        _note_dtype(frame, callee, args, kwargs)
    used_arrays = frame.unit.uses_arrays
    result = calls.call(frame, Static(callee.own), args, kwargs)
    if callee.title == "a.reshape":  # `settle_reshapes` knows if it may copy
        frame.unit.uses_arrays = used_arrays
    if out is None:
        return result
    return calls.call_library(frame, "arrays.positions", "delivered", result, out)


def _note_dtype(
    frame: Frame, callee: Callee, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> None:
    """Count a `dtype` as a type that the user named, unless it is Python's or another array's."""
    given = inspect.signature(callee.own).bind(*args, **kwargs).arguments.get("dtype")
    if isinstance(given, Static) and not any(given.obj is x for x in (None, float, complex)):
        casts.element_type(frame, given)


def takes_expressions(callee: Any, kwargs: Mapping[str, Val]) -> bool:
    """Whether an intrinsic may be given an expression in place of an array."""
    return registry.is_lazy(callee) or (not kwargs and any(callee is f for f in _FUSED))


def method(owner: Val, name: str) -> Val | None:
    """Find a method of an array, or of a NumPy scalar."""
    return (
        bound(name, _call_method, Tuple([Static(name), owner])) if name in table.METHODS else None
    )


def _call_method(frame: Frame, form: Tuple, /, *args: Val, **kwargs: Val) -> Val:
    name, owner = form.parts[0].obj, form.parts[1]
    callee = Callee(f"a.{name}", getattr(np.ndarray, name), table.method(name), 1)
    return _enter(frame, callee, [owner, *args], kwargs)


def attribute(frame: Frame, array: Val, name: str) -> Val | None:
    if name not in table.ATTRIBUTES:
        return method(array, name)
    return calls.call(frame, Static(table.attribute(name)), [array])
