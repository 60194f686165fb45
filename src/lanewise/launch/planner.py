"""Writes a plan for each new kind of launch, and keeps it where its tier belongs."""

from collections.abc import Callable
from typing import Any

from lanewise.declaration.launches import BoundLaunch
from lanewise.devices.base import Device
from lanewise.launch import cpu_plans, variants
from lanewise.launch.plan_cache import PlanCache
from lanewise.launch.resolution import resolve
from lanewise.launch.tiering import GenericPlans
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports


class Planner:
    """The plans of one kernel, for launches that are bound to one device.

    Buffers take a launch to their own device, so the plans may be for several.
    """

    def __init__(self) -> None:
        self.cache = PlanCache()
        self._generic: GenericPlans | None = None
        # Takes a shape and an argument for each parameter. It runs them by a plan, or gives True.
        self.attempt: Callable[..., Any] = self.cache.attempt

    @with_whole_imports
    def add_plan(self, launch: BoundLaunch) -> Device:
        """Plan a launch, compiling it if need be. Gives the device that it will run on."""
        with LOCK:
            resolved = resolve(launch)
            if resolved.device._target is None:
                plan = cpu_plans.write_plan(resolved)
            else:
                from lanewise.launch import gpu_plans

                plan = gpu_plans.write_plan(resolved)
            if resolved.is_generic:
                tier_up = variants.cache_for(launch.kernel.function.__code__).tier_up
                self._generic = self._generic or GenericPlans(tier_up, self.cache.attempt)
                self._generic.add(plan, on_gpu=resolved.device._target is not None)
            else:
                self.cache.add(plan, resolved)
            self.attempt = (self._generic or self.cache).attempt
        return resolved.device
