"""`lw.mat2`, `lw.mat3` and `lw.mat4`: small square matrices, whose fields are their rows.

A constructor takes the rows, or every component in row-major order, or one number for all of them,
or one 2-D array, tuple of rows or matrix. `*` is componentwise and `@` is the matrix product.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, TypeVar, overload

import numpy as np

from lanewise.language.semantics import VECTORS as __lw_semantics__
from lanewise.language.structs import struct
from lanewise.library.componentwise import (
    SCALARS,
    Componentwise,
    Element,
    Items,
    Operation,
    Scalar,
    is_scalar,
    promote,
    quotient,
)
from lanewise.library.vectors import Vector, vec2, vec3, vec4

Row = TypeVar("Row", bound=Vector[Any])


def _rows(vector: Any, rows: tuple[Any, ...], more: tuple[Any, ...]) -> tuple[Any, ...]:
    """Vectors of one element type, from rows or, if there are `more` arguments, from numbers."""
    n = len(rows)
    if len(more) > 0:
        if n + len(more) != n * n:
            raise TypeError("a matrix needs one number for each of its components")
        numbers = promote(*rows, *more)
        return tuple(vector(numbers[k * n : k * n + n]) for k in (0, 1, 2, 3)[:n])
    element = type(promote(*tuple(_zero(row) for row in rows))[0])
    return tuple(vector(*_converted(row, n, element)) for row in rows)


def _zero(row: Any) -> Any:
    """Zero, in the type that the sum of a row has."""
    if isinstance(row, tuple):
        return sum(type(item)(0) for item in row)
    if row is None or is_scalar(row):
        raise TypeError("a matrix needs all of its rows, or all of its components")
    return type(row[0])(0)


def _converted(row: Any, n: int, element: Any) -> tuple[Any, ...]:
    if len(row) != n:
        raise ValueError("a matrix needs rows as long as it is high")
    return tuple(element(row[k]) for k in (0, 1, 2, 3)[:n])


class Matrix(Componentwise, Generic[Row, Element]):
    """The methods that do not depend on the number of rows."""

    def __iter__(self) -> Iterator[Row]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(*(f(row) for row in self))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, Matrix) and len(other) == len(self):
            return type(self)(*(f(mine, theirs) for mine, theirs in zip(self, other, strict=True)))
        if isinstance(other, SCALARS):
            return type(self)(*(f(row, other) for row in self))
        return self._combine_items(f, other)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: tuple[SupportsIndex, SupportsIndex]) -> Element: ...
    @overload
    def __getitem__(self, index: tuple[slice, SupportsIndex | slice]) -> Any: ...
    def __getitem__(self, index: Any) -> Any:
        rows: Any = tuple(self)
        if isinstance(index, tuple):
            row, column = index
            return np.asarray(self)[index] if isinstance(row, slice) else rows[row][column]
        return rows[index]

    @overload
    def __matmul__(self, other: Self) -> Self: ...
    @overload
    def __matmul__(self, other: Row) -> Row: ...
    @overload
    def __matmul__(self, other: np.ndarray[Any, Any]) -> Any: ...
    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, type(self)):
            return self._map(other.__rmatmul__)
        rows: Any = tuple(self)
        if isinstance(other, type(rows[0])):
            return type(rows[0])(tuple(row.dot(other) for row in rows))
        return NotImplemented

    def __rmatmul__(self, other: Row) -> Row:
        rows: Any = tuple(self)
        if not isinstance(other, type(rows[0])):
            return NotImplemented
        weights = tuple(other)
        total: Row = rows[0] * weights[0]
        for row, weight in zip(rows[1:], weights[1:], strict=True):
            total = total + row * weight
        return total

    def dot(self, other: Any) -> Any:
        """`self @ other`"""
        return self @ other

    def _over(self, divisor: Any) -> Self:
        result: Self = self._combine(quotient, divisor)
        return result

    def astype(self, dtype: Any) -> Any:
        """The matrix with each component converted by `lw.cast`."""
        return self._map(lambda row: row.astype(dtype))

    @overload
    def min(self) -> Element: ...
    @overload
    def min(self, other: Self | Scalar | Items) -> Self: ...
    @overload
    def min(self, *, axis: Any, **options: Any) -> Any: ...
    def min(self, other: Any = None, **options: Any) -> Any:
        """The smallest component or, given a matrix or a number, the smaller of each pair."""
        if other is None and len(options) > 0:  # as `np.min` calls it
            return np.asarray(self).min(**options)
        if other is None:
            return min(row.min() for row in self)
        return self._require(Vector.min, other)

    @overload
    def max(self) -> Element: ...
    @overload
    def max(self, other: Self | Scalar | Items) -> Self: ...
    @overload
    def max(self, *, axis: Any, **options: Any) -> Any: ...
    def max(self, other: Any = None, **options: Any) -> Any:
        """The largest component or, given a matrix or a number, the larger of each pair."""
        if other is None and len(options) > 0:  # as `np.max` calls it
            return np.asarray(self).max(**options)
        if other is None:
            return max(row.max() for row in self)
        return self._require(Vector.max, other)


@struct
class mat2(Matrix[vec2[Element], Element], Generic[Element]):
    """A matrix of two rows and columns."""

    x: vec2[Element]
    y: vec2[Element]

    shape, size = (2, 2), 4

    if TYPE_CHECKING:

        def __init__(self, x: Any, y: Any = ..., *more: Any) -> None: ...

    @staticmethod
    def __lw_arguments__(x: Any, y: Any = None, *more: Any) -> tuple[Any, ...]:
        if y is None:
            x, y = (vec2(x),) * 2 if is_scalar(x) else x
        return _rows(vec2, (x, y), more)

    def __len__(self) -> int:
        return 2

    def __iter__(self) -> Iterator[vec2[Element]]:
        return iter((self.x, self.y))

    @property
    def T(self) -> Self:
        """The transpose."""
        return type(self)(*zip(self.x, self.y, strict=True))

    def trace(self) -> Element:
        """The sum of the diagonal."""
        a: Any = self
        total: Element = a.x.x + a.y.y
        return total

    def det(self) -> Element:
        """The determinant."""
        return self.x.cross(self.y)

    def inverse(self) -> Self:
        """The inverse, by cofactors with no pivoting. If it is singular: infinities or NaNs."""
        a: Any = self
        return type(self)(a.y.y, -a.x.y, -a.y.x, a.x.x)._over(self.det())


@struct
class mat3(Matrix[vec3[Element], Element], Generic[Element]):
    """A matrix of three rows and columns."""

    x: vec3[Element]
    y: vec3[Element]
    z: vec3[Element]

    shape, size = (3, 3), 9

    if TYPE_CHECKING:

        def __init__(self, x: Any, y: Any = ..., z: Any = ..., *more: Any) -> None: ...

    @staticmethod
    def __lw_arguments__(x: Any, y: Any = None, z: Any = None, *more: Any) -> tuple[Any, ...]:
        if y is None and z is None:
            x, y, z = (vec3(x),) * 3 if is_scalar(x) else x
        return _rows(vec3, (x, y, z), more)

    def __len__(self) -> int:
        return 3

    def __iter__(self) -> Iterator[vec3[Element]]:
        return iter((self.x, self.y, self.z))

    @property
    def T(self) -> Self:
        """The transpose."""
        return type(self)(*zip(self.x, self.y, self.z, strict=True))

    def trace(self) -> Element:
        """The sum of the diagonal."""
        a: Any = self
        total: Element = a.x.x + a.y.y + a.z.z
        return total

    def det(self) -> Element:
        """The determinant."""
        return self.x.dot(self.y.cross(self.z))

    def inverse(self) -> Self:
        """The inverse, by cofactors with no pivoting. If it is singular: infinities or NaNs."""
        a: Any = self
        return type(self)(a.y.cross(a.z), a.z.cross(a.x), a.x.cross(a.y)).T._over(self.det())


def _cofactors(a: Any, b: Any, c: Any) -> Any:
    """The vector whose dot product with `v` is the determinant of the rows `v`, `a`, `b`, `c`."""
    xy, xz, xw = b.x * c.y - b.y * c.x, b.x * c.z - b.z * c.x, b.x * c.w - b.w * c.x
    yz, yw, zw = b.y * c.z - b.z * c.y, b.y * c.w - b.w * c.y, b.z * c.w - b.w * c.z
    return vec4(
        a.y * zw - a.z * yw + a.w * yz,
        a.z * xw - a.x * zw - a.w * xz,
        a.x * yw - a.y * xw + a.w * xy,
        a.y * xz - a.x * yz - a.z * xy,
    )


@struct
class mat4(Matrix[vec4[Element], Element], Generic[Element]):
    """A matrix of four rows and columns."""

    x: vec4[Element]
    y: vec4[Element]
    z: vec4[Element]
    w: vec4[Element]

    shape, size = (4, 4), 16

    if TYPE_CHECKING:

        def __init__(
            self, x: Any, y: Any = ..., z: Any = ..., w: Any = ..., *more: Any
        ) -> None: ...

    @staticmethod
    def __lw_arguments__(
        x: Any, y: Any = None, z: Any = None, w: Any = None, *more: Any
    ) -> tuple[Any, ...]:
        if y is None and z is None and w is None:
            x, y, z, w = (vec4(x),) * 4 if is_scalar(x) else x
        return _rows(vec4, (x, y, z, w), more)

    def __len__(self) -> int:
        return 4

    def __iter__(self) -> Iterator[vec4[Element]]:
        return iter((self.x, self.y, self.z, self.w))

    @property
    def T(self) -> Self:
        """The transpose."""
        return type(self)(*zip(self.x, self.y, self.z, self.w, strict=True))

    def trace(self) -> Element:
        """The sum of the diagonal."""
        a: Any = self
        total: Element = a.x.x + a.y.y + a.z.z + a.w.w
        return total

    def det(self) -> Element:
        """The determinant."""
        return self.x.dot(_cofactors(self.y, self.z, self.w))

    def inverse(self) -> Self:
        """The inverse, by cofactors with no pivoting. If it is singular: infinities or NaNs."""
        a: Any = self
        # The columns share their last two rows in pairs, and so their 2 by 2 minors.
        first, second = _cofactors(a.y, a.z, a.w), -_cofactors(a.x, a.z, a.w)
        third, fourth = _cofactors(a.w, a.x, a.y), -_cofactors(a.z, a.x, a.y)
        return type(self)(first, second, third, fourth).T._over(self.det())
