"""What vectors and matrices share: one element type, and arithmetic component by component."""

import operator
from collections.abc import Callable
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from lanewise.language.scalars import scalar_name
from lanewise.language.semantics import LIBRARY as __lw_semantics__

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
    """Whether it is a number. A host array's vector is an `np.generic`, but is no number."""
    return isinstance(value, SCALARS) and not isinstance(value, np.void)


def promote(*values: Any) -> tuple[Any, ...]:
    """Convert values to the type that their sum would have, so Python's numbers stay weak."""
    zero = type(values[0])(0)  # a sum of the values themselves could overflow
    for value in values:
        if not is_scalar(value):
            raise TypeError("a vector or a matrix needs one number for each of its components")
        zero = zero + type(value)(0)
    return tuple(type(zero)(value) for value in values)


def _floating(operation: Operation, a: Any, b: Any) -> Any:
    """Divide, giving infinity or NaN where Python's floats would raise on a zero divisor."""
    if type(a) in (int, float) and type(b) in (int, float) and float in (type(a), type(b)):
        return float(operation(np.float64(a), np.float64(b)))
    return operation(a, b)


def quotient(a: Any, b: Any) -> Any:
    return _floating(operator.truediv, a, b)


def _floor_quotient(a: Any, b: Any) -> Any:
    return _floating(operator.floordiv, a, b)


def _remainder(a: Any, b: Any) -> Any:
    return _floating(operator.mod, a, b)


class Typed(GenericAlias):
    """A class with its element type, such as `lw.vec3[lw.f64]`. A call converts the components."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from lanewise.library import conversions

        cls: Any = self.__origin__
        (element,) = self.__args__
        keywords = {name: conversions.argument(value, element) for name, value in kwargs.items()}
        made = cls(*(conversions.argument(value, element) for value in args), **keywords)
        return conversions.result(made, element)


class Componentwise:
    """Operators between two values of one class, or between one and a scalar."""

    __lw_default_element__ = np.float32

    if not TYPE_CHECKING:

        def __class_getitem__(cls, item):
            alias = super().__class_getitem__(item)
            is_typed = len(alias.__args__) == 1 and scalar_name(alias.__args__[0])
            return Typed(cls, alias.__args__) if is_typed else alias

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
        return self._combine(quotient, other)

    def __floordiv__(self, other: Self | Scalar) -> Self:
        return self._combine(_floor_quotient, other)

    def __mod__(self, other: Self | Scalar) -> Self:
        return self._combine(_remainder, other)

    def __radd__(self, other: Scalar) -> Self:
        return self._combine(operator.add, other)

    def __rsub__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: theirs - mine, other)

    def __rmul__(self, other: Scalar) -> Self:
        return self._combine(operator.mul, other)

    def __rtruediv__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: quotient(theirs, mine), other)

    def __rfloordiv__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: _floor_quotient(theirs, mine), other)

    def __rmod__(self, other: Scalar) -> Self:
        return self._combine(lambda mine, theirs: _remainder(theirs, mine), other)
