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
Items: TypeAlias = tuple[Any, ...] | list[Any] | np.ndarray[Any, Any]
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Operation: TypeAlias = Callable[[Any, Any], Any]

SCALARS = (int, float, complex, np.generic)
# By the ufunc that NumPy calls for an operator, the method that the right operand has for it.
_REFLECTED: dict[Any, str] = {
    **{np.add: "radd", np.subtract: "rsub", np.multiply: "rmul", np.divide: "rtruediv"},
    **{np.floor_divide: "rfloordiv", np.remainder: "rmod", np.power: "rpow", np.matmul: "rmatmul"},
    **{np.bitwise_and: "rand", np.bitwise_or: "ror", np.bitwise_xor: "rxor"},
    **{np.left_shift: "rlshift", np.right_shift: "rrshift"},
    **{np.less: "gt", np.less_equal: "ge", np.greater: "lt", np.greater_equal: "le"},
    **{np.equal: "eq", np.not_equal: "ne"},
}


def is_scalar(value: object) -> bool:
    """Whether it is a number. A host array's vector is an `np.generic`, but is no number."""
    return isinstance(value, SCALARS) and not isinstance(value, np.void)


def is_display(value: object) -> bool:
    """Whether it is a plain tuple or list. A subclass may have operators of its own."""
    return isinstance(value, tuple | list) and type(value) in (tuple, list)


def promote(*values: Any) -> tuple[Any, ...]:
    """Convert values to the type that their sum would have, so Python's numbers stay weak."""
    zero = type(values[0])(0)  # a sum of the values themselves could overflow
    for value in values:
        if not is_scalar(value):
            raise TypeError("a vector or a matrix needs one number for each of its components")
        zero = zero + type(value)(0)
    return tuple(type(zero)(value) for value in values)


def _floating(operation: Operation, a: Any, b: Any) -> Any:
    """Give infinity or NaN where Python's floats would raise, or turn complex."""
    if type(a) in (int, float) and type(b) in (int, float) and float in (type(a), type(b)):
        return float(operation(np.float64(a), np.float64(b)))
    return operation(a, b)


def quotient(a: Any, b: Any) -> Any:
    return _floating(operator.truediv, a, b)


def _floor_quotient(a: Any, b: Any) -> Any:
    return _floating(operator.floordiv, a, b)


def _remainder(a: Any, b: Any) -> Any:
    return _floating(operator.mod, a, b)


