"""Writes a plan for each new kind of launch, and keeps it where its tier belongs."""

from collections.abc import Callable
from typing import Any

from lanewise.abi.facts import SMALL_LIMIT
from lanewise.compiler import jit
from lanewise.declaration.launches import BoundLaunch
from lanewise.devices.base import Device
from lanewise.errors import CompileError, DeviceError
from lanewise.launch import cpu_plans, variants
from lanewise.launch.plan_cache import PlanCache
from lanewise.launch.plans import WrittenPlan
from lanewise.launch.resolution import ResolvedLaunch, request_for, resolve
from lanewise.launch.tiering import GenericPlans
from lanewise.launch.trials import Trial, TrialPlans
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports


class Planner:
    """The plans of one kernel, for launches that are bound to one device.

    Buffers take a launch to their own device, so the plans may be for several.
    """

    def __init__(self) -> None:
        self.cache = PlanCache()
        self._generic: GenericPlans | None = None
        self._on_trial = TrialPlans(self.cache.attempt)
        # Takes a shape and an argument for each parameter. It runs them by a plan, or gives True.
        self.attempt: Callable[..., Any] = self.cache.attempt

    @with_whole_imports
    def add_plan(self, launch: BoundLaunch) -> Device:
        """Plan a launch, compiling it if need be. Gives the device that it will run on."""
        with LOCK:
            resolved = resolve(launch)
            if (trial := _trial_of(resolved)) and trial.is_due:
                self._on_trial.add(trial, _contenders(launch, resolved, trial))
            else:
                self._add(resolved, trial)
            self.attempt = (self._generic or self._on_trial or self.cache).attempt
        return resolved.device

    def _add(self, resolved: ResolvedLaunch, trial: Trial | None) -> None:
        if resolved.device._target is None:
            plan = cpu_plans.write_plan(resolved, trial.meter if trial else None)
        else:
            from lanewise.launch import gpu_plans

            plan = gpu_plans.write_plan(resolved)
        if resolved.is_generic:
            tier_up = variants.cache_for(resolved.kernel.function.__code__).tier_up
            self._generic = self._generic or GenericPlans(tier_up, self._on_trial.attempt)
            self._generic.add(plan, on_gpu=resolved.device._target is not None)
        else:
            self.cache.add(plan, resolved)


def _trial_of(launch: ResolvedLaunch) -> Trial | None:
    """The trial of a launch's variant, if it has rivals that are yet to be timed."""
    artefact, pricing = launch.artefact, launch.artefact.pricing
    if not (jit.is_on() and (rivals := pricing.rivals(launch.shape, launch.cores))):
        return None
    trials = variants.cache_for(launch.kernel.function.__code__).trials
    key = artefact.symbol, artefact.facts, repr(artefact.guards)
    trial = trials.setdefault(key, Trial(pricing.chosen, rivals, artefact.seconds))
    return trial if trial.rivals else None


def _contenders(
    launch: BoundLaunch, resolved: ResolvedLaunch, trial: Trial
) -> dict[int, WrittenPlan]:
    """Compile the rivals, and write a plan for each side."""
    first, settled = resolved.artefact, resolved.artefact.pricing._replace(may_be_timed=False)
    sides = {settled.chosen: resolved}
    for lanes in {trial.champion, *trial.rivals} - {settled.chosen}:
        try:
            sides[lanes] = resolve(launch, lanes)
        except (CompileError, DeviceError):  # as when its source or a server has gone
            sides[lanes] = resolved
    made = {n: side.artefact._replace(pricing=settled) for n, side in sides.items()}
    replace = variants.replacer(request_for(launch), max(launch.shape) < SMALL_LIMIT)
    trial.settle = lambda lanes: replace(first, made[lanes])
    return {n: cpu_plans.write_plan(side._replace(artefact=made[n])) for n, side in sides.items()}
