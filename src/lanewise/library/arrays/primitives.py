"""What the compiler itself provides for NumPy's functions. Each body gives the meaning.

Most give an expression: an array with no memory, which computes an element each time that it is
read, from its operands as they are then. It can be indexed, sliced and transposed, but not changed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__


def allocate(shape: Any, dtype: Any) -> Any:
    """A new array, whose elements are not yet set."""
    return np.empty(shape, dtype)


def as_array(value: Any, dtype: Any = None) -> Any:
    """An array or an expression as it is, or an array of a scalar or of nested sequences."""
    return np.asarray(value, dtype)


def in_memory(value: Any) -> Any:
    """As `as_array`, but an expression is computed now. For what is read many times."""
    return np.asarray(value)


def converted(array: Any, dtype: Any) -> Any:
    """An expression of the elements, cast to a type."""
    return array.astype(dtype)


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """An expression of a function of scalars, on operands that are broadcast together."""
    return np.vectorize(function)(*operands)


def from_indices(shape: Any, function: Callable[..., Any]) -> Any:
    """An expression whose element at `i, j` is `function(i, j)`."""
    return np.fromfunction(np.vectorize(function), shape, dtype=int)


def broadcast(value: Any, shape: Any) -> Any:
    """An expression that repeats a scalar or an array to fill a shape."""
    return np.broadcast_to(value, shape)


def is_scalar(value: Any) -> bool:
    """Whether a value is neither an array nor a sequence. A compile-time value."""
    return np.isscalar(value)


def is_constant(number: Any) -> bool:
    """Whether a number is known at compile time, so that it may decide a type or a rank."""
    return True
