"""What vectors and matrices share: one element type, and arithmetic component by component."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # The default lets a strict type checker accept a bare `lw.vec3`.
    Element = TypeVar("Element", default=Any)
else:
    from typing import TypeVar

    Element = TypeVar("Element")

Scalar: TypeAlias = complex | np.generic
Operation: TypeAlias = Callable[[Any, Any], Any]

SCALARS = (int, float, complex, np.generic)


def is_scalar(value: object) -> bool:
    """On the host, an element of an array of vectors is an `np.void`, and so an `np.generic`."""
    return isinstance(value, SCALARS) and not isinstance(value, np.void)


def promote(*values: Any) -> tuple[Any, ...]:
    """The values in the type that their sum would have, or as `f32` if that is `float`."""
    zero = type(values[0])(0)  # a sum of the values themselves could overflow
    for value in values:
        if not is_scalar(value):
            raise TypeError("a vector or a matrix needs one number for each of its components")
        zero = zero + type(value)(0)
    element: Any = np.float32 if type(zero) is float else type(zero)
    return tuple(element(value) for value in values)


class Componentwise:
    """Operators between two values of one class, or between one and a scalar."""

    __lw_default_element__ = np.float32

    def _map(self, function: Callable[[Any], Any]) -> Self:
        raise NotImplementedError

    def _combine(self, operation: Operation, other: Any) -> Self:
        """Apply `operation` to each pair of fields, or return `NotImplemented`."""
        raise NotImplementedError

    def _require(self, operation: Operation, other: Any) -> Self:
        result = self._combine(operation, other)
        if result is NotImplemented:
            raise TypeError("the argument must be a number, or a vector or matrix of the same size")
        return result

    def __neg__(self) -> Self:
        return self._map(operator.neg)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return self._map(abs)

    def __add__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.add, other)

    def __sub__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.sub, other)

    def __mul__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.mul, other)

    def __truediv__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.truediv, other)

    def __floordiv__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.floordiv, other)

    def __mod__(self, other: Self | Scalar) -> Self:
        return self._combine(operator.mod, other)

    def __radd__(self, other: Scalar) -> Self:
        return self._combine(operator.add, other)

    def __rsub__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: theirs - mine, other)

    def __rmul__(self, other: Scalar) -> Self:
        return self._combine(operator.mul, other)

    def __rtruediv__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: theirs / mine, other)

    def __rfloordiv__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: theirs // mine, other)

    def __rmod__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: theirs % mine, other)
