"""Launch shapes and group sizes."""

import math
import operator
from typing import Any, overload

from lanewise.abi.facts import EXTENT_LIMIT, MAX_RANK

MAX_THREADS = 2**62


def _extents(given: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, given if isinstance(given, tuple | list) else (given,)))


def launch_shape(name: str, given: Any) -> tuple[int, ...]:
    """Check a shape as the user wrote it, and give its extents."""
    if type(given) is int and 0 <= given < EXTENT_LIMIT:
        return (given,)
    try:
        shape = _extents(given)
    except TypeError:
        shape = ()
    if not 1 <= len(shape) <= MAX_RANK:
        raise TypeError(
            f"a launch's shape is an int or a tuple of up to four, not {given!r}. It counts "
            f"threads, not blocks: {name}[n](...) or {name}[rows, columns](...)"
        )
    if min(shape) < 0:
        raise ValueError(f"{name}: a launch's shape cannot be negative, as {given!r} is")
    if max(shape) >= EXTENT_LIMIT or math.prod(filter(None, shape)) > MAX_THREADS:
        raise ValueError(f"{name}: a launch of shape {shape} has too many threads")
    return shape


def group_shape(given: Any) -> tuple[int, ...]:
    try:
        group = _extents(given)
    except TypeError:
        raise TypeError(f"group must be an int or a tuple of ints, not {given!r}") from None
    if not 1 <= len(group) <= MAX_RANK or min(group) < 1:
        raise ValueError(f"group must have one to four positive extents, not {given!r}")
    return group


def check_group_size(group: tuple[int, ...] | None, limit: int) -> None:
    if group and math.prod(group) > limit:
        raise ValueError(
            f"a group of {math.prod(group)} threads is too large: the device allows {limit}"
        )


def check_whole_groups(name: str, shape: tuple[int, ...], group: tuple[int, ...]) -> None:
    if any(extent % size for extent, size in zip(shape, group, strict=True)):
        shown: Any = (shape[0], group[0]) if len(shape) == 1 else (shape, group)
        raise ValueError(
            f"{name} uses lw.group or lw.warp, so its shape must be whole groups, but {shown[0]} "
            f"is not a multiple of {shown[1]}. Launch lw.round_up({shown[0]}, {shown[1]}) threads, "
            "and guard the accesses."
        )


@overload
def round_up(shape: int, group: int) -> int: ...
@overload
def round_up(shape: tuple[int, ...], group: int | tuple[int, ...]) -> tuple[int, ...]: ...
def round_up(shape: int | tuple[int, ...], group: int | tuple[int, ...]) -> int | tuple[int, ...]:
    """The smallest shape of whole groups that covers `shape`."""
    extents, sizes = launch_shape("lw.round_up", shape), group_shape(group)
    if not isinstance(group, tuple):
        sizes *= len(extents)
    if len(sizes) != len(extents):
        raise TypeError(f"lw.round_up: the shape {shape} and the group {group} differ in rank")
    rounded = tuple(-(-extent // size) * size for extent, size in zip(extents, sizes, strict=True))
    return rounded if isinstance(shape, tuple) else rounded[0]
