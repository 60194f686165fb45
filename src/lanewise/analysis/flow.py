"""Facts that are read off the tree of constructs: where values come from, and counted loops."""

from collections import defaultdict
from collections.abc import Iterator, KeysView, Sequence
from typing import NamedTuple

from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, Var, made_by, walk


class Flow:
    """The jumps to each construct."""

    def __init__(self, body: Region) -> None:
        self.exits: dict[Op, list[Op]] = defaultdict(list)
        self.continues: dict[Op, list[Op]] = defaultdict(list)
        for op in walk(body):
            if op.code is ops.EXIT:
                self.exits[op.attr].append(op)
            elif op.code is ops.CONTINUE:
                self.continues[op.attr].append(op)

    def sources(self, var: Var) -> list[Value]:
        """Every value that a loop's parameter or a construct's result may take."""
        owner = var.owner
        if owner is None or not owner.regions:
            return []
        if var in owner.params:
            position = owner.params.index(var)
            return [op.operands[position] for op in (owner, *self.continues[owner])]
        position = owner.results.index(var)
        return [jump.operands[position] for jump in self.exits[owner]]

    def origins(self, value: Value) -> Iterator[Value]:
        """The operands of an operation, or the sources of a variable."""
        if isinstance(value, Op):
            yield from value.operands
        elif isinstance(value, Var):
            yield from self.sources(value)
            if value.owner and not value.owner.regions:
                yield from value.owner.operands

    def slice(self, value: Value) -> KeysView[Value]:
        """Everything that a value is computed from, itself included."""
        return closure([value], self.origins)


class Counter(NamedTuple):
    """A loop that begins by leaving unless `param < stop` (`>` for a negative step)."""

    param: Var
    start: Value
    stop: Value
    step: int
    guard: Op


def is_merge(value: Value) -> bool:
    """Whether a value is a construct's parameter or result, and so is one of its sources."""
    return isinstance(value, Var) and value.owner is not None and bool(value.owner.regions)


def defined_in(construct: Op) -> set[Value]:
    found: set[Value] = {*construct.params}
    for op in (op for region in construct.regions for op in walk(region)):
        found.update((op, *op.params, *op.results))
    return found


def outward_jumps(run: Sequence[Op]) -> list[Op]:
    inside = dict.fromkeys(walk([*run]))
    return [op for op in inside if op.code.attribute == "target" and op.attr not in inside]


def is_innermost(loop: Op) -> bool:
    return not any(op.code is ops.LOOP for op in walk(loop.regions[0]))


def loop_depth(region: Region) -> int:
    inner = (loop_depth(arm) + (op.code is ops.LOOP) for op in region for arm in op.regions)
    return max(inner, default=0)


def find_counter(loop: Op, flow: Flow) -> Counter | None:
    guard = next(op for op in loop.regions[0] if not op.code.pure)
    if guard.code is not ops.IF:
        return None
    test, (stays, leaves) = guard.operands[0], guard.regions
    if negated := made_by(test, ops.NOT):
        test, stays, leaves = negated.operands[0], leaves, stays
    less = made_by(test, ops.LT)
    if not less or len(stays) > 1 or stays[0].attr is not guard or leaves[-1].attr is not loop:
        return None
    if leaves[-1].code is not ops.EXIT:
        return None
    for position, param in enumerate(loop.params):
        following = {jump.operands[position] for jump in flow.continues[loop]}
        added = made_by(following.pop(), ops.ADD) if len(following) == 1 else None
        if added and added.operands[0] is param and isinstance(step := added.operands[1], Const):
            if param.type.kind == "i" and less.operands[step.value < 0] is param:
                stop = less.operands[step.value > 0]
                return Counter(param, loop.operands[position], stop, step.value, guard)
    return None
