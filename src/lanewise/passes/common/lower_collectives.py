"""Lower reductions, scans and broadcasts to warp operations, shared memory and barriers.

Each warp combines its own lanes: natively if the operator is recognised, else by shuffles, or
through shared memory on a device without them. Across warps, the totals go through shared memory.
Operands are always combined in thread order.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

from lanewise.abi.targets import GpuTarget
from lanewise.analysis.collectives import combiner, is_half
from lanewise.analysis.groups import tile, warp_seed
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, types
from lanewise.ir.identities import identity
from lanewise.ir.idioms import highest_lane, lanes_below, thread_number
from lanewise.ir.nodes import TRUE, Module, Op, Value, const, i64
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.schedule import Tiling
from lanewise.passes.context import Context
from lanewise.passes.utils.inlining import inline

Values = Sequence[Value]


def lower_collectives(module: Module, context: Context) -> Module:
    if not module.group:
        return module
    lanes = context.gpu.warp_size if context.gpu else module.schedule.lanes
    tiling = Tiling(1, math.prod(module.group), lanes) if context.gpu else tile(module, lanes)
    module = _Lowerer(module, tiling, context.gpu).run(module)
    return module.with_schedule(lanes=lanes, tiling=tiling)


class _Lowerer(Rewriter):
    def __init__(self, module: Module, tiling: Tiling, gpu: GpuTarget | None) -> None:
        super().__init__()
        self.module, self.tiling, self.gpu, self.loops = module, tiling, gpu, 0
        self.warps = gpu and Uniformity(
            module.kernel.body, warp_seed(module, gpu.warp_size), natives_vary=True
        )

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.LANE:
            return self.lane()
        if op.code in (ops.BROADCAST, ops.GROUP_SHUFFLE):
            *values, source = self.operands(op)
            self.bind(op.results, self.exchange(values, source, op.code is ops.BROADCAST))
        elif op.code.attribute == "callee":
            self.bind(op.results, _Collective(self, op).lower())
        else:
            self.loops += op.code is ops.LOOP
            result = super().rewrite(op)
            self.loops -= op.code is ops.LOOP
            return result
        return None

    def lane(self) -> Value:
        return self.emit(ops.LANE, attr=self.tiling.lanes)

    def last_lane(self) -> Value:
        return highest_lane(self.builder, self.emit(ops.BALLOT, TRUE))

    def thread(self) -> Value:
        return thread_number(self.builder, self.module.group or ())

    def shuffle(self, values: Values, lane: Value) -> list[Value]:
        return [self.emit(ops.SHUFFLE, value, lane) for value in values]

    def publish(self, values: Values, count: int, at: Value, condition: Value) -> list[Value]:
        """Store values where the condition holds, and wait until every thread can read them."""
        builder = self.builder
        rows = [self.emit(ops.SHARED, i64(count * value.type.size)) for value in values]
        if self.loops:  # the last round's readers must be done
            builder.append(ops.BARRIER)
        with nullcontext() if condition is TRUE else builder.when(condition):
            for row, value in zip(rows, values, strict=True):
                held = builder.convert(value, types.U8) if value.type is types.BOOL else value
                self.emit(ops.STORE, builder.address(row, at, value.type.size), held)
        builder.append(ops.BARRIER)
        return rows

    def fetch(self, rows: Values, like: Values, at: Value) -> list[Value]:
        builder, found = self.builder, []
        for row, value in zip(rows, like, strict=True):
            held = types.U8 if value.type is types.BOOL else value.type
            loaded = self.emit(ops.LOAD, builder.address(row, at, held.size), type=held)
            found.append(builder.convert(loaded, value.type))
        return found

    def exchange(self, values: Values, source: Value, uniform: bool) -> Values:
        """The values of the thread numbered `source`, which is in range."""
        emit, tiling = self.emit, self.tiling
        if tiling.vectors == 1:
            moved = self.shuffle(values, source)
            return [emit(ops.WARP_FIRST, value) for value in moved] if uniform else moved
        number = self.thread()
        if uniform:
            rows = self.publish(values, 1, i64(0), emit(ops.EQ, number, source))
        else:
            rows = self.publish(values, tiling.rows * tiling.length, number, TRUE)
        return self.fetch(rows, values, i64(0) if uniform else source)


class _Collective:
    def __init__(self, lowerer: _Lowerer, op: Op) -> None:
        self.lowerer, self.op, self.builder, self.emit = lowerer, op, lowerer.builder, lowerer.emit
        operands = lowerer.operands(op)
        self.values, self.captured = operands[: len(op.results)], operands[len(op.results) :]
        known = combiner(op.attr)
        self.builtin = known.name if known and known.exact else None
        self.native = None if self.builtin and is_half(self.values[0].type) else self.builtin

    def combine(self, a: Values, b: Values) -> Values:
        return inline(self.builder, self.lowerer.module, self.op.attr, [*a, *b, *self.captured])

    def lower(self) -> Values:
        code, lowerer, emit = self.op.code, self.lowerer, self.emit
        reduces = code in (ops.REDUCE_WARP_WITH, ops.REDUCE_GROUP_WITH)
        if lowerer.gpu and code is ops.REDUCE_GROUP_WITH and self.values[0].type is types.BOOL:
            if self.builtin == "or":
                return [emit(ops.BARRIER_ANY, *self.values)]
            if self.builtin == "and":
                return [emit(ops.NOT, emit(ops.BARRIER_ANY, emit(ops.NOT, *self.values)))]
        within_warp: Callable[[Values], Values] = self.reduce_warp if reduces else self.scan_warp
        if lowerer.gpu and not lowerer.gpu.shuffles and code in ops.GROUP_WIDE:
            within_warp = partial(self.through_memory, reduces=reduces)
        if self.builtin in ("min", "max") and self.values[0].type.is_float:
            own = self.around_nans(self.builtin, within_warp)
        else:
            own = within_warp(self.values)
        count = lowerer.tiling.vectors
        if code not in ops.GROUP_WIDE or count == 1:
            return own
        warp, last = emit(ops.WARP_ID), lowerer.last_lane()
        rows = lowerer.publish(own, count, warp, emit(ops.EQ, lowerer.lane(), last))
        if reduces:
            return self.total(rows, i64(0), i64(1), i64(count))
        follows = emit(ops.LT, i64(0), warp)
        return self.builder.branch(
            follows, lambda: self.combine(self.total(rows, i64(0), i64(1), warp), own), own
        )

    def total(self, rows: Values, first: Value, second: Value, stop: Value) -> Values:
        """Combine what has been published at `first`, and from `second` to `stop`."""
        fetch = partial(self.lowerer.fetch, rows, self.values)
        return self.builder.count(
            second, stop, lambda at, *so_far: self.combine(so_far, fetch(at)), fetch(first)
        )

    def around_nans(self, name: str, within_warp: Callable[[Values], Values]) -> Values:
        """Combine as Python's `min` and `max` do: keep a NaN that comes first, and skip any other.

        That is not associative: in a tree, a NaN at the head of a branch would hide the rest of it.
        """
        emit, (value,) = self.emit, self.values

        def is_nan(x: Value) -> Value:
            wide = self.builder.convert(x, types.F32) if is_half(x.type) else x
            return emit(ops.NE, wide, wide)

        neutral = const(value.type, identity(name, value.type))
        (result,) = within_warp([emit(ops.SELECT, is_nan(value), neutral, value)])
        first = emit(ops.WARP_FIRST, value)
        stays = is_nan(first)
        if self.op.code in ops.GROUP_WIDE and self.lowerer.tiling.vectors > 1:
            stays = emit(ops.AND, stays, emit(ops.EQ, emit(ops.WARP_ID), i64(0)))
        return [emit(ops.SELECT, stays, first, result)]

    def reduce_warp(self, values: Values) -> Values:
        if self.native:
            return [self.emit(ops.WARP_REDUCE, *values, attr=self.native)]
        lowerer = self.lowerer
        totals = lowerer.shuffle(self.scan_warp(values), lowerer.last_lane())
        return [self.emit(ops.WARP_FIRST, total) for total in totals]

    def through_memory(self, values: Values, *, reduces: bool) -> Values:
        """Let each thread combine what the lanes of its warp have published in shared memory."""
        emit, lowerer, own = self.emit, self.lowerer, self.lowerer.thread()
        rows = lowerer.publish(values, lowerer.tiling.length, own, TRUE)
        start = emit(ops.SUB, own, lowerer.lane())
        last = emit(ops.ADD, start, lowerer.last_lane()) if reduces else own
        second, stop = (emit(ops.ADD, at, i64(1)) for at in (start, last))
        return self.total(rows, start, second, stop)

    def double_in_whole_warp(self, round_: Value, *values: Value) -> Values:
        """One round of a scan in which no lane is absent."""
        source = self.emit(ops.SUB, self.lowerer.lane(), self.emit(ops.SHL, i64(1), round_))
        earlier = self.lowerer.shuffle(values, source)
        reaches = self.emit(ops.LE, i64(0), source)
        return self.builder.branch(reaches, lambda: self.combine(earlier, values), values)

    def scan_warp(self, values: Values) -> Values:
        """Scan by pointer jumping: a lane doubles its reach each round, over absent lanes."""
        emit, lowerer = self.emit, self.lowerer
        if self.native:
            return [emit(ops.WARP_SCAN, *values, attr=self.native)]
        rounds = i64((lowerer.tiling.lanes - 1).bit_length())
        if lowerer.warps and self.op not in lowerer.warps.apart:
            return self.builder.count(i64(0), rounds, self.double_in_whole_warp, values)
        below = emit(ops.AND, emit(ops.BALLOT, TRUE), lanes_below(self.builder, lowerer.lane()))
        link = self.builder.convert(highest_lane(self.builder, below), types.I32)

        def double(_: Value, link: Value, *values: Value) -> Values:
            source = self.builder.convert(link, types.I64)
            onward, *earlier = lowerer.shuffle([link, *values], source)
            linked = emit(ops.LE, const(types.I32, 0), link)
            combined = self.builder.branch(linked, lambda: self.combine(earlier, values), values)
            return [onward, *combined]

        return self.builder.count(i64(0), rounds, double, [link, *values])[1:]
