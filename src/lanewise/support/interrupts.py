"""Keeps Ctrl-C out of code that it would leave broken for the rest of the process.

llvmlite takes its lock and hands over objects in Python code, so an exception there can leave the
lock held or an object freed twice. Python cannot interrupt LLVM itself anyway. An import that is
interrupted can leave Python's own import lock held.
"""

import functools
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Importing `signal` would add its enums to every cold start. This is always loaded.
_signal: Any = sys.modules.get("_signal") or __import__("_signal")


def uninterrupted(function: Callable[P, R]) -> Callable[P, R]:
    """A Ctrl-C that arrives during the call is handled after it."""
    return _deferring(function, lambda _frame, _outermost: True)


def with_whole_imports(function: Callable[P, R]) -> Callable[P, R]:
    """The same, but only for one that arrives while the call is importing something."""
    return _deferring(function, _is_importing)


def with_deaf_children(start: Callable[[], R]) -> R:
    """Call `start`. The processes that it starts never hear Ctrl-C, even while they are importing.

    They inherit this thread's mask of signals, which Windows lacks.
    """
    if sys.platform == "win32":
        return start()
    before = _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGINT])
    try:
        return uninterrupted(start)()  # another thread may still take the signal
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, before)


def _is_importing(frame: FrameType | None, outermost: CodeType) -> bool:
    while frame and frame.f_code is not outermost:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _deferring(
    function: Callable[P, R], waits: Callable[[FrameType | None, CodeType], bool]
) -> Callable[P, R]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        handler, arrived = _signal.getsignal(_signal.SIGINT), []
        defers = callable(handler)

        def receive(number: int, frame: FrameType | None) -> None:
            if waits(frame, function.__code__):
                arrived.append((number, frame))
            else:
                handler(number, frame)

        try:
            try:
                if defers:
                    _signal.signal(_signal.SIGINT, receive)
            except ValueError:  # another thread than the main one, which alone runs handlers
                defers = False
            return function(*args, **kwargs)
        finally:
            if defers:
                _signal.signal(_signal.SIGINT, handler)
            if arrived:
                handler(*arrived.pop())

    return call


def reentrant_lock() -> Any:
    """An `RLock` that `with` never leaves held.

    Python 3.14 may raise KeyboardInterrupt between a built-in `__enter__` and the block.
    """
    lock = threading.RLock()

    class Lock:
        acquire, release, __exit__ = lock.acquire, lock.release, lock.__exit__

        def __enter__(self) -> None:
            held: list[bool] = []
            try:
                held.extend(map(lock.acquire, [True]))  # no handler runs between the two steps
            except BaseException:
                if held:
                    lock.release()
                raise

    return Lock() if sys.version_info[:2] == (3, 14) else lock
