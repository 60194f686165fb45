"""Where each thread walks along its own row, run several rounds of the loop at once.

Their accesses then differ only in a constant, so the back end moves a block of each lane's row and
transposes the blocks. The order of each thread's operations does not change.
"""

from collections.abc import Sequence

from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import access_size
from lanewise.analysis.rows import RowLoop
from lanewise.analysis.wide_accesses import BLOCK_BYTES
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, find, i64, types_of
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64
from lanewise.passes.utils.rows import blockable_loops


def block_rows(module: Module) -> Module:
    """Block the loops that most threads run. Those of an edge are not worth it."""
    usual = {*find(usual_path(module.kernel.body), ops.LOOP)}
    loops = {loop: found for loop, found in blockable_loops(module).items() if loop in usual}
    return _Blocker(loops).run(module) if loops else module


class _Blocker(Rewriter):
    def __init__(self, loops: dict[Op, RowLoop]) -> None:
        super().__init__()
        self.loops = loops
        self.starts: dict[Op, Value] = {}  # for each `range`, the first index that is left over

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        """Put the blocks before a loop, which then does the rounds that are left over."""
        if found := self.loops.get(op):
            self.starts[found.counter.head], *operands = self.in_blocks(found, operands)
        super().copy_construct(op, operands)

    def operands(self, op: Op) -> list[Value]:
        operands = super().operands(op)
        return [self.starts[op], *operands[1:]] if op in self.starts else operands

    def in_blocks(self, found: RowLoop, state: Sequence[Value]) -> Sequence[Value]:
        """Run the whole blocks, and give the next index and the loop's parameters after them."""
        builder, emit, (loop, counter, own, _) = self.builder, self.emit, found
        *body, onward = counter.body
        rounds = BLOCK_BYTES // min(map(access_size, own))
        # A block fits if it begins below `limit`. The clamp keeps the subtraction from wrapping.
        stop = emit(ops.MAX, self[counter.stop], i64(I64.low + rounds - 1))
        limit = emit(ops.SUB, stop, i64(rounds - 1))

        def leave(index: Value) -> None:
            builder.jump(ops.EXIT, blocks, index, *blocks.params)

        with builder.enclosed(ops.LOOP, *state, results=[I64, *types_of(state)]) as blocks:
            state = blocks.params
            first = builder.range(self[counter.start], limit, i64(rounds), leave)
            starts: dict[Op, Value] = {}
            for number in range(rounds):
                self.values[counter.induction] = emit(ops.ADD, first, i64(number))
                self.bind(loop.params, state)
                for op in body:
                    if op in own:
                        start = starts.setdefault(op, self[op.operands[0]])
                        builder.location = op.location
                        pointer = builder.address(start, i64(number), access_size(op))
                        self.values[op] = self.copy(op, [pointer, *self.operands(op)[1:]]) or op
                    else:
                        self.copy_region([op])
                state = self.operands(onward)
            builder.jump(ops.CONTINUE, blocks, *state)
        builder.location = loop.location
        return blocks.results
