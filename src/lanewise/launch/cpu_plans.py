"""Plans by which the native launcher runs a kernel on the CPU."""

import math
import weakref

from lanewise.abi.facts import SMALL_LIMIT
from lanewise.abi.host_layout import Plan
from lanewise.backends.cpu import llvm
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


def write_plan(launch: ResolvedLaunch) -> WrittenPlan:
    artefact = launch.artefact
    writer = PlanWriter(launch.objects, len(launch.kernel.parameters.hints))
    writer.guard_all(artefact)
    writer.keep(code := _code(launch))
    header = {
        Plan.SMALL_GRID: max(launch.shape) < SMALL_LIMIT,
        Plan.ENTRY: code.address,
        Plan.GROUPED: bool(artefact.group),
        Plan.SHARED_FROM: shared_from(artefact),
        Plan.THREADS: artefact.is_serial_alone and (1 if math.prod(launch.shape) == 1 else 2),
        Plan.HAZARDS: hazards.write_test(writer, launch, 0, {}),
    }
    return writer.finish(header, artefact.tile, launch.reporter())
