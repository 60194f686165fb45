"""The slow path of a launch on a compiled device: whatever the native launcher has no plan for."""

import functools
import time
import weakref
from collections.abc import Callable
from typing import Any

from lanewise import bundles
from lanewise.abi.buffers import DeviceView
from lanewise.abi.facts import SMALL_LIMIT
from lanewise.capture import manifest, paths
from lanewise.capture.requests import Request
from lanewise.capture.verdicts import verdict
from lanewise.compiler import jit
from lanewise.declaration import placement, shapes
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters, as_given
from lanewise.devices.base import Device
from lanewise.errors import CompileError, RaceError
from lanewise.launch import cpu_plans, hazards, variants
from lanewise.launch.native import FIRST_PLAN, host
from lanewise.launch.plan_index import PlanIndex
from lanewise.launch.plans import Call, WrittenPlan
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports

# The launcher tries plans in turn, so it has only the latest. The rest are found by the index.
MAX_PLANS = 16
# How often a launch is planned again because another thread rebinds what it reads.
_RETRIES = 100
# A launch on a GPU returns before it has run, so each counts as this long against a stopgap.
_GPU_SECONDS = variants.PATIENCE / 32

# For profiles, under `LOCK`: every dispatcher, and what is called with each new one.
LIVE: "weakref.WeakSet[Dispatcher]" = weakref.WeakSet()
greeters: list[Callable[["Dispatcher"], None]] = []


