"""Checks of the algorithms' arguments. `what` names the argument, as in "sort: keys"."""

from typing import Any, TypeAlias

import numpy as np

from lanewise.binding.arrays import as_ndarray, describe_dtype, is_array

NDArray: TypeAlias = np.ndarray[Any, Any]


def array(what: str, value: Any) -> NDArray:
    """A NumPy view of any array that a kernel accepts."""
    if not is_array(value):
        advice = "; convert it with np.asarray" if isinstance(value, list | tuple | range) else ""
        raise TypeError(f"{what} must be an array, not {type(value).__name__}{advice}")
    try:
        view = as_ndarray(value)
        describe_dtype(view.dtype)
    except TypeError as error:
        raise TypeError(f"{what} {error}") from None
    return view


def vector(what: str, value: Any) -> NDArray:
    view = array(what, value)
    if view.ndim != 1:
        raise ValueError(f"{what} must have one axis, but its shape is {view.shape}")
    return view


def writable_vector(what: str, value: Any) -> NDArray:
    view = vector(what, value)
    if not view.flags.writeable:
        raise ValueError(f"{what} is a read-only array")
    if len(view) > 1 and abs(view.strides[0]) < view.itemsize:
        raise ValueError(f"{what} cannot be written, because its items overlap each other")
    return view


def function(what: str, value: Any) -> None:
    if not callable(value):
        raise TypeError(f"{what} must be a function, not {type(value).__name__}")
