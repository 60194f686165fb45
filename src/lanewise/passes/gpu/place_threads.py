"""Work out each thread's place in the launch from its place in the hardware's grid."""

import math
from collections.abc import Sequence
from functools import partial

from lanewise.abi.facts import MAX_RANK, SMALL_LIMIT
from lanewise.abi.launches import Header
from lanewise.analysis.groups import WARP_OPERATIONS
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64, U64
from lanewise.passes.context import Context

_PLACES = (ops.INDEX, ops.GRID_SIZE, ops.GROUP_ID, ops.THREAD, ops.LANE, ops.WARP_ID)


def place_threads(module: Module, context: Context) -> Module:
    placer = _Placer(module)
    if module.group:
        last, threads = module.group[-1], math.prod(module.group)
        # Not every vendor lets a warp span two rows.
        is_flat = module.find(*WARP_OPERATIONS) and last % context.target.warp_size
        group = (threads, 1, 1) if is_flat else (last, threads // last, 1)
        placer.in_groups(module.group, group[0], context.target.warp_size)
        return placer.run(module).with_launch(group=group)
    placer.without_groups()
    return placer.run(module)


class _Placer(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.rank, self.small = module.rank, module.grid_limit <= SMALL_LIMIT
        # A small launch is whole along x, unless it is cut to fit in its scratch memory.
        self.is_x_whole = self.small and not module.launch.scratch
        self.first = dict(zip("xyz", module.kernel.params[Header.FIRST :], strict=False))
        self.shape = module.kernel.params[Header.SHAPE : Header.SHAPE + self.rank]
        self.places: dict[tuple[ops.Opcode, int | None], Value] = {}
        self.define(ops.GRID_SIZE, self.shape)

    def define(self, code: ops.Opcode, values: Sequence[Value]) -> None:
        self.places.update({(code, axis): value for axis, value in enumerate(values)})

    def rewrite(self, op: Op) -> Value | None:
        return self.places.get((op.code, op.attr)) if op.code in _PLACES else super().rewrite(op)

    def hardware(self, kind: str, axis: str) -> Value:
        return self.emit(ops.HARDWARE, attr=f"{kind}_{axis}")

    def along(self, kind: str, axis: str) -> Value:
        """A thread's or a group's number in the whole launch."""
        own = self.hardware(kind, axis)
        if axis == "x" and self.is_x_whole:
            return own
        return self.emit(ops.ADD, own, self.first[axis])

    def divide(self, code: ops.Opcode, number: Value, by: Value) -> Value:
        builder = self.builder
        result = builder.emit(code, builder.convert(number, U64), builder.convert(by, U64))
        return builder.convert(result, I64)

    def coordinates(self, kind: str, counts: Sequence[Value]) -> list[Value]:
        found = [self.along(kind, axis) for axis in "zyx"[-self.rank :]]
        if self.rank > len(found):
            found[:1] = [self.divide(code, found[0], counts[1]) for code in (ops.FLOORDIV, ops.MOD)]
        return found

    def without_groups(self) -> None:
        """Define the indices. Surplus threads end by tests that Intel turns into loop bounds."""
        builder, emit = self.builder, self.emit
        extents: list[Value] = [*self.shape]
        if self.rank == MAX_RANK:
            extents[:2] = [emit(ops.MUL, *extents[:2])]
        for axis, extent in zip("xyz", reversed(extents), strict=False):
            is_whole = axis == "x" and self.is_x_whole
            left = extent if is_whole else emit(ops.SUB, extent, self.first[axis])
            surplus = emit(ops.LE, left, self.hardware("global", axis))
            builder.branch(surplus, lambda: builder.jump(ops.UNREACHABLE))
        *outer, last = self.coordinates("global", self.shape)
        last = last if self.is_x_whole else self.bounded(last)
        self.define(ops.INDEX, [*map(self.bounded, outer), last])

    def bounded(self, value: Value) -> Value:
        """Show the analysis of ranges that a small launch's index is small."""
        return self.emit(ops.AND, value, i64(SMALL_LIMIT - 1)) if self.small else value

    def in_groups(self, group: tuple[int, ...], width: int, warp_size: int) -> None:
        emit, threads = self.emit, math.prod(group)
        x, y = (self.hardware("thread", axis) for axis in "xy")
        number = x if width == threads else emit(ops.ADD, emit(ops.MUL, y, i64(width)), x)
        by_rows = width == group[-1]
        rest, inner = (y, [x]) if by_rows else (x, [])
        for axis in reversed(range(self.rank - by_rows)):
            extent = i64(group[axis])
            inner.insert(0, self.divide(ops.MOD, rest, extent) if axis else rest)
            rest = self.divide(ops.FLOORDIV, rest, extent)
        counts = [*map(partial(self.divide, ops.FLOORDIV), self.shape, map(i64, group))]
        outer = [*map(self.bounded, self.coordinates("group", counts))]
        index = [
            self.bounded(emit(ops.ADD, emit(ops.MUL, at, i64(extent)), own))
            for at, extent, own in zip(outer, group, inner, strict=True)
        ]
        if by_rows and self.is_x_whole:
            index[-1] = self.along("global", "x")
        for code, values in ((ops.THREAD, inner), (ops.GROUP_ID, outer), (ops.INDEX, index)):
            self.define(code, values)
        self.places[ops.LANE, warp_size] = emit(ops.MOD, number, i64(warp_size))
        self.places[ops.WARP_ID, None] = emit(ops.FLOORDIV, number, i64(warp_size))
