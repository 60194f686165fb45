"""The driver's events, each destroyed once when nothing refers to it."""

from collections import deque

from lanewise.devices.gpu.driver import Driver, Marker, Queue


class Mark:
    __slots__ = ("_spent", "marker")

    def __init__(self, marker: Marker, spent: deque[Marker]) -> None:
        self.marker, self._spent = marker, spent

    def __del__(self) -> None:
        """This may run anywhere, so it takes no lock and makes no call to the driver."""
        self._spent.append(self.marker)


class Marks:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._spent: deque[Marker] = deque()
        self._held: dict[int, Marker] = {}  # by the handle's identity

    def new(self, queue: Queue, *, timed: bool = False) -> Mark:
        while self._spent:
            try:
                old = self._spent.popleft()
            except IndexError:  # another thread took it
                break
            self._driver.destroy_marker(self._held.pop(id(old)))
        marker = self._driver.mark(queue, timed=timed)
        self._held[id(marker)] = marker
        return Mark(marker, self._spent)

    def close(self) -> None:
        while self._held:
            self._driver.destroy_marker(self._held.popitem()[1])
