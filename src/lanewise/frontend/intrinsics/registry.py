"""Maps a Python function to the handler that translates its calls.

A handler takes the frame, then the call's own arguments as values, under their Python names. One
that serves several functions takes what tells them apart first, and is registered as a `partial`.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from lanewise.capture.ownership import is_own, is_users
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Partial, Static, Val
from lanewise.language.scalars import scalar_name

Handler = TypeVar("Handler", bound=Callable[..., Val])

_FAMILIES = (
    "builtins sequences tables casts bits floats complexes integers storage "
    "threads groups atomics natives arrays "
    "elements"
)
_HANDLERS: dict[Any, Callable[..., Val]] = {}
_LAZY: set[Callable[..., Val]] = set()
_OVERLOADS: dict[Any, list[tuple[Callable[[Val], bool], Callable[..., Val]]]] = {}


class _Method:
    def __init__(self, name: str, handler: Callable[..., Val]) -> None:
        self.__name__, self.handler = name, handler


_method = functools.cache(_Method)  # values are compared by identity


def bound(name: str, handler: Callable[..., Val], owner: Val) -> Val:
    """Make a method that no Python function stands for, such as an array's `reshape`."""
    return Partial([Static(_method(name, handler)), owner], ())


def intrinsic(*functions: Any, lazy: bool = False) -> Callable[[Handler], Handler]:
    """Register a handler. Only a `lazy` one is given array expressions that have no memory."""

    def register(handler: Handler) -> Handler:
        if lazy:
            _LAZY.add(handler)
        _HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def overload(function: Any, applies: Callable[[Val], bool], handler: Callable[..., Val]) -> None:
    """Give an intrinsic another handler, for calls with a positional argument that `applies`."""
    _OVERLOADS.setdefault(function, []).append((applies, handler))


def of_arity(arity: int, handler: Callable[..., Val], *first: object) -> Callable[..., Val]:
    """Make a handler of one or two positional operands, which go after the arguments `first`."""
    if arity == 1:
        return lambda frame, x, /: handler(frame, *first, x)
    return lambda frame, x, y, /: handler(frame, *first, x, y)


@functools.cache
def _load() -> None:
    for family in _FAMILIES.split():
        importlib.import_module(f"{__package__}.{family}")


def _find(function: Any) -> Callable[..., Val] | None:
    _load()
    if isinstance(function, _Method):
        return function.handler
    if function is not bool and (name := scalar_name(function)):
        return _HANDLERS[name]
    if not callable(function) or is_users(type(function)):  # it could claim to equal any function
        return None
    if isinstance(function, np.ufunc) and function not in _HANDLERS:
        from lanewise.frontend.intrinsics import special

        return special.handler(function)
    return _HANDLERS.get(function) if isinstance(function, Hashable) else None


def knows(function: Any) -> bool:
    return _find(function) is not None


def is_lazy(function: Any) -> bool:
    """Whether a function's handler takes array expressions, as that of every method does."""
    return isinstance(function, _Method) or _find(function) in _LAZY


def call(frame: Frame, function: Any, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val | None:
    """Translate a call, or return None if the function is not an intrinsic."""
    handler = _find(function)
    if handler is None:
        return None
    for applies, other in _OVERLOADS.get(function, ()):
        if any(map(applies, args)):
            handler = other
    try:
        return handler(frame, *args, **kwargs)
    except TypeError:
        try:
            inspect.signature(handler).bind(frame, *args, **kwargs)
        except TypeError as mismatch:
            raise frame.error(
                f"in a kernel, {function.__name__}() cannot be called so: {mismatch}",
                _usage(function),
            ) from None
        raise


def _usage(function: Any) -> str:
    """Say how to call one of Lanewise's own functions. Others may take more than in a kernel."""
    if not (inspect.isfunction(function) and is_own(function)):
        return ""
    names = ", ".join(inspect.signature(function).parameters)
    summary = (function.__doc__ or "").partition("\n")[0]
    return f"Write {function.__name__}({names}). {summary}".strip()
