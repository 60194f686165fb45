"""Combine atomic updates in private memory, and merge them into their array later.

Atomics are relaxed, so without a fence an update may wait while nothing in the kernel can see its
array: every access to it is an update whose old value is unused, the updates of each element
commute, and no other argument overlaps it. Only the launch shows the last, so it is tested there.

The kernel's body moves into a `chunk_loop`. An element that is the same for a launch, a row or a
group gets an accumulator, which is set up before that loop and merged after it, or after the last
of the chunks that a core claims for a `privatise`. A failed check skips that merge. The other
arrays are left to a `privatise`.
"""

import math
from collections import defaultdict
from itertools import combinations, product
from typing import NamedTuple

from lanewise.analysis.access.addresses import Addresses, is_launch_constant
from lanewise.analysis.interior import find_split
from lanewise.analysis.points_to import accesses
from lanewise.analysis.uses import Uses
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.identities import atomic_identity
from lanewise.ir.nodes import FALSE, TRUE, Module, Op, Region, Value, const, i64, walk
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.overlaps import Span, are_apart, span_of

# The offset that an accumulator has until its first update.
_NO_ELEMENT = i64(types.I64.low)
# What a loop of unknown length counts for, and the most that a thread's updates do.
_ROUNDS, _MOST_UPDATES = 8, 1 << 12


class _Copied(NamedTuple):
    """An array that may have private copies, in a launch where `applies` holds."""

    array: Span
    updates: list[Op]
    applies: Value


def privatise_atomics(module: Module) -> Module:
    updates = module.find(ops.ATOMIC, ops.COMPARE_EXCHANGE)
    updates = [op for op in updates if op.operands[0].type is types.GLOBAL]
    if not updates or module.find(ops.CHUNK_LOOP):
        return module
    builder, body = Builder(), module.kernel.body
    accumulators, copied = ({}, []) if module.find(ops.FENCE) else _choose(module, builder)
    if any(type(accumulators.get(op)) is not _Accumulator for op in updates):
        _privatise(module, builder, copied)
    loop = builder.construct(ops.CHUNK_LOOP)
    with builder.resumed(loop.regions[0]):
        _Redirector(builder, loop, accumulators, find_split(body)).copy_region(body)
    builder.location = None
    for accumulator in accumulators.values():
        accumulator.merge()
    builder.jump(ops.RETURN)
    return module.with_body(builder.region)


def _identity(update: Op) -> Value:
    return const(update.type, atomic_identity(update.attr, update.type))


def _privatise(module: Module, builder: Builder, copied: list[_Copied]) -> None:
    updates = {op for item in copied for op in item.updates}
    for op in updates:
        remark(Kind.PRIVATE_COPY, op.location)
    each = len(updates) if module.group else _count(module.kernel.body, updates)
    threads: Value = i64(1)
    for axis in range(module.rank):
        threads = builder.emit(ops.MUL, threads, builder.emit(ops.GRID_SIZE, attr=axis))
    count = builder.emit(ops.MUL, threads, i64(min(each, _MOST_UPDATES)))
    cycles = builder.emit(ops.MUL, threads, i64(own)) if (own := _cycles(module)) else i64(0)
    applies = builder.all_of(item.applies for item in copied) if copied else FALSE
    described = [
        part for a, (first, *_), _ in copied for part in (a.base, a.low, a.high, _identity(first))
    ]
    kinds = " ".join(item.updates[0].attr for item in copied)
    builder.emit(ops.PRIVATISE, applies, count, cycles, *described, attr=kinds)


def _cycles(module: Module) -> int:
    """The estimate of a thread's time. It is 0 if a loop's length is unknown, as a wait's is."""
    pricing, lanes = module.pricing, module.schedule.lanes
    return math.ceil(dict(pricing.cycles).get(lanes, 0) / lanes) if pricing.is_bounded else 0


