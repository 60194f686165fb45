"""Spells out counted loops as general ones, which carry their counters and test them."""

from collections.abc import Iterable, Sequence

from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of, precedes
from lanewise.ir.nodes import TRUE, Const, Module, Op, Trips, Value, const, types_of
from lanewise.ir.rewriter import Rewriter


def spell_out(module: Module, chosen: Iterable[Op]) -> tuple[Module, dict[Op, Op]]:
    """A copy in which the chosen counted loops are general, and the copy of each construct."""
    speller = _Speller(module, {op: found for op in chosen if (found := counter_of(op))})
    return speller.run(module), speller.targets


def traverses_array(loop: Op, index: Value) -> bool:
    """Whether every round of a loop accesses memory at an address that moves with `index`."""
    moving = {index}
    for op in loop.regions[0]:
        if op.code in (ops.ADD, ops.CONVERT, ops.ADDRESS) and not moving.isdisjoint(op.operands):
            moving.add(op)
        elif op.code in (ops.LOAD, ops.STORE) and op.operands[0] in moving:
            return True
    return False


class _Speller(Rewriter):
    """Where a step could wrap round the type, a second parameter says whether it has not."""

    def __init__(self, module: Module, counters: dict[Op, Counter]) -> None:
        super().__init__()
        self.counters, self.stepped = counters, dict[Op, list[Value]]()
        is_unit = all(counter.constant_step in (1, -1) for counter in counters.values())
        self.ranges = None if is_unit else Ranges(module)

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.CONTINUE and op.attr in self.counters:
            return self.copy(op, [*self.stepped[op.attr], *self.operands(op)])
        return super().rewrite(op)

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if op not in self.counters:
            return super().copy_construct(op, operands)
        builder, emit, counter = self.builder, self.emit, self.counters[op]
        start, stop, step = self.operands(counter.head)
        own = [start, TRUE] if self.may_wrap(counter) else [start]
        with builder.enclosed(ops.LOOP, *own, *operands, results=types_of(op.results)) as loop:
            self.targets[op] = loop
            loop.attr = Trips(counter.trip_count, traverses_array(op, counter.induction))
            index, *flag = loop.params[: len(own)]
            self.adopt([counter.induction, *op.params], [index, *loop.params[len(own) :]])
            self.adopt(op.results, loop.results)
            more = self.has_item(counter, index, start, stop, step)
            self.values[counter.more] = emit(ops.AND, *flag, more) if flag else more
            self.copy_region([counter.guard])
            self.stepped[op] = [emit(ops.ADD, index, step)]
            self.stepped[op] += [self.can_step(index, step)] if flag else []
            self.copy_region(counter.body)

    def may_wrap(self, counter: Counter) -> bool:
        """A step of one cannot, since it stops at the stop."""
        is_unit = counter.constant_step in (1, -1)
        return not (is_unit or (self.ranges and counter.head in self.ranges.exact))

    def has_item(self, counter: Counter, index: Value, *bounds: Value) -> Value:
        emit, (start, stop, step) = self.emit, bounds
        if counter.constant_step or not self.ranges:
            return precedes(self.builder, index, stop, step)
        low, high = self.ranges.operands(counter.head)[2]
        if low >= 0 or high <= 0:
            more = emit(ops.LT, *((index, stop) if low >= 0 else (stop, index)))
            if not self.may_wrap(counter):
                return more
        else:
            more = precedes(self.builder, index, stop, step)
        # These always hold, and let the range analysis bound the counter.
        least, greatest = emit(ops.MIN, start, stop), emit(ops.MAX, start, stop)
        within = emit(ops.AND, emit(ops.LE, least, index), emit(ops.LE, index, greatest))
        return emit(ops.AND, more, within)

    def can_step(self, index: Value, step: Value) -> Value:
        emit, type_ = self.emit, index.type
        highest = emit(ops.SUB, const(type_, type_.high), emit(ops.MAX, step, const(type_, 0)))
        lowest = emit(ops.SUB, const(type_, type_.low), emit(ops.MIN, step, const(type_, 0)))
        if isinstance(step, Const):
            return emit(ops.LE, *((index, highest) if step.value > 0 else (lowest, index)))
        return emit(ops.AND, emit(ops.LE, index, highest), emit(ops.LE, lowest, index))
