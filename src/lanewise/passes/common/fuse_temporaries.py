"""Compute the elements of a temporary where they are read, so that it needs no memory.

That suits `d = a[i] - b[i]` before `(d * d).sum()`: one loop fills an array of one axis, and one
other runs through it once. The first loop's loads then come later, so nothing between may change
what they read. Where only an overlap of two arguments could, those loads are copied first, behind
an `overlap`, as an assignment's operands are.

The second loop may store each element that the first one loaded for it, as `g[c] = new` does after
`new = g[c] + row`. The two then make an update, which can be atomic.
"""

from itertools import product
from typing import NamedTuple

from lanewise.analysis.access.control import Control
from lanewise.analysis.access.numbering import Numbering, has_effect
from lanewise.analysis.in_step import InStep
from lanewise.analysis.points_to import PointsTo, access_size, base_of
from lanewise.analysis.sharing.overlaps import is_for_overlap
from lanewise.analysis.small_arrays import private_accesses
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of, loop_variables
from lanewise.ir.nodes import (
    FALSE,
    Const,
    Message,
    Module,
    Op,
    Value,
    address_terms,
    const,
    find,
    i64,
    made_by,
)
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import GLOBAL, I64
from lanewise.passes.utils.overlaps import span_of

# Each place that reads the temporary gets a copy of the code that computes it.
_MAX_READS = 8
_HARMLESS = (ops.STORE, ops.ALLOCATE, ops.LOCAL, ops.OVERLAP, ops.PRINT)
_REPEATED = Message("cannot update a row whose stride is 0", (), "ValueError", True)


class _Fusion(NamedTuple):
    producer: Op
    counter: Counter
    store: Op
    loads: list[Op]
    # The producer's loads that an overlap may change, each with the arguments that are written.
    rivals: dict[Op, set[Value]]
    # Those that are stored back, each with its stride when it is not broadcast.
    updated: dict[Op, Value]


class _Copy(NamedTuple):
    risk: Value
    array: Value  # which has what a load gave in each round, if there is a risk


def fuse_temporaries(module: Module) -> Module:
    arrays = {site: found for site, found in private_accesses(module).items() if site.operands}
    if not arrays:
        return module
    control, chosen = Control(module.kernel.body), list[_Fusion]()
    numbering, moved, replaced = Numbering(control), set[Op](), set[Op]()
    for site, accesses in arrays.items():
        if fusion := _match(site, accesses, control, numbering):
            # A chain takes a round for each link, since each moves the loads of the one before.
            if replaced.isdisjoint(fusion.counter.body) and moved.isdisjoint(fusion.loads):
                chosen.append(fusion)
                moved.update(fusion.counter.body)
                replaced.update(fusion.loads)
    return _Fuser(module, chosen, numbering.points_to).run(module) if chosen else module


def _match(site: Op, accesses: list[Op], control: Control, numbering: Numbering) -> _Fusion | None:
    store, *loads = control.in_order(accesses) or [site]
    producer = control.parent[store]
    if not (producer and 0 < len(loads) <= _MAX_READS and store.code is ops.STORE):
        return None
    counter = counter_of(producer)
    if not (counter and control.region[producer] is control.region[site]):
        return None
    if not _fills(site, producer, counter, store):
        return None
    depth = len(control.ancestors(site)) - 1
    readers = {control.ancestors(load)[depth] for load in loads}
    if producer in readers or sum(bool(op.regions) for op in readers) > 1:
        return None
    if not all(_reads_once(load, site, store, control) for load in loads):
        return None
    last = control.inside(control.in_order(readers)[-1])[-1]
    between = control.order[control.end[producer] : control.position[last] + 1]
    fusion = _Fusion(producer, counter, store, loads, {}, {})
    if not _can_pass(fusion, between, control, numbering):
        return None
    # Where arrays are known to overlap, a further test would gain nothing.
    return None if fusion.rivals and is_for_overlap(site, control) else fusion


