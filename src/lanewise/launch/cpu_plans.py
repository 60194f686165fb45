"""Plans by which the native launcher runs a kernel on the CPU."""

import ctypes
import weakref

import numpy as np

from lanewise.abi.facts import SMALL_LIMIT
from lanewise.abi.host_layout import Atomics, Plan, Step
from lanewise.backends.cpu import llvm
from lanewise.capture import guard_sets
from lanewise.compiler.artefact import Artefact
from lanewise.launch import hazards
from lanewise.launch.plans import PlanWriter, WrittenPlan
from lanewise.launch.resolution import ResolvedLaunch
from lanewise.launch.variants import cache_for

# Waking a second thread pays from about this much work, in the units of `Artefact.cost`.
SHARED_WORK = 60_000

# Plans keep their code loaded, and the launcher holds a plan for as long as it runs.
_LOADED: "weakref.WeakValueDictionary[str, llvm.Code]" = weakref.WeakValueDictionary()


def _code(launch: ResolvedLaunch) -> llvm.Code:
    artefact = launch.artefact
    if (code := _LOADED.get(artefact.symbol)) is None:
        code = _LOADED[artefact.symbol] = llvm.Code(artefact.binary, artefact.symbol)
        cache_for(launch.kernel.function.__code__).loaded.append(code)
    return code


def shared_from(artefact: Artefact) -> int:
    """A launch of fewer threads than this stays on its caller."""
    return artefact.cost and SHARED_WORK * artefact.lanes // artefact.cost


def _is_owned(array: object) -> bool:
    """Whether NumPy has allocated an array's memory, which no other process can then see."""
    return isinstance(array, np.ndarray) and (array.flags.owndata or _is_owned(array.base))


def _guard_atomics(writer: PlanWriter, launch: ResolvedLaunch) -> int:
    artefact, kind = launch.artefact, Atomics.IN_OWN_MEMORY
    if not artefact.has_atomics:
        return Atomics.NONE
    for path, written in zip(guard_sets.inputs(artefact.guards), artefact.written, strict=True):
        if written:
            is_owned = _is_owned(launch.objects[path])
            writer.step(Step.OWNED, writer.register(path), id(np.ndarray), is_owned)
            kind = kind if is_owned else Atomics.IN_ANY_MEMORY
    return kind


def write_plan(launch: ResolvedLaunch, meter: ctypes.c_int64 | None = None) -> WrittenPlan:
    """With a meter, the plan applies only until it has run for so many nanoseconds."""
    artefact = launch.artefact
    writer = PlanWriter(launch.objects, len(launch.kernel.parameters.hints))
    writer.guard_all(artefact)
    writer.keep(code := _code(launch))
    header = {
        Plan.SMALL_GRID: max(launch.shape) < SMALL_LIMIT,
        Plan.ENTRY: code.address,
        Plan.GROUPED: bool(artefact.group),
        Plan.SHARED_FROM: shared_from(artefact),
        Plan.ATOMICS: _guard_atomics(writer, launch),
        Plan.HAZARDS: hazards.write_test(writer, launch, 0, {}),
    }
    if meter is not None:
        writer.keep(meter)
        header[Plan.METER] = ctypes.addressof(meter)
    if limits := artefact.pricing.limits(launch.shape, launch.cores):
        header |= {Plan.CORES: launch.cores, Plan.AXIS: artefact.pricing.axis}
        header |= dict(enumerate(limits, Plan.LIMITS))
    return writer.finish(header, artefact.tile, launch.reporter())
