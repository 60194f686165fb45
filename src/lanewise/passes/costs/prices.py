"""Prices a static profile for a number of lanes, in cycles for each vector.

A round takes the time of its work or of its longest carried chain, whichever is more. More lanes
share out the chains and the scalar work. They also run more arms of a branch, wait longer for a
loop's last lane, and spill. The constants are fitted along with the tables.
"""

import math
from collections.abc import Iterator

from lanewise.ir.nodes import Op
from lanewise.passes.context import Machine
from lanewise.passes.costs.profile import CACHE_LINE, ON_DATA, Chance, Item, Nest, Spread
from lanewise.passes.costs.tables import Work, table_for

# How many more rounds a divergent loop runs for each doubling of its lanes.
STRAGGLERS = {Spread.RAGGED: 0.2, Spread.SCAN: 0.65, Spread.ITERATION: 0.1}
# What a cycle of a carried chain counts for, and one of the longest chain that is not carried.
CARRIED, EXPOSED = 1.4, 0.054
# What a round's work grows by when all of its values wait in memory.
SPILLS = 0.35
# The cycles of a round for itself, and of each byte of an argument that it moves.
ROUND, BYTE = 1.2, 0.11
# For a loop that LLVM vectorises along a row: its start and end, and a vector's work over a lane's.
LLVM_LOOP, LLVM_WORK = 17.0, 1.7
# What each lane adds to the time of the others' accesses, as their rows crowd the caches.
CROWDING = 0.005
# The cycles of each lane's walk along a row, for each lane past so many: a set of the cache is full
EVICTION = 0.027
_WAYS = 8
# What twice or half a register's worth of lanes must gain. Four times must gain four times that.
_UNUSUAL = 0.03
# What vectors must gain, and if a loop diverges: one lane is sure to keep up with a plain loop.
_DOUBT = 1.1, 1.55
# The registers that a loop needs for constants, on top of its values.
_TEMPORARIES = 3


class Pricer:
    def __init__(self, machine: Machine, lanes: int) -> None:
        self.machine, self.lanes, self.table = machine, lanes, table_for(machine)

    def total(self, nest: Nest) -> float:
        if self.lanes == 1:
            return self._nest(nest)
        unusual = math.log2(self.lanes * 32 / self.machine.vector_bits) ** 2
        return (
            self._nest(nest)
            * _DOUBT[any(inner.is_divergent for inner in nest.inner)]
            * (1 + _UNUSUAL * unusual)
        )

    def parts(self, nest: Nest, times: float = 1) -> Iterator[tuple[Op, Work, float]]:
        """Each operation's work, and its cycles over all the rounds."""
        times *= self._rounds(nest)
        for item, op in nest.items:
            if work := self._work(item):
                yield op, work, times * self._item(item)
        for inner in nest.inner:
            yield from self.parts(inner, times)

    def _reached(self, chance: Chance) -> float:
        return chance.shared * (1 - (1 - chance.own) ** self.lanes)

    def _rounds(self, nest: Nest) -> float:
        waiting = STRAGGLERS[nest.spread] * math.log2(self.lanes) if nest.spread else 0
        return self._reached(nest.chance) * nest.rounds * (1 + waiting)

    def _work(self, item: Item) -> Work | None:
        return (self.lanes > 1 and item.vector) or item.scalar

    def _item(self, item: Item) -> float:
        if (work := self._work(item)) is None:
            return 0
        rate, lanes, bits = self.table[work], self.lanes, item.bits
        cycles = rate.once + rate.per_lane * lanes * (1 + CROWDING * lanes)
        cycles += rate.per_register * max(lanes * bits / self.machine.vector_bits, 1)
        if work is Work.MISS:
            cycles *= 1 + (lanes - 1) * bits / 8 / CACHE_LINE
        return cycles * self._reached(item.chance)

    def _nest(self, nest: Nest) -> float:
        evictions = EVICTION * nest.walks * max(self.lanes - _WAYS, 0)
        memory = (BYTE * nest.streamed + evictions) * self.lanes
        if self.lanes == 1 and nest.suits_llvm:
            start = self._reached(nest.chance) * LLVM_LOOP
            return start + self._rounds(nest) * (self._along_row(nest) + memory)
        work = sum(count * self._item(item) for item, count in nest.counts.items()) + ROUND
        chain = nest.chains.scalar
        if self.lanes > 1:
            needed = nest.live_bits * self.lanes / self.machine.vector_bits + _TEMPORARIES
            work *= 1 + SPILLS * max(1 - self.machine.registers / needed, 0)
            work, chain = work + EXPOSED * nest.chains.depth, nest.chains.vector
        own = max(work, CARRIED * chain) + memory
        return self._rounds(nest) * (own + sum(map(self._nest, nest.inner)))

    def _along_row(self, nest: Nest) -> float:
        """The cycles of a round, when each register holds several rounds of one thread."""
        bits = sum(
            count * self.table[item.scalar].once * item.bits
            for item, count in nest.counts.items()
            if item.vector and item.scalar and item.scalar not in ON_DATA
        )
        return LLVM_WORK * bits / self.machine.vector_bits
