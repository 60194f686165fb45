"""Run a kernel's function once for each thread of a launch."""

import contextlib
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from lanewise.declaration import shapes
from lanewise.errors import CompileError
from lanewise.interpreter import source
from lanewise.interpreter.arrays import View
from lanewise.interpreter.captures import Captures
from lanewise.interpreter.groups import Geometry, GroupLaunch
from lanewise.interpreter.launch_arrays import Allocation, Memory
from lanewise.interpreter.ordering import Thread
from lanewise.language.annotations import bare_signature
from lanewise.language.threads import position


def run(
    function: Callable[..., Any],
    shape: tuple[int, ...],
    arguments: dict[str, object],
    *,
    origins: Mapping[int, object],
    group: tuple[int, ...] | None,
    checks: bool,
    independent: bool = False,
    warp_size: int = 32,
    max_shared: int = 65536,
) -> None:
    """Launch `function`. If it uses its `group`, `shape` must be whole groups.

    Bounds and races are checked whatever `checks` is. Without it, an `int` wraps when stored.
    Under `independent`, conflicts between threads are no error.
    """
    name = getattr(function, "__name__", "kernel")
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise CompileError(f"{name} cannot be a kernel: it uses yield or async. Store to an array.")
    memory = Memory(checks, independent, _run_thread.__code__)
    try:
        call = _bind(function, arguments, Captures(memory, origins))
        body = functools.partial(_run_thread, call, memory, name)
        context = functools.partial(_launching, memory, name, shape, group)
        if group is not None and not any(map(operator.mod, shape, group)):
            GroupLaunch(Geometry(shape, group, warp_size, max_shared), memory, body, context).run()
        else:
            with context():
                for index in itertools.product(*map(range, shape)):
                    body(Thread(index))
        memory.judge_suspects()
    finally:
        memory.close()


def _bind(
    function: Callable[..., Any], arguments: dict[str, object], captures: Captures
) -> Callable[[], object]:
    translated: Any = {name: captures.translate(value, name) for name, value in arguments.items()}
    bound = inspect.BoundArguments(bare_signature(function), translated)
    return functools.partial(captures.translate(function, "kernel"), *bound.args, **bound.kwargs)


@contextlib.contextmanager
def _launching(
    memory: Memory, name: str, shape: tuple[int, ...], group: tuple[int, ...] | None
) -> Iterator[None]:
    """Point the language's functions at this launch, on the calling Python thread."""
    outer = dict(vars(position))
    position.kernel, position.shape, position.member = name, shape, None
    if group is not None:
        position.check_groups = functools.partial(shapes.check_whole_groups, name, shape, group)
    position.wrap = lambda array: View.of(Allocation(memory, "local", array))
    position.atomically = lambda: memory
    position.fence = memory.fence
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        vars(position).clear()
        vars(position).update(outer)


def _run_thread(call: Callable[[], object], memory: Memory, name: str, thread: Thread) -> None:
    memory.thread = thread
    position.index = thread.index
    try:
        call()
    except Exception as error:
        if error is memory.reported:
            _end_at_users_line(error)
        else:
            error.add_note(f"in {thread} of {name}")
        raise
    memory.updates.interrupt()


def _end_at_users_line(error: Exception) -> None:
    """Drop the device's own frames, so that a post-mortem debugger opens in the kernel."""
    entry, last = error.__traceback__, None
    while entry is not None:
        if not source.is_hidden(entry.tb_frame):
            last = entry
        entry = entry.tb_next
    if last is not None:
        last.tb_next = None
