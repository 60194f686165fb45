"""The element types of results, which NumPy itself works out at compile time."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.primitives import compile_time


def given_or(dtype: Any, default: Any) -> Any:
    return np.dtype(default if dtype is None else dtype)


@compile_time
def reduction_type(ufunc: np.ufunc, dtype: Any) -> Any:
    """Find the type that a ufunc reduces in. Sums and products widen small integers."""
    return ufunc.reduce(np.zeros(1, dtype), keepdims=True).dtype


@compile_time
def inexact(dtype: Any) -> Any:
    """Find the type of a quotient: a double for integers and bools."""
    return np.dtype(float) if dtype.kind in "biu" else dtype


@compile_time
def at_least_single(dtype: Any) -> Any:
    """Find the type in which NumPy computes on elements that it holds as this one."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


@compile_time
def is_kind(dtype: Any, kinds: str) -> bool:
    return dtype.kind in kinds


@compile_time
def common_type(*dtypes: Any) -> Any:
    return dtypes[0] if len({*dtypes}) == 1 else np.result_type(*dtypes)
