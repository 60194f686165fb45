"""Tests at run time whether two array arguments overlap."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from lanewise.analysis.points_to import written_inputs
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, ArrayParams, Module, Value, Var, i64
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.versions import Versions

# The private copies of one launch take at most this, over all its cores.
MAX_COPIED_BYTES = 256 << 20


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
    """Test that no array which the kernel writes overlaps another."""
    written = written_inputs(module)
    arrays = [(span_of(builder, one), written[one.number]) for one in module.arrays().values()]
    pairs = [(a, b) for (a, first), (b, second) in combinations(arrays, 2) if first or second]
    return builder.all_of(are_apart(builder, a, b) for a, b in pairs)


def assuming_disjoint(
    module: Module,
    also: Callable[[Builder], Value] = lambda _: TRUE,
    rewriter: Rewriter | None = None,
) -> Module:
    """Copy a split kernel, with an interior that is empty if a written array overlaps another.

    It is also empty unless a further condition holds, for which `also` writes the test.
    """
    remark(Kind.DISJOINT)
    versions = Versions.of(module)
    *prologue, test = versions.prologue
    builder, (low, high) = Builder(prologue), test.operands
    holds = builder.all_of([are_disjoint(builder, module), also(builder)])
    is_inside = builder.emit(ops.INTERIOR, low, builder.emit(ops.SELECT, holds, high, i64(0)))
    module = versions._replace(prologue=prologue, condition=is_inside).joined(module)
    return (rewriter or Rewriter()).run(module).with_schedule(disjoint=True)
