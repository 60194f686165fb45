"""Make each update atomic whose element this variant's launches may share between threads.

An update that one of the IR's atomics can do becomes that atomic. Any other becomes a loop that
loads, computes and tries a compare-exchange, until no other thread has come between.
"""

from collections.abc import Sequence
from typing import cast

from lanewise.abi.sharing.hazards import Sharing
from lanewise.abi.sharing.messages import cannot_be_atomic
from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.access.control import Control
from lanewise.analysis.points_to import base_of
from lanewise.analysis.sharing.combiners import Combiner, combiner
from lanewise.analysis.sharing.hazards import find_hazards
from lanewise.analysis.sharing.partitions import Partition, partition
from lanewise.analysis.sharing.segments import Segment
from lanewise.analysis.sharing.updates import Update
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import byte_offset, from_bits, to_bits, unsigned
from lanewise.ir.nodes import (
    FALSE,
    TRUE,
    Message,
    Module,
    Op,
    Region,
    Value,
    Var,
    address_terms,
    const,
    i64,
    walk,
)
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64
from lanewise.passes.context import Context

_FALLS = Message(
    "the offsets fall from {} to {}, so segments may overlap, and threads would lose each other's "
    "updates. Make them rise, or promise that no two overlap with independent=True",
    ("int", "int"),
    "RaceError",
)


def make_updates_atomic(module: Module, context: Context) -> Module:
    shared, level = module.analysis(find_hazards), context.facts.sharing
    level = shared.usual if level is None else level
    chosen = [update for update in shared.updates if update.level <= level]
    if level == Sharing.SERIAL or not (chosen or shared.segments):
        return module
    copier = Rewriter()
    _check_segments(copier.builder, module, shared.segments)
    module = copier.run(module)
    waiting, control = [], Control(module.kernel.body)

    def copies(originals: list[Op]) -> list[Op]:
        return [cast(Op, copier[op]) for op in originals]

    for loads, stores, intervening, _ in chosen:
        if intervening is None:
            waiting.append((copies(loads), copies(stores)))
        else:
            whole = Update(copies(loads), copies(stores), control, copies(intervening))
            waiting += [_reload(whole, store) for store in whole.stores]
    while waiting:
        del waiting[: _convert_some(module, context, waiting)]
    return module


def _convert_some(
    module: Module, context: Context, waiting: list[tuple[list[Op], list[Op]]]
) -> int:
    """Convert updates until one meets what an earlier one moves, and say how many."""
    accesses, ready = Accesses(module), list[tuple[Update, Partition]]()
    taken, reordered = set[int](), set[int]()  # positions
    name = module.kernel.name
    for loads, stores in waiting:
        update, where = Update(loads, stores, accesses.control), stores[0].location
        if (made := partition(accesses, update)) is None:
            advice = "Load each element just before its own store."
            raise cannot_be_atomic(name, "its other updates are in the way", advice, where)
        if context.gpu and loads[0].type.bits == 64 and not context.gpu.wide_atomics:
            reason = f"the {context.gpu.kind} device has no atomics on 64 bits"
            raise cannot_be_atomic(name, reason, "Use an array of a 32-bit type.", where)
        position, reorders = accesses.control.position, bool(made.after) or made.is_observed
        span = range(position[made.step[0]], position[stores[-1]])
        places = {position[op] for op in walk([*made.step, *made.after])}
        # One that changes more than its own operations needs its whole span to itself.
        places.update(span if reorders else ())
        if not taken.isdisjoint(places) or not reordered.isdisjoint(span):
            break
        taken |= places
        reordered.update(places if reorders else ())
        ready.append((update, made))
    for update, made in ready:
        _convert(accesses, update, made)
    return len(ready)


