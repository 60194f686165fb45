"""Products of several matrices."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.linalg.common import require_square, working_copy
from lanewise.library.arrays.linalg.elimination import inv
from lanewise.library.arrays.primitives import as_array, broadcast, in_memory, is_constant
from lanewise.library.arrays.products import dot, matmul


def multi_dot(arrays: Any) -> Any:
    """Multiply from the left. NumPy chooses the cheapest order, which rounds differently."""
    first, second, *rest = arrays
    product = dot(first, second)
    return multi_dot((product, *rest)) if rest else product


def matrix_power(a: Any, n: Any) -> Any:
    a = as_array(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError(f"this needs a matrix, but the array has {a.ndim} axes")
    require_square(a)
    if not isinstance(n, int | np.integer):
        raise TypeError("the exponent of matrix_power must be an integer")
    square = working_copy(a)
    if is_constant(n) and n < 0:
        square = in_memory(inv(a))
    elif n < 0:
        if not np.issubdtype(a.dtype, np.inexact):  # the result's type cannot depend on `n`
            raise ValueError("a negative power of a matrix of integers needs a.astype(float)")
        square[...] = inv(a)
    result = working_copy(broadcast(np.eye(a.shape[-1], dtype=square.dtype), a.shape))
    bits, is_first = np.uint64(abs(np.int64(n))), True
    while bits:
        if bits & 1:
            if is_first:  # a product with the identity would turn an infinity into NaNs
                result[...] = square
            else:
                matmul(result, square, result)
            is_first = False
        bits >>= 1
        if bits:
            matmul(square, square, square)
    return result
