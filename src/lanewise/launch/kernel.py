"""`@lw.kernel`, and the object that it makes."""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FunctionType, MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NoReturn,
    ParamSpec,
    Protocol,
    Self,
    SupportsIndex,
    Unpack,
    overload,
)

from lanewise.capture import source_files
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.launches import BoundLaunch
from lanewise.declaration.options import Options, OptionValues
from lanewise.declaration.parameters import SECOND_SELF, takes_self
from lanewise.devices import registry
from lanewise.devices.base import Device
from lanewise.language.annotations import annotations_of, defining_scope
from lanewise.language.references import pickler_copies
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports

if TYPE_CHECKING:
    from lanewise.launch.compiled import Compiled

P = ParamSpec("P")

# Each holds its options, so without a limit no stream would ever be released.
_MAX_VARIATIONS = 64

_device_in_use = registry.in_use.get


class Kernel(Generic[P]):
    """A function that runs once for each point of a shape: `kernel[shape](*args)`."""

    __name__: str

    def __new__(cls, function: FunctionType | None = None, *_: Any) -> Self:
        is_method = function is not None and takes_self(function)
        return object.__new__(KernelMethod if is_method else cls)  # type: ignore[return-value]

    def __init__(self, function: FunctionType, options: Options, scope: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._declaration = Declaration(function, options, scope)
        # Both are by the device that `lw.use` has chosen.
        self._devices: dict[Device | None, Device] = {}
        self._launchers: dict[Device | None, Callable[..., None]] = {}
        self._variations: dict[Any, Kernel[P]] = {}

    def __getitem__(self, shape: SupportsIndex | tuple[SupportsIndex, ...]) -> Callable[P, None]:
        try:
            return MethodType(self._launchers[_device_in_use()], shape)
        except (KeyError, TypeError):
            pass
        return functools.partial(self._new_launcher(), shape)

    @with_whole_imports
    def _new_launcher(self) -> Callable[..., None]:
        with LOCK:
            from lanewise.launch.dispatch import launcher_for

            launcher = launcher_for(self._declaration, device := self._device())
            # One that LANEWISE_JIT=0 has left without a fast path is not kept: that may change.
            if device.kind == "python" or device in self._declaration.planners:
                self._launchers[_device_in_use()] = launcher
        return launcher

    def _device(self) -> Device:
        """That of the options, or else of `lw.use`, or else the default at the first launch."""
        if (in_use := _device_in_use()) not in self._devices:
            options = self._declaration.options
            named = options.stream.device if options.stream else options.device
            self._devices[in_use] = registry.device(named or in_use or registry.default_device())
        return self._devices[in_use]

    def _bind(self, shape: Any, /, *args: Any, **kwargs: Any) -> BoundLaunch:
        """The launch that `self[shape](*args, **kwargs)` would run, for `dispatch.run`."""
        arguments = self._declaration.parameters.bind(args, kwargs)
        return BoundLaunch.checked(self._declaration, shape, arguments, self._device())

    def __call__(self, *args: NoReturn, **kwargs: NoReturn) -> NoReturn:
        raise TypeError(
            f"a kernel needs a launch shape: {self.__name__}[n](...) runs n threads, and "
            f"{self.__name__}[rows, columns](...) a grid of them"
        )

    __iter__ = None  # or Python would iterate through __getitem__ for ever

    def options(self, **options: Unpack[OptionValues]) -> "Kernel[P]":
        """The same kernel with some options changed."""
        try:
            return self._variations[(*options.items(),)]
        except (KeyError, TypeError):
            pass
        own = self._declaration
        made: Kernel[P] = Kernel(own.function, own.options.changed(options), own.scope)
        with suppress(TypeError):  # a list cannot be a key
            self._variations[(*options.items(),)] = made
        for old in [*self._variations][:-_MAX_VARIATIONS]:
            self._variations.pop(old, None)
        return made

    def compile(self, *args_or_types: Any, target: str | Device = "cpu") -> "Compiled":
        """Compile without launching, for arguments or their types; by default the annotations.

        `target` is a device, or needs no hardware: "cuda:sm_90", "rocm:gfx942", "opencl", "metal",
        "spirv", "cpu", or "cpu:" and one of "baseline", "avx2", "avx512" and "neon".
        """
        with LOCK:
            from lanewise.launch.compiled import compile_for

            return compile_for(self._declaration, args_or_types, target)

    def __reduce__(self) -> str | tuple[Any, ...]:
        with LOCK:
            from lanewise.launch.pickling import reduction

        return reduction(self, copying=pickler_copies())

    def __setstate__(self, state: tuple[Mapping[str, Any], Mapping[str, Any]]) -> None:
        """Take the options, by name, and the scope. Stored pickles hold them in this form."""
        self._declaration = Declaration(self._declaration.function, Options(**state[0]), state[1])

    def __deepcopy__(self, _: object = None) -> "Kernel[P]":
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return f"<lanewise kernel {self.__name__}>"


class KernelMethod(Kernel[Concatenate[Any, P]]):
    """A kernel whose first parameter is `self`, which an instance binds as for any method."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> "BoundKernel[P]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else BoundKernel(self, instance)


class BoundKernel(Generic[P]):
    """A kernel with the instance that is its `self`: `sim.step[shape](*args)`."""

    __slots__ = ("__func__", "__self__")
    __iter__ = None

    def __init__(self, kernel: Kernel[...], instance: object) -> None:
        self.__func__, self.__self__ = kernel, instance

    def __getitem__(self, shape: SupportsIndex | tuple[SupportsIndex, ...]) -> Callable[P, None]:
        kernel, instance = self.__func__, self.__self__
        launch = kernel[shape]
        if not kernel._declaration.function.__defaults__:  # so a second `self` is one too many
            return MethodType(launch, instance)

        def launch_bound(*args: Any, **kwargs: Any) -> None:
            if args and args[0] is instance:
                _refuse_second_self(kernel, args, kwargs)
            launch(instance, *args, **kwargs)

        return launch_bound

    def __call__(self, *args: NoReturn, **kwargs: NoReturn) -> NoReturn:
        self.__func__()

    def options(self, **options: Unpack[OptionValues]) -> "BoundKernel[P]":
        """The same kernel with some options changed."""
        return BoundKernel(self.__func__.options(**options), self.__self__)

    def compile(self, *args_or_types: Any, target: str | Device = "cpu") -> "Compiled":
        """Compile without launching, as `Kernel.compile` does, for this instance."""
        with LOCK:
            from lanewise.declaration.examples import annotated

        rest = args_or_types or annotated(self.__func__._declaration.parameters, skip=1)
        return self.__func__.compile(self.__self__, *rest, target=target)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("__get__", self.__self__), (self.__func__,)

    def __repr__(self) -> str:
        return f"<lanewise kernel {self.__func__.__name__} of {self.__self__!r}>"


def _refuse_second_self(kernel: Kernel[...], args: Any, kwargs: Any) -> None:
    """Refuse `sim.step[n](sim)` if it is whole without binding, which would shift its arguments."""
    try:
        kernel._declaration.parameters.bind(args, kwargs)
    except TypeError:
        return
    raise TypeError(
        f"{kernel.__name__}: {SECOND_SELF}, or name it if it is meant for another parameter"
    )


class _Method(Protocol[P]):
    def __call__(_, /, self: Any, *args: P.args, **kwargs: P.kwargs) -> None: ...


class _Decorator(Protocol):
    @overload
    def __call__(self, function: _Method[P], /) -> KernelMethod[P]: ...
    @overload
    def __call__(self, function: Callable[P, None], /) -> Kernel[P]: ...


def _make(function: Any, options: Options) -> Kernel[Any]:
    if isinstance(function, Kernel):
        function = function._declaration.function
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"lw.kernel needs a plain Python function, not a {type(function).__name__}; "
            "options go by name, as in @lw.kernel(math='fast')"
        )
    source_files.remember(function.__code__.co_filename)
    # String annotations may name the locals of the defining function, which is gone by the launch.
    written = " ".join(text for text in annotations_of(function).values() if isinstance(text, str))
    names = set(re.findall(r"\w+", written)) if written else ()
    scope = {name: x for name, x in defining_scope(2).items() if name in names} if names else {}
    return Kernel(function, options, scope)


@overload
def kernel(function: _Method[P], /, **options: Unpack[OptionValues]) -> KernelMethod[P]: ...
@overload
def kernel(function: Callable[P, None], /, **options: Unpack[OptionValues]) -> Kernel[P]: ...
@overload
def kernel(**options: Unpack[OptionValues]) -> _Decorator: ...
def kernel(function: Any = None, /, **options: Unpack[OptionValues]) -> Any:
    """Make a function into a kernel. Use it as `@lw.kernel` or as `@lw.kernel(math="fast")`."""
    chosen = Options().changed(options) if options else Options()
    if function is None:
        return lambda function: _make(function, chosen)
    return _make(function, chosen)
