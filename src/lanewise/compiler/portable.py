"""A kernel that is translated but tied to no device, and the facts that it can be finished on."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from lanewise.abi import extents
from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import ALIGNED, COLUMNS, CONTIGUOUS, SMALL, WIDE, channels
from lanewise.abi.targets import GpuTarget
from lanewise.analysis.extents import extent_masks
from lanewise.analysis.groups import WARP_SIZE
from lanewise.analysis.sharing.hazards import Shared, find_hazards
from lanewise.capture import guard_sets
from lanewise.capture.guards import Guard
from lanewise.capture.paths import Path
from lanewise.ir.inputs import ArrayInput
from lanewise.ir.nodes import Location, Module, Origin
from lanewise.ir.types import I64, U64
from lanewise.passes.context import Facts


def kind_of(target: Target | GpuTarget) -> str:
    return target.kind if isinstance(target, GpuTarget) else "cpu"


def warp_size_of(target: Target | GpuTarget) -> int:
    return target.warp_size if isinstance(target, GpuTarget) else WARP_SIZE


def facts_fit(module: Module, facts: Facts) -> bool:
    """Whether each input has the axes that its facts speak of."""
    return len(facts.inputs) == len(module.inputs) and all(
        _fit(item.rank if isinstance(item, ArrayInput) else 0, known)
        for item, known in zip(module.inputs, facts.inputs, strict=True)
    )


def _fit(rank: int, known: int) -> bool:
    has_axes = rank >= (2 if channels(known) or known & COLUMNS else known & CONTIGUOUS)
    return has_axes and all(rank >= -axis for axis, _ in extents.by_axis(known))


@dataclass(frozen=True)
class Portable:
    """A kernel that can be finished any number of times. One read from text has no guards."""

    module: Module
    written: tuple[bool, ...]  # for each input
    guards: tuple[Guard, ...] = ()
    warnings: tuple[tuple[str, Location], ...] = ()
    objects: dict[Path, Any] = field(default_factory=dict)  # at each path of the guards

    @property
    def origin(self) -> Origin:
        assert self.module.origin is not None
        return self.module.origin

    @property
    def shared(self) -> Shared:
        return self.module.analysis(find_hazards)

    @property
    def extent_masks(self) -> tuple[int, ...]:
        return self.module.analysis(extent_masks)

    def text(self) -> str:
        from lanewise.ir.printer import print_module

        return print_module(self.module, locations=True)

    def relocated(self, move: Callable[[Location], Location]) -> "Portable":
        """A copy with every location changed, such as to files that every checkout shares."""
        from lanewise.ir.parser import parse_module

        @functools.cache
        def moved(where: Location) -> Location:
            return move(where)._replace(caller=where.caller and moved(where.caller))

        module = parse_module(self.text())
        module.relocate(lambda where: where and moved(where))
        warnings = tuple((text, moved(where)) for text, where in self.warnings)
        return replace(self, module=module, warnings=warnings)

    def facts(self, target: Target | GpuTarget, *, small_grid: bool = True) -> Facts:
        """The facts of the arguments that it was translated for."""
        on_gpu = isinstance(target, GpuTarget)
        known = guard_sets.facts(self.guards, self.objects, self.extent_masks, alignment=on_gpu)
        return Facts(known, small_grid)

    def general_facts(self, *, aligned: bool = False) -> Facts:
        """No facts, or only that elements are aligned, without which a GPU has no atomics."""
        known = ALIGNED * aligned
        return Facts(tuple(known * isinstance(item, ArrayInput) for item in self.module.inputs))

    def usual_facts(self, target: Target | GpuTarget | None = None) -> Facts:
        """The facts of small integers, and of new, contiguous arrays that are not broadcast."""
        known = SMALL | (ALIGNED | WIDE) * isinstance(target, GpuTarget)
        inputs = [
            known | CONTIGUOUS * (item.rank > 0)
            if isinstance(item, ArrayInput)
            else SMALL * (item.type in (I64, U64))
            for item in self.module.inputs
        ]
        for number, mask in enumerate(self.extent_masks):
            inputs[number] |= mask & extents.everywhere(extents.SEVERAL)
        return Facts(tuple(inputs), small_grid=True)
