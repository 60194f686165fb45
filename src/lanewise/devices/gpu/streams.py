"""The streams and events that users hold."""

from typing import TYPE_CHECKING, Any

from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.streams import Event, Stream

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice


class GpuStream(Stream):
    device: "GpuDevice"

    def __init__(self, device: "GpuDevice", queue: WorkQueue) -> None:
        super().__init__(device)
        self._queue = queue

    def __del__(self) -> None:
        self.device._abandoned.append(self._queue)

    def synchronize(self) -> None:
        self._queue.synchronize()

    def event(self) -> "GpuEvent":
        return GpuEvent(self.device, self)

    def wait(self, event: Event) -> None:
        if isinstance(event, GpuEvent) and event.device is self.device:
            with self._queue.lock:
                self.device._driver.queue_after(self._queue.handle, event._mark.marker)
        else:
            super().wait(event)


class GpuEvent(Event):
    device: "GpuDevice"

    def _record(self, stream: GpuStream | None) -> None:
        queue = stream._queue if stream else self.device._default()
        with queue.lock:
            self._mark = self.device._marks.new(queue.handle, timed=True)
            self._stream, self._queue, self._launches = stream, queue, queue.launches

    @property
    def done(self) -> bool:
        self.device._check_usable()
        return self.device._driver.reached(self._mark.marker)

    def synchronize(self) -> None:
        """If nothing has been launched since, this reports as `Stream.synchronize` does."""
        self._await()
        if self._queue.reporters and self._queue.launches == self._launches:
            self._queue.synchronize()

    def _await(self) -> None:
        self.device._check_usable()
        self.device._driver.await_marker(self._mark.marker)

    def _since(self, start: Any) -> float:
        return self.device._driver.seconds_between(start._mark.marker, self._mark.marker)
