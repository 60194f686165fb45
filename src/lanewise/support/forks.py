"""Makes `fork` wait, by a lock, for whatever a child could not take over half done.

It is held while anything is compiled, loaded or freed, so that no child finds LLVM in mid-call. It
is also held for the imports that Lanewise puts off until their first use, since a child would wait
for ever on a module that another thread of its parent was importing.
"""

import os
from collections.abc import Callable

from lanewise.support.interrupts import reentrant_lock

LOCK = reentrant_lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def before_fork(action: Callable[[], None]) -> Callable[[], None]:
    """Have `fork` run `action` before it takes the lock."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=action)
    return action


def after_fork_in_child(action: Callable[[], None]) -> Callable[[], None]:
    """Have each forked child run `action` first. Windows has no `fork`."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)
    return action