def _count(region: Region, updates: set[Op]) -> int:
    """About how many of these updates a thread makes."""
    count = 0
    for op in region:
        rounds = ((op.attr and op.attr.rounds) or _ROUNDS) if op.code is ops.LOOP else 1
        count += rounds * max((_count(arm, updates) for arm in op.regions), default=op in updates)
    return count


class _Accumulator:
    """A total for each lane, which LLVM keeps in registers, for one element of the launch.

    Making it writes its set-up. It `applies` to a launch in which no other array overlaps its own.
    """

    period = "chunk"

    def __init__(self, builder: Builder, lanes: int, base: Value, update: Op, applies: Value):
        self.builder, self.emit, self.base, self.applies = builder, builder.emit, base, applies
        self.kind, self.type, self.identity = update.attr, update.type, _identity(update)
        emit, size = self.emit, self.type.size
        lane = emit(ops.LANE, attr=lanes)
        self.total = builder.address(emit(ops.SCRATCH, attr=size * lanes), lane, size)
        self.offset = emit(ops.SCRATCH, attr=types.I64.size)  # of the element, in the array
        emit(ops.STORE, self.total, self.identity)
        emit(ops.STORE, self.offset, _NO_ELEMENT)

    def offset_of(self, pointer: Value) -> Value:
        return i64(0) if pointer is self.base else self.emit(ops.DISTANCE, self.base, pointer)

    def redirect(self, pointer: Value) -> Value:
        """The private element that takes an update of `pointer`."""
        self.emit(ops.STORE, self.offset, self.offset_of(pointer))
        return self.total

    def merge(self) -> None:
        """Apply the totals to the array, with every lane on."""
        emit, offset = self.emit, self.emit(ops.LOAD, self.offset, type=types.I64)
        with self.builder.when(emit(ops.NE, offset, _NO_ELEMENT)):
            shared = self.builder.address(self.base, offset, 1)
            emit(ops.ATOMIC, shared, emit(ops.LOAD, self.total, type=self.type), attr=self.kind)
            emit(ops.STORE, self.total, self.identity)


class _RowAccumulator(_Accumulator):
    """The same for one element of each row or group. It also merges whenever the element moves."""

    period = "row or group"

    def redirect(self, pointer: Value) -> Value:
        emit, offset = self.emit, self.offset_of(pointer)
        has_moved = emit(ops.NE, offset, emit(ops.LOAD, self.offset, type=types.I64))
        with self.builder.when(has_moved):
            emit(ops.RARE)
            with self.builder.enclosed(ops.UNMASKED, results=()) as every_lane:
                self.merge()
                self.builder.jump(ops.EXIT, every_lane)
        return super().redirect(pointer)


class _Redirector(Rewriter):
    """Copies the body, with each update in both forms.

    An accumulator nearly always applies, and a test would be much of its loop. So the interior
    assumes that it does, and is empty where it does not.
    """

    def __init__(
        self, builder: Builder, loop: Op, accumulators: dict[Op, _Accumulator], split: Op | None
    ) -> None:
        super().__init__(builder)
        self.loop, self.accumulators = loop, accumulators
        interior = walk(split.regions[0] if split else [])
        self.assumed = [op for op in interior if op in accumulators]

    def rewrite(self, op: Op) -> Value | None:
        builder, accumulator = self.builder, self.accumulators.get(op)
        if op.code is ops.RETURN:
            builder.jump(ops.EXIT, self.loop)
            return None
        if op.code is ops.INTERIOR:
            low, high = self.operands(op)
            for applies in dict.fromkeys(self.accumulators[item].applies for item in self.assumed):
                high = builder.emit(ops.SELECT, applies, high, const(high.type, 0))
            return self.copy(op, [low, high])
        if accumulator is None:
            return super().rewrite(op)
        pointer, operand = self.operands(op)
        remark(Kind.ACCUMULATED, op.location, accumulator.period)
        builder.location = None  # so that no remark blames the user's line for the bookkeeping
        branch = builder.construct(ops.IF, TRUE if op in self.assumed else accumulator.applies)
        for arm, is_private in zip(branch.regions, (True, False), strict=True):
            with builder.inside(arm):
                self.copy(op, [accumulator.redirect(pointer) if is_private else pointer, operand])
                builder.jump(ops.EXIT, branch)
        return None


