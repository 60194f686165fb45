"""Reduce warp operations and votes to what the target has. Every lane reaches each one by now.

With shuffles, they become ballots and 32-bit shuffles from a lane that exists. Without, each
thread puts its value in shared memory, and the group waits before and after reading.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from lanewise.abi.targets import VOTE_BYTES
from lanewise.analysis.groups import WARP_OPERATIONS
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import from_bits, lanes_below, thread_number, to_bits, unsigned
from lanewise.ir.nodes import TRUE, Module, Op, Value, const, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import BOOL, I64, U32, U64
from lanewise.passes.context import Context


def lower_warps(module: Module, context: Context) -> Module:
    if not module.group:
        return module
    builder = Builder()
    warp: _Warp = (_Registers if context.target.shuffles else _Memory)(builder, module, context)
    lacking = [] if context.abilities.votes else module.find(ops.BARRIER_ANY)
    votes = _Votes(builder, module.group) if lacking else None

    def lower(copier: Rewriter, op: Op) -> Value | None:
        operands = copier.operands(op)
        if op.code in WARP_OPERATIONS:
            return warp.lower(op, operands)
        return votes.vote(*operands) if votes and op.code is ops.BARRIER_ANY else operands[0]

    chosen = [*lacking, *module.find(*WARP_OPERATIONS, ops.SAME_IN_GROUP, ops.SAME_IN_WARP)]
    module = replace_ops(module, chosen, lower, builder)
    return module.with_launch(reserved=VOTE_BYTES if votes else 0)


class _Warp(ABC):
    """The thread's own warp, which is short if it is the last of a group that it does not fill."""

    barrier: ops.Opcode

    def __init__(self, builder: Builder, module: Module, context: Context) -> None:
        self.builder, self.emit, self.context = builder, builder.emit, context
        self.group, self.size = module.group or (), context.target.warp_size
        self.threads = math.prod(self.group)

    def lane(self) -> Value:
        return self.emit(ops.LANE, attr=self.size)

    def start(self) -> Value:
        return self.emit(ops.MUL, self.emit(ops.WARP_ID), i64(self.size))

    def length(self) -> Value:
        if self.threads % self.size == 0 or self.threads < self.size:
            return i64(min(self.size, self.threads))
        left = self.emit(ops.SUB, i64(self.threads), self.start())
        return self.emit(ops.MIN, left, i64(self.size))

    def combine(self, name: str, a: Value, b: Value) -> Value:
        """Combine two values. As with Python's `min` and `max`, `a` wins a tie."""
        if name in ("min", "max") and a.type.is_float:
            beaten = self.emit(ops.LT, *((b, a) if name == "min" else (a, b)))
            return self.emit(ops.SELECT, beaten, b, a)
        return self.emit(ops.BY_NAME[name], a, b)

    def lower(self, op: Op, operands: list[Value]) -> Value | None:
        emit = self.emit
        match op.code:
            case ops.BALLOT if operands[0] is TRUE:
                return lanes_below(self.builder, self.length())
            case ops.BALLOT:
                return self.ballot(operands[0])
            case ops.WARP_FIRST:
                return self.shuffle(operands[0], i64(0))
            case ops.SHUFFLE:
                exists = emit(ops.WITHIN, operands[1], self.length())
                return self.shuffle(operands[0], emit(ops.SELECT, exists, operands[1], self.lane()))
            case ops.WARP_REDUCE | ops.WARP_SCAN:
                return self.collective(op.code, op.attr, operands[0])
        self.emit(self.barrier)
        return None

    @abstractmethod
    def ballot(self, condition: Value) -> Value: ...

    @abstractmethod
    def shuffle(self, value: Value, lane: Value) -> Value: ...

    @abstractmethod
    def collective(self, code: ops.Opcode, name: str, value: Value) -> Value: ...


