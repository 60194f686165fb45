"""The element types of results, which NumPy itself works out at compile time."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.primitives import as_array, compile_time, is_constant, is_scalar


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


def operand_type(value: Any) -> Any:
    """Find an operand's dtype. For a Python number, whose type is weak, give another like it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.dtype
    if isinstance(value, int | float | complex):
        return type(value)(0)
    return np.dtype(value) if is_scalar(value) else as_array(value).dtype


@compile_time
def _promoted(*dtypes: Any) -> Any:
    return np.result_type(*dtypes)


def result_type(*arrays_and_dtypes: Any) -> Any:
    return _promoted(*(operand_type(value) for value in arrays_and_dtypes))


def require_integers(a: Any, name: str) -> None:
    """Refuse an array of other numbers. An empty list makes an array of floats, so that passes."""
    if not (is_kind(a.dtype, "biu") or (is_constant(a.size) and a.size == 0)):
        raise TypeError(f"{name} must hold integers, not {a.dtype}; use .astype(np.int64)")
