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


class Vector(Componentwise, Generic[Element]):
    """The methods that do not depend on the number of components."""

    def __iter__(self) -> Iterator[Element]:
        raise NotImplementedError

    def dot(self, other: Self) -> Element:
        """The sum of the products of the components."""
        raise NotImplementedError

    def __matmul__(self, other: Self) -> Element:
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
    def min(self, other: Self | Scalar) -> Self: ...
    def min(self, other: Any = None) -> Any:
        """The smallest component or, given a vector or a number, the smaller of each pair."""
        components: Any = tuple(self)
        return min(components) if other is None else self._require(_smaller, other)

    @overload
    def max(self) -> Element: ...
    @overload
    def max(self, other: Self | Scalar) -> Self: ...
    def max(self, other: Any = None) -> Any:
        """The largest component or, given a vector or a number, the larger of each pair."""
        components: Any = tuple(self)
        return max(components) if other is None else self._require(_larger, other)


@struct
class vec2(Vector[Element], Generic[Element]):
    """A vector of two components."""

    x: Element
    y: Element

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
        return (self.x, self.y)[index]

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(f(self.x), f(self.y))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, vec2):
            return type(self)(f(self.x, other.x), f(self.y, other.y))
        if isinstance(other, SCALARS):
            return type(self)(f(self.x, other), f(self.y, other))
        return NotImplemented

    def dot(self, other: Self) -> Element:
        """The sum of the products of the components."""
        if not isinstance(other, vec2):
            raise TypeError("vec2.dot needs another vec2")
        a: Any = self
        total: Element = a.x * other.x + a.y * other.y
        return total

    def cross(self, other: Self) -> Element:
        """The signed area of the parallelogram: the `z` of the 3-D cross product."""
        a: Any = self
        area: Element = a.x * other.y - a.y * other.x
        return area

    def outer(self, other: Self) -> "matrices.mat2[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        return matrices.mat2(other * a.x, other * a.y)


@struct
class vec3(Vector[Element], Generic[Element]):
    """A vector of three components."""

    x: Element
    y: Element
    z: Element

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
        return (self.x, self.y, self.z)[index]

    def _map(self, f: Callable[[Any], Any]) -> Self:
        return type(self)(f(self.x), f(self.y), f(self.z))

    def _combine(self, f: Operation, other: Any) -> Any:
        if isinstance(other, vec3):
            return type(self)(f(self.x, other.x), f(self.y, other.y), f(self.z, other.z))
        if isinstance(other, SCALARS):
            return type(self)(f(self.x, other), f(self.y, other), f(self.z, other))
        return NotImplemented

    def dot(self, other: Self) -> Element:
        """The sum of the products of the components."""
        if not isinstance(other, vec3):
            raise TypeError("vec3.dot needs another vec3")
        a: Any = self
        total: Element = a.x * other.x + a.y * other.y + a.z * other.z
        return total

    def cross(self, other: Self) -> Self:
        """The cross product, by the right-hand rule."""
        a: Any = self
        return type(self)(
            a.y * other.z - a.z * other.y,
            a.z * other.x - a.x * other.z,
            a.x * other.y - a.y * other.x,
        )

    def outer(self, other: Self) -> "matrices.mat3[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        return matrices.mat3(other * a.x, other * a.y, other * a.z)


@struct
class vec4(Vector[Element], Generic[Element]):
    """A vector of four components."""

    x: Element
    y: Element
    z: Element
    w: Element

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
        return NotImplemented

    def dot(self, other: Self) -> Element:
        """The sum of the products of the components."""
        if not isinstance(other, vec4):
            raise TypeError("vec4.dot needs another vec4")
        a: Any = self
        total: Element = a.x * other.x + a.y * other.y + a.z * other.z + a.w * other.w
        return total

    def outer(self, other: Self) -> "matrices.mat4[Element]":
        """The matrix whose row `i` is `self[i] * other`."""
        a: Any = self
        return matrices.mat4(other * a.x, other * a.y, other * a.z, other * a.w)


# Last, because matrices are made of vectors.
from lanewise.library import matrices  # noqa: E402
