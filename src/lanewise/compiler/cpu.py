"""Finishes an optimised module for a CPU."""

from typing import NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.backends.cpu import llvm
from lanewise.backends.cpu.entry import ENTRY, write_kernel
from lanewise.compiler.lowered import Lowered
from lanewise.ir import ops
from lanewise.ir.nodes import Module
from lanewise.passes import pipelines
from lanewise.passes.context import Context, Machine
from lanewise.passes.manager import Pipeline
from lanewise.support.digests import digest

# Level 3 copies the loop over threads for each test that it moves out, with all the loops inside.
_FEW_LOOPS = 12


class CpuBackEnd(NamedTuple):
    target: Target
    pipeline: Pipeline = pipelines.CPU

    def context(self, given: Context) -> Context:
        target = self.target
        converts_f16 = target.has("f16c") or not target.is_x86
        machine = Machine(target.vector_bits, target.registers, converts_f16, target.has_masks)
        return given._replace(machine=machine)

    def write(self, module: Module) -> Lowered:
        code, schedule = write_kernel(module, self.target), module.schedule
        symbol = f"lanewise_{digest((code.text, self.target))}"
        unit = (
            [1] * (module.rank - 1) + [schedule.lanes] + [EXTENT_LIMIT] * bool(schedule.folded_row)
        )
        unit[schedule.tile_axis] *= schedule.tile_rows
        if schedule.block_rows > 1:
            unit[module.rank - 2] = schedule.block_rows
        unit = [unit[schedule.axes.index(k)] for k in range(len(unit))] if schedule.axes else unit
        tile = module.group or ((EXTENT_LIMIT,) * len(unit) if schedule.in_order else (*unit,))
        sites = [(op.attr, op.location) for op in code.sites]
        return Lowered(code.text.replace(ENTRY, f"@{symbol}"), symbol, sites, self.target, tile)

    def build(self, source: str, lowered: Module) -> bytes:
        return llvm.compile_object(source, self.target, effort_for(lowered))


def effort_for(lowered: Module) -> llvm.Effort:
    """Scalar code mostly compiles quickly, and gains from level 3 and from loop vectorisation."""
    if lowered.schedule.lanes > 1:
        return llvm.USUAL_EFFORT
    level = 3 if len(lowered.find(ops.LOOP)) <= _FEW_LOOPS else 2
    return llvm.Effort(level, vectorises_loops=True)
