"""Sends a call of a NumPy function, or of an array's method, to what implements it."""

import functools
import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.capture.ownership import is_users
from lanewise.frontend import calls
from lanewise.frontend.arrays import compile_time, lazy, literals, ufuncs
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import registry
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import Partial, Static, Tuple, Val
from lanewise.library import arrays as table
from lanewise.library.arrays.primitives import COMPILE_TIME
from lanewise.support.diagnostics import did_you_mean

# Python's functions that use an expression at once, so that it needs no memory.
_FUSED = (abs, len, sum, min, max, any, all, pow, isinstance)


@functools.cache
def _names() -> dict[Any, str]:
    return {operator.attrgetter(name)(np): name for name in (*table.FUNCTIONS, *table.ELEMENTWISE)}


def call(frame: Frame, callee: Any, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val | None:
    """Translate a call that works on whole arrays. None for any other."""
    is_hashable = isinstance(callee, Hashable)
    if is_users(type(callee)) or not is_hashable:
        return None
    if callee in COMPILE_TIME:
        return compile_time.call(frame, callee, args, kwargs)
    name = _names().get(callee)
    if name is None and not isinstance(callee, np.ufunc):
        return None
    has_arrays = any(literals.is_array_like(frame, x) for x in (*args, *kwargs.values()))
    if registry.knows(callee) and not has_arrays:
        return None
    if name in table.FUNCTIONS:
        return calls.call(frame, Static(table.function(name)), args, kwargs)
    if name is None:
        is_ufunc = isinstance(callee, np.ufunc) and registry.knows(callee)
        return ufuncs.call(frame, callee, args, kwargs) if is_ufunc else None
    function = bound(name, _with_keywords, Tuple([Static(callee), *map(Static, kwargs)]))
    operands = [literals.operand(frame, value) for value in (*args, *kwargs.values())]
    return lazy.elementwise(frame, function, operands)


def _with_keywords(frame: Frame, form: Tuple, *items: Val) -> Val:
    function, *names = form.parts
    count = len(items) - len(names)
    keywords = {name.obj: item for name, item in zip(names, items[count:], strict=True)}
    return calls.call(frame, function, items[:count], keywords)


def takes_expressions(callee: Any, kwargs: Mapping[str, Val]) -> bool:
    """Whether an intrinsic may be given an expression in place of an array."""
    return registry.is_lazy(callee) or (not kwargs and any(callee is f for f in _FUSED))


def method(array: Val, name: str) -> Val | None:
    return Partial([Static(table.method(name)), array], ()) if name in table.METHODS else None


def nearest_method(name: str) -> str:
    return did_you_mean(name, table.METHODS, ".{}()", cutoff=0)
