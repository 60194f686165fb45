"""What the compiler itself provides for NumPy's functions. Each body gives the meaning.

Most give an expression: an array with no memory, which computes an element each time that it is
read, from its operands as they are then. It can be indexed, sliced and transposed, but not changed.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILE_TIME: set[Callable[..., Any]] = set()


def compile_time(function: Function) -> Function:
    """Have Python run a function as a kernel is compiled, on arguments that must be known by then.

    Its ValueError is raised if the kernel gets there, and any other exception is a compile error.
    """
    COMPILE_TIME.add(function)
    return function


@compile_time
def known(**option: Any) -> Any:
    """Give back one option, which is refused by its name unless it is known at compile time."""
    return next(iter(option.values()))


def allocate(shape: Any, dtype: Any) -> Any:
    """A new array, whose elements are not yet set."""
    return np.empty(shape, dtype)


def zero(dtype: Any) -> Any:
    """What `np.zeros` fills an array of any type with."""
    return np.zeros((), dtype)


def as_array(value: Any, dtype: Any = None) -> Any:
    """An array or an expression as it is, or an array of a scalar or of nested sequences."""
    return np.asarray(value, dtype)


def in_memory(value: Any) -> Any:
    """As `as_array`, but an expression is computed now. For what is read many times."""
    return np.asarray(value)


def converted(value: Any, dtype: Any) -> Any:
    """A scalar, or an expression of an array's elements, cast to a type. It never raises."""
    return np.asarray(value).astype(dtype)[()]


def snapshot(value: Any) -> Any:
    """A new array of the elements as they are now, which no other thread can change."""
    array = as_array(value)
    return in_memory(converted(array, array.dtype))


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """An expression of a function of scalars, on operands that are broadcast together."""
    return np.vectorize(function)(*operands)


def from_indices(shape: Any, function: Callable[..., Any]) -> Any:
    """An expression whose element at `i, j` is `function(i, j)`."""
    return np.fromfunction(np.vectorize(function), shape, dtype=int)


def broadcast(value: Any, shape: Any) -> Any:
    """An expression that repeats a scalar or an array to fill a shape."""
    return np.broadcast_to(value, shape)


def broadcast_view(array: Any, shape: Any) -> Any:
    """As `broadcast`, but of an array in memory it is a view."""
    return np.broadcast_to(array, shape)


def reshaped(array: Any, shape: Any, strided: bool) -> Any:
    """A view with a new shape, or else a copy. Unless `strided`, a view must be contiguous."""
    return (array if strided else np.ascontiguousarray(array)).reshape(shape)


def restrided(array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """A view from the same first element. Nothing checks that it stays within the array."""
    return np.lib.stride_tricks.as_strided(array, shape, strides)


def read_only(array: Any) -> Any:
    """The same view, to which a store raises ValueError. An expression is left as it is."""
    return np.broadcast_to(array, array.shape)


def update_at(ufunc: np.ufunc, array: Any, key: Any, *operands: Any) -> None:
    """Update an element each time that the key names it, atomically where threads share it."""
    ufunc.at(array, key, *operands)


def is_scalar(value: Any) -> bool:
    """Whether a value is neither an array nor a sequence. A compile-time value."""
    return np.isscalar(value)


def is_constant(number: Any) -> bool:
    """Whether a number is known at compile time, so that it may decide a type or a rank."""
    return True