def _fills(site: Op, loop: Op, counter: Counter, store: Op) -> bool:
    """Whether a loop stores each element in turn, and does nothing else."""
    *work, last = counter.body
    (leaving, *more), size = counter.guard.regions[1], i64(site.attr)
    return (
        [*counter.head.operands] == [i64(0), site.operands[0], i64(1)]
        and not (loop.params or loop.results or more)
        and (leaving.attr, last.code, last.attr) == (loop, ops.CONTINUE, loop)
        and address_terms(store.operands[0]) == [(counter.induction, size)]
        and store.operands[1].type.size == site.attr
        and all(op.code.pure or op.code is ops.LOAD or op is store for op in work)
    )


def _reads_once(load: Op, site: Op, store: Op, control: Control) -> bool:
    """Whether a load is of a whole element, and of another in each round of the loops around it."""
    terms, used = address_terms(load.operands[0]), control.flow.slice(load.operands[0])
    loops = control.loops[load][len(control.loops[site]) :]
    return (
        load.type is store.operands[1].type
        and all(any(_is_multiple(value, site.attr) for value in term) for term in terms)
        and all(any(variable in used for variable in loop_variables(loop)) for loop in loops)
    )


def _is_multiple(value: Value, size: int) -> bool:
    if choice := made_by(value, ops.SELECT):  # as the stride of an axis that may be broadcast is
        return all(_is_multiple(option, size) for option in choice.operands[1:])
    return isinstance(value, Const) and value.value % size == 0


def _can_pass(fusion: _Fusion, between: list[Op], control: Control, numbering: Numbering) -> bool:
    """Whether the producer's loads can come after some code. Notes on what terms they can."""
    points_to, sources = numbering.points_to, find(fusion.counter.body, ops.LOAD)
    if any(has_effect(op) and op.code not in _HARMLESS for op in between):
        return False
    for store, load in product((op for op in between if op.code is ops.STORE), sources):
        written, read = store.operands[0], load.operands[0]
        if points_to.may_alias(written, read, disjoint=True):
            if not (stride := _stored_back(fusion, load, store, control, numbering)):
                return False
            fusion.updated[load] = stride
        elif written.type is read.type is GLOBAL:
            fusion.rivals.setdefault(load, set()).update(points_to.of(written))
    # A copy that is made first would be stale if threads shared the row.
    return fusion.updated.keys().isdisjoint(fusion.rivals)


def _stored_back(
    fusion: _Fusion, load: Op, store: Op, control: Control, numbering: Numbering
) -> Value | None:
    """The stride of a producer's load, if a store is to its element, once that has been used."""

    def in_step(access: Op) -> InStep | None:
        around = control.loops[access][len(control.loops[fusion.producer]) :]
        counter = counter_of(around[0]) if len(around) == 1 else None
        is_plain = counter and (counter.start, counter.step) == (i64(0), i64(1))
        return InStep(counter, numbering) if counter and is_plain else None

    if not (storing := in_step(store)):
        return None
    for read in fusion.loads:  # in other loops too, if an `overlap` chooses between them
        reading = in_step(read)
        if not reading or reading.count is not storing.count or control.reaches(store, read):
            return None
        if not reading.is_in_order(read.operands[0], read.type.size):
            return None
    stride = storing.stride(load.operands[0], fusion.counter.induction, store.operands[0])
    is_known = stride not in fusion.counter.body and access_size(load) == access_size(store)
    return stride if is_known else None


