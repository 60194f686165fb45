"""Move each shared array to the start of the kernel, once for its place in the source."""

from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Location, Module, Op, Value
from lanewise.ir.rewriter import Rewriter
from lanewise.support.diagnostics import report


def hoist_shared_arrays(module: Module) -> Module:
    arrays = module.find(ops.SHARED)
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
                made[key] = self.emit(ops.SHARED, key[1])
            self.values[op] = made[key]

    def early(self, value: Value, array: Op) -> Value:
        if isinstance(value, Const) or value in self.values:
            return self[value]
        if not (isinstance(value, Op) and value.code.pure and value.code.varies == "operands"):
            complaint = "a shared array's shape must be a constant, or come from scalar arguments"
            advice = "Make it as large as any group needs."
            raise CompileError(report(complaint, array.location, advice))
        operands = [self.early(operand, array) for operand in value.operands]
        self.values[value] = self.emit(value.code, *operands, type=value.type, attr=value.attr)
        return self[value]

    def rewrite(self, op: Op) -> Value | None:
        return None if op.code is ops.SHARED else super().rewrite(op)
