"""Estimates what a thread does, as a static profile: each loop's rounds, and the work in one.

It holds for any number of lanes. The data is unknown, so a branch on it goes either way, a way out
is seldom taken, and a loop of unknown length has a fixed number of rounds.
"""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from lanewise.analysis.flow import Flow, is_innermost, is_merge, outward_jumps
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import access_size, base_of
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import MAX_FIELDS
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of, loop_variables
from lanewise.ir.nodes import Const, Module, Op, Region, Value, address_terms
from lanewise.passes.context import Machine
from lanewise.passes.costs.classify import VectorWork, scalar_work
from lanewise.passes.costs.loops import recurrences, scans, suits_llvm
from lanewise.passes.costs.tables import Work

# The rounds of a loop of unknown length, and of one whose length differs between threads.
ROUNDS, UNEVEN_ROUNDS = 32.0, 10.0
# The chance of an arm that leaves its loop or its function.
LEAVING = 0.15
CACHE_LINE = 64
# The cycles until a result is ready. Anything else takes one.
_LATENCY = {
    Work.SCALAR_DIVISION: 13.0,
    Work.SCALAR_REMAINDER: 16.0,
    Work.SCALAR_FUNCTION: 60.0,
    Work.SCALAR_LOAD: 5.0,
}
_FLOAT_LATENCY, GATHER_LATENCY, MASK_LATENCY = 3.0, 20.0, 3.0
ON_DATA = (Work.GUESS, Work.SKEWED)
_GATHERS = (Work.GATHER, Work.MASKED_GATHER, Work.NARROW_GATHER, Work.MASKED_NARROW_GATHER)


class Spread(Enum):
    """The ways in which a loop's length differs between threads."""

    RAGGED = auto()  # each has its own count
    SCAN = auto()  # each steps along until it finds something
    ITERATION = auto()  # each goes on from its last result


class Chance(NamedTuple):
    """How likely a round is to reach a place: by what lanes agree on, and by what they do not."""

    shared: float = 1.0
    own: float = 1.0


class Item(NamedTuple):
    """One operation's work in a thread, and in a vector with so many bits in each lane."""

    scalar: Work | None
    vector: Work | None
    bits: int
    chance: Chance


class Chains(NamedTuple):
    """The cycles until a value is ready: from a round's start, and from what the loop carries."""

    depth: float = 0.0
    scalar: float = -1e9
    vector: float = -1e9


@dataclass
class Nest:
    """A loop, or the kernel itself."""

    op: Op | None
    rounds: float = 1.0
    is_known: bool = True  # or the rounds are a guess
    chance: Chance = field(default_factory=Chance)
    spread: Spread | None = None  # why lanes wait for the one with most rounds, if they do
    suits_llvm: bool = False  # whether LLVM vectorises it when one thread runs at a time
    items: list[tuple[Item, Op]] = field(default_factory=list)
    inner: list["Nest"] = field(default_factory=list)
    chains: Chains = field(default_factory=Chains)  # the longest
    streamed: float = 0.0  # the bytes of its arguments that a thread moves in a round
    walks: float = 0.0  # the accesses that move along a row of each thread's own
    live_bits: float = 0.0  # the most that a lane keeps in registers

    def walk(self) -> Iterator["Nest"]:
        yield self
        for inner in self.inner:
            yield from inner.walk()

    @property
    def is_divergent(self) -> bool:
        """Whether lanes part in it or in a loop inside, so that its time depends on the data."""
        guesses = any(item.scalar in ON_DATA for item in self.counts)
        return bool(self.spread) or guesses or any(inner.is_divergent for inner in self.inner)

    @functools.cached_property
    def counts(self) -> Counter[Item]:
        return Counter(item for item, _ in self.items)


def profile(module: Module, axis: int, machine: Machine) -> Nest:
    """Profile what most threads of a kernel run, for lanes along an axis."""
    region = usual_path(module.kernel.body)
    return _Profiler(module, region, axis, machine).nest(None, region, Chance())


def _longest(chains: list[Chains]) -> Chains:
    return Chains(*map(max, zip(Chains(), *chains, strict=True)))


class _Round:
    """What is known in the walk over one loop's own operations."""

    def __init__(self, nest: Nest, variables: list[Value]) -> None:
        self.nest, self.ready = nest, dict.fromkeys(variables, Chains(0, 0, 0))
        self.moving, self.position = {*variables}, 0  # what changes from round to round
        if counter := nest.op and counter_of(nest.op):  # only a mask can hold up what uses it
            self.ready[counter.induction] = Chains(vector=0) if nest.spread else Chains()
        self.defined: dict[Value, int] = dict.fromkeys(variables, 0)
        self.last_use: dict[Value, int] = {}
        self.rows: set[object] = set()

    def chains(self, op: Op) -> Chains:
        found = [self.ready[v] for v in op.operands if v in self.ready]
        return found[0] if len(found) == 1 else _longest(found)


