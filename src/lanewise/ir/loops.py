"""Counted loops. One is a `loop` that begins with a `range` and its guard:

    %sum: f32 = loop ^0 f32(0.0) as (%total: f32) {
      %k: i64, %more: bool = range %start, %stop, %step
      if ^1 %more {
        exit ^1
      } else {
        exit ^0 %total
      }
      ...
      continue ^0 %next_total
    }

The loop steps `%k` itself, so its parameters are only what it carries. The guard's second arm runs
once the range is exhausted. It is ordinary control flow, as are any other exits and continues.
"""

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Const, Op, Region, Value, Var, const


class Counter(NamedTuple):
    """The parts of a counted loop."""

    head: Op  # the `range`
    guard: Op
    body: Region  # a new list of what follows the guard
    induction: Var
    more: Var
    start: Value
    stop: Value
    step: Value

    @property
    def constant_step(self) -> int | None:
        return self.step.value if isinstance(self.step, Const) else None

    @property
    def trip_count(self) -> int | None:
        """The number of rounds, if that is constant and nothing leaves the loop early."""
        return trips(self.start, self.stop, self.step)


def trips(start: Value, stop: Value, step: Value) -> int | None:
    """The number of items in a range, if that is constant."""
    if isinstance(start, Const) and isinstance(stop, Const) and isinstance(step, Const):
        return max(-int((start.value - stop.value) // step.value), 0) if step.value else None
    return None


def counter_of(loop: Op) -> Counter | None:
    """The counter of an operation that is a counted loop."""
    if loop.code is not ops.LOOP or loop.regions[0][0].code is not ops.RANGE:
        return None
    head, guard, *body = loop.regions[0]
    (index, more), (start, stop, step) = head.results, head.operands
    return Counter(head, guard, body, index, more, start, stop, step)


def range_of(value: Value) -> Op | None:
    """The `range` of which a value is a result, if it is one."""
    owner = value.owner if isinstance(value, Var) else None
    return owner if owner and owner.code is ops.RANGE else None


def loop_variables(loop: Op) -> list[Var]:
    """What a loop renews for each round: its parameters, then any induction variable."""
    counter = counter_of(loop)
    return [*loop.params, counter.induction] if counter else [*loop.params]


def precedes(builder: Builder, a: Value, b: Value, step: Value) -> Value:
    """Whether `a` comes before `b` in the direction of `step`."""
    emit = builder.emit
    if isinstance(step, Const):
        return emit(ops.LT, *((a, b) if step.value > 0 else (b, a)))
    is_rising = emit(ops.LT, const(step.type, 0), step)
    return emit(ops.SELECT, is_rising, emit(ops.LT, a, b), emit(ops.LT, b, a))