class _Fuser(Rewriter):
    def __init__(self, module: Module, chosen: list[_Fusion], points_to: PointsTo) -> None:
        super().__init__()
        self.arguments, self.points_to, self.checks = module.arrays(), points_to, module.checks
        self.fusions = {op: fusion for fusion in chosen for op in (fusion.producer, *fusion.loads)}
        self.copies: dict[Op, _Copy] = {}  # by the load of a producer

    def rewrite(self, op: Op) -> Value | None:
        if op not in self.fusions:
            return super().rewrite(op)
        fusion = self.fusions[op]
        if op is fusion.producer:
            self.prepare(fusion)
            return None
        return _Round(self, fusion, self.index(fusion, op), self.copies)[fusion.store.operands[1]]

    def index(self, fusion: _Fusion, load: Op) -> Value:
        """Which element of the temporary a load reads."""
        terms, size = address_terms(load.operands[0]), load.type.size
        if fusion.updated:  # the loop's bare counter, which shows that the store is to the same one
            return self[terms[0][0]]
        index: Value = i64(0)
        for term in terms:
            whole, other = term if _is_multiple(term[0], size) else term[::-1]
            index = self.emit(ops.ADD, index, self.scaled(whole, other, size))
        return index

    def prepare(self, fusion: _Fusion) -> None:
        """Check the rows that are updated, and copy what an overlap may change."""
        builder, emit, count = self.builder, self.emit, self[fusion.counter.stop]
        for stride in fusion.updated.values() if self.checks else ():
            moves = emit(ops.NE, self[stride], i64(0))
            builder.check(emit(ops.OR, moves, emit(ops.LE, count, i64(1))), _REPEATED)
        if not fusion.rivals:
            return
        risk = self.risk(fusion)
        made = {
            load: _Copy(risk, emit(ops.ALLOCATE, count, attr=load.type.size))
            for load in fusion.rivals
        }
        with builder.when(risk), builder.enclosed(ops.LOOP, results=()) as loop:
            index = builder.range(i64(0), count, i64(1), lambda _: builder.jump(ops.EXIT, loop))
            round_ = _Round(self, fusion._replace(updated={}), index, {})
            for load, copy in made.items():
                place = builder.address(copy.array, index, load.type.size)
                emit(ops.STORE, place, round_[load])
            builder.jump(ops.CONTINUE, loop)
        self.copies |= made

    def risk(self, fusion: _Fusion) -> Value:
        pairs = {
            (self.arguments[written].number, self.arguments[read].number): (written, read)
            for load, targets in fusion.rivals.items()
            for written, read in product(targets, self.points_to.of(load.operands[0]))
        }
        risk: Value = FALSE
        for _, pair in sorted(pairs.items()):
            spans = [value for p in pair for value in span_of(self.builder, self.arguments[p])[:3]]
            risk = self.emit(ops.OR, risk, self.emit(ops.OVERLAP, *spans))
        return risk

    def scaled(self, whole: Value, other: Value, size: int) -> Value:
        """`whole / size * other`, where `whole` is a multiple of the size."""

        def items(value: Value) -> Value:
            if isinstance(value, Const):
                return const(I64, value.value // size)
            assert isinstance(value, Op)
            test, *options = value.operands
            return self.emit(ops.SELECT, self[test], *map(items, options))

        return self.emit(ops.MUL, self.builder.convert(self[other], I64), items(whole))


class _Round(Rewriter):
    """Copies the round of a producer that computes one element."""

    def __init__(
        self, outer: Rewriter, fusion: _Fusion, index: Value, copies: dict[Op, _Copy]
    ) -> None:
        super().__init__(outer.builder)
        self.fusion, self.index, self.copies = fusion, index, copies
        used = (value for op in fusion.counter.body for value in op.operands)
        self.values = {value: outer[value] for value in (*used, *fusion.updated.values())}
        self.values[fusion.counter.induction] = index
        self.copy_region([op for op in fusion.counter.body[:-1] if op is not fusion.store])

    def rewrite(self, op: Op) -> Value | None:
        builder = self.builder
        if stride := self.fusion.updated.get(op):
            pointer = self[base_of(op.operands[0])]
            for at, step in address_terms(op.operands[0]):
                step = stride if at is self.fusion.counter.induction else step
                pointer = builder.address(pointer, self[at], self[step])
            return self.copy(op, [pointer])
        if op not in self.copies:
            return super().rewrite(op)
        risk, array = self.copies[op]
        places = builder.address(array, self.index, op.type.size), self[op.operands[0]]
        branch = builder.construct(ops.IF, risk, results=[op.type])
        for arm, place in zip(branch.regions, places, strict=True):
            with builder.inside(arm):
                builder.jump(ops.EXIT, branch, builder.append(ops.LOAD, [place], op.type))
        return branch.results[0]