def _power(a: Any, b: Any) -> Any:
    return _floating(operator.pow, a, b)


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
    """Operators by component, with another of the class, a scalar, a tuple or an array."""

    __lw_default_element__ = np.float32
    # There is no `ndim`, by which functions such as `np.flip` would take it for an array.
    shape: tuple[int, ...]
    size: int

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

    def _like(self, other: Any) -> Any:
        """Convert an array, a tuple or a list to this class. Anything else is kept."""
        cls: Any = type(self)
        return cls(other) if is_display(other) or isinstance(other, np.ndarray) else other

    def _combine_items(self, operation: Operation, other: Any) -> Any:
        """Go on where `other` is not of this class. An array is left to `__array_ufunc__`."""
        return self._combine(operation, self._like(other)) if is_display(other) else NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if any(
            isinstance(x, Componentwise) for x in (*options.get("out", ()), options.get("where"))
        ):
            return NotImplemented
        if method != "__call__":
            arrays = (vector_ufuncs.as_operand(x, *operands) for x in operands)
            return getattr(ufunc, method)(*arrays, **options)
        left = operands[0]
        if isinstance(left, np.ndarray | np.generic) and not options:
            # NumPy makes an array of a scalar that it compares.
            given = left[()] if left.ndim == 0 and isinstance(left, np.ndarray) else left
            reflected = getattr(self, f"__{_REFLECTED.get(ufunc)}__", None)
            if reflected and (result := reflected(given)) is not NotImplemented:
                return result
        return vector_ufuncs.apply(ufunc, *operands, **options)

    def _require(self, operation: Operation, other: Any) -> Self:
        result = self._combine(operation, self._like(other))
        if result is NotImplemented:
            raise TypeError("the argument must be a number, or a vector or matrix of the same size")
        return result

    def __neg__(self) -> Self:
        return self._map(operator.neg)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return self._map(abs)

    def __invert__(self) -> Self:
        return self._map(operator.invert)

    def __add__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.add, other)

    def __sub__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.sub, other)

    def __mul__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.mul, other)

    def __truediv__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(quotient, other)

    def __floordiv__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(_floor_quotient, other)

    def __mod__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(_remainder, other)

    def __pow__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(_power, other)

    def __and__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.and_, other)

    def __or__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.or_, other)

    def __xor__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.xor, other)

    def __lshift__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.lshift, other)

    def __rshift__(self, other: Self | Scalar | Items) -> Self:
        return self._combine(operator.rshift, other)

    def __divmod__(self, other: Self | Scalar | Items) -> tuple[Self, Self]:
        return self // other, self % other

    def __radd__(self, other: Scalar | Items) -> Self:
        return self._combine(operator.add, other)

    def __rsub__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: theirs - mine, other)

    def __rmul__(self, other: Scalar | Items) -> Self:
        return self._combine(operator.mul, other)

    def __rtruediv__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: quotient(theirs, mine), other)

    def __rfloordiv__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: _floor_quotient(theirs, mine), other)

    def __rmod__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: _remainder(theirs, mine), other)

    def __rdivmod__(self, other: Scalar | Items) -> tuple[Any, Any]:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __rpow__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: _power(theirs, mine), other)

    def __rand__(self, other: Scalar | Items) -> Self:
        return self._combine(operator.and_, other)

    def __ror__(self, other: Scalar | Items) -> Self:
        return self._combine(operator.or_, other)

    def __rxor__(self, other: Scalar | Items) -> Self:
        return self._combine(operator.xor, other)

    def __rlshift__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: theirs << mine, other)

    def __rrshift__(self, other: Scalar | Items) -> Self:
        return self._combine(lambda mine, theirs: theirs >> mine, other)

    def _compare(self, ufunc: Any, other: Any) -> Any:
        is_known = isinstance(other, Componentwise | np.ndarray) or is_scalar(other)
        return ufunc(self, other) if is_known or is_display(other) else NotImplemented

    def __lt__(self, other: Self | Scalar | Items) -> Mask:
        mask: Mask = self._compare(np.less, other)
        return mask

    def __le__(self, other: Self | Scalar | Items) -> Mask:
        mask: Mask = self._compare(np.less_equal, other)
        return mask

    def __gt__(self, other: Self | Scalar | Items) -> Mask:
        mask: Mask = self._compare(np.greater, other)
        return mask

    def __ge__(self, other: Self | Scalar | Items) -> Mask:
        mask: Mask = self._compare(np.greater_equal, other)
        return mask

    def copy(self) -> Self:
        """The value itself, which cannot change."""
        return self

    def sum(self, *args: Any, **options: Any) -> Any:
        """The sum of the components, as for an array."""
        return np.asarray(self).sum(*args, **options)

    def prod(self, *args: Any, **options: Any) -> Any:
        """The product of the components, as for an array."""
        return np.asarray(self).prod(*args, **options)

    def mean(self, *args: Any, **options: Any) -> Any:
        """The mean of the components, as for an array."""
        return np.asarray(self).mean(*args, **options)

    def argmin(self, *args: Any, **options: Any) -> Any:
        """Where the smallest component is, as for an array."""
        return np.asarray(self).argmin(*args, **options)

    def argmax(self, *args: Any, **options: Any) -> Any:
        """Where the largest component is, as for an array."""
        return np.asarray(self).argmax(*args, **options)

    def any(self, *args: Any, **options: Any) -> Any:
        """Whether any component is not zero, as for an array."""
        return np.asarray(self).any(*args, **options)

    def all(self, *args: Any, **options: Any) -> Any:
        """Whether no component is zero, as for an array."""
        return np.asarray(self).all(*args, **options)

    # These take no `out`, so `np.clip` and `np.round` pass them over, and give an array.
    def clip(self, min: Any = None, max: Any = None) -> Any:
        """Each component, kept between two bounds as by `np.clip`."""
        return vector_ufuncs.on_components(np.clip, self, min, max)

    def round(self, decimals: int = 0) -> Any:
        """Each component, rounded as by `np.round`."""
        return self._map(lambda part: np.round(part, decimals))


# Last, because it works on the class above.
from lanewise.library import vector_ufuncs  # noqa: E402
