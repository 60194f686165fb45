"""Run a kernel's function once for each thread of a launch."""

import contextlib
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lanewise.declaration import shapes
from lanewise.declaration.launches import BoundLaunch
from lanewise.errors import CompileError
from lanewise.interpreter import source
from lanewise.interpreter.allocations import Allocation, Memory
from lanewise.interpreter.arguments import converted_arguments
from lanewise.interpreter.captures import Captures
from lanewise.interpreter.groups import GroupLaunch
from lanewise.interpreter.happens_before import Thread
from lanewise.interpreter.views import View
from lanewise.language.threads import position


class InterpretedLaunch:
    """A launch with checked views in place of its arrays. It can be run once.

    Bounds and races are checked whatever the option `checks` is. Without it, an `int` wraps when
    stored. Under `independent`, conflicts between threads are no error.
    """

    def __init__(self, launch: BoundLaunch) -> None:
        kernel, device, function = launch.kernel, launch.device, launch.kernel.function
        shapes.check_group_size(kernel.options.group, device.max_group)
        if device.warp_size not in (32, 64):
            raise ValueError(
                f"the python device's warp_size must be 32 or 64, not {device.warp_size}"
            )
        arguments, origins = converted_arguments(launch)
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise CompileError(
                f"{kernel.name} cannot be a kernel: it uses yield or async. Store to an array."
            )
        self._launch, options = launch, kernel.options
        self._memory = Memory(options.checks, options.independent, _run_thread.__code__)
        captures = self._captures = Captures(self._memory, origins)
        views: Any = {
            name: captures.instance(value) if name == "self" else captures.substitute(value, name)
            for name, value in arguments.items()
        }
        bound = inspect.BoundArguments(kernel.parameters.signature, views)
        self._call = functools.partial(
            captures.substitute(function, "kernel"), *bound.args, **bound.kwargs
        )
        self.buffers = captures.buffers  # if there are any, their device must run it instead
        if self.buffers:
            self._memory.close()

    def run(self) -> None:
        kernel, shape = self._launch.kernel, self._launch.shape
        memory, group = self._memory, kernel.options.group
        body = functools.partial(_run_thread, self._call, memory, kernel.name)
        context = functools.partial(_launching, memory, kernel.name, shape, group)
        try:
            if group is not None and not any(map(operator.mod, shape, group)):
                GroupLaunch(self._launch, memory, body, context).run()
            else:
                with context():
                    for index in itertools.product(*map(range, shape)):
                        body(Thread(index))
            memory.confirm_races()
        finally:
            memory.close()
            self._captures.write_back()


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
        if not source.is_internal(entry.tb_frame):
            last = entry
        entry = entry.tb_next
    if last is not None:
        last.tb_next = None
