"""Hide from LLVM the length of a short row that one lane runs along.

For a loop that it knows to be short, LLVM neither tests arrays for overlap nor leaves a scalar
remainder. It gives up, or masks the last vector, whose store then stalls the next row's load. So
the count becomes the greater of itself and a number that is always negative.
"""

from collections.abc import Sequence

from lanewise.analysis.interior import usual_path
from lanewise.ir import ops
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, Value, find, i64
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.rows import maps_known_row

_SHORT, _WHOLE_VECTORS = range(2, 17), (8, 16)


def hide_short_counts(module: Module) -> Module:
    if not module.uses_arrays or module.schedule.lanes > 1:
        return module
    apart = find(usual_path(module.kernel.body), ops.LOOP) if module.schedule.disjoint else []
    chosen = {loop for loop in module.find(ops.LOOP) if _is_short_row(loop, is_apart=loop in apart)}
    return _Hider(chosen).run(module) if chosen else module


def _is_short_row(loop: Op, *, is_apart: bool) -> bool:
    counter = counter_of(loop)
    if not counter or (counter.start, counter.step) != (i64(0), i64(1)):
        return False
    needs_neither = is_apart and counter.trip_count in _WHOLE_VECTORS
    return counter.trip_count in _SHORT and maps_known_row(loop) and not needs_neither


class _Hider(Rewriter):
    def __init__(self, chosen: set[Op]) -> None:
        super().__init__()
        self.chosen, self.stops = chosen, dict[Op, Value]()

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if op in self.chosen:
            head, negative = op.regions[0][0], self.emit(ops.NEG, self.emit(ops.GRID_SIZE, attr=0))
            self.stops[head] = self.emit(ops.MAX, negative, head.operands[1])
        super().copy_construct(op, operands)

    def operands(self, op: Op) -> list[Value]:
        operands = super().operands(op)
        return [operands[0], self.stops[op], operands[2]] if op in self.stops else operands
