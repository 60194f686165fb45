"""Apply what is known about the launch and the device: facts, target, and `float` as f64."""

from dataclasses import replace

from lanewise.abi import facts as fact_bits
from lanewise.abi.sharing.hazards import Sharing
from lanewise.ir import ops, types
from lanewise.ir.nodes import (
    MAX_EXTENT,
    SMALL,
    Const,
    Function,
    Module,
    Op,
    Table,
    Value,
    Var,
    const,
    i64,
)
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context


def specialise(module: Module, context: Context) -> Module:
    rewriter = _Settler(context.gpu.kind if context.gpu else "cpu")
    params = [Var(_settled(old.type), old.name) for old in module.kernel.params]
    rewriter.bind(module.kernel.params, params)
    kernel = Function(module.kernel.name, params, rewriter.builder.region)
    limit = SMALL if context.facts.small_grid else MAX_EXTENT
    result = replace(module.with_retyped_kernel(kernel), grid_limit=limit)
    facts = context.facts.inputs or (0,) * len(module.inputs)
    for number, param in result.scalars().items():
        if facts[number] & fact_bits.SMALL:
            param.bounds = (max(1 - SMALL, param.type.low), SMALL - 1)
    for old, new in zip(module.arrays().values(), result.arrays().values(), strict=True):
        known, itemsize = facts[old.number], old.input.itemsize
        small = known & fact_bits.SMALL
        new.pointer.bounds = (types.I32.low, types.I32.high) if small else None
        for extent in new.extents:
            extent.bounds = (0, (SMALL if small else MAX_EXTENT) - 1)
        if known & fact_bits.CONTIGUOUS:
            rewriter.values[old.strides[-1]] = i64(itemsize)
        if channels := fact_bits.channels(known):
            rewriter.values[old.extents[-1]] = i64(channels)
            rewriter.values[old.strides[-2]] = i64(channels * itemsize)
    rewriter.copy_region(module.kernel.body)
    if context.gpu:
        return result.with_schedule(lanes=context.gpu.warp_size)
    return result.with_schedule(in_order=context.facts.sharing == Sharing.SERIAL)


def _settled(type_: types.Type) -> types.Type:
    return types.F64 if type_ is types.FLOAT else type_


def _settle(function: Function, target: str) -> Function:
    rewriter, params = _Settler(target), [Var(_settled(old.type)) for old in function.params]
    rewriter.bind(function.params, params)
    rewriter.copy_region(function.body)
    return Function(function.name, params, rewriter.builder.region)


class _Settler(Rewriter):
    def __init__(self, target: str) -> None:
        super().__init__()
        self.target = target

    def type_of(self, result: Var) -> types.Type:
        return _settled(result.type)

    def operands(self, op: Op) -> list[Value]:
        return [
            const(types.F64, v.value) if v.type is types.FLOAT and isinstance(v, Const) else v
            for v in super().operands(op)
        ]

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.ON_TARGET:
            return const(types.BOOL, op.attr == self.target)
        if op.code is ops.TABLE:
            return self.builder.emit(op.code, attr=Table(_settled(op.attr.element), op.attr.values))
        if op.code.attribute == "callee" or op.code in (ops.BROADCAST, ops.GROUP_SHUFFLE):
            settled = [self.type_of(result) for result in op.results]
            self.bind(
                op.results,
                self.builder.with_results(
                    op.code, self.operands(op), settled, op.attr and _settle(op.attr, self.target)
                ),
            )
            return None
        if op.type is types.FLOAT:
            return self.builder.emit(op.code, *self.operands(op), type=types.F64, attr=op.attr)
        return super().rewrite(op)
