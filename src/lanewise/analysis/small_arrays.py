"""Finds the arrays of a thread that could live in registers, and the loops that are in the way."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.loops import counter_of, range_of, trips
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, const

MAX_ELEMENTS = 64
# An index from data may choose among this many elements, by a `select` for each.
MAX_CHOICES = 8
# The rounds of a loop whose bounds are too hard to guess.
_UNKNOWN_ROUNDS = 32


def private_accesses(module: Module) -> dict[Op, list[Op]]:
    """Each array that a thread makes and uses only to load and store, with those accesses.

    Only kernels with array operations have any, since vendors' compilers do well on the others.
    """
    sites = module.find(ops.LOCAL, ops.ALLOCATE) if module.uses_arrays else []
    uses, found = Uses(module.kernel.body if sites else []), {}
    for site in sites:
        pointers = {site, *(op for op in uses.users(site) if op.code is ops.ADDRESS)}
        users = [op for one in pointers for op in uses.users(one) if op not in pointers]
        if all(op.code in (ops.LOAD, ops.STORE) and op.operands[0] in pointers for op in users):
            found[site] = users
    return found


def counters_in(index: Value) -> Iterator[Value]:
    """The induction variables from which integer arithmetic computes an index."""

    def parts(value: Value) -> Sequence[Value]:
        is_arithmetic = isinstance(value, Op) and value.code.pure and value.type.is_int
        return value.operands if is_arithmetic else ()  # type: ignore[attr-defined]

    return filter(range_of, closure([index], parts))


class _Definition(NamedTuple):
    parts: Sequence[Value]  # a value is constant if these are
    loop: Op | None = None  # and this is unrolled


class StaticValues:
    """The values that are constants in each copy, once some counted loops are unrolled."""

    def __init__(self, body: Region) -> None:
        self._flow = Flow(body)
        self._loop_of = {loop.regions[0][0]: loop for loop in self._flow.continues}
        self._loops: dict[Value, frozenset[Op] | None] = {}
        self._typical: dict[Value, Value] = {}

    def loops(self, *values: Value) -> frozenset[Op] | None:
        """The loops to unroll, or None if no unrolling makes all of these values constants."""
        found = frozenset[Op]()
        for value in values:
            if value not in self._loops:
                self._loops[value] = self._search(value)
            if (own := self._loops[value]) is None:
                return None
            found |= own
        return found

    def _search(self, root: Value) -> frozenset[Op] | None:
        found, seen, stack = set[Op](), set[Value](), [root]
        while stack:
            if isinstance(value := stack.pop(), Const) or value in seen:
                continue
            seen.add(value)
            if (known := self._loops.get(value)) is not None:
                found |= known
            elif value in self._loops or (definition := self._definition(value)) is None:
                return None
            else:
                stack += definition.parts
                found.update([definition.loop] if definition.loop else [])
        return frozenset(found)

    def _definition(self, value: Value) -> _Definition | None:
        if isinstance(value, Op):
            folds = value.code.fold or value.code is ops.SELECT
            return _Definition(value.operands) if folds else None
        if head := range_of(value):
            loop = self._loop_of.get(head)
            return _Definition(head.operands, loop) if loop else None
        if not isinstance(value, Var) or (owner := value.owner) is None:
            return None
        sources, exits = self._flow.sources(value), self._flow.exits[owner]
        if counter := counter_of(owner):
            is_plain = len({*sources[1:]}) == 1 if value in owner.params else len(exits) == 1
            return _Definition([*sources, *counter.head.operands], owner) if is_plain else None
        if owner.code is ops.IF and exits == [arm[-1] for arm in owner.regions]:
            return _Definition([*sources, *owner.operands])
        return None

    def rounds(self, loop: Op) -> int:
        """About how many rounds a counted loop has: those in the middle round of each outer one."""
        count = trips(*map(self.typical, loop.regions[0][0].operands))
        return _UNKNOWN_ROUNDS if count is None else max(count, 1)

    def typical(self, value: Value) -> Value:
        """A static value half-way through its loops, which is a constant unless that is hard."""
        if value not in self._typical:
            self._typical[value] = value
            self._typical[value] = self._guess(value)
        return self._typical[value]

    def _guess(self, value: Value) -> Value:
        if isinstance(value, Op):
            operands = map(self.typical, value.operands)
            return Builder().emit(value.code, *operands, type=value.type, attr=value.attr)
        if (head := range_of(value)) and value is head.results[0]:
            start, stop, step = map(self.typical, head.operands)
            if isinstance(start, Const) and isinstance(step, Const):
                middle = (trips(start, stop, step) or 0) // 2
                return const(value.type, start.value + middle * step.value)
        sources = self._flow.sources(value) if isinstance(value, Var) else []
        return self.typical(sources[0]) if sources else value
