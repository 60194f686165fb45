"""Compute 32-bit integers in 16 bits, where they come from 8- and 16-bit elements alone."""

from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Value, walk
from lanewise.ir.types import BOOL, I16, I32, U16, U32
from lanewise.passes.context import Context
from lanewise.passes.utils.narrowing import Narrower


def narrow_pixels(module: Module, context: Context) -> Module:
    fills_a_register = module.schedule.lanes * 16 >= context.machine.vector_bits
    pixels = _pixels(module) if fills_a_register else None
    return _PixelNarrower(module, context, pixels).run(module) if pixels else module


def _pixels(module: Module) -> set[Value]:
    loads = module.find(ops.LOAD)
    found: set[Value] = {op for op in loads if op.type.is_int and op.type.bits <= 16}
    for op in walk(module.kernel.body if found else []):
        inputs = [v for v in op.operands if not isinstance(v, Const) and v.type is not BOOL]
        if op.code.pure and inputs and found.issuperset(inputs) and op.type.kind in "biu":
            found.add(op)
    return found if any(value.type in (I32, U32) for value in found) else set()


class _PixelNarrower(Narrower):
    wide, signed, unsigned = (I32, U32), I16, U16
