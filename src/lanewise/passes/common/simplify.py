"""Tidy control flow: drop variables that never change, and turn cheap branches into selects.

Pure operations are total, so running both arms of a pure branch is always sound. A check for
overflow goes along, and passes where its arm is not taken.
"""

from collections.abc import Sequence

from lanewise.analysis.flow import Flow, feeding, is_merge, outward_jumps
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, made_by
from lanewise.ir.overflow import is_overflow_check
from lanewise.ir.rewriter import Rewriter

# Arms that cost no more than this together are cheaper to run than to skip. A square root or a
# division is above it.
SPECULATION_LIMIT = 7


def simplify(module: Module) -> Module:
    return _Simplifier(module).run(module)


class _Simplifier(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.flow = Flow(module.kernel.body)
        self.bind(module.kernel.params, module.kernel.params)

    def only_value(self, var: Var) -> Value | None:
        """The one value from before its construct that a variable can have, if there is one."""

        def is_earlier(value: Value) -> bool:
            return isinstance(value, Const) or value in self.values

        def sources(value: Value) -> list[Value]:
            if isinstance(value, Var) and not is_earlier(value):
                return self.flow.sources(value)
            return []

        reached = closure(self.flow.sources(var), sources)
        ends = [value for value in reached if is_earlier(value) or not is_merge(value)]
        found = {self[value] for value in ends}
        return found.pop() if len(found) == 1 and all(map(is_earlier, ends)) else None

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if op.code is ops.IF and self.lift_survivor(op, operands[0]):
            return
        fixed = {var: value for var in (*op.params, *op.results) if (value := self.only_value(var))}
        if op.code is ops.LOOP and not self.flow.continues[op]:
            self.bind(op.params, operands)
            self.pin_counter(op)
            self.copy_as(ops.BLOCK, op, op.regions, ())
        else:
            self.pinned.update(fixed)
            super().copy_construct(op, operands)
        self.values.update(fixed.items())
        region = self.builder.region
        if region and region[-1] is self.targets.get(op) and _is_cheap_choice(region[-1]):
            self.speculate(op, region.pop())

    def lift_survivor(self, op: Op, condition: Value) -> bool:
        """Take an arm out from under its condition, if the other can only raise."""
        for failing, surviving in (op.regions, op.regions[::-1]):
            if len(surviving) > 1 and not isinstance(condition, Const) and _only_raises(failing):
                holds = condition if failing is op.regions[0] else self.emit(ops.NOT, condition)
                with self.builder.when(holds):
                    self.copy_region(failing)
                self.copy_as(ops.BLOCK, op, [surviving], ())
                return True
        return False

    def speculate(self, old: Op, branch: Op) -> None:
        hoister = Rewriter(self.builder)
        for arm, is_else in zip(branch.regions, (False, True), strict=True):
            for op in arm[:-1]:
                if op.code is not ops.CHECK:
                    hoister.copy_region([op])
                    continue
                holds, *values = hoister.operands(op)
                self.builder.location, (skipped,) = op.location, branch.operands
                skipped = skipped if is_else else self.emit(ops.NOT, skipped)
                self.builder.check(self.emit(ops.OR, holds, skipped), op.attr, *values)
        yes, no = (hoister.operands(arm[-1]) for arm in branch.regions)
        self.builder.location = branch.location
        for result, pair in zip(old.results, zip(yes, no, strict=True), strict=True):
            if result not in self.pinned:
                self.values[result] = self.emit(ops.SELECT, branch.operands[0], *pair)


def _is_cheap_choice(op: Op) -> bool:
    if op.code is not ops.IF or any(arm[-1].attr is not op for arm in op.regions):
        return False
    work = [inner for arm in op.regions for inner in arm[:-1]]
    checks = [w for w in work if not w.code.pure]
    if not all(map(_can_be_speculated, checks)):
        return False
    results = [value for arm in op.regions for value in arm[-1].operands]
    free = feeding(checks, {*work}) - feeding(results, {*work})
    return sum(w.code.cost for w in work if w not in free) <= SPECULATION_LIMIT


def _can_be_speculated(op: Op) -> bool:
    """Whether it checks for overflow, but not of a narrow type, which its branch often proves."""
    return is_overflow_check(op) and not made_by(op.operands[0], ops.WITHIN)


def _only_raises(arm: Region) -> bool:
    return arm[-1].code is ops.UNREACHABLE and not outward_jumps(arm)
