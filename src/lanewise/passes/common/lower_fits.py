"""Spell out the tests for overflow that range analysis has left, in the cheapest form it allows.

So no back end sees `add_fits` and its kin. A check of the form `usual or exact` lets a
CPU's vector skip the exact test.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

from lanewise.analysis.collectives import combiner
from lanewise.analysis.intervals import TRANSFER, Interval
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Const, Function, Module, Op, Value, const, i64, made_by, walk
from lanewise.ir.overflow import is_overflow_check
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import I64, U64
from lanewise.passes.context import Context


def lower_fits(module: Module, context: Context) -> Module:
    if not any(op.code in ops.TESTED for op in module.operations()):
        return module
    return _Lowerer(module, on_cpu=not context.gpu).run(module)


class _Lowerer(Rewriter):
    def __init__(self, module: Module, *, on_cpu: bool) -> None:
        super().__init__()
        self.module, self.ranges, self.on_cpu = module, module.analysis(Ranges), on_cpu
        self.following = dict(pairwise(walk(module.kernel.body)))

    def checks_after(self, op: Op) -> Iterator[Op]:
        """The checks that follow with only pure work between."""
        while (op := self.following[op]).code.pure or op.code is ops.CHECK:
            if op.code is ops.CHECK:
                yield op

    def rewrite(self, op: Op) -> Value | None:
        operands = self.operands(op)
        if op.code in ops.TESTED:
            return self.test(ops.TESTED[op.code], operands, self.ranges.operands(op))
        if is_overflow_check(op) and self.fails_as_index(op):
            remark(Kind.CHECK_REMOVED, op.location)
            return None
        return self.copy(op, operands)

    def fails_as_index(self, check: Op) -> bool:
        """Whether a result that had wrapped would fail the bounds check that comes next."""
        test = check.operands[0]
        if not isinstance(test, Op) or test.code not in (ops.ADD_FITS, ops.SUB_FITS):
            return False
        code = ops.TESTED[test.code]
        exact = TRANSFER[code](*self.ranges.operands(test))
        for later in self.checks_after(check):
            bounds = made_by(later.operands[0], ops.WITHIN)
            index = bounds and made_by(bounds.operands[0], code)
            if exact and bounds and index and [*index.operands] == [*test.operands]:
                longest = self.ranges.operands(bounds)[1][1]
                return later.attr.error == "IndexError" and exact[0] + 2**64 >= longest
        return False

    def callee_of(self, op: Op) -> Function:
        """Lower a collective's operator. A sum of small numbers needs no checks, so is built in."""
        module = self.module.of_function(op.attr)
        if len(op.results) == 1 and op.results[0].type is I64:
            tests = [x for x in walk(op.attr.body) if x.code in ops.TESTED or is_overflow_check(x)]
            bare = replace_ops(module, tests, lambda *_: TRUE).kernel
            known, threads = combiner(bare), math.prod(module.group or ())
            low, high = self.ranges.of(op.operands[0])
            if known and known.name == "add" and I64.holds(low * threads, high * threads):
                return bare
        return _Lowerer(module, on_cpu=self.on_cpu).run(module).kernel

    def test(self, code: ops.Opcode, operands: list[Value], seen: list[Interval]) -> Value:
        a, b = operands
        if isinstance(b, Const):
            return self.between(a, seen[0], _room(code, b.value))
        emit, result = self.emit, self.emit(code, a, b)
        if code is ops.MUL:
            exact = emit(ops.EQ, emit(ops.MULHI, a, b), emit(ops.SHR, result, i64(63)))
            return emit(ops.OR, self.are_small(operands, seen), exact) if self.on_cpu else exact
        if code is ops.SHL and isinstance(a, Const) and a.value > 0:
            return emit(ops.LE, b, i64(63 - a.value.bit_length()))
        if code is ops.SHL:
            return emit(ops.EQ, emit(ops.SHR, result, b), a)
        for start, (low, high) in [(a, seen[1]), (b, seen[0])][: 1 + (code is ops.ADD)]:
            if low >= 0 or high <= 0:  # the result moves one way from `start`, unless it wraps
                rises = (low >= 0) == (code is ops.ADD)
                return emit(ops.LE, *((start, result) if rises else (result, start)))
        turned = emit(ops.XOR, b, result if code is ops.ADD else a)
        return emit(ops.LE, i64(0), emit(ops.AND, emit(ops.XOR, a, result), turned))

    def between(self, value: Value, seen: Interval, room: Interval) -> Value:
        above = TRUE if room[0] <= seen[0] else self.emit(ops.LE, i64(room[0]), value)
        below = TRUE if seen[1] <= room[1] else self.emit(ops.LE, value, i64(room[1]))
        return self.emit(ops.AND, above, below)

    def are_small(self, factors: list[Value], seen: list[Interval]) -> Value:
        """A quick test that a product fits."""
        sizes = [max(-low, high).bit_length() for low, high in seen]
        bits = max(62 - min(sizes), 31)
        spread: Value = const(U64, 0)
        for factor, size in zip(factors, sizes, strict=True):
            if size > bits:
                raised = self.emit(ops.ADD, factor, i64(1 << bits))
                spread = self.emit(ops.OR, spread, self.builder.convert(raised, U64))
        return self.emit(ops.EQ, self.emit(ops.SHR, spread, const(U64, bits + 1)), const(U64, 0))


def _room(code: ops.Opcode, number: int) -> Interval:
    """The values of `x` for which `x <code> number` fits."""
    if code in (ops.ADD, ops.SUB):
        step = number if code is ops.ADD else -number
        return I64.low - step, I64.high - step
    factor = number if code is ops.MUL else 1 << min(number % 2**64, 64)
    if factor == 0:
        return I64.low, I64.high
    first, last = (I64.low, I64.high) if factor > 0 else (I64.high, I64.low)
    return -(-first // factor), last // factor
