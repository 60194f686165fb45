"""Combine atomic updates in private memory, and merge them into their array once a chunk.

Atomics are relaxed, so without a fence an update may wait while nothing in the kernel can see its
array: every access to it is an update whose old value is unused, the updates of each element
commute, and no other argument overlaps it. Only the launch shows the last, so each update keeps its
shared form in the other arm of a uniform branch.

The kernel's body moves into a `chunk_loop`. Each `_Strategy` sets up its memory before that loop,
updates it inside, and merges it afterwards. A failed check ends the chunk with no merge.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from itertools import combinations, product

from lanewise.analysis.access.addresses import Addresses, is_launch_constant
from lanewise.analysis.interior import find_split
from lanewise.analysis.points_to import accesses
from lanewise.analysis.uses import Uses
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.identities import atomic_identity
from lanewise.ir.idioms import to_bits
from lanewise.ir.nodes import TRUE, Module, Op, Value, const, i64, made_by, walk
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.overlaps import Span, are_apart, span_of

MAX_COPY_BYTES = 64 * 1024
MAX_COPIES = 4
# Clearing and merging a copy pays once a chunk has this many threads for each element.
_THREADS_AN_ELEMENT = 2
# The offset that an accumulator has until its first update.
_NO_ELEMENT = i64(types.I64.low)


def privatise_atomics(module: Module) -> Module:
    codes, builder = {op.code for op in walk(module.kernel.body)}, Builder()
    may_wait = ops.ATOMIC in codes and codes.isdisjoint((ops.FENCE, ops.CHUNK_LOOP))
    strategies = _choose(module, builder, module.schedule.lanes) if may_wait else {}
    if not strategies:
        return module
    loop, body = builder.construct(ops.CHUNK_LOOP), module.kernel.body
    with builder.resumed(loop.regions[0]):
        _Redirector(builder, loop, strategies, find_split(body)).copy_region(body)
    builder.location = None
    for strategy in dict.fromkeys(strategies.values()):
        strategy.merge()
    builder.jump(ops.RETURN)
    return module.with_body(builder.region)


class _Strategy(ABC):
    """A way to privatise updates of one kind to one array. Making it writes its set-up."""

    note: tuple[Kind, str | int]  # the remark on each update

    def __init__(self, builder: Builder, lanes: int, array: Span, update: Op, alone: Value) -> None:
        self.builder, self.emit, self.lanes, self.array = builder, builder.emit, lanes, array
        self.kind, self.type, self.lane = update.attr, update.type, self.emit(ops.LANE, attr=lanes)
        self.identity = const(self.type, atomic_identity(self.kind, self.type))
        self.applies = alone  # whether this chunk's updates take this way
        self.set_up()

    @abstractmethod
    def set_up(self) -> None:
        """Reserve and clear the private memory, and add to `applies` what else must hold."""

    @abstractmethod
    def redirect(self, pointer: Value) -> Value:
        """The private element that takes an update of `pointer`."""

    @abstractmethod
    def merge(self) -> None:
        """Apply what the private memory holds to the array, with every lane on."""

    def offset_of(self, pointer: Value) -> Value:
        base = self.array.base
        return i64(0) if pointer is base else self.emit(ops.DISTANCE, base, pointer)


class _Accumulator(_Strategy):
    """A total for each lane, which LLVM keeps in registers, for one element of the launch."""

    note = Kind.ACCUMULATED, "chunk"

    def set_up(self) -> None:
        emit, size = self.emit, self.type.size
        totals = emit(ops.SCRATCH, attr=size * self.lanes)
        self.total = self.builder.address(totals, self.lane, size)
        self.offset = emit(ops.SCRATCH, attr=types.I64.size)  # of the element, in the array
        emit(ops.STORE, self.total, self.identity)
        emit(ops.STORE, self.offset, _NO_ELEMENT)

    def redirect(self, pointer: Value) -> Value:
        self.emit(ops.STORE, self.offset, self.offset_of(pointer))
        return self.total

    def merge(self) -> None:
        emit, offset = self.emit, self.emit(ops.LOAD, self.offset, type=types.I64)
        with self.builder.when(emit(ops.NE, offset, _NO_ELEMENT)):
            shared = self.builder.address(self.array.base, offset, 1)
            emit(ops.ATOMIC, shared, emit(ops.LOAD, self.total, type=self.type), attr=self.kind)
            emit(ops.STORE, self.total, self.identity)


class _RowAccumulator(_Accumulator):
    """The same for one element of each row or group. It also merges whenever the element moves."""

    note = Kind.ACCUMULATED, "row or group"

    def redirect(self, pointer: Value) -> Value:
        emit, offset = self.emit, self.offset_of(pointer)
        has_moved = emit(ops.NE, offset, emit(ops.LOAD, self.offset, type=types.I64))
        with self.builder.when(has_moved):
            emit(ops.RARE)
            with self.builder.enclosed(ops.UNMASKED, results=()) as every_lane:
                self.merge()
                self.builder.jump(ops.EXIT, every_lane)
        return super().redirect(pointer)


class _PrivateCopy(_Strategy):
    """A copy of all that the array spans, if that is small and the chunk is long."""

    note = Kind.PRIVATE_COPY, MAX_COPY_BYTES // 1024

    def set_up(self) -> None:
        builder, emit, array, size = self.builder, self.emit, self.array, self.type.size
        count = emit(ops.FLOORDIV, emit(ops.SUB, array.high, array.low), i64(size))
        repaid = emit(ops.FLOORDIV, emit(ops.CHUNK_SIZE), i64(_THREADS_AN_ELEMENT))
        tests = [emit(ops.LE, count, emit(ops.MIN, repaid, i64(MAX_COPY_BYTES // size)))]
        tests += [emit(ops.EQ, emit(ops.MOD, s, i64(size)), i64(0)) for s in array.strides]
        for test in tests:
            self.applies = emit(ops.AND, test, self.applies)
        vectors = emit(ops.FLOORDIV, emit(ops.ADD, count, i64(self.lanes - 1)), i64(self.lanes))
        self.vectors = emit(ops.SELECT, self.applies, vectors, i64(0))
        # The lanes of a vector that are off may lie beyond either end.
        margin = size * self.lanes if self.lanes > 1 else 0
        room = emit(ops.SCRATCH, attr=MAX_COPY_BYTES + 2 * margin)
        self.copy = builder.address(room, i64(margin), 1)

        def clear(vector: Value) -> None:
            emit(ops.STORE, self._element(self.copy, vector), self.identity)

        builder.count(i64(0), self.vectors, clear)

    def _element(self, start: Value, vector: Value) -> Value:
        size = self.type.size
        return self.emit(ops.ADDRESS, start, vector, i64(size * self.lanes), self.lane, i64(size))

    def redirect(self, pointer: Value) -> Value:
        if address := made_by(pointer, ops.ADDRESS):
            base, *terms = address.operands
            return self.emit(ops.ADDRESS, self.redirect(base), *terms)
        start = self.builder.address(self.copy, self.array.low, -1)
        return self.builder.address(start, self.offset_of(pointer), 1)

    def merge(self) -> None:
        """Apply the elements that have changed. The others may lie in the gaps of a view."""
        builder, start = self.builder, self.builder.address(self.array.base, self.array.low, 1)

        def merge_one(vector: Value) -> None:
            total = self.emit(ops.LOAD, self._element(self.copy, vector), type=self.type)
            changed = self.emit(ops.NE, to_bits(builder, total), to_bits(builder, self.identity))
            with builder.when(changed):
                self.emit(ops.ATOMIC, self._element(start, vector), total, attr=self.kind)

        builder.count(i64(0), self.vectors, merge_one)


class _Redirector(Rewriter):
    """Copies the body, with each update in both forms.

    An accumulator nearly always applies, and a test would be much of its loop. So the interior
    assumes that it does, and is empty where it does not.
    """

    def __init__(
        self, builder: Builder, loop: Op, strategies: dict[Op, _Strategy], split: Op | None
    ) -> None:
        super().__init__(builder)
        self.loop, self.strategies = loop, strategies
        interior = walk(split.regions[0] if split else [])
        self.assumed = [op for op in interior if isinstance(strategies.get(op), _Accumulator)]

    def rewrite(self, op: Op) -> Value | None:
        builder, strategy = self.builder, self.strategies.get(op)
        if op.code is ops.RETURN:
            builder.jump(ops.EXIT, self.loop)
            return None
        if op.code is ops.INTERIOR:
            low, high = self.operands(op)
            for applies in dict.fromkeys(self.strategies[item].applies for item in self.assumed):
                high = builder.emit(ops.SELECT, applies, high, const(high.type, 0))
            return self.copy(op, [low, high])
        if strategy is None:
            return super().rewrite(op)
        pointer, operand = self.operands(op)
        remark(strategy.note[0], op.location, strategy.note[1])
        builder.location = None  # so that no remark blames the user's line for the bookkeeping
        branch = builder.construct(ops.IF, TRUE if op in self.assumed else strategy.applies)
        for arm, is_private in zip(branch.regions, (True, False), strict=True):
            with builder.inside(arm):
                self.copy(op, [strategy.redirect(pointer) if is_private else pointer, operand])
                builder.jump(ops.EXIT, branch)
        return None


def _choose(module: Module, builder: Builder, lanes: int) -> dict[Op, _Strategy]:
    """Set up a strategy for each update that can have one."""
    addresses, chosen, copies = Addresses(module.kernel.body), dict[Op, _Strategy](), 0
    arrays = _accesses_by_array(module, addresses)
    used = Uses(module.kernel.body)
    inputs = module.arrays()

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
        chosen |= {op: kind(builder, lanes, array, op, alone) for op, kind in kinds.items() if kind}
        rest = [op for op in updates if op not in chosen]
        if rest and rest[0].type.size == array.itemsize and copies < MAX_COPIES:
            chosen |= dict.fromkeys(rest, _PrivateCopy(builder, lanes, array, rest[0], alone))
            copies += 1
    return chosen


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
