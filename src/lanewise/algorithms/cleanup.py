"""Cleans up after steps that would lose items if an exception, such as Ctrl-C's, ended them."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.support.interrupts import uninterrupted


def run_with_cleanup(work: Callable[[], object], cleanup: Callable[[], object]) -> None:
    """Run `work`, then `cleanup` to its end wherever an exception arises. It may run twice."""
    try:
        work()
        cleanup()
    except BaseException:
        uninterrupted(cleanup)()
        raise


def copy_all_or_none(sources: Sequence[Any], targets: Sequence[Any]) -> None:
    """Overwrite all of the arrays or buffers, or none. A None stands for no array."""

    def copy() -> None:
        for source, target in zip(sources, targets, strict=True):
            if target is not None:
                target[...] = source

    run_with_cleanup(lambda: None, copy)
