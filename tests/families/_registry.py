"""What a case is, and the decorators that register one."""

import contextvars
import inspect
import re
import zlib
from collections.abc import Callable
from dataclasses import astuple, dataclass, is_dataclass

import numpy as np

from tests.families._teams import WARP
from tests.harness import oracle
from tests.harness.data import Data, N


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    function: Callable[..., None]
    shape: int | tuple[int, ...]
    options: dict
    make: Callable[[Data], tuple]
    # How far a float may be from plain Python's: more than zero only for library functions.
    ulps: int
    # Whether the kernel does, on purpose, something that earns a KernelWarning.
    warns: bool
    # Where threads cooperate: a function that does the whole launch's work with NumPy.
    model: Callable[..., None] | None

    def arguments(self):
        """New arguments, equal on every call."""
        return self.make(Data(zlib.crc32(self.name.encode())))

    def refusal(self, traits):
        """A pattern for the `CompileError` that a device with these traits must give, or None."""
        found, source = set(_scalar_types(self.arguments())), inspect.getsource(self.function)
        names_doubles = re.search(r"lw\.(f64|c128)", source[source.index("def ") :])
        if not traits.doubles and (found & {"f8", "c16"} or names_doubles):
            return "doubles"
        if not traits.wide_atomics and self.family == "atomics" and found & {"i8", "u8", "f8"}:
            return "no atomics on"
        return None

    def expected(self, warp_size=32):
        """The arguments as the launch must leave them."""
        arguments = self.arguments()
        if self.model is None:
            oracle.run(self.function, self.shape, *arguments)
        else:
            with np.errstate(all="ignore"):
                context = contextvars.copy_context()
                context.run(WARP.set, warp_size)
                context.run(self.model, *arguments)
        return arguments


def _scalar_types(value):
    """The code, such as "f8", of each NumPy type in an argument."""
    if isinstance(value, np.ndarray | np.generic):
        yield from _scalar_types(value.dtype)
    elif isinstance(value, np.dtype):
        value = value.base
        yield from (
            _scalar_types([value[n] for n in value.names]) if value.names else [value.str[1:]]
        )
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _scalar_types(item)
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _scalar_types(astuple(value))


CASES: list[Case] = []


def case(make, shape=N, *, variant="", ulps=0, warns=False, model=None, **options):
    """Register a kernel, with `make(data)` to build its arguments."""

    def register(function):
        family = function.__module__.rpartition(".")[2].rstrip("_")
        name = "-".join(filter(None, (family, function.__name__, variant)))
        assert all(name != other.name for other in CASES), f"two cases are called {name}"
        settings = {"math": "exact", **options}
        CASES.append(Case(name, family, function, shape, settings, make, ulps, warns, model))
        return function

    return register


def for_types(types, make, shape=N, **settings):
    """Register a kernel once for each type, or tuple of types, with `make(data, *types)`."""

    def register(function):
        for chosen in types:
            chosen = chosen if isinstance(chosen, tuple) else (chosen,)
            variant = "-".join(np.dtype(cls).name for cls in chosen)
            bound = lambda data, chosen=chosen: make(data, *chosen)  # noqa: E731
            case(bound, shape, variant=variant, **settings)(function)
        return function

    return register
