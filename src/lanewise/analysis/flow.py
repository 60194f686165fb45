"""Facts that are read off the tree of constructs: jumps, and where values come from."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, KeysView, Sequence

from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.loops import range_of
from lanewise.ir.nodes import Op, Region, Value, Var, find, walk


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
        elif head := range_of(value):
            start, stop, step = head.operands
            yield from (start, step) if value is head.results[0] else (head.results[0], stop)
        elif isinstance(value, Var):
            yield from self.sources(value)
            if value.owner and not value.owner.regions:
                yield from value.owner.operands

    def arithmetic_slice(self, values: Iterable[Value]) -> KeysView[Value]:
        """What these values are computed from, with loads and other effects as the leaves."""
        return closure(values, lambda v: () if _has_effect(v) else self.origins(v))

    def slice(self, value: Value) -> KeysView[Value]:
        """Everything that a value is computed from, itself included."""
        return closure([value], self.origins)


def _has_effect(value: Value) -> bool:
    return isinstance(value, Op) and not value.code.pure


def is_merge(value: Value) -> bool:
    """Whether a value is a construct's parameter or result, and so is one of its sources."""
    return isinstance(value, Var) and value.owner is not None and bool(value.owner.regions)


def defined_in(construct: Op) -> set[Value]:
    found: set[Value] = {*construct.params}
    for op in (op for region in construct.regions for op in walk(region)):
        found.update((op, *op.params, *op.results))
    return found


def feeding(values: Sequence[Value], through: Container[Value]) -> KeysView[Value]:
    """The values, and all that they read by way of these operations."""
    return closure(values, lambda v: v.operands if isinstance(v, Op) and v in through else ())


def outward_jumps(run: Sequence[Op]) -> list[Op]:
    inside = dict.fromkeys(walk([*run]))
    return [op for op in inside if op.code.attribute == "target" and op.attr not in inside]


def is_innermost(loop: Op) -> bool:
    return not find(loop.regions[0], ops.LOOP)


def usual_loops(region: Region) -> list[Op]:
    """The loops under a region, but for those in an arm that is marked as rare."""
    if any(op.code is ops.RARE for op in region):
        return []
    found: list[Op] = []
    for op in region:
        found += [op] * (op.code is ops.LOOP)
        found += (loop for arm in op.regions for loop in usual_loops(arm))
    return found


def loop_depth(region: Region) -> int:
    inner = (loop_depth(arm) + (op.code is ops.LOOP) for op in region for arm in op.regions)
    return max(inner, default=0)
