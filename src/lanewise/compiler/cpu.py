"""Finishes an optimised module for a CPU."""

from lanewise.abi.cpu_target import Target
from lanewise.backends.cpu import llvm
from lanewise.backends.cpu.entry import ENTRY, write_kernel
from lanewise.compiler.lowered import Lowered
from lanewise.ir import ops
from lanewise.ir.nodes import MAX_EXTENT, Module, walk
from lanewise.passes import pipelines
from lanewise.passes.context import Context, Machine
from lanewise.support.digests import digest


def configure(context: Context, target: Target) -> None:
    converts_f16 = target.has("f16c") or not target.is_x86
    context.machine = Machine(target.vector_bits, target.registers, converts_f16, target.has_masks)


def lower(module: Module, context: Context, target: Target) -> Lowered:
    cost = _cost(module)
    rank, module = module.rank, pipelines.run_passes(module, pipelines.CPU, context)
    code = write_kernel(module, target, context)
    symbol = f"lanewise_{digest((code.text, target))}"
    source = code.text.replace(ENTRY, f"@{symbol}")
    unit = (context.rows, context.lanes, *[MAX_EXTENT] * bool(context.channels))
    unit = (MAX_EXTENT,) * rank if context.in_order else unit
    tile = module.group or (*[1] * rank, *unit)[-rank:]
    return Lowered(module, source, symbol, code.sites, context.lanes, tile, cost)


def build(source: str, lanes: int, target: Target) -> bytes:
    return llvm.compile_object(source, target, llvm.level_for(lanes))


def _cost(module: Module) -> int:
    every = [*walk(module.kernel.body)]
    if module.group or any(op.code in (ops.LOOP, ops.PRINT) for op in every):
        return 0
    return sum(op.code.cost for op in every) + 1
