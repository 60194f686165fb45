"""Times a GPU's launches for a profile, by events, so that the host need not wait for them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lanewise.devices.gpu.driver import Memory, Program, Queue, Triple
from lanewise.devices.gpu.marks import Mark
from lanewise.launch.timing import current

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice


class Span(NamedTuple):
    """Unlike an `Event`, it leaves a failed check for its stream to report."""

    device: "GpuDevice"
    start: Mark
    end: Mark

    @property
    def done(self) -> bool:
        self.device._check_usable()
        return self.device._driver.reached(self.end.marker)

    def wait(self) -> None:
        self.device._check_usable()
        self.device._driver.await_marker(self.end.marker)

    @property
    def seconds(self) -> float:
        return self.device._driver.seconds_between(self.start.marker, self.end.marker)


class TimedProgram(Program):
    def __init__(self, program: Program, device: "GpuDevice") -> None:
        self.program, self.device, self.max_group = program, device, program.max_group

    def launch(
        self,
        queue: Queue,
        groups: Triple,
        group: Triple,
        shared: int,
        words: bytes,
        buffers: Sequence[Memory],
    ) -> None:
        """The caller holds the stream's lock, so nothing else comes between the events."""
        sample, marks = current.get(), self.device._marks
        sample.device, start = self.device, marks.new(queue, timed=True)
        self.program.launch(queue, groups, group, shared, words, buffers)
        sample.spans.append(Span(self.device, start, marks.new(queue, timed=True)))

    def unload(self) -> None:
        self.program.unload()
