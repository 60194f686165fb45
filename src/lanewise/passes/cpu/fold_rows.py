"""Where the last axis only picks one of a few channels, let each lane run a whole row.

The lanes are then consecutive rows, and a row is a loop. The interior assumes that the launch has
as many columns as the arrays, so that a row's accesses become one wide access.
"""

from dataclasses import replace

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import check_in_thread
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, Value, cost_of, i64, walk
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.interleave import MAX_UNROLLED, find_differing, interleave
from lanewise.passes.utils.rows import short_row
from lanewise.passes.utils.versions import MAX_COST, Versions

_UNSUITABLE = (ops.LOCAL, ops.SLOT, ops.PRINT, *ops.ATOMIC_ACCESSES)


def _interleave_row(module: Module) -> Module:
    """Suppose that a folded row has its likely length, and run its threads side by side.

    They then share the branches and the loads that do not depend on the channel.
    """
    channels = module.schedule.folded_row
    (length, loop, end), fixer = module.kernel.body, Rewriter()
    counter = counter_of(loop)
    assert counter is not None
    fixer.values[length] = i64(channels)
    work = counter.body[:-1]
    if channels * len([*walk(work)]) > MAX_UNROLLED:
        fixer.copy_region([loop, end])
        return module.with_body(fixer.builder.region)
    fixer.copy_region([*work, end])
    builder, work, numbers = Builder(), fixer.builder.region, [*map(i64, range(channels))]
    interleave(builder, work, find_differing(work, counter.induction), counter.induction, numbers)
    return module.with_body(builder.region)


def fold_rows(module: Module) -> Module:
    channels = None if module.group or module.schedule.in_order else short_row(module)
    if not channels or module.kernel.body[-1].code is not ops.RETURN or module.find(*_UNSUITABLE):
        return module
    remark(Kind.FOLDED_ROWS, None, channels)
    module = module.with_schedule(folded_row=channels)
    builder, work = Builder(), module.kernel.body[:-1]

    def run_column(column: Value) -> None:
        _Folder(builder, module.rank - 1, column).copy_region(work)

    builder.count(i64(0), builder.emit(ops.ROW_LENGTH), run_column)
    builder.jump(ops.RETURN)
    length, *general = builder.region
    module = replace(module.with_body(builder.region), rank=module.rank - 1)
    if cost_of(module.kernel.body) > MAX_COST:
        return module
    builder, usual = Builder([length]), _interleave_row(module).kernel.body
    is_usual = builder.emit(ops.EQ, length, i64(channels))
    return Versions(builder.region, is_usual, usual, general).joined(module)


class _Folder(Rewriter):
    def __init__(self, builder: Builder, axis: int, column: Value) -> None:
        super().__init__(builder)
        self.axis, self.column = axis, column

    def rewrite(self, op: Op) -> Value | None:
        builder = self.builder
        if op.code in (ops.INDEX, ops.GRID_SIZE) and op.attr == self.axis:
            return self.column if op.code is ops.INDEX else builder.emit(ops.ROW_LENGTH)
        if op.code is not ops.CHECK:
            return super().rewrite(op)
        where = [*(builder.emit(ops.INDEX, attr=axis) for axis in range(self.axis)), self.column]
        check_in_thread(builder, op.attr, self.operands(op), where)
        return None
