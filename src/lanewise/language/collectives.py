"""The plain meaning of `reduce` and `scan`, which groups and warps share."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.associativity import ADVICE, is_not_associative
from lanewise.language.scalars import scalar_family, scalar_name
from lanewise.language.structs import default_element
from lanewise.language.threads import _member

Operation = Callable[[Any, Any], Any]


def reduce(scope: str, x: Any, op: Operation) -> Any:
    name = f"lw.{scope}.reduce()"

    def total(values: dict[int, Any]) -> Any:
        _check_associative(name, op, x)
        return functools.reduce(op, values.values())

    return _member(name).meet(scope, name, _plain(x), total)


def scan(scope: str, x: Any, op: Operation, exclusive: bool, initial: Any) -> Any:
    name = f"lw.{scope}.scan()"
    member = _member(name)
    x = _plain(x)

    def prefixes(values: dict[int, Any]) -> dict[int, Any]:
        _check_associative(name, op, x)
        items = list(values.values())
        totals = list(itertools.accumulate(items[:-1] if exclusive else items, op))
        if exclusive:
            totals.insert(0, _first_prefix(name, op, x) if initial is None else None)
        return dict(zip(values, totals, strict=True))

    place = member.number if scope == "group" else member.number % member.warp_size
    prefix = member.meet(scope, name, x, prefixes)[place]
    if initial is None:
        return prefix
    if isinstance(x, np.number) and type(initial) in (int, float):
        initial = np.result_type(x, initial).type(initial)
    return initial if prefix is None else op(_plain(initial), prefix)


def _check_associative(name: str, op: Operation, x: Any) -> None:
    if (default_element(type(x)) or scalar_name(type(x))) and is_not_associative(op):
        raise ValueError(f"the operator of {name} is not associative. {ADVICE}")


def _plain(x: Any) -> Any:
    """Make a NumPy bool Python's, so that bools add up as counts, as they do in a kernel."""
    return bool(x) if isinstance(x, np.bool_) else x


def identity(name: str | None, cls: Any) -> Any:
    """Return the number that a built-in operation on scalars of `cls` starts from, or None."""
    family = scalar_family(scalar_name(cls) or "?")
    identities: dict[str | None, Any] = {"add": 0, "mul": 1} if family in "bifc" else {}
    if family == "b":
        identities |= {"min": True, "max": False, "and": True, "or": False, "xor": False}
    elif family == "i":
        limits = np.iinfo(np.int64 if cls is int else cls)
        ones = -1 if limits.min else limits.max
        identities |= {"min": limits.max, "max": limits.min, "and": ones, "or": 0, "xor": 0}
    elif family == "f":
        identities |= {"min": math.inf, "max": -math.inf}
    return identities.get(name)


def _first_prefix(name: str, op: Operation, x: Any) -> Any:
    if (first := identity(_recognise(op), type(x))) is None:
        raise TypeError(
            f"an exclusive {name} needs initial=..., the first thread's result: only add, mul, "
            "min, max, and, or and xor on scalars have a known identity"
        )
    return first if isinstance(x, bool) else type(x)(first)


class _Operand:
    """Stands for a number, and answers an operator between two operands with its name."""

    def __init__(self, order: int) -> None:
        self.order = order

    def _named(self, other: "_Operand", name: str) -> tuple[str] | None:
        return (name,) if self.order != other.order else None

    __add__ = functools.partialmethod(_named, name="add")
    __mul__ = functools.partialmethod(_named, name="mul")
    __and__ = functools.partialmethod(_named, name="and")
    __or__ = functools.partialmethod(_named, name="or")
    __xor__ = functools.partialmethod(_named, name="xor")

    def __lt__(self, other: "_Operand") -> bool:
        return self.order < other.order

    def __le__(self, other: "_Operand") -> bool:
        return self.order <= other.order

    def __bool__(self) -> bool:
        raise TypeError("an operand has no truth value")


def _recognise(op: Operation) -> str | None:
    """Name the built-in operation that `op` is, however it is spelled, or return None."""
    low, high = _Operand(0), _Operand(1)
    try:
        one, other = op(low, high), op(high, low)
    except (TypeError, AttributeError, ValueError):
        return None
    if one is other and isinstance(one, _Operand):
        return "min" if one is low else "max"
    if type(one) is tuple and len(one) == 1 and one == other:
        return str(one[0])
    return None
