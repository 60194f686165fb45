"""Block a contraction, such as a matrix product's plain loop, for the registers and the cache.

A contraction is a loop that loads what differs between lanes, but not between rows of the launch.
Each lane then runs a block of rows. The interior copies those loads to a panel once a block, and
runs several rows side by side on it. Each thread keeps its order of operations.

The copy is sound since a thread stores to none of it before its loop ends, and a launch in which
another thread does runs in order.
"""

from collections.abc import Sequence

from lanewise.analysis.interior import find_split
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import check_in_thread
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Module, Op, Region, Value, find, i64
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.passes.utils.contractions import shared_loads
from lanewise.passes.utils.interleave import find_differing, interleave
from lanewise.passes.utils.versions import Versions

# Enough rows to repay a panel, and few enough that theirs stay in the second cache.
BLOCK_ROWS = 96
_TOGETHER = (8, 6, 4, 3, 2)  # each divides a block
# A longer panel would not stay in the cache. Its rows run one at a time, on the arrays themselves.
_PANEL_BYTES = 512 << 10


def block_contractions(module: Module, context: Context) -> Module:
    schedule, split = module.schedule, find_split(module.kernel.body)
    if not split or schedule.lanes == 1 or schedule.folded_row:
        return module
    if not (loads := shared_loads(module, split.regions[0])):
        return module
    versions = Versions.of(module)
    if {versions.usual[-1].code, versions.general[-1].code} != {ops.RETURN}:
        return module
    (loop,), machine = find(versions.usual, ops.LOOP), context.machine
    bits, lanes = [max(param.type.bits, 32) for param in loop.params], schedule.lanes
    if module.pricing.cycles and lanes == module.pricing.usual:
        lanes = min(2 * machine.vector_bits // max(bits), 32)
    each = sum(max(size * lanes // machine.vector_bits, 1) for size in bits)
    fitting = (n for n in _TOGETHER if n * each + 4 <= machine.registers)
    if not (together := next(fitting, 0)):
        return module
    remark(Kind.CONTRACTION, None, together, BLOCK_ROWS)
    blocked = _Blocker(module, versions, loop, loads).body(together, lanes)
    return module.with_body(blocked).with_schedule(lanes=lanes, block_rows=BLOCK_ROWS)


class _Blocker:
    def __init__(self, module: Module, versions: Versions, loop: Op, loads: list[Op]) -> None:
        self.rank, self.versions, self.loads = module.rank, versions, loads
        self.builder, counter = Builder(), counter_of(loop)
        assert counter is not None
        self.counter, self.emit = counter, self.builder.emit
        self.opening = versions.usual[: versions.usual.index(loop)]
        *self.prologue, self.test = versions.prologue

    def body(self, together: int, lanes: int) -> Region:
        builder, emit, axis = self.builder, self.emit, self.rank - 2
        top = emit(ops.MUL, emit(ops.INDEX, attr=axis), i64(BLOCK_ROWS))
        bottom = emit(ops.MIN, emit(ops.ADD, top, i64(BLOCK_ROWS)), emit(ops.GRID_SIZE, attr=axis))

        def narrow(row: Value, low: Value, high: Value) -> Sequence[Value]:
            own = self.row(builder, row, []).operands(self.test)
            return emit(ops.MAX, low, own[0]), emit(ops.MIN, high, own[1])

        def each_row(start: Value, work: Region) -> None:
            def run(row: Value) -> None:
                self.row(builder, row, work[:-1])

            builder.count(start, bottom, run)

        ends = builder.count(top, bottom, narrow, (i64(0), i64(types.I64.high)))
        branch = builder.construct(ops.IF, emit(ops.INTERIOR, *ends))
        with builder.inside(branch.regions[0]):
            each_row(self.on_panels(top, bottom, together, lanes), self.versions.usual)
            builder.jump(ops.EXIT, branch)
        with builder.inside(branch.regions[1]):
            each_row(top, self.versions.general)
            builder.jump(ops.EXIT, branch)
        builder.jump(ops.RETURN)
        return builder.region

    def row(
        self, builder: Builder, row: Value, work: Region, panels: dict[Op, Value] | None = None
    ) -> Rewriter:
        """Copy the prologue and some work, for one row."""
        copy = _Row(builder, self.rank, row, self.counter, panels or {})
        copy.copy_region([*self.prologue, *work])
        return copy

    def on_panels(self, top: Value, bottom: Value, together: int, lanes: int) -> Value:
        """Run the block's rows several at a time. Give the first that is left."""
        builder, emit, counter = self.builder, self.emit, self.counter
        again = Rewriter(builder).recompute
        start, stop = again(counter.start), again(counter.stop)
        most = _PANEL_BYTES // lanes // sum(load.type.size for load in self.loads)
        groups = emit(ops.FLOORDIV, emit(ops.SUB, bottom, top), i64(together))
        fits = emit(ops.WITHIN, emit(ops.SUB, stop, start), i64(most + 1))
        groups = emit(ops.SELECT, fits, groups, i64(0))
        end = emit(ops.ADD, top, emit(ops.MUL, groups, i64(together)))
        panels = {load: emit(ops.LOCAL, attr=most * load.type.size) for load in self.loads}

        def fill(index: Value) -> None:
            known: dict[Value, Value] = {counter.induction: index}
            for load, panel in panels.items():
                builder.location = load.location
                value = emit(ops.LOAD, again(load.operands[0], known=known), type=load.type)
                builder.location = None
                emit(
                    ops.STORE,
                    builder.address(panel, emit(ops.SUB, index, start), load.type.size),
                    value,
                )

        def run_together(first: Value) -> None:
            draft, number = Builder(), Op(ops.INDEX, type_=types.I64, attr=self.rank - 2)
            self.row(draft, number, self.versions.usual[:-1], panels)
            rows = [emit(ops.ADD, first, i64(k)) for k in range(together)]
            interleave(builder, draft.region, find_differing(draft.region, number), number, rows)

        with builder.when(emit(ops.LT, top, end)):
            if find(self.opening, ops.CHECK):  # which may be what keeps a load in bounds
                self.row(builder, top, self.opening)
            builder.count(start, stop, fill)
            builder.count(top, end, run_together, step=i64(together))
        return end


class _Row(Rewriter):
    """Copies a thread's work for a row of the block, with some of its loads from their panels."""

    def __init__(
        self, builder: Builder, rank: int, row: Value, counter: Counter, panels: dict[Op, Value]
    ) -> None:
        super().__init__(builder)
        self.rank, self.row, self.counter, self.panels = rank, row, counter, panels

    def index(self, axis: int) -> Value:
        return self.row if axis == self.rank - 2 else self.emit(ops.INDEX, attr=axis)

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.INDEX:
            return self.index(op.attr)
        if op in self.panels:
            place = self.emit(ops.SUB, self[self.counter.induction], self[self.counter.start])
            pointer = self.builder.address(self.panels[op], place, op.type.size)
            self.builder.location = None
            return self.emit(ops.LOAD, pointer, type=op.type)
        if op.code is not ops.CHECK:
            return super().rewrite(op)
        where = [*map(self.index, range(self.rank))]
        check_in_thread(self.builder, op.attr, self.operands(op), where)
        return None