class _Registers(_Warp):
    barrier = ops.WARP_BARRIER

    def ballot(self, condition: Value) -> Value:
        return self.emit(ops.BALLOT, condition)

    def shuffle(self, value: Value, lane: Value) -> Value:
        builder, emit = self.builder, self.emit
        bits = to_bits(builder, value)
        moved = emit(ops.SHUFFLE, builder.convert(bits, U32), lane)
        if bits.type is U64:
            half = const(U64, 32)
            upper = emit(ops.SHUFFLE, builder.convert(emit(ops.SHR, bits, half), U32), lane)
            shifted = emit(ops.SHL, builder.convert(upper, U64), half)
            moved = emit(ops.OR, shifted, builder.convert(moved, U64))
        return from_bits(builder, moved, value.type)

    def collective(self, code: ops.Opcode, name: str, value: Value) -> Value:
        emit = self.emit
        if (code, name, value.type) in self.context.abilities.collectives:
            return emit(code, value, attr=name)
        if code is ops.WARP_REDUCE and value.type is BOOL and name in ("or", "and"):
            odd_ones = self.ballot(value if name == "or" else emit(ops.NOT, value))
            return emit(ops.NE if name == "or" else ops.EQ, odd_ones, const(U64, 0))
        steps = [1 << k for k in range((min(self.size, self.threads) - 1).bit_length())]
        if code is ops.WARP_REDUCE:
            return self.reduce(name, value, steps)
        for step in steps:
            source = emit(ops.MAX, emit(ops.SUB, self.lane(), i64(step)), i64(0))
            earlier = self.shuffle(value, source)
            reaches = emit(ops.LE, i64(step), self.lane())
            value = emit(ops.SELECT, reaches, self.combine(name, earlier, value), value)
        return value

    def reduce(self, name: str, value: Value, steps: list[int]) -> Value:
        """Reduce by a butterfly. If order or absence matters, only lane 0 is sure to be right."""
        emit, ordered = self.emit, value.type.is_float and name in ("min", "max")
        is_full = self.threads % self.size == 0
        for step in steps if ordered else reversed(steps):
            partner = emit(ops.XOR, self.lane(), i64(step))
            exists = TRUE if is_full else emit(ops.LT, partner, self.length())
            other = self.shuffle(value, emit(ops.SELECT, exists, partner, self.lane()))
            value = emit(ops.SELECT, exists, self.combine(name, value, other), value)
        return value if is_full and not ordered else self.shuffle(value, i64(0))


class _Memory(_Warp):
    barrier = ops.BARRIER

    def __init__(self, builder: Builder, module: Module, context: Context) -> None:
        """Make a place for each thread, as large as the largest value."""
        super().__init__(builder, module, context)
        moved = [op for op in module.find(*WARP_OPERATIONS) if op.operands]
        sizes = [op.operands[0].type.size for op in moved if op.operands[0] is not TRUE]
        self.row = self.emit(ops.SHARED, i64(self.threads * max(sizes, default=1)))

    def through(self, value: Value, read: Callable[[Callable[[Value], Value]], Value]) -> Value:
        """Pass values through shared memory. `read` gets a function from a lane to its value."""
        builder, held = self.builder, unsigned(value.type)
        own = builder.address(self.row, thread_number(builder, self.group), held.size)
        self.emit(ops.STORE, own, to_bits(builder, value))
        self.emit(ops.BARRIER)

        def fetch(lane: Value) -> Value:
            at = builder.address(self.row, self.emit(ops.ADD, self.start(), lane), held.size)
            return from_bits(builder, self.emit(ops.LOAD, at, type=held), value.type)

        result = read(fetch)
        self.emit(ops.BARRIER)
        return result

    def shuffle(self, value: Value, lane: Value) -> Value:
        return self.through(value, lambda fetch: fetch(lane))

    def ballot(self, condition: Value) -> Value:
        builder, emit = self.builder, self.emit

        def gather(fetch: Callable[[Value], Value]) -> Value:
            def add(lane: Value, mask: Value) -> list[Value]:
                bit, place = (builder.convert(v, U64) for v in (fetch(lane), lane))
                return [emit(ops.OR, mask, emit(ops.SHL, bit, place))]

            return builder.count(i64(0), self.length(), add, [const(U64, 0)])[0]

        return self.through(condition, gather)

    def collective(self, code: ops.Opcode, name: str, value: Value) -> Value:
        stop = self.length() if code is ops.WARP_REDUCE else self.emit(ops.ADD, self.lane(), i64(1))

        def gather(fetch: Callable[[Value], Value]) -> Value:
            def add(lane: Value, so_far: Value) -> list[Value]:
                return [self.combine(name, so_far, fetch(lane))]

            return self.builder.count(i64(1), stop, add, [fetch(i64(0))])[0]

        return self.through(value, gather)


class _Votes:
    """`barrier_any` from a barrier: a thread that votes yes stamps a flag with the vote's number.

    Two flags take turns, since a thread may reach the next vote while another still reads this one.
    """

    def __init__(self, builder: Builder, group: tuple[int, ...]) -> None:
        self.builder, emit = builder, builder.emit
        self.flags, self.count = emit(ops.SHARED, i64(VOTE_BYTES)), emit(ops.LOCAL, attr=8)
        emit(ops.STORE, self.count, i64(0))
        with builder.when(emit(ops.EQ, thread_number(builder, group), i64(0))):
            for flag in (0, 1):
                emit(ops.STORE, builder.address(self.flags, i64(flag), 8), i64(0))
        emit(ops.BARRIER)

    def vote(self, condition: Value) -> Value:
        builder, emit = self.builder, self.builder.emit
        number = emit(ops.ADD, emit(ops.LOAD, self.count, type=I64), i64(1))
        emit(ops.STORE, self.count, number)
        flag = builder.address(self.flags, emit(ops.AND, number, i64(1)), 8)
        with builder.when(condition):
            emit(ops.STORE, flag, number)
        emit(ops.BARRIER)
        return emit(ops.EQ, emit(ops.LOAD, flag, type=I64), number)
