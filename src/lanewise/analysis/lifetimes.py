"""Which of a thread's own arrays are alive at each point, and which may share a variable.

An array is alive while a pointer into it is still to be used. An address stands for its base, so
the *holders* of arrays are the operations that make them, selects, and the variables of constructs.
"""

from collections.abc import Iterable

from lanewise.analysis.points_to import PointsTo, base_of
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, handed_over, walk
from lanewise.ir.types import PRIVATE

Holders = frozenset[Value]


def holder_of(pointer: Value) -> Value:
    while (base := base_of(pointer)) is not pointer:
        pointer = base
    return pointer


def holders(body: Region) -> list[Value]:
    """Every holder, in program order."""
    values = (v for op in walk(body) for v in (op, *op.params, *op.results))
    return [value for value in values if value.type is PRIVATE and base_of(value) is value]


def families(body: Region, points_to: PointsTo) -> list[list[Op]]:
    """Partition the roots of private pointers, so that no pointer has roots in two parts."""
    every, family = holders(body), dict[Value, frozenset[Value]]()
    for holder in every:
        joined = frozenset[Value]().union(*(family.get(r, [r]) for r in points_to.of(holder)))
        family.update(dict.fromkeys(joined, joined))
    parts: dict[frozenset[Value], list[Op]] = {}
    for root in every:
        if isinstance(root, Op) and root in family:
            parts.setdefault(family[root], []).append(root)
    return [*parts.values()]


def _used(values: Iterable[Value]) -> Holders:
    found = (holder_of(value) for value in values if value.type is PRIVATE)
    return frozenset(holder for holder in found if not isinstance(holder, Const))


class Lifetimes:
    """The live holders, found backwards and again until those at the heads of loops are stable."""

    def __init__(self, body: Region) -> None:
        # Those that outlive each operation that makes an array, apart from that array.
        self.across: dict[Op, Holders] = {}
        # Those that are live where exits or continues arrive, the construct's variables included.
        self.arriving: dict[tuple[Op, ops.Opcode], Holders] = {}
        self._changed = True
        while self._changed:
            self._changed = False
            self._before(body)

    def _before(self, region: Region) -> Holders:
        live: Holders = frozenset()
        for op in reversed(region):
            if op.code.attribute == "target":
                live = self._before_edge(op, self.arriving.get((op.attr, op.code), frozenset()))
            elif op.regions:
                self.arriving[op, ops.EXIT] = live
                live = frozenset[Value]().union(*map(self._before, op.regions))
                if op.code is ops.LOOP:
                    self._changed |= live != self.arriving.get((op, ops.CONTINUE), frozenset())
                    self.arriving[op, ops.CONTINUE] = live
                    live = self._before_edge(op, live)
            elif op.code is not ops.ADDRESS:
                if op.type is PRIVATE:
                    live = self.across[op] = live - {op}
                if not (used := _used(op.operands)) <= live:
                    live |= used
        return live

    def _before_edge(self, op: Op, after: Holders) -> Holders:
        pairs = handed_over(op)
        return after - {var for var, _ in pairs} | _used(v for var, v in pairs if var in after)
