"""How arrays lie in memory, and how one of any rank is read as runs with one axis."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.algorithms.arguments import NDArray

# An array whose axes cannot be merged is copied in about this many pieces, to bound the memory.
PIECES = 512
# Below this many items, a piece costs more to launch than to read.
MIN_PIECE = 4096


def tile_count(length: int, tile: int) -> int:
    return -(-length // tile)


def in_memory_order(a: Any) -> Any:
    """Put the axes in order of stride, for work that takes the items in any order."""
    if not isinstance(a, np.ndarray):
        return a._with(in_memory_order(a._view))
    return a.transpose(sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])))


def first_item(a: Any) -> Any:
    """View the first item of an array that is not empty as a vector."""
    return a[(slice(1),) * a.ndim + (...,)].reshape(1)


def runs(a: NDArray, limit: int = 0) -> Iterator[NDArray]:
    """Yield the items in row-major order: one view if they are evenly spaced, else small copies."""
    limit = limit or max(a.size // PIECES, MIN_PIECE)
    if a.size <= limit or evenly_spaced(a):
        yield a.reshape(-1)
    elif rows := limit // a[0].size:
        for start in range(0, len(a), rows):
            yield a[start : start + rows].reshape(-1)
    else:
        for row in a:
            yield from runs(row, limit)


def evenly_spaced(a: NDArray) -> bool:
    axes = [axis for axis in zip(a.shape, a.strides, strict=True) if axis[0] > 1]
    return all(outer == extent * stride for (_, outer), (extent, stride) in pairwise(axes))


def _lies_within(part: NDArray, whole: NDArray) -> bool:
    """Whether each item of one vector is the same item of another, or a field of it."""
    offset = address_of(part) - address_of(whole)
    in_step = len(part) <= 1 or part.strides == whole.strides
    return bool(in_step and 0 <= offset <= whole.itemsize - part.itemsize)


def overlaps(part: Any, whole: Any) -> bool:
    """Whether two vectors share memory, unless each item of `part` lies in the same of `whole`."""
    if isinstance(part, np.ndarray) and isinstance(whole, np.ndarray):
        may = np.may_share_memory(part, whole) and not _lies_within(part, whole)
        return may and np.shares_memory(part, whole)
    if isinstance(part, np.ndarray) or isinstance(whole, np.ndarray):
        return False
    return part._overlaps(whole) and overlaps(part._view, whole._view)
