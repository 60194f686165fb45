"""Where the last axis only picks one of a few channels, let each lane run a whole row.

The lanes are then consecutive rows, and a row is a loop. `split_interior` assumes that the launch
has as many columns as the arrays, which lets a short one unroll and its accesses be interleaved.
"""

from dataclasses import replace

from lanewise.abi.facts import MAX_CHANNELS
from lanewise.ir import ops
from lanewise.ir.idioms import check_in_thread
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, i64, made_by, walk
from lanewise.ir.rewriter import Rewriter

_UNSUITABLE = (ops.LOCAL, ops.PRINT, *ops.ATOMIC_ACCESSES)


def short_row(module: Module) -> int | None:
    """The number of channels, if the last index picks one, so that most lanes would be off."""
    for op in module.kernel.body:
        terms = address_terms(op) if op.code is ops.ADDRESS else []
        steps = {
            axis.attr: step.value
            for index, step in terms
            if (axis := made_by(index, ops.INDEX)) and isinstance(step, Const)
        }
        item, row = steps.get(module.rank - 1), steps.get(module.rank - 2)
        if item and row and row % item == 0 and 1 < row // item <= MAX_CHANNELS:
            return int(row // item)
    return None


def fold_rows(module: Module) -> Module:
    channels = None if module.group or module.schedule.in_order else short_row(module)
    every = [*walk(module.kernel.body)]
    if not channels or every[-1].code is not ops.RETURN:
        return module
    if any(op.code in _UNSUITABLE for op in every):
        return module
    module = module.with_schedule(folded_row=channels)
    folder = _Folder(module.rank - 1)

    def run_column(column: Value) -> None:
        folder.column = column
        folder.copy_region(module.kernel.body[:-1])

    folder.builder.count(i64(0), folder.builder.emit(ops.ROW_LENGTH), run_column)
    folder.builder.jump(ops.RETURN)
    return replace(module.with_body(folder.builder.region), rank=module.rank - 1)


class _Folder(Rewriter):
    column: Value

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def rewrite(self, op: Op) -> Value | None:
        builder = self.builder
        if op.code in (ops.INDEX, ops.GRID_SIZE) and op.attr == self.axis:
            return self.column if op.code is ops.INDEX else builder.emit(ops.ROW_LENGTH)
        if op.code is not ops.CHECK:
            return super().rewrite(op)
        where = [*(builder.emit(ops.INDEX, attr=axis) for axis in range(self.axis)), self.column]
        check_in_thread(builder, op.attr, self.operands(op), where)
        return None