class Dispatcher:
    """`launch` takes a call as the user wrote it; `bound` takes one argument for each parameter.

    A call with buffers in it runs on their device, so the plans may be for several devices.
    """

    def __init__(self, device: Device, parameters: Parameters, options: Options) -> None:
        self.device, self.parameters, self.options = device, parameters, options
        self.fallback = self.slowly  # the launcher borrows it, even once it has been replaced
        self.launch, self.fast = host().launcher(self.fallback)
        self.index = PlanIndex(self.put_first)
        self.bound, self.plans = host().launcher(self.index.attempt)
        self.twin: Dispatcher | None = None
        # Plans that only `bound` has, so that their launches are timed; and the least each counts.
        self.stopgaps: list[tuple[WrittenPlan, float]] = []
        with LOCK:
            self.route(self)
            LIVE.add(self)
            for greet in greeters:
                greet(self)

    def route(self, to: "Dispatcher") -> None:
        """Make `launch` go by this dispatcher's plans, or hand every call to another."""
        direct = to is self and self.parameters.all_positional
        self.lists = [self.plans, self.fast] if direct else [self.plans]
        self.fast[FIRST_PLAN - 1 :] = [to.fallback, *(self.lasting_plans() if direct else ())]

    def lasting_plans(self) -> list[WrittenPlan]:
        return [plan for plan in self.plans[FIRST_PLAN:] if not self.is_stopgap(plan)]

    def is_stopgap(self, plan: WrittenPlan) -> bool:
        return any(plan is stopgap for stopgap, _ in self.stopgaps)

    def put_first(self, plan: WrittenPlan) -> None:
        with LOCK:
            for plans in [self.plans] if self.is_stopgap(plan) else self.lists:
                others = [other for other in plans[FIRST_PLAN:] if other is not plan]
                plans[FIRST_PLAN:] = [plan, *others[: MAX_PLANS - 1]]

    def on_trial(self, shape: Any, /, *arguments: Any) -> bool:
        """As `bound`. Once the kernel has spent long enough in stopgaps, they are dropped."""
        least, start = max((s for _, s in self.stopgaps), default=0), time.perf_counter()
        if self.bound(shape, *arguments):
            return True
        family = variants.family_of(self.parameters.function.__code__)
        family.patience -= max(time.perf_counter() - start, least)
        if family.patience <= 0:
            with LOCK:
                self.plans[FIRST_PLAN:], self.stopgaps = self.lasting_plans(), []
        return False

    def slowly(self, given: Any, /, *args: Any, **kwargs: Any) -> None:
        arguments = self.parameters.bind(args, kwargs)
        if not (self.on_trial if self.stopgaps else self.bound)(given, *arguments):
            return
        shape = shapes.launch_shape(self.parameters.name, given)
        shapes.check_group_rank(self.parameters.name, shape, self.options.group)
        for _ in range(_RETRIES):
            with LOCK:
                try:
                    plan = self.plan(shape, arguments)
                except (CompileError, RaceError) as error:  # a notebook would show every frame
                    raise error.with_traceback(None) from error.__cause__
                self.put_first(plan)
            if not (self.on_trial if self.stopgaps else self.bound)(shape, *arguments):
                return
        raise RuntimeError(
            f"{self.parameters.name} reads an object that is new each time it is read"
        )

    @with_whole_imports
    def plan(self, shape: tuple[int, ...], arguments: tuple[Any, ...]) -> WrittenPlan:
        name, options, names = self.parameters.name, self.options, tuple(self.parameters.hints)
        passing, roots = self.parameters.check(arguments)
        request = Request(
            self.parameters.function,
            passing,
            roots,
            len(shape),
            options.group,
            options.math,
            options.checks,
            options.independent,
            math_given=options.math_given,
            shape=shape,
        )
        # What a kernel captures is known only once it has been compiled for some device.
        device = self.place(placement.buffers_in(zip(names, arguments, strict=True)))
        call = self.find(device, request, shape)
        views = [path for path, found in call.objects.items() if isinstance(found, DeviceView)]
        chosen = self.place([(paths.spell(path, names), call.objects[path[:-1]]) for path in views])
        if chosen is not device:
            call = self.find(chosen, request, shape)
        artefact = call.artefact
        for item, written in zip(
            manifest.inputs(artefact.observations), artefact.written, strict=True
        ):
            if written and not call.objects[item.path].flags.writeable:
                culprit = paths.spell(item.path, names)
                raise ValueError(
                    f"{name} writes to {culprit!r}, which is a read-only array; pass a copy, such "
                    "as np.array makes"
                )
        if artefact.group:
            shapes.check_whole_groups(name, shape, artefact.group)
        if hazard := verdict(artefact.hazards, artefact.observations, call.objects, shape):
            family, call = (
                variants.family_of(request.function.__code__),
                call._replace(hazard=hazard),
            )
            gpu = chosen.name if chosen._target else None
            hazards.announce(name, artefact.hazards, hazard, gpu, family.warned)
        plan = _write_plan(call._replace(objects=as_given(call.objects, arguments)), chosen)
        if call.stopgap:
            least = _GPU_SECONDS if chosen._target else 0.0
            self.stopgaps = [(plan, least), *self.stopgaps[: MAX_PLANS - 1]]
        else:
            self.index.add(plan, call, [item.constant for item in passing])
        return plan

    def place(self, buffers: list[tuple[str, Any]]) -> Device:
        return placement.choose(self.parameters.name, self.device, self.options, buffers)

    def find(self, device: Device, request: Request, shape: tuple[int, ...]) -> Call:
        shapes.check_group_size(self.options.group, device.max_group)
        found = variants.find(request, device._target, _has_small_grid(device, shape))
        return Call(self.parameters, self.options, shape, *found)


def _has_small_grid(device: Any, shape: tuple[int, ...]) -> bool:
    """Whether the launch can use code that counts its threads in 32 bits."""
    if device._target is None or max(shape) >= SMALL_LIMIT:
        return max(shape) < SMALL_LIMIT
    from lanewise.devices.gpu.grids import takes_small_grids

    return takes_small_grids(device._driver)


def _write_plan(call: Call, device: Device) -> WrittenPlan:
    if device._target is None:
        return cpu_plans.write_plan(call)
    from lanewise.launch import gpu_plans

    return gpu_plans.write_plan(call, device)


def launcher_for(device: Device, parameters: Parameters, options: Options) -> Callable[..., None]:
    """If the native launcher may not be compiled, the refusal waits for a call to name."""
    function = parameters.function
    if host().start(function):
        return Dispatcher(device, parameters, options).launch
    made = functools.cache(lambda: Dispatcher(device, parameters, options).launch)

    def launch(shape: Any, /, *args: Any, **kwargs: Any) -> None:
        if not host().start(function):
            signature = jit.signature(*parameters.check(parameters.bind(args, kwargs)))
            bundle = bundles.bundle_of(function)
            reason = bundle.fault or bundle.outdated if bundle else ""
            raise jit.refusal(parameters.name + signature, device.name, reason)
        made()(shape, *args, **kwargs)

    return launch
