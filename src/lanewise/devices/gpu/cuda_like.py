"""What the drivers for CUDA and HIP share, since HIP mirrors CUDA's functions, flags and codes.

Functions go by CUDA's names. Each returns its error code, then its results.
"""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lanewise.abi.dlpack import DEFAULT_STREAMS
from lanewise.devices.gpu.driver import Driver, EventHandle, Image, Memory, Program, Queue
from lanewise.errors import DeviceError

OUT_OF_MEMORY, NO_DEVICE, _NOT_READY = 2, 100, 600
_NON_BLOCKING_STREAM, _UNTIMED_EVENT, _PORTABLE_HOST_MEMORY = 1, 2, 1


class CudaLikeDriver(Driver):
    forward_progress = True  # a group that has started stays resident, as vendors' scans assume
    exhausted: tuple[int, ...] = (OUT_OF_MEMORY,)  # the codes of an allocation that has no room

    @abstractmethod
    def attempt(self, name: str, *args: Any) -> Any:
        """Call a function on this device, and leave the thread's current device as it was."""

    @abstractmethod
    def error(self, name: str, code: Any) -> DeviceError: ...

    def dismiss_error(self) -> None:
        """Make the runtime forget a code that was expected."""

    def call(self, name: str, *args: Any) -> Any:
        """The last result of `attempt`, which must succeed."""
        result = self.attempt(name, *args)
        if result[0]:
            raise self.error(name, result[0])
        return result[-1]

    def release(self, name: str, handle: Any) -> None:
        """Release a handle. That fails only after a fault, which the next real work reports."""
        with suppress(DeviceError):
            self.call(name, handle)

    def _reserve(self, name: str, size: int, *flags: int) -> int:
        code, address = self.attempt(name, size, *flags) if size < 2**63 else (OUT_OF_MEMORY, 0)
        if int(code) in self.exhausted:
            self.dismiss_error()
            raise MemoryError(f"there is no room for {size} bytes")
        if code:
            raise self.error(name, code)
        return int(address)

    def allocate(self, size: int) -> Memory:
        return self._reserve("cuMemAlloc", size)

    def free(self, memory: Memory) -> None:
        self.release("cuMemFree", memory)

    def pin(self, size: int) -> tuple[Any, int]:
        address = self._reserve("cuMemHostAlloc", size, _PORTABLE_HOST_MEMORY)
        return address, address

    def unpin(self, handle: Any) -> None:
        self.release("cuMemFreeHost", handle)

    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None:
        self.call("cuMemsetD8Async", memory + offset, 0, size, queue)

    def default_queue(self) -> Queue:
        return DEFAULT_STREAMS[self.target.kind]

    def new_queue(self) -> Queue:
        return int(self.call("cuStreamCreate", _NON_BLOCKING_STREAM))

    def destroy_queue(self, queue: Queue) -> None:
        if queue != self.default_queue():
            self.release("cuStreamDestroy", queue)

    def finish(self, queue: Queue) -> None:
        self.call("cuStreamSynchronize", queue)

    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        event = self.call("cuEventCreate", 0 if timed else _UNTIMED_EVENT)
        try:
            self.call("cuEventRecord", event, queue)
        except BaseException:
            self.destroy_event(event)
            raise
        return event

    def destroy_event(self, event: EventHandle) -> None:
        self.release("cuEventDestroy", event)

    def reached(self, event: EventHandle) -> bool:
        (code,) = self.attempt("cuEventQuery", event)
        if int(code) == _NOT_READY:
            self.dismiss_error()
        elif code:
            raise self.error("cuEventQuery", code)
        return not code

    def await_event(self, event: EventHandle) -> None:
        self.call("cuEventSynchronize", event)

    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        self.call("cuStreamWaitEvent", queue, event, 0)

    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        return float(self.call("cuEventElapsedTime", start, end)) / 1000


class ModuleProgram(Program):
    """A module, and the one function in it."""

    def __init__(self, driver: Any, image: Image) -> None:
        self.driver, self._image = driver, image  # the runtime may go on reading the binary
        self._module = driver.call("cuModuleLoadData", image.binary)
        try:
            self.function = driver.call("cuModuleGetFunction", self._module, image.symbol.encode())
            self.read_limits()
        except BaseException:
            self.unload()
            raise

    @abstractmethod
    def read_limits(self) -> None:
        """Set `max_group`, and whatever else a launch must know of the function."""

    def unload(self) -> None:
        self.driver.release("cuModuleUnload", self._module)


def usable_drivers(make: Callable[[int], Driver], count: int, if_none: str) -> list[Driver]:
    """A driver for each GPU that can be used, under the vendor's own ordinal."""
    found, reasons = [], []
    for ordinal in range(count):
        try:
            found.append(make(ordinal))
        except DeviceError as error:
            reasons.append(str(error))
    if not found:
        raise DeviceError("; ".join(dict.fromkeys(reasons)) or if_none)
    return found
