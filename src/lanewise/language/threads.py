"""A thread's place in the launch."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, TypeVar

R = TypeVar("R")


class GroupMember(Protocol):
    """A thread's part in its group. Threads are numbered row-major, and warps are runs of them."""

    group_shape: tuple[int, ...]
    number: int
    warp_size: int

    def shared(self, shape: tuple[int, ...], dtype: Any) -> Any:
        """The group's array for the calling site."""

    def barrier(self, scope: str) -> None:
        """Wait for the rest of the "group" or "warp", and order memory among those that meet."""

    def meet(self, scope: str, name: str, value: Any, finish: Callable[[dict[int, Any]], R]) -> R:
        """Wait likewise. One thread calls `finish` for all, with the values by number or lane."""


class Position(threading.local):
    """The kernel thread that the `python` device is running on this Python thread."""

    index: tuple[int, ...] | None = None
    shape: tuple[int, ...] = ()
    kernel: str = "kernel"
    member: GroupMember | None = None
    # Raises if there is no member because the launch's shape is not whole groups.
    check_groups: Callable[[], None] = staticmethod(lambda: None)
    # The array accesses made inside this context are atomic.
    atomically: Callable[[], AbstractContextManager[None]] = nullcontext
    fence: Callable[[], None] = staticmethod(lambda: None)
    # Gives an array that a thread creates the device's own rules for indexing.
    wrap: Callable[[Any], Any] = staticmethod(lambda array: array)


position = Position()


def index_name(rank: int) -> str:
    return "lw.index()" if rank == 1 else f"lw.index{rank}()"


def rank_complaint(kernel: str, wanted: int, launched: int) -> str:
    """Explain a launch whose rank is not that of the kernel's index call."""
    shape = ("n", "rows, columns", "depth, rows, columns", "n0, n1, n2, n3")[wanted - 1]
    return (
        f"{kernel} calls {index_name(wanted)}, so its launch needs a shape of rank {wanted}, "
        f"not {launched}. Write {kernel}[{shape}](...): the shape counts threads, not blocks. "
        f"Or keep the shape, and call {index_name(launched)}."
    )


def _current(name: str) -> tuple[int, ...]:
    if position.index is None:
        raise RuntimeError(f"{name} works only inside a launch: kernel[shape](...)")
    return position.index


def _member(name: str) -> GroupMember:
    _current(name)
    if position.member is None:
        position.check_groups()
        raise ValueError(
            f"{position.kernel} calls {name}, so it needs a group size: "
            f"@lw.kernel(group=...) or {position.kernel}.options(group=...)"
        )
    return position.member


def _index(rank: int) -> Any:
    index = _current(index_name(rank))
    if len(index) != rank:
        raise TypeError(rank_complaint(position.kernel, rank, len(index)))
    return index


def index() -> int:
    """This thread's index in a launch of rank 1."""
    return int(_index(1)[0])


def index2() -> tuple[int, int]:
    """This thread's (row, column) in a launch of rank 2. The last axis varies fastest."""
    result: tuple[int, int] = _index(2)
    return result


def index3() -> tuple[int, int, int]:
    """This thread's indices in a launch of rank 3."""
    result: tuple[int, int, int] = _index(3)
    return result


def index4() -> tuple[int, int, int, int]:
    """This thread's indices in a launch of rank 4."""
    result: tuple[int, int, int, int] = _index(4)
    return result
