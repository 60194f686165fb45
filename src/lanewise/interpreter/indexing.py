"""The rules for an index: bounds, and which negative values count from the end."""

import operator
from types import FrameType
from typing import Any

import numpy as np

from lanewise.interpreter import source, usage
from lanewise.interpreter.allocations import Array, Memory
from lanewise.interpreter.parts import ArrayPart
from lanewise.library.vectors import Vector


class Advanced(tuple[Any, ...]):
    """A key with a mask or an array of indices in it, so that what it selects is no view."""

    __slots__ = ()


def resolve(
    memory: Memory, array: Array, key: Any, frame: FrameType
) -> tuple[tuple[Any, ...], int]:
    """Check `key`. Return one that NumPy may be given, and the byte offset of what it selects."""
    # Each item, with its place in the source. A vector stands for its components.
    items = [
        (place, _opened(item, frame))
        for place, given in enumerate(key if isinstance(key, tuple) else (key,))
        for item in (given if isinstance(given, Vector) else (given,))
    ]
    spare = array.ndim - sum(_axes_taken(item) for _, item in items)
    if spare < 0:
        problem = f"too many indices for an array of rank {array.ndim}"
        raise memory.failure(IndexError, problem, frame)
    checked: list[Any] = []
    axis = offset = 0
    for place, item in items:
        if item is ...:
            axis, spare = axis + spare, 0
        elif isinstance(item, np.ndarray):
            _check_array(memory, item, axis, array.shape, frame)
            axis += _axes_taken(item)
        elif item is not None:
            extent = array.shape[axis]
            if isinstance(item, slice):
                _check_slice(memory, item, place, frame)
                first = item.indices(extent)[0]
            else:
                first = item = _position(memory, item, place, axis, extent, frame)
            offset += first * array.strides[axis]
            axis += 1
        checked.append(item)
    is_advanced = any(isinstance(item, np.ndarray) for item in checked)
    return (Advanced if is_advanced else tuple)(checked), offset


def _opened(item: Any, frame: FrameType) -> Any:
    """Make NumPy's own array of an item that has axes, and a scalar of an array that has none."""
    if isinstance(item, ArrayPart):
        item._read(..., frame, None)
        item = item._contents().copy()  # a store may change it
    elif isinstance(item, list | tuple | range):
        item = np.asarray(item, None if len(item) else np.intp)
    return item[()] if isinstance(item, np.ndarray) and not item.shape else item


def _axes_taken(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return item is not None and item is not ...


def _check_array(
    memory: Memory, item: Array, axis: int, shape: tuple[int, ...], frame: FrameType
) -> None:
    """Check a mask or an array of indices. As in NumPy, a negative index counts from the end."""
    if item.dtype == bool:
        if item.shape == (taken := shape[axis : axis + item.ndim]):
            return
        problem = f"a mask of shape {item.shape} does not match the indexed axes, of shape {taken}"
    elif item.dtype.kind not in "iu":
        problem = f"an index must hold integers or bools, not {item.dtype}"
    elif (outside := item[(item < -shape[axis]) | (item >= shape[axis])]).size:
        problem = f"index {outside[0]} is out of bounds for axis {axis} with size {shape[axis]}"
    else:
        return
    raise memory.failure(IndexError, problem, frame)


def _integer(memory: Memory, item: Any, frame: FrameType) -> int:
    item = _opened(item, frame)
    if isinstance(item, bool | np.ndarray) or not hasattr(item, "__index__"):
        problem = f"an index must be an integer or a slice, not {item.__class__.__name__}"
        raise memory.failure(IndexError, problem, frame)
    return operator.index(item)


def _position(
    memory: Memory, item: Any, place: int, axis: int, extent: int, frame: FrameType
) -> int:
    index = _integer(memory, item, frame)
    if 0 <= index < extent:
        return index
    problem = f"index {index} is out of bounds for axis {axis} with size {extent}"
    if -extent <= index < 0:
        if usage.counts_from_the_end(source.user_frame(frame), place, None, index, memory.captured):
            return index + extent
        problem += "; only a[-k] and the like count from the end"
    raise memory.failure(IndexError, problem, frame)


def _check_slice(memory: Memory, item: slice, place: int, frame: FrameType) -> None:
    for name, bound in (("lower", item.start), ("upper", item.stop)):
        value = 0 if bound is None else _integer(memory, bound, frame)
        if value < 0 and not usage.counts_from_the_end(
            source.user_frame(frame), place, name, value, memory.captured
        ):
            problem = (
                f"slice bound {value} is negative; only a[:-k] and the like count from the end"
            )
            raise memory.failure(IndexError, problem, frame)
