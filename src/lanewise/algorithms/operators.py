"""What `reduce` and `scan` know about the operators that they can name."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.algorithms.elements import DType, family
from lanewise.language import collectives
from lanewise.language.associativity import ADVICE, is_not_associative
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.structs import default_element, element_class

Function: TypeAlias = Callable[..., Any]

# Each commutes on the families of numbers that follow its name.
_KNOWN: tuple[tuple[str, str, tuple[Function, ...]], ...] = (
    ("add", "bifc", (operator.add, np.add)),
    ("mul", "bifc", (operator.mul, np.multiply)),
    ("min", "bif", (min, np.minimum, np.fmin)),
    ("max", "bif", (max, np.maximum, np.fmax)),
    ("and", "bi", (operator.and_, np.bitwise_and)),
    ("or", "bi", (operator.or_, np.bitwise_or)),
    ("xor", "bi", (operator.xor, np.bitwise_xor)),
)
_ORDERINGS = (
    *(operator.lt, operator.le, operator.gt, operator.ge),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
)
_EQUALITIES = (operator.eq, operator.ne, np.equal, np.not_equal)


class Operator(NamedTuple):
    name: str | None  # None for a user's function, which may not commute
    function: Function
    regrouped: Function  # safe to apply to any stretch of the items
    result: DType
    working: DType  # what partial results are held in

    def identity(self) -> Any:
        """The result for no items, or None if it is not known."""
        return collectives.identity(self.name, self.result.type)

    def finish(self, total: Any) -> Any:
        """Round a total from the working type to the result's."""
        with np.errstate(over="ignore"):
            return total if self.result == self.working else self.result.type(total)


def _least_number(a: Any, b: Any) -> Any:
    return b if (b < a) | (a != a) else a


def _greatest_number(a: Any, b: Any) -> Any:
    return b if (b > a) | (a != a) else a


def check(what: str, function: Function, items: DType) -> None:
    """Refuse an operator that is known not to be associative. `what` names the argument."""
    numbers = family(items)
    if numbers == "b":  # cast back to a bool, `a - b` is xor
        is_flawed = function in _ORDERINGS
    else:
        is_vector = default_element(element_class(items))
        is_flawed = bool(numbers or is_vector) and (
            function in _EQUALITIES or is_not_associative(function)
        )
    if is_flawed:
        raise ValueError(f"{what} is not associative. {ADVICE}")


def describe(function: Function, items: DType, *, widens: bool = True) -> Operator:
    """Look an operator up. A sum of bools or integers has 64 bits if it `widens`, as in NumPy."""
    numbers = family(items) or "?"
    names = (name for name, fits, forms in _KNOWN if numbers in fits and function in forms)
    name, regrouped, result, working = next(names, None), function, items, items
    if name == "add" and numbers == "f" and items.itemsize == 2:
        working = np.dtype(np.float32)
    elif name == "add" and numbers in "bi" and widens:
        result = working = np.dtype(np.uint64 if items.kind == "u" else np.int64)
    if numbers == "f" and function in (min, max):
        # The builtins keep a NaN on the left and skip one on the right, which is not associative:
        # a stretch that began with NaN would hide its other items.
        regrouped = _least_number if function is min else _greatest_number
    return Operator(name, function, regrouped, result, working)
