"""Compute the elements of a temporary where they are read, so that it needs no memory.

That suits `d = a[i] - b[i]` before `(d * d).sum()`: one loop fills an array of one axis, and one
other runs through it once. The first loop's loads then come later, so nothing between may change
what they read. Where only an overlap of two arguments could, the temporary stays behind an
`overlap`, as an assignment's does.
"""

from typing import NamedTuple

from lanewise.analysis.access.control import Control
from lanewise.analysis.access.numbering import has_effect
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.small_arrays import private_accesses
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of, loop_variables
from lanewise.ir.nodes import (
    FALSE,
    Const,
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
_HARMLESS = (ops.ALLOCATE, ops.LOCAL, ops.OVERLAP, ops.PRINT)


class _Fusion(NamedTuple):
    producer: Op
    counter: Counter
    store: Op
    loads: list[Op]
    rivals: list[
        tuple[Value, Value]
    ]  # an argument that is written, and one that the producer reads


def fuse_temporaries(module: Module) -> Module:
    arrays = {site: found for site, found in private_accesses(module).items() if site.operands}
    if not arrays:
        return module
    control, chosen, taken = Control(module.kernel.body), list[_Fusion](), set[Op]()
    points_to = PointsTo(control.flow)
    for site, accesses in arrays.items():
        if fusion := _match(site, accesses, control, points_to):
            # A chain takes a round for each link, since each moves the loads of the one before.
            if taken.isdisjoint(fusion.counter.body):
                chosen.append(fusion)
                taken.update(fusion.loads)
    return _Fuser(module, chosen).run(module) if chosen else module


def _match(site: Op, accesses: list[Op], control: Control, points_to: PointsTo) -> _Fusion | None:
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
    rivals = _rivals(between, find(counter.body, ops.LOAD), points_to)
    return None if rivals is None else _Fusion(producer, counter, store, loads, rivals)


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


def _rivals(
    between: list[Op], loads: list[Op], points_to: PointsTo
) -> list[tuple[Value, Value]] | None:
    """The arguments that must be apart for loads to pass some code, or None if that will not do."""
    found: dict[tuple[Value, Value], None] = {}
    for op in between:
        if op.code is not ops.STORE:
            if has_effect(op) and op.code not in _HARMLESS:
                return None
            continue
        for written, read in ((op.operands[0], load.operands[0]) for load in loads):
            if points_to.may_alias(written, read, disjoint=True):
                return None
            if written.type is read.type is GLOBAL:
                found |= {(a, b): None for a in points_to.of(written) for b in points_to.of(read)}
    return [*found]


class _Fuser(Rewriter):
    def __init__(self, module: Module, chosen: list[_Fusion]) -> None:
        super().__init__()
        self.arguments = module.arrays()
        self.fusions = {op: fusion for fusion in chosen for op in (fusion.producer, *fusion.loads)}
        self.risks: dict[Op, Value] = {}

    def rewrite(self, op: Op) -> Value | None:
        if op not in self.fusions:
            return super().rewrite(op)
        fusion, builder = self.fusions[op], self.builder
        if op is fusion.producer:
            self.risks[op] = risk = self.risk(fusion)
            if risk is not FALSE:
                with builder.when(risk):
                    self.copy(op, ())
            return None
        if (risk := self.risks[fusion.producer]) is FALSE:
            return self.element(fusion, op)
        branch = builder.construct(ops.IF, risk, results=[op.type])
        with builder.inside(branch.regions[0]):
            builder.jump(ops.EXIT, branch, builder.append(op.code, self.operands(op), op.type))
        with builder.inside(branch.regions[1]):
            builder.jump(ops.EXIT, branch, self.element(fusion, op))
        return branch.results[0]

    def risk(self, fusion: _Fusion) -> Value:
        risk: Value = FALSE
        for pair in sorted(
            fusion.rivals, key=lambda pair: [self.arguments[p].number for p in pair]
        ):
            spans = [value for p in pair for value in span_of(self.builder, self.arguments[p])[:3]]
            risk = self.emit(ops.OR, risk, self.emit(ops.OVERLAP, *spans))
        return risk

    def element(self, fusion: _Fusion, load: Op) -> Value:
        """Copy a round of the producer, for the element that a load reads."""
        index: Value = i64(0)
        for term in address_terms(load.operands[0]):
            whole, other = term if _is_multiple(term[0], load.type.size) else term[::-1]
            index = self.emit(ops.ADD, index, self.scaled(whole, other, load.type.size))
        copier = Rewriter(self.builder)
        work = [op for op in fusion.counter.body[:-1] if op is not fusion.store]
        outer = (value for op in fusion.counter.body for value in op.operands)
        copier.values = {value: self[value] for value in outer} | {fusion.counter.induction: index}
        copier.copy_region(work)
        return copier[fusion.store.operands[1]]

    def scaled(self, whole: Value, other: Value, size: int) -> Value:
        """`whole / size * other`, where `whole` is a multiple of the size."""

        def items(value: Value) -> Value:
            if isinstance(value, Const):
                return const(I64, value.value // size)
            assert isinstance(value, Op)
            test, *options = value.operands
            return self.emit(ops.SELECT, self[test], *map(items, options))

        return self.emit(ops.MUL, self.builder.convert(self[other], I64), items(whole))
