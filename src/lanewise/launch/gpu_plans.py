"""Plans by which the native launcher packs a GPU kernel's words for a `KernelRunner`."""

import functools
from typing import Any

import numpy as np

from lanewise.abi.buffers import DeviceView
from lanewise.abi.facts import SMALL_LIMIT, widest_scalar
from lanewise.abi.host_layout import ArrayFlag, Plan, Step
from lanewise.abi.launches import Header
from lanewise.abi.sharing.hazards import PARAMETERS
from lanewise.capture import guards, paths
from lanewise.capture.guard_sets import inputs
from lanewise.devices.gpu.device import GpuDevice
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.sources import device_of
from lanewise.launch import hazards
from lanewise.launch.gpu_launches import ArrayInput, KernelRunner
from lanewise.launch.plans import PlanWriter, WrittenPlan
from lanewise.launch.resolution import ResolvedLaunch

# As a `Watched.SPACE`. The host's is -1.
_DEVICE_MEMORY = -2


class GpuPlanWriter(PlanWriter):
    def __init__(
        self, objects: dict[paths.Path, Any], count: int, device: GpuDevice, queue: WorkQueue
    ) -> None:
        super().__init__(objects, count)
        self.device, self.queue, self.slots = device, queue, Header.INPUTS
        self.buffers: dict[int, int] = {}  # by the register of an array on a GPU, its buffer's

    def unwrap(self, kind: str, register: int) -> None:
        if kind == "ndarray":
            return super().unwrap(kind, register)
        if kind == "view":
            self.same(self.fetch(Step.ATTRIBUTE, register, "device"), self.device)
            self.buffers[register] = register
        else:
            self.buffers[register] = self.call(_importer(self.device, self.queue), register)
        self.step(Step.ATTRIBUTE, self.buffers[register], self.keep("_view"))

    def fetch_words(self) -> int:
        self.step(Step.PACK, 0, self.slots)
        return self.fetched()

    def fetch_shared_size(self, formula: tuple[Any, ...]) -> None:
        size: Any = 0
        if formula:
            from lanewise.ir.formulas import evaluate

            if any(step[0] == "word" for step in formula):
                self.call(functools.partial(evaluate, formula), self.fetch_words())
                return
            size = evaluate(formula, b"")
        self.fetch(Step.CONSTANT, 0, size)

    def array_flags(self, dtype: np.dtype[Any]) -> int:
        offset = ArrayFlag.OFFSET * (not self.queue.driver.target.has_addresses)
        alignment = ArrayFlag.ALIGNMENT * widest_scalar(dtype)
        return super().array_flags(dtype) | offset | alignment


def _importer(device: GpuDevice, queue: WorkQueue) -> Any:
    def borrow(array: Any) -> Any:
        """Make a buffer of another library's array. An error means that the plan does not apply."""
        if device_of(array, device) is not device:
            raise TypeError("is on another device")
        return device._borrow(array, queue)

    return borrow


def write_plan(launch: ResolvedLaunch) -> WrittenPlan:
    """Write a plan whose handler gets the shared size, the words, and each block or host array."""
    device: Any = launch.device
    stream: Any = launch.kernel.options.stream
    queue = stream._queue if stream else device._resources.default_queue()
    artefact, names = launch.artefact, tuple(launch.kernel.parameters.hints)
    writer = GpuPlanWriter(launch.objects, len(names), device, queue)
    writer.guard_all(artefact)
    assert artefact.layout is not None
    writer.fetch_shared_size(artefact.layout.shared)
    for single in artefact.layout.singles:
        writer.step(Step.SINGLE, 0, single)
    writer.fetch_words()
    word, found, spaces = Header.INPUTS, [], {}
    given = inputs(artefact.guards).items()
    for (path, expected), written in zip(given, artefact.written, strict=True):
        if isinstance(expected, guards.Array):
            on_host = not isinstance(launch.objects[path], DeviceView)
            if on_host:
                writer.call(np.asarray, writer.register(path))
            else:
                buffer = writer.buffers[writer.register(path[:-1])]
                block = writer.fetch(Step.ATTRIBUTE, buffer, "_block")
                space = _DEVICE_MEMORY if queue.driver.target.has_addresses else block
                spaces[word - Header.INPUTS + PARAMETERS] = space
            found.append(ArrayInput(paths.spell(path, names), word, on_host, written))
            word += 2 * expected.rank
        word += 1
    runner = KernelRunner(launch, queue, found)
    header = {
        Plan.SMALL_GRID: max(launch.shape) < SMALL_LIMIT,
        Plan.GROUPED: bool(artefact.group),
        Plan.HANDED: 2 + len(found),
        Plan.STATUS: runner.status_word,
        Plan.TICKET: runner.ticket,
        Plan.HAZARDS: hazards.write_test(writer, launch, Header.INPUTS, spaces),
    }
    return writer.finish(header, artefact.group or (1,) * len(launch.shape), runner.handler())
