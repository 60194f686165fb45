"""Check a counted loop's indices once, before it starts.

This applies where the loop can end only by finishing, and can fail only with an IndexError or an
overflow. A check that fails in some round is then sure to be reached, or another that fails, and
what a failed launch has written is unspecified.
"""

from lanewise.analysis.flow import defined_in
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Module, Op, Region, Value, i64, made_by, walk
from lanewise.ir.overflow import is_overflow_check
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64


def hoist_checks(module: Module) -> Module:
    return _Hoister().run(module)


def _only_finishes(loop: Op, counter: Counter, inside: set[Value]) -> bool:
    leaving = [jump for arm in counter.guard.regions if (jump := arm[-1]).attr is loop]
    for op in walk(loop.regions[0]):
        if op.code is ops.PRINT:
            return False
        if op.code is ops.CHECK and op.attr.error != "IndexError" and not is_overflow_check(op):
            return False
        if op.code.effect == "jump" and op not in leaving and op.attr not in inside:
            if op.code is not ops.CONTINUE or op.attr is not loop:
                return False
    return True


def _unconditional_checks(loop: Op, counter: Counter) -> Region:
    found = []
    for op in counter.body:
        if op.code is ops.CHECK:
            found.append(op)
        elif any(inner.attr is loop for arm in op.regions for inner in walk(arm)):
            break
    return found


class _Hoister(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.hoisted: set[Op] = set()

    def rewrite(self, op: Op) -> Value | None:
        counter = counter_of(op)
        if counter and counter.constant_step in (1, -1) and counter.induction.type is I64:
            if _only_finishes(op, counter, inside := defined_in(op)):
                mover = _Mover(self, counter, inside)
                self.hoisted.update(filter(mover.hoist, _unconditional_checks(op, counter)))
                self.builder.location = op.location
                if self.builder.closed:
                    return None
        if op in self.hoisted:
            remark(Kind.CHECK_MOVED, op.location, "before")
            return None
        return super().rewrite(op)


class _Mover:
    """Recomputes, before a loop, what its rounds compute."""

    def __init__(self, rewriter: Rewriter, counter: Counter, inside: set[Value]) -> None:
        self.rewriter, self.counter, self.inside = rewriter, counter, inside
        self.emit = rewriter.builder.emit
        self.moved: dict[Value, Value | None] = {}

    def invariant(self, value: Value) -> Value | None:
        if value not in self.inside:
            return self.rewriter[value]
        if value not in self.moved:
            self.moved[value] = None
            if isinstance(value, Op) and value.code.pure:
                operands = [v for v in map(self.invariant, value.operands) if v]
                if len(operands) == len(value.operands):
                    self.moved[value] = self.rewriter.copy(value, operands)
        return self.moved[value]

    def at(self, index: Value, count: Value) -> Value | None:
        """An index that is the counter plus invariants, when the counter is `count`."""
        if index is self.counter.induction:
            return count
        if isinstance(index, Op) and index.code in (ops.ADD, ops.SUB) and index in self.inside:
            for side in (0, 1) if index.code is ops.ADD else (0,):
                fixed = self.invariant(index.operands[1 - side])
                if fixed and (moving := self.at(index.operands[side], count)):
                    return self.emit(index.code, moving, fixed)
        return None

    def hoist(self, check: Op) -> bool:
        emit, counter, builder = self.emit, self.counter, self.rewriter.builder
        builder.location = check.location
        start, stop = self.rewriter[counter.start], self.rewriter[counter.stop]
        is_rising = counter.constant_step == 1
        if builder.closed:
            return False
        ends = (start, stop) if is_rising else (stop, start)
        empty = emit(ops.NOT, emit(ops.LT, *ends))
        fixed = [v for v in map(self.invariant, check.operands) if v]
        if len(fixed) == len(check.operands):
            builder.check(emit(ops.OR, empty, fixed[0]), check.attr, *fixed[1:])
            return True
        test = made_by(check.operands[0], ops.WITHIN)
        if test is None or [*test.operands] != [*check.operands[1:]]:
            return False
        index, extent = test.operands[0], self.invariant(test.operands[1])
        first, last = (self.at(index, at) for at in (start, emit(ops.SUB, stop, counter.step)))
        if extent is None or first is None or last is None:
            return False
        begins_inside = emit(ops.WITHIN, first, extent)
        inside = emit(ops.AND, begins_inside, emit(ops.WITHIN, last, extent))
        if index is not counter.induction:  # the index must not wrap all the way round to get there
            ordered = (first, last) if is_rising else (last, first)
            inside = emit(ops.AND, inside, emit(ops.LE, *ordered))
        culprit = emit(ops.SELECT, begins_inside, extent if is_rising else i64(-1), first)
        builder.check(emit(ops.OR, empty, inside), check.attr, culprit, extent)
        return True
