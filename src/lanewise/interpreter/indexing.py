"""The rules for an index: bounds, and which negative values count from the end."""

import operator
from types import FrameType
from typing import Any

import numpy as np

from lanewise.interpreter import source, usage
from lanewise.interpreter.allocations import Array, Memory


def resolve(
    memory: Memory, array: Array, key: Any, frame: FrameType
) -> tuple[tuple[Any, ...], int]:
    """Check `key`. Return one that NumPy may be given, and the byte offset of what it selects."""
    items = key if isinstance(key, tuple) else (key,)
    spare = array.ndim - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        problem = f"too many indices for an array of rank {array.ndim}"
        raise memory.failure(IndexError, problem, frame)
    checked: list[Any] = []
    axis = offset = 0
    for place, item in enumerate(items):
        if item is ...:
            axis, spare = axis + spare, 0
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
    return tuple(checked), offset


def _integer(memory: Memory, item: Any, frame: FrameType) -> int:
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
        if usage.is_compile_time(source.user_frame(frame), place, None, index, memory.captured):
            return index + extent
        problem += "; only a constant such as -1 counts from the end"
    raise memory.failure(IndexError, problem, frame)


def _check_slice(memory: Memory, item: slice, place: int, frame: FrameType) -> None:
    for name, bound in (("lower", item.start), ("upper", item.stop)):
        value = 0 if bound is None else _integer(memory, bound, frame)
        if value < 0 and not usage.is_compile_time(
            source.user_frame(frame), place, name, value, memory.captured
        ):
            problem = f"slice bound {value} is negative; only a constant counts from the end"
            raise memory.failure(IndexError, problem, frame)
