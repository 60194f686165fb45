"""Times the planning and the running of launches, for the profiles that are open."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from lanewise.capture.ownership import is_own
from lanewise.declaration.launches import BoundLaunch
from lanewise.devices import timing
from lanewise.devices.base import Device
from lanewise.support.forks import LOCK

if TYPE_CHECKING:
    from lanewise.launch.profiles import Profile

open_profiles: list["Profile"] = []

# A kernel's name, file and line, and a device. Closures of one definition share a row, and none of
# them is kept alive.
RowKey: TypeAlias = tuple[str, str, int, str]
# Calls, compile seconds and run seconds.
RowSums: TypeAlias = tuple[int, float, float]


def measure_run(launch: BoundLaunch, run: Callable[..., Any], *arguments: Any) -> Any:
    """Call `run`, and count the launch in the open profiles unless that gives True for a miss.

    A launch that fails a check has run.
    """
    if not open_profiles:
        return run(*arguments)
    spans: list[timing.Span] = []
    profiles, missed = [*open_profiles], False
    token, start = timing.spans.set(spans), time.perf_counter()
    try:
        return (missed := run(*arguments))
    finally:
        seconds = time.perf_counter() - start
        timing.spans.reset(token)
        if spans:
            _record(profiles, launch, spans[0].resources.name, (1, 0.0, 0.0), spans)
        elif not missed:  # an empty launch on a GPU leaves no events to tell its device by
            device = launch.device_of_arguments() if 0 in launch.shape else launch.device
            sums = (1, 0.0, 0.0 if device._target else seconds)
            _record(profiles, launch, device.name, sums)


def measure_planning(launch: BoundLaunch, plan: Callable[[BoundLaunch], Device]) -> None:
    """Call `plan`, and count its time as compiling if the process has gained code by it."""
    if not open_profiles:
        plan(launch)
        return
    from lanewise.launch.variants import cache_for

    variants = cache_for(launch.kernel.function.__code__)
    profiles, device, seconds = [*open_profiles], None, 0.0
    try:
        with LOCK:  # so that waiting for another thread's compilation does not count
            known, start = variants.count(), time.perf_counter()
            try:
                device = plan(launch)
            finally:
                seconds = (time.perf_counter() - start) * (variants.count() > known)
    finally:
        if seconds:
            name = (device or launch.device_of_arguments()).name
            _record(profiles, launch, name, (0, seconds, 0.0))


def _record(
    profiles: list["Profile"],
    launch: BoundLaunch,
    device: str,
    sums: RowSums,
    spans: Sequence[timing.Span] = (),
) -> None:
    function = launch.kernel.function
    name, code = function.__name__, function.__code__
    if is_own(function):
        name = f"{function.__module__}.{name}"
    for each in profiles:
        each._add((name, code.co_filename, code.co_firstlineno, device), sums, spans)
