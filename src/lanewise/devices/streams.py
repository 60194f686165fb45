"""Streams and events. These classes serve the host, where a launch has ended when it returns."""

import time
from typing import TYPE_CHECKING, Any, NoReturn, Self

from lanewise.errors import DeviceError

if TYPE_CHECKING:
    from lanewise.devices.base import Device


class Stream:
    """A sequence of launches that run in order. Give it to a kernel as the option `stream`."""

    def __init__(self, device: "Device") -> None:
        self.device = device

    def synchronize(self) -> None:
        """Wait for the stream's work, write what it printed, and raise any check that failed."""

    def event(self) -> "Event":
        """An event that is reached when the work so far has ended."""
        return Event(self.device, self)

    def wait(self, event: "Event") -> None:
        """Make the stream's later work wait for an event, which may be another device's."""
        _check_event(event)
        event._await()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream belongs to its process, and cannot be pickled or copied")

    def __repr__(self) -> str:
        return f"<lanewise stream on {self.device.name}>"


class Event:
    """A point in a stream. It is recorded when it is made."""

    def __init__(self, device: "Device", stream: Stream | None = None) -> None:
        self.device = device
        self.record(stream)

    def record(self, stream: Stream | None = None) -> Self:
        """Move the event to the present end of a stream; by default the device's own."""
        if stream is not None:
            check_stream(stream, self.device)
        self._record(stream)
        return self

    @property
    def done(self) -> bool:
        """Whether the work before the event has ended. This does not wait."""
        return True

    def synchronize(self) -> None:
        """Wait for the work before the event."""

    def seconds_since(self, start: "Event") -> float:
        """The device's time from another event to this one. This waits for both."""
        _check_event(start)
        if start.device is not self.device:
            raise DeviceError(
                f"events on {start.device.name} and on {self.device.name} have different clocks"
            )
        start._await()
        self.synchronize()
        return self._since(start)

    def _record(self, stream: Any) -> None:
        self._time = time.perf_counter()

    def _await(self) -> None:
        """Wait for the event, and leave any failed check for its own stream to report."""

    def _since(self, start: Any) -> float:
        return float(self._time - start._time)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an event belongs to its process, and cannot be pickled or copied")

    def __repr__(self) -> str:
        return f"<lanewise event on {self.device.name}>"


def _check_event(event: object) -> None:
    if not isinstance(event, Event):
        raise TypeError(f"an event comes from device.event() or stream.event(), not {event!r}")


def check_stream(stream: object, device: "Device | None") -> None:
    if not isinstance(stream, Stream):
        raise TypeError(f"a stream comes from device.stream(), and cannot be {stream!r}")
    if device is not None and stream.device is not device:
        raise DeviceError(f"the stream belongs to {stream.device.name}, not to {device.name}")
