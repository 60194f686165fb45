"""Fuse products into the sums that use them, where both operations allow it.

Vendors' compilers are told never to contract, since they cannot tell the user's arithmetic from
the math library's, whose roundings are deliberate.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops


def contract(module: Module) -> Module:
    sums = [] if module.math == "exact" else module.find(ops.ADD, ops.SUB)
    return replace_ops(module, (op for op in sums if op.attr), _fuse)


def _fuse(copier: Rewriter, op: Op) -> Value | None:
    emit, operands = copier.emit, copier.operands(op)
    for side in (0, 1):
        product, other = made_by(operands[side], ops.MUL), operands[1 - side]
        if product and product.attr and product is not other:
            a, b = product.operands
            if op.code is ops.SUB:
                a, other = (emit(ops.NEG, a), other) if side else (a, emit(ops.NEG, other))
            return emit(ops.FMA, a, b, other, attr="fused")
    return copier.copy(op, operands)
