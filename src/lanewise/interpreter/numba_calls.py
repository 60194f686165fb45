"""Lets Numba run its own functions on the arrays behind checked views.

Its code is not traced, so only the elements that a call changes are seen, each as an update.
"""

from typing import Any

import numpy as np

from lanewise.capture.ownership import package_of
from lanewise.interpreter import numpy_calls
from lanewise.interpreter.allocations import Array
from lanewise.interpreter.parts import ArrayPart

_DECORATED = ("CPUDispatcher", "DUFunc", "GUFunc", "StencilFunc")


def is_decorated(value: object) -> bool:
    return type(value).__name__ in _DECORATED and package_of(type(value)) == "numba"


class Callee:
    """Stands for what one of Numba's decorators has made."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        frame, parts = numpy_calls.caller(), list[ArrayPart]()
        given = _opened(args, parts)
        named = {name: _opened(value, parts) for name, value in kwargs.items()}
        before = [part._array.copy() for part in parts]
        result = self._function(*given, **named)
        after = [part._array.copy() for part in parts]
        for part, old, new in zip(parts, before, after, strict=True):
            if (changed := _differing(old, new)).any():
                part._array[changed] = old[changed]
                if part._allocation.stall is None:  # shared memory may be uninitialised
                    part._read(changed, frame)
                part._write(changed, new[changed], frame)
        return numpy_calls.closed(result, parts, [], [])


def _opened(value: Any, found: list[ArrayPart]) -> Any:
    if isinstance(value, Callee):
        return value._function
    if isinstance(value, ArrayPart):
        found.append(value)
        return value._contents()
    if isinstance(value, tuple) or type(value) is list:
        items = [_opened(item, found) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return value


def _differing(a: Array, b: Array) -> Array:
    """Compare the elements' bits, so that NaN is no change and the sign of zero is one."""
    bits = np.dtype((np.void, a.itemsize))
    return np.asarray(a.view(bits) != b.view(bits))
