"""The methods of ufuncs. Each takes the ufunc first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, reduced
from lanewise.library.arrays.primitives import (
    as_array,
    compile_time,
    converted,
    in_memory,
    update_at,
)
from lanewise.library.arrays.reductions import fold, max_, min_, prod, require_elements, sum_
from lanewise.library.arrays.scans import scan


@compile_time
def _result_type(method: str, ufunc: np.ufunc, given: Any, ndim: int, axis: Any, dtype: Any) -> Any:
    """Ask NumPy for the type, and for its complaints about the ufunc or the axes."""
    return np.asarray(getattr(ufunc, method)(np.ones((1,) * ndim, given), axis, dtype)).dtype


@compile_time
def _identity(ufunc: np.ufunc) -> Any:
    return ufunc.identity


def _operand(method: str, ufunc: Any, array: Any, axis: Any, dtype: Any) -> Any:
    a, dtype = as_array(array), None if dtype is None else np.dtype(dtype)
    return as_array(a, _result_type(method, ufunc, a.dtype, a.ndim, axis, dtype))


def _from_first(combine: Callable[[Any, Any], Any], a: Any) -> Any:
    def step(state: Any, x: Any) -> Any:
        return (combine(state[0], x) if state[1] else x), True

    return fold(step, a, (converted(0, a.dtype), False))[0]


def reduce(
    ufunc: Any,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
) -> Any:
    a = _operand("reduce", ufunc, array, axis, dtype)
    if ufunc is np.add or ufunc is np.multiply:
        return (sum_ if ufunc is np.add else prod)(
            a, axis, a.dtype, keepdims=keepdims, initial=initial
        )
    if ufunc is np.minimum or ufunc is np.maximum:
        return (min_ if ufunc is np.minimum else max_)(a, axis, keepdims=keepdims, initial=initial)

    def combine(x: Any, y: Any) -> Any:
        return converted(ufunc(x, y), a.dtype)

    if initial is None and _identity(ufunc) is None:
        require_elements(a, axis, f"{ufunc.__name__}.reduce()")
        return reduced(lambda part: _from_first(combine, part), a, axis, keepdims)
    start = converted(_identity(ufunc) if initial is None else initial, a.dtype)
    return reduced(lambda part: fold(combine, part, start), a, axis, keepdims)


def accumulate(ufunc: Any, /, array: Any, axis: Any = 0, dtype: Any = None) -> Any:
    a = _operand("accumulate", ufunc, array, axis, dtype)
    return scan(ufunc, a, axis_number(axis, a.ndim))


def outer(ufunc: Any, A: Any, B: Any, /) -> Any:
    if ufunc.nin != 2:
        raise ValueError(f"np.{ufunc.__name__} has no outer product, since it is not binary")
    a, b = as_array(A), as_array(B)
    return ufunc(a[(..., *(None,) * b.ndim)], b)


def at(ufunc: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    operands = () if b is None else (b,)
    if not isinstance(a, np.ndarray):
        raise TypeError("at() changes its first argument, which must be an array")
    if ufunc.nin != 1 + len(operands) or ufunc.nout != 1:
        raise ValueError(f"np.{ufunc.__name__} takes {ufunc.nin} operands, and gives {ufunc.nout}")
    update_at(ufunc, in_memory(a), indices, *operands)
