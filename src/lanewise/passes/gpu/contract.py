"""Fuse products into the sums that use them, where both operations allow it.

Vendors' compilers are told never to contract, since they cannot tell the user's arithmetic from
the math library's, whose roundings are deliberate.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, made_by
from lanewise.ir.rewriter import Rewriter


def contract(module: Module) -> Module:
    return module if module.math == "exact" else _Contracter().run(module)


class _Contracter(Rewriter):
    def rewrite(self, op: Op) -> Value | None:
        emit, operands = self.builder.emit, self.operands(op)
        if op.code in (ops.ADD, ops.SUB) and op.attr and operands[0] is not operands[1]:
            for side in (0, 1):
                product, other = made_by(operands[side], ops.MUL), operands[1 - side]
                if product and product.attr:
                    a, b = product.operands
                    if op.code is ops.SUB:
                        a, other = (emit(ops.NEG, a), other) if side else (a, emit(ops.NEG, other))
                    return emit(ops.FMA, a, b, other, attr="fused")
        return self.copy(op, operands)
