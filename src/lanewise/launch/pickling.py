"""How a kernel is pickled: by name if another process can import it, and otherwise whole."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from lanewise.capture.descriptions import code_digest
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.language.references import named
from lanewise.launch.kernel import Kernel, _restore


def _function_of(origin: Any) -> Any:
    return origin._function if isinstance(origin, Kernel) else origin


def _origin(kernel: Kernel[Any]) -> Any:
    """What the function's name leads to: the function, or a kernel of it. Else None."""
    found = named(kernel._function.__module__, kernel._function.__qualname__)
    return found if _function_of(found) is kernel._function else None


def is_importable(kernel: Kernel[Any]) -> bool:
    cloudpickle = sys.modules.get("cloudpickle")
    copied = ("__main__", *(cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()))
    module = f"{kernel._function.__module__}."
    return _origin(kernel) is not None and not module.startswith(tuple(f"{m}." for m in copied))


class _Scope(dict[str, Any]):
    """Takes in each global that is looked up through it."""

    def __init__(self, known: Mapping[str, Any], namespace: dict[str, Any]) -> None:
        super().__init__(known)
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.namespace[name])


def by_value(kernel: Kernel[Any]) -> tuple[Any, ...]:
    """A function takes along the globals that its code reads. This adds its annotations'."""
    scope = _Scope(kernel._scope, getattr(inspect.unwrap(kernel._function), "__globals__", {}))
    Parameters(kernel._function, scope)
    return _restore, (kernel._function, kernel._options, dict(scope))


def reduction(kernel: Kernel[Any], *, copying: bool) -> str | tuple[Any, ...]:
    """`copying` says that the pickler copies the functions of `__main__`, as cloudpickle does.

    The standard one names them, and a child of `multiprocessing` expects its own globals. So there
    a kernel of `__main__` has its name too, and its copy serves only where the name means nothing.
    """
    function, origin = kernel._function, _origin(kernel)
    if not is_importable(kernel):
        if copying or origin is None:
            return _unpack, (_pack(kernel),)
        with suppress(Exception):  # it reads something that cannot be copied, and the name must do
            name = (function.__module__, function.__qualname__, code_digest(function.__code__))
            options = None if origin is kernel else (kernel._options, kernel._scope)
            return _find_or_unpack, (*name, options, _pack(kernel))
    if origin is kernel:
        return function.__qualname__
    return _restore, (origin, kernel._options, kernel._scope)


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


def _unpack(parcel: bytes) -> Any:
    from lanewise.launch import pickled_kernels

    return pickled_kernels.unpack(parcel)


def _find_or_unpack(
    module: str,
    name: str,
    digest: str,
    options: tuple[Options, Mapping[str, Any]] | None,
    parcel: bytes,
) -> Any:
    origin = named(module, name)
    function = _function_of(origin)
    if not isinstance(function, FunctionType) or code_digest(function.__code__) != digest:
        return _unpack(parcel)
    return _restore(origin, *options) if options else origin
