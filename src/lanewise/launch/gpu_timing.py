"""Times a GPU's launches for a profile, by events, so that the host need not wait for them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lanewise.devices.gpu.driver import Grid, Memory, Program, Queue
from lanewise.devices.gpu.events import RecordedEvent
from lanewise.launch.timing import current

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice


class Span(NamedTuple):
    """Unlike an `Event`, it leaves a failed check for its stream to report."""

    device: "GpuDevice"
    start: RecordedEvent
    end: RecordedEvent

    @property
    def done(self) -> bool:
        self.device._check_usable()
        return self.device._driver.reached(self.end.handle)

    def wait(self) -> None:
        self.device._check_usable()
        self.device._driver.await_event(self.end.handle)

    @property
    def seconds(self) -> float:
        return self.device._driver.seconds_between(self.start.handle, self.end.handle)


class TimedProgram(Program):
    def __init__(self, program: Program, device: "GpuDevice") -> None:
        self.program, self.device, self.max_group = program, device, program.max_group

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        """The caller holds the stream's lock, so nothing else comes between the events."""
        sample, events = current.get(), self.device._resources.events
        sample.device, start = self.device, events.record(queue, timed=True)
        self.program.launch(queue, grid, shared, words, buffers)
        sample.spans.append(Span(self.device, start, events.record(queue, timed=True)))

    def unload(self) -> None:
        self.program.unload()
