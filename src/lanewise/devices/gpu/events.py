"""Records the driver's events, and destroys each once nothing refers to it."""

from collections import deque

from lanewise.devices.gpu.driver import Driver, EventHandle, Queue


class RecordedEvent:
    __slots__ = ("_dropped", "handle")

    def __init__(self, handle: EventHandle, dropped: deque[EventHandle]) -> None:
        self.handle, self._dropped = handle, dropped

    def __del__(self) -> None:
        """Leave the handle to be destroyed later: a finaliser may not lock, or call the driver."""
        self._dropped.append(self.handle)


class Events:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._dropped: deque[EventHandle] = deque()
        self._held: dict[int, EventHandle] = {}  # by the handle's identity

    def record(self, queue: Queue, *, timed: bool = False) -> RecordedEvent:
        while self._dropped:
            try:
                old = self._dropped.popleft()
            except IndexError:  # another thread took it
                break
            self._driver.destroy_event(self._held.pop(id(old)))
        handle = self._driver.record_event(queue, timed=timed)
        self._held[id(handle)] = handle
        return RecordedEvent(handle, self._dropped)

    def close(self) -> None:
        while self._held:
            self._driver.destroy_event(self._held.popitem()[1])