def _choose(module: Module, builder: Builder) -> tuple[dict[Op, _Accumulator], list[_Copied]]:
    """Set up an accumulator for each update that can have one, and find the arrays to copy."""
    addresses, used = Addresses(module.kernel.body), Uses(module.kernel.body)
    arrays, inputs = _accesses_by_array(module, addresses), module.arrays()
    chosen, copied, lanes = dict[Op, _Accumulator](), list[_Copied](), module.schedule.lanes

    def can_wait(op: Op) -> bool:
        is_update = op.code is ops.ATOMIC and op.attr != "exchange" and op not in used
        return is_update and len(addresses.points_to.of(op.operands[0])) == 1

    for base, updates in arrays.items():
        if not all(map(can_wait, updates)):
            continue
        kinds = {op: _accumulator_for(op, addresses, module.rank) for op in updates}
        is_fixed = {*kinds.values()} == {_Accumulator}
        # Updates of different kinds do not commute, so each needs an element of its own.
        mixed = (p for p in combinations(updates, 2) if len({(op.attr, op.type) for op in p}) > 1)
        if any(not is_fixed or addresses.may_overlap(*pair) for pair in mixed):
            continue
        spans = {other: span_of(builder, inputs[other]) for other in arrays}
        array = spans.pop(base)
        alone = builder.all_of(are_apart(builder, array, other) for other in spans.values())
        chosen |= {op: kind(builder, lanes, base, op, alone) for op, kind in kinds.items() if kind}
        rest, size = [op for op in updates if op not in chosen], updates[0].type.size
        if rest and _are_whole_items(updates, array, addresses):
            rests = (builder.emit(ops.MOD, stride, i64(size)) for stride in array.strides)
            even = (builder.emit(ops.EQ, rest, i64(0)) for rest in rests)
            copied.append(_Copied(array, rest, builder.all_of([alone, *even])))
    return chosen, copied


def _are_whole_items(updates: list[Op], array: Span, addresses: Addresses) -> bool:
    """Whether each update is to one of the equal items that an element could be divided into."""
    size = updates[0].type.size
    if size == array.itemsize:
        return True
    found = [*map(addresses.of, updates)]
    steps = [stride.constant or 0 for at in found for i, stride in at.terms if i.constant is None]
    offsets = [array.itemsize, *steps, *(at.constant for at in found)]
    return all(at.base is array.base for at in found) and not any(n % size for n in offsets)


def _accesses_by_array(module: Module, addresses: Addresses) -> dict[Value, list[Op]]:
    """The accesses to each argument. There are none if a pointer has been through memory."""
    arrays: dict[Value, list[Op]] = defaultdict(list)
    for op in (op for op in accesses(module) if op.operands[0].type is types.GLOBAL):
        for base in addresses.points_to.of(op.operands[0]):
            arrays[base].append(op)
    return arrays if arrays.keys() <= {*module.kernel.params} else {}


def _accumulator_for(update: Op, addresses: Addresses, rank: int) -> type[_Accumulator] | None:
    """The kind that suits an update, if its element is the same for a launch, a row or a group."""
    moving = [v for v in addresses.inputs(update.operands[0]) if not is_launch_constant(v)]
    outer = {(ops.GROUP_ID, rank - 1), *product((ops.GROUP_ID, ops.INDEX), range(rank - 1))}
    if all(isinstance(v, Op) and (v.code, v.attr) in outer for v in moving):
        return _RowAccumulator if moving else _Accumulator
    return None
