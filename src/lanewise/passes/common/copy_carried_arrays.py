"""Give a variable that holds one of several small arrays an array of its own, and copy into that.

In `x = F @ x` the loop's parameter then has a constant address, so its elements can be promoted to
registers, and the copies vanish. A copy is sound where nothing can tell it from its source: no
other pointer to the source is still alive, or the source is never written again. The variable's own
array must not be alive under another name when it is overwritten.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanewise.analysis.flow import Flow
from lanewise.analysis.lifetimes import Lifetimes, families, holder_of, holders
from lanewise.analysis.points_to import PointsTo, accesses
from lanewise.analysis.small_arrays import MAX_ELEMENTS, StaticValues
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import (
    Const,
    Module,
    Op,
    Region,
    Value,
    Var,
    address_terms,
    handed_over,
    i64,
    walk,
)
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import PRIVATE, Type

Pieces = Sequence[tuple[int, Type]]  # the offset and the type of each scalar of an array


def copy_carried_arrays(module: Module) -> Module:
    if not module.find(ops.ALLOCATE):
        return module
    chosen = _Chooser(module).choose()
    return _Copier(chosen).run(module) if chosen else module


def _edges(op: Op) -> list[tuple[Value, Value]]:
    """Each private pointer that an operation merges, with what it goes into."""
    pairs = [(op, v) for v in op.operands[1:]] if op.code is ops.SELECT else handed_over(op)
    return [(merged, value) for merged, value in pairs if value.type is PRIVATE]


def _size(site: Op) -> int | None:
    count = site.operands[0] if site.code is ops.ALLOCATE else i64(1)
    return count.value * site.attr if isinstance(count, Const) else None


class _Chooser:
    def __init__(self, module: Module) -> None:
        self.module, self.body = module, module.kernel.body
        self.flow = Flow(self.body)
        self.points_to = PointsTo(self.flow)
        self.merges = [op for op in walk(self.body) if _edges(op)]
        self.accesses: dict[Value, list[Op]] = defaultdict(list)  # by holder
        for op in accesses(module):
            self.accesses[holder_of(op.operands[0])].append(op)
        self.chosen: dict[Value, tuple[Op, Pieces]] = {}  # with an `allocate` of the right size

    def choose(self) -> dict[Value, tuple[Op, Pieces]]:
        """Begin with every variable that would gain, and drop some until all the rest are sound."""
        self.chosen = dict(self.candidates()) if self.merges else {}
        if not self.chosen:
            return {}
        lifetimes, frozen = Lifetimes(self.body), {*self.frozen(self.body)}
        while unfit := {var for op in self.merges for var in self.unfit(op, lifetimes, frozen)}:
            self.chosen = {var: how for var, how in self.chosen.items() if var not in unfit}
        return self.chosen

    def candidates(self) -> Iterator[tuple[Value, tuple[Op, Pieces]]]:
        static, every = StaticValues(self.body), holders(self.body)
        for family in families(self.body, self.points_to):
            site = next((site for site in family if site.code is ops.ALLOCATE), None)
            size, *others = {*map(_size, family)}
            if site is None or not size or others:
                continue
            members = (h for h in every if not self.points_to.of(h).isdisjoint(family))
            gaining = [h for h in members if h not in family and self.gains(h, static)]
            if pieces := _pieces([op for h in gaining for op in self.accesses[h]], size):
                yield from ((holder, (site, pieces)) for holder in gaining)

    def gains(self, merged: Value, static: StaticValues) -> bool:
        """Whether its own array could be in registers, or is filled only once, after a loop."""
        used = self.accesses[merged]
        terms = [term for op in used for term in address_terms(op.operands[0])]
        if any(op.code not in (ops.LOAD, ops.STORE) for op in used):
            return False
        if not all(isinstance(stride, Const) for _, stride in terms):
            return False
        owner = merged.owner if isinstance(merged, Var) else None
        if owner and owner.code is ops.LOOP and merged in owner.results:
            return True
        return all(static.loops(index) is not None for index, _ in terms)

    def frozen(self, region: Region) -> Iterator[Value]:
        """The sites whose arrays are written only before their pointers are first merged."""
        through_others = {
            root
            for holder, used in self.accesses.items()
            if any(op.code in ops.WRITES for op in used)
            for root in self.points_to.of(holder) - {holder}
        }
        for arm in (region, *(arm for op in walk(region) for arm in op.regions)):
            merged, written = set[Value](), set[Value]()
            if sites := {op for op in arm if op.code in (ops.LOCAL, ops.ALLOCATE)}:
                for op in arm:
                    inside = [*walk([op])]
                    merged.update(holder_of(v) for inner in inside for _, v in _edges(inner))
                    stores = (inner for inner in inside if inner.code in ops.WRITES)
                    written |= merged & {holder_of(store.operands[0]) for store in stores}
                yield from sites - written - through_others

    def roots(self, pointer: Value) -> set[Value]:
        """The arrays that a pointer may be into, once the chosen variables have their own."""

        def earlier(value: Value) -> list[Value]:
            origins = () if value in self.chosen else self.flow.origins(value)
            return [origin for origin in origins if origin.type is PRIVATE]

        return {value for value in closure([pointer], earlier) if not earlier(value)}

    def unfit(self, op: Op, lifetimes: Lifetimes, frozen: set[Value]) -> Iterator[Value]:
        edges = _edges(op)
        if op.code is ops.SELECT:
            onlookers = lifetimes.across[op]
        else:
            point = (op, ops.CONTINUE) if op.code is ops.LOOP else (op.attr, op.code)
            onlookers = lifetimes.arriving[point] - {merged for merged, _ in edges}
        seen = {root for holder in onlookers for root in self.roots(holder)}
        for merged, source in edges:
            if merged not in self.chosen:
                yield from self.roots(source) & self.chosen.keys()  # which could not be promoted
            elif source is not merged and not isinstance(source, Const):
                others = {r for other, v in edges if other is not merged for r in self.roots(v)}
                is_seen = source in seen | others and not self.points_to.of(source) <= frozen
                if is_seen or self.roots(source) != {source}:
                    yield merged


def _pieces(used: list[Op], size: int) -> Pieces:
    """The scalars that these accesses may load; none if registers cannot hold that many."""
    found: dict[tuple[int, Type], None] = {}
    for load in (op for op in used if op.code is ops.LOAD):
        offset, step = 0, size
        for index, stride in address_terms(load.operands[0]):
            assert isinstance(stride, Const)
            if isinstance(index, Const):
                offset += index.value * stride.value
            else:
                step = math.gcd(step, stride.value)
        places = range(offset % step, size - load.type.size + 1, step)
        found |= {(at, load.type): None for at in places[: MAX_ELEMENTS + 1]}
    return sorted(found, key=lambda piece: piece[0]) if len(found) <= MAX_ELEMENTS else ()


class _Copier(Rewriter):
    def __init__(self, chosen: dict[Value, tuple[Op, Pieces]]) -> None:
        super().__init__()
        self.chosen, self.own = chosen, dict[Value, Value]()

    def rewrite(self, op: Op) -> Value | None:
        for merged in filter(self.chosen.__contains__, (op, *op.params, *op.results)):
            site = self.chosen[merged][0]
            self.own[merged] = self.emit(ops.ALLOCATE, *site.operands, attr=site.attr)
            if isinstance(merged, Var):
                self.pinned[merged] = self.own[merged]
        if op not in self.chosen:
            return super().rewrite(op)
        condition, *sources = op.operands
        branch = self.builder.construct(ops.IF, self[condition])
        for arm, source in zip(branch.regions, sources, strict=True):
            with self.builder.inside(arm):
                self.copy_all([(op, source)])
                self.builder.jump(ops.EXIT, branch)
        return self.own[op]

    def operands(self, op: Op) -> list[Value]:
        """The operands; for a jump or a loop, once the copies have been made."""
        if not (pairs := handed_over(op)):
            return super().operands(op)
        self.copy_all([(var, value) for var, value in pairs if var in self.chosen])
        return [self.own.get(var) or self[value] for var, value in pairs]

    def copy_all(self, pairs: Sequence[tuple[Value, Value]]) -> None:
        """Read every source before writing anything, since variables may be swapped."""
        address, stores = self.builder.address, []
        for merged, source in pairs:
            if source is not merged and not isinstance(source, Const):
                for offset, type_ in self.chosen[merged][1]:
                    item = self.emit(ops.LOAD, address(self[source], i64(offset), 1), type=type_)
                    stores.append((address(self.own[merged], i64(offset), 1), item))
        for pointer, item in stores:
            self.emit(ops.STORE, pointer, item)
