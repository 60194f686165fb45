"""Tells whether two spellings of a view, as in `g[key[i]] = g[key[i]] + row`, give the same one."""

from collections.abc import Sequence
from itertools import starmap

from lanewise.frontend.values import Val, leaves, signature
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, Var, walk

_REPEATABLE = (ops.LOAD, ops.RANGE, ops.CHECK, ops.RARE, *ops.UNBOUNDED)


def is_same_value(region: Region, a: Val, b: Val) -> bool:
    """Whether two values have one form, and equal numbers in it."""
    first, second = ([leaf.ir for leaf in leaves(value)] for value in (a, b))
    return signature(a) == signature(b) and are_equal(region, first, second)


def are_equal(region: Region, first: Sequence[Value], second: Sequence[Value]) -> bool:
    """Whether values are computed alike, with no change to memory from their loads to here."""
    matcher = _Matcher()
    if not matcher.all_match(first, second):
        return False
    for op in reversed(region):
        if not matcher.reading:
            break
        if not only_reads([op]):
            return False
        matcher.reading.difference_update(walk([op]))
    return not matcher.reading


def only_reads(region: Region) -> bool:
    """Whether running some code twice would give the same values, and change nothing."""
    return all(
        only_reads(op.attr.body)
        if op.code is ops.CALL
        else op.code.effect in ("pure", "construct", "jump") or op.code in _REPEATABLE
        for op in walk(region)
    )


class _Matcher:
    def __init__(self) -> None:
        self.twins: dict[Value, Value] = {}
        self.reading: set[Op] = set()  # the matched operations whose results may depend on memory

    def all_match(self, first: Sequence[Value], second: Sequence[Value]) -> bool:
        return len(first) == len(second) and all(map(self.match, first, second))

    def match(self, a: Value, b: Value) -> bool:
        if a is b or self.twins.get(a) is b:
            return True
        x, y = (value.owner if isinstance(value, Var) else value for value in (a, b))
        if not (isinstance(x, Op) and isinstance(y, Op)) or x is y or a in x.params:
            return False
        return self.match_operations(x, y) and self.twins.get(a) is b

    def match_operations(self, x: Op, y: Op) -> bool:
        attr = self.twins.get(x.attr, x.attr) if x.code.attribute == "target" else x.attr
        if (x.code, x.type, attr) != (y.code, y.type, y.attr):
            return False
        mine, theirs = ([op, *op.params, *op.results] for op in (x, y))
        if len(mine) != len(theirs) or not self.all_match(x.operands, y.operands):
            return False
        if not (x.code.pure or x.code in ops.UNBOUNDED):
            self.reading |= {x, y}
        self.twins.update(zip(mine, theirs, strict=True))
        return all(
            len(one) == len(other)
            and all(starmap(self.match_operations, zip(one, other, strict=True)))
            for one, other in zip(x.regions, y.regions, strict=True)
        )
