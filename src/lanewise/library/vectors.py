"""`lw.vec2`, `lw.vec3` and `lw.vec4`: small vectors, generic in their element type.

A constructor takes the components, one number for all of them, or one array row, tuple or vector.
The components are promoted to one type, as for `+`, so Python's own numbers stay weak.

Each class spells out its components, which compiles faster than a loop over them.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, overload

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
from lanewise.library.conversions import cast_components


# In plain Python, `min` and `max` would keep the type of whichever argument they chose.
def _smaller(a: Any, b: Any) -> Any:
    return min(promote(a, b))


def _larger(a: Any, b: Any) -> Any:
    return max(promote(a, b))


def _is_advanced(index: Any) -> bool:
    """Whether an index is a mask, or holds several positions."""
    return isinstance(index, list) or (isinstance(index, np.ndarray) and index.ndim > 0)


class Vector(Componentwise, Generic[Element]):
    """The methods that do not depend on the number of components."""

    def __iter__(self) -> Iterator[Element]:
        raise NotImplementedError

    def dot(self, other: Self | Items) -> Element:
        """The sum of the products of the components."""
        raise NotImplementedError

    def __matmul__(self, other: Self | Items) -> Element:
        if isinstance(other, type(self)):
            return self.dot(other)
        return NotImplemented

    def length(self) -> Any:
        """The square root of `self.dot(self)`, which is not guarded against overflow."""
        square: Any = self.dot(self)
        return math.sqrt(square) if type(square) in (int, float) else np.sqrt(square)

    def normalize(self) -> Self:
        """`self / self.length()`. The zero vector gives NaNs."""
        return self._combine(quotient, self.length())

    def astype(self, dtype: Any) -> Any:
        """The vector with each component converted by `lw.cast`."""
        return cast_components(self, dtype)

    @overload
    def min(self) -> Element: ...
    @overload
    def min(self, other: Self | Scalar | Items) -> Self: ...
    @overload
    def min(self, *, axis: Any, **options: Any) -> Any: ...
    def min(self, other: Any = None, **options: Any) -> Any:
        """The smallest component or, given a vector or a number, the smaller of each pair."""
        if other is None and len(options) > 0:  # as `np.min` calls it
            return np.asarray(self).min(**options)
        components: Any = tuple(self)
        return min(components) if other is None else self._require(_smaller, other)

    @overload
    def max(self) -> Element: ...
    @overload
    def max(self, other: Self | Scalar | Items) -> Self: ...
    @overload
    def max(self, *, axis: Any, **options: Any) -> Any: ...
    def max(self, other: Any = None, **options: Any) -> Any:
        """The largest component or, given a vector or a number, the larger of each pair."""
        if other is None and len(options) > 0:  # as `np.max` calls it
            return np.asarray(self).max(**options)
        components: Any = tuple(self)
        return max(components) if other is None else self._require(_larger, other)


@struct
class vec2(Vector[Element], Generic[Element]):
    """A vector of two components."""

    x: Element
    y: Element

    shape, size = (2,), 2

    if TYPE_CHECKING:

        def __init__(self, x: Any, y: Any = ...) -> None: ...

    @staticmethod
    def __lw_arguments__(x: Any, y: Any = None) -> tuple[Any, ...]:
        if y is None:
            x, y = (x, x) if is_scalar(x) else x
        if isinstance(x, np.number) and type(x) is type(y):
            return x, y
        return promote(x, y)

    def __len__(self) -> int:
        return 2

    def __iter__(self) -> Iterator[Element]:
        return iter((self.x, self.y))

    def __getitem__(self, index: SupportsIndex) -> Element:
        if _is_advanced(index):
            return np.asarray(self)[index]  # type: ignore[no-any-return]
        return (self.x, self.y)[index]

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(f(self.x), f(self.y))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, vec2):
            return type(self)(f(self.x, other.x), f(self.y, other.y))
        if isinstance(other, SCALARS):
            return type(self)(f(self.x, other), f(self.y, other))
        return self._combine_items(f, other)

    def dot(self, other: Self | Items) -> Element:
        """The sum of the products of the components."""
        b = other if isinstance(other, vec2) else self._like(other)
        if not isinstance(b, vec2):
            raise TypeError("vec2.dot needs another vec2, a row or a tuple")
        a: Any = self
        total: Element = a.x * b.x + a.y * b.y
        return total

    def cross(self, other: Self | Items) -> Element:
        """The signed area of the parallelogram: the `z` of the 3-D cross product."""
        a: Any = self
        b = self._like(other)
        area: Element = a.x * b.y - a.y * b.x
        return area

    def outer(self, other: Self | Items) -> "matrices.mat2[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        b = self._like(other)
        return matrices.mat2(b * a.x, b * a.y)


@struct
class vec3(Vector[Element], Generic[Element]):
    """A vector of three components."""

    x: Element
    y: Element
    z: Element

    shape, size = (3,), 3

    if TYPE_CHECKING:

        def __init__(self, x: Any, y: Any = ..., z: Any = ...) -> None: ...

    @staticmethod
    def __lw_arguments__(x: Any, y: Any = None, z: Any = None) -> tuple[Any, ...]:
        if y is None and z is None:
            x, y, z = (x, x, x) if is_scalar(x) else x
        if isinstance(x, np.number) and type(x) is type(y) is type(z):
            return x, y, z
        return promote(x, y, z)

    def __len__(self) -> int:
        return 3

    def __iter__(self) -> Iterator[Element]:
        return iter((self.x, self.y, self.z))

    def __getitem__(self, index: SupportsIndex) -> Element:
        if _is_advanced(index):
            return np.asarray(self)[index]  # type: ignore[no-any-return]
        return (self.x, self.y, self.z)[index]

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(f(self.x), f(self.y), f(self.z))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, vec3):
            return type(self)(f(self.x, other.x), f(self.y, other.y), f(self.z, other.z))
        if isinstance(other, SCALARS):
            return type(self)(f(self.x, other), f(self.y, other), f(self.z, other))
        return self._combine_items(f, other)

    def dot(self, other: Self | Items) -> Element:
        """The sum of the products of the components."""
        b = other if isinstance(other, vec3) else self._like(other)
        if not isinstance(b, vec3):
            raise TypeError("vec3.dot needs another vec3, a row or a tuple")
        a: Any = self
        total: Element = a.x * b.x + a.y * b.y + a.z * b.z
        return total

    def cross(self, other: Self | Items) -> Self:
        """The cross product, by the right-hand rule."""
        a: Any = self
        b = self._like(other)
        return type(self)(
            a.y * b.z - a.z * b.y,
            a.z * b.x - a.x * b.z,
            a.x * b.y - a.y * b.x,
        )

    def outer(self, other: Self | Items) -> "matrices.mat3[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        b = self._like(other)
        return matrices.mat3(b * a.x, b * a.y, b * a.z)


@struct
class vec4(Vector[Element], Generic[Element]):
    """A vector of four components."""

    x: Element
    y: Element
    z: Element
    w: Element

    shape, size = (4,), 4

    if TYPE_CHECKING:

        def __init__(self, x: Any, y: Any = ..., z: Any = ..., w: Any = ...) -> None: ...

    @staticmethod
    def __lw_arguments__(x: Any, y: Any = None, z: Any = None, w: Any = None) -> tuple[Any, ...]:
        if y is None and z is None and w is None:
            x, y, z, w = (x, x, x, x) if is_scalar(x) else x
        if isinstance(x, np.number) and type(x) is type(y) is type(z) is type(w):
            return x, y, z, w
        return promote(x, y, z, w)

    def __len__(self) -> int:
        return 4

    def __iter__(self) -> Iterator[Element]:
        return iter((self.x, self.y, self.z, self.w))

    def __getitem__(self, index: SupportsIndex) -> Element:
        if _is_advanced(index):
            return np.asarray(self)[index]  # type: ignore[no-any-return]
        return (self.x, self.y, self.z, self.w)[index]

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(f(self.x), f(self.y), f(self.z), f(self.w))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, vec4):
            return type(self)(
                f(self.x, other.x), f(self.y, other.y), f(self.z, other.z), f(self.w, other.w)
            )
        if isinstance(other, SCALARS):
            return type(self)(
                f(self.x, other), f(self.y, other), f(self.z, other), f(self.w, other)
            )
        return self._combine_items(f, other)

    def dot(self, other: Self | Items) -> Element:
        """The sum of the products of the components."""
        b = other if isinstance(other, vec4) else self._like(other)
        if not isinstance(b, vec4):
            raise TypeError("vec4.dot needs another vec4, a row or a tuple")
        a: Any = self
        total: Element = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w
        return total

    def outer(self, other: Self | Items) -> "matrices.mat4[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        b = self._like(other)
        return matrices.mat4(b * a.x, b * a.y, b * a.z, b * a.w)


# Last, because matrices are made of vectors.
from lanewise.library import matrices  # noqa: E402
