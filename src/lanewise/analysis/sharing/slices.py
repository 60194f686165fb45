"""Forward slices: what depends on some loads through data or through control."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.access.control import Control
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, receivers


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


class Slicer:
    def __init__(self, control: Control) -> None:
        self.control, self.uses = control, Uses(control.body)

    def of(self, loads: Sequence[Op], around: Container[Op]) -> Slice:
        """The slice from some loads. It ends with a round of the loops `around`, which reload."""
        found = Slice(set(), set(), [], self.control)

        def step(value: Value) -> Iterator[Value]:
            for op in self.uses.users(value):
                found.users.add(op)
                if not (op.code is ops.CONTINUE and op.attr in around):
                    yield from self._gives(op, value, found.decided)

        found.values.update(closure(loads, step))
        return found

    def _gives(self, op: Op, operand: Value, decided: list[range]) -> list[Value]:
        if op.code is ops.IF:
            return self._branch(op, decided)
        if op.code is ops.RANGE and operand not in op.operands[::2]:  # only its stop
            return [op.results[1]]
        if variables := receivers(op):
            return [var for var, v in zip(variables, op.operands, strict=True) if v is operand]
        return [op, *op.results]

    def _branch(self, branch: Op, decided: list[range]) -> list[Value]:
        """Note all that a branch's jumps can skip or repeat, failures apart, with its results."""
        control = self.control
        targets = [branch, *filter(None, control.escapes[branch])]
        repeated = (control.position[target] for target in targets if target.code is ops.LOOP)
        start = min(repeated, default=control.position[branch])
        decided.append(range(start + 1, max(control.end[target] for target in targets)))
        passed = (op for op in control.ancestors(branch) if control.end[op] <= decided[-1].stop)
        return [var for op in passed for var in op.results]
