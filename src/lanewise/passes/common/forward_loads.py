"""Replace a load with the value last stored to, or loaded from, the same element.

What is known of an element ends at whatever may write it.
"""

from collections.abc import Sequence

from lanewise.analysis.access.addresses import MAY_WRITE, Addresses
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, walk
from lanewise.ir.rewriter import Rewriter

# Bounds the time that each store takes in a long kernel.
_REMEMBERED = 64


def forward_loads(module: Module) -> Module:
    pointers = [op.operands[0] for op in module.find(ops.LOAD, ops.STORE)]
    return _Forwarder(module).run(module) if len({*pointers}) < len(pointers) else module


class _Forwarder(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.addresses = Addresses(module.kernel.body)
        # By old pointer, an access through it and the new value that is there.
        self.held: dict[Value, tuple[Op, Value]] = {}

    def forget(self, op: Op) -> None:
        if self.held and op.code in MAY_WRITE:
            may_write = self.addresses.may_write
            self.held = {p: held for p, held in self.held.items() if not may_write(op, held[0])}

    def forget_inside(self, construct: Op) -> None:
        for inner in walk([construct]):
            if not self.held:
                break
            self.forget(inner)

    def remember(self, access: Op, value: Value) -> None:
        self.held[access.operands[0]] = access, value
        if len(self.held) > _REMEMBERED:
            del self.held[next(iter(self.held))]

    def copy_region(self, region: Sequence[Op]) -> None:
        before, self.held = self.held, dict(self.held)
        super().copy_region(region)
        self.held = before

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.LOAD:
            _, known = self.held.get(op.operands[0], (op, None))
            if known is None or known.type is not op.type:
                known = self.builder.append(op.code, self.operands(op), op.type, op.attr)
                self.remember(op, known)
            return known
        if op.code is ops.LOOP:
            self.forget_inside(op)
        result = super().rewrite(op)
        if op.regions:
            self.forget_inside(op)
        elif not op.code.pure:
            self.forget(op)
            if op.code is ops.STORE:
                self.remember(op, self[op.operands[1]])
        return result
