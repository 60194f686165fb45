"""Unroll the loops that do little but pick a tuple's items by their counter.

A pick is a `select` for each item, so such a loop's time is quadratic in the tuple's length. Once
the counter is a constant the picks are gone, and the rounds take about as much code as they did.
"""

from lanewise.analysis.flow import is_innermost
from lanewise.analysis.small_arrays import StaticValues
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Module, Op, walk
from lanewise.passes.utils.unrolling import unrolled

# So many operations of the unrolled rounds may take the place of each `select`.
_GROWTH = 8
# Fewer items are picked about as quickly as they are read from memory.
_LEAST_ROUNDS = 5


def unroll_picks(module: Module) -> Module:
    counters = {loop: counter_of(loop) for loop in module.find(ops.LOOP) if is_innermost(loop)}
    long = {loop: c for loop, c in counters.items() if c and (c.trip_count or 0) >= _LEAST_ROUNDS}
    static = StaticValues(module.kernel.body if long else [])
    counts = {loop: c.trip_count or 0 for loop, c in long.items() if _pays(loop, c, static)}
    return unrolled(module, counts)


def _pays(loop: Op, counter: Counter, static: StaticValues) -> bool:
    picks, kept, own = 0, 0, frozenset([loop])
    for op in walk(counter.body[:-1]):
        if op.code is ops.LOCAL:  # each copy would take its own memory
            return False
        if op.code in (ops.SELECT, ops.CHECK) and static.loops(op.operands[0]) == own:
            picks += op.code is ops.SELECT
        else:
            kept += static.loops(op) != own
    return 0 < (counter.trip_count or 0) * max(kept, 1) <= _GROWTH * picks
