"""Move each shared array to the start of the kernel, once for its place in the source."""

from lanewise.errors import CompileError, misuse
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Location, Message, Module, Op, Value, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.support.diagnostics import report


def hoist_shared_arrays(module: Module) -> Module:
    arrays = [op for op in walk(module.kernel.body) if op.code is ops.SHARED]
    return _Hoister(module, arrays).run(module) if arrays else module


class _Hoister(Rewriter):
    def __init__(self, module: Module, arrays: list[Op]) -> None:
        super().__init__()
        self.bind(module.kernel.params, module.kernel.params)
        made: dict[tuple[Location | Op, Value], Value] = {}
        for op in arrays:
            self.builder.location = op.location
            key = (op.location or op, self.early(op.operands[0], op))
            if key not in made:
                made[key] = self.builder.emit(ops.SHARED, key[1])
            self.values[op] = made[key]

    def early(self, value: Value, array: Op) -> Value:
        if isinstance(value, Const) or value in self.values:
            return self[value]
        if not (isinstance(value, Op) and value.code.pure and value.code.varies == "operands"):
            complaint = "a shared array's shape must be a constant, or come from scalar arguments"
            raise CompileError(
                report(complaint, array.location, "Make it as large as any group needs.")
            )
        operands = [self.early(operand, array) for operand in value.operands]
        self.values[value] = self.builder.emit(
            value.code, *operands, type=value.type, attr=value.attr
        )
        return self[value]

    def rewrite(self, op: Op) -> Value | None:
        return None if op.code is ops.SHARED else super().rewrite(op)


def too_much(module: Module, context: Context) -> Message:
    name = module.kernel.name.replace("{", "{{").replace("}", "}}")
    template = f"{name} needs {{}} bytes of shared memory"
    return Message(f"{template}, but the device has {context.max_shared}", ("int",), "ValueError")


def limit_shared_arrays(module: Module, context: Context) -> Module:
    """Refuse too much shared memory. On the CPU, an array sized by arguments gets all the room."""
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
