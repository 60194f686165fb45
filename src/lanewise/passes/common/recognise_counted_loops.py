"""Turn the general loops that count, as `while k < n: ...; k += 1` does, into counted ones.

Such a loop begins by leaving unless a parameter is short of a stop, and every round adds the same
constant to that parameter. If the stop changes or the sum may wrap, it is no range of Python's. The
loop then stays general, and is only given `Trips`.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.flow import Flow, defined_in, feeding
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Region, Trips, Value, Var, find, made_by, types_of
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.counted_loops import traverses_array


class _Induction(NamedTuple):
    param: Var
    stop: Value
    increment: Op  # the `add` of the step
    guard: Op
    exhausted: Region


def recognise_counted_loops(module: Module) -> Module:
    body = module.kernel.body
    loops = [op for op in find(body, ops.LOOP) if not op.attr]
    flow = Flow(body if loops else [])
    found = {loop: match for loop in loops if (match := _match(loop, flow))}
    return _Recogniser(module, found).run(module) if found else module


def _match(loop: Op, flow: Flow) -> _Induction | None:
    guard = next(op for op in loop.regions[0] if not op.code.pure)
    if guard.code is not ops.IF:
        return None
    test, (stays, leaves) = guard.operands[0], guard.regions
    if negated := made_by(test, ops.NOT):
        test, stays, leaves = negated.operands[0], leaves, stays
    less = made_by(test, ops.LT)
    if not less or len(stays) > 1 or stays[0].attr is not guard:
        return None
    if leaves[-1].code is not ops.EXIT or leaves[-1].attr is not loop:
        return None
    for param in loop.params:
        following = {*flow.sources(param)[1:]}
        added = made_by(following.pop(), ops.ADD) if len(following) == 1 else None
        if added and added.operands[0] is param and isinstance(step := added.operands[1], Const):
            if param.type.kind == "i" and step.value and less.operands[step.value < 0] is param:
                return _Induction(param, less.operands[step.value > 0], added, guard, leaves)
    return None


class _Recogniser(Rewriter):
    def __init__(self, module: Module, found: dict[Op, _Induction]) -> None:
        super().__init__()
        self.module, self.found, self.counted = module, found, set[Op]()

    @functools.cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.module)

    def operands(self, op: Op) -> list[Value]:
        operands = super().operands(op)
        if op.code is ops.CONTINUE and op.attr in self.counted:
            del operands[op.attr.params.index(self.found[op.attr].param)]
        return operands

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        found = self.found.get(op)
        if found and (stop := self.range_stop(op, found)):
            self.count(op, found, stop, [*operands])
            return
        super().copy_construct(op, operands)
        if found:
            self.targets[op].attr = Trips(None, traverses_array(op, found.param))

    def range_stop(self, loop: Op, found: _Induction) -> Value | None:
        """The stop, computed before the loop, if the loop runs through a range."""
        inside, guard = defined_in(loop), found.guard
        parts = feeding([found.stop], inside)
        if any(isinstance(part, Var) for part in parts & inside) or guard.results:
            return None
        jumps = find(found.exhausted, ops.EXIT, ops.CONTINUE)
        if any(op.attr is guard or (op.attr, op.code) == (loop, ops.CONTINUE) for op in jumps):
            return None
        step = found.increment.operands[1]
        if not (isinstance(step, Const) and abs(step.value) == 1):
            if found.increment not in self.ranges.exact:
                return None
        location = self.builder.location
        self.copy_region([op for op in loop.regions[0] if op in parts])
        self.builder.location = location
        return self[found.stop]

    def count(self, loop: Op, found: _Induction, stop: Value, carried: list[Value]) -> None:
        """What stood before the guard is pure, and is copied to both sides of the new one."""
        builder, region = self.builder, loop.regions[0]
        start, at = carried.pop(loop.params.index(found.param)), region.index(found.guard)
        self.counted.add(loop)

        def leave(index: Var) -> None:
            self.adopt([found.param], [index])
            self.copy_region([*region[:at], *found.exhausted])

        with builder.enclosed(ops.LOOP, *carried, results=types_of(loop.results)) as new:
            self.targets[loop] = new
            self.adopt([param for param in loop.params if param is not found.param], new.params)
            self.adopt(loop.results, new.results)
            builder.range(start, stop, found.increment.operands[1], leave)
            self.copy_region([*region[:at], *region[at + 1 :]])
