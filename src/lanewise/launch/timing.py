"""Times compiled launches while a profile is open.

The usual path of a launch never asks whether one is. Instead, each dispatcher's native launcher is
emptied of plans and falls back on a twin, whose own plans are timed. That catches a launcher that
was taken before the profile opened too.
"""

import time
from contextvars import ContextVar
from typing import Any

from lanewise.capture.requests import Request
from lanewise.declaration import placement
from lanewise.devices.base import Device
from lanewise.launch import dispatch, variants
from lanewise.launch.dispatch import Dispatcher
from lanewise.launch.plans import Call, WrittenPlan
from lanewise.launch.profiles import Sample

current: ContextVar[Sample] = ContextVar("lanewise_sample")


class TimedDispatcher(Dispatcher):
    def __init__(self, original: Dispatcher) -> None:
        super().__init__(original.device, original.parameters, original.options)
        self.original = original  # while it is diverted, nothing else keeps it alive
        self.untimed, self.bound = self.bound, self.attempt
        self.strays = False  # whether buffers have ever taken a launch to another device

    def slowly(self, given: Any, /, *args: Any, **kwargs: Any) -> None:
        token = current.set(sample := Sample(self.parameters.function, self.device))
        try:
            super().slowly(given, *args, **kwargs)
        finally:
            current.reset(token)
            sample.submit()

    def attempt(self, shape: Any, /, *arguments: Any) -> bool:
        """Whether no plan suited. A launch that fails a check has run."""
        sample, missed, start = current.get(), False, time.perf_counter()
        try:
            missed = bool(self.untimed(shape, *arguments))
        finally:
            seconds = time.perf_counter() - start
            sample.ran = not missed
            if sample.ran and not sample.spans:
                if self.strays:  # an empty launch on a GPU leaves no events to tell by
                    named = zip(self.parameters.hints, arguments, strict=True)
                    sample.device = self.place(placement.buffers_in(named))
                if sample.device._target is None:
                    sample.run_seconds = seconds
        return missed

    def plan(self, shape: tuple[int, ...], arguments: tuple[Any, ...]) -> WrittenPlan:
        """Planning again for code that is in memory is not compiling."""
        code = self.parameters.function.__code__
        known, start = variants.count(code), time.perf_counter()
        try:
            return super().plan(shape, arguments)
        finally:
            if variants.count(code) > known:
                current.get().compile_seconds += time.perf_counter() - start

    def find(self, device: Device, request: Request, shape: tuple[int, ...]) -> Call:
        current.get().device = device
        self.strays |= device is not self.device
        return super().find(device, request, shape)._replace(timed=True)


def _divert(dispatcher: Dispatcher) -> None:
    if not isinstance(dispatcher, TimedDispatcher):
        dispatcher.twin = dispatcher.twin or TimedDispatcher(dispatcher)
        dispatcher.route(dispatcher.twin)


def start() -> None:
    """The caller holds `LOCK`, as for `stop`."""
    if _divert not in dispatch.greeters:
        dispatch.greeters.append(_divert)
        for dispatcher in [*dispatch.LIVE]:
            _divert(dispatcher)


def stop() -> None:
    dispatch.greeters.remove(_divert)
    for dispatcher in dispatch.LIVE:
        dispatcher.route(dispatcher)
