"""Refuse too much shared memory. On the CPU, an array sized by arguments gets all the room."""

from lanewise.errors import misuse
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context
from lanewise.support.diagnostics import report


def limit_shared_arrays(module: Module, context: Context) -> Module:
    arrays = [op for op in module.kernel.body if op.code is ops.SHARED]
    fixed = sum(op.operands[0].value for op in arrays if isinstance(op.operands[0], Const))
    message = context.too_much_shared(module.kernel)
    if fixed > context.max_shared:
        raise misuse(ValueError(report(message.template.format(fixed), arrays[-1].location)))
    total: Value = i64(fixed)

    def take_the_rest(copier: Rewriter, array: Op) -> Value:
        nonlocal total
        total = copier.emit(ops.ADD, total, copier[array.operands[0]])
        copier.builder.check(copier.emit(ops.LE, total, i64(context.max_shared)), message, total)
        return copier.emit(ops.SHARED, i64(context.max_shared - fixed))

    unsized = (op for op in arrays if not isinstance(op.operands[0], Const))
    return module if context.gpu else replace_ops(module, unsized, take_the_rest)
