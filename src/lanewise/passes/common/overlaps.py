"""Lets the interior assume that no array which is written overlaps another, where that pays."""

from itertools import combinations

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo, written_inputs
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import find_wide_accesses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Module, Region, Value, Var, i64, walk


def gains_if_disjoint(module: Module, interior: Region, count: int) -> bool:
    """Whether more accesses could then be done as whole records."""
    if count == 1 or sum(op.code is ops.STORE for op in walk(interior)) < 2:
        return False
    flow = Flow(interior)
    uniformity = Uniformity(interior, vector_seed(module.rank, count), flow)
    points_to = PointsTo(flow)
    plain, assumed = (
        len([*find_wide_accesses(interior, uniformity, points_to, disjoint=disjoint)])
        for disjoint in (False, True)
    )
    return assumed > plain


def _span(builder: Builder, params: list[Var], rank: int, itemsize: int) -> tuple[Value, Value]:
    """The offsets of an array's first byte, and of the one after its last."""
    emit = builder.emit
    low: Value = i64(0)
    high: Value = i64(itemsize)
    for extent, stride in zip(params[1 : 1 + rank], params[1 + rank :], strict=True):
        reach = emit(ops.MUL, emit(ops.SUB, extent, i64(1)), stride)
        low = emit(ops.ADD, low, emit(ops.MIN, reach, i64(0)))
        high = emit(ops.ADD, high, emit(ops.MAX, reach, i64(0)))
    return low, high


def are_disjoint(builder: Builder, module: Module) -> Value:
    emit = builder.emit
    arrays = [
        (params[0], written, *_span(builder, params, item.rank, item.itemsize))
        for (item, params), written in zip(
            module.input_params(), written_inputs(module), strict=True
        )
        if item.rank is not None
    ]
    result: Value = TRUE
    for (a, a_written, a_low, a_high), (b, b_written, b_low, b_high) in combinations(arrays, 2):
        if a_written or b_written:
            gap = emit(ops.DISTANCE, a, b)
            before = emit(ops.LE, a_high, emit(ops.ADD, gap, b_low))
            after = emit(ops.LE, emit(ops.ADD, gap, b_high), a_low)
            result = emit(ops.AND, result, emit(ops.OR, before, after))
    return result
