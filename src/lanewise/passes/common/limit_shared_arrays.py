"""Refuse too much shared memory. On the CPU, an array sized by arguments gets all the room."""

from lanewise.errors import misuse
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Message, Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.passes.utils.shared_limit import too_much
from lanewise.support.diagnostics import report


def limit_shared_arrays(module: Module, context: Context) -> Module:
    arrays = [op for op in module.kernel.body if op.code is ops.SHARED]
    fixed = sum(op.operands[0].value for op in arrays if isinstance(op.operands[0], Const))
    message = too_much(module, context)
    if fixed > context.max_shared:
        raise misuse(ValueError(report(message.template.format(fixed), arrays[-1].location)))
    if context.gpu or all(isinstance(op.operands[0], Const) for op in arrays):
        return module
    return _Limiter(fixed, context.max_shared, message).run(module)


class _Limiter(Rewriter):
    def __init__(self, fixed: int, limit: int, message: Message) -> None:
        super().__init__()
        self.total: Value = i64(fixed)
        self.room, self.limit, self.message = limit - fixed, limit, message

    def rewrite(self, op: Op) -> Value | None:
        if op.code is not ops.SHARED or isinstance(op.operands[0], Const):
            return super().rewrite(op)
        emit = self.builder.emit
        self.total = emit(ops.ADD, self.total, self[op.operands[0]])
        self.builder.check(emit(ops.LE, self.total, i64(self.limit)), self.message, self.total)
        return emit(ops.SHARED, i64(self.room))