class _Profiler:
    def __init__(self, module: Module, region: Region, axis: int, machine: Machine) -> None:
        body = module.kernel.body
        self.axis, self.is_masked, self.flow = axis, region is body, Flow(body)
        self.uniformity = Uniformity(body, vector_seed(axis + 1, MAX_FIELDS), self.flow)
        self.work = VectorWork(module, region, self.uniformity, self.flow, machine)
        self.has_tiles = module.rank > 1
        self.recurrent: set[Op] = set()  # the accesses by which a round hands on to the next

    def nest(self, loop: Op | None, region: Region, chance: Chance) -> Nest:
        nest = Nest(
            loop, chance=chance, suits_llvm=bool(loop and suits_llvm(loop, self.work.addresses))
        )
        if loop:
            self.recurrent |= recurrences(loop, self.work.addresses)
            nest.spread, counter = self.spread(loop), counter_of(loop)
            known = counter.trip_count if counter else loop.attr and loop.attr.rounds
            guess = UNEVEN_ROUNDS if nest.spread or not is_innermost(loop) else ROUNDS
            nest.rounds = guess if known is None else min(known, guess) if nest.spread else known
            nest.is_known = known is not None
        state = _Round(nest, [*loop_variables(loop)] if loop else [])
        for param in loop.params if loop else ():  # such as the last round's index
            if not any(isinstance(v, Op) or is_merge(v) for v in self.flow.sources(param)[1:]):
                state.ready[param] = Chains()
        self.region(state, region, Chance())
        nest.live_bits = self.pressure(state)
        if nest.spread and loop:
            nest.items.append((Item(Work.LAST_ROUND, None, 0, Chance(1 / nest.rounds)), loop))
        return nest

    def spread(self, loop: Op) -> Spread | None:
        if (loop, ops.EXIT) not in self.uniformity.reconvergence:
            leaving = (op for op in outward_jumps([loop]) if op in self.uniformity.partial)
            if not any(leaving):
                return None
        counter = counter_of(loop)
        if counter and not self.uniformity.is_uniform(counter.more):
            return Spread.RAGGED
        return Spread.SCAN if scans(loop, self.flow, self.work.addresses) else Spread.ITERATION

    def region(self, state: _Round, region: Region, chance: Chance) -> None:
        for op in region:
            state.position += 1
            state.last_use.update(dict.fromkeys(op.operands, state.position))
            if op.code is ops.LOOP:
                state.nest.inner.append(self.nest(op, op.regions[0], chance))
            elif op.code is ops.IF:
                chance = self.branch(state, op, chance)
            elif op.regions:
                self.region(state, op.regions[0], chance)
            elif op.code.attribute == "target":
                self.jump(state, op)
            else:
                self.operation(state, op, chance)
            state.defined.update(dict.fromkeys((op, *op.results), state.position))

    def jump(self, state: _Round, op: Op) -> None:
        if op.code is ops.CONTINUE and op.attr is state.nest.op:
            state.nest.chains = _longest([state.nest.chains, state.chains(op)])
        elif op.code is ops.EXIT:
            for result, value in zip(op.attr.results, op.operands, strict=True):
                found = [state.ready[v] for v in (result, value) if v in state.ready]
                state.ready[result] = _longest(found)

    def branch(self, state: _Round, op: Op, chance: Chance) -> Chance:
        """Walk the arms. Give the chance of what follows."""
        condition, nest = op.operands[0], state.nest
        is_regular, counter = self.work.is_regular(condition), nest.op and counter_of(nest.op)
        is_guard = bool(counter and counter.guard is op)
        odds = (1.0, 0.0) if is_guard else _odds(op, nest.op)
        scalar = Work.BRANCH
        if not is_regular and min(odds) > LEAVING:
            scalar = Work.GUESS if _compares_sizes(condition) else Work.SKEWED
        vector = None if self.uniformity.is_uniform(condition) else Work.MASK
        nest.items.append((Item(scalar, vector, 32, chance), op))
        for arm, share in zip(op.regions, odds, strict=True):
            if share:
                self.region(state, arm, _scaled(chance, share, is_regular))
        if vector:  # a mask is data, so what is blended under it waits for the condition
            decided = state.chains(op)._replace(scalar=Chains().scalar)
            decided = decided._replace(vector=decided.vector + MASK_LATENCY)
            for result in op.results:
                state.ready[result] = _longest([state.ready.get(result, Chains()), decided])
                nest.items.append((Item(None, Work.ARITHMETIC, self.work.bits(result), chance), op))
            if not all(arm[-1].attr is op for arm in op.regions):
                nest.chains = _longest([nest.chains, decided])
        staying = sum(p for arm, p in zip(op.regions, odds, strict=True) if arm[-1].attr is op)
        return chance if is_guard or not staying else _scaled(chance, staying, is_regular)

    def operation(self, state: _Round, op: Op, chance: Chance) -> None:
        nest, scalar = state.nest, scalar_work(op)
        is_divergent = chance.own < 1 or bool(nest.spread)
        found = self.work.of(op, is_masked=self.is_masked, is_divergent=is_divergent)
        vector, bits = found or (None, 0)
        if scalar or vector:
            nest.items.append((Item(scalar, vector, bits, chance), op))
        if op.code in (ops.LOAD, ops.STORE, ops.ATOMIC) and self.opens_row(state, op.operands[0]):
            stride = self.uniformity.stride(op.operands[0])
            apart = CACHE_LINE if stride is None else min(abs(stride), CACHE_LINE)
            if self.has_tiles and not nest.op and vector in (*_GATHERS, Work.SCATTER):
                apart, nest.walks = 0, nest.walks + 1  # a vector prefetches the next tile
            nest.items.append((Item(Work.MISS, Work.MISS, 8 * apart, chance), op))
        if op.code in (ops.LOAD, ops.STORE) and op.operands[0].type is types.GLOBAL:
            if not self.uniformity.is_uniform(op.operands[0]):
                nest.streamed += access_size(op) * chance.shared * chance.own
            if (
                nest.op
                and self.uniformity.varies(op.operands[0])
                and op.operands[0] in state.moving
            ):
                nest.walks += (
                    chance.shared * chance.own * (vector is Work.BLOCK or op.code is ops.STORE)
                )
        before = state.chains(op)
        if op in self.recurrent:
            nest.chains = _longest([nest.chains, before._replace(depth=0)])
            before = _longest([before, Chains(0, 0, 0)])
        is_place = op.code is ops.INDEX and op.attr == self.axis and not nest.op
        if is_place or (op.code.pure and not state.moving.isdisjoint(op.operands)):
            state.moving.add(op)
        is_slow = (op.type.is_float and op.code is not ops.SELECT) or op.code is ops.MUL
        own = _FLOAT_LATENCY if is_slow else 1.0
        own = _LATENCY.get(scalar, own) if scalar else 0.0
        wide = GATHER_LATENCY if vector in _GATHERS else own
        after = Chains(
            before.depth + wide * bool(vector), before.scalar + own, before.vector + wide
        )
        state.ready[op] = after
        if after.depth > nest.chains.depth:
            nest.chains = nest.chains._replace(depth=after.depth)

    def opens_row(self, state: _Round, pointer: Value) -> bool:
        """Whether an access is the first of its round in a row that is new in each round."""
        if pointer.type is not types.GLOBAL:
            return False
        row = tuple(
            index
            for index, stride in address_terms(pointer)
            if not isinstance(stride, Const) or abs(stride.value) >= CACHE_LINE
        )
        if state.moving.isdisjoint(row) or (base_of(pointer), row) in state.rows:
            return False
        state.rows.add((base_of(pointer), row))
        return True

    def pressure(self, state: _Round) -> float:
        """What a loop only reads counts for half, since that can wait in memory at little cost."""
        changes = [0.0] * (state.position + 2)
        for value, end in state.last_use.items():
            if self.uniformity.varies(value) and not value.type.is_pointer:
                bits, start = self.work.bits(value), state.defined.get(value)
                if start is None:
                    changes[0] += bits / 2
                elif start < end:
                    changes[start] += bits
                    changes[end] -= bits
        return max(accumulate(changes))


def _scaled(chance: Chance, share: float, is_shared: bool) -> Chance:
    if is_shared:
        return Chance(chance.shared * share, chance.own)
    return Chance(chance.shared, chance.own * share)


def _compares_sizes(condition: Value) -> bool:
    """Whether a test may go either way, unlike one for NaN, a flag or some special value."""
    if isinstance(condition, Op) and condition.code in (ops.AND, ops.OR, ops.NOT):
        return any(map(_compares_sizes, condition.operands))
    return isinstance(condition, Op) and condition.code in (ops.LT, ops.LE)


def _odds(branch: Op, loop: Op | None) -> tuple[float, float]:
    def weight(arm: Region) -> float:
        if arm[-1].code is ops.UNREACHABLE or any(op.code is ops.RARE for op in arm):
            return 0
        if arm[-1].attr is loop and arm[-1].code is ops.EXIT:
            return 1 / UNEVEN_ROUNDS
        return 1 if arm[-1].attr is branch or len(arm) > 2 else LEAVING

    first, second = map(weight, branch.regions)
    return (first / (first + second), second / (first + second)) if first or second else (0, 0)
