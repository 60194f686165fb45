"""How a kernel is pickled: by name if another process can import it, and otherwise whole.

A pickle by name refers to nothing private, so it opens in every later release.
"""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from lanewise.capture.bytecode import code_digest
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.language.references import named
from lanewise.launch.kernel import Kernel
from lanewise.launch.kernel import kernel as make_kernel


def _function_of(origin: Any) -> Any:
    return origin._declaration.function if isinstance(origin, Kernel) else origin


def _origin(function: FunctionType) -> Any:
    """What the function's name leads to: the function, or a kernel of it. Else None."""
    found = named(function.__module__, function.__qualname__)
    return found if _function_of(found) is function else None


def is_importable(function: FunctionType) -> bool:
    """Whether another process can find the function, or a kernel of it, by its name."""
    cloudpickle = sys.modules.get("cloudpickle")
    copied = ("__main__", *(cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()))
    module = f"{function.__module__}."
    return _origin(function) is not None and not module.startswith(tuple(f"{m}." for m in copied))


class _Scope(dict[str, Any]):
    """A scope that remembers each global that is looked up through it."""

    def __init__(self, known: Mapping[str, Any], namespace: dict[str, Any]) -> None:
        super().__init__(known)
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.namespace[name])


def by_value(kernel: Declaration) -> tuple[Any, ...]:
    """Reduce a kernel to its parts, with the globals that only its annotations read."""
    scope = _Scope(kernel.scope, getattr(inspect.unwrap(kernel.function), "__globals__", {}))
    Parameters(kernel.function, scope)
    return Kernel, (kernel.function, kernel.options, dict(scope))


def reduction(kernel: Kernel[Any], *, copying: bool) -> str | tuple[Any, ...]:
    """What `Kernel.__reduce__` gives.

    `copying` says that the pickler copies the functions of `__main__`, as cloudpickle does. The
    standard one names them, and a child of `multiprocessing` expects its own globals. So there a
    kernel of `__main__` has its name too, and its copy serves only where the name means nothing.
    """
    function, own = kernel._declaration.function, kernel._declaration
    origin = _origin(function)
    if not is_importable(function):
        if copying or origin is None:
            return _unpack, (_pack(kernel),)
        with suppress(Exception):  # it reads something that cannot be copied, and the name must do
            name = (function.__module__, function.__qualname__, code_digest(function.__code__))
            options = None if origin is kernel else (own.options, own.scope)
            return _find_or_unpack, (*name, options, _pack(kernel))
    if origin is kernel:
        return function.__qualname__
    return make_kernel, (origin,), (own.options._asdict(), own.scope)


def _pack(kernel: Kernel[Any]) -> bytes:
    try:
        from lanewise.launch import pickled_kernels
    except ImportError:
        import pickle

        raise pickle.PicklingError(
            f"the kernel {kernel.__name__} cannot be imported by its name, so pickling it needs "
            "cloudpickle: pip install cloudpickle"
        ) from None
    return pickled_kernels.pack(kernel)


def _unpack(pickled: bytes) -> Any:
    from lanewise.launch import pickled_kernels

    return pickled_kernels.unpack(pickled)


def _find_or_unpack(
    module: str,
    name: str,
    digest: str,
    options: tuple[Options, Mapping[str, Any]] | None,
    pickled: bytes,
) -> Any:
    origin = named(module, name)
    function = _function_of(origin)
    if not isinstance(function, FunctionType) or code_digest(function.__code__) != digest:
        return _unpack(pickled)
    return Kernel(function, *options) if options else origin
