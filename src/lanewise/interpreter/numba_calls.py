"""Lets Numba run its own functions on the arrays behind checked views.

Its code is not traced, so only the elements that a call changes are seen, each as an update.
"""

import functools
from typing import Any

import numpy as np

from lanewise.capture import numba_classes
from lanewise.capture.ownership import package_of
from lanewise.interpreter import numpy_calls
from lanewise.interpreter.allocations import Array
from lanewise.interpreter.parts import ArrayPart

_DECORATED = ("CPUDispatcher", "DUFunc", "GUFunc", "StencilFunc", "JitClassType")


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
        return _with_instances(numpy_calls.closed(result, parts, [], []))


class _Instance:
    """Stands for an instance of a jitclass, whose methods may be given checked views."""

    _instance: Any

    def __init__(self, instance: Any) -> None:
        vars(self)["_instance"] = instance

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._instance, name)
        return Callee(found) if callable(found) else _with_instances(found)

    def __setattr__(self, name: str, value: Any) -> None:
        Callee(functools.partial(setattr, self._instance, name))(value)


@functools.cache
def _instance_class(cls: type) -> type:
    """Make a subclass of `_Instance` with the special methods of a jitclass."""

    def forwarded(name: str) -> Any:
        return lambda self, *args: Callee(getattr(self._instance, name))(*args)

    names = [name for name, value in vars(cls).items() if name.startswith("__") and callable(value)]
    return type(cls.__name__, (_Instance,), {name: forwarded(name) for name in names})


def stand_in(instance: Any) -> Any:
    """Wrap an instance of a jitclass."""
    cls: type = type(instance)
    return _instance_class(cls)(instance)


def _with_instances(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_with_instances, value))
    return stand_in(value) if numba_classes.is_instance(value) else value


def _opened(value: Any, found: list[ArrayPart]) -> Any:
    if isinstance(value, Callee):
        return value._function
    if isinstance(value, _Instance):
        return value._instance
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
