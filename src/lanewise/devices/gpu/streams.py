"""A GPU's streams and events, as users hold them."""

from typing import Any

from lanewise.devices.base import Device
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.gpu.resources import Resources
from lanewise.devices.streams import Event, Stream


class GpuStream(Stream):
    def __init__(self, device: Device, queue: WorkQueue) -> None:
        super().__init__(device)
        self._queue = queue

    def __del__(self) -> None:
        self._queue.resources.abandoned.append(self._queue)

    def synchronize(self) -> None:
        self._queue.synchronize()

    def event(self) -> "GpuEvent":
        return GpuEvent(self.device, self._queue.resources, self)

    def wait(self, event: Event) -> None:
        if isinstance(event, GpuEvent) and event.device is self.device:
            with self._queue.lock:
                self._queue.driver.queue_after(self._queue.handle, event._recorded.handle)
        else:
            super().wait(event)


class GpuEvent(Event):
    def __init__(self, device: Device, resources: Resources, stream: Stream | None = None) -> None:
        self._resources, self._driver = resources, resources.driver
        super().__init__(device, stream)

    def _record(self, stream: GpuStream | None) -> None:
        queue = stream._queue if stream else self._resources.default_queue()
        with queue.lock:
            self._recorded = queue.record(timed=True)
            self._stream, self._queue, self._launches = stream, queue, queue.launches

    @property
    def done(self) -> bool:
        self._resources.check_usable()
        return self._driver.reached(self._recorded.handle)

    def synchronize(self) -> None:
        """Wait for the work before the event. If none came after it, report as a stream does."""
        self._await()
        if self._queue.reporters and self._queue.launches == self._launches:
            self._queue.synchronize()

    def _await(self) -> None:
        self._resources.check_usable()
        self._driver.await_event(self._recorded.handle)

    def _since(self, start: Any) -> float:
        return self._driver.seconds_between(start._recorded.handle, self._recorded.handle)
