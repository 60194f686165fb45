"""Steps that would lose items if an exception, such as Ctrl-C's, left them half done."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.support.interrupts import uninterrupted


def then_always(work: Callable[[], object], settle: Callable[[], object]) -> None:
    """`settle` runs to its end, wherever an exception arises. It must bear being repeated."""
    try:
        work()
        settle()
    except BaseException:
        uninterrupted(settle)()
        raise


def copy_together(sources: Sequence[Any], targets: Sequence[Any]) -> None:
    """Overwrite all of the arrays or buffers, or none. A None stands for no array."""

    def copy() -> None:
        for source, target in zip(sources, targets, strict=True):
            if target is not None:
                target[...] = source

    then_always(lambda: None, copy)