def _convert(accesses: Accesses, update: Update, made: Partition) -> None:
    if update.changes_nothing:
        for store in update.stores:
            accesses.control.region[store].remove(store)
        return
    for store in update.stores:
        remark(Kind.ATOMIC_UPDATE, store.location)
    last = made.region.index(made.step[-1])
    tail, leaving = [*made.after, *made.region[last + 1 :]], {*made.step, *made.after}
    for region in {id(r): r for r in map(accesses.control.region.get, leaving) if r}.values():
        region[:] = [op for op in region if op not in leaving]
    del made.region[len(made.region) - len(tail) + len(made.after) :]
    builder, found = Builder(made.region), combiner(update)
    builder.location = update.stores[0].location
    others = [op for op in made.step if op not in update.members]
    is_plain = all(op.code.pure or op.code is ops.CHECK for op in others)
    if found and is_plain and not any(v in made.step for v in _inputs(update, found)):
        replaced, tail = _combine(builder, update, found), [*others, *tail]
    else:
        replaced = _Retry(builder, update).write(made.step, tail)
    made.region.extend(tail)
    for op in walk(tail):
        op.operands = [replaced.get(value, value) for value in op.operands]


def _inputs(update: Update, found: Combiner) -> list[Value]:
    return [update.stores[0].operands[0], *(operand for operand, _ in found.operands)]


def _combine(builder: Builder, update: Update, found: Combiner) -> dict[Value, Value]:
    total, *rest = (builder.emit(ops.NEG, v) if negated else v for v, negated in found.operands)
    for operand in rest:
        total = builder.emit(ops.BY_NAME[found.name], total, operand)
    pointer = update.stores[0].operands[0]
    if found.name == "exchange":
        old = builder.emit(ops.ATOMIC, pointer, to_bits(builder, total), attr=found.name)
        return _as_loaded(builder, update, old)
    return _as_loaded(builder, update, builder.emit(ops.ATOMIC, pointer, total, attr=found.name))


def _as_loaded(builder: Builder, update: Update, old: Value) -> dict[Value, Value]:
    """What each load gives. Through a view, its type may be another of the same size."""
    return {
        load: old if load.type is old.type else from_bits(builder, to_bits(builder, old), load.type)
        for load in update.loads
    }


class _Retry:
    """Writes a compare-exchange loop. Constructs carry the bits loaded, and whether they were."""

    def __init__(self, builder: Builder, update: Update) -> None:
        self.builder, self.update, self.word = builder, update, unsigned(update.loads[0].type)
        self.loop = builder.construct(ops.LOOP)
        self.carrying: set[Op] = set()  # the constructs that now carry those two values
        self.loaded: dict[Value, Value] = {}

    def write(self, step: Region, tail: Region) -> dict[Value, Value]:
        """Write the loop, and give what stands for the step's values in what follows."""
        used = Uses(tail)
        kept = [value for op in step for value in (op, *op.results) if value in used]
        self.loop.results = [Var(value.type, owner=self.loop) for value in kept]
        with self.builder.inside(self.loop.regions[0]):
            self.region(step, (const(self.word, 0), FALSE))
            self.builder.jump(ops.EXIT, self.loop, *(self.loaded.get(v, v) for v in kept))
        return dict(zip(kept, self.loop.results, strict=True))

    def region(self, operations: Region, state: Sequence[Value]) -> None:
        for op in operations:
            op.operands = [self.loaded.get(value, value) for value in op.operands]
            if op in self.update.members:
                self.builder.location = op.location
                state = self.fetch(op.operands[0], *state), TRUE
                (self.load if op.code is ops.LOAD else self.store)(op, state[0])
                continue
            self.builder.region.append(op)
            if op.regions:
                state = self.construct(op, state)
            elif op.code.attribute == "target" and op.attr in self.carrying:
                op.operands = [*op.operands, *state]

    def construct(self, op: Op, state: Sequence[Value]) -> Sequence[Value]:
        inner = after = state
        if state[1] is not TRUE and any(x in self.update.loads for x in walk([op])):
            self.carrying.add(op)
            after = [Var(value.type, owner=op) for value in state]
            op.results = [*op.results, *after]
            if op.code is ops.LOOP:
                inner = [Var(value.type, owner=op) for value in state]
                op.operands, op.params = [*op.operands, *state], [*op.params, *inner]
        for arm in op.regions:
            operations, arm[:] = [*arm], []
            with self.builder.inside(arm):
                self.region(operations, inner)
        return after

    def fetch(self, pointer: Value, bits: Value, is_loaded: Value) -> Value:
        def load() -> list[Value]:
            return [self.builder.emit(ops.ATOMIC_LOAD, pointer, type=self.word)]

        if is_loaded in (TRUE, FALSE):
            return bits if is_loaded is TRUE else load()[0]
        return self.builder.branch(self.builder.emit(ops.NOT, is_loaded), load, [bits])[0]

    def load(self, op: Op, bits: Value) -> None:
        self.loaded[op] = from_bits(self.builder, bits, op.type)

    def store(self, op: Op, old: Value) -> None:
        """Try the exchange, unless the store would change nothing."""
        builder, emit = self.builder, self.builder.emit
        new = to_bits(builder, op.operands[1])
        with builder.when(emit(ops.NE, new, old)):
            seen = emit(ops.COMPARE_EXCHANGE, op.operands[0], old, new)
            with builder.when(emit(ops.NE, seen, old)):
                builder.jump(ops.CONTINUE, self.loop)


