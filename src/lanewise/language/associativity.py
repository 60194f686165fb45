"""Finds operators that are provably not associative, by applying them to symbolic operands.

A parallel reduction regroups its operands, so with such an operator it has no one right answer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

ADVICE = (
    "Its operands are combined as a tree, so op(op(a, b), c) must equal op(a, op(b, c)). Rewrite "
    "it, as a - b - c is a - (b + c), or work out each item's term first, or loop over the items "
    "in one thread."
)

# Those that cannot be applied to symbolic operands.
_FUNCTIONS = (
    *(math.atan2, math.fmod, math.ldexp, math.log, math.nextafter, math.pow, math.remainder),
    *(np.arctan2, np.float_power, np.fmod, np.heaviside, np.ldexp, np.nextafter),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
)
_NUMBERS = (int, float, np.integer, np.floating)


class Unknown(Exception):
    """The operator does something that the symbolic operands cannot follow."""


class Symbolic:
    """A stand-in for a number, on which an operator cannot branch."""

    def __bool__(self) -> bool:
        raise Unknown


class NonAssociative(Symbolic):
    """The result of an operation that is not associative, such as `a / b`."""


class NonLinear(Symbolic):
    """A square or a test of one operand alone. A fold may add that to the other; a tree may not."""

    def __init__(self, operand: "Affine") -> None:
        if operand.terms[:2] not in ((1, 0), (0, 1)):
            raise Unknown
        self.other = operand.terms[1::-1]

    def __add__(self, other: Any) -> NonAssociative:
        if Affine.of(other).terms[:2] != self.other:
            raise Unknown
        return NonAssociative()


class Affine(Symbolic):
    """`left * a + right * b + constant`, for the operands `a` and `b`."""

    def __init__(self, left: float, right: float, constant: float = 0) -> None:
        self.terms = left, right, constant

    @staticmethod
    def of(value: Any) -> "Affine":
        if isinstance(value, _NUMBERS):
            return Affine(0, 0, value.item() if isinstance(value, np.generic) else value)
        if not isinstance(value, Affine):
            raise Unknown
        return value

    def __add__(self, other: Any) -> Any:
        if isinstance(other, NonLinear):
            return other + self
        return Affine(*(p + q for p, q in zip(self.terms, Affine.of(other).terms, strict=True)))

    def __sub__(self, other: Any) -> Any:
        return self + -Affine.of(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + Affine.of(other)

    def __neg__(self) -> Any:
        return self * -1

    def __mul__(self, other: Any) -> Any:
        left, right, factor = Affine.of(other).terms
        if (left, right, factor) == self.terms:
            return NonLinear(self)
        if left or right:
            raise Unknown
        return Affine(*(term * factor for term in self.terms))

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other) if isinstance(other, _NUMBERS) else self._other_op(other)

    def __floordiv__(self, other: Any) -> NonAssociative:
        is_mean = isinstance(other, _NUMBERS) and other > 1 and self.terms[:2] == (1, 1)
        return NonAssociative() if is_mean else self._other_op(other)

    def __pow__(self, other: Any) -> Any:
        return self * self if isinstance(other, _NUMBERS) and other == 2 else self._other_op(other)

    def _compared(self, other: Any) -> NonLinear | NonAssociative:
        return NonLinear(self) if isinstance(other, _NUMBERS) else self._other_op(other)

    def _other_op(self, other: Any) -> NonAssociative:
        if {self.terms, Affine.of(other).terms} != {(1, 0, 0), (0, 1, 0)}:
            raise Unknown
        return NonAssociative()

    def __eq__(self, other: object) -> bool:
        raise Unknown

    __radd__, __rmul__ = __add__, __mul__
    __mod__ = __lshift__ = __rshift__ = __divmod__ = _other_op
    __lt__ = __le__ = __gt__ = __ge__ = _compared


def is_not_associative(op: Callable[[Any, Any], Any]) -> bool:
    """Whether `op` provably is not, on numbers other than bools. False if it cannot tell."""
    if any(op is known for known in _FUNCTIONS):
        return True
    try:
        result = op(Affine(1, 0), Affine(0, 1))
    except Exception:  # any function at all may be given, and it expects numbers
        return False
    if not isinstance(result, Affine):
        return isinstance(result, NonAssociative)
    left, right, constant = result.terms
    return left not in (0, 1) or right not in (0, 1) or (left != right and constant != 0)
