"""The `cpu` device."""

import weakref

from lanewise.abi.host_layout import Plan, Pool
from lanewise.backends.cpu import llvm
from lanewise.compiler.artefact import Artefact
from lanewise.devices.base import Device
from lanewise.launch import hazards
from lanewise.launch.native import host
from lanewise.launch.plans import Call, PlanWriter, WrittenPlan
from lanewise.launch.tensor_versions import raise_versions
from lanewise.launch.variants import family_of

# Waking a second thread pays from about this much work, in the units of `Artefact.cost`.
SHARED_WORK = 60_000

# Plans keep their code loaded, and the launcher holds a plan for as long as it runs.
_LOADED: "weakref.WeakValueDictionary[str, llvm.Code]" = weakref.WeakValueDictionary()


def _code(call: Call) -> llvm.Code:
    artefact = call.artefact
    if (code := _LOADED.get(artefact.symbol)) is None:
        code = _LOADED[artefact.symbol] = llvm.Code(artefact.binary, artefact.symbol)
        family_of(call.parameters.function.__code__).loaded.append(code)
    return code


def shared_from(artefact: Artefact) -> int:
    """A launch of fewer threads than this stays on its caller."""
    return artefact.cost and SHARED_WORK * artefact.lanes // artefact.cost


class CpuDevice(Device):
    name = kind = "cpu"
    description = "every SIMD lane of every core"
    forward_progress = True

    @property
    def compute_units(self) -> int:
        return int(host().pool[Pool.THREADS])

    def _plan(self, call: Call) -> WrittenPlan:
        artefact = call.artefact
        writer = PlanWriter(call.objects, len(call.parameters.hints))
        writer.guard_all(artefact)
        raise_versions(writer, artefact)
        writer.keep(code := _code(call))
        header = {
            Plan.SMALL_GRID: self._has_small_grid(call.shape),
            Plan.ENTRY: code.address,
            Plan.GROUPED: bool(artefact.group),
            Plan.SHARED_FROM: shared_from(artefact),
            Plan.HAZARDS: hazards.write_test(writer, call, 0, {}),
        }
        return writer.finish(header, artefact.tile, call.reporter())
