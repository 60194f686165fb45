"""What the factorisations share: checks of their arguments, scaling, and exchanges."""

import math
from typing import Any

import numpy as np

from lanewise.language.semantics import LINALG as __lw_semantics__
from lanewise.library.arrays.primitives import as_array, converted, in_memory
from lanewise.library.primitives import fast_math


def inexact(a: Any) -> Any:
    """An array in the type to compute in. As in NumPy, integers and bools become `f64`."""
    a = as_array(a)
    if np.issubdtype(a.dtype, np.integer) or np.issubdtype(a.dtype, np.bool_):
        return as_array(a, np.float64)
    if not np.issubdtype(a.dtype, np.inexact) or a.itemsize < 4:
        raise TypeError(f"np.linalg does not take {a.dtype}; convert with .astype(np.float32)")
    return a


def matrices(a: Any) -> Any:
    a = inexact(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError(f"this needs a matrix, but the array has {a.ndim} axes")
    return a


def require_square(a: Any) -> None:
    if a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError(f"this needs a square matrix, not one of shape {a.shape[-2:]}")


def square_matrices(a: Any) -> Any:
    a = matrices(a)
    require_square(a)
    return a


def widened(a: Any) -> Any:
    """An array in doubles, for a method that multiplies rounding errors by the condition number.

    With `math="fast"` it keeps its type.
    """
    return a if fast_math() else as_array(a, np.promote_types(a.dtype, np.float64))


def working_copy(a: Any) -> Any:
    return in_memory(converted(a, a.dtype))


def transposed(a: Any) -> Any:
    return np.swapaxes(a, -1, -2)


def is_complex(a: Any) -> bool:
    return bool(np.issubdtype(a.dtype, np.complexfloating))


def real_type(a: Any) -> Any:
    return type(a.dtype.type(0).real)


def squared(x: Any) -> Any:
    """`abs(x) ** 2`"""
    return x.real * x.real + x.imag * x.imag if is_complex(x) else x * x


def magnitude(x: Any) -> Any:
    """A size that is within a factor of 1.5 of `abs(x)`, and needs no root."""
    return abs(x.real) + abs(x.imag) if is_complex(x) else abs(x)


def scaled(x: Any, factor: Any) -> Any:
    """`x * factor` for a real factor. A complex product would make NaN of `inf * 0`."""
    return type(x)(x.real * factor, x.imag * factor) if is_complex(x) else x * factor


def over(x: Any, divisor: Any) -> Any:
    """`x / divisor` for a real divisor."""
    return type(x)(x.real / divisor, x.imag / divisor) if is_complex(x) else x / divisor


def epsilon(kind: Any) -> Any:
    """The spacing at 1. It is left to the device, on which an `f64` may have only 32 bits."""
    return np.spacing(kind(1))


def peak(a: Any) -> Any:
    """The largest size of a real or an imaginary part. NaNs do not count."""
    largest = real_type(a)(0)
    for at in np.ndindex(a.shape):
        largest = max(largest, abs(a[at].real), abs(a[at].imag))
    return largest


def scale_for(largest: Any) -> Any:
    """A power of two that makes numbers of this size as large as sums of their squares allow."""
    kind = type(largest)
    step = epsilon(kind)
    top = kind(2.0**44) if kind is np.float32 or step > 1e-10 else kind(2.0**480)
    return top * step / kind(math.ulp(max(largest, 1 / top)))


def rescale(a: Any) -> Any:
    """Multiply an array by the `scale_for` its elements, which rounds nothing, and return that."""
    factor = scale_for(peak(a))
    for at in np.ndindex(a.shape):
        a[at] = scaled(a[at], factor)
    return factor


def exchange(a: Any, i: int, k: int, wanted: Any, first: int = 0) -> None:
    """Swap rows `i` and `k` from the column `first` on, if that is wanted."""
    for j in range(first, a.shape[1]):
        x, y = a[i, j], a[k, j]
        a[i, j], a[k, j] = (y, x) if wanted else (x, y)
