"""Lets the interior assume that no array which is written overlaps another, where that pays."""

from itertools import combinations
from typing import NamedTuple

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import written_inputs
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import find_wide_accesses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, ArrayParams, Module, Region, Value, Var, i64, walk
from lanewise.passes.context import Machine


def gains_if_disjoint(module: Module, interior: Region, machine: Machine) -> bool:
    """Whether more accesses could then be done as whole records."""
    count = module.schedule.lanes
    if count == 1 or sum(op.code is ops.STORE for op in walk(interior)) < 2:
        return False
    flow = Flow(interior)
    uniformity = Uniformity(interior, vector_seed(module.rank, count), flow)

    def count_wide(*, disjoint: bool) -> int:
        addresses = Addresses(interior, flow, disjoint=disjoint)
        found = find_wide_accesses(interior, uniformity, addresses, has_masks=machine.has_masks)
        return len([*found])

    return count_wide(disjoint=True) > count_wide(disjoint=False)


class Span(NamedTuple):
    """An array argument, with the offsets of its first byte and of the one after its last."""

    base: Value
    low: Value
    high: Value
    strides: list[Var]
    itemsize: int


def span_of(builder: Builder, array: ArrayParams) -> Span:
    emit = builder.emit
    low: Value = i64(0)
    high: Value = i64(array.input.itemsize)
    for extent, stride in zip(array.extents, array.strides, strict=True):
        reach = emit(ops.MUL, emit(ops.SUB, extent, i64(1)), stride)
        low = emit(ops.ADD, low, emit(ops.MIN, reach, i64(0)))
        high = emit(ops.ADD, high, emit(ops.MAX, reach, i64(0)))
    return Span(array.pointer, low, high, array.strides, array.input.itemsize)


def are_apart(builder: Builder, a: Span, b: Span) -> Value:
    emit, gap = builder.emit, builder.emit(ops.DISTANCE, a.base, b.base)
    before = emit(ops.LE, a.high, emit(ops.ADD, gap, b.low))
    return emit(ops.OR, before, emit(ops.LE, emit(ops.ADD, gap, b.high), a.low))


def are_disjoint(builder: Builder, module: Module) -> Value:
    written = written_inputs(module)
    arrays = [(span_of(builder, one), written[one.number]) for one in module.arrays().values()]
    result: Value = TRUE
    for (a, a_written), (b, b_written) in combinations(arrays, 2):
        if a_written or b_written:
            result = builder.emit(ops.AND, result, are_apart(builder, a, b))
    return result
