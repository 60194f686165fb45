"""What a case is, and the decorators that register one."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests import oracle
from tests.data import Data, N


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

    def expected(self):
        """The arguments as the launch must leave them."""
        arguments = self.arguments()
        if self.model is None:
            oracle.run(self.function, self.shape, *arguments)
        else:
            with np.errstate(all="ignore"):
                self.model(*arguments)
        return arguments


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
