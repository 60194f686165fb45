"""Unroll and jam: run several copies of a region, for different threads, side by side.

Their totals then stay in registers, hide each other's latency, and share the loads that do not
depend on the copy. That is sound because threads between two barriers may run in any interleaving.
Where copies may take different branches, each runs that construct in turn.
"""

from collections.abc import Iterator, Sequence

from lanewise.analysis.flow import defined_in, outward_jumps
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value, cost_of, find, handed_over, walk
from lanewise.ir.rewriter import Rewriter

# Above this cost a phase is bound by its own work, and more copies only slow LLVM.
MAX_COST = 160
# The operations of an unrolled loop. Past this, LLVM's time grows by more than the loop gains.
MAX_UNROLLED = 400
_SHAREABLE = ("pure", "read", "construct", "jump")


def dependants(region: Region, number: Value) -> set[Value] | None:
    """What differs between the vectors. None if their branches may, or if there is no gain."""
    if cost_of(region) > MAX_COST or not find(region, ops.LOOP):
        return None
    found = find_differing(region, number)
    return None if any(op.regions and op in found for op in walk(region)) else found


def find_differing(region: Region, number: Value) -> set[Value]:
    """What differs between copies for several numbers, with the constructs in which they part."""
    uses, loops = Uses(region), {loop.regions[0][0]: loop for loop in find(region, ops.LOOP)}

    def affected(value: Value) -> Iterator[Value]:
        if isinstance(value, Op):
            yield from value.results
            if value.code is ops.RANGE:
                yield loops[value]
            if value.regions:
                yield from (*defined_in(value), *(jump.attr for jump in outward_jumps([value])))
        for op in uses.users(value):
            if op.code is not ops.LOOP and op.code.effect != "jump":
                yield op
            yield from (var for var, operand in handed_over(op) if operand is value)

    effects = (op for op in walk(region) if op.code.effect not in _SHAREABLE)
    return {*closure([number, *effects], affected)}


def interleave(
    builder: Builder, region: Region, differing: set[Value], number: Value, numbers: Sequence[Value]
) -> None:
    """Copy an open region once, with what differs repeated for each of `numbers`."""
    copies = [Rewriter(builder) for _ in numbers]
    for copy, value in zip(copies, numbers, strict=True):
        copy.values[number] = value
    _Interleaver(builder, copies, differing).region(region)


class _Interleaver:
    def __init__(self, builder: Builder, copies: list[Rewriter], differing: set[Value]) -> None:
        self.builder, self.copies, self.differing = builder, copies, differing
        self.targets: dict[Op, Op] = {}

    def holders(self, value: Value) -> list[Rewriter]:
        return self.copies if value in self.differing else self.copies[:1]

    def spread(self, op: Op) -> list[Value]:
        """The operands of a loop or a jump, with one for each copy where those differ."""
        return [copy[value] for var, value in handed_over(op) for copy in self.holders(var)]

    def share(self, old: Value) -> None:
        if old not in self.differing:
            for copy in self.copies[1:]:
                copy.values[old] = self.copies[0][old]

    def region(self, region: Region) -> None:
        builder = self.builder
        for op in region:
            builder.location = op.location
            if builder.closed:
                return
            if op.regions and op not in self.differing:
                self.construct(op)
            elif op.code.attribute == "target":
                builder.jump(op.code, self.targets[op.attr], *self.spread(op))
            else:
                for copy in self.holders(op):
                    if not builder.closed:
                        copy.copy_region([op])
                for value in (op, *op.results):
                    self.share(value)

    def construct(self, op: Op) -> None:
        operands = self.spread(op) if op.code is ops.LOOP else self.copies[0].operands(op)
        types = [var.type for var in op.results for _ in self.holders(var)]
        new = self.targets[op] = self.builder.construct(op.code, *operands, results=types)
        new.attr = op.attr
        supply = iter([*new.params, *new.results])
        for var in (*op.params, *op.results):
            for copy in self.holders(var):
                copy.values[var] = next(supply)
            self.share(var)
        for source, region in zip(op.regions, new.regions, strict=True):
            with self.builder.inside(region):
                self.region(source)
