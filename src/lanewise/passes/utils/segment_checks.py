"""Check that an array of offsets never falls, where threads own their segments only if so."""

import functools
from collections.abc import Sequence

from lanewise.analysis.sharing.segments import Segment
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Message, Module, Op, Value, address_terms, i64, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64

_FALLS = Message(
    "the offsets fall from {} to {}, so segments may overlap, and threads would lose each other's "
    "updates. Make them rise, or promise that no two overlap with independent=True",
    ("int", "int"),
    "RaceError",
)


def check_segments(builder: Builder, module: Module, segments: Sequence[Segment]) -> None:
    """Emit the checks. They go first, so that a thread which skips its segment makes them too."""
    arrays = module.arrays()
    compute = Rewriter(builder).recompute

    def is_in_bounds(pointer: Value) -> Value:
        address = made_by(pointer, ops.ADDRESS)
        assert address is not None
        array = arrays[address.operands[0]]
        (extent,), (stride,) = array.extents, array.strides
        total: Value = i64(0)
        for index, step in address_terms(address):
            total = builder.emit(ops.ADD, total, compute(index)) if step is stride else total
        return builder.emit(ops.WITHIN, total, extent)

    def check(*loads: Op) -> None:
        pointers = (compute(op.operands[0]) for op in loads)
        found = (builder.emit(ops.LOAD, pointer, type=loads[0].type) for pointer in pointers)
        start, stop = (builder.convert(value, I64) for value in found)
        builder.check(builder.emit(ops.LE, start, stop), _FALLS, start, stop)

    for start, stop, tests in segments:
        builder.location = stop.location
        conditions = [is_in_bounds(op.operands[0]) for op in (start, stop)]
        conditions += (
            compute(v) if holds else builder.emit(ops.NOT, compute(v)) for v, holds in tests
        )
        applies: Value = TRUE
        for condition in conditions:
            applies = builder.emit(ops.AND, applies, condition)
        builder.branch(applies, functools.partial(check, start, stop))
