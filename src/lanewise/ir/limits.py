"""How large a module may be. Each limit is well above what the frontend lets a kernel reach."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.support.interrupts import reentrant_lock

MAX_TEXT = 32 << 20  # characters
MAX_OPERATIONS = 400_000  # once every call is inlined
MAX_DEPTH = 2000  # of constructs and calls
MAX_CALLERS = 500  # in a location's chain

_RECURSION_ROOM = 10_000
_RECURSION_LOCK = reentrant_lock()


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Raise Python's recursion limit, since the compiler recurses on code that nests this deep."""
    with _RECURSION_LOCK:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _RECURSION_ROOM)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