def _reload(update: Update, store: Op) -> tuple[list[Op], list[Op]]:
    """Load the element again at a store, compute the value from that, and give the new pair.

    That is the same for one thread, and can be made atomic whatever lay between. Except that a
    store between may be to the element: in `a[p], a[q] = a[p] + d, a[q] - d`, the second is an
    update unless `p == q`. Where the addresses are the same, the store stays as it was.
    """
    control = update.control
    pointer, value = store.operands
    builder = Builder()
    is_apart: Value = TRUE
    builder.location, emit = store.location, builder.emit
    for other in (op for op in update.intervening if control.dominates(op, store)):
        gap = emit(ops.SUB, byte_offset(builder, other.operands[0]), byte_offset(builder, pointer))
        before = emit(ops.LE, gap, i64(-other.operands[1].type.size))
        apart = emit(ops.OR, before, emit(ops.LE, i64(value.type.size), gap))
        is_apart = emit(ops.AND, is_apart, apart)
    choice = builder.construct(ops.IF, is_apart)
    with builder.inside(choice.regions[0]):
        copier, load = Rewriter(builder), builder.append(ops.LOAD, [pointer], value.type)
        copier.values = _as_loaded(builder, update, load)
        users = (op for op in update.slice.users if control.dominates(op, store))
        copier.copy_region(control.in_order(users))
        builder.location = store.location
        again = builder.append(ops.STORE, [pointer, copier[value]])
        builder.jump(ops.EXIT, choice)
    choice.regions[1].extend([store, Op(ops.EXIT, attr=choice)])
    region = control.region[store]
    at = region.index(store)
    region[at : at + 1] = builder.region
    return [load], [again]


def _check_segments(builder: Builder, module: Module, segments: Sequence[Segment]) -> None:
    """Check that an array of offsets never falls, where threads own their segments only if so.

    The checks go first, so that a thread which skips its segment makes them too.
    """
    arrays, emit, compute = module.arrays(), builder.emit, Rewriter(builder).recompute

    def is_in_bounds(pointer: Value) -> Value:
        array = arrays[base_of(pointer)]
        (extent,), (stride,) = array.extents, array.strides
        total: Value = i64(0)
        for index, step in address_terms(pointer):
            total = builder.emit(ops.ADD, total, compute(index)) if step is stride else total
        return builder.emit(ops.WITHIN, total, extent)

    for start, stop, tests in segments:
        builder.location = stop.location
        conditions = [is_in_bounds(op.operands[0]) for op in (start, stop)]
        conditions += (compute(v) if holds else emit(ops.NOT, compute(v)) for v, holds in tests)
        with builder.when(builder.all_of(conditions)):
            loads = (emit(ops.LOAD, compute(op.operands[0]), type=op.type) for op in (start, stop))
            first, last = (builder.convert(value, I64) for value in loads)
            builder.check(emit(ops.LE, first, last), _FALLS, first, last)
