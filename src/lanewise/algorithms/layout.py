"""How arrays lie in memory, and how one of any rank is read as runs with one axis."""

from collections.abc import Iterator
from itertools import pairwise

from lanewise.algorithms.arguments import NDArray

# An array whose axes cannot be merged is copied in about this many pieces, to bound the memory.
PIECES = 512
# Below this many items, a piece costs more to launch than to read.
MIN_PIECE = 4096


def tiles(length: int, tile: int) -> int:
    """How many tiles cover a length."""
    return -(-length // tile)


def in_memory_order(a: NDArray) -> NDArray:
    """The same items with the axes in order of stride, for work that takes them in any order."""
    return a.transpose(sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])))


def runs(a: NDArray) -> Iterator[NDArray]:
    """The items in row-major order: one view if they are evenly spaced, else small copies."""
    return _runs(a, max(a.size // PIECES, MIN_PIECE))


def _runs(a: NDArray, limit: int) -> Iterator[NDArray]:
    if a.size <= limit or _evenly_spaced(a):
        yield a.reshape(-1)
    elif rows := limit // a[0].size:
        for start in range(0, len(a), rows):
            yield a[start : start + rows].reshape(-1)
    else:
        for row in a:
            yield from _runs(row, limit)


def _evenly_spaced(a: NDArray) -> bool:
    axes = [axis for axis in zip(a.shape, a.strides, strict=True) if axis[0] > 1]
    return all(outer == extent * stride for (_, outer), (extent, stride) in pairwise(axes))


def lies_within(part: NDArray, whole: NDArray) -> bool:
    """Whether each item of one vector is the same item of another, or a field of it."""
    offset = part.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
    in_step = len(part) <= 1 or part.strides == whole.strides
    return bool(in_step and 0 <= offset <= whole.itemsize - part.itemsize)
