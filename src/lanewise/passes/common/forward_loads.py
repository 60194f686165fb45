"""Replace a load with the value last stored to, or loaded from, the same element.

Another thread's store is visible only after a barrier, a fence or an atomic, so those end what is
known, as does a store that may alias.
"""

from collections.abc import Sequence

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context

# Bounds the time that each store takes in a long kernel.
_REMEMBERED = 64
_ORDERING = (
    ops.BARRIER,
    ops.WARP_BARRIER,
    ops.FENCE,
    ops.NATIVE,
    ops.ATOMIC,
    ops.ATOMIC_LOAD,
    ops.COMPARE_EXCHANGE,
)


def forward_loads(module: Module, _: Context) -> Module:
    return _Forwarder(module).run(module)


class _Forwarder(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.points_to = PointsTo(Flow(module.kernel.body))
        self.held: dict[Value, Value] = {}  # by old pointer, the new value that is there

    def forget(self, op: Op) -> None:
        if op.code in _ORDERING:
            self.held = {}
        elif op.code is ops.STORE and self.held:
            target = op.operands[0]
            self.held = {
                p: v for p, v in self.held.items() if not self.points_to.may_alias(p, target)
            }

    def forget_inside(self, construct: Op) -> None:
        self.forget(construct)
        for inner in (inner for region in construct.regions for inner in walk(region)):
            if not self.held:
                break
            self.forget(inner)

    def remember(self, pointer: Value, value: Value) -> None:
        self.held[pointer] = value
        if len(self.held) > _REMEMBERED:
            del self.held[next(iter(self.held))]

    def copy_region(self, region: Sequence[Op]) -> None:
        before, self.held = self.held, dict(self.held)
        super().copy_region(region)
        self.held = before

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.LOAD:
            known = self.held.get(op.operands[0])
            if known is None or known.type is not op.type:
                known = self.builder.append(op.code, self.operands(op), op.type, op.attr)
                self.remember(op.operands[0], known)
            return known
        if op.code is ops.LOOP:
            self.forget_inside(op)
        result = super().rewrite(op)
        if op.regions:
            self.forget_inside(op)
        elif not op.code.pure:
            self.forget(op)
            if op.code is ops.STORE:
                self.remember(op.operands[0], self[op.operands[1]])
        return result
