"""`lw.group`: threads that share memory and can wait for each other.

The kernel needs a `group=` option. Every thread of the group must reach a `barrier`, `broadcast`,
`reduce`, `scan`, `any` or `all`. An `axis` may be left out only in a launch of rank 1.
"""

import builtins as _builtins
import math as _math
import operator as _operator
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

from lanewise.language import collectives as _collectives
from lanewise.language.structs import dtype as _dtype
from lanewise.language.threads import _current, _member, position

__all__ = [
    "all",
    "any",
    "barrier",
    "broadcast",
    "count",
    "id",
    "reduce",
    "scan",
    "shared",
    "size",
    "thread",
]

T = TypeVar("T")


def _along(name: str, axis: int | None) -> tuple[int, int]:
    """Return the thread's index in the launch and the group's extent, along one axis."""
    shape = _member(name).group_shape
    if axis is None and len(shape) > 1:
        raise TypeError(f"{name} needs an axis in a launch of rank {len(shape)}")
    if not -len(shape) <= (axis or 0) < len(shape):
        raise IndexError(f"{name}: a launch of rank {len(shape)} has no axis {axis}")
    return _current(name)[axis or 0], shape[axis or 0]


def id(axis: int | None = None) -> int:
    """The index of this thread's group along `axis`."""
    index, extent = _along("lw.group.id()", axis)
    return index // extent


def count(axis: int | None = None) -> int:
    """The number of groups along `axis`."""
    _, extent = _along("lw.group.count()", axis)
    return position.shape[axis or 0] // extent


def size(axis: int | None = None) -> int:
    """The group's extent along `axis`, a compile-time value."""
    return _along("lw.group.size()", axis)[1]


def thread(axis: int | None = None) -> int:
    """This thread's index within its group along `axis`."""
    index, extent = _along("lw.group.thread()", axis)
    return index % extent


def shared(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """An uninitialised array that the group's threads share. Each call in the source has its own.

    Its shape is known at compile time, or comes from scalar arguments.
    """
    extents = tuple(map(_operator.index, shape if isinstance(shape, tuple) else (shape,)))
    return _member("lw.group.shared()").shared(extents, _dtype(dtype))


def barrier() -> None:
    """Wait for the whole group. What any of its threads stored before, all of them see after."""
    _member("lw.group.barrier()").barrier("group")


def broadcast(x: T, thread: SupportsIndex | tuple[SupportsIndex, ...]) -> T:
    """The `x` of one thread, given by its index along each axis or by its row-major number."""
    name = "lw.group.broadcast()"
    member = _member(name)
    shape = member.group_shape if isinstance(thread, tuple) else (_math.prod(member.group_shape),)
    indices = tuple(map(_operator.index, thread if isinstance(thread, tuple) else (thread,)))
    if len(indices) != len(shape):
        raise TypeError(f"{name} needs a number or {len(shape)} indices, not {len(indices)}")
    number = 0
    for index, extent in zip(indices, shape, strict=True):
        if not 0 <= index < extent:
            raise IndexError(
                f"{name}: a group of shape {member.group_shape} has no thread {thread}"
            )
        number = number * extent + index
    result: T = member.meet("group", name, x, lambda values: values)[number]
    return result


def reduce(x: T, op: Callable[[T, T], T]) -> T:
    """Every thread's `x` combined in thread order by the associative `op`. All get the result."""
    result: T = _collectives.reduce("group", x, op)
    return result


def scan(x: T, op: Callable[[T, T], T], exclusive: bool = False, initial: T | None = None) -> T:
    """`initial` and the `x` of the threads up to this one, combined in order by `op`.

    An exclusive scan leaves out the thread's own `x`. It needs `initial`, unless `op` is add, mul,
    min, max, and, or or xor on scalars.
    """
    result: T = _collectives.scan("group", x, op, exclusive, initial)
    return result


def any(p: object) -> bool:
    """Whether `p` is true in some thread of the group."""
    name = "lw.group.any()"
    return _member(name).meet("group", name, bool(p), lambda votes: _builtins.any(votes.values()))


def all(p: object) -> bool:
    """Whether `p` is true in every thread of the group."""
    name = "lw.group.all()"
    return _member(name).meet("group", name, bool(p), lambda votes: _builtins.all(votes.values()))
