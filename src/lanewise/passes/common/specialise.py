"""Apply what is known about the launch and the device: facts, target, and `float` as f64."""

from dataclasses import replace

from lanewise.abi import extents
from lanewise.abi import facts as fact_bits
from lanewise.abi.facts import EXTENT_LIMIT, MAX_CHANNELS, SMALL_LIMIT
from lanewise.abi.sharing.hazards import Sharing
from lanewise.ir import ops, types
from lanewise.ir.nodes import ArrayParams, Function, Module, Op, Value, const, i64
from lanewise.passes.context import Context
from lanewise.passes.utils.retyping import Retyper


def specialise(module: Module, context: Context) -> Module:
    rewriter = _Settler(context.gpu.kind if context.gpu else "cpu")
    params = rewriter.params_for(module.kernel)
    rewriter.bind(module.kernel.params, params)
    kernel = Function(module.kernel.name, params, rewriter.builder.region)
    limit = SMALL_LIMIT if context.facts.small_grid else EXTENT_LIMIT
    result = replace(module.with_retyped_kernel(kernel), grid_limit=limit)
    facts = context.facts.inputs or (0,) * len(module.inputs)
    for number, param in result.scalars().items():
        if facts[number] & fact_bits.SMALL:
            param.bounds = (max(1 - SMALL_LIMIT, param.type.low), SMALL_LIMIT - 1)
    for old, new in zip(module.arrays().values(), result.arrays().values(), strict=True):
        known, itemsize = facts[old.number], old.input.itemsize
        small = known & fact_bits.SMALL
        new.pointer.bounds = (types.I32.low, types.I32.high) if small else None
        for extent in new.extents:
            extent.bounds = (0, (SMALL_LIMIT if small else EXTENT_LIMIT) - 1)
        if known & fact_bits.CONTIGUOUS:
            rewriter.values[old.strides[-1]] = i64(itemsize)
        if known & fact_bits.COLUMNS:
            rewriter.values[old.strides[0]] = i64(itemsize)
        if channels := fact_bits.channels(known):
            rewriter.values[old.extents[-1]] = i64(channels)
            rewriter.values[old.strides[-2]] = i64(channels * itemsize)
        _fix_extents(rewriter.values, known, old, new, on_gpu=bool(context.gpu))
    rewriter.copy_region(module.kernel.body)
    if context.gpu:
        return result.with_schedule(lanes=context.gpu.warp_size)
    return result.with_schedule(in_order=context.facts.sharing == Sharing.SERIAL)


def _fix_extents(
    values: dict[Value, Value], known: int, old: ArrayParams, new: ArrayParams, *, on_gpu: bool
) -> None:
    size, sized = old.input.itemsize, 0  # the size of the last so many axes
    for axis, bits in extents.by_axis(known):
        extent, bounds = bits & extents.EXTENT, new.extents[axis].bounds
        is_known = 0 < extent <= extents.MAX_EXTENT
        if bits & extents.PACKED and axis == -1 - sized:
            new.strides[axis].bounds = (size, size)
            # A CPU's lanes each walk a longer row as their own, if its stride is not a constant.
            if is_known or on_gpu or size <= MAX_CHANNELS * old.input.itemsize:
                values[old.strides[axis]] = i64(size)
        if is_known:
            values[old.extents[axis]] = i64(extent)
            size, sized = size * extent, sized + 1
        elif bits & extents.SEVERAL and bounds:
            new.extents[axis].bounds = (extents.LONG if extent else 2, bounds[1])


class _Settler(Retyper):
    old, new = types.FLOAT, types.F64

    def __init__(self, target: str) -> None:
        super().__init__()
        self.target = target

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.ON_TARGET:
            return const(types.BOOL, op.attr == self.target)
        if op.code is ops.TABLE and op.attr.element is self.old:
            return self.emit(op.code, attr=op.attr._replace(element=self.new))
        return super().rewrite(op)
