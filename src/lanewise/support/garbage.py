"""Keeps Python's cycle collector from scanning the same live objects over and over."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects from one collection to the next, which bounds the garbage that waits for it.
_THRESHOLD = 200_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """For work that makes many objects. A threshold that is higher, or off, is left alone."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _THRESHOLD:
        yield
        return
    try:
        gc.set_threshold(_THRESHOLD)
        yield
    finally:
        gc.set_threshold(*usual)
