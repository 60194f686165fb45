"""The slow path of a launch: binds a call that no plan suits, and runs it on any device."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lanewise.declaration.kernels import Declaration
from lanewise.declaration.launches import BoundLaunch
from lanewise.devices.base import Device
from lanewise.errors import CompileError, RaceError
from lanewise.launch.measuring import measure_planning, measure_run
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports

if TYPE_CHECKING:
    from lanewise.interpreter.launch import InterpretedLaunch
    from lanewise.launch.planner import Planner

# How often a launch is planned again because another thread rebinds what it reads.
_RETRIES = 100


def launcher_for(kernel: Declaration, device: Device) -> Callable[..., None]:
    """What `kernel[shape](...)` calls, with the shape and then the arguments as they are written.

    For a compiled device it is native code, which comes back to Python only if no plan suits.
    The caller holds `LOCK`, and defers Ctrl-C during imports.
    """
    bind = kernel.parameters.bind
    planner = None if device.kind == "python" else _planner(kernel, device)

    def slow_path(shape: Any, /, *args: Any, **kwargs: Any) -> None:
        arguments = bind(args, kwargs)
        # A plan may still suit: the native launcher takes no keywords, and has only the latest.
        if not planner or planner.cache.suspended_by or planner.attempt(shape, *arguments):
            run(BoundLaunch.checked(kernel, shape, arguments, device))

    if planner and kernel.parameters.all_positional:
        return planner.cache.fast_path(slow_path)
    return slow_path


def run(launch: BoundLaunch) -> None:
    """Run a launch, after compiling and planning it if need be. On a GPU, it is only queued."""
    if launch.device.kind == "python":
        interpreted = _interpreter()(launch)
        if not interpreted.buffers:
            measure_run(launch, interpreted.run)
            return
        launch = launch._replace(device=launch.device_of(interpreted.buffers))
    kernel, device = launch.kernel, launch.device
    planner = kernel.planners.get(device) or with_whole_imports(_planner)(kernel, device)
    if planner is None:
        from lanewise.launch.native import refusal

        raise refusal(launch)
    for _ in range(_RETRIES):
        if not measure_run(launch, planner.attempt, launch.shape, *launch.arguments):
            return
        try:
            measure_planning(launch, planner.add_plan)
        except (CompileError, RaceError) as error:
            raise error.with_traceback(None) from error.__cause__  # a notebook shows every frame
    raise RuntimeError(f"{kernel.name} reads an object that is new each time it is read")


def _planner(kernel: Declaration, device: Device) -> "Planner | None":
    """The one that keeps the kernel's plans. None if the native launcher may not be compiled."""
    with LOCK:
        from lanewise.launch.native import load
        from lanewise.launch.planner import Planner

        if device not in kernel.planners and load(kernel.function):
            kernel.planners[device] = Planner()
        return kernel.planners.get(device)


@functools.cache
@with_whole_imports
def _interpreter() -> "type[InterpretedLaunch]":
    with LOCK:
        from lanewise.interpreter.launch import InterpretedLaunch

    return InterpretedLaunch
