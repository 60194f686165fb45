"""Checks Dask arrays, and lines up their chunks. `what` names an argument in a message."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from lanewise.algorithms import arguments
from lanewise.capture.arrays import as_ndarray

Chunks: TypeAlias = tuple[tuple[int, ...], ...]


def check(what: str, array: Any) -> None:
    if not isinstance(array, da.Array):
        advice = "make one with dask.array.from_array"
        if is_dask_collection(array):
            wraps = isinstance(getattr(array, "data", None), da.Array)
            advice = "pass its .data" if wraps else "convert it to one, or pass its .compute()"
        raise TypeError(f"{what} must be a Dask array, not {type(array).__name__}; {advice}")
    if any(map(math.isnan, array.shape)):
        raise ValueError(f"{what} has chunks of unknown size; call its .compute_chunk_sizes()")
    if isinstance(array._meta, np.ma.MaskedArray):
        raise TypeError(
            f"{what} is a masked array; pass dask.array.ma.getdata and getmaskarray of it as two "
            "arrays, or dask.array.ma.filled of it"
        )
    if not isinstance(array._meta, np.ndarray):
        raise TypeError(
            f"{what} has blocks of type {type(array._meta).__name__}; convert them to NumPy arrays"
        )
    arguments.array(what, np.empty(0, array.dtype))


def as_block(block: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """View a block read-only, since other tasks may read it too."""
    try:
        array = as_ndarray(np.asanyarray(block))
    except TypeError as error:
        raise TypeError(f"a block of a Dask array {error}") from None
    if array.dtype != dtype:
        # NumPy repacks structs when it joins blocks, but any other change is a mistake.
        if dtype.names is None or array.dtype.names != dtype.names:
            raise TypeError(
                f"a Dask array of {dtype} has a block of {array.dtype}; give the right dtype to "
                "the call that made it"
            )
        array = array.astype(dtype)
    view = array.view(dtype)  # an equal dtype may have lost its struct's class
    view.flags.writeable = False
    return view


def shared_chunks(name: str, arrays: Mapping[str, Any], rank: int) -> Chunks:
    """Return the first array's chunks on the leading axes, where all must have equal extents."""
    (first, model), *_ = arrays.items()
    for label, array in arrays.items():
        if array.ndim < rank:
            raise ValueError(f"{name}: rank is {rank}, but {label} has the shape {array.shape}")
        if array.shape[:rank] != model.shape[:rank]:
            raise ValueError(
                f"{name}: {first} has the shape {model.shape} and {label} has {array.shape}, so "
                "their blocks cannot line up. Give them one shape with dask.array.broadcast_to, "
                "or pass a NumPy array, which every block gets whole"
            )
    return tuple(tuple(map(int, sizes)) for sizes in model.chunks[:rank])


def rechunked(array: Any, leading: Chunks) -> Any:
    """Give an array these chunks on its leading axes, and one on each of the rest."""
    return array.rechunk((*leading, *((extent,) for extent in array.shape[len(leading) :])))
