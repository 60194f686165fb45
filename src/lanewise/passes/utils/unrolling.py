"""Copies a loop once for each of its rounds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Const, Module, Op, Value, const, find, types_of
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BOOL

# A loop of up to so many rounds is short enough to unroll for its own sake.
MAX_ROUNDS = 10


class Unroller(Rewriter, ABC):
    def __init__(self) -> None:
        super().__init__()
        self._next_round: dict[Op, Op] = {}
        self._jumps: dict[Op, list[Op]] = {}

    @abstractmethod
    def rounds(self, loop: Op) -> int | None:
        """How many rounds the loop has here unless it breaks, if it is to be unrolled."""

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.LOOP and (count := self.rounds(op)) is not None:
            self._unroll(op, count)
        elif op.code is ops.CONTINUE and op.attr in self._next_round:
            self.builder.jump(ops.EXIT, self._next_round[op.attr], *self.operands(op))
        else:
            return super().rewrite(op)
        return None

    def _unroll(self, loop: Op, count: int) -> None:
        if loop not in self._jumps:
            self._jumps[loop] = [
                op for op in find([loop], ops.EXIT, ops.CONTINUE) if op.attr is loop
            ]
        counter = counter_of(loop)
        if counter and self._jumps[loop] == [counter.guard.regions[1][-1], counter.body[-1]]:
            if counter.body[-1].code is ops.CONTINUE:
                return self._in_line(loop, counter, count)
        self._in_blocks(loop, counter, count)
        self._next_round.pop(loop, None)
        for result in counter.head.results if counter else ():
            del self.pinned[result]

    def _index(self, counter: Counter, number: int) -> Value:
        start, _, step = self.operands(counter.head)
        offset = self.emit(ops.MUL, step, const(step.type, number))
        return self.emit(ops.ADD, start, offset)

    def _in_line(self, loop: Op, counter: Counter, count: int) -> None:
        """Copy a loop that only ends by finishing. With no blocks, constants stay in sight."""
        state = self.operands(loop)
        for number in range(count + 1):
            *work, last = counter.body if number < count else counter.guard.regions[1]
            self.bind(loop.params, state)
            self.bind(
                counter.head.results, [self._index(counter, number), const(BOOL, number < count)]
            )
            self.copy_region(work)
            if self.builder.closed:
                return
            state = self.operands(last)
        self.bind(loop.results, state)

    def _in_blocks(self, loop: Op, counter: Counter | None, count: int) -> None:
        """Copy each round as a block. The last one only leaves."""
        builder, state = self.builder, self.operands(loop)
        with builder.enclosed(ops.BLOCK, results=types_of(loop.results)) as self.targets[loop]:
            for number in range(count + 1):
                self.bind(loop.params, state)
                if counter:
                    self.pin_counter(
                        loop, self._index(counter, number), const(BOOL, number < count)
                    )
                state = self._round(loop)
                if builder.closed:
                    break
            assert builder.closed, "the loop has more rounds than were counted"
        self.bind(loop.results, self.targets[loop].results)

    def _round(self, loop: Op) -> list[Value]:
        builder, (*work, last) = self.builder, loop.regions[0]
        jumps: Sequence[Op] = [op for op in self._jumps[loop] if op.code is ops.CONTINUE]
        if jumps == [last]:
            self.copy_region(work)
            return self.operands(last)
        # What every jump carries is made before the first, so it stays in sight as a constant.
        columns = zip(*(jump.operands for jump in jumps), strict=True)
        shared = [column[0] if len({*column}) == 1 else None for column in columns]
        with builder.enclosed(ops.BLOCK, results=types_of(loop.params)) as block:
            self._next_round[loop] = block
            self.copy_region(loop.regions[0])
        known = [value and self[value] for value in shared]
        return [v if isinstance(v, Const) else r for v, r in zip(known, block.results, strict=True)]


def unrolled(module: Module, counts: dict[Op, int]) -> Module:
    """Unroll these loops, which have so many rounds unless they break."""
    return _ChosenLoops(counts).run(module) if counts else module


class _ChosenLoops(Unroller):
    def __init__(self, counts: dict[Op, int]) -> None:
        super().__init__()
        self.counts = counts

    def rounds(self, loop: Op) -> int | None:
        return self.counts.get(loop)
