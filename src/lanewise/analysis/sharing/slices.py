"""Forward slices: what depends on some loads through data or through control."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.access.control import Control
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, handed_over


class Slice(NamedTuple):
    values: set[Value]
    users: set[Op]  # the operations that have one of those values as an operand
    decided: list[range]  # the positions of the operations that run or not, depending on them
    control: Control

    def decides(self, op: Op) -> bool:
        return any(self.control.position[op] in stretch for stretch in self.decided)

    def decided_operations(self) -> list[Op]:
        positions = {position for stretch in self.decided for position in stretch}
        return [self.control.order[position] for position in sorted(positions)]

    def affects(self, op: Op) -> bool:
        return op in self.users or self.decides(op)


def forward_slice(control: Control, loads: Sequence[Op], around: Container[Op]) -> Slice:
    """The slice from some loads. It ends with a round of the loops `around`, which reload."""
    found = Slice(set(), set(), [], control)

    def step(value: Value) -> Iterator[Value]:
        for op in control.uses.users(value):
            found.users.add(op)
            if op.code is ops.IF:
                yield from _branch(control, op, found.decided)
            elif op.code is ops.RANGE and value not in op.operands[::2]:  # only its stop
                yield op.results[1]
            elif not (op.code is ops.CONTINUE and op.attr in around):
                yield from [var for var, v in handed_over(op) if v is value] or (op, *op.results)

    found.values.update(closure(loads, step))
    return found


def _branch(control: Control, branch: Op, decided: list[range]) -> list[Value]:
    """Note all that a branch's jumps can skip or repeat, failures apart, and give its results."""
    targets = [branch, *filter(None, control.escapes[branch])]
    repeated = (control.position[target] for target in targets if target.code is ops.LOOP)
    start = min(repeated, default=control.position[branch])
    decided.append(range(start + 1, max(control.end[target] for target in targets)))
    passed = (op for op in control.ancestors(branch) if control.end[op] <= decided[-1].stop)
    return [var for op in passed for var in op.results]
