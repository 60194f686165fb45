"""Unroll the loops that index a thread's small arrays, so that those can live in registers.

An outer loop goes first, which gives the inner ones of a triangular nest their counts. A loop stays
if no such index depends on it, as one that iterates until convergence does. Arrays are taken
cheapest first, for as long as the code stays within a budget.
"""

import functools
import math
from collections import Counter
from collections.abc import Container

from lanewise.analysis.flow import is_innermost
from lanewise.analysis.points_to import access_size, base_of
from lanewise.analysis.small_arrays import (
    MAX_CHOICES,
    MAX_ELEMENTS,
    StaticValues,
    counters_in,
    private_accesses,
)
from lanewise.ir import ops
from lanewise.ir.loops import counter_of, trips
from lanewise.ir.nodes import Const, Module, Op, Region, Value, address_terms, find, i64
from lanewise.passes.utils.unrolling import MAX_ROUNDS, Unroller

# How much unrolling may add to the cost of the operations that stay. LLVM's time follows it.
BUDGET = 4000
# If not all of them fit, the others set the pace, and less is worth spending.
_PARTIAL_BUDGET = BUDGET // 3
# A loop that stays takes as long to compile as operations of about this cost.
_LOOP_COST = 60
# The estimate can be wrong, so unrolling also ends after so many rounds in all.
_ROUNDS_IN_ALL = 3 * BUDGET


def unroll_array_loops(module: Module) -> Module:
    if not (arrays := private_accesses(module)):
        return module
    static = StaticValues(module.kernel.body)
    wanted = {site: _loops_for(site, accesses, static) for site, accesses in arrays.items()}
    whole = functools.cache(lambda loops: _with_short_loops(loops, static))
    possible = {site: whole(loops) for site, loops in wanted.items() if loops is not None}
    if not any(possible.values()):
        return module
    chosen = _affordable(possible, module.kernel.body, static)
    return _NestUnroller(chosen).run(module) if chosen else module


def _loops_for(site: Op, accesses: list[Op], static: StaticValues) -> frozenset[Op] | None:
    """The loops to unroll for an array to be in registers, or None if it cannot be."""
    (count,) = needed = [*site.operands] or [i64(1)]
    if static.loops(count) is None or not accesses:
        return None
    typical = static.typical(count)
    size = typical.value * site.attr if isinstance(typical, Const) else math.inf
    if size > MAX_ELEMENTS * min(map(access_size, accesses)):
        return None
    for pointer in {op.operands[0] for op in accesses}:
        terms = address_terms(pointer)
        from_data = [term for term in terms if static.loops(term[0]) is None]
        needed += (value for term in terms if term not in from_data for value in term)
        for index, stride in from_data:
            is_few = isinstance(stride, Const) and size <= MAX_CHOICES * abs(stride.value)
            if len(from_data) > 1 or not is_few:
                return None
            needed += counters_in(index)
    return static.loops(*needed)


def _with_short_loops(loops: frozenset[Op], static: StaticValues) -> frozenset[Op]:
    """Add the short innermost loops inside these, each copy of which would be unrolled later."""
    inner = (op for loop in loops for op in find([loop], ops.LOOP) if op not in loops)
    found = {*loops}
    for loop in {*inner}:
        counter = counter_of(loop)
        needed = counter and static.loops(*counter.head.operands)
        if needed is not None and needed <= loops and is_innermost(loop):
            found.update([loop] * (static.rounds(loop) <= MAX_ROUNDS))
    return frozenset(found)


def _affordable(
    wanted: dict[Op, frozenset[Op]], body: Region, static: StaticValues
) -> frozenset[Op]:
    """The union of those sets of loops that fit the budget."""
    rounds = {loop: static.rounds(loop) for loop in frozenset[Op]().union(*wanted.values())}
    costs = Counter[tuple[Op, ...]]()  # by the loops around, of the operations that would stay

    def measure(region: Region, around: tuple[Op, ...]) -> None:
        for op in region:
            if op.code is ops.LOOP and op not in rounds:
                costs[around] += _LOOP_COST
            elif around and _stays(op, static, wanted):
                costs[around] += op.code.cost
            for arm in op.regions:
                measure(arm, (*around, op) if op in rounds else around)

    def growth(loops: frozenset[Op]) -> int:
        copies = (math.prod(rounds[loop] for loop in nest if loop in loops) for nest in costs)
        return sum((n - 1) * cost for n, cost in zip(copies, costs.values(), strict=True))

    measure(body, ())
    if growth(chosen := frozenset(rounds)) <= BUDGET:
        return chosen
    chosen = frozenset()
    for loops in sorted(dict.fromkeys(wanted.values()), key=growth):
        if growth(chosen | loops) <= _PARTIAL_BUDGET:
            chosen |= loops
    return chosen


def _stays(op: Op, static: StaticValues, promoted: Container[Value]) -> bool:
    """Whether an operation is left once loops are unrolled and these arrays are in registers."""
    if op in promoted or (op.operands and base_of(op.operands[0]) in promoted):
        return False
    if op.code is ops.LOOP or op.code.effect == "jump":
        return False
    return static.loops(*op.operands[: 1 if op.code is ops.CHECK else None]) is None


class _NestUnroller(Unroller):
    def __init__(self, chosen: frozenset[Op]) -> None:
        super().__init__()
        self.chosen, self.spare = chosen, _ROUNDS_IN_ALL

    def rounds(self, loop: Op) -> int | None:
        count = trips(*self.operands(loop.regions[0][0])) if loop in self.chosen else None
        if count is None or count > self.spare:
            return None
        self.spare -= count
        return count
