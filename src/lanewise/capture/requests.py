"""What the runtime asks the compiler for."""

from types import FunctionType
from typing import Any, NamedTuple

from lanewise.capture.paths import Path


class Parameter(NamedTuple):
    """A kernel's parameter. `cast` names the scalar type that its annotation converts to."""

    name: str
    constant: bool = False
    cast: str = ""


class Request(NamedTuple):
    """One compilation's function, arguments and options.

    `roots` holds the function, its arguments, and the dtypes of arrays annotated with structs.
    `changing` holds the captured numbers that are to be passed at run time, not compiled in.
    """

    function: FunctionType
    parameters: tuple[Parameter, ...]
    roots: dict[Path, Any]
    rank: int | None  # None leaves it to the kernel's first call of an index function, or else 1
    group: tuple[int, ...] | None
    math: str
    checks: bool
    independent: bool = False
    changing: frozenset[Path] = frozenset()
    math_given: bool = False  # by the user, so that it is not just the default
    shape: tuple[int, ...] = ()  # of the launch, if there is one
    lanes: int | None = None  # the option
    cores: int = 1  # that a launch on the CPU may use
