"""Check a counted loop's indices once, before it starts.

This applies where the loop can end only by finishing, and can fail only with an IndexError or an
overflow. A check that fails in some round is then sure to be reached, or another that fails, and
what a failed launch has written is unspecified.
"""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import defined_in
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of, precedes
from lanewise.ir.nodes import Module, Op, Region, Value, i64, made_by, walk
from lanewise.ir.overflow import is_overflow_check
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64


def hoist_checks(module: Module) -> Module:
    may_gain = module.find(ops.RANGE) and module.find(ops.CHECK)
    return _Hoister(Addresses(module.kernel.body)).run(module) if may_gain else module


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
    def __init__(self, addresses: Addresses) -> None:
        super().__init__()
        self.addresses = addresses
        self.hoisted: set[Op] = set()

    def rewrite(self, op: Op) -> Value | None:
        counter = counter_of(op)
        if counter and counter.constant_step in (1, -1) and counter.induction.type is I64:
            if _only_finishes(op, counter, inside := defined_in(op)):
                checks = _unconditional_checks(op, counter)
                self.hoisted.update(c for c in checks if self.hoist(c, op, counter, inside))
                self.builder.location = op.location
                if self.builder.closed:
                    return None
        if op in self.hoisted:
            remark(Kind.CHECK_MOVED, op.location, "before", op.attr.template)
            return None
        return super().rewrite(op)

    def hoist(self, check: Op, loop: Op, counter: Counter, inside: set[Value]) -> bool:
        """Write a check before its loop, if it is invariant or its index moves by one a round."""
        builder, emit, addresses = self.builder, self.emit, self.addresses
        inputs = {value for operand in check.operands for value in addresses.inputs(operand)}
        moving = {value for value in inputs if not addresses.is_invariant(value, loop)}
        if builder.closed or moving - {counter.induction}:
            return False
        if moving and not (slope := self.slope(check, loop, counter)):
            return False
        builder.location, start, stop = check.location, self[counter.start], self[counter.stop]
        empty = emit(ops.NOT, precedes(builder, start, stop, counter.step))
        if not moving:
            holds, *values = (self.recompute(value, inside) for value in check.operands)
            builder.check(emit(ops.OR, empty, holds), check.attr, *values)
            return True
        index, extent = check.operands[1], self.recompute(check.operands[2], inside)
        ends = (start, emit(ops.SUB, stop, counter.step))
        first, last = (self.recompute(index, inside, {counter.induction: end}) for end in ends)
        begins_inside, is_rising = emit(ops.WITHIN, first, extent), slope == counter.constant_step
        holds = emit(ops.AND, begins_inside, emit(ops.WITHIN, last, extent))
        if index is not counter.induction:  # the index must not wrap all the way round to get there
            least, greatest = (first, last) if is_rising else (last, first)
            holds = emit(ops.AND, holds, emit(ops.LE, least, greatest))
        culprit = emit(ops.SELECT, begins_inside, extent if is_rising else i64(-1), first)
        builder.check(emit(ops.OR, empty, holds), check.attr, culprit, extent)
        return True

    def slope(self, check: Op, loop: Op, counter: Counter) -> int | None:
        """For a bounds check, how its index changes with the counter, if that is by 1 or -1."""
        test, addresses = made_by(check.operands[0], ops.WITHIN), self.addresses
        if test is None or [*test.operands] != [*check.operands[1:]]:
            return None
        index, extent = test.operands
        step = addresses.step(addresses.form(index), counter.induction, loop)
        slope = step.constant if step else None
        return slope if slope in (1, -1) and addresses.is_invariant(extent, loop) else None
