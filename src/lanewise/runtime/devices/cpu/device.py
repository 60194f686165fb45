"""The `cpu` device, and the slow path of a launch: whatever the native launcher has no plan for."""

from typing import Any

from lanewise.backends.cpu.host.layout import Plan, Pool
from lanewise.binding import arrays, manifest, paths
from lanewise.binding.requests import Request
from lanewise.runtime import shapes
from lanewise.runtime.devices.base import Device, Launcher
from lanewise.runtime.devices.cpu import variants
from lanewise.runtime.devices.cpu.host import FIRST_PLAN, LOCK, host
from lanewise.runtime.devices.cpu.plans import write_plan
from lanewise.runtime.devices.cpu.reports import Reporter
from lanewise.runtime.options import Options
from lanewise.runtime.parameters import Parameters

# The launcher tries plans in turn, so the oldest are dropped; their code stays in memory.
MAX_PLANS = 16
# How often a launch is planned again because another thread rebinds what it reads.
_RETRIES = 100


class CpuDevice(Device):
    name = kind = "cpu"
    forward_progress = True

    @property
    def compute_units(self) -> int:
        return int(host().pool[Pool.THREADS])

    def _launcher(self, parameters: Parameters, options: Options) -> Launcher:
        shapes.check_group_size(options.group, self.max_group)
        return _Dispatcher(parameters, options).launch


def _missed(*_: object) -> bool:
    return True


class _Dispatcher:
    """`launch` takes a call as the user wrote it; `bound` takes one argument for each parameter."""

    def __init__(self, parameters: Parameters, options: Options) -> None:
        self.parameters, self.options = parameters, options
        self.launch, fast = host().launcher(self.slowly)
        self.bound, plans = host().launcher(_missed)
        self.lists = [plans, fast] if parameters.all_positional else [plans]

    def slowly(self, given: Any, /, *args: Any, **kwargs: Any) -> None:
        arguments = self.parameters.bind(args, kwargs)
        if not self.bound(given, *arguments):
            return
        shape = shapes.launch_shape(self.parameters.name, given)
        shapes.check_group_rank(self.parameters.name, shape, self.options.group)
        for _ in range(_RETRIES):
            with LOCK:
                plan = self.plan(shape, arguments)
                for plans in self.lists:
                    plans[FIRST_PLAN:] = [plan, *plans[FIRST_PLAN : FIRST_PLAN + MAX_PLANS - 1]]
            if not self.bound(shape, *arguments):
                return
        raise RuntimeError(
            f"{self.parameters.name} reads an object that is new each time it is read"
        )

    def plan(
        self, shape: tuple[int, ...], arguments: tuple[Any, ...]
    ) -> tuple[bytes, list[object]]:
        name, options = self.parameters.name, self.options
        passing, roots = self.parameters.check(arguments)
        request = Request(
            self.parameters.function,
            passing,
            roots,
            len(shape),
            options.group,
            options.math,
            options.checks,
        )
        small_grid = max(shape) < arrays.SMALL_LIMIT
        artefact, objects = variants.find(request, small_grid)
        for item, written in zip(
            manifest.inputs(artefact.observations), artefact.written, strict=True
        ):
            if written and not objects[item.path].flags.writeable:
                culprit = paths.spell(item.path, tuple(self.parameters.hints))
                raise ValueError(f"{name} writes to {culprit!r}, which is a read-only array")
        tile = artefact.group or (*[1] * (len(shape) - 1), artefact.lanes)
        if artefact.group:
            shapes.check_whole_groups(name, shape, tile)
        header = {
            Plan.SMALL_GRID: small_grid,
            Plan.ENTRY: variants.address(artefact),
            Plan.GROUPED: bool(artefact.group),
        }
        reporter = Reporter(name, len(shape), artefact.sites, objects.values())
        return write_plan(artefact, objects, len(arguments), header, tile, reporter)
