"""Tests at run time whether two array arguments overlap."""

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import ArrayParams, Value, Var, i64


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
