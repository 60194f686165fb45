"""A thread's place in the launch."""

import threading
from collections.abc import Callable
from typing import Any


class Position(threading.local):
    """The kernel thread that the `python` device is running on this Python thread."""

    index: tuple[int, ...] | None = None
    shape: tuple[int, ...] = ()
    # Gives an array that a thread creates the device's own rules for indexing.
    wrap: Callable[[Any], Any] = staticmethod(lambda array: array)


position = Position()


def index_name(rank: int) -> str:
    return "lw.index()" if rank == 1 else f"lw.index{rank}()"


def rank_complaint(kernel: str, wanted: int, launched: int) -> str:
    """What to tell a user who launched with a rank that the kernel's index call does not have."""
    shape = ("n", "rows, columns", "depth, rows, columns", "n0, n1, n2, n3")[wanted - 1]
    return (
        f"{kernel} calls {index_name(wanted)}, so its launch needs a shape of rank {wanted}, "
        f"not {launched}. Write {kernel}[{shape}](...): the shape counts threads, not blocks."
    )


def _current(name: str) -> tuple[int, ...]:
    if position.index is None:
        raise RuntimeError(f"{name} works only inside a launch: kernel[shape](...)")
    return position.index


def _index(rank: int) -> Any:
    index = _current(index_name(rank))
    if len(index) != rank:
        raise TypeError(rank_complaint("kernel", rank, len(index)))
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
