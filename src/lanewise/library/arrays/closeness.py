"""Tests of whether values agree, and of what kind of value each is."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.dtypes import is_kind, result_type
from lanewise.library.arrays.ordering import is_nan
from lanewise.library.arrays.primitives import as_array, converted, elementwise, in_memory, known
from lanewise.library.arrays.reductions import all_


def _is_close(x: Any, y: Any, rtol: Any, atol: Any, equal_nan: Any) -> Any:
    y = converted(y, result_type(y, 0.0)) if isinstance(y, np.generic) else y + 0.0
    dtype = result_type(x, y)
    a, b = converted(x, dtype), converted(y, dtype)
    near = (abs(a - b) <= atol + rtol * abs(y)) & np.isfinite(y)
    return near | (a == b) | (bool(equal_nan) & is_nan(x) & is_nan(y))


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return elementwise(_is_close, a, b, rtol, atol, equal_nan)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return all_(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    a, b = as_array(a1), as_array(a2)
    if a.ndim != b.ndim or a.shape != b.shape:
        return False
    return all_(elementwise(lambda x, y: x == y or (bool(equal_nan) and x != x and y != y), a, b))


def _is_infinite(x: Any, is_negative: bool) -> Any:
    if iscomplexobj(x):
        raise TypeError("a complex number has no sign; test its .real or its .imag")
    return elementwise(lambda item: np.isinf(item) and (item < 0) == is_negative, x)


def isposinf(x: Any) -> Any:
    return _is_infinite(x, False)


def isneginf(x: Any) -> Any:
    return _is_infinite(x, True)


def iscomplexobj(x: Any) -> Any:
    return is_kind(as_array(x).dtype, "c")


def isrealobj(x: Any) -> Any:
    return not iscomplexobj(x)


def isscalar(element: Any) -> Any:
    return isinstance(element, int | float | complex | str | bytes | memoryview | np.generic)


def _finite(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    if is_kind(x.dtype, "c"):
        return type(x)(_finite(x.real, nan, posinf, neginf), _finite(x.imag, nan, posinf, neginf))
    if not is_kind(x.dtype, "f"):
        return x
    highest = np.finfo(x.dtype).max
    above = highest if posinf is None else converted(posinf, x.dtype)
    below = -highest if neginf is None else converted(neginf, x.dtype)
    return (
        converted(nan, x.dtype)
        if is_nan(x)
        else above
        if x > highest
        else below
        if x < -highest
        else x
    )


def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    a = as_array(x) if known(copy=copy) else in_memory(x)
    result = elementwise(_finite, a, nan, posinf, neginf)
    if copy:
        return result
    a[...] = result
    return a[()]
