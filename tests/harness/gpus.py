"""What the tests of GPU devices share."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.gpu.device import GpuDevice
from lanewise.devices.gpu.driver import Program
from tests.harness import devices

# One real driver with offsets, and one stand-in with addresses that runs nothing until it must.
GPUS = ("opencl", "cuda-shim", *devices.HARDWARE)
on_some = pytest.mark.devices(*devices.HOSTS, *GPUS)
on_all = pytest.mark.devices(*devices.ALL)


@lw.kernel
def add(x, y, out):
    i = lw.index()
    out[i] = x[i] + y[i]


@lw.kernel
def bump(x):
    x[lw.index()] += 1


def ints(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def same(found, expected):
    __tracebackhide__ = True
    found = found.numpy() if hasattr(found, "numpy") else found
    np.testing.assert_array_equal(found, expected, strict=isinstance(expected, np.ndarray))


class Watched:
    """Passes calls on to a driver and notes them. Its limits can be lowered."""

    def __init__(self, driver, room=None, max_group=None, **limits):
        self.driver, self.room, self.max_group = driver, room, max_group
        self.calls, self.launches, self.sizes = [], [], {}
        vars(self).update(limits)

    def __getattr__(self, name):
        found = getattr(self.driver, name)
        if not callable(found):
            return found

        def call(*args, **kwargs):
            self.calls.append(name)
            return found(*args, **kwargs)

        return call

    @property
    def used(self):
        return sum(self.sizes.values())

    def allocate(self, size):
        self.calls.append("allocate")
        if self.room is not None and self.used + size > self.room:
            raise MemoryError
        memory = self.driver.allocate(size)
        self.sizes[id(memory)] = size
        return memory

    def free(self, memory):
        self.calls.append("free")
        del self.sizes[id(memory)]
        self.driver.free(memory)

    def load(self, image):
        self.calls.append("load")
        return _WatchedProgram(self, self.driver.load(image))

    def close(self):
        """The driver is another device's too, which closes it."""
        self.calls.append("close")


class _WatchedProgram(Program):
    def __init__(self, watcher, program):
        self.watcher, self.program = watcher, program
        self.max_group = watcher.max_group or program.max_group

    def launch(self, queue, grid, *rest):
        self.watcher.launches.append(grid)
        self.program.launch(queue, grid, *rest)

    def unload(self):
        self.watcher.calls.append("unload")
        self.program.unload()


def twin(device, **limits):
    """A new device on the same hardware, with memory, streams and limits of its own."""
    return GpuDevice(Watched(device._driver, **limits), "twin")
