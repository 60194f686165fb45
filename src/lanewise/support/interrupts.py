"""Defers Ctrl-C in code that it would leave broken for the rest of the process.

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


def uninterrupted(function: Callable[P, R], *, also_fatal: bool = False) -> Callable[P, R]:
    """Wrap a function so that a Ctrl-C that arrives during a call is handled after it.

    `also_fatal` defers SIGTERM too, and signals that have no handler but would end the process.
    """
    return _deferring(function, lambda _frame, _outermost: True, also_fatal)


def with_whole_imports(function: Callable[P, R]) -> Callable[P, R]:
    """Like `uninterrupted`, but only for a Ctrl-C that arrives while the call is importing."""
    return _deferring(function, _is_importing, False)


def _is_importing(frame: FrameType | None, outermost: CodeType) -> bool:
    while frame and frame.f_code is not outermost:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _deferring(
    function: Callable[P, R], waits: Callable[[FrameType | None, CodeType], bool], also_fatal: bool
) -> Callable[P, R]:
    numbers = (_signal.SIGINT, _signal.SIGTERM) if also_fatal else (_signal.SIGINT,)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        handlers: dict[int, Any] = {}
        arrived: dict[int, FrameType | None] = {}

        def receive(number: int, frame: FrameType | None) -> None:
            if waits(frame, function.__code__):
                arrived[number] = frame
            else:
                handlers[number](number, frame)

        try:
            for number in numbers:
                handler = _signal.getsignal(number)
                if callable(handler) or (also_fatal and handler == _signal.SIG_DFL):
                    handlers[number] = handler
                    try:
                        _signal.signal(number, receive)
                    except ValueError:  # not the main thread, which alone runs handlers
                        del handlers[number]
            return function(*args, **kwargs)
        finally:
            for number in reversed(handlers):  # Ctrl-C's is last, since it may raise at once
                _signal.signal(number, handlers[number])
            while arrived:
                number = max(arrived)  # SIGTERM is first, for the same reason
                if callable(handlers[number]):
                    handlers[number](number, arrived.pop(number))
                else:
                    _signal.raise_signal(number)
                    del arrived[number]

    return call


def reentrant_lock() -> Any:
    """Make an `RLock` that `with` never leaves held.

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
