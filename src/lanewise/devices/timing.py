"""Times a GPU's launches by events, so that the host need not wait for them."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.devices.gpu.events import RecordedEvent
    from lanewise.devices.gpu.resources import Resources


class Span:
    """The events around a launch. Unlike an `Event`, it leaves a failed check to its stream."""

    def __init__(self, resources: "Resources", start: "RecordedEvent", end: "RecordedEvent"):
        self.resources, self.start, self.end = resources, start, end

    @property
    def done(self) -> bool:
        self.resources.check_usable()
        return self.resources.driver.reached(self.end.handle)

    def wait(self) -> None:
        self.resources.check_usable()
        self.resources.driver.await_event(self.end.handle)

    @property
    def seconds(self) -> float:
        return self.resources.driver.seconds_between(self.start.handle, self.end.handle)


# While this holds a list, each launch on a GPU adds its span to it.
spans: ContextVar[list[Span] | None] = ContextVar("lanewise_spans", default=None)
