"""Upper bounds on integers, as expressions of a kernel's arguments and its launch's shape.

A count that a loop raises is bounded by the loop's rounds. A bound may be wrong where its own
arithmetic overflows, so its user must check the value against it.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lanewise.analysis.flow import Flow, is_merge
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.formulas import is_step
from lanewise.ir.loops import counter_of, range_of
from lanewise.ir.nodes import Const, Module, Op, Value, Var, i64, made_by, walk
from lanewise.ir.types import I64

# A range that reaches this far says only what type the value has. Factors saturate here too.
_FAR = 2**31 - 1


class Bound(NamedTuple):
    value: Value
    # Whether it comes of a clamp, as the length of `a[:k]` does, and so may be far too high.
    is_loose: bool = False


class SizeBounds:
    """Builds the expressions with `builder`, from nothing but parameters and constants."""

    def __init__(self, module: Module, builder: Builder) -> None:
        self._params, self._builder, self._emit = {*module.kernel.params}, builder, builder.emit
        self._flow = Flow(module.kernel.body)
        self._ranges = Ranges(module, self._flow)
        self._loops = {loop: {*walk([loop])} for loop in module.find(ops.LOOP)}
        self._exact: dict[Value, Value | None] = {}
        self._upper: dict[Value, Bound | None] = {}

    def exact(self, value: Value) -> Value | None:
        """The value itself, if the host can work it out."""
        if value.type.is_float or value.type.is_pointer:
            return None
        if isinstance(value, Const) or value in self._params:
            return value
        if value not in self._exact:
            self._exact[value] = None
            if isinstance(value, Op) and (is_step(value) or value.code is ops.GRID_SIZE):
                operands = [*filter(None, map(self.exact, value.operands))]
                if len(operands) == len(value.operands):
                    made = self._emit(value.code, *operands, type=value.type, attr=value.attr)
                    self._exact[value] = made
        return self._exact[value]

    def upper(self, value: Value) -> Bound | None:
        """An i64 that the value never exceeds."""
        if value not in self._upper:
            self._upper[value] = None  # for a cycle that leads back to it
            self._upper[value] = self._find(value)
        return self._upper[value]

    def _find(self, value: Value) -> Bound | None:
        if value.type.is_float:
            return None
        if exact := self.exact(value):
            return Bound(self._builder.convert(exact, I64))
        if isinstance(value, Op):
            found = self._of_operation(value)
        elif head := range_of(value):
            found = self._of_index(head) if value is head.results[0] else None
        else:
            found = self._of_merge(value) if is_merge(value) else None
        high = self._ranges.of(value)[1]
        return found or (Bound(i64(high), high > 1) if high < _FAR else None)

    def _lower(self, value: Value) -> Bound | None:
        if exact := self.exact(value):
            return Bound(self._builder.convert(exact, I64))
        low = self._ranges.of(value)[0]
        # Less its least value, `stop - start` is only as small as `stop`, unless it is a counter.
        is_loose = not (range_of(value) or made_by(value, ops.INDEX))
        return Bound(i64(low), is_loose) if low > -_FAR else None

    def _combine(self, code: ops.Opcode, bounds: Iterable[Bound | None]) -> Bound | None:
        every = [*bounds]
        known = [bound for bound in every if bound]
        if not known or len(known) < len(every):
            return None
        values = [bound.value for bound in known]
        if code is ops.MUL:
            values = [self._emit(ops.MIN, self._positive(value), i64(_FAR)) for value in values]
        join: Callable[[Value, Value], Value] = functools.partial(self._emit, code)
        return Bound(functools.reduce(join, values), any(bound.is_loose for bound in known))

    def _positive(self, value: Value) -> Value:
        return self._emit(ops.MAX, value, i64(0))

    def _of_operation(self, op: Op) -> Bound | None:
        upper, operands = self.upper, op.operands
        lows = [low for low, _ in self._ranges.operands(op)] if op.type.is_int else []
        match op.code:
            case ops.INDEX:
                return Bound(self._emit(ops.GRID_SIZE, attr=op.attr))
            case ops.ADD | ops.MAX:
                return self._combine(op.code, map(upper, operands))
            case ops.SELECT:
                return self._combine(ops.MAX, map(upper, operands[1:]))
            case ops.SUB:
                return self._combine(ops.SUB, [upper(operands[0]), self._lower(operands[1])])
            case ops.MUL if max(lows) >= 0:
                return self._combine(ops.MUL, map(upper, operands))
            case ops.SHL if isinstance(count := operands[1], Const) and 0 <= count.value < 31:
                return self._combine(ops.MUL, [upper(operands[0]), Bound(i64(1 << count.value))])
            case ops.FLOORDIV | ops.SHR if isinstance(operands[1], Const) and lows[1] > 0:
                return self._combine(op.code, map(upper, operands))
            case ops.FLOORDIV if lows[1] >= 0:
                return self._combine(ops.MAX, [upper(operands[0]), Bound(i64(0))])
            case ops.MOD:
                return self._combine(ops.MAX, [upper(operands[1]), Bound(i64(0), True)])
            case ops.MIN if known := [*filter(None, map(upper, operands))]:
                found = self._combine(ops.MIN, known)
                is_loose = len(known) < len(operands) or all(bound.is_loose for bound in known)
                return found and found._replace(is_loose=is_loose)
            case ops.CONVERT if op.type.is_int and op in self._ranges.exact:
                return upper(operands[0])
        return None

    def _of_index(self, head: Op) -> Bound | None:
        start, stop, step = map(self.upper, head.operands)
        if self._ranges.operands(head)[2][1] <= 0:
            return start
        # The index that ends the loop is up to a step past its stop.
        last = self._combine(ops.ADD, [stop, step, Bound(i64(-1))])
        return self._combine(ops.MAX, [start, last])

    def _rounds(self, loop: Op) -> Bound | None:
        if (counter := counter_of(loop)) is None:
            return None
        low, high = self._ranges.operands(counter.head)[2]
        first, end = (counter.start, counter.stop)[:: 1 if low >= 0 else -1]
        if low < 0 < high:
            return None
        return self._combine(ops.SUB, [self.upper(end), self._lower(first)])

    def _choices(self, value: Value) -> list[Value]:
        if choice := made_by(value, ops.SELECT):
            return [*choice.operands[1:]]
        return self._flow.sources(value) if isinstance(value, Var) else []

    def _terms(self, value: Value) -> list[Value]:
        is_sum = isinstance(value, Op) and value.code in (ops.ADD, ops.SUB)
        return [*value.operands] if isinstance(value, Op) and is_sum else self._choices(value)

    def _of_merge(self, merged: Value) -> Bound | None:
        """The greatest value that comes in, plus each step as often as it may be taken."""
        steps: dict[Op, Value] = {}

        def earlier(value: Value) -> list[Value]:
            if not (isinstance(value, Op) and value.code in (ops.ADD, ops.SUB)):
                return self._choices(value)
            for total, step in (value.operands, value.operands[::-1])[: 1 + value.code.commutes]:
                if value in closure([total], self._terms):
                    steps[value] = step
                    return [total]
            return []

        family = closure([merged], earlier)
        loops = [loop for loop in self._loops if not family.isdisjoint(loop.params)]
        firsts = [value for value in family if not earlier(value)]
        parts = [self._combine(ops.MAX, map(self.upper, firsts))]
        for op, step in steps.items():
            if op.code is ops.ADD and self._ranges.of(step)[1] > 0:
                rounds = [self._rounds(loop) for loop in loops if op in self._loops[loop]]
                parts.append(self._combine(ops.MUL, [self.upper(step), *rounds]))
            elif op.code is ops.SUB and self._ranges.of(step)[0] < 0:
                return None
        return self._combine(ops.ADD, parts)
